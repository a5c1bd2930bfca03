"""Reading lines as they arrive."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")

_WAIT_SECONDS = 0.02  # for a further line, before the lines already read are answered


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
