"""Noticing that the two sides of a corpus have slipped out of line.

The lengths of a sentence and its translation correlate (Gale and Church, 1993). After a lost or
added line they no longer do, but the lengths of lines at some distance from each other do.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Row, letters
from seq2seq.errors import DataError

_WINDOW = 20  # rows over which lengths are correlated
_UNRELATED = 0.3  # a mean correlation; that of translations is 0.7 or more
_RELATED = 0.7
_BACK_IN_LINE = 0.5  # the correlation of each of three windows in a row
_MIN_SLIPPED_WINDOWS = 2  # in a row, which correlate at one other distance
_MAX_DISTANCE = 100  # rows by which a side is tried further up or down
_MIN_LOST_WINDOWS = 10  # in a row, which correlate at no distance
_MIN_SPREAD = 0.15  # in a file sorted by length, correlation within a window means nothing
_SENTENCE = 25  # letters. The lengths of words and labels correlate only weakly.
_MARGIN = 10  # rows on either side of a slip that are dropped with it, since its ends are inexact

Lengths = NDArray[np.float32]
Stretch = tuple[int, int]  # the first and the last line, or row


def checked(
    rows: Iterator[Row], name: str, report: Callable[[list[Stretch]], None] | None
) -> Iterator[Row]:
    """Yield the `rows` of the bitext `name`. At their end, `report` the lines that have slipped.

    It is an error if the sides never come back into line, or if there is nobody to report to.
    """
    lines, source_lengths, target_lengths = array("I"), array("I"), array("I")
    for row in rows:
        if row.source and row.target:
            lines.append(row.line)
            source_lengths.append(letters(row.source))
            target_lengths.append(letters(row.target))
        yield row
    stretches = []
    for start, end in find_slips(source_lengths, target_lengths):
        if end == len(lines) or report is None:
            raise DataError(
                f"The sides of {name} are out of line from about line {lines[start]}: there the "
                "lengths of sources and targets stop matching. Find the line that was lost, added "
                "or split. If the pairs are right, set data.check_alignment=false."
            )
        stretches.append(
            (lines[max(start - _MARGIN, 0)], lines[min(end + _MARGIN, len(lines)) - 1])
        )
    if report and stretches:
        report(stretches)


def are_within(lines: Sequence[int], stretches: list[Stretch]) -> NDArray[np.bool_]:
    """Return for each of `lines` whether it is in one of the `stretches`."""
    return np.isin(lines, [line for first, last in stretches for line in range(first, last + 1)])


def find_slips(source_lengths: Sequence[int], target_lengths: Sequence[int]) -> list[Stretch]:
    """Return about where two sides with these lengths are out of line, as slices of the rows."""
    source, target = np.log1p(np.array([source_lengths, target_lengths], dtype=np.float32))
    count = len(source) // _WINDOW
    if count < _MIN_SLIPPED_WINDOWS:
        return []
    windows = np.stack([source, target])[:, : count * _WINDOW].reshape(2, count, _WINDOW)
    is_varied = (windows.std(axis=2) > _MIN_SPREAD).all(axis=0)
    correlations = (_standardized(windows[0]) * _standardized(windows[1])).mean(axis=1)
    is_sentences = (windows.mean(axis=2) > np.log(_SENTENCE)).all(axis=0)

    def unrelated_runs(size: int, usable: NDArray[np.bool_], threshold: float) -> list[int]:
        """The first rows of each `size` usable windows with a mean correlation under that."""
        if count < size:
            return []
        is_low = sliding_window_view(correlations, size).mean(axis=1) < threshold
        firsts = np.flatnonzero(is_low & sliding_window_view(usable, size).all(axis=1))
        return list(firsts * _WINDOW)

    lost = set(unrelated_runs(_MIN_LOST_WINDOWS, is_varied & is_sentences, _UNRELATED / 2))
    suspects = unrelated_runs(_MIN_SLIPPED_WINDOWS, is_varied, _UNRELATED)
    is_in_line = correlations > _BACK_IN_LINE
    in_line_rows = np.flatnonzero(is_in_line[:-2] & is_in_line[1:-1] & is_in_line[2:]) * _WINDOW
    slips: list[Stretch] = []
    for row in sorted({*suspects, *lost}):
        if slips and row < slips[-1][1]:
            continue
        if row in lost or _matches_elsewhere(source, target, row):
            slips.append(_extent(source, target, row, in_line_rows))
    return slips


def _extent(source: Lengths, target: Lengths, row: int, in_line_rows: NDArray[np.intp]) -> Stretch:
    """The slip at `row`, which reaches to the nearest `in_line_rows` on either side."""
    total = len(source)
    following = int(in_line_rows.searchsorted(row, side="right"))
    start = _onset(source, target, in_line_rows[following - 1] + 3 * _WINDOW) if following else 0
    if following == len(in_line_rows):
        return start, total
    end = total - _onset(source[::-1], target[::-1], total - in_line_rows[following])
    return min(start, row + _WINDOW), min(max(end, row + _WINDOW), total - 1)


def _standardized(lengths: Lengths) -> Lengths:
    spread = np.maximum(lengths.std(axis=-1, keepdims=True), 1e-6)
    return (lengths - lengths.mean(axis=-1, keepdims=True)) / spread


def _matches_elsewhere(source: Lengths, target: Lengths, start: int) -> bool:
    """Tell whether the rows of one side from `start` correlate with nearby rows of the other."""
    end = start + _MIN_SLIPPED_WINDOWS * _WINDOW
    for side, other in ((source, target), (target, source)):
        nearby = other[max(start - _MAX_DISTANCE, 0) : end + _MAX_DISTANCE]
        shifted = _standardized(sliding_window_view(nearby, end - start))
        if (shifted * _standardized(side[start:end])).mean(axis=1).max() > _RELATED:
            return True
    return False


def _onset(source: Lengths, target: Lengths, row: int) -> int:
    """Return the row, near `row`, at which the sides go from agreeing to disagreeing."""
    first = max(row - 3 * _WINDOW, 0)
    log_ratios = source[first : row + 3 * _WINDOW] - target[first : row + 3 * _WINDOW]
    gaps = np.sqrt(np.abs(log_ratios - np.median(log_ratios)))
    return int(first + np.cumsum(gaps - gaps.mean()).argmin())
