"""Two files in which line n of one translates line n of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from seq2seq.errors import DataError
from seq2seq.readers.files import File
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import Reading, Row


def rows(source: File, target: File, reading: Reading) -> Iterator[Row]:
    counts, surplus = [0, 0], False
    for number, sides in enumerate(zip_longest(reading.lines(source), reading.lines(target)), 1):
        counts = [count + (side is not None) for count, side in zip(counts, sides, strict=True)]
        if None not in sides:
            yield Row(number, one_line(sides[0]), one_line(sides[1]))
        elif (sides[0] or sides[1] or "").strip():
            surplus = True
    if surplus:
        raise DataError(
            f"{source} has {counts[0]} lines and {target} has {counts[1]}. Aligned files need "
            "the same number: find where a line was added, lost or broken in two."
        )
    if counts[0] != counts[1]:
        reading.passed_over["blank rows"] += abs(counts[0] - counts[1])
