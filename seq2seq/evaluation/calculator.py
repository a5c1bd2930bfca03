"""What a metric must be able to compute, and the adapter for sacreBLEU's metrics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seq2seq.evaluation import bootstrap

References = list[list[str]]  # one list of sentences for each reference translation


@dataclass(frozen=True)
class Options:
    """How text is compared."""

    tokenize: str  # the name of one of sacreBLEU's tokenisers
    lowercase: bool


class Calculator(ABC):
    """Computes one metric against one set of references.

    A metric is defined by counts for each sentence, and a formula over their sums. Confidence
    intervals, significance tests and scores by length all follow from those two.
    """

    def __init__(self, references: References, options: Options) -> None:
        self.references = references
        self.options = options
        self.notes: list[str] = []  # how this computation departs from the usual one
        self.warnings: list[str] = []  # why its score may mislead

    @abstractmethod
    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        """Return a row of counts, such as [matches, total], for each of `hypotheses`."""

    @abstractmethod
    def score(self, totals: list[float]) -> float:
        """Return the score as a percentage, given the column `totals` of some rows of counts."""

    def words(self, text: str) -> list[str]:
        """Cut `text` at its spaces, in lower case if the options say so."""
        return (text.lower() if self.options.lowercase else text).split()

    def signature(self) -> str:
        """Describe the method. Two scores are comparable only if their signatures are equal."""
        case = "lc" if self.options.lowercase else "mixed"
        resampling = f"bs:{bootstrap.RESAMPLES}|seed:{bootstrap.SEED}"
        return f"nrefs:{len(self.references)}|{resampling}|case:{case}"


class SacreBleuCalculator(Calculator):
    """A metric that sacreBLEU computes. It has no public methods for counts, only private ones."""

    def __init__(self, references: References, options: Options) -> None:
        super().__init__(references, options)
        self.metric = self.build()

    @abstractmethod
    def build(self) -> Any:
        """Return sacreBLEU's metric object, made with `references=`."""

    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        return self.metric._extract_corpus_statistics(hypotheses, None)

    def score(self, totals: list[float]) -> float:
        return float(self.metric._compute_score_from_stats(totals).score)

    def signature(self) -> str:
        signature = self.metric.get_signature()
        signature.update("bs", bootstrap.RESAMPLES)
        signature.update("seed", bootstrap.SEED)
        return str(signature)
