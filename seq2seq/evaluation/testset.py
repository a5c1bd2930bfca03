"""A test set: the sources and references that translations are scored against."""

import hashlib
import json
from dataclasses import dataclass

from seq2seq.corpus import store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.report import DataReport
from seq2seq.runs import Run


@dataclass
class TestSet:
    """Source sentences, if they are known, and one or more reference translations of them."""

    name: str
    sources: list[str] | None
    references: list[list[str]]  # one list of sentences per reference; "" if one is missing
    target: str | None = None  # the language
    synthetic: bool = False

    def __post_init__(self) -> None:
        if self.sources is not None:  # A row without a source is not scored.
            self.references = [
                [text if source else "" for source, text in zip(self.sources, texts, strict=True)]
                for texts in self.references
            ]

    @classmethod
    def of_run(cls, run: Run, split: str = "test") -> "TestSet":
        """Return the `split` that is stored in `run`: "test" or "dev"."""
        report = DataReport.load(run.data)
        test = cls.of_pairs(str(run.data / split), store.read_split(run.data, split))
        further = store.read_references(run.data) if split == "test" else []
        references = [*test.references, *further]
        return cls(test.name, test.sources, references, report.target, report.synthetic)

    @classmethod
    def of_pairs(cls, name: str, pairs: list[Pair]) -> "TestSet":
        """Return the `pairs` as a test set called `name`."""
        return cls(name, [source for source, _ in pairs], [[target for _, target in pairs]])

    @property
    def fingerprint(self) -> str:
        """A hash of the text. Two scores are comparable only if their fingerprints are equal."""
        return hashlib.sha256(json.dumps([self.sources, self.references]).encode()).hexdigest()[:16]
