"""Tables in text: TSV, and CSV with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat, tee

from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats.records import unnested
from seq2seq.readers.lines import MAX_LINE_LENGTH
from seq2seq.readers.tables import SAMPLE_ROWS, Record, Table

_FAST_ALIGN = " ||| "
_CSV_SEPARATORS = ",;|"
# A file is a table if this share of its rows have the same width. The threshold is high because
# prose has commas too.
_MIN_REGULARITY = 0.8
_EXCEL_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_QUOTED = r'"(?:[^"]|"")*+"'
_CELL = rf'(?:{_QUOTED}|[^"\t\n]*+)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return the table in `file`. Plain lines are a table of one column."""
    sample = _sample(file, decoder)
    hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
    separator = hint[1] if hint else _separator(sample, file)
    is_plain = separator == _FAST_ALIGN or (separator == "\t" and not _is_quoted(file, decoder))

    def records() -> Iterator[Record]:
        lines = decoder.lines(file)
        if hint:
            next(lines)
            lines = chain([""], lines)
        if is_plain:
            return enumerate(map(str.split, lines, repeat(separator)), 1)
        return _csv_records(lines, separator, file)

    return [unnested(Table((file,), records, is_grid=True))]


def is_csv(file: File, decoder: Decoder) -> bool:
    """Return whether commas, semicolons or bars separate columns in `file`, and are not prose."""
    sample = [line.strip().replace(_FAST_ALIGN, "\t") for line in _sample(file, decoder)]
    for separator in _CSV_SEPARATORS:
        lines_with_separator = sum(_has_separator(separator, line) for line in sample)
        is_plausible = file.name.endswith(".csv") or lines_with_separator > max(2, len(sample) / 2)
        if is_plausible and _regularity(sample, separator) > _MIN_REGULARITY:
            return True
    return False


def _sample(file: File, decoder: Decoder) -> list[str]:
    csv.field_size_limit(max(MAX_LINE_LENGTH, csv.field_size_limit()))
    return [line for line in islice(decoder.lines(file), SAMPLE_ROWS) if line.strip()]


def _separator(sample: list[str], file: File) -> str:
    has_suffix = file.name.endswith(".csv")
    # A quoted cell of a CSV may hold tabs.
    unquoted = [re.sub(_QUOTED, "", line) for line in sample] if has_suffix else sample
    for separator in ("\t", _FAST_ALIGN):  # prose does not use these
        if sum(separator in line for line in unquoted) > len(sample) / 2:
            return separator
    if not has_suffix and any("\t" in line for line in sample):
        return "\t"
    regularity, best = max((_regularity(sample, mark), mark) for mark in _CSV_SEPARATORS)
    if not has_suffix:
        return best if regularity > _MIN_REGULARITY else "\t"
    # A CSV with one column has only the commas of its sentences.
    has_columns = regularity > 0.5 or any(_has_separator(best, line) for line in sample)
    return best if has_columns else "\t"


def _regularity(sample: list[str], separator: str) -> float:
    """Return the share of rows that split into the commonest number of cells, two or more."""
    lines = (line.replace("\r", " ") for line in sample)
    try:
        table = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # not a table with this separator
        return 0.0
    widths = Counter(len(row) for row in table if len(row) > 1)
    # To break ties, penalise a separator that is followed by a space, as punctuation is.
    as_punctuation = sum(line.count(f"{separator} ") for line in sample) / (len(sample) + 1)
    return max(widths.values(), default=0) / max(len(table), 1) / (1 + as_punctuation / 1000)


def _has_separator(separator: str, text: str) -> bool:
    """Return whether `text` has a separator that is not punctuation, nor part of a number."""
    return bool(re.search(rf"{re.escape(separator)}(?![\s\d]|$)", text))


def _is_quoted(file: File, decoder: Decoder) -> bool:
    """Return whether the quotation marks in a TSV file are spreadsheet quoting, and not text.

    They are if every one of them encloses a cell, and either some cell could not have been
    written without them or they enclose just the cells that a spreadsheet would quote.
    """
    if not any(b'"' in chunk for chunk in file.chunks()):
        return False
    some_need_quotes = False
    all_are_quoted = True
    commas_are_quoted = True
    row = ""
    for line in decoder.lines(file):
        row += line
        if row.count('"') % 2:
            if len(row) > MAX_LINE_LENGTH or not _SPREADSHEET_ROW.fullmatch(row + '"'):
                return False
            row += "\n"
            continue
        if '"' not in row:
            all_are_quoted = all_are_quoted and not row.strip()
            commas_are_quoted = commas_are_quoted and "," not in row
        elif not _SPREADSHEET_ROW.fullmatch(row):
            return False
        else:
            cells = [cell for cell in re.findall(_CELL, row) if cell]
            quoted = [cell[1:-1] for cell in cells if cell.startswith('"')]
            bare = [cell for cell in cells if not cell.startswith('"')]
            if any("\t" in text and "\n" in text for text in quoted):
                return False  # a quotation that runs over several pairs
            some_need_quotes |= any(re.search('["\t\n]', text) for text in quoted)
            all_are_quoted &= all(map(str.isdecimal, bare))
            commas_are_quoted &= all("," in text for text in quoted) and "," not in "".join(bare)
        row = ""
    return not row and (some_need_quotes or all_are_quoted or commas_are_quoted)


def _spans_several_rows(cells: list[str], separator: str) -> bool:
    """Return whether two stray quotation marks have made one cell of several rows.

    Such a cell holds whole lines that look like rows, while its translation has no line breaks.
    """
    broken = [cell for cell in cells if "\n" in cell]
    if len(broken) != 1:
        return False
    lines = [line for line in broken[0].split("\n")[:-1] if line]
    return len(lines) > 1 and all(_has_separator(separator, line) for line in lines)


def _csv_records(raw_lines: Iterator[str], separator: str, file: File) -> Iterator[Record]:
    lines, copies = tee(line.replace("\r", " ").strip(" ") + "\n" for line in raw_lines)
    table = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    start = 1
    try:
        for cells in table:
            text = "".join(islice(copies, table.line_num - start + 1))
            # Keep the spaces after separators, since they reveal a separator that is really
            # punctuation.
            if '"' not in text:
                cells = text[:-1].split(separator)
            if table.line_num > start and _spans_several_rows(cells, separator):
                raise csv.Error(f"it runs on to line {table.line_num}")
            yield start, cells
            start = table.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{file}, line {start} has a quotation mark that does not enclose a whole cell "
            f'({error}). Put the cell in quotation marks, and double those inside it: ""so"".'
        ) from error
