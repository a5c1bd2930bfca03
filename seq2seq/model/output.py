"""The output layer: from the decoder's outputs to probabilities over the vocabulary."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.model.fast.grid import Grid
from seq2seq.model.fast.kernels import Kernels
from seq2seq.model.lexicon import Shortlist, TokenLexicon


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
    """A linear layer, the lexicon's advice and a softmax, for one batch.

    `log_probs` defines it, for training too. To give it a parameter, add that to `Network`, and
    hand it over in `Network.output_layer`.
    """

    table: Tensor  # its first V rows are the weight
    bias: Tensor  # [V]
    kernels: Kernels
    source: Tensor  # [B, S], the ids
    grid: Grid  # tells each row's sentence
    lexicon: TokenLexicon | None = None
    shortlist: Shortlist | None = None  # in search; its columns come after the first V

    def log_probs(self, decoded: Decoded) -> Tensor:
        """Return the log-probability of every token at each position that was `decoded`: [R, V]."""
        logits = self.kernels.linear(
            decoded.outputs, self.table[: len(self.bias)], self.bias
        ).float()
        if self.shortlist:
            own = self.grid.by_sentence(decoded.outputs) @ self.shortlist.weight.transpose(1, 2)
            logits = torch.cat(
                [logits, self.grid.as_rows(own + self.shortlist.bias[:, None])], dim=1
            )
        if advice := self.advice(decoded):
            logits.scatter_add_(1, *advice)
        return self.kernels.log_softmax(logits)

    def advice(self, decoded: Decoded) -> tuple[Tensor, Tensor] | None:
        """Return the columns that the lexicon raises where it has `decoded`, and by how much."""
        if not self.lexicon or decoded.attention is None:
            return None
        sentences = self.grid.slots // self.grid.width
        translations, probabilities = self.lexicon.entries(self.source)
        columns = self.shortlist.columns if self.shortlist else translations.flatten(1)
        probabilities = probabilities.index_select(0, sentences)
        boosts = self.lexicon.boosts(probabilities, decoded.attention, decoded.outputs)
        return columns.index_select(0, sentences), boosts.float()

    def loss(self, decoded: Decoded, targets: Tensor, smoothing: float, share: float) -> Tensor:
        """Return the cross-entropy of `log_probs`, summed over the `decoded` positions.

        Args:
            decoded: What the decoder gave.
            targets: The true tokens, [R]. PAD does not count.
            smoothing: The share of the probability that is spread evenly over all tokens.
            share: Of the other tokens, how many a sampled softmax looks at. 1 is exact.
        """
        return self.kernels.cross_entropy(self, decoded, targets, smoothing, share)
