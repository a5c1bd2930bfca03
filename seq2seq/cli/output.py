"""A command's output. It replaces an existing file, unless that is an input or is protected."""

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

_MAX_LINKS = 40  # Linux's limit on symbolic links in one path
_HEADER_BYTES = 2**16  # enough to recognise the type of a file


class Output:
    """An output file or stream. It is checked before the work starts, and opened afterwards."""

    def __init__(
        self,
        name: str | None,
        request: Request,
        languages: tuple[str, ...] = (),
        *,
        allowed: Path | None = None,
        merges_catalogue: bool = False,
    ) -> None:
        """Raise `ConfigError` if writing would destroy data, or `StorageError` if it would fail.

        Args:
            name: A path. None and `-` mean standard output.
            request: The command's settings. Every path in them is an input.
            languages: The model's languages, for finding the files of a prefix (`data.test=news`).
            allowed: A file or folder inside a run that this command may overwrite.
            merges_catalogue: Whether an existing gettext catalogue is merged into the output.
        """
        self.name = name if name != "-" else None
        self._descriptor = _descriptor_named(self.name) if self.name else None
        self.path = None  # stays None for a stream
        if self.name and self._descriptor is None:
            self.path = checked_path(self.name, request, languages, allowed, merges_catalogue)
            storage.check_writable(self.path)
            return
        with storage.writing(Path(self.name or "standard output")):
            is_stdout = self._descriptor is None
            status = _stream_status(sys.stdout) if is_stdout else os.stat(str(self.name))
        # A stream can only harm a file that has content, as in `translate input=a >>a`.
        if status and status.st_size and (role := _input_role(status, request, languages)):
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
        # This is a pipe or a device. Reopening /dev/stdout would truncate the file behind `>>log`.
        else:
            target = self.path or os.dup(cast(int, self._descriptor))
            with storage.writing(Path(self.name)), _open(target) as file:
                yield file


def checked_path(
    name: str,
    request: Request,
    languages: tuple[str, ...] = (),
    allowed: Path | None = None,
    merges_catalogue: bool = False,
) -> Path:
    """Resolve the output `name`, and refuse it if it is protected. See `Output`'s arguments."""
    path = _resolved(name)
    role = _owner(path, allowed) or _owner(Path(os.path.abspath(name)), allowed)
    if not role and os.path.isfile(path):
        with storage.writing(path):
            role = _input_role(path.stat(), request, languages)
            role = role or _protected_kind(path, merges_catalogue)
    if role:
        raise _refusal(f"output={name}", role)
    return path


def _refusal(name: str, role: str) -> ConfigError:
    return ConfigError(f"{name} is {role}, and would be lost. Name another file with output=.")


def _owner(path: Path, allowed: Path | None) -> str | None:
    """Describe the run or model whose files include `path`, if any. `path` need not exist yet."""
    allowed = allowed and _resolved(allowed.parent) / allowed.name
    for folder in path.parents:
        for entry in runs.stored_paths(folder):
            if path.is_relative_to(entry) and _resolved(folder) / entry.name != allowed:
                return f"among the files of {folder}"
    return None


def _protected_kind(path: Path, merges_catalogue: bool) -> str | None:
    """Describe the file at `path` if it is of a kind that commands must not overwrite."""
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    if b"\0" in head and not head.startswith(b"\xff\xfe"):  # PowerShell's `>` writes UTF-16
        return "a model, an archive or another file that is not text"
    if path.suffix.lower() in (".yaml", ".yml"):
        return "a config file"
    if re.search(rb'^msgid\s*"', head.replace(b"\0", b""), re.MULTILINE) and not merges_catalogue:
        return "a gettext catalogue"
    return None


def _input_role(status: os.stat_result, request: Request, languages: tuple[str, ...]) -> str | None:
    """Describe how the file with this `status` is an input, if it is one under any name or link."""
    if not stat.S_ISREG(status.st_mode):
        return None
    if (stdin := _stream_status(sys.stdin)) and os.path.samestat(stdin, status):
        return "also standard input"
    codes = {_language_in(code) for code in (*languages, *request.config.data.languages) if code}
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
        for member in [run] if run else runs.runs_in(folder):
            if member.data.is_dir():  # a run that is kept only to translate with may have none
                files = [file["file"] for file in DataReport.load(member.data).files]
                role = f"data that {member.path} was trained or tested on"
                yield from ((role, file) for file in files)


def _paths(value: str | list | None) -> list[str]:
    """Flatten a setting's value, which is None, a path, a list of paths or a list of lists."""
    if isinstance(value, list):
        return [path for item in value for path in _paths(item)]
    return [] if value is None or value == "-" else [value]


def _files_at(location: Path, languages: set[str]) -> list[Path]:
    """List the files that `location` may mean: a file, its archive, or a folder's or prefix's."""
    if os.path.isdir(location):
        return list(location.rglob("*"))
    if os.path.exists(location) or not os.path.isdir(location.parent):
        return [location, *location.parents]
    prefix = location.name.casefold()
    return [
        file
        for file in location.parent.iterdir()
        if file.name.casefold().startswith(prefix)
        and _language_in(file.name[len(prefix) :]) in {*languages, *map(canonical, ROLES)}
    ]


def _language_in(text: str) -> str:
    """Return the canonical code of the language in a text like `.fr.gz` or `_French.txt`."""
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
