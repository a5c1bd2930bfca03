"""Several sets of encoded pairs as one data set, each with its weight in an epoch."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.store import Prepared
from seq2seq.text.lang import EOS, SOS

Ids = NDArray[Any]
# The tags that mark a pair. No other source starts with one.
REVERSED = SOS
SYNTHETIC = EOS
_MAX_COUNTED_PAIRS = 200_000
_MOST_ENTRIES = 0.5  # of a dictionary in an epoch, for each pair of sentences


class Pairs(Protocol):
    """A data set of (source ids, target ids)."""

    @property
    def lengths(self) -> NDArray[np.int32]:
        """Of each source and target, [N, 2]."""

    def __getitem__(self, index: int) -> tuple[Ids, Ids]: ...


@dataclass
class Mixture:
    """What a run trains on."""

    parts: list[Pairs]
    corpora: list[tuple[int, float]]  # the size and the weight of each stretch of pairs, in order

    @classmethod
    def of(cls, data: Prepared, weights: list[float] | None) -> "Mixture":
        """Return the training pairs of `data`, whose corpora have these `weights`, or else 1."""
        sizes = [corpus.kept for corpus in data.report.corpora]
        weights = list(weights or [1.0] * len(sizes))
        if data.report.has_dictionary:  # it comes last, and has no weight of the user's
            share = _MOST_ENTRIES * sum(sizes[:-1]) / max(sizes[-1], 1)
            weights = [*weights[: len(sizes) - 1], min(1.0, share)]
        corpora = list(zip(sizes, weights, strict=True))
        if augmented := data.report.augmented:  # these come after the corpora
            corpora.append((augmented, 1.0))
        return cls([data.train], corpora)

    def plus(self, pairs: Pairs, weight: float) -> "Mixture":
        """Return this with further `pairs`, each of which an epoch sees `weight` times."""
        return Mixture([*self.parts, pairs], [*self.corpora, (len(pairs.lengths), weight)])

    def target_counts(self, n_words: int) -> NDArray[np.float32]:
        """Return how often an epoch has each token in its targets, from an even sample of them."""
        rows = np.arange(0, len(self), len(self) // _MAX_COUNTED_PAIRS + 1)
        sizes, weights = zip(*self.corpora, strict=True)
        token_weights = np.repeat(weights, sizes)[rows].repeat(self.lengths[rows, 1])
        tokens = np.concatenate([self[row][1] for row in rows.tolist()])
        return np.bincount(tokens, token_weights, minlength=n_words).astype(np.float32)

    def tokens_per_epoch(self) -> float:
        """Return the expected number of target tokens in an epoch."""
        sizes, weights = zip(*self.corpora, strict=True)
        parts = np.split(self.lengths[:, 1], np.cumsum(sizes)[:-1])
        return float(sum(weight * part.sum() for weight, part in zip(weights, parts, strict=True)))

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        """As `Pairs.lengths`."""
        if len(self.parts) == 1:
            return self.parts[0].lengths
        return np.concatenate([part.lengths for part in self.parts])

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(part.lengths) for part in self.parts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> tuple[Ids, Ids]:
        part = bisect_right(self._starts, index) - 1
        return self.parts[part][index - self._starts[part]]


@dataclass
class Tagged:
    """Pairs whose sources start with a tag, to tell them from real ones (Caswell et al., 2019)."""

    pairs: Pairs
    tag: int
    reverse: bool = False  # whether to swap the sides first

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        """As `Pairs.lengths`."""
        lengths = self.pairs.lengths[:, ::-1] if self.reverse else self.pairs.lengths
        return lengths + np.array([1, 0], dtype=np.int32)

    def __getitem__(self, index: int) -> tuple[Ids, Ids]:
        source, target = self.pairs[index][::-1] if self.reverse else self.pairs[index]
        return np.concatenate([[self.tag], source]), target


def in_both_directions(pairs: Mixture) -> Mixture:
    """Return `pairs`, and the same reversed."""
    return Mixture([pairs, Tagged(pairs, REVERSED, reverse=True)], 2 * pairs.corpora)
