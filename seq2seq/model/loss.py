"""The loss that training minimises."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from seq2seq.corpus.collate import Batch
from seq2seq.model.grid import Grid
from seq2seq.model.network import Decoded, Network, OutputLayer
from seq2seq.text.lang import PAD, SOS

CrossEntropy = Callable[[OutputLayer, Decoded, Tensor, float], Tensor]


def cross_entropy(
    layer: OutputLayer, decoded: Decoded, targets: Tensor, label_smoothing: float
) -> Tensor:
    """Return the cross-entropy of the `targets` [R] under `layer`, summed. PAD does not count."""
    return nn.functional.cross_entropy(
        layer.logits(decoded),
        targets,
        ignore_index=PAD,
        label_smoothing=label_smoothing,
        reduction="sum",
    )


def batch_loss(
    network: Network,
    batch: Batch,
    label_smoothing: float = 0.0,
    teacher_forcing: float = 1.0,
    all_tokens: bool = False,
    criterion: CrossEntropy = cross_entropy,
) -> Tensor:
    """Return the loss of `batch`, summed over its target tokens.

    If you add a term, make it a sum over tokens too: an update adds up the losses of its
    micro-batches, and divides by their number of tokens. In a CUDA graph some rows of `decoded`
    are padding, where `batch.target_tokens` is PAD.

    Args:
        label_smoothing: The share of the probability that is spread evenly over all tokens.
        teacher_forcing: The chance that a step is fed the true token, and not the model's guess.
        all_tokens: Whether targets may have tokens of the source side, as reversed pairs do.
        criterion: `cross_entropy`, or its fused version from `fast/`.
    """
    if teacher_forcing == 1:
        decoded = network.teacher_force(batch)
    else:
        decoded = _scheduled_sampling(network, batch, teacher_forcing, all_tokens)
    output_layer = network.output_layer(batch.source, Grid.of_targets(batch), all_tokens)
    return criterion(output_layer, decoded, batch.target_tokens, label_smoothing)


def _scheduled_sampling(
    network: Network, batch: Batch, teacher_forcing: float, all_tokens: bool
) -> Decoded:
    """Decode one position at a time, at times from the model's own guess (Bengio et al., 2015)."""
    state = network.start(batch.packed_source, batch.source)
    column = Grid.one_row_each(batch.source)
    output_layer = network.output_layer(batch.source, column, all_tokens)
    tokens = torch.full_like(batch.target[:, 0], SOS)
    steps = []
    for true_tokens in batch.target.unbind(1):
        decoded, state = network.decode(tokens[:, None], state, column)
        steps.append(decoded)
        with torch.no_grad():
            guesses = output_layer.logits(decoded).argmax(dim=1)
        is_forced = torch.rand(len(tokens), device=tokens.device) < teacher_forcing
        tokens = torch.where(is_forced, true_tokens, guesses)
    return Decoded.stack(steps, Grid.of_targets(batch))
