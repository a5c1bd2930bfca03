"""The data report: what was read, what was kept, and why the rest was not."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from seq2seq import migrations, storage

REPORT_FILE = "report.json"


@dataclass
class CorpusCounts:
    """What became of the pairs of `data.train`, or of one of `data.extra`."""

    name: str
    read: int
    kept: int


@dataclass
class SplitCounts:
    """A dev or test set."""

    pairs: int
    held_out: bool  # whether it was taken out of the training corpus


@dataclass
class VocabularyFacts:
    """The vocabulary that the pairs were encoded with."""

    tokenizer: str
    size: int
    dev_coverage: dict[str, float]  # for each side, the share of its tokens that training has


@dataclass
class MonolingualCounts:
    """What became of the lines of `data.monolingual`."""

    read: int
    kept: int
    dropped: dict[str, int]  # by reason
    interpolation_weight: float = 0.0  # from 0 to 1, how like the dev set they are


@dataclass
class DataReport:
    """`read` is `kept`, plus all that is `dropped`, plus what was held out."""

    source: str
    target: str
    synthetic: bool  # whether it is the built-in sample
    read: int
    kept: int
    dropped: dict[str, int]  # by reason
    examples: dict[str, list[dict[str, Any]]]  # the first few pairs dropped for each reason
    passed_over: dict[str, int]  # rows that are not pairs, by kind
    inventory: list[dict[str, Any]]  # what each file was taken to be, and why
    corpora: list[CorpusCounts]
    dev: SplitCounts
    test: SplitCounts
    max_length: int
    lengths: dict[str, dict[str, int]]  # for each side, percentiles of its length in tokens
    length_for_99_percent: int
    vocabulary: VocabularyFacts
    warnings: list[str]
    augmented: int = 0  # further pairs, which come after those of the corpora
    monolingual: MonolingualCounts | None = None
    files: list[dict[str, str]] = field(default_factory=list)  # each one's role, name and checksum
    fingerprint: str = ""  # of the ids and of the dev and test text
    key: str = ""  # in the cache

    @property
    def has_dictionary(self) -> bool:
        """Whether the last of `corpora` is `data.dictionary`."""
        return any(file["role"] == "dictionary" for file in self.files)

    def as_json(self) -> dict[str, Any]:
        """Return what `prepare format=json` prints."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def save(self, folder: Path) -> None:
        """Write the report into the `folder` of a prepared corpus."""
        storage.write_json(folder / REPORT_FILE, self.as_json())

    @classmethod
    def load(cls, folder: Path) -> "DataReport":
        """Read what `save` wrote into `folder`."""
        with storage.reading_stored(folder / REPORT_FILE):
            stored = migrations.data_report(storage.read_json(folder / REPORT_FILE))
            stored["corpora"] = [CorpusCounts(**corpus) for corpus in stored["corpora"]]
            stored["vocabulary"] = VocabularyFacts(**stored["vocabulary"])
            for split in ("dev", "test"):
                stored[split] = SplitCounts(**stored[split])
            if "monolingual" in stored:
                stored["monolingual"] = MonolingualCounts(**stored["monolingual"])
            return cls(**stored)
