"""Files as streams of bytes, whether plain, compressed or inside an archive.

Archives are read in place and never unpacked.
"""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, Any

from seq2seq import storage
from seq2seq.errors import DataError

CHUNK_SIZE = 2**18
# Compressed data may grow to MAX_EXPANSION times its size, or to MIN_CHECKED_SIZE bytes if that
# is more.
MAX_EXPANSION = 250
MIN_CHECKED_SIZE = 16 * 2**20
# The limit in bytes for a JSON document or a gettext catalogue, which must be loaded whole.
MAX_DOCUMENT_SIZE = 256 * 2**20
TAR_SIGNATURE = rb"(?s).{257}ustar[\0 ][ 0][\0 0]"

_HEAD_SIZE = 2**13
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz")
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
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
    # A tar archive has no index, so the entry is kept to find the member again.
    tar_entry: tarfile.TarInfo | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}/{self.member}"

    @property
    def name(self) -> str:
        """The file's base name in lower case, without any compression suffix."""
        name = PurePosixPath(self.member).name if self.member else self.path.name
        return re.sub(r"\.(gz|bz2|xz)$", "", name.lower())

    @property
    def is_pipe(self) -> bool:
        """Whether this is a pipe or device, which can be read only once."""
        return self.path.exists() and not (self.path.is_file() or self.path.is_dir())

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[bytes]:
        """Yield the decompressed content, `size` bytes at a time."""
        with reading_file(self), ExitStack() as stack:
            stream = self._open(stack)
            if self.is_pipe:
                yield from stream_chunks(stream)
                return
            content = _decompressed(stream)
            total = 0
            while chunk := content.read(size):
                total += len(chunk)
                self.check_expansion(total)
                yield chunk

    @cached_property
    def head(self) -> bytes:
        """The first bytes of the content, from which its format is recognised. A pipe has none."""
        return b"" if self.is_pipe else next(self.chunks(_HEAD_SIZE), b"")

    @property
    def start(self) -> str:
        """The ASCII characters of the head, whichever encoding the file is in."""
        return self.head.replace(b"\0", b"").decode("ascii", "ignore").lstrip()

    def document(self) -> bytes:
        """Return the whole content, for a parser that cannot stream."""
        content = bytearray()
        for chunk in self.chunks():
            content += chunk
            if len(content) > MAX_DOCUMENT_SIZE:
                raise DataError(
                    f"{self} is over {MAX_DOCUMENT_SIZE // 2**20} MiB, and a file in its format "
                    "has to be loaded whole. Split it, or convert it to JSON Lines or TSV."
                )
        return bytes(content)

    def check_expansion(self, size: int) -> None:
        """Raise an error if the decompressed `size` so far shows a decompression bomb."""
        if size > MIN_CHECKED_SIZE and size > MAX_EXPANSION * self.path.stat().st_size:
            raise DataError(
                f"{self} expands to over {MAX_EXPANSION} times its size, which real text does "
                "not. If you trust it, unpack it yourself and name the unpacked file."
            )

    def _open(self, stack: ExitStack) -> IO[bytes]:
        stream = stack.enter_context(self.path.open("rb"))
        if self.member is None:
            return stream
        if self.tar_entry is None:
            return stack.enter_context(zipfile.ZipFile(stream).open(self.member))
        tar = stack.enter_context(tarfile.open(fileobj=stream))  # noqa: SIM115
        try:
            content = tar.extractfile(self.tar_entry)  # follows a link only within the archive
        except KeyError:
            content = None
        if content is None:
            raise DataError(
                f"{self} is a link to {self.tar_entry.linkname}, which is not a file in the "
                "archive. Pack the file itself."
            )
        return content


def _decompressed(stream: Any) -> IO[bytes]:
    start = stream.peek(10)
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, start):
            return decompress(stream)
    return stream


def stream_chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the bytes of `stream`, a pipe or terminal, as soon as they come."""
    read = getattr(stream, "read1", stream.read)
    while chunk := read(CHUNK_SIZE):
        yield chunk


def files_at(path: Path) -> list[File]:
    """List the files at `path`, which is a file, a folder, an archive or a prefix of file names.

    The path may also continue into an archive, as in `corpus.zip/train`.
    """
    with reading_file(path):
        if path.is_dir():
            return list(_files_in_folder(path))
        if path.exists():
            members = _members(File(path))
            return [File(path)] if members is None else members
        if archive := next((parent for parent in path.parents if parent.is_file()), None):
            name = path.relative_to(archive).as_posix()
            members = _members(File(archive)) or []
            inside = [file for file in members if f"{file.member}/".startswith(f"{name}/")]
            return inside or [file for file in members if str(file.member).startswith(name)]
        siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
        return [File(p) for p in siblings if p.is_file() and p.name.startswith(path.name)]


def single_file(location: str | PathLike[str]) -> File:
    """Return the one file at `location`, which may be a pipe or lie inside an archive."""
    path = storage.expanded(location)
    files = files_at(path)
    if path.is_file() and len(files) > 1:
        files = [file for file in files if not is_documentation(file)]
    if len(files) != 1 or path.is_dir() or not (path.exists() or str(files[0]) == str(path)):
        problem = "is not a single file" if path.exists() else "does not exist"
        raise DataError(f"{path} {problem}. Name one file of text, with a sentence on each line.")
    return files[0]


def is_documentation(file: File) -> bool:
    """Return whether `file` is a README, a licence or the like."""
    names = r"(_about|readme|licen[cs]e|copying|citation|sha\d+sums)\b|.*\.(md|ids)$"
    return bool(re.match(names, file.name))


def _files_in_folder(folder: Path) -> Iterator[File]:
    runs = {mark.parent for mark in folder.rglob("run.json")}  # a run's files are not a corpus
    for path in sorted(folder.rglob("*")):
        is_hidden = _is_hidden(path.relative_to(folder).as_posix())
        if path.is_file() and runs.isdisjoint(path.parents) and not is_hidden:
            # The suffix decides here, because checkpoints and documents are zip files too.
            is_archive = File(path).name.endswith(_ARCHIVE_SUFFIXES)
            yield from files_at(path) if is_archive else [File(path)]


def _members(archive: File) -> list[File] | None:
    """List the files in `archive`. Return None if it is not an archive, or is a workbook."""
    entries: dict[str, tarfile.TarInfo | None]
    if archive.head.startswith(_ZIP_SIGNATURES) and zipfile.is_zipfile(archive.path):
        with zipfile.ZipFile(archive.path) as opened:
            entries = {item.filename: None for item in opened.infolist() if not item.is_dir()}
        if "[Content_Types].xml" in entries:
            return None
    elif re.match(TAR_SIGNATURE, archive.head):
        entries = {
            posixpath.normpath(entry.name).lstrip("/"): entry for entry in _tar_entries(archive)
        }
    else:
        return None
    names = [name for name in sorted(entries) if not _is_hidden(name)]
    return [File(archive.path, name, entries[name]) for name in names]


def _tar_entries(archive: File) -> Iterator[tarfile.TarInfo]:
    with archive.path.open("rb") as stream:
        content = _decompressed(stream)
        with tarfile.open(fileobj=content, mode="r:") as tar:
            for entry in tar:
                archive.check_expansion(tar.offset)
                if entry.isfile() or entry.issym() or entry.islnk():
                    yield entry
            # tarfile treats a truncated or damaged header as the end of the archive, but the real
            # end is all zeros. Reading on also makes the decompressor verify its checksum.
            content.seek(tar.offset)
            if set(content.read(MIN_CHECKED_SIZE)) != {0}:
                raise tarfile.ReadError("the archive does not end where its last file does")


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
