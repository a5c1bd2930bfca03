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

from seq2seq.errors import DataError, NotParallelError, Seq2SeqError
from seq2seq.readers.columns import table_rows
from seq2seq.readers.files import File, check_expansion
from seq2seq.readers.rows import Reading, Record, Row

_MAX_ROWS = 2**20  # Excel's own limit


def rows(file: File, reading: Reading) -> Iterator[Row]:
    content = io.BytesIO(b"".join(file.chunks()))  # a zip is read from its end
    with _parsing(file):
        check_expansion(file, sum(item.file_size for item in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    with closing(book):
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        problems = []
        for sheet in sheets:
            place = replace(file, part=sheet.title) if len(sheets) > 1 else file
            try:
                yield from table_rows(_records(sheet, place), place, reading)
                if len(sheets) > 1:
                    reading.note(f"Read {place}. Hide a sheet to have it passed over.")
            except NotParallelError as error:
                problems.append(error)
                reading.note(f"Not read: {error}")
    if len(problems) == len(sheets):
        raise problems[0] if problems else NotParallelError(f"{file} has no visible sheet.")


def _records(sheet: Any, file: File) -> Iterator[Record]:
    with _parsing(file):
        sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _MAX_ROWS:
                raise ValueError("more rows than Excel allows")
            yield number, [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)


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
