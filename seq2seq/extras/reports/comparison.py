"""Comparing runs. Here a "setting" is a group of runs that differ only in their seed."""

import logging
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.errors import StorageError
from seq2seq.evaluation.evaluate import evaluate
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, metrics_in, signature_key
from seq2seq.evaluation.scoring import AUTO, LOSS, Criterion, scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports.differences import Traits, traits_of
from seq2seq.extras.reports.summary import DEV_METHOD
from seq2seq.extras.reports.verdicts import ONE_SEED, Judge
from seq2seq.runs import Run, runs_in
from seq2seq.text.directions import choose_direction, matching_directions

log = logging.getLogger(__name__)

_UNRANKED_NOTE = "These runs were not all scored on one {} set in one way, so they are not ranked."
_REPEATED_NOTE = "Left out of the means, since they repeat another run's settings and seed: {}."
INCOMPARABLE_DEV_NOTE = (
    "Dev scores are left out, since these runs measured them with different tokenisers or casing."
)
_RESCORED_NOTE = "Some runs had been scored in another way. Here every BLEU is {}."
_SEEN_NOTE = (
    "{:,} of the {:,} test sentences were in the training data of a run, or of one that it was "
    "fine-tuned from. {}"
)
_DEV_NOTE = f"Dev scores are by {DEV_METHOD}, and test scores by each model's own search."
_SEEDS_NOTE = (
    "± is the standard deviation over seeds. A verdict counts their spread and the noise of the "
    "test set. Of settings that are equally good, 1 in 20 is called better or worse."
)
_ONE_SEED_NOTE = (
    "One seed cannot show that a setting is better: {}. Train each setting with -m seed=1,2,3."
)
_USUAL_SPREAD = (
    "two seeds of one setting often differ by 0.5 to 1 BLEU or chrF, and by 2 in a short run"
)
_FILE_NOTE = (
    "A file is compared with a single run by paired bootstrap, as in sacreBLEU. That verdict is "
    "about this model, and another seed may get another."
)

# The settings and scores of one run, or their means over the runs of a setting. The row of a
# finished run has a "basis", which identifies the text and the method that it was scored with. Two
# rows are comparable only if they have the same basis.
Row = dict[str, Any]
Comparison = dict[str, Any]  # with the keys "runs", "settings" and "notes"


def find_runs(paths: list[Path]) -> list[Run]:
    """Return the runs at `paths`, each of which is a run or a folder of runs such as a sweep's."""
    found = []
    for path in paths:
        if Run(path).exists:
            found.append(Run(path))
        elif inside := runs_in(path):
            found += sorted(inside, key=lambda run: (len(run.path.name), run.path.name))
        else:
            raise StorageError(f"{path} is not a run, and holds none. Name run folders.")
    return found


def in_one_direction(runs: list[Run], source: str | None, target: str | None) -> list[Run]:
    """Return `runs`, with each that has several directions replaced by its view of one of them.

    That is the direction that has these languages, or else the only one that all `runs` have.
    """
    directions = [store.directions_of(run) for run in runs]
    if not (source or target):
        if all(len(views) == 1 for views in directions):
            return runs
        shared = [
            direction
            for direction in directions[0]
            if all(matching_directions(list(views), *direction) for views in directions)
        ]
        source, target = shared[0] if len(shared) == 1 else (None, None)
    return [views[choose_direction(list(views), source, target)] for views in directions]


def compare(systems: Sequence[Run | Path], test: bool = True) -> Comparison:
    """Return the comparison that `compare format=json` prints.

    Args:
        systems: Runs, and files with another system's translations of the first run's test set.
            The setting of the first finished one is the baseline.
        test: Whether to give test scores and verdicts. If not, the ranking is by dev score.
    """
    runs = [system for system in systems if isinstance(system, Run)]
    finished = [run for run in runs if run.scores.is_file()]
    if len(runs) < len(systems) and not finished:
        raise StorageError(
            "A file of translations is compared on the test set of a finished run. Name one too."
        )
    traits = traits_of(runs)
    bases = {run: _basis(run, test) for run in finished}
    judges = _judges(bases) if test and finished else {}
    rows = [
        _row_of_run(system, traits[system], bases.get(system))
        if isinstance(system, Run)
        else _row_of_file(system, traits[finished[0]], bases[finished[0]])
        for system in systems
    ]
    notes = []
    for basis, judge in judges.items():
        notes += _add_test_scores([row for row in rows if row.get("basis") == basis], judge)
    if test and len({(basis, _dev_method(run)) for run, basis in bases.items()}) > len(judges):
        notes.append(INCOMPARABLE_DEV_NOTE)
        dev_keys = {f"dev_{name}" for name in METRICS}
        rows = [{key: row[key] for key in row if key not in dev_keys} for row in rows]
    groups = _by_setting(rows)
    settings = [_summary(group) for group in groups]
    counted = {name for setting in settings for name in setting["runs"]}
    if repeated := [row["run"] for row in rows if "basis" in row and row["run"] not in counted]:
        notes.append(_REPEATED_NOTE.format(", ".join(repeated)))
    if len({setting["basis"] for setting in settings}) > 1:
        notes.append(_UNRANKED_NOTE.format("test" if test else "dev"))
    elif not test:
        merit = partial(_dev_merit, common_criterion(runs))
        rows.sort(key=merit, reverse=True)
        settings.sort(key=lambda setting: merit(means(setting)), reverse=True)
    if test and settings:
        _add_verdicts(settings, judges[settings[0]["basis"]], common_criterion(finished[:1]))
        if INCOMPARABLE_DEV_NOTE not in notes:
            notes.append(_DEV_NOTE)
        notes += _verdict_notes(settings)
        for group, setting in zip(groups, settings, strict=True):
            for row in group:
                row |= {key: setting[key] for key in ("verdict", "p_value") if key in setting}
    return {"runs": rows, "settings": settings, "notes": list(dict.fromkeys(notes))}


def score_labels(rows: list[Row]) -> dict[str, str]:
    """Return the key and the column title of each score that any of `rows` has, dev first."""
    present = {key for row in rows for key in row}
    labels = {"dev_loss": "dev loss"} if "dev_loss" in present else {}
    for name, metric in METRICS.items():
        if f"dev_{name}" in present:
            labels[f"dev_{name}"] = f"dev {metric.label}"
    for name, metric in METRICS.items():
        if name in present:
            labels[name] = f"test {metric.label}" if f"dev_{name}" in present else metric.label
    for name, metric in METRICS.items():
        if f"unseen_{name}" in present:
            labels[f"unseen_{name}"] = f"unseen {metric.label}"
    return labels


def means(setting: Row) -> dict[str, float]:
    """Return the mean of each score of `setting`."""
    return {key: setting[key]["mean"] for key in score_labels([setting])}


def common_criterion(runs: list[Run]) -> Criterion:
    """Return the `train.metric` of `runs`, or `auto` if they have several."""
    names = {run.config().train.metric for run in runs}
    return Criterion(names.pop() if len(names) == 1 else AUTO)


def _basis(run: Run, test: bool) -> str:
    """Return a string that identifies the test or dev set of `run`, and how it was scored."""
    form = run.config().normalize.form
    if test:
        return f"{TestSet.of_run(run).fingerprint}|{form}"
    with storage.reading_stored(run.scores):
        return f"{run.read_scores()['dev']['set']}|{form}|{_dev_method(run)}"


def _dev_method(run: Run) -> str:
    """Return the casing and the tokeniser of the dev BLEU of `run`.

    Dev scores cannot be recomputed in another way, because the dev translations are not stored.
    """
    scores = run.read_scores()
    with storage.reading_stored(run.scores):
        signature = dict(part.split(":", 1) for part in scores["signature"].split("|"))
        tokenize = scores["dev"]["tokenize"]
        # A signature has MeCab's version too, as in ja-mecab-0.996-IPA.
        return f"{signature['case']}|{'-'.join(tokenize.split('-')[:2])}"


def _judges(bases: dict[Run, str]) -> dict[str, Judge]:
    """Return a `Judge` for each basis.

    All of them use the first run's scoring settings, and every metric that any of the runs has.
    """
    settings = scoring_settings(next(iter(bases)).config())
    stored_metrics = [name for run in bases for name in metrics_in(run.read_scores())]
    settings = replace(settings, metrics=[*settings.metrics, *stored_metrics])
    return {
        basis: Judge([run for run in bases if bases[run] == basis], settings)
        for basis in dict.fromkeys(bases.values())
    }


def _row_of_run(run: Run, traits: Traits, basis: str | None) -> Row:
    row: Row = {"run": str(run.path), **vars(traits)}
    if basis is None:
        return row | {"verdict": "not finished"}
    scores = run.read_scores()
    with storage.reading_stored(run.scores):
        row |= {f"dev_{name}": scores["dev"][name] for name in metrics_in(scores["dev"])}
        row["seconds"] = scores["training"]["seconds"]
        if run.config().train.metric == LOSS:
            row["dev_loss"] = scores["dev"]["loss"]
    return row | {"basis": basis}


def _row_of_file(path: Path, first_run: Traits, basis: str) -> Row:
    blank = Traits(dict.fromkeys(first_run.settings, ""), {"file": str(path)}, {})
    return {"run": str(path), **vars(blank), "basis": basis}


def _add_test_scores(rows: list[Row], judge: Judge) -> list[str]:
    """Have `judge` score the translations of each of `rows`, and return notes on the scoring."""
    notes = []
    for row in rows:
        system = row["run"]
        row |= judge.scores(system)
        notes += judge.measured(system, MAIN_METRIC).calculator.notes
        if "file" in row["name"]:
            scores = evaluate(judge.translations(system), judge.test, judge.scorer)
            for warning in scores["warnings"]:
                log.warning(f"{system}: {warning}")
        elif _bleu_signature(judge.runs[system].read_scores()) != _bleu_signature(row):
            notes.append(_RESCORED_NOTE.format(row[signature_key(MAIN_METRIC)]))
    if judge.seen:
        rest = f"Unseen scores and any verdicts are on the other {judge.unseen_count:,}."
        total = len(judge.seen) + judge.unseen_count
        advice = rest if judge.unseen_count else "Compare on another test set."
        notes.append(_SEEN_NOTE.format(len(judge.seen), total, advice))
    return notes


def _bleu_signature(scores: dict[str, Any]) -> str:
    """Return the signature of the BLEU in `scores`, without sacreBLEU's version."""
    return str(scores[signature_key(MAIN_METRIC)]).partition("|version:")[0]


def _dev_merit(criterion: Criterion, row: Row) -> float:
    dev = {key.removeprefix("dev_"): value for key, value in row.items() if key.startswith("dev_")}
    return criterion.merit(dev) if dev else -math.inf


def _by_setting(rows: list[Row]) -> list[list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if "basis" in row:
            groups[repr(row["name"]), row["basis"]].append(row)
    return list(groups.values())


def _summary(rows: list[Row]) -> Row:
    """Return the mean and the standard deviation of each score over the `rows` of one setting.

    Each seed counts once, because repeats of a seed would understate the deviation.
    """
    by_seed: dict[Any, Row] = {}
    for row in rows:
        by_seed.setdefault(row["settings"].get("seed"), row)
    group = list(by_seed.values())
    first = group[0]
    facts = dict.fromkeys(key for row in group for key in row["facts"])
    summary: Row = {
        "name": first["name"],
        "settings": {key: value for key, value in first["settings"].items() if key != "seed"},
        "runs": [row["run"] for row in group],
        "facts": {key: [row["facts"].get(key) for row in group] for key in facts},
        "basis": first["basis"],
    }
    for key in [*score_labels(group), "seconds"]:
        if all(key in row for row in group):
            values = [row[key] for row in group]
            spread = statistics.stdev(values) if len(values) > 1 else None
            summary[key] = {"mean": statistics.mean(values), "spread": spread}
    return summary


def _add_verdicts(settings: list[Row], judge: Judge, criterion: Criterion) -> None:
    baseline, *others = settings
    baseline["verdict"] = "baseline"
    name = criterion.metric_for(means(baseline))
    for setting in others:
        if setting["basis"] == baseline["basis"]:
            setting |= judge.verdict(baseline["runs"], setting["runs"], name)
        else:
            setting["verdict"] = "not comparable"


def _verdict_notes(settings: list[Row]) -> list[str]:
    baseline = settings[0]
    notes = []
    for setting in settings:
        if setting["verdict"] == ONE_SEED:
            notes.append(
                _ONE_SEED_NOTE.format(_describe_seed_variation(settings, setting["metric"]))
            )
        elif "p_value" in setting:
            has_seeds = len(baseline["runs"]) + len(setting["runs"]) > 2
            notes.append(_SEEDS_NOTE if has_seeds else _FILE_NOTE)
    if len(settings) == 1 and len(baseline["runs"]) > 1:
        notes.append("These runs differ only in their seed, so there is no verdict to give.")
    return notes


def _describe_seed_variation(settings: list[Row], name: str) -> str:
    """Describe how much two seeds can differ, from the runs of `settings` if any has several."""
    with_seeds = [setting for setting in settings if len(setting["runs"]) > 1]
    spreads = [setting[name]["spread"] for setting in with_seeds if name in setting]
    if not spreads:
        return _USUAL_SPREAD
    # The difference between two seeds has twice the variance of one seed, and 95% of such
    # differences lie within two standard deviations.
    limit = 2 * math.sqrt(2 * statistics.fmean(spread**2 for spread in spreads))
    return f"to judge by the seeds here, two can differ by {limit:.1f} {METRICS[name].label}"
