"""Files as streams of bytes, whether plain, compressed or inside an archive."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from seq2seq import storage
from seq2seq.errors import DataError
from seq2seq.readers import archives
from seq2seq.readers.limits import MAX_DOCUMENT, check_expansion

CHUNK = 2**18
_HEAD = 2**13
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz")
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,  # zipfile raises this for a password or an unknown method
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class File:
    """A file on disk, or the `member` of an archive there."""

    path: Path
    member: str | None = None
    part: str | None = None  # a sheet's name, for messages

    def __str__(self) -> str:
        whole = str(self.path) if self.member is None else f"{self.path}/{self.member}"
        return whole if self.part is None else f"{whole} (sheet {self.part})"

    @property
    def name(self) -> str:
        """The file's own name in lower case, without a suffix for compression."""
        name = PurePosixPath(self.member).name if self.member else self.path.name
        return re.sub(r"\.(gz|bz2|xz)$", "", name.lower())

    @property
    def is_pipe(self) -> bool:
        """Whether this is a pipe or device, which can be read only once."""
        return self.path.exists() and not (self.path.is_file() or self.path.is_dir())

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        """Yield the decompressed content, `size` bytes at a time."""
        with reading_file(self), self._open() as stream:
            if self.is_pipe:
                yield from stream_chunks(stream)
                return
            content = archives.decompressed(stream)
            total = 0
            while chunk := content.read(size):
                total += len(chunk)
                check_expansion(self, self.path, total)
                yield chunk

    def head(self) -> bytes:
        """Return enough of the content to recognise its format, or nothing for a pipe."""
        return b"" if self.is_pipe else next(self.chunks(_HEAD), b"")

    def start(self) -> str:
        """Return the ASCII characters of the head, whichever encoding the file is in."""
        return self.head().replace(b"\0", b"").decode("ascii", "ignore").lstrip()

    def document(self) -> bytes:
        """Return the whole content, for a parser that cannot stream."""
        content = bytearray()
        for chunk in self.chunks():
            content += chunk
            if len(content) > MAX_DOCUMENT:
                raise DataError(
                    f"{self} is over {MAX_DOCUMENT // 2**20} MiB, and a file in its format has "
                    "to be loaded whole. Split it, or convert it to JSON Lines or TSV."
                )
        return bytes(content)

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        if self.member is None:
            return self.path.open("rb")
        return archives.open_member(self.path, self.member)


def stream_chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the bytes of `stream`, a pipe or terminal, as soon as they come."""
    read = getattr(stream, "read1", stream.read)
    while chunk := read(CHUNK):
        yield chunk


def members(path: Path) -> list[File] | None:
    """List the files in the folder or archive at `path`. Return None for any other file."""
    with reading_file(path):
        if path.is_dir():
            return list(_files_in_folder(path))
        names = archives.member_names(path)
    if names is None:
        return None
    return [File(path, name) for name in names if not _is_hidden(name)]


def _files_in_folder(folder: Path) -> Iterator[File]:
    runs = {mark.parent for mark in folder.rglob("run.json")}  # a run's files are not a corpus
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or not runs.isdisjoint(path.parents):
            continue
        if _is_hidden(path.relative_to(folder).as_posix()):
            continue
        file = File(path)
        # The suffix decides here, because checkpoints and documents are zip files too.
        inside = members(path) if file.name.endswith(_ARCHIVE_SUFFIXES) else None
        yield from inside or [file]


def _is_hidden(name: str) -> bool:
    return any(re.match(r"\.[^./]|~\$|__MACOSX", part) for part in name.split("/"))


def digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with reading_file(path):
        return storage.sha256(path)


@contextmanager
def reading_file(name: object) -> Iterator[None]:
    """Turn a failure to read or decompress into a `DataError` about the file `name`."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _READ_ERRORS as error:
        raise DataError(
            f"Cannot read {name}: {error}. It may be cut off or damaged; fetch or save it again."
        ) from error
