"""Text to lines."""

import re
from collections.abc import Iterable, Iterator

from seq2seq.errors import DataError, NotParallelError

MAX_LINE = 1_000_000  # characters in a line, cell or segment

_CR_EVIDENCE = 2**16  # characters without a line feed, after which CR is taken to end lines
_BREAKS = re.compile("\r\n|[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """Yield each line of the file `name` as soon as one of its `texts` completes it.

    Lines end at LF, or at CR in a file that has no LF. Nothing else ends one, because a stray
    U+2028 or CR in one of two aligned files would shift every later pair.
    """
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
        if len(text) > MAX_LINE or "\0" in text:  # much faster than a check of each line
            _check(lines, name, lines_done + 1)
        rest = lines.pop()
        lines_done += len(lines)
        yield from [line.strip("\r\n") for line in lines] if "\r" in text else lines
    if rest:
        yield from rest.removesuffix("\r").split(ending or "\r")


def _check(lines: list[str], name: str, first_number: int) -> None:
    for number, line in enumerate(lines, first_number):
        if len(line) > MAX_LINE:
            raise too_long(name, number)
        if "\0" in line:
            raise NotParallelError(
                f"{name}, line {number} holds a NUL byte, so it is not text, or not in one "
                "encoding. Save it as UTF-8 text, or set data.encoding."
            )


def too_long(name: object, line: int) -> DataError:
    """Return the error for a text over the limit, on `line` of the file `name`."""
    return DataError(
        f"{name}, line {line} is longer than {MAX_LINE:,} characters. "
        "Put one sentence or paragraph in each line, cell or segment."
    )


def one_line(text: str) -> str:
    """Return `text` stripped, with a space for each tab and each kind of line break."""
    if text.isprintable():
        return text.strip()
    return _BREAKS.sub(" ", text).replace("\ufeff", "").strip()
