"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from seq2seq.errors import DataError, NotParallelError, Seq2SeqError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats.records import unnested
from seq2seq.readers.tables import Record, Table

_MAX_ROWS = 2**20  # Excel's own limit


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return a table for each visible sheet of `file`."""
    sheets = [sheet for sheet in _load(file).worksheets if sheet.sheet_state == "visible"]
    if not sheets:
        raise NotParallelError(f"{file} has no visible sheet. Unhide the one that holds the pairs.")
    grids = (
        Table((file,), partial(_records, sheet, file), is_grid=True, part=f"sheet {sheet.title}")
        for sheet in sheets
    )
    return [unnested(grid) for grid in grids]


def _load(file: File) -> openpyxl.Workbook:
    content = io.BytesIO(b"".join(file.chunks()))  # a zip is read from its end
    with _parsing(file):
        parts = zipfile.ZipFile(content).infolist()
        file.check_expansion(sum(part.file_size for part in parts))
        # openpyxl warns about styles that it does not support, which do not matter here.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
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
    except Exception as error:  # for a damaged file, openpyxl raises errors of many classes
        raise DataError(
            f"{file} is not a workbook that can be read ({error.__cause__ or error!r}). "
            "Save it again as .xlsx or as CSV."
        ) from error
