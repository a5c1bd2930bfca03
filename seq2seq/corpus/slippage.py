"""Noticing that the two sides of a corpus have slipped out of line.

The lengths of a sentence and its translation correlate (Gale and Church, 1993). After a lost or
added line they no longer do, but the lengths of lines at some distance from each other do.
"""

from array import array
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import letters
from seq2seq.errors import DataError
from seq2seq.readers.rows import Row

_WINDOW = 20  # rows over which lengths are correlated
_UNRELATED = 0.3  # a mean correlation; that of translations is 0.7 or more
_RELATED = 0.7
_LEAST_SLIPPED = 2  # windows in a row that correlate at one other distance
_MOST_DISTANCE = 100  # rows by which a side is tried further up or down
_LEAST_LOST = 10  # windows in a row that correlate at no distance
_LEAST_SPREAD = 0.15  # in a file sorted by length, correlation within a window means nothing
_SENTENCE = 25  # letters. The lengths of words and labels correlate only weakly.

Lengths = NDArray[np.float32]


def checked(rows: Iterator[Row], name: str) -> Iterator[Row]:
    """Yield the `rows` of the bitext `name`. At their end, raise an error if its sides slipped."""
    lines, source_lengths, target_lengths = array("I"), array("I"), array("I")
    for row in rows:
        if row.source and row.target:
            lines.append(row.line)
            source_lengths.append(letters(row.source))
            target_lengths.append(letters(row.target))
        yield row
    if (index := find_slip(source_lengths, target_lengths)) is not None:
        raise DataError(
            f"The sides of {name} are out of line from about line {lines[index]}: there the "
            "lengths of sources and targets stop matching. Find the line that was lost, added or "
            "split. If the pairs are right, set data.check_alignment=false."
        )


def find_slip(source_lengths: Sequence[int], target_lengths: Sequence[int]) -> int | None:
    """Return the index of the row near which two sides with these lengths slip, if they do."""
    source, target = np.log1p(np.array([source_lengths, target_lengths], dtype=np.float32))
    count = len(source) // _WINDOW
    if count < _LEAST_SLIPPED:
        return None
    windows = np.stack([source, target])[:, : count * _WINDOW].reshape(2, count, _WINDOW)
    is_varied = (windows.std(axis=2) > _LEAST_SPREAD).all(axis=0)
    correlations = (_standardized(windows[0]) * _standardized(windows[1])).mean(axis=1)
    is_sentences = (windows.mean(axis=2) > np.log(_SENTENCE)).all(axis=0)

    def runs(size: int, usable: NDArray[np.bool_], most: float) -> list[int]:
        """The first rows of each `size` usable windows whose mean correlation is under `most`."""
        if count < size:
            return []
        is_low = sliding_window_view(correlations, size).mean(axis=1) < most
        return list(
            np.flatnonzero(is_low & sliding_window_view(usable, size).all(axis=1)) * _WINDOW
        )

    for start in runs(_LEAST_SLIPPED, is_varied, _UNRELATED):
        rows = (start, start + _LEAST_SLIPPED * _WINDOW)
        if _matches_elsewhere(source, target, *rows) or _matches_elsewhere(target, source, *rows):
            return _onset(source, target, start)
    lost = runs(_LEAST_LOST, is_varied & is_sentences, _UNRELATED / 2)
    return _onset(source, target, lost[0]) if lost else None


def _standardized(lengths: Lengths) -> Lengths:
    spread = np.maximum(lengths.std(axis=-1, keepdims=True), 1e-6)
    return (lengths - lengths.mean(axis=-1, keepdims=True)) / spread


def _matches_elsewhere(side: Lengths, other: Lengths, start: int, end: int) -> bool:
    """Tell whether some rows of one `side` correlate with rows of the `other` near them."""
    nearby = other[max(start - _MOST_DISTANCE, 0) : end + _MOST_DISTANCE]
    shifted = _standardized(sliding_window_view(nearby, end - start))
    return bool((shifted * _standardized(side[start:end])).mean(axis=1).max() > _RELATED)


def _onset(source: Lengths, target: Lengths, start: int) -> int:
    """Return the row, near `start`, after which the two sides disagree most."""
    first = max(start - 3 * _WINDOW, 0)
    around = slice(first, start + 4 * _WINDOW)
    gaps = np.abs(_standardized(source[around]) - _standardized(target[around]))
    return first + int(np.cumsum(np.minimum(gaps, 1.5) - 0.65).argmin())
