"""Text to lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from seq2seq.errors import NotParallelError
from seq2seq.readers.decoding import Note, decode
from seq2seq.readers.limits import MAX_LINE, too_long

_CR_EVIDENCE = 2**16  # characters without a line feed, after which CR is taken to end lines
_BREAKS = re.compile("\r\n|[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def one_line(text: str) -> str:
    """Return `text` stripped, with a space for each tab and each kind of line break."""
    if text.isprintable():
        return text.strip()
    return _BREAKS.sub(" ", text).replace("\ufeff", "").strip()


def decode_lines(
    chunks: Iterable[bytes],
    name: str,
    encoding: str | None,
    note: Note,
    declared: str | None = None,
) -> Iterator[str]:
    """Yield each line as soon as it is complete.

    Lines end at LF, or at CR in a file that has no LF. Nothing else ends one, because a stray
    U+2028 or CR in one of two aligned files would shift every later pair.

    Args:
        chunks: The bytes.
        name: What to call the input in messages.
        encoding: The user's choice, or None to detect it.
        note: Called with a warning when the encoding is a guess.
        declared: The encoding that the file itself states.
    """
    return chain.from_iterable(_blocks(decode(chunks, name, encoding, note, declared), name))


def _blocks(texts: Iterable[str], name: str) -> Iterator[list[str]]:
    """Yield the lines that each text completes. Checking whole blocks is much the faster way."""
    lines_done = 0
    rest = ""
    ending = None
    for text in texts:
        text = rest + text
        if ending is None and "\n" in text:
            ending = "\n"
        elif ending is None and "\r" in text and len(text) > _CR_EVIDENCE:
            ending = "\r"
        lines = text.split(ending or "\n")
        if len(text) > MAX_LINE or "\0" in text:
            _check(lines, name, lines_done + 1)
        rest = lines.pop()
        if "\r" in text:
            lines = [line.strip("\r\n") for line in lines]
        lines_done += len(lines)
        yield lines
    if rest:
        yield rest.removesuffix("\r").split(ending or "\r")


def _check(lines: list[str], name: str, first_number: int) -> None:
    for number, line in enumerate(lines, first_number):
        if len(line) > MAX_LINE:
            raise too_long(name, number)
        if "\0" in line:
            raise NotParallelError(
                f"{name}, line {number} holds a NUL byte, so it is not text, or not in one "
                "encoding. Save it as UTF-8 text, or set data.encoding."
            )
