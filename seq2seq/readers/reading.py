"""Reading sentence pairs, or lines of text, from files in any supported format."""

import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, single_file, stream_chunks
from seq2seq.readers.formats import aligned, is_sgml, sgml, tables_in
from seq2seq.readers.inventory import Inventory, Location
from seq2seq.readers.lines import one_line, split_lines
from seq2seq.readers.tables import BLANK_ROWS, HEADER_ROWS
from seq2seq.readers.wanted import Wanted

log = logging.getLogger(__name__)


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
    wanted = Wanted([source, target], list(map(str, columns)) if columns else None)
    yield from read_wanted_pairs(path, Inventory(wanted, encoding))


def read_wanted_pairs(path: Location, inventory: Inventory) -> Iterator[tuple[str, str]]:
    """Stream the pairs at `path` as `read_pairs` does, with the settings of an `inventory`."""
    left_out: Counter[str] = Counter()
    for bitext in inventory.find(path):
        for row in bitext.rows(left_out):
            if row.source and row.target:
                yield row.source, row.target
            else:
                left_out["with an empty side"] += 1
    for warning in inventory.warnings():
        log.warning(warning)
    for what, count in left_out.items():
        if what not in (BLANK_ROWS, HEADER_ROWS):  # no text is lost with these
            log.warning(f"{path}: left out {count} {what}.")


def read_lines(path: str | None, encoding: str | None) -> Iterator[str]:
    """Stream the lines of a text as they are, or the sources of a WMT or IWSLT test set.

    Args:
        path: The file. None or `-` means standard input, which is always read as plain lines.
        encoding: The encoding of the text, or None to detect it.
    """
    decoder = Decoder(encoding, log.warning)
    if path is None or path == "-":
        # Unbuffered, since a thread that waits inside a buffered read blocks Python's exit.
        chunks = stream_chunks(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
        return split_lines(decoder.text_of_stream(chunks, "standard input"), "standard input")
    file = single_file(path)
    segments = _segments(file, decoder, 0)
    return decoder.lines(file) if segments is None else iter(segments)


def read_side(path: str, decoder: Decoder) -> Iterator[str]:
    """Stream a file of one language: translations, references or monolingual text.

    Ids and scores beside the text are left out. A second column of text is an error.
    """
    if path == "-":
        yield from map(one_line, read_lines(path, decoder.encoding))
        return
    file = single_file(path)
    if (segments := _segments(file, decoder, 1)) is not None:
        yield from segments
        return
    if aligned.is_file_of_pairs(file, decoder):
        raise DataError(
            f"{file} is a table or a file of pairs, where the text of one language is needed. "
            "Give plain lines. Pairs go in data.test or data.extra."
        )
    lines = (line for line in aligned.side_lines(file, decoder) if isinstance(line, tuple))
    for before, (line_id, text) in pairwise(chain([("", "")], lines)):
        if _numbers(line_id) < _numbers(before[0]) and _id_pattern(line_id) == _id_pattern(
            before[0]
        ):
            raise DataError(f"{file} has the id {line_id} after {before[0]}. Sort it by its ids.")
        yield one_line(text)


def _numbers(line_id: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,18}", line_id)]


def _id_pattern(line_id: str) -> str:
    return re.sub(r"\d+", "0", line_id)


def _segments(file: File, decoder: Decoder, side: int) -> list[str] | None:
    """Return one `side` of a WMT or IWSLT test set, or None for any other file."""
    if re.search(r"<dataset[\s>](?s:.*)<doc[\s>]", file.start):
        table = tables_in(file, decoder)[0]
        return [cells[side] for _, cells in table.records() if isinstance(cells, list)]
    if is_sgml(file):
        return [line for line in sgml.lines(file, decoder, side) if isinstance(line, str)]
    return None
