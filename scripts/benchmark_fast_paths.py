"""Time the fast paths of a CPU, each with and without it, in turns.

Training is timed on the settings given, such as data=multi30k. Translation is timed with RUN, on
its test set. A fast path that shows no gain here should be deleted.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from measuring import table_header, table_row

import seq2seq
from seq2seq.corpus.store import read_split
from seq2seq.runs import Run

# For each fast path, the name that applies it, and a replacement that turns it off.
IN_TRAINING: dict[str, tuple[str, Any]] = {
    "bf16 products": ("training.runtime.precision.cpu_has_bf16", lambda: False),
    "two threads": ("training.runtime.speed_ups.can_halve_batches", lambda *_: False),
}
IN_TRANSLATION: dict[str, tuple[str, Any]] = {
    "the shortcut for plain sentences": (
        "extras.typed_text.segments.Segmenter.shortcut",
        lambda *_: None,
    ),
}


def print_rows(paths: dict[str, tuple[str, Any]], seconds: Callable[[], float], turns: int) -> None:
    """Print the median `seconds` with all fast paths, and without each of `paths`."""
    times: dict[str | None, list[float]] = {name: [] for name in (None, *paths)}
    for _ in range(turns):
        for name, found in times.items():
            with patch(f"seq2seq.{paths[name][0]}", paths[name][1]) if name else nullcontext():
                found.append(seconds())
    usual = median(times[None])
    for name in paths:
        without = median(times[name])
        print(
            table_row(name, f"{usual:.2f}", f"{without:.2f}", f"{without / usual:.2f}"), flush=True
        )


def main() -> None:
    """Print a row for each fast path."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("settings", nargs="*", help="of `seq2seq train`, with a budget of steps")
    options = parser.parse_args()
    translator = seq2seq.Translator.load(options.run, "cpu")
    sources = [source for source, _ in read_split(Run(options.run).data, "test")][:1000]

    def translating() -> float:
        started = time.perf_counter()
        translator.translate(sources)
        return time.perf_counter() - started

    def training() -> float:
        with TemporaryDirectory() as folder:
            result = seq2seq.train(*options.settings, run=Path(folder, "run"), quiet=True)
        assert result
        spent = result.scores["training"]
        return float(spent["seconds"] - spent["validation_seconds"] - spent["saving_seconds"])

    print(table_header("fast path", "with, s", "without, s", "ratio"))
    print_rows(IN_TRANSLATION, translating, turns=9)
    if options.settings:
        print_rows(IN_TRAINING, training, turns=2)


if __name__ == "__main__":
    main()
