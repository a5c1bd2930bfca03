"""Measuring a command for a benchmark (Linux and macOS only), and printing Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

SEQ2SEQ = (sys.executable, "-P", "-m", "seq2seq")  # -P: not the one in the current folder


class Measured(NamedTuple):
    """The time, peak memory and output of a command."""

    seconds: float
    megabytes: float  # peak resident
    output: str


def measure(command: Sequence[object], log: Path, **environment: str) -> Measured:
    """Run `command` to its end, with its output in `log`. Exit if it fails.

    Keyword arguments are added to its `environment`.
    """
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


def table_row(*cells: object) -> str:
    """Return `cells` as a row of a Markdown table."""
    return f"| {' | '.join(map(str, cells))} |"


def table_header(*titles: str) -> str:
    """Return the first two rows of a Markdown table whose columns have these `titles`."""
    rule = ["---"] * len(titles)
    return f"{table_row(*titles)}\n{table_row(*rule)}"
