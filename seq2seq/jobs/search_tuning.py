"""Choosing the search settings on the dev set, at the end of a run.

Every stage around the network is a claim about the corpus, so each run checks that the stages do
no harm.

A model with little data writes too little, since every further token costs probability. A higher
length penalty corrects that, but only if pruning does not drop the longer hypotheses first.
"""

import json
import logging
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from seq2seq.evaluation.metrics import METRICS, SENTENCE_METRIC
from seq2seq.evaluation.scoring import Criterion, Measurement, Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.settings.schema import Config, Request, SearchConfig

log = logging.getLogger(__name__)

_TUNED_KEYS = ("search.length_penalty", "search.prune", "search.mbr", "search.unsure")
# The settings that turn off each stage around the network, starting with the one least missed.
NETWORK_ALONE = {"shortlist": False, "verbatim": True, "protect": False}
_MIN_STAGE_HARM = 0.3  # chrF
_MAX_P_VALUE = 0.05
_COST_OF_CHECK = 5  # of the stages, in translations by plain beam search
_SHARE = 0.1  # of the training's cost that tuning may take
_TOKENS_PER_CHARACTER = 1.5  # on a CPU, training on so many costs as much as translating one
_LEAST_ALLOWANCE = 20_000  # characters: a few seconds' work
_LEAST_SECONDS = 3.0
_DEV_CHARACTERS = 50_000  # the most source text that each candidate translates
_COST_OF_ALL = 11  # candidates, in translations by plain beam search
_FEWEST_SENTENCES = 100  # on fewer, the choice would be noise
_UNSURE_CHARACTERS = 10_000  # of dev text, from which `search.unsure` is chosen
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

# Translates the sample with changed settings. It gives None once the time for tuning is spent.
Translate = Callable[[dict[str, Any]], list[str] | None]


class _Trial(NamedTuple):
    changes: dict[str, Any]
    merit: float  # its score, with the sign that makes higher better
    length_ratio: float


class _Allowance:
    """What tuning may spend. It is counted in characters, so that a seed gives the same choice.

    A run whose budget is time depends on the clock anyway, so there the clock is a limit too.
    """

    def __init__(self, tokens: int, minutes: float | None) -> None:
        self.characters = max(_SHARE * tokens / _TOKENS_PER_CHARACTER, _LEAST_ALLOWANCE)
        self._seconds = max(_SHARE * 60 * minutes, _LEAST_SECONDS) if minutes else math.inf
        self._started = time.monotonic()
        self._spent = 0.0

    def spend(self, characters: float) -> bool:
        """Take so many `characters`, and return whether there was that much left."""
        total = self._spent + characters
        seconds = (time.monotonic() - self._started) * total / self._spent if self._spent else 0
        if total > self.characters or seconds > self._seconds:
            return False
        self._spent = total
        return True


def may_tune(request: Request) -> bool:
    """Return whether tuning would leave alone every search setting that `request` gives."""
    given = request.given_in("search")
    asks_for_stage = any(given.get(key, off) != off for key, off in NETWORK_ALONE.items())
    return request.given.isdisjoint(_TUNED_KEYS) and not asks_for_stage


def tune_search(
    translator: Translator, dev: TestSet, config: Config, tokens: int
) -> dict[str, Any]:
    """Return the search settings to change for `translator`, judged on `dev` as `config` says.

    It takes about a tenth as long as training on `tokens` target tokens did, at most.
    """
    assert dev.sources is not None
    search = config.search
    if not config.train.tune_search or search.sample:
        return {}
    allowance = _Allowance(tokens, config.train.max_minutes)
    rows = _sample(dev.sources, min(allowance.characters / _COST_OF_ALL, _DEV_CHARACTERS))
    while sum(len(dev.sources[row]) for row in rows) > allowance.characters / _COST_OF_CHECK:
        rows = rows[1::2]
    sources = [dev.sources[row] for row in rows]
    sample = TestSet(dev.name, sources, [[texts[row] for row in rows] for texts in dev.references])
    if not any(map(any, sample.references)):
        return {}
    log.info(f"Tuning the search on {len(sources):,} dev sentences")
    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    size = sum(map(len, sources))

    def translate(changes: dict[str, Any]) -> list[str] | None:
        if allowance.spend(size * _relative_cost(changes)):
            return translator.translate(sources, **changes)
        log.info(f"  {_as_words(changes)}: not tried, to keep the tuning short")
        return None

    stages, translations = _without_harmful_stages(translate, scorer, sample, search)
    if search.beam_size == 1 or search.mbr or len(sources) < _FEWEST_SENTENCES:
        return stages
    criterion = Criterion(config.train.metric)
    return stages | _tune_length(
        lambda changes: translate(stages | changes), translations, scorer, criterion, sample
    )


def _without_harmful_stages(
    translate: Translate, scorer: Scorer, dev: TestSet, search: SearchConfig
) -> tuple[dict[str, Any], list[str]]:
    """The settings that turn off any stage that harms this model, and its translations then.

    A stage does much for text that a dev set lacks, such as links. So it stays unless its harm is
    beyond chance.
    """

    def measure(translations: list[str]) -> Measurement:
        return scorer.measure(SENTENCE_METRIC, translations, dev.references)

    def is_better(first: list[str], second: list[str]) -> bool:
        one, other = measure(first), measure(second)
        return one.score() >= other.score() + _MIN_STAGE_HARM and one.p_value(other) < _MAX_P_VALUE

    changes: dict[str, Any] = {}
    best = translate(changes)
    assert best is not None
    stages = {key: off for key, off in NETWORK_ALONE.items() if getattr(search, key) != off}
    alone = translate(stages) if stages else None
    if alone is None or not is_better(alone, best):
        return changes, best
    before = measure(best).score()
    for key, off in stages.items():
        if (found := translate(changes | {key: off})) and is_better(found, best):
            changes[key], best = off, found
        if not is_better(alone, best):
            break
    else:  # no one stage is to blame, or there was no time to find it
        changes, best = stages, alone
    log.warning(
        f"The network alone translates the dev set better, so this model's defaults are now "
        f"{_as_words(changes)}. That takes its chrF from {before:.1f} to "
        f"{measure(best).score():.1f}."
    )
    return changes, best


def _tune_length(
    translate: Translate,
    translations: list[str],
    scorer: Scorer,
    criterion: Criterion,
    dev: TestSet,
) -> dict[str, Any]:
    """The length penalty and pruning, or MBR, that do better than the `translations` so far."""
    references = dev.references
    scores = criterion.dev_scores(scorer, translations, references)
    name = criterion.metric_for(scores)
    metric = METRICS[name]

    def attempt(changes: dict[str, Any]) -> _Trial | None:
        if (output := translate(changes)) is None:
            return None
        score = scorer.measure(name, output, references).score()
        log.info(f"  {_as_words(changes)}: {metric.label} {score:.1f}, from {scores[name]:.1f}")
        return _Trial(changes, metric.merit(score), _length_ratio(output, references[0]))

    untuned = _Trial({}, metric.merit(scores[name]), _length_ratio(translations, references[0]))
    longest = max(untuned.length_ratio + _LENGTH_TOLERANCE, _LONGEST_RATIO)
    best = _with_length_corrected(untuned, attempt, longest)
    trial = attempt(_MBR) if name in _CHARACTER_METRICS else None
    if trial and trial.merit >= best.merit + _LEAST_MBR_GAIN and trial.length_ratio <= longest:
        best = trial
    if best.changes:
        log.info(f"The model's defaults are now {_as_words(best.changes)}")
    return dict(best.changes)  # a copy, since later runs try the same candidates


def tune_unsure(translator: Translator, dev: TestSet, config: Config) -> dict[str, Any]:
    """Return a lower `search.unsure`, if `config`'s search would flag over a tenth of `dev`.

    A doubt that nearly every output of `translator` has would not say where to look.
    """
    assert dev.sources is not None
    search = config.search
    if not config.train.tune_search or search.sample or len(dev.sources) < _FEWEST_SENTENCES:
        return {}
    sources = [dev.sources[row] for row in _sample(dev.sources, _UNSURE_CHARACTERS)]
    # With this penalty a score is a mean for each token. MBR's are far lower than a beam's.
    found = translator.n_best(sources, 1, length_penalty=1.0, mbr=search.mbr)
    limit = round(statistics.quantiles([best.score for (best,) in found], n=10)[0], 2)
    return {"unsure": limit} if limit < search.unsure else {}


def _sample(sources: list[str], characters: float) -> list[int]:
    """Evenly spaced rows of `sources` with about so many `characters`, but not too few rows."""
    share = characters / max(sum(map(len, sources)), 1)
    count = min(max(round(share * len(sources)), _FEWEST_SENTENCES), len(sources))
    return [number * len(sources) // count for number in range(count)]


def _relative_cost(changes: dict[str, Any]) -> int:
    if "mbr" in changes:
        return 3
    return 2 if "prune" in changes and changes["prune"] is None else 1


def _as_words(changes: dict[str, Any]) -> str:
    return " ".join(f"search.{key}={json.dumps(value)}" for key, value in changes.items())


def _with_length_corrected(
    best: _Trial, attempt: Callable[[dict[str, Any]], _Trial | None], longest: float
) -> _Trial:
    """Try ever longer or ever shorter output, until its length is right or its score falls."""
    ratio = best.length_ratio
    for changes in _LONGER if ratio < 1 else _SHORTER:
        if abs(ratio - 1) <= _LENGTH_TOLERANCE:
            break
        trial = attempt(changes)
        if trial is None or trial.merit < best.merit or trial.length_ratio > longest:
            break
        ratio = trial.length_ratio
        if trial.merit >= best.merit + _LEAST_GAIN:
            best = trial
    return best


def _length_ratio(translations: list[str], references: list[str]) -> float:
    return sum(map(len, translations)) / max(sum(map(len, references)), 1)
