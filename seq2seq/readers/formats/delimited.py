"""Tables in text: TSV, and CSV with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from seq2seq.errors import DataError
from seq2seq.readers.columns import SAMPLE, table_rows
from seq2seq.readers.files import File
from seq2seq.readers.limits import MAX_LINE
from seq2seq.readers.rows import Reading, Record, Row

_FAST_ALIGN = " ||| "
_EXCEL_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_QUOTED = r'"(?:[^"]|"")*+"'
_CELL = rf'(?:{_QUOTED}|[^"\t\n]*+)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


def rows(file: File, reading: Reading) -> Iterator[Row]:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    sample = [line for line in islice(reading.lines(file), SAMPLE) if line.strip()]
    hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
    separator = hint[1] if hint else _separator(sample, file)
    if separator == _FAST_ALIGN or (separator == "\t" and not _is_quoted(file, reading)):
        records: Iterator[Record] = (
            (number, line.split(separator)) for number, line in enumerate(reading.lines(file), 1)
        )
    else:
        records = _csv_records(file, reading, separator)
    return table_rows(islice(records, 1 if hint else 0, None), file, reading)


def _separator(sample: list[str], file: File) -> str:
    for separator in ("\t", _FAST_ALIGN):
        if sum(separator in line for line in sample) > len(sample) / 2:
            return separator
    if any("\t" in line for line in sample) and not file.name.endswith(".csv"):
        return "\t"
    regularity, best = max((_regularity(sample, separator), separator) for separator in ",;|")
    # Plain sentences hold commas too, so a file that does not call itself CSV must be regular.
    return best if regularity > (0 if file.name.endswith(".csv") else 0.8) else "\t"


def _regularity(sample: list[str], separator: str) -> float:
    """The share of rows that split into the commonest number of cells, two or more."""
    lines = (line.replace("\r", " ") for line in sample)
    try:
        table = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # not a table with this separator
        return 0.0
    widths = Counter(len(row) for row in table if len(row) > 1)
    # Between equals, take the separator that is not followed by a space, as punctuation is.
    as_punctuation = sum(line.count(f"{separator} ") for line in sample) / (len(sample) + 1)
    return max(widths.values(), default=0) / max(len(table), 1) / (1 + as_punctuation / 1000)


def _is_quoted(file: File, reading: Reading) -> bool:
    """Whether a TSV's quotation marks are a spreadsheet's and not part of the sentences.

    They are if every one of them encloses a cell, and either some cell could not have been
    written without them or they enclose just the cells that a spreadsheet would quote.
    """
    needed, quoted_all, quoted_commas, row = False, True, True, ""
    for line in reading.lines(file):
        row += line
        if row.count('"') % 2:
            if len(row) > MAX_LINE or not _SPREADSHEET_ROW.fullmatch(row + '"'):
                return False
            row += "\n"
            continue
        if '"' not in row:
            quoted_all = quoted_all and not row.strip()
            quoted_commas = quoted_commas and "," not in row
        elif not _SPREADSHEET_ROW.fullmatch(row):
            return False
        else:
            cells = [cell for cell in re.findall(_CELL, row) if cell]
            inner = [cell[1:-1] for cell in cells if cell[0] == '"']
            if any("\t" in text and "\n" in text for text in inner):
                return False  # a quotation that runs over several pairs
            needed = needed or any(re.search('["\t\n]', text) for text in inner)
            quoted_all = quoted_all and all(c[0] == '"' or not c.strip("0123456789") for c in cells)
            quoted_commas = quoted_commas and all((c[0] == '"') == ("," in c) for c in cells)
        row = ""
    return not row and (needed or quoted_all or quoted_commas)


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed rows. In prose, a space follows a comma."""
    lines = cell.split("\n")[:-1]
    bare = re.compile(rf"{re.escape(separator)}(?![\s\d]|$)")
    return bool(lines) and all(map(bare.search, filter(None, lines))) and any(lines)


def _csv_records(file: File, reading: Reading, separator: str) -> Iterator[Record]:
    lines = (line.replace("\r", " ").strip(" ") + "\n" for line in reading.lines(file))
    table = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    start = 1
    try:
        for cells in table:
            if table.line_num > start:
                reading.passed_over["line breaks inside quoted cells"] += table.line_num - start
                if any(_holds_rows(cell, separator) for cell in cells):
                    raise csv.Error(f"it runs on to line {table.line_num}")
            yield start, cells
            start = table.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{file}, line {start} has a quotation mark that does not enclose a whole cell "
            f'({error}). Put the cell in quotation marks, and double those inside it: ""so"".'
        ) from error
