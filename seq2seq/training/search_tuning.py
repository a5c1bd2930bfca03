"""Choosing the length penalty and the pruning margin on the dev set, at the end of a run.

A model with little data writes too little, since every further token costs probability. A higher
length penalty corrects that, but only if pruning does not drop the longer hypotheses first.
"""

import logging
import math
from typing import Any

from seq2seq.evaluation.criterion import Criterion
from seq2seq.evaluation.metrics import METRICS
from seq2seq.evaluation.scorer import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.settings.schema import Config
from seq2seq.translation.translator import Translator

log = logging.getLogger(__name__)

TUNED_KEYS = ("search.length_penalty", "search.prune")
_DEV_CHARACTERS = 50_000  # of source text that each candidate translates
_FEWEST_SENTENCES = 100  # on fewer, the choice would be noise
_LENGTH_TOLERANCE = 0.03  # within this of the references' length, there is nothing to correct
_LEAST_GAIN = 0.2  # points
# chrF goes on rising when a model rambles, so output may be only this much longer than references.
_LONGEST_RATIO = 1.1
# Each list is tried in order, until the length is right or the score falls.
_LONGER: list[dict[str, Any]] = [
    {"length_penalty": penalty, "prune": margin}
    for penalty, margin in ((1.2, 2.0), (1.5, 2.0), (1.5, 4.0), (2.0, 4.0), (2.0, None))
]
_SHORTER: list[dict[str, Any]] = [{"length_penalty": p} for p in (0.5, 0.0)]


def tune_search(translator: Translator, dev: TestSet, config: Config) -> dict[str, Any]:
    """Return the search settings to change for `translator`, judged on `dev` as `config` says."""
    assert dev.sources is not None
    search = config.search
    is_beam_search = search.beam_size > 1 and not search.sample
    if not (config.train.tune_search and is_beam_search) or len(dev.sources) < _FEWEST_SENTENCES:
        return {}
    step = math.ceil(sum(map(len, dev.sources)) / _DEV_CHARACTERS) or 1
    sources = dev.sources[::step]
    references = [reference[::step] for reference in dev.references]
    best: dict[str, Any] = {}
    translations = translator.translate(sources)
    ratio = _length_ratio(translations, references[0])
    if abs(ratio - 1) <= _LENGTH_TOLERANCE:
        return best

    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    criterion = Criterion(config.train.metric)
    scores = criterion.dev_scores(scorer, translations, references)
    name = criterion.metric_for(scores)
    metric = METRICS[name]
    best_score = scores[name]
    for candidate in _LONGER if ratio < 1 else _SHORTER:
        translations = translator.translate(sources, **candidate)
        new_ratio = _length_ratio(translations, references[0])
        score = scorer.measure(name, translations, references).score()
        gain = metric.merit(score) - metric.merit(best_score)
        if gain < 0 or new_ratio > max(ratio, _LONGEST_RATIO):
            break
        if gain >= _LEAST_GAIN:
            best = candidate
            best_score = score
        if abs(new_ratio - 1) <= _LENGTH_TOLERANCE:
            break
    if best:
        changes = " ".join(
            f"search.{key}={'null' if value is None else value}" for key, value in best.items()
        )
        log.info(
            f"Tuned on {len(sources):,} dev sentences: {changes} takes {metric.label} from "
            f"{scores[name]:.1f} to {best_score:.1f}. These are now the model's defaults."
        )
    return best


def _length_ratio(translations: list[str], references: list[str]) -> float:
    return sum(map(len, translations)) / max(sum(map(len, references)), 1)
