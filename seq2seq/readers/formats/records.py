"""Records with named fields: JSON Lines, and JSON documents that hold an array."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.lines import MAX_LINE_LENGTH, line_too_long_error
from seq2seq.readers.tables import (
    BLANK_ROWS,
    NOT_TEXT,
    SAMPLE_ROWS,
    Malformed,
    Record,
    Skipped,
    Table,
    trimmed,
)

_NOT_A_CHARACTER = re.compile("[\0\ud800-\udfff]")
_WHOLE_LINE_AND_MORE = re.compile(r"\s*+([\[{][^\r\n]*[\]}])[ \t]*[\r\n]\s*[^\s,\]}]")

Values = Callable[[], Iterator[tuple[int, Any]]]  # line numbers, each with an object or an array


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return the table of records in a JSON `file`.

    In a JSON document, unlike JSON Lines, a record's position serves as its line number.
    """
    # The content decides, since files called `.json` often hold JSON Lines.
    if _WHOLE_LINE_AND_MORE.match("".join(islice(decoder.text(file), 4))):
        return [table_of(file, lambda: _json_lines(file, decoder))]
    return [table_of(file, lambda: enumerate(_document(file, decoder), 1))]


def table_of(file: File, values: Values) -> Table:
    """Return a table with a column for each key of the `values`, or for each item of an array."""
    # The first record may lack a language, so the keys come from many.
    sample = [value for _, value in islice(values(), SAMPLE_ROWS) if isinstance(value, dict)]
    keys = list(dict.fromkeys(key for value in sample for key in _fields(value)))

    def records() -> Iterator[Record]:
        for line, value in values():
            if isinstance(value, Malformed):
                yield line, value
            elif value == []:
                yield line, Skipped(BLANK_ROWS)
            elif isinstance(value, list) and not keys:
                yield line, [_cell(item, file, line) for item in value]
            elif isinstance(value, dict) and (fields := _fields(value)).keys() & keys:
                yield line, [_cell(fields.get(key), file, line) for key in keys]
            else:
                yield line, Malformed("is not a record like the others", str(value))

    return Table((file,), records, header=keys or None, is_grid=not keys)


def unnested(table: Table) -> Table:
    """If `table` is a saved Hugging Face data set, return the records in its `translation`."""
    if len(table.rows) < 2 or "translation" not in map(str.casefold, table.rows[0]):
        return table
    header = table.rows[0]
    index = [name.casefold() for name in header].index("translation")
    if not "".join(table.rows[1][index : index + 1]).startswith("{"):
        return table

    def values() -> Iterator[tuple[int, Any]]:
        for line, cells in table.records():
            if isinstance(cells, list) and trimmed(cells) not in ([], header):
                yield line, _parsed("".join(cells[index : index + 1]).strip())

    return replace(table_of(table.files[0], values), part=table.part)


def _fields(record: dict[Any, Any]) -> dict[str, Any]:
    """Return a record's fields by their names in lower case, or those of its `translation`."""
    while True:
        fields = {str(key).strip().casefold(): value for key, value in record.items()}
        if not isinstance(fields.get("translation"), dict):
            return fields
        record = fields["translation"]


def _cell(value: Any, file: File, line: int) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or _NOT_A_CHARACTER.search(value):
        return NOT_TEXT
    if len(value) > MAX_LINE_LENGTH:
        raise line_too_long_error(file, line)
    return value


def _json_lines(file: File, decoder: Decoder) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(decoder.lines(file), 1):
        yield number, _parsed(line) if line.strip() else []


def _parsed(text: str) -> Any:
    """Parse one record, in JSON or as Python prints a dictionary."""
    try:
        return ast.literal_eval(text) if text.startswith("{'") else _from_json(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        return Malformed(f"is not a pair in JSON ({error})", text)


def _document(file: File, decoder: Decoder) -> list[Any]:
    file.document()  # raises an error if the file is too large to load
    text = "".join(decoder.text(file)).strip() or "[]"
    try:
        document = _from_json(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise (DataError if text.startswith("[") else NotParallelError)(
            f"{file} is not valid JSON ({error}). "
            'Write objects such as {"en": "...", "fr": "..."}, in one array or one on each line.'
        ) from error
    if isinstance(document, dict):  # the array may be wrapped, as in {"data": [...]}
        arrays = [value for value in document.values() if _is_array_of_records(value)]
        if len(arrays) > 1:
            raise NotParallelError(
                f"{file} holds {len(arrays)} arrays of records. Save each as a file of its own."
            )
        return arrays[0] if arrays else [document]
    return document if _is_array_of_records(document) else [document]


def _is_array_of_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _from_json(text: str) -> Any:
    # Numbers stay as they were written, since a sentence may be just "1.50".
    return json.loads(text, parse_int=str, parse_float=str, strict=False)
