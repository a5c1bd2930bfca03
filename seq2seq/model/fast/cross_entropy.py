"""The cross-entropy of an output layer. The arguments are those of `OutputLayer.loss`."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from seq2seq.model.fast.dropout import generator
from seq2seq.text.lang import PAD

if TYPE_CHECKING:
    from seq2seq.model.output import Decoded, OutputLayer

# Rows whose logits are computed at a time. On a CPU they are few enough to stay in its cache.
_CPU_ROWS = 384
_GPU_ROWS = 16384
_FLATTENING = 0.75  # the power of a token's frequency by which it is drawn
_LEAST_CHANCE = 0.1  # of the average one


def plain(
    layer: "OutputLayer", decoded: "Decoded", targets: Tensor, smoothing: float, _share: float
) -> Tensor:
    """Compute it from `layer.log_probs`, and always exactly."""
    return nn.functional.cross_entropy(
        layer.log_probs(decoded),
        targets,
        ignore_index=PAD,
        label_smoothing=smoothing,
        reduction="sum",
    )


def fused(
    layer: "OutputLayer", decoded: "Decoded", targets: Tensor, smoothing: float, share: float
) -> Tensor:
    """Compute it as one operation, for the usual `layer`.

    With `share` below 1 this is a sampled softmax (Jean et al., 2015). It estimates the loss from
    the batch's own targets, the tokens that the lexicon raises, and that share of the others, each
    weighted by the inverse of its chance of being drawn.
    """
    bias = layer.bias
    is_real = (targets != PAD).float()
    columns, boosts = layer.advice(decoded) or (
        targets[:, None],
        torch.zeros_like(is_real)[:, None],
    )
    if share < 1:
        chance = _chances(bias.detach(), share)
        chance.index_fill_(0, targets, 1).index_fill_(0, columns.flatten(), 1)
        is_drawn = torch.empty_like(chance).uniform_(generator=generator()) < chance
        drawn = is_drawn.nonzero()[:, 0]
        places = is_drawn.cumsum(0) - 1
        targets, columns, chance = places[targets], places[columns], chance[drawn]
        weight = layer.kernels.lookup(drawn, layer.table)
        bias = bias.index_select(0, drawn) - chance.log()
        smoothed = 1 / chance
    else:
        weight = layer.table[: len(bias)]
        smoothed = torch.ones_like(bias, dtype=torch.float32)
    smoothed *= smoothing / smoothed.sum()
    return _FusedLoss.apply(
        decoded.outputs, weight, bias, boosts, columns, targets, is_real, smoothed, 1 - smoothing
    )


def _chances(bias: Tensor, share: float) -> Tensor:
    """Chances that average about `share`. The `bias` tells which tokens are common, and matter."""
    chances = (_FLATTENING * bias).softmax(dim=0)
    for _ in range(3):  # since none can pass 1
        chances = (chances * (share / chances.mean())).clamp_(_LEAST_CHANCE * share, 1)
    return chances


class _FusedLoss(torch.autograd.Function):
    """Computes the gradient in the same pass as the loss, so the [R, V] logits are never stored.

    `boosts` are added to the logits at `columns`.
    The target distribution is `smoothed` [V] in every row, plus `confidence` at the row's target.
    """

    @staticmethod
    def forward(
        context: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        boosts: Tensor,
        columns: Tensor,
        targets: Tensor,
        is_real: Tensor,
        smoothed: Tensor,
        confidence: float,
    ) -> Tensor:
        rows = _CPU_ROWS if outputs.device.type == "cpu" else _GPU_ROWS
        loss = smoothed.new_zeros(())
        output_gradients = []
        boost_gradients = []
        weight_gradient = torch.zeros_like(weight)
        bias_gradient = torch.zeros_like(bias)
        by_row = outputs, boosts, columns, targets[:, None], is_real[:, None]
        for x, boost, column, target, real in zip(*(t.split(rows) for t in by_row), strict=True):
            logits = nn.functional.linear(x, weight, bias).float().scatter_add_(1, column, boost)
            probs = logits.softmax(dim=1)
            log_totals = logits.amax(dim=1) - probs.amax(dim=1).log()  # a cheaper logsumexp
            with torch.autocast(x.device.type, enabled=False):
                expected_logit = confidence * logits.gather(1, target)[:, 0] + logits @ smoothed
                loss += (log_totals - expected_logit) @ real[:, 0]
                # The gradient of the logits is the predicted minus the target distribution.
                error = probs.sub_(smoothed)
                error.scatter_add_(1, target, torch.full_like(real, -confidence))
                bias_gradient += real[:, 0] @ error
            boost_gradients.append(error.gather(1, column) * real)
            output_gradients.append(torch.mm(error, weight) * real)
            weight_gradient += torch.mm(error.t(), x * real)
        output_gradient = torch.cat(output_gradients).float()
        boost_gradient = torch.cat(boost_gradients)
        context.save_for_backward(output_gradient, weight_gradient, bias_gradient, boost_gradient)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [gradient * scale for gradient in context.saved_tensors]
        return *gradients, None, None, None, None, None
