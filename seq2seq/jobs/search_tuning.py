"""Tuning the search settings on the dev set, at the end of a run.

First, the run checks the stages around the network: the shortlist, the rewriting of typed text, and
the protection of spans. Each rests on assumptions about the corpus, and is turned off for a model
that it clearly harms.

Then the length of the output is tuned. A model with little data writes too little, since every
further token costs probability. A higher length penalty corrects that, but only if pruning does not
drop the longer hypotheses first.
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

TUNED_KEYS = ("search.length_penalty", "search.prune", "search.mbr", "search.unsure")

# The budget of tuning. Costs are counted in source characters translated by plain beam search.
MAX_COST_FRACTION = 0.1  # of the cost of training
TOKENS_PER_CHARACTER = 1.5  # the training tokens that cost a CPU as much as one such character
MIN_BUDGET_CHARACTERS = 30_000  # a few seconds of work
MIN_BUDGET_SECONDS = 3.0
MAX_SAMPLE_CHARACTERS = 50_000  # of the dev set's sources, translated in each trial
MIN_SENTENCES = 100  # with fewer, the choice of a length penalty would be noise
LENGTH_TUNING_COST = 11  # the maximum cost of tuning the length, in translations of the sample

# The setting that turns off each stage around the network. The least useful stage comes first.
NETWORK_ALONE = {"shortlist": False, "verbatim": True, "protect": False}
MIN_STAGE_HARM = 0.3  # points of chrF
MAX_P_VALUE = 0.05

LENGTH_TOLERANCE = 0.03  # output whose length is this close to the references' is not corrected
MIN_GAIN = 0.2  # points of the metric
# chrF keeps rising when a model rambles, so this limits the output's length over the references'.
MAX_LENGTH_RATIO = 1.1
SETTINGS_FOR_LONGER_OUTPUT: list[dict[str, Any]] = [
    {"length_penalty": penalty, "prune": margin}
    for penalty, margin in ((1.2, 2.0), (1.5, 2.0), (1.5, 4.0), (2.0, 4.0), (2.0, None))
]
SETTINGS_FOR_SHORTER_OUTPUT: list[dict[str, Any]] = [{"length_penalty": p} for p in (0.5, 0.0)]
# Minimum Bayes risk decoding is several times slower, and gains only in character-level metrics.
MBR_SETTINGS = {"mbr": 20}
MIN_MBR_GAIN = 1.0
CHARACTER_METRICS = ("chrf", "chrf++")

UNSURE_SAMPLE_CHARACTERS = 10_000  # of the dev set's sources, from which `search.unsure` is chosen

# Translates the sample with changed settings. It returns None if the budget does not allow that.
Translate = Callable[[dict[str, Any]], list[str] | None]


class _Trial(NamedTuple):
    changes: dict[str, Any]
    merit: float  # its score, with the sign that makes higher better
    length_ratio: float


class _Budget:
    """What tuning may spend. It is counted in characters, so that a seed gives the same choice.

    A run with a time budget depends on the clock anyway, so there the clock is a limit too.
    """

    def __init__(self, training_tokens: int, training_minutes: float | None) -> None:
        characters = MAX_COST_FRACTION * training_tokens / TOKENS_PER_CHARACTER
        self.characters = max(characters, MIN_BUDGET_CHARACTERS)
        self._seconds = math.inf
        if training_minutes:
            self._seconds = max(MAX_COST_FRACTION * 60 * training_minutes, MIN_BUDGET_SECONDS)
        self._started = time.monotonic()
        self._spent = 0.0

    def spend(self, characters: float) -> bool:
        """Deduct `characters` if enough of the budget is left, and return whether it was."""
        total = self._spent + characters
        seconds = (time.monotonic() - self._started) * total / self._spent if self._spent else 0
        if total > self.characters or seconds > self._seconds:
            return False
        self._spent = total
        return True


def may_tune(request: Request) -> bool:
    """Return whether the search may be tuned without overriding a setting that the user gave."""
    given = request.given_in("search")
    asks_for_stage = any(given.get(key, off) != off for key, off in NETWORK_ALONE.items())
    return request.given.isdisjoint(TUNED_KEYS) and not asks_for_stage


def tune_search(
    translator: Translator,
    dev: TestSet,
    config: Config,
    training_tokens: int,
    notes: list[str] | None = None,
) -> dict[str, Any]:
    """Return the search settings to change for `translator`, judged by its scores on `dev`.

    This takes at most about a tenth as long as training on `training_tokens` target tokens did.
    If it turns off a stage, it logs a warning and also appends that to `notes`.
    """
    search = config.search
    if not config.train.tune_search or search.sample:
        return {}
    budget = _Budget(training_tokens, config.train.max_minutes)
    sample = _affordable_sample(dev, budget, search)
    sources = sample.sources
    assert sources is not None
    if not any(map(any, sample.references)):
        return {}
    log.info(f"Tuning the search on {len(sources):,} dev sentences, {translator.directions[0]}")
    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    characters = sum(map(len, sources))

    def translate(changes: dict[str, Any]) -> list[str] | None:
        if budget.spend(characters * _relative_cost(changes)):
            return translator.translate(sources, **changes)
        log.info(f"  {_as_overrides(changes)}: not tried, to keep the tuning short")
        return None

    stages, translations, note = _turn_off_harmful_stages(translate, scorer, sample, search)
    if note:
        log.warning(note)
        if notes is not None:
            notes.append(note)
    if search.beam_size == 1 or search.mbr or len(sources) < MIN_SENTENCES:
        return stages
    criterion = Criterion(config.train.metric)
    return stages | _tune_length(
        lambda changes: translate(stages | changes), translations, scorer, criterion, sample
    )


def _affordable_sample(dev: TestSet, budget: _Budget, search: SearchConfig) -> TestSet:
    """Return a sample of `dev` on which `budget` covers at least the check of the stages."""
    assert dev.sources is not None
    characters = min(budget.characters / LENGTH_TUNING_COST, MAX_SAMPLE_CHARACTERS)
    rows = _evenly_spaced_rows(dev.sources, characters)
    # The check translates with all stages on and with all of them off. Only if they do harm does
    # it go on to look for the stage to blame, with what is left of the budget.
    translations = 2 if _settings_for_network_alone(search) else 1
    while sum(len(dev.sources[row]) for row in rows) > budget.characters / translations:
        rows = rows[1::2]
    sources = [dev.sources[row] for row in rows]
    return TestSet(dev.name, sources, [[texts[row] for row in rows] for texts in dev.references])


def _settings_for_network_alone(search: SearchConfig) -> dict[str, Any]:
    """Return the settings that turn off the stages that are on in `search`."""
    return {key: off for key, off in NETWORK_ALONE.items() if getattr(search, key) != off}


def _turn_off_harmful_stages(
    translate: Translate, scorer: Scorer, dev: TestSet, search: SearchConfig
) -> tuple[dict[str, Any], list[str], str | None]:
    """Compare the whole pipeline with the network alone, and find any stages that do harm.

    A stage helps most on text that a dev set lacks, such as links. So it stays on unless its harm
    is statistically significant.

    Returns:
        The settings that turn those stages off, the translations under those settings, and a note
        for the user if there are any such stages.
    """

    def measure(translations: list[str]) -> Measurement:
        return scorer.measure(SENTENCE_METRIC, translations, dev.references)

    def is_better(first: list[str], second: list[str]) -> bool:
        one, other = measure(first), measure(second)
        return one.score() >= other.score() + MIN_STAGE_HARM and one.p_value(other) < MAX_P_VALUE

    changes: dict[str, Any] = {}
    best = translate(changes)
    assert best is not None  # the sample was chosen to fit the budget
    all_off = _settings_for_network_alone(search)
    network_alone = translate(all_off) if all_off else None
    if network_alone is None or not is_better(network_alone, best):
        return changes, best, None
    before = measure(best).score()
    for key, off in all_off.items():
        if (without_stage := translate(changes | {key: off})) and is_better(without_stage, best):
            changes[key], best = off, without_stage
        if not is_better(network_alone, best):
            break
    else:  # no single stage is to blame, or there was no time to find it
        changes, best = all_off, network_alone
    note = (
        f"The network alone translates the dev set better, so this model's defaults are now "
        f"{_as_overrides(changes)}. That takes its dev chrF from {before:.1f} to "
        f"{measure(best).score():.1f}."
    )
    return changes, best, note


def _tune_length(
    translate: Translate,
    translations: list[str],
    scorer: Scorer,
    criterion: Criterion,
    dev: TestSet,
) -> dict[str, Any]:
    """Return a length penalty and pruning margin, or MBR, if that improves on `translations`."""
    references = dev.references
    (scores,) = criterion.dev_scores([(scorer, translations, references)])
    name = criterion.metric_for(scores)
    metric = METRICS[name]

    def attempt(changes: dict[str, Any]) -> _Trial | None:
        if (output := translate(changes)) is None:
            return None
        score = scorer.measure(name, output, references).score()
        log.info(f"  {_as_overrides(changes)}: {metric.label} {score:.1f}, from {scores[name]:.1f}")
        return _Trial(changes, metric.merit(score), _length_ratio(output, references[0]))

    untuned = _Trial({}, metric.merit(scores[name]), _length_ratio(translations, references[0]))
    max_ratio = max(untuned.length_ratio + LENGTH_TOLERANCE, MAX_LENGTH_RATIO)
    best = _correct_length(untuned, attempt, max_ratio)
    trial = attempt(MBR_SETTINGS) if name in CHARACTER_METRICS else None
    if trial and trial.merit >= best.merit + MIN_MBR_GAIN and trial.length_ratio <= max_ratio:
        best = trial
    if best.changes:
        log.info(f"The model's defaults are now {_as_overrides(best.changes)}")
    return dict(best.changes)  # a copy, since later runs try the same candidates


def _correct_length(
    best: _Trial, attempt: Callable[[dict[str, Any]], _Trial | None], max_ratio: float
) -> _Trial:
    """Try ever longer or ever shorter output, until its length is right or its score falls."""
    ratio = best.length_ratio
    for changes in SETTINGS_FOR_LONGER_OUTPUT if ratio < 1 else SETTINGS_FOR_SHORTER_OUTPUT:
        if abs(ratio - 1) <= LENGTH_TOLERANCE:
            break
        trial = attempt(changes)
        if trial is None or trial.merit < best.merit or trial.length_ratio > max_ratio:
            break
        ratio = trial.length_ratio
        if trial.merit >= best.merit + MIN_GAIN:
            best = trial
    return best


def tune_unsure(translator: Translator, dev: TestSet, config: Config) -> dict[str, Any]:
    """Return a lower threshold for `search.unsure`, if the present one flags over 10% of `dev`.

    A warning that nearly every translation gets would not tell the user which ones to check.
    """
    assert dev.sources is not None
    search = config.search
    if not config.train.tune_search or search.sample or len(dev.sources) < MIN_SENTENCES:
        return {}
    rows = _evenly_spaced_rows(dev.sources, UNSURE_SAMPLE_CHARACTERS)
    sources = [dev.sources[row] for row in rows]
    # With a length penalty of 1, a score is the mean log-probability per token. MBR's output scores
    # far lower than beam search's, so the threshold must be measured with the search in use.
    hypotheses = translator.n_best(sources, 1, length_penalty=1.0, mbr=search.mbr)
    threshold = round(statistics.quantiles([best.score for (best,) in hypotheses], n=10)[0], 2)
    return {"unsure": threshold} if threshold < search.unsure else {}


def _evenly_spaced_rows(sources: list[str], characters: float) -> list[int]:
    """Pick rows of `sources` with about `characters` in total, but at least MIN_SENTENCES rows."""
    fraction = characters / max(sum(map(len, sources)), 1)
    count = min(max(round(fraction * len(sources)), MIN_SENTENCES), len(sources))
    return [number * len(sources) // count for number in range(count)]


def _relative_cost(changes: dict[str, Any]) -> int:
    """Return the cost of a search with `changes`, as a multiple of that of plain beam search."""
    if "mbr" in changes:
        return 3
    return 2 if "prune" in changes and changes["prune"] is None else 1


def _as_overrides(changes: dict[str, Any]) -> str:
    return " ".join(f"search.{key}={json.dumps(value)}" for key, value in changes.items())


def _length_ratio(translations: list[str], references: list[str]) -> float:
    return sum(map(len, translations)) / max(sum(map(len, references)), 1)
