"""Running a command for a benchmark: its time and its peak memory. Linux and macOS only."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

SEQ2SEQ = (sys.executable, "-m", "seq2seq")


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # peak resident
    output: str


def measure(command: Sequence[object], log: Path, **environment: str) -> Measured:
    """Run `command` to its end, with its output in `log`. Exit if it fails."""
    log.parent.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    with log.open("wb") as file:
        words = list(map(str, command))
        process = subprocess.Popen(words, stdout=file, stderr=file, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed. Its output is in {log}.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(time.monotonic() - started, megabytes, log.read_text("utf-8", "replace"))
