"""Bytes to text, as they stream in. One call to chardet names the encoding."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import chardet

from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.files import File
from seq2seq.readers.lines import split_lines

# chardet knows many more, but on little text it takes Windows-1252 for one of the rare ones.
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859-{part}" for part in (1, 2, 5, 6, 7, 8, 9, 13, 15)),
    *("big5hkscs", "euc_jis_2004", "gb18030", "koi8-r", "koi8-u", "mac-roman", "cp850"),
)


@dataclass
class Decoder:
    """Gives the text of files, in the encoding that the user named or else in their own."""

    encoding: str | None
    note: Callable[[str], None]  # takes a warning for the user
    _found: dict[File, str] = field(default_factory=dict)

    def text(self, file: File, declared: str | None = None) -> Iterator[str]:
        """Yield the text of `file` in pieces. It may have `declared` its own encoding."""
        if file.is_pipe:
            return self.text_of_stream(file.chunks(), str(file))
        if not self.encoding and file not in self._found:
            self._found[file] = self._choose(file.chunks(), str(file), declared)
        return self._checked(file.chunks(), str(file), self.encoding or self._found[file])

    def lines(self, file: File, declared: str | None = None) -> Iterator[str]:
        """Yield the lines of `file`, which may have `declared` its own encoding."""
        return split_lines(self.text(file, declared), str(file))

    def text_of_stream(self, chunks: Iterator[bytes], name: str) -> Iterator[str]:
        """Yield the text of `chunks` as they come. Only the first can tell their encoding."""
        first = list(islice(chunks, 1))
        encoding = self.encoding or self._choose(first, name, None)
        yield from self._checked(chain(first, chunks), name, encoding)

    def _choose(self, chunks: Iterable[bytes], name: str, declared: str | None) -> str:
        found = _encoding_of(chunks)
        # ISO-2022 uses only the bytes of ASCII, so it would pass for UTF-8.
        if found.startswith("utf") and not re.match("iso-?2022", declared or "", re.IGNORECASE):
            return found
        if declared and not re.match("utf|(us-)?ascii", declared, re.IGNORECASE):
            return declared
        self.note(
            f"{name} is not UTF-8 and was read as {found}. If that is wrong, set data.encoding."
        )
        return found

    def _checked(self, chunks: Iterator[bytes], name: str, encoding: str) -> Iterator[str]:
        if not (self.encoding or encoding.startswith("utf")):
            chunks = _without_utf8(chunks, encoding)
        return _decode(chunks, name, encoding)


def _encoding_of(chunks: Iterable[bytes]) -> str:
    """Return the encoding of some text, judged by its first lines that are not plain ASCII."""
    lines = chain.from_iterable(chunk.splitlines(True) for chunk in chunks if not _is_plain(chunk))
    sample = b"".join(islice((line for line in lines if not _is_plain(line)), 1000))
    found = chardet.detect(
        sample, include_encodings=_CANDIDATES, prefer_superset=True, compat_names=False
    )
    return found["encoding"] or "utf-8"


def _is_plain(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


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


def _without_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Stop at UTF-8 that is damaged or mixed with other text, which `encoding` would garble."""
    for chunk in chunks:
        runs = re.findall(rb"[\x80-\xff]+", chunk)
        in_utf8 = [run for run in runs if run.decode(errors="ignore").encode() == run]
        if len(in_utf8) > len(runs) / 2:
            chunk.decode("utf-8")  # raises at the damage
        if len(in_utf8) > len(runs) / 5:  # a few are valid UTF-8 by chance
            start = chunk.index(in_utf8[0])
            raise UnicodeDecodeError(encoding, chunk, start, start + 1, "this is UTF-8")
        yield chunk
