"""Reading lines as they arrive, and detecting text that a PowerShell pipe has corrupted."""

import logging
import os
import queue
import re
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from seq2seq.errors import DataError

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_WAIT_SECONDS = 0.02  # how long to wait for another line before yielding a partial chunk
_ON_WINDOWS = sys.platform == "win32"
_LOST_LETTERS = re.compile(
    r"""(?<![^\s'"(]) [A-Za-z?]* \? [a-z]+ (?=[?.,!]*(?:\s|$))  # d?j?, but not a.org/b?c=d
    | ^\?{2,}\ \?{2,} | ^\?{4,}  # a line in another script
    """,
    re.VERBOSE,
)
_USE_UTF8 = "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new()"


def read_in_chunks(items: Iterable[Item], chunk_size: int) -> Iterator[list[Item]]:
    """Group items into chunks: full ones from a file, and single lines from a person typing.

    Args:
        items: Read in another thread, since reading may block.
    """
    waiting: queue.Queue[Item | Exception] = queue.Queue(2 * chunk_size)

    def read() -> None:
        try:
            for item in items:
                waiting.put(item)
            waiting.put(StopIteration())
        except Exception as error:  # raised again below, after the items before it
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        chunk: list[Item] = []
        with suppress(queue.Empty):
            while len(chunk) < chunk_size:
                item = waiting.get(timeout=_WAIT_SECONDS if chunk else None)
                if isinstance(item, Exception):
                    yield chunk
                    if isinstance(item, StopIteration):
                        return
                    raise item
                chunk.append(item)
        yield chunk


def checked_standard_input(lines: Iterable[str], encoding: str | None) -> Iterator[str]:
    """Yield `lines` from standard input, but raise an error at one that a pipe has corrupted.

    Windows PowerShell 5.1 sends each non-ASCII character as `?`. The check ends as soon as a
    non-ASCII character arrives intact, and is skipped if the user has named an `encoding`.
    """
    is_suspect = _ON_WINDOWS and encoding is None and _is_pipe(0)
    for number, line in enumerate(lines, 1):
        is_suspect = is_suspect and line.isascii()
        if is_suspect and (found := _LOST_LETTERS.search(line)):
            raise DataError(
                f"Standard input, line {number} has {found[0]!r}: PowerShell's pipe turns letters "
                f"outside ASCII into ?. Name a file with input=, or first run: {_USE_UTF8}\n"
                "If the text is as you meant it, add data.encoding=utf-8."
            )
        yield line


def warn_of_garbled_output() -> None:
    """Warn if PowerShell will decode the piped output in a code page other than UTF-8."""
    code_page = os.device_encoding(2)  # None unless standard error is a console
    if _ON_WINDOWS and _is_pipe(1) and code_page not in (None, "cp65001", "utf-8"):
        log.warning(
            f"The output is UTF-8, and PowerShell would read it as {code_page}. Name a file with "
            f"output=, or first run: {_USE_UTF8}"
        )


def _is_pipe(descriptor: int) -> bool:
    return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
