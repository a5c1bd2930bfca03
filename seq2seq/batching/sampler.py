"""Which pairs go together: batches of like lengths, within a budget of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


@dataclass
class EpochPlanner:
    """The batches of any epoch follow from the seed alone, so a run can resume anywhere."""

    lengths: NDArray[np.int32]  # [N, 2]: source, target
    corpora: list[tuple[int, float]]  # the size and the weight of each run of pairs
    batch_tokens: int
    seed: int
    bucket: bool = True

    def batches(self, epoch: int) -> list[Indices]:
        random = np.random.default_rng([self.seed, epoch])
        rows = random.permutation(self._draw(random))
        source, target = self.lengths[rows].T
        if self.bucket:
            order = np.lexsort((source // 2, target))
            rows, source, target = rows[order], source[order], target[order]
        # Long sources count too, or a batch of short targets could be of any size.
        batches = [
            rows[span] for span in _spans(np.maximum(target, source // 2), self.batch_tokens)
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def _draw(self, random: np.random.Generator) -> Indices:
        """A weight of 2.5 takes every pair twice, and a random half of them once more."""
        drawn, start = [], 0
        for size, weight in self.corpora:
            drawn.append(start + np.resize(random.permutation(size), int(np.ceil(size * weight))))
            start += size
        return np.concatenate(drawn)

    def tokens_per_epoch(self) -> float:
        sizes, weights = zip(*self.corpora, strict=True)
        parts = np.split(self.lengths[:, 1], np.cumsum(sizes)[:-1])
        return float(sum(w * part.sum() for w, part in zip(weights, parts, strict=True)))


def by_length(lengths: Sequence[int], batch_tokens: int) -> list[list[int]]:
    """Indices into `lengths`, in batches from the shortest to the longest."""
    order = np.argsort(lengths, kind="stable")
    return [order[span].tolist() for span in _spans(np.array(lengths)[order], batch_tokens)]


def _spans(lengths: NDArray[np.integer], batch_tokens: int) -> Iterator[slice]:
    """Cut into runs of at most `batch_tokens` tokens, and at least one sentence."""
    start = 0
    while start < len(lengths):
        ahead = lengths[start : start + batch_tokens].cumsum()
        size = max(1, int(np.searchsorted(ahead, batch_tokens, side="right")))
        yield slice(start, start + size)
        start += size
