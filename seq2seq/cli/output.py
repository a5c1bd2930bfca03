"""Where a command writes its result. It replaces a file of that name, unless that is in use."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, cast

from seq2seq import runs, storage
from seq2seq.cli.streams import warn_of_garbled_output
from seq2seq.corpus.report import DataReport
from seq2seq.errors import ConfigError
from seq2seq.readers.names import ROLES
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import PATH_KEYS, Request
from seq2seq.text.languages import canonical

_MAX_LINKS = 40  # the most symbolic links that Linux follows in one path
_HEAD = 2**16  # bytes that are enough to tell what a file is


class Output:
    """A file or stream that is checked before the work, and can then be opened."""

    def __init__(
        self,
        name: str | None,
        request: Request,
        languages: tuple[str, ...] = (),
        *,
        own: Path | None = None,
        merges_catalogue: bool = False,
    ) -> None:
        """Raise `ConfigError` if writing would destroy something, or `StorageError` if it cannot.

        Args:
            name: A path. None and `-` mean standard output.
            request: The command's settings. Every path in them is an input.
            languages: Those of the model, which complete a prefix such as `data.test=news`.
            own: The file or folder in a run that this command exists to write.
            merges_catalogue: Whether the result includes all of a catalogue that is there now.
        """
        self.name = name if name != "-" else None
        self._descriptor = _descriptor_named(self.name) if self.name else None
        self.path = None  # stays None for a stream
        if self.name and self._descriptor is None:
            self.path = checked_path(self.name, request, languages, own, merges_catalogue)
            storage.check_writable(self.path)
            return
        with storage.writing(Path(self.name or "standard output")):
            is_stdout = self._descriptor is None
            status = _stream_status(sys.stdout) if is_stdout else os.stat(str(self.name))
        # A stream can only harm a file that has content, as in `translate input=a >>a`.
        if status and status.st_size and (role := _role(status, request, languages)):
            raise _refusal(f"output={name}" if self.name else "Standard output", role)
        if self.name is None:
            warn_of_garbled_output()

    @property
    def has_content(self) -> bool:
        """Whether writing will replace a file that is not empty."""
        return bool(self.path and self.path.is_file() and self.path.stat().st_size)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open it for writing. A file replaces any old one only once it is complete."""
        if self.name is None:
            with storage.writing(Path("standard output")):
                yield sys.stdout
        elif self.path and (self.path.is_file() or not self.path.exists()):
            with storage.replacing(self.path) as scratch, _open(scratch) as file:
                yield file
        else:  # a pipe or a device. Opening /dev/stdout anew would empty the file behind `>>log`.
            target = self.path or os.dup(cast(int, self._descriptor))
            with storage.writing(Path(self.name)), _open(target) as file:
                yield file


def checked_path(
    name: str,
    request: Request,
    languages: tuple[str, ...] = (),
    own: Path | None = None,
    merges_catalogue: bool = False,
) -> Path:
    """Resolve the output `name`, and refuse it if it is in use. The arguments are `Output`'s."""
    path = _resolved(name)
    role = _owner(path, own) or _owner(Path(os.path.abspath(name)), own)
    if not role and os.path.isfile(path):
        with storage.writing(path):
            role = _role(path.stat(), request, languages) or _kind(path, merges_catalogue)
    if role:
        raise _refusal(f"output={name}", role)
    return path


def _refusal(name: str, role: str) -> ConfigError:
    return ConfigError(f"{name} is {role}, and would be lost. Name another file with output=.")


def _owner(path: Path, own: Path | None) -> str | None:
    """Name the run or model, in use or not, that keeps `path` for itself. It need not exist yet."""
    for folder in path.parents:
        for entry in runs.stored_paths(folder):
            is_own = own and (_resolved(own.parent), own.name) == (_resolved(folder), entry.name)
            if path.is_relative_to(entry) and not is_own:
                return f"among the files of {folder}"
    return None


def _kind(path: Path, merges_catalogue: bool) -> str | None:
    """Say what the file at `path` is, if it cannot be the earlier output of a command."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if b"\0" in head and not head.startswith(b"\xff\xfe"):  # PowerShell's `>` writes UTF-16
        return "a model, an archive or another file that is not text"
    if path.suffix.lower() in (".yaml", ".yml"):
        return "a config file"
    if re.search(rb'^msgid\s*"', head.replace(b"\0", b""), re.MULTILINE) and not merges_catalogue:
        return "a gettext catalogue"
    return None


def _role(status: os.stat_result, request: Request, languages: tuple[str, ...]) -> str | None:
    """Say what the file with that `status` is needed for. Any name or link gives the same."""
    if not stat.S_ISREG(status.st_mode):
        return None
    if (stdin := _stream_status(sys.stdin)) and os.path.samestat(stdin, status):
        return "also standard input"
    data = request.config.data
    codes = {_first_word(code) for code in (*languages, data.source, data.target) if code}
    for role, location in _inputs(request):
        for file in _files_at(_resolved(location), codes):
            if os.path.isfile(file) and os.path.samestat(file.stat(), status):
                return role
    return None


def _inputs(request: Request) -> Iterator[tuple[str, str | Path]]:
    """Yield each path that the settings name or that their run was trained on, with its role."""
    if request.config_file:
        yield "a config file", request.config_file
    yield "in the cache of data sets", storage.cache_folder()
    values = flatten(request.config)
    for key in PATH_KEYS:
        if key not in ("run", "output"):
            yield from ((f"also an input ({key}={path})", path) for path in _paths(values[key]))
    for folder in map(Path, _paths(values["run"])):
        run = runs.run_at(folder)
        for own in [run] if run else runs.runs_in(folder):
            if own.data.is_dir():  # a run that is kept only to translate with may have none
                files = [file["file"] for file in DataReport.load(own.data).files]
                yield from ((f"data that {own.path} was trained or tested on", f) for f in files)


def _paths(value: str | list | None) -> list[str]:
    """A setting holds no path, one, a list of them, or a list of lists."""
    if isinstance(value, list):
        return [path for item in value for path in _paths(item)]
    return [] if value is None or value == "-" else [value]


def _files_at(location: Path, languages: set[str]) -> list[Path]:
    """List what `location` may stand for: a file, a folder's files, an archive, or a prefix's."""
    if os.path.isdir(location):
        return list(location.rglob("*"))
    if os.path.exists(location) or not os.path.isdir(location.parent):
        return [location, *location.parents]
    prefix = location.name.casefold()
    return [
        file
        for file in location.parent.iterdir()
        if file.name.casefold().startswith(prefix)
        and _first_word(file.name[len(prefix) :]) in {*languages, *map(canonical, ROLES)}
    ]


def _first_word(text: str) -> str:
    """The language in `.fr.gz`, `_French.txt` or `fr-CA`, in one spelling."""
    word = re.search(r"[^\W\d_]+", text)
    return canonical(word[0]) if word else ""


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises for a loop of links


def _descriptor_named(name: str) -> int | None:
    """Return the file descriptor that a `name` such as /dev/stdout or /dev/fd/3 stands for."""
    path = Path(name)
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and _resolved(path.parent) == _resolved("/dev/fd"):
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None


def _stream_status(stream: TextIO | None) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno()) if stream else None
    except io.UnsupportedOperation:  # replaced by an object in memory, as in a notebook
        return None


def _open(file: Path | int) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="\n")
