"""Which two columns of a table hold the source and the target."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import Reading, Record, Row
from seq2seq.text import languages

SAMPLE = 1000  # rows from which a table's layout is judged
_TITLE_ROWS = 10  # how far down a header may stand
_ROLES = (
    {"source", "src", "input", "original", "front"},
    {"target", "tgt", "trg", "output", "translation", "translated", "reference", "back"},
)
_FILLER = re.compile(r"\(.*\)|(?<![a-z])(texts?|sentences?|phrases?|words?|terms?)(?![a-z])")
_CREDIT = "CC-BY"
_NOT_TEXT = re.compile(rf"[\d\s.,:/+TZ-]*|{_CREDIT}.*|https?://\S+")

Columns = tuple[int, int]


def table_rows(records: Iterable[Record], file: File, reading: Reading) -> Iterator[Row]:
    records = _without_blanks(records, reading)
    sample = list(islice(records, SAMPLE))
    if not sample:
        raise NotParallelError(f"{file} is empty. Name a file that holds sentence pairs.")
    header, columns = None, None
    for index, (line, cells) in enumerate(sample[:_TITLE_ROWS]):
        if columns := named_columns(cells, file, reading, certain=_is_top(sample[:index])):
            if index:
                reading.note(f"{file}: the rows above the header on line {line} were passed over.")
            reading.passed_over["title and header rows"] += index + 1
            header, sample = cells, sample[index + 1 :]
            break
    width = len(header) if header else _usual_width(sample)
    first, second = columns or _unnamed_columns(sample, width, file, reading)
    width = max(width, first + 1, second + 1)
    for line, cells in chain(sample, records):
        if cells == header:  # two tables joined
            reading.passed_over["title and header rows"] += 1
        elif _is_shifted(cells, width, max(first, second)):
            problem = f"has {len(cells)} columns where the table has {width}"
            yield reading.malformed(file, line, problem, " | ".join(cells))
        else:
            cells = cells + [""] * (width - len(cells))
            yield Row(line, cells[first], cells[second])


def _is_shifted(cells: list[str], width: int, last_text: int) -> bool:
    """Whether a separator too many or too few has moved a row's cells."""
    if cells[-1].startswith(_CREDIT) and len(cells) <= last_text + 2:
        return len(cells) <= last_text + 1  # a credit may follow the text on some rows only
    return len(cells) > width


def _without_blanks(records: Iterable[Record], reading: Reading) -> Iterator[Record]:
    for line, cells in records:
        cells = [one_line(cell) for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells
        else:
            reading.passed_over["blank rows"] += 1


def _is_top(above: list[Record]) -> bool:
    """Whether nothing but titles stands above."""
    return all(sum(map(bool, cells)) < 2 for _, cells in above)


def _usual_width(sample: list[Record]) -> int:
    """The most columns that a third of the rows reach, since a last cell may often be blank."""
    widths = sorted(len(cells) for _, cells in sample)
    return max(widths[len(widths) * 2 // 3], min(widths[-1], 2))


def named_columns(
    cells: list[str], file: File, reading: Reading, certain: bool = True
) -> Columns | None:
    """The columns that a header picks, or None if `cells` is no header.

    Unless the row is `certain` to be where a header would stand, only the very names asked for
    count. Languages that the header names are filled into `reading` where it has none.
    """
    labels = [_label(cell) for cell in cells]
    if reading.columns and not all(column.isdecimal() for column in reading.columns):
        folded = [cell.casefold() for cell in cells]
        wanted = [column.casefold() for column in reading.columns]
        found = all(column in folded for column in wanted)
        return (folded.index(wanted[0]), folded.index(wanted[1])) if found else None
    columns = _by_language(labels, reading) or (_by_role(cells) if certain else None)
    codes = {i: code for i, label in enumerate(labels) if (code := _language_of(label))}
    if not columns and certain and len(set(codes.values())) > 1:
        columns = _among(codes, cells, file, reading)
    if columns and reading.columns:
        return _numbered(reading.columns, len(cells), file)
    return columns


def _label(cell: str) -> str:
    return _FILLER.sub("", cell.casefold()).strip(" _-:*/") or cell


def _language_of(label: str) -> str | None:
    code = languages.identify(label)
    return code if languages.is_major(code) and label not in ("id", "no") else None


def _by_language(labels: list[str], reading: Reading) -> Columns | None:
    if not (reading.source and reading.target):
        return None
    first, second = (
        [i for i, label in enumerate(labels) if label == code.casefold()]
        or [i for i, label in enumerate(labels) if languages.names(label, code)]
        for code in (reading.source, reading.target)
    )
    return (first[0], second[0]) if len(first) == len(second) == 1 and first != second else None


def _by_role(cells: list[str]) -> Columns | None:
    labels = [_label(cell) for cell in cells]
    first, second = ([i for i, label in enumerate(labels) if label in role] for role in _ROLES)
    return (first[0], second[0]) if first and second else None


def _among(codes: dict[int, str], cells: list[str], file: File, reading: Reading) -> Columns:
    """Choose from a header that names languages, though not plainly the two wanted."""
    if reading.columns:
        return _numbered(reading.columns, len(cells), file)
    for first, second in (list(codes)[:2], list(codes)[1::-1]):
        if len(codes) == 2 and reading.adopt(codes[first], codes[second]):
            return first, second
    raise NotParallelError(
        f"{file} has the columns {', '.join(cells)}, which do not settle "
        f"data.source={reading.source} and data.target={reading.target}. "
        "Set those to two of its languages, or set data.columns."
    )


def _numbered(columns: list[str], width: int, file: File) -> Columns:
    if not all(column.isdecimal() and 1 <= int(column) <= width for column in columns):
        raise DataError(
            f"{file} has no columns {' and '.join(columns)}. Set data.columns to two names "
            f"from its header, or to two numbers from 1 to {width}."
        )
    return int(columns[0]) - 1, int(columns[1]) - 1


def _unnamed_columns(sample: list[Record], width: int, file: File, reading: Reading) -> Columns:
    if reading.columns:
        return _numbered(reading.columns, max(len(cells) for _, cells in sample), file)
    columns = [[cells[i] for _, cells in sample if i < len(cells)] for i in range(width)]
    texts = [0, 1] if width == 2 else [i for i in range(width) if _is_text(columns[i])]
    numbered_list = width == 2 and _is_text(columns[0]) != _is_text(columns[1]) and len(sample) > 2
    if len(texts) < 2 or numbered_list:
        raise NotParallelError(
            f"{file} has no second column of text (see line {sample[0][0]}). Put a tab between "
            "each sentence and its translation, or name two aligned files as [source,target]."
        )
    if len(texts) > 2:
        raise DataError(
            f"{file} has {len(texts)} columns of text and no header that names two languages "
            f"(see line {sample[0][0]}). Choose two, as in "
            f"data.columns=[{texts[0] + 1},{texts[1] + 1}]."
        )
    first, second = texts
    if _reversed(" ".join(columns[first]), " ".join(columns[second]), reading):
        reading.note(
            f"{file}: column {second + 1} looks like {reading.source} and column {first + 1} like "
            f"{reading.target}, so they were read that way round. data.columns overrides this."
        )
        return second, first
    return first, second


def _is_text(column: list[str]) -> bool:
    """False for ids, dates, credits, links, and a language code repeated on every row."""
    cells = Counter(filter(None, column))
    if len(cells) == 1 and cells.total() > 1 and languages.identify(next(iter(cells))):
        return False
    return sum(n for cell, n in cells.items() if not _NOT_TEXT.fullmatch(cell)) > cells.total() / 4


def _reversed(first: str, second: str, reading: Reading) -> bool:
    """Whether script or common English words show that the first column is the target."""
    if not (reading.source and reading.target) or len(first) + len(second) < 200:
        return False
    evidence = sum(
        sign * (languages.resemblance(second, code) - languages.resemblance(first, code))
        for sign, code in ((1, reading.source), (-1, reading.target))
    )
    return evidence > 0.15
