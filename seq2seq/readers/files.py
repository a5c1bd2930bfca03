"""Files as streams of bytes, whether plain, compressed or inside a zip. Nothing is unpacked."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from seq2seq import storage
from seq2seq.errors import DataError
from seq2seq.readers.limits import EXPANSION_GRACE, MAX_EXPANSION

CHUNK = 2**18
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# RuntimeError is zipfile's word for a password or an unknown method.
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class File:
    """A file on disk, or the `member` of a zip there."""

    path: Path
    member: str | None = None
    part: str | None = None  # a sheet's name, for messages

    def __str__(self) -> str:
        whole = str(self.path) if self.member is None else f"{self.path}/{self.member}"
        return whole if self.part is None else f"{whole} (sheet {self.part})"

    @property
    def name(self) -> str:
        """The file's own name in lower case, less any ending that tells of compression."""
        name = PurePosixPath(self.member).name if self.member else self.path.name
        return re.sub(r"\.(gz|bz2|xz)$", "", name.lower())

    def chunks(self) -> Iterator[bytes]:
        """The content, decompressed."""
        with reading_file(self), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if not self.path.is_file():  # a pipe has no size, and must not be waited on
                yield from stream_chunks(stream)
                return
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                check_expansion(self, archive.getinfo(self.member).file_size)
                stream = stack.enter_context(archive.open(self.member))
            start = stream.peek(10)
            for magic, decompress in _DECOMPRESSORS.items():
                if re.match(magic, start):
                    stream = stack.enter_context(decompress(stream))
            size = 0
            while chunk := stream.read(CHUNK):
                size += len(chunk)
                check_expansion(self, size)
                yield chunk

    def head(self) -> bytes:
        return next(self.chunks(), b"")


def stream_chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """The bytes of a pipe or terminal, as soon as they come."""
    read = getattr(stream, "read1", stream.read)
    while chunk := read(CHUNK):
        yield chunk


def check_expansion(file: File, size: int) -> None:
    if size > EXPANSION_GRACE and size > MAX_EXPANSION * file.path.stat().st_size:
        raise DataError(
            f"{file} expands to over {MAX_EXPANSION} times its size, which real text does not. "
            "If you trust it, unpack it yourself and name the unpacked file."
        )


def members(path: Path) -> list[File] | None:
    """The files in a folder or zip. None for any other file, a workbook included."""
    with reading_file(path):
        if path.is_dir():
            runs = {mark.parent for mark in path.rglob("run.json")}  # our own output is no input
            items = [item for item in sorted(path.rglob("*")) if runs.isdisjoint(item.parents)]
            inside = [item for item in items if item.is_file()]
            shown = [item for item in inside if not _is_hidden(item.relative_to(path).as_posix())]
            return [file for item in shown for file in members(item) or [File(item)]]
        with path.open("rb") as stream:
            if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
                return None
        with zipfile.ZipFile(path) as archive:
            names = sorted({item.filename for item in archive.infolist() if not item.is_dir()})
    if "[Content_Types].xml" in names:
        return None
    return [File(path, name) for name in names if not _is_hidden(name)]


def _is_hidden(name: str) -> bool:
    return any(re.match(r"\.[^./]|~\$|__MACOSX", part) for part in name.split("/"))


def digest(path: Path) -> str:
    with reading_file(path):
        return storage.sha256(path)


@contextmanager
def reading_file(name: object) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _READ_ERRORS as error:
        raise DataError(
            f"Cannot read {name}: {error}. It may be cut off or damaged; fetch or save it again."
        ) from error
