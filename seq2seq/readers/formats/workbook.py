"""Excel workbooks: every visible sheet that holds pairs."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from seq2seq.errors import DataError, NotParallelError, Seq2SeqError
from seq2seq.readers.files import File
from seq2seq.readers.limits import check_expansion
from seq2seq.readers.rows import Reading, Record, Row
from seq2seq.readers.tables import table_rows

_MAX_ROWS = 2**20  # Excel's own limit


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield the rows of every visible sheet. Skip a sheet without pairs, with a warning.

    Args:
        file: The workbook.
        reading: The languages and columns that are wanted.
    """
    with closing(_load(file)) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        problems = []
        for sheet in sheets:
            place = replace(file, part=sheet.title) if len(sheets) > 1 else file
            try:
                yield from table_rows(_records(sheet, place), place, reading)
                if len(sheets) > 1:
                    reading.note(f"Read {place}. Hide a sheet to have it skipped.")
            except NotParallelError as error:
                problems.append(error)
                reading.note(f"Not read: {error}")
    if not sheets:
        raise NotParallelError(f"{file} has no visible sheet. Unhide the one that holds the pairs.")
    if len(problems) == len(sheets):
        raise problems[0]


def _load(file: File) -> openpyxl.Workbook:
    content = io.BytesIO(b"".join(file.chunks()))  # a zip is read from its end
    with _parsing(file):
        parts = zipfile.ZipFile(content).infolist()
        check_expansion(file, file.path, sum(part.file_size for part in parts))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            return openpyxl.load_workbook(content, read_only=True, data_only=True)


def _records(sheet: Any, file: File) -> Iterator[Record]:
    with _parsing(file):
        sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _MAX_ROWS:
                raise ValueError("more rows than Excel allows")
            cells = [_text(cell) for cell in row]
            while cells and not cells[-1].strip():  # cells that have only a style
                cells.pop()
            yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return "#N/A"  # error values vary by program, and a table reads this one as empty
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    text = str(value)
    if "_x" in text:  # an escape such as _x000D_, which holds one unit of UTF-16
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16")
    return text


@contextmanager
def _parsing(file: File) -> Iterator[None]:
    try:
        yield
    except Seq2SeqError:
        raise
    except Exception as error:  # openpyxl meets damage with errors of every class
        raise DataError(
            f"{file} is not a workbook that can be read ({error.__cause__ or error!r}). "
            "Save it again as .xlsx or as CSV."
        ) from error
