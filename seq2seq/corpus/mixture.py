"""Combining several sets of encoded pairs into one data set, with a sampling weight for each."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.store import PreparedDirection
from seq2seq.text.lang import EOS, SOS
from seq2seq.text.vocabulary import Vocabulary

Ids = NDArray[Any]
# The tags of a reversed and of a back-translated pair, which follow that of its direction. They
# reuse special tokens that no ordinary source starts with.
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
    def of(cls, data: PreparedDirection, weights: list[float] | None) -> "Mixture":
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

    def scaled(self, factor: float) -> "Mixture":
        """Return this mixture with the weight of each corpus multiplied by `factor`."""
        return Mixture(self.parts, [(size, factor * weight) for size, weight in self.corpora])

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
    """Pairs in one direction. Their sources start with tags that tell the network which that is.

    This is how a model learns several languages, the reverse of a direction, and to tell
    back-translated pairs from real ones (Caswell et al., 2019).
    """

    pairs: Mixture
    tags: list[int]  # none for the ordinary pairs of a model with one direction
    reverse: bool = False  # whether to swap the sides first

    @property
    def lengths(self) -> NDArray[np.int32]:
        """The number of tokens in each source, including its tags, and in each target. [N, 2]"""
        lengths = self.pairs.lengths[:, ::-1] if self.reverse else self.pairs.lengths
        return lengths + np.array([len(self.tags), 0], dtype=np.int32)

    def __getitem__(self, index: int) -> tuple[Ids, Ids]:
        source, target = self.pairs[index][::-1] if self.reverse else self.pairs[index]
        return np.concatenate([self.tags, source]) if self.tags else source, target


def join(parts: list[Tagged]) -> Mixture:
    """Return the pairs of all `parts`, with their tags, as one data set."""
    return Mixture(list(parts), [corpus for part in parts for corpus in part.pairs.corpora])


def reverse_tags(vocabulary: Vocabulary, vocabularies: list[Vocabulary]) -> list[int]:
    """Return the tags for translating backwards, in a model that has these `vocabularies`.

    If the reverse of the direction of `vocabulary` is one of the model's own, that is its tag.
    """
    others = [other for other in vocabularies if other.direction != vocabulary.direction]
    kept = [other for other in others if other.direction == vocabulary.direction.reversed()]
    return kept[0].tags if kept else [*vocabulary.tags, REVERSED]


def sampling_weights(sizes: list[float], temperature: float) -> list[float]:
    """Return how often an epoch sees each pair, in directions that have these `sizes`.

    A direction's share of the epoch is in proportion to its size to the power of 1 / `temperature`
    (Arivazhagan et al., 2019). The length of the epoch does not change.
    """
    shares = [size ** (1 / temperature) for size in sizes]
    return [share / sum(shares) * sum(sizes) / n for share, n in zip(shares, sizes, strict=True)]
