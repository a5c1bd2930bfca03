"""The output layer: from the decoder's outputs to probabilities over the vocabulary."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.model.fast.grid import Grid
from seq2seq.model.fast.kernels import Kernels


class Decoded(NamedTuple):
    """What a decoder gives for R target positions."""

    outputs: Tensor  # [R, E]
    attention: Tensor | None  # [R, S], averaged over heads

    @classmethod
    def joined(cls, steps: list["Decoded"], grid: Grid) -> "Decoded":
        """Join `steps`, each of one position of all sentences. Only `grid`'s real ones stay."""
        outputs = torch.stack([step.outputs for step in steps], dim=1)
        weights = [step.attention for step in steps if step.attention is not None]
        attention = grid.real_rows(torch.stack(weights, dim=1)) if weights else None
        return cls(grid.real_rows(outputs), attention)


@dataclass
class OutputLayer:
    """A linear layer and a softmax, for one batch. Its weights are the network's own.

    Search calls `log_probs`, and training calls `loss`, which never holds all the logits at once.
    They must describe the same distribution, so a change to one belongs in the other too.
    """

    weight: Tensor  # [V, E]
    bias: Tensor  # [V]
    source: Tensor  # [B, S], the ids, for a layer that copies or looks up source words
    kernels: Kernels

    def log_probs(self, decoded: Decoded) -> Tensor:
        """Return the log-probability of every token at each position that was `decoded`: [R, V]."""
        logits = self.kernels.linear(decoded.outputs, self.weight, self.bias)
        return self.kernels.log_softmax(logits.float())

    def loss(self, decoded: Decoded, targets: Tensor, smoothing: float, share: float) -> Tensor:
        """Return the cross-entropy of the `decoded` positions, summed over them.

        Args:
            decoded: What the decoder gave.
            targets: The true tokens, [R]. PAD does not count.
            smoothing: The share of the probability that is spread evenly over all tokens.
            share: Of the other tokens, how many a sampled softmax looks at. 1 is exact.
        """
        return self.kernels.linear_cross_entropy(
            decoded.outputs, self.weight, self.bias, targets, smoothing, share
        )
