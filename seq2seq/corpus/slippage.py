"""Noticing that two aligned files have slipped out of step."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from seq2seq.corpus.cleaning import letters
from seq2seq.readers.decoding import Note
from seq2seq.readers.locating import Bitext
from seq2seq.readers.rows import Row

_WINDOW = 40  # lines over which lengths are correlated
_UNRELATED = 0.3  # translations' lengths correlate at 0.7 or more
_LEAST_SPREAD = 0.15  # in a file sorted by length, correlation within a window means nothing


def watched(rows: Iterator[tuple[Bitext, Row]], note: Note) -> Iterator[tuple[Bitext, Row]]:
    """Yield the rows unchanged, and warn about any two aligned files that slip out of step.

    Args:
        rows: The rows of one or more bitexts, as `read_rows` yields them.
        note: Called with the warning.
    """
    for bitext, group in groupby(rows, key=itemgetter(0)):
        if len(bitext) == 1:
            yield from group
            continue
        source_lengths = array("I")
        target_lengths = array("I")
        for _, row in group:
            source_lengths.append(letters(row.source))
            target_lengths.append(letters(row.target))
            yield bitext, row
        if line := find_slip(source_lengths, target_lengths):
            note(
                f"{bitext[0]} and {bitext[1]} seem to slip out of step near line {line}: from "
                "there their lengths stop correlating. Compare the two files around that line."
            )


def find_slip(source_lengths: Sequence[int], target_lengths: Sequence[int]) -> int | None:
    """Return the line near which the lengths of the two sides stop correlating, if they do.

    Args:
        source_lengths: The length of each line of the source.
        target_lengths: The length of each line of the target.
    """
    count = len(source_lengths) // _WINDOW
    if count < 2:
        return None
    lengths = np.array([source_lengths, target_lengths], dtype=np.float32)[:, : count * _WINDOW]
    windows = np.log1p(lengths).reshape(2, count, _WINDOW)
    spread = windows.std(axis=2, keepdims=True)
    scores = (windows - windows.mean(axis=2, keepdims=True)) / np.maximum(spread, 1e-6)
    unrelated = (scores[0] * scores[1]).mean(axis=1) < _UNRELATED
    unrelated &= (spread[..., 0] > _LEAST_SPREAD).all(axis=0)
    # A long file has more chances to show a few odd windows by luck.
    run = 2 if count < 50 else 3
    starts = np.flatnonzero(np.convolve(unrelated, np.ones(run), "valid") == run)
    if not len(starts):
        return None
    # Around there, find the line after which the sides' disagreement is greatest.
    first = max(int(starts[0]) - 2, 0)
    gaps = np.abs(scores[0] - scores[1])[first : starts[0] + run].ravel()
    return first * _WINDOW + int(np.cumsum(np.minimum(gaps, 1.5) - 0.65).argmin()) + 1
