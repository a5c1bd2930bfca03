"""Pairs from records with named fields, as JSON and Parquet hold them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from seq2seq.errors import NotParallelError
from seq2seq.readers import headers
from seq2seq.readers.files import File
from seq2seq.readers.limits import MAX_LINE, too_long
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import SAMPLE, Reading, Row

_NOT_A_CHARACTER = re.compile("[\0\ud800-\udfff]")
_LANGUAGE_KEYS = (
    re.compile(r"(source|src)[ _-]?lang(uage)?"),
    re.compile(r"(target|tgt|trg)[ _-]?lang(uage)?"),
)

Keys = tuple[str, str]


def record_rows(records: Iterable[tuple[int, Any]], file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each record.

    Args:
        records: Line numbers, each with an object, an array of cells, or a malformed `Row`.
        file: The file that holds the records.
        reading: The languages and keys that are wanted.
    """
    records = iter(records)
    sample = list(islice(records, SAMPLE))
    if not sample:
        raise NotParallelError(f"{file} is empty. Name a file that holds sentence pairs.")
    # The first record may lack a language, so the keys come from many.
    names = list(dict.fromkeys(name for _, record in sample for name in _fields(record)))
    keys = _keys_in_header(sample[0][1], file, reading)
    if keys:
        reading.passed_over["title and header rows"] += 1
        sample = sample[1:]
    keys = keys or _choose_keys(names, file, reading)
    tag_keys = [] if reading.columns else _language_keys(names)
    for line, record in chain(sample, records):
        if isinstance(record, Row):
            yield record
            continue
        fields = _fields(record)
        try:
            texts = _texts(fields, keys)
            tags = [_text(fields.get(key)) for key in tag_keys]
        except ValueError as error:
            yield reading.malformed(file, line, f"is not a pair ({error})", str(record))
            continue
        if max(map(len, texts)) > MAX_LINE:
            raise too_long(file, line)
        if order := reading.order(tags, file) if tags else (0, 1):
            yield Row(line, texts[order[0]], texts[order[1]])
        else:
            reading.passed_over["rows in other languages"] += 1


def _choose_keys(names: list[str], file: File, reading: Reading) -> Keys:
    """Choose among the names of fields. The cells of an array are named 1, 2 and so on."""
    if columns := headers.columns_by_header(names, file, reading):
        return names[columns[0]], names[columns[1]]
    chosen = reading.columns or names
    if (reading.columns or names == ["1", "2"]) and set(chosen) <= set(names):
        return chosen[0], chosen[1]
    raise NotParallelError(
        f"{file} has the keys {', '.join(names[:20]) or '(none)'}, and they do not name the "
        "two languages. Choose two with data.columns=[source_key,target_key]."
    )


def _language_keys(names: list[str]) -> list[str]:
    """Return the two of `names` that give each record's languages, or an empty list."""
    keys = [name for pattern in _LANGUAGE_KEYS for name in names if pattern.fullmatch(name)]
    return keys if len(keys) == 2 else []


def _keys_in_header(first_record: Any, file: File, reading: Reading) -> Keys | None:
    """Choose the keys if the records are arrays and the first of them is a header."""
    if not isinstance(first_record, list):
        return None
    columns = headers.columns_by_name(list(map(str, first_record)), file, reading)
    return (str(columns[0] + 1), str(columns[1] + 1)) if columns else None


def _fields(record: Any) -> dict[str, Any]:
    """Return a record's fields by their names in lower case, or those of its `translation`."""
    if isinstance(record, list):
        return {str(position): cell for position, cell in enumerate(record, 1)}
    if not isinstance(record, dict):
        return {}
    fields = {str(key).strip().casefold(): value for key, value in record.items()}
    nested = fields.get("translation")
    return _fields(nested) if isinstance(nested, dict) else fields


def _texts(fields: dict[str, Any], keys: Keys) -> list[str]:
    if keys[0] not in fields and keys[1] not in fields:
        raise ValueError(f"it has neither {keys[0]!r} nor {keys[1]!r}")
    return [_text(fields.get(key)) for key in keys]


def _text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{str(value)[:40]} is not a text")
    if _NOT_A_CHARACTER.search(value):
        raise ValueError("it holds an escape that is not a character")
    return one_line(value)
