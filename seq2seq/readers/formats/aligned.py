"""Two files in which line n of one translates line n of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from seq2seq.errors import DataError
from seq2seq.readers.files import File
from seq2seq.readers.formats import sgml
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import Reading, Row


def rows(source: File, target: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each line, or for each segment of two SGML files.

    Args:
        source: The file of originals.
        target: The file of translations.
        reading: How to read them.
    """
    if sgml.has_segments(source) and sgml.has_segments(target):
        yield from sgml.aligned_rows(source, target, reading)
        return
    source_count = 0
    target_count = 0
    has_unmatched_text = False
    for original, translation in zip_longest(_lines(source, reading), _lines(target, reading)):
        source_count += original is not None
        target_count += translation is not None
        if original is not None and translation is not None:
            yield Row(source_count, one_line(original), one_line(translation))
        elif (original or translation or "").strip():
            has_unmatched_text = True
    if has_unmatched_text:
        raise DataError(
            f"{source} has {source_count} lines and {target} has {target_count}. Aligned files "
            "need the same number: find where a line was added, lost or broken in two."
        )
    if source_count != target_count:
        reading.passed_over["blank rows"] += abs(source_count - target_count)


def _lines(file: File, reading: Reading) -> Iterator[str]:
    if sgml.is_sgml(file):
        return sgml.lines(file, reading, None)
    return reading.lines(file)
