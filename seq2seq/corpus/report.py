"""The data report: what was read, what was kept, and why the rest was not."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from seq2seq import migrations, storage
from seq2seq.text.directions import Direction

REPORT_FILE = "report.json"
PERCENTILES = (50, 90, 95, 99, 100)  # of sentence length


@dataclass
class CorpusCounts:
    """How many pairs were read and kept from `data.train`, or from one corpus of `data.extra`."""

    name: str
    read: int
    kept: int


@dataclass
class SplitCounts:
    """The size and the origin of a dev or test set."""

    pairs: int
    held_out: bool  # whether it was taken out of the training corpus


@dataclass
class VocabularyStatistics:
    """The vocabulary that the pairs were encoded with."""

    tokenizer: str
    size: int
    dev_coverage: dict[str, float]  # for each side, the fraction of dev tokens seen in training


@dataclass
class MonolingualCounts:
    """How many lines of `data.monolingual` were read, kept and dropped."""

    read: int
    kept: int
    dropped: dict[str, int]  # by reason
    interpolation_weight: float = 0.0  # from 0 to 1: how similar the lines are to the dev set


@dataclass
class DataReport:
    """The statistics of a prepared corpus.

    Every pair is accounted for: `read` is the sum of `kept`, the counts in `dropped`, and the pairs
    that were held out for the dev and test sets.
    """

    source: str
    target: str
    synthetic: bool  # whether it is the built-in sample
    read: int
    kept: int
    dropped: dict[str, int]  # by reason
    examples: dict[str, list[dict[str, Any]]]  # the first few pairs dropped for each reason
    passed_over: dict[str, int]  # rows that are not pairs, by kind
    inventory: list[dict[str, Any]]  # each file's role and how it was read
    corpora: list[CorpusCounts]
    dev: SplitCounts
    test: SplitCounts
    max_length: int
    lengths: dict[str, dict[str, int]]  # for each side, percentiles of its length in tokens
    length_for_99_percent: int
    vocabulary: VocabularyStatistics
    warnings: list[str]
    augmented: int = 0  # the number of augmented pairs, which are stored after the corpora
    monolingual: MonolingualCounts | None = None
    files: list[dict[str, str]] = field(default_factory=list)  # each one's role, name and checksum
    fingerprint: str = ""  # a hash of the training ids and of the dev and test text
    key: str = ""  # the name of the corpus's folder in the cache
    # With several directions, this report has their totals, and these are their own by name.
    directions: dict[str, "DataReport"] = field(default_factory=dict)

    @property
    def direction(self) -> Direction:
        """The source and the target language."""
        return Direction(self.source, self.target)

    @property
    def has_dictionary(self) -> bool:
        """Whether the last of `corpora` is `data.dictionary`."""
        return any(file["role"] == "dictionary" for file in self.files)

    def as_json(self) -> dict[str, Any]:
        """Return what `prepare format=json` prints."""
        values = {name: value for name, value in asdict(self).items() if value is not None}
        if values.pop("directions"):
            values["directions"] = {name: part.as_json() for name, part in self.directions.items()}
        return values

    def save(self, folder: Path) -> None:
        """Write the report into the `folder` of a prepared corpus."""
        storage.write_json(folder / REPORT_FILE, self.as_json())

    @classmethod
    def load(cls, folder: Path) -> "DataReport":
        """Load a report that `save` wrote into `folder`."""
        with storage.reading_stored(folder / REPORT_FILE):
            return cls._of_json(migrations.data_report(storage.read_json(folder / REPORT_FILE)))

    @classmethod
    def _of_json(cls, stored: dict[str, Any]) -> "DataReport":
        stored["corpora"] = [CorpusCounts(**corpus) for corpus in stored["corpora"]]
        stored["vocabulary"] = VocabularyStatistics(**stored["vocabulary"])
        for split in ("dev", "test"):
            stored[split] = SplitCounts(**stored[split])
        if "monolingual" in stored:
            stored["monolingual"] = MonolingualCounts(**stored["monolingual"])
        parts = stored.get("directions", {})
        stored["directions"] = {name: cls._of_json(part) for name, part in parts.items()}
        return cls(**stored)
