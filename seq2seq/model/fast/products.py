"""The output layer's two operations in search, where they take most of the time."""

import torch
from torch import Tensor, nn

_ROW_BLOCK = 32
_HAS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    and torch.backends.mkldnn.is_available()
)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear` for many rows `x` on x86. It needs no pass for the bias, and is faster on AMD's.

    oneDNN compiles and keeps a kernel for each shape, so the rows are padded to a few counts.
    """
    is_search = _HAS_ONEDNN and x.device.type == "cpu" and torch.is_inference_mode_enabled()
    if not is_search or len(x) < 2 * _ROW_BLOCK or x.dtype != torch.float32:
        return nn.functional.linear(x, weight, bias)
    padded = nn.functional.pad(x, (0, 0, 0, -len(x) % _ROW_BLOCK))
    return torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")[: len(x)]


def log_softmax_in_place(logits: Tensor) -> Tensor:
    """In search `logits` is the largest tensor, and writing over it saves allocating another."""
    return torch.log_softmax(logits, dim=1, out=None if logits.requires_grad else logits)
