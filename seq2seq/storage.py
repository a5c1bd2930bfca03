"""Files that are either whole or absent, whatever happens to the process or the disk."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from seq2seq.errors import DamagedError, StorageError

PARTIAL = ".partial"


def cache_folder() -> Path:
    return Path(os.environ.get("SEQ2SEQ_CACHE") or platformdirs.user_cache_dir("seq2seq"))


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` filled in. Unlike pathlib's, this leaves a name such as `~notes` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def shipped(name: str) -> Path:
    """`configs` or `data`: inside the package once it is installed, and beside it in a clone."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write `path` as an error that the user can fix."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check the folder, its permissions and the free space on its disk."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder; on success it durably becomes `path`."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            for item in [*(scratch.iterdir() if scratch.is_dir() else []), scratch]:
                sync(item)
            scratch.replace(path)
            sync(path.parent)
        finally:
            remove(scratch)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_bytes(path, "".join(f"{line}\n" for line in lines).encode())


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode becomes a JSON escape.
    write_bytes(path, f"{text}\n".encode(errors="backslashreplace"))


def read_lines(path: Path) -> list[str]:
    """The lines of a file that `write_lines` wrote."""
    with reading_stored(path):
        return path.read_bytes().decode().split("\n")[:-1]


def sha256(path: Path) -> str:
    """Return the checksum of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    with reading_stored(path):
        return json.loads(path.read_bytes())


@contextmanager
def reading_stored(path: Path) -> Iterator[None]:
    """Report anything amiss in a file that seq2seq itself wrote as damage."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(
            f"{path} is missing or damaged ({error}). Restore it from a copy."
        ) from error


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise StorageError(
            f"{path} has format version {found}, and this seq2seq reads up to {newest}. "
            "Upgrade seq2seq."
        )
