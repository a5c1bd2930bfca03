"""The output layer's two operations in search, where they take most of the time."""

import torch
from torch import Tensor, nn

_ROW_STEP = 64
_MOST_ROWS = 256
_HAS_AVX512 = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear` for many rows `x`. Unlike torch's usual library, oneDNN uses AVX-512 on AMD's CPUs.

    It keeps a kernel and several megabytes for each shape, so it is given only four counts of rows.
    """
    is_search = _HAS_AVX512 and x.device.type == "cpu" and torch.is_inference_mode_enabled()
    if not is_search or len(x) < _ROW_STEP or x.dtype != torch.float32:
        return nn.functional.linear(x, weight, bias)
    padded = nn.functional.pad(x, (0, 0, 0, -len(x) % _ROW_STEP))
    blocks = [
        torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
        for rows in padded.split(_MOST_ROWS)
    ]
    return (torch.cat(blocks) if len(blocks) > 1 else blocks[0])[: len(x)]
