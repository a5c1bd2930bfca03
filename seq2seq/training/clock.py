"""The clock of a time budget. It stands still while the process is suspended or the machine sleeps.

Neither can be caught as it happens. So a thread reads the system's clock four times a second, and
a much longer gap between two readings is not counted.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TICK = 0.25  # seconds
_LONGEST_GAP = 1.0


class _Clock:
    def __init__(self) -> None:
        self.tickers = 0
        self._lock = threading.Lock()
        self._seconds = 0.0
        self._last_reading = time.monotonic()

    def read(self) -> float:
        with self._lock:
            reading = time.monotonic()
            longest = _LONGEST_GAP if self.tickers else math.inf
            self._seconds += min(reading - self._last_reading, longest)
            self._last_reading = reading
            return self._seconds


_clock = _Clock()


def now() -> float:
    """Return seconds since some fixed moment. Inside `running`, suspended time is left out."""
    return _clock.read()


@contextmanager
def running() -> Iterator[None]:
    """Watch for suspended time."""
    done = threading.Event()

    def tick() -> None:
        while not done.wait(_TICK):
            now()

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    _clock.tickers += 1
    try:
        yield
    finally:
        _clock.tickers -= 1
        done.set()
        ticker.join()
