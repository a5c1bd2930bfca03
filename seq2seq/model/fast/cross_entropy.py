"""The output layer and its cross-entropy as one operation, with an exact or a sampled softmax."""

import logging
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from seq2seq.corpus.collate import collate_fn
from seq2seq.model.fast.dropout import generator
from seq2seq.model.loss import CrossEntropy, batch_loss, cross_entropy
from seq2seq.model.network import Decoded, Network, OutputLayer
from seq2seq.text.lang import EOS, PAD, UNK

log = logging.getLogger(__name__)

CPU_CHUNK_ROWS = 384  # whose logits are computed at a time; few enough to stay in the cache
GPU_CHUNK_LOGITS = 2**26  # computed at a time; at about ten bytes each, they take 0.7 GB
FREQUENCY_EXPONENT = 0.75  # a token is sampled in proportion to this power of its frequency
MIN_RELATIVE_CHANCE = 0.1  # of being sampled, as a share of the average chance


def fastest_criterion(network: Network, sample_rate: float, sample_source: bool) -> CrossEntropy:
    """Return the fused cross-entropy at that `sample_rate`, if it is right for `network`.

    It does not call `OutputLayer.logits`. So if someone has changed that method, the two losses
    differ, and the plain one is returned. `network` must be on the CPU.
    """
    was_training = network.training
    expected = _loss_and_gradients(network.eval(), cross_entropy)
    found = _loss_and_gradients(network, fused_cross_entropy)
    network.train(was_training)
    if (found - expected).norm() > 1e-4 * expected.norm():
        log.info("The output layer is not the usual one, so the loss is not fused or sampled.")
        return cross_entropy
    return partial(fused_cross_entropy, sample_rate=sample_rate, sample_source=sample_source)


def _loss_and_gradients(network: Network, criterion: CrossEntropy) -> Tensor:
    """Return the loss and the gradients of one made-up pair, as one vector."""
    shape = network.shape
    batch = collate_fn([([shape.n_words - 1, EOS], [shape.n_outputs - 1, UNK, EOS])])
    loss = batch_loss(network, batch, label_smoothing=0.1, criterion=criterion)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
    return torch.cat([loss.detach()[None], *(gradient.flatten() for gradient in gradients)])


def fused_cross_entropy(
    layer: OutputLayer,
    decoded: Decoded,
    targets: Tensor,
    smoothing: float,
    sample_rate: float = 1,
    sample_source: bool = True,
) -> Tensor:
    """Compute what `loss.cross_entropy` does, as one operation.

    With a `sample_rate` below 1 this is a sampled softmax (Jean et al., 2015). It estimates the
    loss from the tokens that may have high logits, and that share of the others, each weighted by
    the inverse of its chance of being sampled. The former are the batch's targets, the tokens that
    have a lexical bias, and with `sample_source` the source's tokens. The network tends to copy
    those, and it learns when not to only if they are in the sample.
    """
    bias = layer.bias
    is_real = (targets != PAD).float()
    columns, lexical_bias = layer.lexical_bias(decoded) or (
        targets[:, None],
        torch.zeros_like(is_real)[:, None],
    )
    if sample_rate < 1:
        chance = _sampling_chances(bias.detach(), sample_rate)
        chance.index_fill_(0, targets, 1).index_fill_(0, columns.flatten(), 1)
        if sample_source:
            chance.index_fill_(0, layer.source[layer.source < len(bias)], 1)
        is_drawn = torch.empty_like(chance).uniform_(generator=generator()) < chance
        drawn = is_drawn.nonzero()[:, 0]
        places = is_drawn.cumsum(0) - 1
        targets, columns, chance = places[targets], places[columns], chance[drawn]
        weight = layer.kernels.lookup(drawn, layer.embeddings)
        bias = bias.index_select(0, drawn) - chance.log()
        smoothed = 1 / chance
    else:
        weight = layer.embeddings[: len(bias)]
        smoothed = torch.ones_like(bias, dtype=torch.float32)
    smoothed *= smoothing / smoothed.sum()
    return _FusedLoss.apply(
        decoded.outputs,
        weight,
        bias,
        lexical_bias,
        columns,
        targets,
        is_real,
        smoothed,
        1 - smoothing,
    )


def _sampling_chances(bias: Tensor, sample_rate: float) -> Tensor:
    """Return chances whose mean is about `sample_rate`. The `bias` tells how common tokens are."""
    chances = (FREQUENCY_EXPONENT * bias).softmax(dim=0)
    for _ in range(3):  # since none can pass 1
        chances = (chances * (sample_rate / chances.mean())).clamp_(
            MIN_RELATIVE_CHANCE * sample_rate, 1
        )
    return chances


class _FusedLoss(torch.autograd.Function):
    """Computes the gradient in the same pass as the loss, so the [R, V] logits are never stored.

    `lexical_bias` is added to the logits at `columns`.
    The target distribution is `smoothed` [V] in every row, plus `confidence` at the row's target.
    """

    @staticmethod
    def forward(
        context: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        lexical_bias: Tensor,
        columns: Tensor,
        targets: Tensor,
        is_real: Tensor,
        smoothed: Tensor,
        confidence: float,
    ) -> Tensor:
        rows = CPU_CHUNK_ROWS if outputs.device.type == "cpu" else GPU_CHUNK_LOGITS // len(bias)
        loss = smoothed.new_zeros(())
        output_gradients = []
        lexical_gradients = []
        weight_gradient = torch.zeros_like(weight)
        bias_gradient = torch.zeros_like(bias)
        by_row = outputs, lexical_bias, columns, targets[:, None], is_real[:, None]
        for x, lexical, column, target, real in zip(*(t.split(rows) for t in by_row), strict=True):
            logits = nn.functional.linear(x, weight, bias).float().scatter_add_(1, column, lexical)
            probs = logits.softmax(dim=1)
            log_totals = logits.amax(dim=1) - probs.amax(dim=1).log()  # a cheaper logsumexp
            with torch.autocast(x.device.type, enabled=False):
                expected_logit = confidence * logits.gather(1, target)[:, 0] + logits @ smoothed
                loss += (log_totals - expected_logit) @ real[:, 0]
                # The gradient of the logits is the predicted minus the target distribution.
                error = probs.sub_(smoothed)
                error.scatter_add_(1, target, torch.full_like(real, -confidence))
                bias_gradient += real[:, 0] @ error
            lexical_gradients.append(error.gather(1, column) * real)
            output_gradients.append(torch.mm(error, weight) * real)
            weight_gradient += torch.mm(error.t(), x * real)
        output_gradient = torch.cat(output_gradients).float()
        lexical_gradient = torch.cat(lexical_gradients)
        context.save_for_backward(output_gradient, weight_gradient, bias_gradient, lexical_gradient)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [gradient * scale for gradient in context.saved_tensors]
        return *gradients, None, None, None, None, None
