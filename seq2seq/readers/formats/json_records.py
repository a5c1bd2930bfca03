"""JSON Lines, and JSON documents that hold an array of records."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.decoding import decode
from seq2seq.readers.files import File
from seq2seq.readers.limits import MAX_DEPTH, MAX_LINE
from seq2seq.readers.records import record_rows
from seq2seq.readers.rows import Reading, Row

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[\]{}])')
_WHOLE_LINE_AND_MORE = re.compile(r"\s*+([\[{][^\r\n]*[\]}])[ \t]*[\r\n]\s*[^\s,\]}]")


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each record. In a document, a row's line is its record's position.

    Args:
        file: The JSON file.
        reading: The languages and keys that are wanted.
    """
    if _is_json_lines(file, reading):
        return record_rows(_line_records(file, reading), file, reading)
    return record_rows(enumerate(_document_records(file, reading), 1), file, reading)


def _is_json_lines(file: File, reading: Reading) -> bool:
    """Tell by the content, since files called `.json` often hold JSON Lines."""
    start = ""
    for text in decode(file.chunks(), str(file), reading.encoding, reading.note):
        start += text
        if len(start) > MAX_LINE:
            break
    return bool(_WHOLE_LINE_AND_MORE.match(start))


def _line_records(file: File, reading: Reading) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(reading.lines(file), 1):
        if not line.strip():
            reading.passed_over["blank rows"] += 1
            continue
        _check_depth(line, f"{file}, line {number}")
        try:
            record = _parse(line)
        except ValueError as error:
            record = reading.malformed(file, number, f"is not a pair in JSON ({error})", line)
        yield number, record


def _document_records(file: File, reading: Reading) -> list[Any]:
    text = "".join(decode([file.document()], str(file), reading.encoding, reading.note))
    if not text.strip():
        return []
    _check_depth(text, str(file))
    try:
        document = _parse(text)
    except json.JSONDecodeError as error:
        is_array = text.lstrip().startswith("[")
        raise (DataError if is_array else NotParallelError)(
            f"{file}, line {error.lineno} is not valid JSON ({error.msg}, column {error.colno}). "
            'Write objects such as {"en": "...", "fr": "..."}, in one array or one on each line.'
        ) from error
    if isinstance(document, dict):  # the array may be wrapped, as in {"data": [...]}
        arrays = [value for value in document.values() if _is_array_of_records(value)]
        if len(arrays) > 1:
            raise NotParallelError(
                f"{file} holds {len(arrays)} arrays of records. Save each as a file of its own."
            )
        return arrays[0] if arrays else [document]
    return document if _is_array_of_records(document) or document == [] else [document]


def _is_array_of_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _parse(text: str) -> Any:
    # Numbers stay as they were written, since a sentence may be just "1.50".
    return json.loads(text, parse_int=str, parse_float=str, strict=False)


def _check_depth(text: str, place: str) -> None:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    brackets = (match[1] for match in _STRING_OR_BRACKET.finditer(text) if match[1])
    if max(accumulate(1 if mark in "[{" else -1 for mark in brackets), default=0) > MAX_DEPTH:
        raise DataError(
            f"{place} nests JSON more than {MAX_DEPTH} deep. "
            "Keep only the two texts in each object."
        )
