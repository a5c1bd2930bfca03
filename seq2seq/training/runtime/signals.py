"""Deferring Ctrl-C, SIGTERM and SIGHUP, so that the loop can finish its step and save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving. The message says how to resume."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number
        self.exit_code = 128 + number

    def _render_traceback_(self) -> list[str]:
        """Return the lines that a notebook shows in place of a traceback."""
        return [f"{self}\nOr run this cell again."]


@dataclass
class Signals:
    """Records the signal that has arrived while signals are deferred."""

    received: int = 0  # the number of the last signal, or 0


@contextmanager
def deferred() -> Iterator[Signals]:
    """Record the signals that ask a process to end, instead of acting on them."""
    signals = Signals()

    def receive(number: int, _: object) -> None:
        signals.received = number

    # Only the main thread may handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no SIGHUP, and under `nohup` SIGHUP must stay ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, receive) for number in numbers if is_main}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
