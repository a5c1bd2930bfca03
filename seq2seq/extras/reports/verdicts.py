"""Whether one setting is better than another, and on which sentences and words."""

import statistics
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from seq2seq import storage
from seq2seq.evaluation import bootstrap
from seq2seq.evaluation.evaluate import seen_rows
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, SENTENCE_METRIC, signature_key
from seq2seq.evaluation.scoring import Measurement, Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.readers.evaluation_sets import read_hypotheses
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.text.lexicon import lexicon_words
from seq2seq.text.normalization import normalize

ONE_SEED = "cannot tell from one seed"
TRAINED_ON_TEST = "no verdict: the test set was trained on"
_MIN_UNSEEN_SENTENCES = 20  # the bootstrap overstates its confidence on fewer
_SIGNIFICANCE_LEVEL = 0.05
_MIN_SHOWN_P = 0.001  # A thousand bootstrap resamples cannot resolve a smaller p-value.
# How many sentences and words are listed as having gained most, and as having lost most.
_MAX_SENTENCES = 5
_MAX_WORDS = 10


class Judge:
    """Scores systems on one test set in one way, and tests their differences.

    A system is named by its path: that of a run, or of a file of translations. A setting is the
    list of its seeds' runs, or one such file.

    Args:
        runs: Finished runs that have the same test set and normal form.
        settings: How to score. Stored scores are not used, since they may have had other settings.

    Attributes:
        seen: The test sentences that any of `runs` was trained on. Verdicts ignore them.
    """

    def __init__(self, runs: list[Run], settings: EvaluateConfig) -> None:
        self.runs = {str(run.path): run for run in runs}
        self.test = TestSet.of_run(runs[0])
        self._form = runs[0].config().normalize.form
        self.scorer = Scorer(settings, self.test.target, self._form)
        # These are cached because the baseline is compared with every other setting.
        self.translations = cache(self._read)
        self.measured = cache(self._measure)
        self._sentence_scores = cache(self._score_sentences)
        assert self.test.sources is not None
        scored_rows = set(self.measured(str(runs[0].path), MAIN_METRIC).rows)
        self.seen = seen_rows(self.test.sources, runs, self._form) & scored_rows
        self.unseen_count = len(scored_rows - self.seen)

    def scores(self, system: str) -> dict[str, Any]:
        """Return the test scores of `system`, and those on unseen sentences if some were seen."""
        scores: dict[str, Any] = {}
        for name in self.scorer.names:
            measurement = self.measured(system, name)
            interval = measurement.interval()
            scores[name] = measurement.score()
            scores[f"{name}_interval"] = interval and list(interval)
            scores[signature_key(name)] = measurement.calculator.signature()
            if self.seen and self.unseen_count:
                scores[f"unseen_{name}"] = measurement.without(self.seen).score()
        return scores

    def _read(self, system: str) -> list[str]:
        if system in self.runs:
            return storage.read_lines(self.runs[system].translations)
        return read_hypotheses(self.test, system, encoding=None)

    def _measure(self, system: str, name: str) -> Measurement:
        return self.scorer.measure(name, self.translations(system), self.test.references)

    def _score_sentences(self, system: str) -> dict[int, float]:
        measurement = self.measured(system, SENTENCE_METRIC).without(self.seen)
        return measurement.sentence_scores()

    def verdict(self, baseline: list[str], other: list[str], name: str) -> dict[str, Any]:
        """Return the difference of `other` from `baseline` by the metric `name`, and a verdict."""
        if self.seen and self.unseen_count < _MIN_UNSEEN_SENTENCES:
            return {"verdict": TRAINED_ON_TEST}
        first, second = (
            [self.measured(system, name).without(self.seen) for system in side]
            for side in (baseline, other)
        )
        before, after = (
            statistics.mean(system.score() for system in side) for side in (first, second)
        )
        found: dict[str, Any] = {"metric": name, "difference": after - before}
        found |= self._changes(baseline, other)
        seeds = [len(side) for side in (baseline, other) if side[0] in self.runs]
        if len(seeds) == 2 and min(seeds) == 1:
            return found | {"verdict": ONE_SEED}
        # A file has no seed, so only the test set's noise counts.
        if len(first) == len(second) == 1:
            p_value = first[0].p_value(second[0])
        else:
            p_value = bootstrap.p_value_over_seeds(
                [measurement.statistics for measurement in first],
                [measurement.statistics for measurement in second],
                first[0].calculator.score,
            )
        metric = METRICS[name]
        by = "" if name == MAIN_METRIC else f" by {metric.label}"
        if p_value >= _SIGNIFICANCE_LEVEL:
            return found | {"p_value": p_value, "verdict": f"no clear difference{by}"}
        direction = "better" if metric.merit(after) > metric.merit(before) else "worse"
        shown = f"p<{_MIN_SHOWN_P}" if round(p_value, 4) < _MIN_SHOWN_P else f"p={p_value:.3f}"
        return found | {"p_value": p_value, "verdict": f"{direction}{by}, {shown}"}

    def _changes(self, baseline: list[str], other: list[str]) -> dict[str, Any]:
        """Return the words and sentences where `other` gained and lost most against `baseline`.

        As in compare-mt (Neubig et al., 2019), but averaged over the seeds.
        """
        before, after = self._matched_words(baseline), self._matched_words(other)
        by_word = {word: after.get(word, 0) - before.get(word, 0) for word in before | after}
        first, second = self._typical_translations(baseline), self._typical_translations(other)
        by_sentence = {row: second[row][0] - first[row][0] for row in first}
        assert self.test.sources is not None
        return {
            direction: {
                "words": [
                    {"word": word, "change": by_word[word]}
                    for word in _largest(by_word, sign, _MAX_WORDS)
                ],
                "sentences": [
                    {
                        "source": self.test.sources[row],
                        "reference": self._reference(row),
                        "baseline": first[row][1],
                        "translation": second[row][1],
                        "change": by_sentence[row],
                    }
                    for row in _largest(by_sentence, sign, _MAX_SENTENCES)
                ],
            }
            for direction, sign in (("gained", 1), ("lost", -1))
        }

    def _reference(self, row: int) -> str:
        return next(filter(None, (reference[row] for reference in self.test.references)), "")

    def _matched_words(self, systems: list[str]) -> dict[str, float]:
        """Return each word's correct uses minus its incorrect uses, averaged over `systems`.

        A use is correct if a reference of that sentence has the word.
        """
        total: Counter[str] = Counter()
        for row in self._sentence_scores(systems[0]):
            expected: Counter[str] = Counter()
            for reference in self.test.references:
                expected |= self._words(reference[row])
            for system in systems:
                written = self._words(self.translations(system)[row])
                total.update(written & expected)
                total.subtract(written - expected)
        return {word: count / len(systems) for word, count in total.items()}

    def _words(self, text: str) -> Counter[str]:
        return Counter(lexicon_words(normalize(text, self._form)))

    def _typical_translations(self, systems: list[str]) -> dict[int, tuple[float, str]]:
        """Return each sentence's mean score over `systems`, and the translation nearest to it."""
        merit = METRICS[SENTENCE_METRIC].merit
        typical = {}
        for row in self._sentence_scores(systems[0]):
            merits = {system: merit(self._sentence_scores(system)[row]) for system in systems}
            mean = statistics.fmean(merits.values())
            _, nearest = min((abs(value - mean), system) for system, value in merits.items())
            typical[row] = (mean, self.translations(nearest)[row])
        return typical


def _largest(changes: Mapping[Any, float], sign: int, count: int) -> list[Any]:
    """Return the keys of the `count` largest `changes` that have this `sign`, largest first."""
    keys = [key for key, change in changes.items() if sign * change > 1e-9]
    return sorted(keys, key=lambda key: (-sign * changes[key], key))[:count]
