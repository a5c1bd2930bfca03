"""Sentence pairs from files of any supported format."""

import logging
import re
import sys
from collections.abc import Iterator, Sequence

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File, stream_chunks
from seq2seq.readers.formats import aligned, delimited, jsonl, tmx
from seq2seq.readers.lines import decode_lines, one_line
from seq2seq.readers.locating import Bitext, Location, locate, single_file
from seq2seq.readers.rows import Reading, Row

log = logging.getLogger(__name__)

_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel or Word file. Save it as .xlsx or CSV",
    rb"PAR1": "a Parquet file. Export it as JSON Lines or CSV",
    rb"%PDF": "a PDF. Export its pairs as TSV or CSV",
    rb".{257}ustar": "a tar archive. Unpack it, and name the folder",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with zstd, 7z or RAR. Unpack it",
}


def read_pairs(
    path: Location,
    source: str | None = None,
    target: str | None = None,
    *,
    columns: Sequence[str | int] | None = None,
    encoding: str | None = None,
) -> Iterator[tuple[str, str]]:
    """Stream the (source, target) pairs of a file, prefix, folder, zip or two aligned files.

    `source` and `target` are language codes. `columns` names two columns, or numbers them from 1.
    Pairs with an empty side are left out; their count and any guess are logged as warnings.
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
    for note in reading.notes:
        log.warning(note)


def read_lines(path: str | None, encoding: str | None, keep_tabs: bool = False) -> Iterator[str]:
    """Stream every line of a text file, blank ones too; with no `path`, of standard input."""
    if path is None or path == "-":
        # Unbuffered, since a thread that waits inside a buffered read blocks Python's exit.
        name, chunks = (
            "standard input",
            stream_chunks(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)),
        )
    else:
        file = single_file(path)
        name, chunks = str(file), file.chunks()
    lines = decode_lines(chunks, name, encoding, log.warning)
    return lines if keep_tabs else map(one_line, lines)


def read_rows(bitexts: list[Bitext], reading: Reading) -> Iterator[tuple[Bitext, Row]]:
    """Every row of every bitext. Among several, one that holds no pairs is passed over aloud."""
    strangers, read = [], []
    for bitext in bitexts:
        started = False
        try:
            for row in _rows(bitext, reading):
                started = True
                yield bitext, row
        except NotParallelError as error:
            if started:
                raise
            strangers.append(error)
        if started:
            read.append(str(bitext[0]))
    if not read:
        names = " and ".join(map(str, bitexts[0]))
        raise strangers[0] if strangers else DataError(f"There are no pairs in {names}.")
    if len(read) > 1:
        listing = ", ".join(read[:10]) + ", ..." * (len(read) > 10)
        reading.note(f"These {len(read)} were read as one corpus: {listing}")
    if strangers:
        others = f" Nor were {len(strangers) - 1} more such files." if strangers[1:] else ""
        reading.note(f"Not read: {strangers[0]}{others}")


def _rows(bitext: Bitext, reading: Reading) -> Iterator[Row]:
    if len(bitext) == 2:
        return aligned.rows(bitext[0], bitext[1], reading)
    file = bitext[0]
    head = file.head()
    if head.startswith(b"PK\x03\x04"):
        from seq2seq.readers.formats import workbook  # openpyxl is slow to import

        return workbook.rows(file, reading)
    _refuse_unsupported(file, head)
    start = head[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    if file.name.endswith(".tmx") or re.match(rb"<\?xml |<tmx[ >]|<!DOCTYPE tmx", start):
        return tmx.rows(file, reading)
    named_table = file.name.endswith((".tsv", ".csv"))
    if file.name.endswith((".jsonl", ".ndjson", ".json")) or (
        not named_table and re.match(rb'\{\s*"[^"\t]*"\s*:', start)
    ):
        return jsonl.rows(file, reading)
    return delimited.rows(file, reading)


def _refuse_unsupported(file: File, head: bytes) -> None:
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, head, re.DOTALL) and b"\0" in head:
            raise NotParallelError(f"{file} is {what}.")
