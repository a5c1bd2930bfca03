"""The translation half of `benchmark.py`: several systems, timed in turns on the same sentences."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from measuring import measure, table_header, table_row

from seq2seq import storage

_ROUNDS = 5
_TIMER = Path(__file__).with_name("time_translation.py")


class Timing(NamedTuple):
    """One system's turn. Times are in seconds, and None where they are not measured."""

    translations: list[str]
    seconds: float  # for all sentences
    single: float | None = None  # the median for one sentence alone
    start: float | None = None  # for the command that translates one line, from start to end


@dataclass
class System:
    """A model that `time_translation.py` can load, with the Python that runs it."""

    kind: str  # seq2seq or ctranslate2
    model: Path
    python: str
    environment: dict[str, str] = field(default_factory=dict)

    def time(self, sources: Path, device: str, threads: int) -> Timing:
        """Translate the file `sources` on `device` with so many `threads`, in a new process."""
        log = sources.with_name("timing.log")
        command = [self.python, _TIMER, self.kind, self.model, sources, device]
        environment = self.environment | {"OMP_NUM_THREADS": str(threads)}
        figures = json.loads(measure(command, log, **environment).output.splitlines()[-1])
        if self.kind != "seq2seq":
            return Timing(**figures)
        line = sources.with_name("one-line.txt")
        storage.write_lines(line, storage.read_lines(sources)[:1])
        words = ["translate", f"run={self.model}", f"input={line}", f"device={device}"]
        started = measure([self.python, "-P", "-m", "seq2seq", *words], log, **environment)
        return Timing(**figures, start=started.seconds)


def speed_table(timers: dict[str, Callable[[], Timing]], bleu: Callable[[list[str]], float]) -> str:
    """Return a Markdown table of each system's `bleu`, and the medians of its `timers`' figures.

    The systems take turns, because the speed of a machine drifts.
    """
    rounds = [{name: time() for name, time in timers.items()} for _ in range(_ROUNDS)]
    titles = ("BLEU", "1,000 sentences, s", "one sentence, ms", "start to first translation, s")
    rows = [table_header("", *titles)]
    for name in timers:
        turns = [times[name] for times in rounds]
        translations = turns[0].translations
        cells = [
            f"{bleu(translations):.1f}",
            _median([turn.seconds for turn in turns], 1000 / len(translations), ".2f"),
            _median([turn.single for turn in turns], 1000, ".1f"),
            _median([turn.start for turn in turns], 1, ".2f"),
        ]
        rows.append(table_row(name, *cells))
    return "\n".join(rows)


def _median(values: list[float | None], scale: float, layout: str) -> str:
    measured = [value for value in values if value is not None]
    return format(scale * statistics.median(measured), layout) if measured else ""
