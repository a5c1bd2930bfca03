"""Holding out dev and test pairs so that none of their sentences is trained on."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from seq2seq.errors import DataError

_COMMON = 20  # a sentence in more pairs than this is held out last: all those would be lost


def sentence_key(sentence: str) -> int:
    """Return a stable 64-bit hash of a normalised `sentence`, whatever its case."""
    return int.from_bytes(hashlib.blake2b(sentence.casefold().encode(), digest_size=8).digest())


def default_size(n_pairs: int, most: int) -> int:
    """Return how many of `n_pairs` to hold out: 5%, up to `most`."""
    return max(1, min(most, n_pairs // 20))


def hold_out(keys: NDArray[np.uint64], sizes: dict[str, int]) -> dict[str, list[int]]:
    """Choose rows of `keys` [N, 2] for each set in `sizes`. No two of them share a sentence.

    The choice follows from the sentences alone, not from a seed, the order of the rows or the
    direction, so runs on one corpus are scored on one test set.
    """
    # In sorted order, a key that occurs over `_COMMON` times equals the one that far before it.
    ordered = np.sort(keys, axis=None)
    repeated = np.unique(ordered[_COMMON:][ordered[_COMMON:] == ordered[:-_COMMON]])
    common = np.isin(keys, repeated).any(axis=1)
    candidates = iter(np.lexsort((keys.sum(axis=1), common)))
    taken: set[int] = set()
    chosen: dict[str, list[int]] = {name: [] for name in sizes}
    for name, rows in chosen.items():
        while len(rows) < sizes[name]:
            row = next(candidates, None)
            if row is None:
                wanted = " and ".join(f"{size} for {name}" for name, size in sizes.items())
                raise DataError(
                    f"{len(keys)} pairs are too few, or too alike, to hold out {wanted}. Add "
                    "pairs, lower data.dev_size and data.test_size, or give data.dev and data.test."
                )
            if taken.isdisjoint(keys[row].tolist()):
                taken.update(keys[row].tolist())
                rows.append(int(row))
    return chosen
