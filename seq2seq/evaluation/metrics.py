"""The metrics, and their table.

Validation, `evaluate`, `compare` and the reports all read `METRICS`. To add a metric, write its
calculator in this file and give it a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF, TER

from seq2seq.evaluation import bootstrap

CHINESE_OR_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}"
# Unicode's line-breaking class SA covers Thai, Lao, Khmer, Burmese and the Tai scripts.
OTHER_UNSPACED = r"\p{Line_Break=SA}\p{Tibetan}\p{Yi}\p{Javanese}\p{Balinese}"
_BY_CHARACTER = "{} is over characters, since this script has no spaces between words."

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
        # A sentence may be blank in some references, but never in all. A blank is replaced by
        # another reference of the same sentence, which does not change the best match.
        firsts = [next(filter(None, row)) for row in zip(*references, strict=True)]
        self.references = [
            [text or first for text, first in zip(texts, firsts, strict=True)]
            for texts in references
        ]
        self.options = options
        self.notes: list[str] = []  # how this computation differs from the standard one
        self.warnings: list[str] = []  # why its score may mislead

    @abstractmethod
    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        """Return a row of counts, such as [matches, total], for each of `hypotheses`."""

    @abstractmethod
    def score(self, totals: list[float]) -> float:
        """Return the score as a percentage, given the column `totals` of some rows of counts."""

    def words(self, text: str) -> list[str]:
        """Split `text` at whitespace, in lower case if the options say so."""
        return (text.lower() if self.options.lowercase else text).split()

    def signature(self) -> str:
        """Describe the method. Two scores are comparable only if their signatures are equal."""
        case = "lc" if self.options.lowercase else "mixed"
        resampling = f"bs:{bootstrap.RESAMPLES}|seed:{bootstrap.SEED}"
        return f"nrefs:{len(self.references)}|{resampling}|case:{case}"


class SacreBleuCalculator(Calculator):
    """A metric that sacreBLEU computes. Its counts are available only through private methods."""

    def __init__(self, references: References, options: Options) -> None:
        super().__init__(references, options)
        # To sacreBLEU, an empty string would be a reference of length 0.
        self.metric = self.build([[text or None for text in texts] for texts in references])

    @abstractmethod
    def build(self, references: list[list[str | None]]) -> Any:
        """Return sacreBLEU's metric object for these `references`."""

    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        return self.metric._extract_corpus_statistics(hypotheses, None)

    def score(self, totals: list[float]) -> float:
        return float(self.metric._compute_score_from_stats(totals).score)

    def signature(self) -> str:
        signature = self.metric.get_signature()
        signature.update("bs", bootstrap.RESAMPLES)
        signature.update("seed", bootstrap.SEED)
        return str(signature)


class Bleu(SacreBleuCalculator):
    """BLEU (Papineni et al., 2002)."""

    def build(self, references: list[list[str | None]]) -> Any:
        bleu = BLEU(
            lowercase=self.options.lowercase,
            tokenize=self.options.tokenize,
            force=True,  # `evaluate` warns about tokenised text, so sacreBLEU need not.
            references=references,
        )
        lengths = [len(bleu.tokenizer(text).split()) for text in self.references[0]]
        if sum(length < 4 for length in lengths) > len(lengths) / 2:
            self.warnings.append(
                "Most references are shorter than the four tokens that BLEU matches, so BLEU means "
                "little. Go by chrF; for a language without spaces, set evaluate.tokenize=char."
            )
        return bleu

    @staticmethod
    def length_ratio(totals: list[float]) -> float:
        """Return the length of the translations divided by that of the references, in tokens."""
        hypothesis_length, reference_length, *_ = totals
        return hypothesis_length / max(reference_length, 1)


class Chrf(SacreBleuCalculator):
    """The F-score of character n-grams (Popović, 2015)."""

    def build(self, references: list[list[str | None]]) -> Any:
        return CHRF(lowercase=self.options.lowercase, references=references)


class ChrfPlusPlus(SacreBleuCalculator):
    """chrF with word unigrams and bigrams as well (Popović, 2017)."""

    def build(self, references: list[list[str | None]]) -> Any:
        return CHRF(word_order=2, lowercase=self.options.lowercase, references=references)


class Ter(SacreBleuCalculator):
    """Translation edit rate (Snover et al., 2006).

    TER counts edits of words. In a script without spaces a whole sentence would be one word, so
    there it counts edits of characters. sacreBLEU can split only Chinese and Japanese by itself.
    """

    def build(self, references: list[list[str | None]]) -> Any:
        asian_support = self.options.tokenize in ("zh", "char", "ja-mecab")
        unsplit_scripts = OTHER_UNSPACED
        if not asian_support:
            unsplit_scripts += CHINESE_OR_JAPANESE
        self._by_character = is_mostly_in(unsplit_scripts, self.references[0])
        if not self._by_character:
            return TER(normalized=asian_support, asian_support=asian_support, references=references)
        self.notes.append(_BY_CHARACTER.format("TER"))
        ter = TER(references=[[text and " ".join(text) for text in texts] for texts in references])
        ter.tokenizer_signature = "char"
        return ter

    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        return super().statistics(_spaced_out(hypotheses) if self._by_character else hypotheses)


class WordErrorRate(Calculator):
    """The word error rate: the edit distance to the nearest reference, divided by its length.

    Words are separated by whitespace. In a script without spaces, each character counts as a word.
    """

    def __init__(self, references: References, options: Options) -> None:
        super().__init__(references, options)
        self._by_character = is_mostly_in(CHINESE_OR_JAPANESE + OTHER_UNSPACED, self.references[0])
        if self._by_character:
            self.notes.append(_BY_CHARACTER.format("WER"))

    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        sides = [hypotheses, *self.references]
        if self._by_character:
            sides = [_spaced_out(texts) for texts in sides]
        rows = zip(*(map(self.words, texts) for texts in sides), strict=True)
        return [
            min((_edit_distance(hypothesis, words), len(words)) for words in references)
            for hypothesis, *references in rows
        ]

    def score(self, totals: list[float]) -> float:
        edits, words = totals
        return 100 * edits / max(words, 1)


class ExactMatch(Calculator):
    """The percentage of translations that equal a reference, ignoring differences in whitespace."""

    def statistics(self, hypotheses: list[str]) -> Sequence[Sequence[float]]:
        rows = zip(hypotheses, *self.references, strict=True)
        return [
            [self.words(hypothesis) in map(self.words, references), 1]
            for hypothesis, *references in rows
        ]

    def score(self, totals: list[float]) -> float:
        matches, sentences = totals
        return 100 * matches / sentences


def _edit_distance(first: list[str], second: list[str]) -> int:
    """Return the Levenshtein distance. Each row of the dynamic programme is vectorised."""
    columns = np.arange(len(second) + 1)
    words = np.array(second, dtype=object)
    row = columns
    for word in first:
        without_insertion = np.minimum(row[1:] + 1, row[:-1] + (words != word))
        row = np.concatenate([row[:1] + 1, without_insertion])
        row = np.minimum.accumulate(row - columns) + columns
    return int(row[-1])


def is_mostly_in(scripts: str, texts: list[str]) -> bool:
    """Return whether most letters of `texts` are in `scripts`, a regex character class."""
    letters = regex.sub(r"\P{L}+", "", "".join(texts))
    return len(regex.sub(f"[^{scripts}]+", "", letters)) > len(letters) / 2


def _spaced_out(texts: list[str]) -> list[str]:
    return [" ".join(text) for text in texts]


@dataclass(frozen=True)
class Metric:
    """One row of `METRICS`."""

    label: str
    calculator: Callable[[References, Options], Calculator]
    higher_is_better: bool = True
    by_default: bool = True  # If False, a test set is scored by it only if evaluate.metrics has it.
    in_validation: bool = False  # If False, validation computes it only if it is train.metric.

    def merit(self, score: float) -> float:
        """Return `score` on a scale where higher is better and 100 is perfect."""
        return score if self.higher_is_better else 100 - score


METRICS = {
    "bleu": Metric("BLEU", Bleu, in_validation=True),
    "chrf": Metric("chrF", Chrf),
    "chrf++": Metric("chrF++", ChrfPlusPlus, by_default=False),
    "ter": Metric("TER", Ter, higher_is_better=False, by_default=False),
    "wer": Metric("WER", WordErrorRate, higher_is_better=False, by_default=False),
    "exact": Metric("Exact", ExactMatch, by_default=False),
}
MAIN_METRIC = "bleu"  # every dev and test set is scored by it
SENTENCE_METRIC = "chrf"  # ranks single translations, for which BLEU is too coarse


def metrics_in(scores: Mapping[str, Any]) -> dict[str, Metric]:
    """Return the entries of `METRICS` that `scores` has a value for."""
    return {name: metric for name, metric in METRICS.items() if scores.get(name) is not None}


def leading_metric(scores: Mapping[str, Any]) -> str:
    """Return the name of the main metric, or of the first one in `scores` if they lack it."""
    return MAIN_METRIC if MAIN_METRIC in scores else next(iter(metrics_in(scores)))


def signature_key(name: str) -> str:
    """Return the key that holds the signature of the metric `name` in stored and printed scores."""
    return "signature" if name == "bleu" else f"{name}_signature"
