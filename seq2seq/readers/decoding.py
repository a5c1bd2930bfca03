"""Decoding bytes to text as they stream in. Unless the encoding is given, chardet detects it."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import chardet

from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.files import File
from seq2seq.readers.lines import split_lines


@dataclass
class Decoder:
    """Decodes files and streams, in the encoding that the user named or else a detected one."""

    encoding: str | None
    warn: Callable[[str], None]
    _detected: dict[str, str] = field(default_factory=dict)  # by file name

    def text(self, file: File, declared: str | None = None) -> Iterator[str]:
        """Yield the text of `file` in chunks. `declared` is any encoding that the file states."""
        return self.text_of_stream(file.chunks(), str(file), declared)

    def lines(self, file: File, declared: str | None = None) -> Iterator[str]:
        """Yield the lines of `file`. `declared` is any encoding that the file states."""
        return split_lines(self.text(file, declared), str(file))

    def text_of_stream(
        self, chunks: Iterator[bytes], name: str, declared: str | None = None
    ) -> Iterator[str]:
        """Yield the text of `chunks` as they arrive. The encoding is detected from the first."""
        first = next(chunks, b"")
        if not self.encoding and name not in self._detected:
            self._detected[name] = self._detect(first, name, declared)
        yield from _decode(chain([first], chunks), name, self.encoding or self._detected[name])

    def _detect(self, data: bytes, name: str, declared: str | None) -> str:
        # chardet takes UTF-8 with one damaged byte for another encoding, which would garble it all.
        valid = data.decode("utf-8", "ignore")
        if len(valid) - len(valid.encode("ascii", "ignore")) > len(data) - len(valid.encode()):
            return "utf-8"
        # ASCII is no evidence for any encoding. With NUL bytes, it may be UTF-16.
        found = None
        if not data.isascii() or b"\0" in data:
            found = chardet.detect(
                data, max_bytes=len(data), prefer_superset=True, compat_names=False
            )["encoding"]
        # Editors change the encoding of a file to or from Unicode without changing its declaration.
        if found and found.startswith("utf"):
            return found
        if declared and not re.match("utf|(us-)?ascii", declared, re.IGNORECASE):
            return declared
        if found:
            self.warn(
                f"{name} is not UTF-8 and was read as {found}. If that is wrong, set data.encoding."
            )
        return found or "utf-8"


def _decode(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
    """Yield the text of the `chunks` of the file `name`. An invalid byte is an error."""
    try:
        "a".encode(encoding)  # refuses codecs such as zlib, which are not encodings of text
    except (LookupError, UnicodeError) as error:
        raise ConfigError(
            f"data.encoding={encoding} is not an encoding. Try utf-8, cp1251, gb18030 or the like."
        ) from error
    lines_done = 0
    try:
        for text in codecs.iterdecode(chunks, encoding):
            lines_done += text.count("\n")
            yield text.replace("\ufeff", "")
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines_done += error.object[: error.start].count(b"\n")
            encoding = "utf-8" if error.encoding == "utf-8" else encoding
        raise DataError(
            f"{name}, line {lines_done + 1} is not valid {encoding}. "
            "Save the whole file as UTF-8, or name its encoding with data.encoding."
        ) from error
