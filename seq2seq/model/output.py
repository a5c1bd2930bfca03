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

    `log_probs` defines it, for training too. To give it a parameter, add that to `Network`, and
    hand it over in `Network.output_layer`.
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
        """Return the cross-entropy of `log_probs`, summed over the `decoded` positions.

        Args:
            decoded: What the decoder gave.
            targets: The true tokens, [R]. PAD does not count.
            smoothing: The share of the probability that is spread evenly over all tokens.
            share: Of the other tokens, how many a sampled softmax looks at. 1 is exact.
        """
        return self.kernels.cross_entropy(self, decoded, targets, smoothing, share)
