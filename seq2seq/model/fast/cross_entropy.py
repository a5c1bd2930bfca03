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
    """Compute it as one operation, for a `layer` that is just a product and a softmax.

    With `share` below 1 this is a sampled softmax (Jean et al., 2015). It estimates the loss from
    the batch's own targets and that share of the other tokens, each weighted by the inverse of its
    chance of being drawn.
    """
    weight = layer.weight
    bias = layer.bias
    is_real = (targets != PAD).float()
    smoothed = torch.full_like(bias, smoothing / len(bias), dtype=torch.float32)
    if share < 1:
        chance = torch.full_like(smoothed, share).index_fill_(0, targets, 1)
        draws = torch.empty_like(chance).uniform_(generator=generator())
        drawn = (draws < chance).nonzero()[:, 0]
        chance = chance[drawn]
        targets = torch.searchsorted(drawn, targets)
        weight = weight.index_select(0, drawn)
        bias = bias.index_select(0, drawn) - chance.log()
        smoothed = 1 / chance
        smoothed *= smoothing / smoothed.sum()
    return _FusedLoss.apply(
        decoded.outputs, weight, bias, targets, is_real, smoothed, 1 - smoothing
    )


class _FusedLoss(torch.autograd.Function):
    """Computes the gradient in the same pass as the loss, so the [R, V] logits are never stored.

    The target distribution is `smoothed` [V] in every row, plus `confidence` at the row's target.
    """

    @staticmethod
    def forward(
        context: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        is_real: Tensor,
        smoothed: Tensor,
        confidence: float,
    ) -> Tensor:
        rows = _CPU_ROWS if outputs.device.type == "cpu" else _GPU_ROWS
        loss = smoothed.new_zeros(())
        output_gradients = []
        weight_gradient = torch.zeros_like(weight)
        bias_gradient = torch.zeros_like(bias)
        chunks = outputs.split(rows), targets[:, None].split(rows), is_real[:, None].split(rows)
        for x, target, real in zip(*chunks, strict=True):
            logits = nn.functional.linear(x, weight, bias).float()
            probs = logits.softmax(dim=1)
            log_totals = logits.amax(dim=1) - probs.amax(dim=1).log()  # a cheaper logsumexp
            with torch.autocast(x.device.type, enabled=False):
                expected_logit = confidence * logits.gather(1, target)[:, 0] + logits @ smoothed
                loss += (log_totals - expected_logit) @ real[:, 0]
                # The gradient of the logits is the predicted minus the target distribution.
                error = probs.sub_(smoothed)
                error.scatter_add_(1, target, torch.full_like(real, -confidence))
                bias_gradient += real[:, 0] @ error
            output_gradients.append(torch.mm(error, weight) * real)
            weight_gradient += torch.mm(error.t(), x * real)
        output_gradient = torch.cat(output_gradients).float()
        context.save_for_backward(output_gradient, weight_gradient, bias_gradient)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [gradient * scale for gradient in context.saved_tensors]
        return *gradients, None, None, None, None
