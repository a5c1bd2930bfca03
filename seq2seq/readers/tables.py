"""Pairs from the rows of a table, whether it came from text or from a workbook."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import regex

from seq2seq.errors import NotParallelError
from seq2seq.readers import columns, headers
from seq2seq.readers.files import File
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import SAMPLE, Columns, Reading, Record, Row
from seq2seq.text import languages

_TITLE_ROWS = 10  # how far down a header may stand
_WORDS = regex.compile(r"[\p{L}\p{M}'’-]{1,30}( [\p{L}\p{M}'’-]{1,30})?")  # one or two
_MISSING_NUMBERS = ("", "n/a", "na", "nan", "null", "none")
_HEADER_ROWS = "title and header rows"
# What a spreadsheet shows, and exports, where a formula has failed.
_ERROR_VALUES = frozenset(
    ["#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"]
)


@dataclass
class _Layout:
    sides: Columns
    width: int  # the number of columns that hold something
    cell_count: int  # the number of cells in a usual row, counting empty ones at its end
    header: list[str] | None
    tags: list[int]  # the two columns that give each row's languages, if there are such


def table_rows(records: Iterable[Record], file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each record of a table, apart from its header and blank rows.

    Args:
        records: The cells on each line.
        file: The file that holds the table.
        reading: The languages and columns that are wanted.
    """
    records = iter(records)
    sample = _sample(records, reading)
    if not sample:
        raise NotParallelError(f"{file} is empty. Name a file that holds sentence pairs.")
    layout, body = _layout(sample, file, reading)
    first, second = layout.sides
    plain_width = None if layout.tags else layout.width
    unusual = {"", *_ERROR_VALUES, *(layout.header or ())}
    for line, cells in chain(body, records):
        # Nearly every row is full and plain. Taking those directly is much faster.
        if len(cells) == plain_width:
            source = one_line(cells[first])
            target = one_line(cells[second])
            has_credit = columns.CREDIT in source or columns.CREDIT in target
            if source not in unusual and target not in unusual and not has_credit:
                yield Row(line, source, target)
                continue
        if row := _checked_row(line, cells, layout, file, reading):
            yield row


def _checked_row(
    line: int, raw_cells: list[str], layout: _Layout, file: File, reading: Reading
) -> Row | None:
    """Return the row for any record, or count the record and return None if it is not a pair."""
    cells = _trimmed(raw_cells)
    if not cells:
        reading.passed_over["blank rows"] += 1
        return None
    if cells == layout.header:  # two tables were joined
        reading.passed_over[_HEADER_ROWS] += 1
        return None
    if _is_shifted(cells, raw_cells, layout):
        count = len(raw_cells) if len(cells) == layout.width else len(cells)
        problem = f"has {count} columns where the table has {layout.width}"
        return reading.malformed(file, line, problem, " | ".join(cells))
    cells += [""] * (layout.width - len(cells))
    texts = ["" if cells[side] in _ERROR_VALUES else cells[side] for side in layout.sides]
    order = reading.order([cells[i] for i in layout.tags], file) if layout.tags else (0, 1)
    if order is None:
        reading.passed_over["rows in other languages"] += 1
        return None
    return Row(line, texts[order[0]], texts[order[1]])


def _is_shifted(cells: list[str], raw_cells: list[str], layout: _Layout) -> bool:
    """Tell whether a separator too many or too few has moved a row's cells."""
    text_end = max(layout.sides) + 1
    if cells[-1].startswith(columns.CREDIT) and len(cells) <= text_end + 1:
        return len(cells) <= text_end  # a credit may follow the text on some rows only
    if len(cells) > layout.width:
        return True
    if len(raw_cells) <= layout.cell_count:
        return False
    # The surplus cells are empty. That is harmless, unless text was pushed into a later column
    # that was empty, or a cell starts with the space that follows a comma in prose.
    return len(cells) > text_end or any(cell.startswith(" ") for cell in raw_cells[1:text_end])


def _trimmed(cells: list[str]) -> list[str]:
    cells = [one_line(cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _sample(records: Iterator[Record], reading: Reading) -> list[Record]:
    """Take the first records that are not blank."""
    sample = []
    for line, cells in records:
        if _trimmed(cells):
            sample.append((line, cells))
        else:
            reading.passed_over["blank rows"] += 1
        if len(sample) == SAMPLE:
            break
    return sample


def _layout(raw: list[Record], file: File, reading: Reading) -> tuple[_Layout, list[Record]]:
    """Work out the layout from the first records, and return those of them below the header."""
    sample = [(line, _trimmed(cells)) for line, cells in raw]
    start, sides = _find_header(sample, file, reading)
    header = sample[start - 1][1] if start else None
    if start:
        reading.passed_over[_HEADER_ROWS] += start
    if start > 1:
        reading.note(f"{file}: skipped the rows above the header on line {sample[start - 1][0]}.")
    body = sample[start:]
    width = len(header) if header else _usual_width(body)
    if sides is None and reading.columns:
        widest = max(len(cells) for _, cells in sample)
        sides = headers.columns_by_number(reading.columns, widest, file)
    is_named = sides is not None
    sides = sides or columns.text_columns(body, width, file)
    tags = [] if reading.columns else _tag_columns(body, width, sides, file, reading)
    if not is_named and not tags:
        sides = columns.in_order(sides, body, file, reading)
    if tags:
        sides = (min(sides), max(sides))
    width = max(width, max(sides) + 1)
    median_count = sorted(len(cells) for _, cells in raw)[(len(raw) - 1) // 2]
    cell_count = max(width, median_count, len(raw[start - 1][1]) if start else 0)
    return _Layout(sides, width, cell_count, header, tags), raw[start:]


def _tag_columns(
    body: list[Record], width: int, sides: Columns, file: File, reading: Reading
) -> list[int]:
    """Return the two columns that give the languages of the two sides, or an empty list."""
    tags = [index for index in columns.tag_columns(body, width) if index not in sides]
    if len(tags) != 2:
        return []
    found = [(cells[tags[0]], cells[tags[1]]) for _, cells in body if len(cells) > tags[1]]
    if len(body) < SAMPLE - _TITLE_ROWS and not any(reading.order(pair, file) for pair in found):
        raise reading.other_languages(list(chain.from_iterable(found)), file)
    return tags


def _usual_width(sample: list[Record]) -> int:
    """Return the most columns that a third of the rows fill, since a last cell is often blank."""
    widths = sorted(len(cells) for _, cells in sample)
    return max(widths[len(widths) * 2 // 3], min(widths[-1], 2))


def _find_header(sample: list[Record], file: File, reading: Reading) -> tuple[int, Columns | None]:
    """Return the number of rows down to the header, and the columns that it picks, if any."""
    top = sample[:_TITLE_ROWS]
    first = next((i for i, (_, cells) in enumerate(top) if sum(map(bool, cells)) > 1), None)
    if first is None:
        return 0, None
    for index, (_, cells) in enumerate(top[first:], first):
        if _states_its_languages(cells, sample[index + 1 :]):
            if index == first:
                return 0, None
            break
        if sides := headers.columns_by_name(cells, file, reading):
            return index + 1, sides
    # Other kinds of header are less certain, so they count only where titles alone stand above.
    line, cells = top[first]
    below = sample[first + 1 :]
    try:
        sides = headers.columns_by_header(cells, file, reading)
    except NotParallelError:
        if not _starts_word_list(cells, below):
            raise
        reading.note(
            f"{file}, line {line} ({', '.join(cells)}) was read as a pair of words. "
            "If it is a header, check data.source and data.target."
        )
        return 0, None
    if sides or (below and _is_plain_header(cells, below)):
        return first + 1, sides
    return 0, None


def _states_its_languages(cells: list[str], below: list[Record]) -> bool:
    """Tell whether a row has language tags in the same columns as the rows below it do."""
    others = [record for record in below if record[1] != cells]
    if len(cells) < 3 or not others:
        return False
    for index in columns.tag_columns([(0, cells), *others], len(cells)):
        if cells[index].casefold() in map(str.casefold, columns.column(others, index)):
            return True
    return False


def _starts_word_list(cells: list[str], below: list[Record]) -> bool:
    """Tell whether a row such as `is, es` holds words that only happen to be language codes."""
    has_code = any(cell.isalpha() and languages.is_tag(cell) for cell in cells)
    if not has_code or any(map(headers.is_column_name, cells)):
        return False
    entries = [cell for _, row in below for cell in row if cell]
    return sum(bool(_WORDS.fullmatch(cell)) for cell in entries) > len(entries) * 2 / 3


def _is_plain_header(cells: list[str], below: list[Record]) -> bool:
    """Recognise a header that names neither languages nor roles, such as `id, text1, text2`."""
    names = [cell for cell in cells if cell]
    if len(set(names)) < len(names) or not all(map(headers.is_label, names)):
        return False
    may_be_words = len(cells) == 2 and all(map(str.isalpha, names))  # such as "note, notes"
    if not may_be_words and all(map(headers.is_column_name, names)):
        return True
    for index, cell in enumerate(cells):
        values = columns.column(below, index)
        is_word = cell.casefold() not in _MISSING_NUMBERS and columns.is_text([cell])
        if len(cells) > 2 and is_word and values and not columns.is_text(values):
            return True  # a word above a column of numbers
    return False
