"""Reading files of one language with a sentence on each line, and two such files as a table."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat, zip_longest

from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats import delimited, format_of, is_sgml, sgml
from seq2seq.readers.tables import (
    BLANK_ROWS,
    SAMPLE_ROWS,
    Record,
    Skipped,
    Table,
    column,
    is_text,
    trimmed,
)

_SEPARATOR = re.compile(r"\t| \|\|\| ")
# A score or id at the start of a line, separated from the text by only a space.
_SCORE_OR_ID = re.compile(r"(-\d+\.\d+|[A-Za-z]+[_-]?\d[\d_-]*) ")
# A file is not a table if at most this share of its lines have a tab.
_MAX_STRAY_TAB_SHARE = 0.2

Line = tuple[str, str]  # an id, which is usually empty, and the text


def holds_pairs(file: File, decoder: Decoder) -> bool:
    """Return whether `file` is a table or a file of pairs, rather than the text of one language."""
    if file.is_pipe or is_sgml(file):
        return False
    return is_file_of_pairs(file, decoder) or len(_text_columns(_sample(file, decoder))) > 1


def is_file_of_pairs(file: File, decoder: Decoder) -> bool:
    """Return whether `file` is in a format for pairs, other than lines with tabs."""
    if file.is_pipe or is_sgml(file):
        return False
    return format_of(file) != "delimited" or delimited.is_csv(file, decoder)


def table(source: File, target: File, decoder: Decoder) -> Table:
    """Return the table in which line n of `source` stands beside line n of `target`."""
    files = (source, target)
    have_ids = all(is_sgml(file) and sgml.has_segments(file) for file in files)
    records = partial(sgml.aligned_records if have_ids else _records, source, target, decoder)
    return Table(files, records, header=["first file", "second file"], tags=[None, None])


def side_lines(file: File, decoder: Decoder) -> Iterator[Line | Skipped]:
    """Yield the lines of one side. Ids and scores beside the text are not part of it."""
    if is_sgml(file):
        lines = sgml.lines(file, decoder, 1)
        return (("", line) if isinstance(line, str) else line for line in lines)
    sample = [] if file.is_pipe else _sample(file, decoder)
    texts = _text_columns(sample)
    if len(texts) > 1:
        raise DataError(
            f"{file} has {len(texts)} columns of text between tabs, where the text of one language "
            f"is needed. Save each column as a file of its own, as `cut -f{texts[-1] + 1}` does."
        )
    if not texts:
        return zip(repeat(""), decoder.lines(file))
    first = column(sample, 0)
    has_ids = texts[0] > 0 and not any(re.fullmatch(r"-[\d.e-]+|\d*\.\d+", cell) for cell in first)
    return _column_lines(file, decoder, texts[0], has_ids)


def _tabbed_lines(file: File, decoder: Decoder) -> Iterator[str]:
    """Yield the lines of `file`. If each starts with a score or id and a space, make that a tab."""
    starts = [_SCORE_OR_ID.match(line) for line in islice(decoder.lines(file), SAMPLE_ROWS) if line]
    if all(starts) and len({start and start[1] for start in starts}) > max(3, len(starts) / 2):
        return (line.replace(" ", "\t", 1) for line in decoder.lines(file))
    return decoder.lines(file)


def _sample(file: File, decoder: Decoder) -> list[list[str]]:
    lines = islice(_tabbed_lines(file, decoder), SAMPLE_ROWS)
    return [cells for line in lines if (cells := trimmed(_SEPARATOR.split(line)))]


def _text_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns that hold text, or an empty list if the rows have no columns."""
    split = [cells for cells in rows if sum(map(bool, cells)) > 1]
    if len(split) < len(rows) and len(split) <= max(1, _MAX_STRAY_TAB_SHARE * len(rows)):
        return []
    width = sorted(map(len, split))[len(split) // 2] if split else 0
    return [index for index in range(width) if is_text(column(split, index))]


def _column_lines(file: File, decoder: Decoder, index: int, has_ids: bool) -> Iterator[Line]:
    for number, line in enumerate(_tabbed_lines(file, decoder), 1):
        cells = _SEPARATOR.split(line)
        if len(cells) <= index and is_text(trimmed(cells)[-1:]) and " " in line.strip():
            raise DataError(
                f"{file}, line {number} lacks the id or score that other lines have before a tab. "
                "Add it, or remove that column."
            )
        after = [cell for cell in cells[index + 1 :] if is_text([cell])]  # split by a stray tab
        yield cells[0].strip() if has_ids else "", " ".join([*cells[index : index + 1], *after])


def _records(source: File, target: File, decoder: Decoder) -> Iterator[Record]:
    skipped: list[Skipped] = []

    def lines(file: File) -> Iterator[Line]:
        for line in side_lines(file, decoder):
            if isinstance(line, Skipped):
                skipped.append(line)
            else:
                yield line

    counts = [0, 0]
    has_unmatched_text = False
    for number, (first, second) in enumerate(zip_longest(lines(source), lines(target)), 1):
        counts[0] += first is not None
        counts[1] += second is not None
        if first is None or second is None:
            has_unmatched_text |= bool((first or second)[1].strip())
            yield number, Skipped(BLANK_ROWS)
        elif first[0] and second[0] and _numbers(first[0]) != _numbers(second[0]):
            raise DataError(
                f"Line {number} has the id {first[0]} in {source} and {second[0]} in {target}. "
                "Put both in one order, or remove the ids if they do not pair the lines."
            )
        else:
            yield number, [first[1], second[1]]
    if has_unmatched_text:
        raise DataError(
            f"{source} has {counts[0]} lines and {target} has {counts[1]}. Aligned files "
            "need the same number: find where a line was added, lost or broken in two."
        )
    yield from ((0, item) for item in skipped)


def _numbers(line_id: str) -> list[str] | str:
    """Return the part of an id that both sides share, so that `S-12` matches `T-12`."""
    return re.findall(r"\d+", line_id) or line_id
