"""Deferring Ctrl-C and SIGTERM, so that the loop can finish its step and save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving. The message says how to go on."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + number


@dataclass
class Signals:
    """What has arrived while signals were deferred."""

    received: int = 0  # the number of the last signal, or 0


@contextmanager
def deferred() -> Iterator[Signals]:
    """Record SIGINT and SIGTERM instead of acting on them."""
    signals = Signals()

    def receive(number: int, _: object) -> None:
        signals.received = number

    # Only the main thread may handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
