"""Measuring the time that counts towards `train.max_minutes`."""

import ctypes
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_resumed_at = -math.inf  # when the process last continued after being suspended


class Stopwatch:
    """Measures elapsed time, including waits for a disk or a device.

    Time in which the machine sleeps is left out. Within `noticing_suspension`, so is time in which
    the process is suspended.
    """

    def __init__(self) -> None:
        self._wall = _awake_seconds()
        self._processor = time.process_time()

    def lap(self) -> float:
        """Return the seconds since the last lap, or since the start."""
        wall = _awake_seconds() - self._wall
        processor = time.process_time() - self._processor
        was_suspended = _resumed_at > self._wall
        self._wall += wall
        self._processor += processor
        # A process cannot tell how long it was suspended, so such a lap counts its processor time.
        return min(wall, processor) if was_suspended else wall


@contextmanager
def noticing_suspension() -> Iterator[None]:
    """Tell the stopwatches whenever the process continues after Ctrl-Z or SIGSTOP."""
    global _resumed_at
    # Windows has no SIGCONT, and only the main thread may handle signals.
    if not hasattr(signal, "SIGCONT") or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGCONT, _record_resumption)
    try:
        yield
    finally:
        signal.signal(signal.SIGCONT, previous_handler or signal.SIG_DFL)
        _resumed_at = -math.inf


def _record_resumption(number: int, frame: object) -> None:
    global _resumed_at
    _resumed_at = _awake_seconds()


def _awake_seconds() -> float:
    """Read a clock that stops while the machine sleeps. On Windows, `time.monotonic` does not."""
    if sys.platform == "win32":
        ticks = ctypes.c_uint64()  # of 100 nanoseconds
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 1e7
    return time.monotonic()
