"""Splitting decoded text into lines."""

import re
from collections.abc import Iterable, Iterator

from seq2seq.errors import DataError, NotParallelError

MAX_LINE_LENGTH = 1_000_000  # characters in a line, cell or segment

# After this many characters without a line feed, a carriage return is taken to end each line.
_MIN_CHARACTERS_FOR_CR = 2**16
_BREAKS = re.compile("\r\n|[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """Yield each line of the file `name` as soon as it is complete. `texts` are the file's chunks.

    Lines end at LF, or at CR in a file that has no LF. Nothing else ends a line, because a stray
    U+2028 or CR in one of two aligned files would shift every later pair.
    """
    lines_done = 0
    rest = ""
    ending = None
    for text in texts:
        text = rest + text
        if ending is None and "\n" in text:
            ending = "\n"
        elif ending is None and "\r" in text and len(text) > _MIN_CHARACTERS_FOR_CR:
            ending = "\r"
        lines = text.split(ending or "\n")
        if len(text) > MAX_LINE_LENGTH or "\0" in text:  # much faster than a check of each line
            _check_lines(lines, name, lines_done + 1)
        rest = lines.pop()
        lines_done += len(lines)
        yield from [line.strip("\r\n") for line in lines] if "\r" in text else lines
    if rest:
        yield from rest.removesuffix("\r").split(ending or "\r")


def _check_lines(lines: list[str], name: str, first_number: int) -> None:
    for number, line in enumerate(lines, first_number):
        if len(line) > MAX_LINE_LENGTH:
            raise line_too_long_error(name, number)
        if "\0" in line:
            raise NotParallelError(
                f"{name}, line {number} holds a NUL byte, so it is not text, or not in one "
                "encoding. Save it as UTF-8 text, or set data.encoding."
            )


def line_too_long_error(name: object, line: int) -> DataError:
    """Return the error for a text over `MAX_LINE_LENGTH`, at `line` of the file `name`."""
    return DataError(
        f"{name}, line {line} is longer than {MAX_LINE_LENGTH:,} characters. "
        "Put one sentence or paragraph in each line, cell or segment."
    )


def one_line(text: str) -> str:
    """Return `text` stripped, with a space for each tab and each kind of line break."""
    if text.isprintable():
        return text.strip()
    return _BREAKS.sub(" ", text).replace("\ufeff", "").strip()
