"""Pairs that a program holds in memory. They are saved in the cache, and read like any file.

The file is named after its content, so a call that is repeated resumes the same run.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from seq2seq import storage
from seq2seq.errors import DataError

_PAIR_KEYS = ("data.train", "data.dev", "data.test", "data.dictionary")


def with_pairs_saved(settings: dict[str, Any]) -> dict[str, Any]:
    """Save any text that the flat `settings` hold in memory, and put its path in its place."""
    saved = {key: _location(settings[key], key) for key in _PAIR_KEYS if key in settings}
    extra = settings.get("data.extra")
    if isinstance(extra, list | tuple):
        saved["data.extra"] = [_location(corpus, "data.extra") for corpus in extra]
    lines = settings.get("data.monolingual")
    if isinstance(lines, Iterable) and not _is_path(lines):
        saved["data.monolingual"] = _saved(_text_lines(lines), "lines.txt")
    return settings | saved


def _location(value: Any, key: str) -> Any:
    if not isinstance(value, Iterable) or _is_path(value) or _names_files(value):
        return value
    return _saved(_json_lines(value, key), "pairs.jsonl")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _names_files(value: Any) -> bool:
    """Return whether `value` is a list of paths, in which an item may be two aligned files."""

    def is_location(item: Any) -> bool:
        if not isinstance(item, list | tuple):
            return _is_path(item)
        return all(_is_path(side) and os.path.isfile(storage.expanded(side)) for side in item)  # noqa: PTH113

    return isinstance(value, list | tuple) and bool(value) and all(map(is_location, value))


def _json_lines(pairs: Iterable[Any], key: str) -> Iterator[str]:
    number = 0
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, Mapping):  # such as {"en": ..., "fr": ...}, read as in a JSON file
            yield json.dumps(dict(pair), default=repr)
            continue
        sides = list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else []
        if len(sides) != 2 or not all(isinstance(side, str) for side in sides):
            raise DataError(
                f"Pair {number} of {key} is {repr(pair)[:80]}, and not two strings. Give "
                "(source, target) pairs; from a table, for example, zip(table.en, table.fr)."
            )
        yield json.dumps({"1": sides[0], "2": sides[1]})
    if not number:
        raise DataError(
            f"{key} holds no pairs. An iterator such as zip() can be used only once: make a list."
        )


def _text_lines(lines: Iterable[Any]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise DataError(
                f"Line {number} of data.monolingual is {repr(line)[:80]}, not a string."
            )
        yield " ".join(line.splitlines())


def _saved(lines: Iterable[str], name: str) -> Path:
    folder = storage.cache_folder() / "given"
    checksum = hashlib.sha256()
    with storage.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            temporary = Path(scratch, name)
            with temporary.open("wb") as file:
                for line in lines:
                    content = f"{line}\n".encode(errors="backslashreplace")
                    checksum.update(content)
                    file.write(content)
            storage.sync(temporary)
            # The text has no file permissions to copy, so it is treated as private.
            storage.make_private(temporary.parent)
            path = folder / f"{checksum.hexdigest()[:16]}-{name}"
            storage.rename(temporary, path)
    return path
