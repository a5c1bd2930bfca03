"""Combining several sets of encoded pairs into one data set, with a sampling weight for each."""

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
# Tags that are put before the source of a reversed or a back-translated pair. They reuse special
# tokens that no ordinary source starts with.
REVERSED = SOS
SYNTHETIC = EOS
_MAX_COUNTED_PAIRS = 200_000
_MAX_DICTIONARY_RATIO = 0.5  # the maximum dictionary entries in an epoch, per sentence pair


class Pairs(Protocol):
    """A data set of (source ids, target ids)."""

    @property
    def lengths(self) -> NDArray[np.int32]:
        """The number of tokens in each source and target. [N, 2]"""

    def __getitem__(self, index: int) -> tuple[Ids, Ids]: ...


@dataclass
class Mixture:
    """The training data of a run: several data sets, concatenated.

    A corpus's weight is the average number of times that an epoch sees each of its pairs.
    """

    parts: list[Pairs]
    corpora: list[tuple[int, float]]  # the size and the weight of each corpus, in order

    @classmethod
    def of(cls, data: Prepared, weights: list[float] | None) -> "Mixture":
        """Return the training pairs of `data`, with a weight for each corpus. The default is 1."""
        sizes = [corpus.kept for corpus in data.report.corpora]
        weights = list(weights or [1.0] * len(sizes))
        if data.report.has_dictionary:  # it comes last, and `weights` does not cover it
            max_weight = _MAX_DICTIONARY_RATIO * sum(sizes[:-1]) / max(sizes[-1], 1)
            weights = [*weights[: len(sizes) - 1], min(1.0, max_weight)]
        corpora = list(zip(sizes, weights, strict=True))
        if augmented := data.report.augmented:  # these come after the corpora
            corpora.append((augmented, 1.0))
        return cls([data.train], corpora)

    def plus(self, pairs: Pairs, weight: float) -> "Mixture":
        """Return this mixture with `pairs` added as one more corpus of the given `weight`."""
        return Mixture([*self.parts, pairs], [*self.corpora, (len(pairs.lengths), weight)])

    def target_counts(self, n_words: int) -> NDArray[np.float32]:
        """Return the weighted count of each token in an evenly spaced sample of the targets."""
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
        """The number of tokens in each source and target. [N, 2]"""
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
        """The number of tokens in each source, including its tag, and in each target. [N, 2]"""
        lengths = self.pairs.lengths[:, ::-1] if self.reverse else self.pairs.lengths
        return lengths + np.array([1, 0], dtype=np.int32)

    def __getitem__(self, index: int) -> tuple[Ids, Ids]:
        source, target = self.pairs[index][::-1] if self.reverse else self.pairs[index]
        return np.concatenate([[self.tag], source]), target


def in_both_directions(pairs: Mixture) -> Mixture:
    """Return `pairs`, followed by a tagged copy with the source and the target swapped."""
    return Mixture([pairs, Tagged(pairs, REVERSED, reverse=True)], 2 * pairs.corpora)
