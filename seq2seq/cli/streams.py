"""Lines in as they come, and lines out as they are ready."""

import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeVar

from seq2seq import storage
from seq2seq.errors import ConfigError

Item = TypeVar("Item")

_PATIENCE = 0.02  # seconds to wait for a further line before answering those at hand


def as_they_come(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    """Chunks of up to `most` items: full ones from a file, single lines from a person typing."""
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
                item = waiting.get(timeout=_PATIENCE if chunk else None)
                if isinstance(item, Exception):
                    yield chunk
                    if isinstance(item, StopIteration):
                        return
                    raise item
                chunk.append(item)
        yield chunk


@contextmanager
def output_to(path: str | None, inputs: Iterable[object] = ()) -> Iterator[TextIO]:
    """Standard output, or a file that replaces any old one only once it is complete."""
    if path in (None, "-"):
        with storage.writing(Path("standard output")):
            yield sys.stdout
        return
    target = Path(str(path))
    for other in (Path(name) for name in inputs if isinstance(name, str)):
        if target.is_file() and other.is_file() and target.samefile(other):
            raise ConfigError(
                f"output={path} is also an input, and would be lost. Name another file."
            )
    if target.exists() and not target.is_file():  # a pipe or a device
        with storage.writing(target), target.open("w", encoding="utf-8", newline="\n") as file:
            yield file
        return
    with (
        storage.replacing(target.resolve()) as scratch,
        scratch.open("w", encoding="utf-8", newline="\n") as file,
    ):
        yield file
