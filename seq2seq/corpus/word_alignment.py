"""Word alignment: the expected number of links between each source word and each target word.

This is IBM model 1 (Brown et al., 1993) in both directions at once. A link counts only as far as
the two directions agree on it (Liang, Taskar and Klein, 2006), which keeps a rare word from
being aligned to its whole sentence. A weak prior favours links near the diagonal (Dyer et al.,
2013).
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.cores import thread_count
from seq2seq.corpus.chunks import Ragged

_EM_ITERATIONS = 5
_DIAGONAL_TENSION = 2.0  # how strongly the prior favours links between similar positions
_NULL_WEIGHT = 1e-3  # the weight of leaving a word unaligned
_CELLS_PER_TASK = 2**20  # the work that a thread takes at a time

Words = NDArray[np.int32]
Keys = NDArray[np.int64]  # a source word in the upper half of the bits, a target word in the lower
Floats = NDArray[np.float32]


class Links(NamedTuple):
    """Each source and target word that co-occur, with the expected number of links between them."""

    sources: Words
    targets: Words
    counts: Floats


class _Group(NamedTuple):
    """N pairs that all have S source words and T target words."""

    sources: Words  # [N, S]
    targets: Words  # [N, T]

    def keys(self) -> Keys:
        return self.sources[:, :, None].astype(np.int64) << 32 | self.targets[:, None]


class _Task(NamedTuple):
    """Some groups, whose cells each stand for a source word and a target word of one pair."""

    shapes: list[tuple[int, ...]]  # [N, S, T] of each group
    cells: Words  # for the cells of all groups in turn, indices into `links`
    links: Words  # the links that occur in these groups, as indices among all links


def align(sources: Ragged, targets: Ragged) -> Links:
    """Align pairs of word ids, none of whose sides is empty, by expectation maximisation.

    It uses all cores, and the result does not depend on their number.
    """
    with ThreadPoolExecutor(thread_count(None)) as pool:
        keys, tasks = _index_cells(list(_batches(sources, targets)), pool)
        source_words, target_words = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        del keys
        forward = backward = np.ones(len(source_words), np.float32)
        for _ in range(_EM_ITERATIONS):
            counts = np.zeros(len(source_words), np.float32)
            expected = pool.map(partial(_expected_counts, forward, backward), tasks)
            for task, of_task in zip(tasks, expected, strict=True):
                counts[task.links] += of_task
            given = (source_words, target_words)
            forward, backward = pool.map(partial(_conditional_probabilities, counts), given)
    return Links(source_words, target_words, counts)


def _batches(sources: Ragged, targets: Ragged) -> Iterator[list[_Group]]:
    """Group the pairs by their lengths, and yield as many groups at a time as make a task."""
    shapes = sources.lengths << 32 | targets.lengths
    order = shapes.argsort(kind="stable")
    source_starts, target_starts = sources.starts, targets.starts
    batch: list[_Group] = []
    cells = 0
    for rows in np.split(order, np.flatnonzero(np.diff(shapes[order])) + 1):
        source_length, target_length = sources.lengths[rows[0]], targets.lengths[rows[0]]
        source = sources.values[source_starts[rows, None] + np.arange(source_length)]
        target = targets.values[target_starts[rows, None] + np.arange(target_length)]
        batch.append(_Group(source, target))
        cells += source.size * target_length
        if cells >= _CELLS_PER_TASK:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch


def _index_cells(batches: list[list[_Group]], pool: ThreadPoolExecutor) -> tuple[Keys, list[_Task]]:
    """Return the sorted, distinct keys of all links, and a task for each of `batches`."""

    def index(groups: list[_Group]) -> tuple[Keys, Words]:
        keys = np.concatenate([group.keys().ravel() for group in groups])
        distinct, cells = np.unique(keys, return_inverse=True)
        return distinct, cells.astype(np.int32)

    indexed = list(pool.map(index, batches))
    keys = np.concatenate([distinct for distinct, _ in indexed])
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    links = pool.map(lambda part: keys.searchsorted(part[0]).astype(np.int32), indexed)
    return keys, [
        _Task([(*group.sources.shape, group.targets.shape[1]) for group in groups], cells, found)
        for groups, (_, cells), found in zip(batches, indexed, links, strict=True)
    ]


def _expected_counts(forward: Floats, backward: Floats, task: _Task) -> Floats:
    """Return the expected count of each link of `task`, given each direction's probabilities."""
    ends = np.cumsum(np.prod(task.shapes, axis=1))[:-1]
    forward_cells, backward_cells = (p[task.links][task.cells] for p in (forward, backward))
    parts = zip(
        task.shapes, np.split(forward_cells, ends), np.split(backward_cells, ends), strict=True
    )
    for shape, *directions in parts:  # each part is a view, and is turned into posteriors in place
        prior = _prior(*shape[1:])
        for axis, cells in enumerate(directions, 1):
            posterior = cells.reshape(shape)
            posterior *= prior
            posterior /= posterior.sum(axis=axis, keepdims=True) + _NULL_WEIGHT
    return np.bincount(task.cells, forward_cells * backward_cells).astype(np.float32)


def _conditional_probabilities(counts: Floats, given: Words) -> Floats:
    """Normalise `counts` over the links of each `given` word. Each total is smoothed by 1."""
    # NumPy widens indices and weights to 64 bits, so working in blocks saves much memory.
    blocks = [
        slice(start, start + _CELLS_PER_TASK) for start in range(0, len(given), _CELLS_PER_TASK)
    ]
    totals = np.ones(given.max() + 1)
    for block in blocks:
        totals += np.bincount(given[block], counts[block], len(totals))
    divisors, probabilities = totals.astype(np.float32), np.empty_like(counts)
    for block in blocks:
        probabilities[block] = counts[block] / divisors[given[block]]
    return probabilities


def _prior(source_length: int, target_length: int) -> Floats:
    """Return the diagonal prior for each pair of a source and a target position. [S, T]"""
    source, target = ((np.arange(n) + 0.5) / n for n in (source_length, target_length))
    return np.exp(-_DIAGONAL_TENSION * abs(source[:, None] - target), dtype=np.float32)
