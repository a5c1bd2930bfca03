"""Bytes to text, as they stream in. chardet names the encoding of whatever is not UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from seq2seq.errors import ConfigError, DataError, NotParallelError
from seq2seq.readers.files import CHUNK

Note = Callable[[str], None]  # takes a warning for the user

_ASCII = bytes(range(1, 128))
_EVIDENCE = 2**12  # bytes outside ASCII that are plenty for a guess
_LOOK_AHEAD = 32 * CHUNK  # how far a file is searched for them
# chardet knows many more, but on little text it takes Windows-1252 for one of the rare ones.
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859-{part}" for part in (1, 2, 5, 6, 7, 8, 9, 13, 15)),
    *("big5hkscs", "euc_jis_2004", "gb18030", "koi8-r", "koi8-u", "mac-roman", "cp850"),
)


def decode(
    chunks: Iterable[bytes],
    name: str,
    encoding: str | None,
    note: Note,
    declared: str | None = None,
) -> Iterator[str]:
    """Yield the text of each chunk, without byte-order marks. An invalid byte is an error.

    Args:
        chunks: The bytes. ASCII is passed on at once, and other text once its line is complete.
        name: What to call the input in messages.
        encoding: The user's choice, or None to detect it from the first text that is not ASCII.
        note: Called with a warning when the encoding is a guess.
        declared: The encoding that the file itself states. It takes the place of a guess.
    """
    chunks = iter(chunks)
    lines_done = 0
    if encoding is None:
        for chunk in chunks:
            if not chunk.isascii() or b"\0" in chunk:
                sample = _sample(chunk, chunks)
                encoding = _detect(sample, name, note, declared)
                chunks = chain([sample], chunks)
                if not encoding.startswith("utf"):
                    chunks = _without_utf8(chunks, encoding)
                break
            lines_done += chunk.count(b"\n")
            yield chunk.decode("ascii")
    encoding = encoding or "ascii"
    decoder = _decoder(encoding)
    try:
        for chunk in chunks:
            text = decoder.decode(chunk).replace("\ufeff", "")
            lines_done += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines_done += error.object[: error.start].count(b"\n")
            encoding = "utf-8" if error.encoding == "utf-8" else encoding
        raise DataError(
            f"{name}, line {lines_done + 1} is not valid {encoding}. "
            "Save the whole file as UTF-8, or name its encoding with data.encoding."
        ) from error


def _sample(chunk: bytes, chunks: Iterator[bytes]) -> bytes:
    """Extend `chunk` to a whole line, and further if a guess is needed and no pipe must wait."""
    sample = chunk
    while len(sample) < _LOOK_AHEAD and len(sample.translate(None, _ASCII)) < _EVIDENCE:
        has_whole_line = b"\n" in sample.lstrip(_ASCII)
        more_is_ready = len(chunk) == CHUNK
        if has_whole_line and (not more_is_ready or _is_utf8(sample, complete=False)):
            break
        chunk = next(chunks, b"")
        if not chunk:
            break
        sample += chunk
    return sample


def _detect(sample: bytes, name: str, note: Note, declared: str | None) -> str:
    if b"\0" not in sample and _is_utf8(sample, complete=False):
        return "utf-8"  # the usual case does without chardet's models, which are slow to load
    if declared and (codec := _legacy_codec(declared)):
        return codec
    import chardet

    if b"\0" not in sample:  # chardet weighs only the start, which plain lines would fill
        sample = b"".join(line for line in sample.splitlines(True) if not line.isascii())
    guess = chardet.detect(
        sample, include_encodings=_CANDIDATES, prefer_superset=True, compat_names=False
    )
    encoding = guess["encoding"]
    if encoding is None:
        raise NotParallelError(
            f"{name} is not text in any encoding that could be recognised. "
            "Save it as UTF-8, or set data.encoding."
        )
    if not encoding.startswith("utf"):
        note(
            f"{name} is not UTF-8 and was read as {encoding}. If that is wrong, set data.encoding."
        )
    return encoding


def _legacy_codec(declared: str) -> str | None:
    """Return Python's name for a declared encoding, unless it is unknown or plainly untrue."""
    try:
        "a".encode(declared)
    except (LookupError, UnicodeError):  # such as the placeholder CHARSET in a PO file
        return None
    codec = codecs.lookup(declared).name
    return None if codec.startswith(("utf", "ascii")) else codec


def _without_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Stop at UTF-8 that is damaged or mixed with other text, which `encoding` would garble."""
    for chunk in chunks:
        runs = re.findall(rb"[\x80-\xff]+", chunk)
        in_utf8 = [run for run in runs if _is_utf8(run)]
        if len(in_utf8) > len(runs) / 2:
            chunk.decode("utf-8")  # raises at the damage
        if len(in_utf8) > len(runs) / 5:  # a few are valid UTF-8 by chance
            start = chunk.index(in_utf8[0])
            raise UnicodeDecodeError(encoding, chunk, start, start + 1, "this is UTF-8")
        yield chunk


def _is_utf8(data: bytes, complete: bool = True) -> bool:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data, complete)
    except UnicodeDecodeError:
        return False
    return not text.isascii()


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # refuses codecs such as zlib, which are not encodings of text
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, UnicodeError) as error:
        raise ConfigError(
            f"data.encoding={encoding} is not an encoding. Try utf-8, cp1251, gb18030 or the like."
        ) from error
