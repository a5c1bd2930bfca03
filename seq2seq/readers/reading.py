"""Sentence pairs, and lines of text, from files in any supported format."""

import logging
import sys
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Literal

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import stream_chunks
from seq2seq.readers.formats import aligned, detection
from seq2seq.readers.lines import decode_lines, one_line
from seq2seq.readers.locating import Bitext, Location, locate, single_file
from seq2seq.readers.rows import Reading, Row

log = logging.getLogger(__name__)

_MOST_LISTED = 10  # file names in one warning
# These are counted in the data report, but no text is lost with them, so they need no warning.
_LAYOUT = ("blank rows", "title and header rows", "line breaks inside quoted cells")


def read_pairs(
    path: Location,
    source: str | None = None,
    target: str | None = None,
    *,
    columns: Sequence[str | int] | None = None,
    encoding: str | None = None,
) -> Iterator[tuple[str, str]]:
    """Stream the (source, target) pairs of a corpus.

    Pairs with an empty side are left out. Counts of what was left out, and any guess that was
    made, are logged as warnings at the end.

    Args:
        path: A file, a prefix of two files, a folder, an archive, or a list of two aligned files.
        source: The language tag of the source, such as `en` or `pt-BR`.
        target: The language tag of the target.
        columns: The source and target columns, by name or by number from 1.
        encoding: The encoding of the text. It is detected by default.
    """
    reading = Reading(source, target, list(map(str, columns)) if columns else None, encoding)
    empty = 0
    for _, row in read_rows(locate(path, reading), reading):
        if row.source and row.target:
            yield row.source, row.target
        else:
            empty += 1
    if empty:
        reading.note(f"{path}: left out {empty} with an empty side.")
    for what, count in reading.passed_over.items():
        if what not in _LAYOUT:
            reading.note(f"{path}: left out {count} {what}.")
    for note in reading.notes:
        log.warning(note)


def read_lines(
    path: str | None,
    encoding: str | None,
    keep_tabs: bool = False,
    *,
    side: Literal["source", "reference"] | None = None,
) -> Iterator[str]:
    """Stream every line of a text file, or every segment of a WMT or IWSLT test set.

    Args:
        path: The file. None or `-` means standard input, which is always read as plain lines.
        encoding: The encoding of the text, or None to detect it.
        keep_tabs: Leave the lines as they are, rather than replace tabs and strip them.
        side: Which text to take from a test set that holds both sources and references.
    """
    if path is None or path == "-":
        # Unbuffered, since a thread that waits inside a buffered read blocks Python's exit.
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        lines = decode_lines(stream_chunks(stream), "standard input", encoding, log.warning)
    else:
        file = single_file(path)
        reading = Reading(encoding=encoding)
        segments = detection.segment_lines(file, reading, side)
        if segments is None:
            lines = decode_lines(file.chunks(), str(file), encoding, log.warning)
        else:
            lines = iter(segments)
        for note in reading.notes:
            log.warning(note)
    return lines if keep_tabs else map(one_line, lines)


def read_rows(bitexts: list[Bitext], reading: Reading) -> Iterator[tuple[Bitext, Row]]:
    """Yield every row of every bitext. Among several files, skip any without pairs, with a warning.

    Args:
        bitexts: What `locate` found.
        reading: How to read. It also collects warnings, and counts what is not a pair.
    """
    read = []
    skipped = {}
    for bitext in bitexts:
        if len(bitext) == 2:
            rows = aligned.rows(bitext[0], bitext[1], reading)
        elif len(bitexts) == 1:
            rows = detection.rows(bitext[0], reading)
        else:
            rows = detection.rows_among_others(bitext[0], reading)
        counted_before = reading.passed_over.copy()
        try:
            first = next(rows, None)
        except NotParallelError as error:
            skipped[str(bitext[0])] = error
            reading.passed_over -= reading.passed_over - counted_before
            continue
        if first is not None:
            read.append(str(bitext[0]))
            yield bitext, first
            yield from zip(repeat(bitext), rows)
    if not read and skipped:
        # The cause is often another file, which was left out when the folder was searched.
        left_out = [note for note in reading.notes if note.endswith("another language.")]
        problem = next(iter(skipped.values()))
        if not left_out:
            raise problem
        raise NotParallelError(
            f"{problem} {left_out[0]} Check data.source={reading.source} and "
            f"data.target={reading.target}."
        )
    if not read:
        raise _no_pairs(bitexts[0], reading)
    if len(read) > 1:
        reading.note(f"These {len(read)} were read as one corpus: {_listing(read)}")
    if skipped:
        first_name, *other_names = skipped
        reading.note(f"Not read: {skipped[first_name]}")
        if other_names:
            reading.note(f"Not read, as they hold no pairs either: {_listing(other_names)}")


def _no_pairs(bitext: Bitext, reading: Reading) -> DataError:
    found = ", ".join(f"{count} {what}" for what, count in reading.passed_over.items())
    only = f", only {found}" if found else ""
    return DataError(
        f"There are no pairs in {' and '.join(map(str, bitext))}{only}. "
        "Check the path, data.source and data.target."
    )


def _listing(names: list[str]) -> str:
    listing = ", ".join(names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        listing += f" and {len(names) - _MOST_LISTED} more"
    return listing
