"""Bytes to lines of text. Everything that reads a user's text comes through here."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from seq2seq.errors import ConfigError, DataError, NotParallelError
from seq2seq.readers.limits import MAX_LINE

Note = Callable[[str], None]

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CR_EVIDENCE = 2**16  # characters without a line feed, after which CR is taken to end lines
_PLAIN = bytes(range(1, 128))
_BREAKS = re.compile("\r\n|[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def one_line(text: str) -> str:
    """`text` with a space for each tab and anything that some program takes for a line break."""
    if text.isprintable():
        return text.strip()
    return _BREAKS.sub(" ", text).replace("\ufeff", "").strip()


def decode_lines(
    chunks: Iterable[bytes], name: str, encoding: str | None, note: Note
) -> Iterator[str]:
    """Yield each line as soon as it is complete.

    Lines end at LF, or at CR in a file that has no LF. Nothing else ends one: a stray U+2028 or
    CR in one of two aligned files would shift every later pair.
    """
    count, rest, ending = 0, "", None
    try:
        for text in decode(chunks, name, encoding, note):
            rest += text
            if ending is None and ("\n" in rest or ("\r" in rest and len(rest) > _CR_EVIDENCE)):
                ending = "\n" if "\n" in rest else "\r"
            *lines, rest = rest.split(ending or "\n")
            for line in lines:
                count += 1
                yield _checked(line, name, count).strip("\r\n")
            _checked(rest[: MAX_LINE + 1], name, count + 1)
    except UnicodeError as error:
        raise _undecodable(error, name, count + 1) from error
    last = rest.removesuffix("\r").split(ending or "\r") if rest.strip("\ufeff") else []
    yield from last


def _checked(line: str, name: str, number: int) -> str:
    if len(line) > MAX_LINE:
        raise DataError(
            f"{name}, line {number} is longer than {MAX_LINE:,} characters. "
            "Put one sentence or paragraph on each line."
        )
    if "\0" in line:
        raise NotParallelError(
            f"{name}, line {number} holds a NUL byte, so it is not text, or not in one encoding. "
            "Save it as UTF-8 text, or set data.encoding."
        )
    return line


def _undecodable(error: UnicodeError, name: str, line: int) -> DataError:
    encoding = getattr(error, "encoding", "text")
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
    encoding = "text in its encoding" if encoding == "charmap" else encoding
    return DataError(
        f"{name}, line {line} is not valid {encoding}. "
        "Save the whole file as UTF-8, or name its encoding with data.encoding."
    )


def decode(chunks: Iterable[bytes], name: str, encoding: str | None, note: Note) -> Iterator[str]:
    """Decode strictly. With no `encoding`, the first bytes that are not ASCII decide it."""
    chunks, held, at_start = iter(chunks), b"", True
    if encoding is None:
        for chunk in chunks:
            held += chunk
            if held.isascii() and b"\0" not in held:
                yield held.decode("ascii")
                held, at_start = b"", False
            elif len(held) > _CR_EVIDENCE or b"\n" in held.lstrip(_PLAIN):  # a whole odd line
                break
        encoding = _detect(held, at_start, name, note)
        if encoding == "cp1252":  # which would take any bytes
            chunks = map(_without_utf8, chunks)
    decoder = _decoder(encoding)
    for chunk in chain([held], chunks):
        yield decoder.decode(chunk).replace("\ufeff", "")
    yield decoder.decode(b"", True)


def _without_utf8(chunk: bytes) -> bytes:
    if found := re.search(rb"\xc3[\xa1-\xbf]|\xe2\x80[\x93-\x9d]", chunk):  # accents, quotes
        raise UnicodeDecodeError("cp1252", chunk, *found.span(), "it is UTF-8")
    return chunk


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # refuses codecs such as zlib, which are not encodings of text
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, UnicodeError) as error:
        raise ConfigError(
            f"data.encoding={encoding} is not an encoding. Try utf-8, cp1251, gb18030 or the like."
        ) from error


def _detect(sample: bytes, at_start: bool, name: str, note: Note) -> str:
    for bom, encoding in _BOMS.items():
        if at_start and sample.startswith(bom):
            return encoding
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if at_start and abs(even - odd) > max(len(sample) / 20, (even + odd) / 2):
        return "utf-16-be" if even > odd else "utf-16-le"
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    invalid = text.count("\ufffd") - sample.count("\ufffd".encode())
    # Mostly valid UTF-8 is damaged UTF-8, and is refused at the damage rather than garbled.
    if even + odd or invalid <= len(re.findall("[^\0-\x7f]", text)) / 2:
        return "utf-8"
    encoding = "cp1252" if _looks_western(sample) else _guess(sample, name)
    note(f"{name} is not UTF-8 and was read as {encoding}. If that is wrong, set data.encoding.")
    return encoding


def _looks_western(sample: bytes) -> bool:
    """In Western European text, accented letters stand alone or in twos among plain ones."""
    runs = re.findall(rb"[\x80-\x9f\xa1-\xff]+", sample)
    in_long_runs = sum(len(run) for run in runs if len(run) > 2)
    undefined = re.search(rb"[\x81\x8d\x8f\x90\x9d]", sample)
    return not undefined and in_long_runs <= sum(map(len, runs)) / 5


def _guess(sample: bytes, name: str) -> str:
    import charset_normalizer  # slow to import, and seldom needed

    best = charset_normalizer.from_bytes(sample[: sample.rfind(b"\n") + 1] or sample).best()
    if best is None:
        raise NotParallelError(
            f"{name} is not text in any encoding that could be recognised. "
            "Save it as UTF-8, or set data.encoding."
        )
    return best.encoding
