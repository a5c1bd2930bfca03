"""Compressed files, and zip and tar archives. They are read in place and never unpacked."""

import bz2
import gzip
import lzma
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from seq2seq.errors import NotParallelError
from seq2seq.readers.limits import check_expansion

ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
TAR_SIGNATURE = rb"(?s).{257}ustar[\0 ][ 0][\0 0]"

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def decompressed(stream: Any) -> IO[bytes]:
    """Wrap a buffered `stream` in the decompressor that its first bytes call for, if any."""
    start = stream.peek(10)
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, start):
            return decompress(stream)
    return stream


def member_names(path: Path) -> list[str] | None:
    """List the files in the archive at `path`. Return None for a workbook or any other file."""
    if _is_zip(path):
        with zipfile.ZipFile(path) as archive:
            names = {item.filename for item in archive.infolist() if not item.is_dir()}
        return None if "[Content_Types].xml" in names else sorted(names)
    with path.open("rb") as stream:
        if not re.match(TAR_SIGNATURE, decompressed(stream).read(tarfile.BLOCKSIZE)):
            return None
    return sorted(_tar_index(path))


@contextmanager
def open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open the file `name` inside the archive at `path`."""
    if _is_zip(path):
        with zipfile.ZipFile(path) as archive:
            check_expansion(f"{path}/{name}", path, archive.getinfo(name).file_size)
            with archive.open(name) as member:
                yield member
        return
    entry = _tar_index(path)[name]
    with path.open("rb") as stream, tarfile.open(fileobj=decompressed(stream), mode="r:") as tar:
        content = tar.extractfile(entry) if entry.isfile() else None
        if content is None:
            raise NotParallelError(
                f"{path}/{name} is a link to {entry.linkname}, which is not a file in the "
                "archive. Pack the file itself."
            )
        yield content


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) in ZIP_SIGNATURES


def _tar_index(path: Path) -> dict[str, tarfile.TarInfo]:
    """Map each name to its entry. A tar has no index of its own, so the scan is cached."""
    status = path.stat()
    return _scan_tar(path.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _scan_tar(path: Path, _size: int, _modified: int) -> dict[str, tarfile.TarInfo]:
    with path.open("rb") as stream:
        content = _LimitedStream(decompressed(stream), path)
        with tarfile.open(fileobj=content, mode="r|") as tar:  # type: ignore[call-overload]
            entries = {posixpath.normpath(entry.name).lstrip("/"): entry for entry in tar}
            end = tar.offset
        content.check_end(end)
    index = {}
    for name, entry in entries.items():
        if entry.isfile():
            index[name] = entry
        elif entry.issym() or entry.islnk():
            folder = posixpath.dirname(name) if entry.issym() else ""
            target = posixpath.normpath(posixpath.join(folder, entry.linkname))
            index[name] = entries.get(target, entry)
    return index


class _LimitedStream:
    """The bytes of a tar archive, read within the limit on expansion."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._stream = stream
        self._path = path
        self._size = 0
        self._data_end = 0  # the position after the last byte that is not zero

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if filled := len(data.rstrip(b"\0")):
            self._data_end = self._size + filled
        self._size += len(data)
        check_expansion(self._path, self._path, self._size)
        return data

    def check_end(self, end: int) -> None:
        """Check that zeros, and only zeros, follow the last entry, which stops at `end`.

        tarfile takes a cut or a damaged header for the end of the archive, and says nothing.
        Reading on also makes the decompressor verify its checksum.
        """
        while self.read(tarfile.RECORDSIZE):
            pass
        if self._size <= end or self._data_end > end:
            raise tarfile.ReadError("the archive does not end where its last file does")
