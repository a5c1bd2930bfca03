"""Reading lines as they arrive, and writing results to a file or a stream."""

import os
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeVar

from seq2seq import storage

Item = TypeVar("Item")

_WAIT_SECONDS = 0.02  # for a further line, before the lines already read are answered
_MAX_LINKS = 40  # the most symbolic links that Linux follows in one path


def as_they_come(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    """Group items into chunks: full ones from a file, and single lines from a person typing.

    Args:
        items: Read in another thread, since reading may block.
        most: The size of a full chunk.
    """
    waiting: queue.Queue[Item | Exception] = queue.Queue(2 * most)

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
            while len(chunk) < most:
                item = waiting.get(timeout=_WAIT_SECONDS if chunk else None)
                if isinstance(item, Exception):
                    yield chunk
                    if isinstance(item, StopIteration):
                        return
                    raise item
                chunk.append(item)
        yield chunk


@contextmanager
def output_to(output: str | None) -> Iterator[TextIO]:
    """Open `output`, which has passed `check_output`. None and `-` mean standard output.

    A file replaces any old one only once it is complete.
    """
    if output is None or output == "-":
        with storage.writing(Path("standard output")):
            yield sys.stdout
        return
    path = Path(output)
    descriptor = descriptor_named(output)
    if descriptor is not None:
        # Opening /dev/stdout anew would empty the file behind `>>log`. A duplicate appends to it.
        with storage.writing(path), _open(os.dup(descriptor)) as file:
            yield file
    elif path.exists() and not path.is_file():  # a pipe or a device
        with storage.writing(path), _open(path) as file:
            yield file
    else:
        with storage.replacing(path.resolve()) as scratch, _open(scratch) as file:
            yield file


def descriptor_named(output: str) -> int | None:
    """Return the file descriptor that an `output` such as /dev/stdout or /dev/fd/3 stands for."""
    descriptors = os.path.realpath("/dev/fd")
    path = Path(output)
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None


def _open(file: Path | int) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="\n")  # noqa: PTH123
