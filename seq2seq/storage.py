"""Reading and writing stored files. Writes are atomic: a crash never leaves half a file."""

import errno
import hashlib
import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from seq2seq.errors import DamagedError, StorageError

PARTIAL = ".partial"  # the suffix of a file or folder that is still being written
CHECKSUMS = "checksums.json"
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_FILE_IN_USE_ERRORS = (5, 32)  # Windows's errors for a file that is open elsewhere
_MAX_RENAME_WAIT_SECONDS = 30.0
# The errors from Windows, and from some network and cloud drives, which cannot sync a folder.
_CANNOT_SYNC_FOLDER = {
    errno.EINVAL,
    errno.ENOTSUP,
    errno.EOPNOTSUPP,
    errno.ENOSYS,
    errno.EBADF,
    errno.EACCES,
}


def cache_folder() -> Path:
    """Return the folder for downloads and prepared data."""
    return Path(os.environ.get("SEQ2SEQ_CACHE") or platformdirs.user_cache_dir("seq2seq"))


def expanded(path: str | os.PathLike[str]) -> Path:
    """Expand `~` in `path`. Unlike pathlib's method, this leaves a name such as `~notes` alone."""
    return Path(os.path.expanduser(path))


def shipped(name: str) -> Path:
    """Return the bundled folder `name`: inside the installed package, or beside it in a clone."""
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


def check_writable(path: Path) -> None:
    """Raise a `StorageError` if `path` cannot be written, so that a job can fail early."""
    with writing(path):
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            mode = None
        if mode is not None:
            if stat.S_ISDIR(mode):
                raise StorageError(f"{path} is a folder. Name a file to write.")
            # The mode is checked too, because `os.access` lets root write to any file.
            if not (mode & _WRITE_BITS and os.access(path, os.W_OK)):
                raise StorageError(f"{path} is read-only. Make it writable, or name another file.")
            if not stat.S_ISREG(mode):  # a pipe or a device is written to, not replaced
                return
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, and on success rename it to `path`.

    A file that is replaced keeps its permissions.
    """
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        old = path.stat() if path.is_file() else None
        try:
            if old:
                scratch.touch(mode=0o600)  # in case the old file was private
            yield scratch
            if scratch.is_dir():
                for item in scratch.iterdir():
                    sync(item)
            sync(scratch)
            if old:
                _copy_permissions(old, scratch)
            rename(scratch, path)
            sync(path.parent)
        finally:
            remove(scratch)


def rename(old: Path, new: Path) -> None:
    """Move `old` to `new`, replacing any file there.

    Windows refuses to rename while another program has either path open, for example a virus
    scanner or a process that is loading the model. That is temporary, so this retries for a while.
    """
    deadline = time.monotonic() + _MAX_RENAME_WAIT_SECONDS
    while True:
        try:
            old.replace(new)
        except PermissionError as error:
            if (
                getattr(error, "winerror", None) not in _FILE_IN_USE_ERRORS
                or time.monotonic() > deadline
            ):
                raise
            time.sleep(0.05)
        else:
            return


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    new = path.stat()
    # Only root may change a file's owner, and other users may choose only a group that they are in.
    if new.st_gid != old.st_gid:
        with suppress(PermissionError):
            os.chown(path, -1, old.st_gid)
    if new.st_uid != old.st_uid:
        with suppress(PermissionError):
            os.chown(path, old.st_uid, -1)
    if new.st_mode != old.st_mode:  # some mounted drives have one fixed mode, and refuse chmod
        path.chmod(stat.S_IMODE(old.st_mode))


def remove(path: Path) -> None:
    """Delete the file or folder at `path`, if there is one."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until the file or folder at `path` is on the disk."""
    is_folder = path.is_dir()
    try:
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not (is_folder and error.errno in _CANNOT_SYNC_FOLDER):
            raise


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` to `path` atomically, in UTF-8, with a line feed after each."""
    write_bytes(path, "".join(f"{line}\n" for line in lines).encode())


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented JSON."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode becomes a JSON escape.
    write_bytes(path, f"{text}\n".encode(errors="backslashreplace"))


def read_lines(path: Path) -> list[str]:
    """Return the complete lines of the file at `path`, which seq2seq wrote."""
    with reading_stored(path):
        return path.read_bytes().decode().split("\n")[:-1]


def sha256(path: Path) -> str:
    """Return the checksum of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    """Return the value in the JSON file at `path`, which seq2seq wrote."""
    with reading_stored(path):
        return json.loads(path.read_bytes())


@contextmanager
def reading_stored(path: Path) -> Iterator[None]:
    """Report a failure to read or parse `path`, which seq2seq wrote, as a `DamagedError`."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(
            f"{path} is missing or damaged ({error}). Restore it from a copy."
        ) from error


def write_checksums(folder: Path) -> None:
    """Record in `folder` the checksum of each file in it and in its subfolders."""
    files = [
        path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != CHECKSUMS
    ]
    checksums = {path.relative_to(folder).as_posix(): sha256(path) for path in files}
    write_json(folder / CHECKSUMS, checksums)


def verify_checksums(folder: Path) -> None:
    """Raise a `DamagedError` unless the files in `folder` match their recorded checksums."""
    expected = read_json(folder / CHECKSUMS)
    with reading_stored(folder / CHECKSUMS):
        if not (isinstance(expected, dict) and expected):
            raise ValueError("it lists no files")
    for name, checksum in expected.items():
        with reading_stored(folder / name):
            if sha256(folder / name) != checksum:
                raise ValueError("it does not match its checksum")


def is_private(path: Path) -> bool:
    """Return whether `path` is not world-readable."""
    return not status_of(path).st_mode & stat.S_IROTH


def status_of(path: Path) -> os.stat_result:
    """Return the status of the file or folder at `path`, or of the archive that holds it."""
    return next(item for item in (path, *path.parents) if os.path.exists(item)).stat()


def make_private(folder: Path) -> None:
    """Remove all permissions except the owner's from `folder` and everything in it."""
    with writing(folder):
        for path in (folder, *folder.rglob("*")):
            mode = stat.S_IMODE(path.lstat().st_mode)
            if mode & ~stat.S_IRWXU and not path.is_symlink():
                with suppress(PermissionError):  # some mounted drives have one fixed mode
                    path.chmod(mode & stat.S_IRWXU)
