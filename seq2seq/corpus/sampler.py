"""Batch sampling: pairs of similar length are grouped, up to a maximum number of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


@dataclass
class BatchSampler:
    """Plans the batches of each epoch.

    The plan depends only on the seed and the epoch number, so a run can resume at any step.
    """

    lengths: NDArray[np.int32]  # [N, 2]: source, target
    corpora: list[tuple[int, float]]  # the size and the weight of each corpus, in order
    batch_size: int  # in target tokens, or in pairs if `counts_pairs`
    seed: int
    bucket: bool = True  # whether to group pairs of similar length, which reduces padding
    counts_pairs: bool = False

    def batches(self, epoch: int) -> list[Indices]:
        """Return the indices of the pairs in each batch of `epoch`, in training order."""
        random = np.random.default_rng([self.seed, epoch])
        rows = random.permutation(self._draw_pairs(random))
        if self.bucket:
            source, target = self.lengths[rows].T
            rows = rows[np.lexsort((source // 2, target))]
        source, target = self.lengths[rows].T
        # A pair costs at least half its source length. Otherwise a batch of long sources with
        # short targets could be arbitrarily large.
        costs = np.ones_like(target) if self.counts_pairs else np.maximum(target, source // 2)
        batches = [rows[span] for span in _batch_slices(costs, self.batch_size)]
        return [batches[index] for index in random.permutation(len(batches))]

    def _draw_pairs(self, random: np.random.Generator) -> Indices:
        """Return the pairs of one epoch, with each corpus repeated according to its weight.

        For example, a weight of 2.5 takes every pair twice, and a random half of them once more.
        """
        drawn = []
        start = 0
        for size, weight in self.corpora:
            drawn.append(start + np.resize(random.permutation(size), int(np.ceil(size * weight))))
            start += size
        return np.concatenate(drawn)


def batches_by_length(lengths: Sequence[int], batch_tokens: int) -> list[list[int]]:
    """Group indices into `lengths` in batches of up to `batch_tokens`, the shortest first."""
    order = np.argsort(lengths, kind="stable")
    return [order[span].tolist() for span in _batch_slices(np.array(lengths)[order], batch_tokens)]


def _batch_slices(lengths: NDArray[np.integer], batch_tokens: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `batch_tokens` tokens. Each has at least one item."""
    start = 0
    while start < len(lengths):
        running_total = lengths[start : start + batch_tokens].cumsum()
        size = max(1, int(np.searchsorted(running_total, batch_tokens, side="right")))
        yield slice(start, start + size)
        start += size
