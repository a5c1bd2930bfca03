"""Label-smoothed cross-entropy, fused with the output layer, which is the model's largest part."""

from typing import Any

import torch
from torch import Tensor

from seq2seq.text.lang import PAD

_CPU_ROWS, _GPU_ROWS = 384, 16384  # at a time: on a CPU, few enough to stay in its cache


def smoothed_loss(
    outputs: Tensor,
    weight: Tensor,
    bias: Tensor,
    targets: Tensor,
    smoothing: float,
    share: float = 1,
) -> Tensor:
    """The sum over `outputs` [R, E] of `cross_entropy(linear(...), label_smoothing=smoothing)`.

    Rows whose target is PAD do not count. With `share` below 1 it is an estimate, from the batch's
    own targets and that share of the other tokens, each weighted by the number that it stands for
    (Jean et al., 2015).
    """
    counts = (targets != PAD).float()
    spread = torch.full_like(bias, smoothing / len(bias), dtype=torch.float32)
    if share < 1:
        chance = torch.full_like(spread, share).index_fill_(0, targets, 1)
        columns = (torch.rand_like(chance) < chance).nonzero()[:, 0]
        chance, targets = chance[columns], torch.searchsorted(columns, targets)
        weight, bias = weight.index_select(0, columns), bias.index_select(0, columns) - chance.log()
        spread = 1 / chance
        spread *= smoothing / spread.sum()
    loss: Tensor = _FusedLoss.apply(outputs, weight, bias, targets, counts, spread, 1 - smoothing)
    return loss


class _FusedLoss(torch.autograd.Function):
    """Computes the gradient in the same pass as the loss, so the [R, V] logits are never kept.

    The wanted distribution is `spread` [V] in every row, plus `peak` at the row's target.
    """

    @staticmethod
    def forward(
        context: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        counts: Tensor,
        spread: Tensor,
        peak: float,
    ) -> Tensor:
        rows = _CPU_ROWS if outputs.device.type == "cpu" else _GPU_ROWS
        loss, for_outputs = spread.new_zeros(()), []
        for_weight, for_bias = torch.zeros_like(weight), torch.zeros_like(bias)
        chunks = outputs.split(rows), targets[:, None].split(rows), counts[:, None].split(rows)
        for x, target, count in zip(*chunks, strict=True):
            logits = torch.addmm(bias, x, weight.t()).float()
            probs = logits.softmax(dim=1)
            log_totals = logits.amax(dim=1) - probs.amax(dim=1).log()  # logsumexp, nearly free
            with torch.autocast(x.device.type, enabled=False):
                wanted = peak * logits.gather(1, target)[:, 0] + logits @ spread
                loss += (log_totals - wanted) @ count[:, 0]
                error = probs.sub_(spread).scatter_add_(1, target, torch.full_like(count, -peak))
                for_bias += count[:, 0] @ error
            for_outputs.append(error @ weight * count)
            for_weight += error.t() @ (x * count)
        context.save_for_backward(torch.cat(for_outputs).float(), for_weight, for_bias)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in context.saved_tensors), None, None, None, None
