"""Abbreviating paths, so that a shared report does not reveal its author's folders."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from seq2seq.corpus.report import DataReport
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import PATH_KEYS


def shortener(runs: list[Run]) -> Callable[[Any], str]:
    """Return a function that formats a value as text, without the absolute paths of `runs`.

    Each path is replaced by its shortest suffix that distinguishes it from the other paths.
    """
    paths = {path for run in runs for path in _paths_of(run) if path.is_absolute()}
    names = {str(path): _unique_suffix(path, paths - {path}) for path in paths}

    def shorten(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(shorten, value))}]"
        text = str(value)
        for path in sorted(names, key=len, reverse=True):
            text = text.replace(path, names[path])
        return text

    return shorten


def _paths_of(run: Run) -> Iterator[Path]:
    settings = flatten(run.config())
    values = [settings[key] for key in PATH_KEYS]
    values += [file["file"] for file in DataReport.load(run.data).files]
    while values:
        value = values.pop()
        if isinstance(value, list):
            values += value
        elif value:
            yield Path(value)


def _unique_suffix(path: Path, others: set[Path]) -> str:
    length = 1
    while any(other.parts[-length:] == path.parts[-length:] for other in others):
        length += 1
    return str(Path(*path.parts[-length:]))
