"""Choosing the search settings on the dev set, at the end of a run.

A model with little data writes too little, since every further token costs probability. A higher
length penalty corrects that, but only if pruning does not drop the longer hypotheses first.
"""

import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from seq2seq.evaluation.metrics import METRICS
from seq2seq.evaluation.scoring import Criterion, Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.settings.schema import Config
from seq2seq.translation.translator import Translator

log = logging.getLogger(__name__)

TUNED_KEYS = ("search.length_penalty", "search.prune", "search.mbr")
_DEV_CHARACTERS = 50_000  # of source text that each candidate translates
_FEWEST_SENTENCES = 100  # on fewer, the choice would be noise
_LENGTH_TOLERANCE = 0.03  # within this of the references' length, there is nothing to correct
_LEAST_GAIN = 0.2  # points
# chrF goes on rising when a model rambles, so output may be only this much longer than references.
_LONGEST_RATIO = 1.1
_LONGER: list[dict[str, Any]] = [
    {"length_penalty": penalty, "prune": margin}
    for penalty, margin in ((1.2, 2.0), (1.5, 2.0), (1.5, 4.0), (2.0, 4.0), (2.0, None))
]
_SHORTER: list[dict[str, Any]] = [{"length_penalty": p} for p in (0.5, 0.0)]
# Minimum Bayes risk decoding is several times slower, and gains only in metrics of characters.
_MBR = {"mbr": 20}
_LEAST_MBR_GAIN = 1.0
_CHARACTER_METRICS = ("chrf", "chrf++")


class _Trial(NamedTuple):
    changes: dict[str, Any]
    merit: float  # its score, with the sign that makes higher better
    length_ratio: float


def tune_search(translator: Translator, dev: TestSet, config: Config) -> dict[str, Any]:
    """Return the search settings to change for `translator`, judged on `dev` as `config` says."""
    assert dev.sources is not None
    search = config.search
    is_beam_search = search.beam_size > 1 and not (search.sample or search.mbr)
    if not (config.train.tune_search and is_beam_search) or len(dev.sources) < _FEWEST_SENTENCES:
        return {}
    step = math.ceil(sum(map(len, dev.sources)) / _DEV_CHARACTERS) or 1
    sources = dev.sources[::step]
    references = [reference[::step] for reference in dev.references]
    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    criterion = Criterion(config.train.metric)
    translations = translator.translate(sources)
    scores = criterion.dev_scores(scorer, translations, references)
    name = criterion.metric_for(scores)
    metric = METRICS[name]

    def attempt(changes: dict[str, Any]) -> _Trial:
        output = translator.translate(sources, **changes)
        merit = metric.merit(scorer.measure(name, output, references).score())
        return _Trial(changes, merit, _length_ratio(output, references[0]))

    untuned = _Trial({}, metric.merit(scores[name]), _length_ratio(translations, references[0]))
    longest = max(untuned.length_ratio + _LENGTH_TOLERANCE, _LONGEST_RATIO)
    best = _with_length_corrected(untuned, attempt, longest)
    if name in _CHARACTER_METRICS:
        trial = attempt(_MBR)
        if trial.merit >= best.merit + _LEAST_MBR_GAIN and trial.length_ratio <= longest:
            best = trial
    if best.changes:
        changes = " ".join(
            f"search.{key}={'null' if value is None else value}"
            for key, value in best.changes.items()
        )
        log.info(
            f"Tuned on {len(sources):,} dev sentences: {changes} takes {metric.label} from "
            f"{scores[name]:.1f} to {abs(best.merit):.1f}. These are now the model's defaults."
        )
    return best.changes


def _with_length_corrected(
    best: _Trial, attempt: Callable[[dict[str, Any]], _Trial], longest: float
) -> _Trial:
    """Try ever longer or ever shorter output, until its length is right or its score falls."""
    trial = best
    for changes in _LONGER if best.length_ratio < 1 else _SHORTER:
        if abs(trial.length_ratio - 1) <= _LENGTH_TOLERANCE:
            break
        trial = attempt(changes)
        if trial.merit < best.merit or trial.length_ratio > longest:
            break
        if trial.merit >= best.merit + _LEAST_GAIN:
            best = trial
    return best


def _length_ratio(translations: list[str], references: list[str]) -> float:
    return sum(map(len, translations)) / max(sum(map(len, references)), 1)
