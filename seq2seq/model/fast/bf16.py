"""Mixed precision on a CPU: LSTMs and products with weights run in bf16, and all else in fp32.

torch's own autocast gains nothing here. oneDNN compiles a kernel for each shape of product, which
takes as long as the product, and nearly every batch has new shapes. So the operands are padded with
zeros to a few sizes, and attention's small products, whose shapes vary most, stay in fp32.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_MIN_ROWS = 128  # a smaller product does not repay the conversion of its weights
_MIN_WIDTH = 64  # a narrower matrix would be mostly padding


@cache
def cpu_has_bf16() -> bool:
    """Return whether this CPU has instructions for bf16 (AVX-512 BF16), and oneDNN uses them."""
    return (
        torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class Bf16Products(TorchFunctionMode):
    """Inside this context, `linear`, `mm` and `lstm` compute in bf16. They take and give fp32."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _IN_BF16.get(func, func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = input.reshape(-1, input.size(-1))
    if len(rows) < _MIN_ROWS or weight.dim() != 2:
        return nn.functional.linear(input, weight, bias)
    product = _mm(rows, weight.t())
    if bias is not None:
        product += bias
    return product.view(*input.shape[:-1], -1)


def _mm(left: Tensor, right: Tensor) -> Tensor:
    if min(*left.shape, *right.shape) < _MIN_WIDTH:
        return left @ right
    product = _padded(left) @ _padded(right)
    return product[: left.size(0), : right.size(1)].float()


def _padded(matrix: Tensor) -> Tensor:
    """`matrix` in bf16, with zeros added to bring both its sizes to one of a few."""
    if matrix.stride(0) < matrix.stride(1):  # copying a transposed matrix by rows is slow
        return _padded(matrix.t()).t()
    added_rows, added_columns = (_rounded_up(size) - size for size in matrix.shape)
    matrix = matrix.bfloat16()
    if added_rows or added_columns:
        return nn.functional.pad(matrix, (0, added_columns, 0, added_rows))
    return matrix


def _rounded_up(size: int) -> int:
    """The next of eight sizes between two powers of two, and a multiple of 64."""
    step = max(64, 1 << max(0, size.bit_length() - 4))
    return size + -size % step


def _lstm(input: Tensor, hx: Any, params: Any, *args: Any, **options: Any) -> tuple[Tensor, ...]:
    is_packed = isinstance(hx, Tensor)  # that form has other arguments, and no fused kernel
    if is_packed or input.shape[:2].numel() < _MIN_ROWS or input.size(2) < _MIN_WIDTH:
        return torch.lstm(input, hx, params, *args, **options)
    state = [tensor.bfloat16() for tensor in hx]
    weights = [tensor.bfloat16() for tensor in params]
    results = torch.lstm(input.bfloat16(), state, weights, *args, **options)
    return tuple(tensor.float() for tensor in results)


_IN_BF16: dict[Callable[..., Any], Callable[..., Any]] = {
    nn.functional.linear: _linear,
    torch.mm: _mm,
    torch.lstm: _lstm,
}
