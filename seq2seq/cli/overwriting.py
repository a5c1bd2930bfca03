"""The check that every command makes before its work: its output must not destroy anything."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from seq2seq import runs, storage
from seq2seq.cli.loading import chosen_paths
from seq2seq.cli.streams import descriptor_named
from seq2seq.corpus import store
from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.locating import locate
from seq2seq.readers.rows import Reading
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import PATH_KEYS, Request

if TYPE_CHECKING:
    from seq2seq.translation.translator import Translator


def check_output(
    output: str | None,
    request: Request,
    translator: "Translator | None" = None,
    *,
    also_read: Iterable[Path] = (),
    own_output: Path | None = None,
) -> None:
    """Refuse an output that would harm an input, a run, a model or a run's training data.

    Files are compared by identity, so no link or other spelling of a path gets past.

    Args:
        output: What will be given to `output_to`.
        request: The command's settings. Every path in them counts as an input.
        translator: The model in use, whose languages tell which files a prefix stands for.
        also_read: Files that the command reads and the settings do not name.
        own_output: The file or folder in a run that this command exists to write.

    Raises:
        ConfigError: If the output is such a file.
        StorageError: If the output is read-only, or cannot be written for another reason.
    """
    path = None  # stays None for a stream, which is written to and not replaced
    name = f"output={output}"
    if output is None or output == "-":
        name = "Standard output"
        existing = _status_of_stream(sys.stdout)
    elif (descriptor := descriptor_named(output)) is not None:
        with storage.writing(Path(output)):
            existing = os.fstat(descriptor)
    else:
        path = Path(output)
        existing = _status(path)
    if path and (owner := _owner_of(path, own_output)):
        raise _refusal(name, f"among the files of {owner}")
    if existing and _has_content_to_lose(existing, is_stream=path is None):
        for role, status in _protected(request, translator, also_read, own_output):
            if status and os.path.samestat(status, existing):
                raise _refusal(name, role)
    if path:
        storage.check_writable(path)


def _refusal(name: str, role: str) -> ConfigError:
    return ConfigError(f"{name} is {role}, and would be lost. Name another file with output=.")


def _has_content_to_lose(status: os.stat_result, is_stream: bool) -> bool:
    """Pipes and terminals have none. Nor has the file that a shell has just made for `> file`."""
    return stat.S_ISREG(status.st_mode) and not (is_stream and status.st_size == 0)


def _owner_of(path: Path, own_output: Path | None) -> Path | None:
    """Find the run or model, in use or not, that keeps `path` for itself. It need not exist yet."""
    target = Path(os.path.realpath(path))
    for folder in target.parents:
        if any(target.is_relative_to(entry) for entry in _kept_in(folder, own_output)):
            return folder
    return None


def _kept_in(folder: Path, own_output: Path | None) -> list[Path]:
    entries = runs.stored_paths(folder)
    if own_output and os.path.realpath(own_output.parent) == os.path.realpath(folder):
        return [entry for entry in entries if entry.name != own_output.name]
    return entries


def _protected(
    request: Request,
    translator: "Translator | None",
    also_read: Iterable[Path],
    own_output: Path | None,
) -> Iterator[tuple[str, os.stat_result | None]]:
    """Yield each file that must not be written to, with its role for the error message."""
    yield "also standard input", _status_of_stream(sys.stdin)
    places = [("also an input", path) for path in also_read]
    places += [("also a config file", path) for path in request.config_files]
    places += _named_in_settings(request, translator)
    for path in chosen_paths(request.config):
        places += _needed_by_runs(path, own_output)
    for role, place in places:
        for file in _files_in(place):
            yield role, _status(file)


def _named_in_settings(
    request: Request, translator: "Translator | None"
) -> Iterator[tuple[str, Path]]:
    data = request.config.data
    languages = [(data.source, data.target)]
    if translator:
        languages.append((translator.source, translator.target))
        languages.append((data.source or translator.source, data.target or translator.target))
    values = flatten(request.config)
    for key in PATH_KEYS:
        if key not in ("run", "output"):
            for location in _locations(values[key]):
                for path in _on_disk(location, languages):
                    yield f"also an input ({key}={location})", path


def _locations(value: Any) -> list[Path]:
    """A setting holds no path, one, a list of them, or a list of lists."""
    if isinstance(value, list):
        return [location for item in value for location in _locations(item)]
    return [] if value in (None, "-") else [Path(value)]


def _on_disk(location: Path, languages: list[tuple[str | None, str | None]]) -> Iterator[Path]:
    """Yield the file or folder at `location`, the archive around it, or the files of a prefix."""
    if found := _itself_or_archive(location):
        yield found
        return
    for source, target in languages:
        try:
            bitexts = locate(location, Reading(source, target))
        except DataError:  # It names no files. A command that needs them reports that itself.
            continue
        yield from (file.path for bitext in bitexts for file in bitext)


def _itself_or_archive(location: Path) -> Path | None:
    if _status(location):
        return location
    return next((parent for parent in location.parents if os.path.isfile(parent)), None)


def _needed_by_runs(path: Path, own_output: Path | None) -> Iterator[tuple[str, Path]]:
    """Yield the stored files and the training data of a model, a run or a folder of runs."""
    run = runs.run_at(path)
    found = [run] if run else runs.runs_in(path)
    for folder in [path, *(run.path for run in found)]:
        for entry in _kept_in(folder, own_output):
            yield f"among the files of {folder}", entry
    for run in found:
        report = run.data / store.REPORT
        if report.is_file():  # a run that is kept only to translate with may have no data/
            with storage.reading_stored(report):
                locations = [Path(file["file"]) for file in storage.read_json(report)["files"]]
            for file in filter(None, map(_itself_or_archive, locations)):
                yield f"data that {run.path} was trained or tested on", file


def _files_in(place: Path) -> Iterator[Path]:
    yield place
    for folder, _, names in os.walk(place):
        yield from (Path(folder, name) for name in names)


def _status(path: Path) -> os.stat_result | None:
    """Return None if `path` leads to no file that this process can reach."""
    try:
        return path.stat()
    except OSError:
        return None


def _status_of_stream(stream: TextIO | None) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno()) if stream else None
    except io.UnsupportedOperation:  # replaced by an object in memory, as in a notebook
        return None
