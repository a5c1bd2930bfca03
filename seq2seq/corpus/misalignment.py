"""Detecting where the sources and targets of a file are misaligned.

The lengths of a sentence and its translation correlate (Gale and Church, 1993). After a line is
lost or added on one side, the lengths in the same row no longer correlate, but the lengths at some
fixed offset do. Where a sentence aligner has lost its way there is no such offset, but many
targets are far too long and many others far too short. The rows are examined in windows.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Row, letters
from seq2seq.errors import DataError

_WINDOW = 20  # the number of rows over which lengths are correlated
_MARGIN = 10  # rows that are also dropped at each end of a span, since its ends are inexact

# Translations have a correlation of 0.7 or more. A span is misaligned if a few windows have a low
# correlation and a high one at some offset, or if many windows have a very low correlation.
_LOW_CORRELATION = 0.3
_VERY_LOW_CORRELATION = 0.15
_HIGH_CORRELATION = 0.7
_MIN_SHIFTED_WINDOWS = 2
_MIN_UNRELATED_WINDOWS = 10
_MAX_OFFSET = 100  # rows
# A span ends where three consecutive windows have a correlation above this.
_ALIGNED_CORRELATION = 0.5

# The correlation means nothing if the log lengths in a window hardly vary, as in a sorted file.
_MIN_STANDARD_DEVIATION = 0.15
_MIN_SENTENCE_LETTERS = 25  # the lengths of shorter texts, such as labels, correlate only weakly

# A window is scrambled if it has this many outliers in each direction. Outliers in one direction
# only are a matter of style, as in a list whose translation abbreviates.
_SCRAMBLED_WINDOW = 30
_MIN_OUTLIERS = 5
_OUTLIER_FACTOR = 3  # times the file's upper quartile of deviations from its usual length ratio
_MIN_OUTLIER_DEVIATION = 0.35  # of the log ratio, for files whose sides nearly always agree
_LENGTH_SMOOTHING = 10  # letters added to both sides, since the ratio of short texts varies widely

Lengths = NDArray[np.float32]
Span = tuple[int, int]  # a range of line numbers or of row indices


def checked(
    rows: Iterator[Row], name: str, report: Callable[[list[Span]], None] | None
) -> Iterator[Row]:
    """Yield the `rows` of the file `name`, and check their alignment after the last one.

    `report` is called with the first and the last line number of each misaligned span. If it is
    None, or if a span lasts to the end of the file, a `DataError` is raised instead.
    """
    lines, source_lengths, target_lengths = array("I"), array("I"), array("I")
    for row in rows:
        if row.source and row.target:
            lines.append(row.line)
            source_lengths.append(letters(row.source))
            target_lengths.append(letters(row.target))
        yield row
    spans = []
    for start, end in find_misaligned(source_lengths, target_lengths):
        if end == len(lines) or report is None:
            raise DataError(
                f"The sides of {name} are misaligned from about line {lines[start]}: there the "
                "lengths of sources and targets stop matching. Find the line that was lost, added "
                "or split. If the pairs are right, set data.check_alignment=false."
            )
        spans.append((lines[max(start - _MARGIN, 0)], lines[min(end + _MARGIN, len(lines)) - 1]))
    if report and spans:
        report(spans)


def warning_about(name: str, spans: list[Span]) -> str:
    """Return the warning that these `spans` of lines in the file `name` are dropped."""
    lines = ", ".join(f"{first} to {last}" for first, last in spans)
    return f"The sides of {name} are misaligned at about lines {lines}. Those pairs are dropped."


def are_within(lines: Sequence[int], spans: list[Span]) -> NDArray[np.bool_]:
    """Return for each line number in `lines` whether it is in one of the `spans`."""
    return np.isin(lines, [line for first, last in spans for line in range(first, last + 1)])


def find_misaligned(source_lengths: Sequence[int], target_lengths: Sequence[int]) -> list[Span]:
    """Return the approximate (start, end) row indices of each misaligned span, end excluded."""
    if len(source_lengths) < _MIN_SHIFTED_WINDOWS * _WINDOW:
        return []
    lengths = np.array([source_lengths, target_lengths], dtype=np.float32)
    spans: list[Span] = []
    for start, end in sorted(_slipped_spans(*np.log1p(lengths)) + _scrambled_spans(*lengths)):
        if spans and start <= spans[-1][1] + 2 * _MARGIN:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _scrambled_spans(source: Lengths, target: Lengths) -> list[Span]:
    """Return the spans in which many targets are far too long, and many others far too short."""
    log_ratios = np.log((target + _LENGTH_SMOOTHING) / (source + _LENGTH_SMOOTHING))
    deviations = log_ratios - np.median(log_ratios)
    limit = max(_OUTLIER_FACTOR * np.quantile(np.abs(deviations), 0.75), _MIN_OUTLIER_DEVIATION)
    too_long, too_short = (
        np.convolve(is_outlier, np.ones(_SCRAMBLED_WINDOW), "valid")
        for is_outlier in (deviations > limit, deviations < -limit)
    )
    starts = np.flatnonzero(np.minimum(too_long, too_short) >= _MIN_OUTLIERS).tolist()
    # A window reaches past its outliers, so it already includes the margin.
    return [(start + _MARGIN, start + _SCRAMBLED_WINDOW - _MARGIN) for start in starts]


def _slipped_spans(source: Lengths, target: Lengths) -> list[Span]:
    """Return the spans in which the log lengths `source` and `target` do not correlate."""
    count = len(source) // _WINDOW
    windows = np.stack([source, target])[:, : count * _WINDOW].reshape(2, count, _WINDOW)
    correlations = (_standardized(windows[0]) * _standardized(windows[1])).mean(axis=1)
    is_varied = (windows.std(axis=2) > _MIN_STANDARD_DEVIATION).all(axis=0)
    is_sentences = (windows.mean(axis=2) > np.log(_MIN_SENTENCE_LETTERS)).all(axis=0)

    def low_runs(size: int, is_usable: NDArray[np.bool_], threshold: float) -> set[int]:
        """Return the first row of each run of `size` usable windows that is under `threshold`."""
        if count < size:
            return set()
        is_low = sliding_window_view(correlations, size).mean(axis=1) < threshold
        firsts = np.flatnonzero(is_low & sliding_window_view(is_usable, size).all(axis=1))
        return set(firsts * _WINDOW)

    unrelated = low_runs(_MIN_UNRELATED_WINDOWS, is_varied & is_sentences, _VERY_LOW_CORRELATION)
    suspects = low_runs(_MIN_SHIFTED_WINDOWS, is_varied, _LOW_CORRELATION)
    is_aligned = correlations > _ALIGNED_CORRELATION
    aligned_rows = np.flatnonzero(is_aligned[:-2] & is_aligned[1:-1] & is_aligned[2:]) * _WINDOW
    spans: list[Span] = []
    for row in sorted(suspects | unrelated):
        if spans and row < spans[-1][1]:
            continue
        if row in unrelated or _matches_at_offset(source, target, row):
            spans.append(_span_around(source, target, row, aligned_rows))
    return spans


def _span_around(
    source: Lengths, target: Lengths, row: int, aligned_rows: NDArray[np.intp]
) -> Span:
    """Return the misaligned span around `row`, up to the nearest `aligned_rows` on either side."""
    total = len(source)
    following = int(aligned_rows.searchsorted(row, side="right"))
    start = _onset(source, target, aligned_rows[following - 1] + 3 * _WINDOW) if following else 0
    if following == len(aligned_rows):
        return start, total
    end = total - _onset(source[::-1], target[::-1], total - aligned_rows[following])
    return min(start, row + _WINDOW), min(max(end, row + _WINDOW), total - 1)


def _standardized(lengths: Lengths) -> Lengths:
    deviation = np.maximum(lengths.std(axis=-1, keepdims=True), 1e-6)
    return (lengths - lengths.mean(axis=-1, keepdims=True)) / deviation


def _matches_at_offset(source: Lengths, target: Lengths, start: int) -> bool:
    """Tell whether the rows of one side from `start` correlate with nearby rows of the other."""
    end = start + _MIN_SHIFTED_WINDOWS * _WINDOW
    for side, other in ((source, target), (target, source)):
        nearby = other[max(start - _MAX_OFFSET, 0) : end + _MAX_OFFSET]
        shifted = _standardized(sliding_window_view(nearby, end - start))
        if (shifted * _standardized(side[start:end])).mean(axis=1).max() > _HIGH_CORRELATION:
            return True
    return False


def _onset(source: Lengths, target: Lengths, row: int) -> int:
    """Return the change point near `row`, after which the lengths of the sides stop agreeing."""
    first = max(row - 3 * _WINDOW, 0)
    log_ratios = source[first : row + 3 * _WINDOW] - target[first : row + 3 * _WINDOW]
    gaps = np.sqrt(np.abs(log_ratios - np.median(log_ratios)))
    return int(first + np.cumsum(gaps - gaps.mean()).argmin())
