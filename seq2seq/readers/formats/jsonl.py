"""JSON Lines: flat objects, the Hugging Face `translation` layout, or arrays of cells."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.columns import named_columns
from seq2seq.readers.files import File
from seq2seq.readers.limits import MAX_JSON_DEPTH
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import Reading, Row

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[\]{}])')
_SURROGATE = re.compile("[\ud800-\udfff]")


def rows(file: File, reading: Reading) -> Iterator[Row]:
    first = next((line for line in reading.lines(file) if line.strip()), "")
    if not first:
        raise NotParallelError(f"{file} is empty. Name a file that holds sentence pairs.")
    try:
        keys = _keys(_parse(first, file, 1), file, reading)
    except ValueError as error:
        raise NotParallelError(
            f"{file}, line 1 is not a whole JSON object ({error}). "
            'Write JSON Lines: one object such as {"en": "...", "fr": "..."} on each line.'
        ) from error
    for number, line in enumerate(reading.lines(file), 1):
        if not line.strip():
            reading.passed_over["blank rows"] += 1
            continue
        try:
            fields = _parse(line, file, number)
            if not any(key in fields for key in keys):
                raise ValueError(f"it has neither {keys[0]!r} nor {keys[1]!r}")
            row = Row(number, _text(fields.get(keys[0])), _text(fields.get(keys[1])))
        except ValueError as error:
            row = reading.malformed(file, number, f"is not a pair in JSON ({error})", line)
        yield row


def _parse(line: str, file: File, number: int) -> dict[str, Any]:
    """The fields on a line, by their names in lower case."""
    if line.count("[") + line.count("{") > MAX_JSON_DEPTH:
        steps = (1 if mark in "[{" else -1 for mark in _STRING_OR_BRACKET.findall(line) if mark)
        if max(accumulate(steps), default=0) > MAX_JSON_DEPTH:
            raise DataError(
                f"{file}, line {number} nests JSON more than {MAX_JSON_DEPTH} deep. "
                "Keep only the two texts in each object."
            )
    value = json.loads(line, parse_int=str, parse_float=str, strict=False)
    if isinstance(value, list) and not any(isinstance(cell, dict | list) for cell in value):
        return {str(position): cell for position, cell in enumerate(value, 1)}
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    fields = _folded(value)
    return _folded(nested) if isinstance(nested := fields.get("translation"), dict) else fields


def _folded(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().casefold(): field for key, field in fields.items()}


def _keys(fields: dict[str, Any], file: File, reading: Reading) -> tuple[str, str]:
    names = list(fields)
    if columns := named_columns(names, file, reading):
        return names[columns[0]], names[columns[1]]
    chosen = reading.columns or (names if names == ["1", "2"] else [])
    if chosen and all(column in fields for column in chosen):
        return chosen[0], chosen[1]
    raise NotParallelError(
        f"{file}, line 1 has the keys {', '.join(names) or '(none)'}, and they do not name the "
        "two languages. Choose two with data.columns=[source_key,target_key]."
    )


def _text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{str(value)[:40]} is not a text")
    if _SURROGATE.search(value) or "\0" in value:
        raise ValueError("it holds an escape that is not a character")
    return one_line(value)
