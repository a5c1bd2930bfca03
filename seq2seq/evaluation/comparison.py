"""Runs side by side: which settings differ, and whether the scores differ significantly."""

import logging
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import StorageError
from seq2seq.evaluation.evaluate import evaluate
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, metrics_in, signature_key
from seq2seq.evaluation.scoring import AUTO, LOSS, Criterion, Scorer, scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run, runs_in
from seq2seq.settings.checking import flatten

log = logging.getLogger(__name__)

_SIGNIFICANCE_LEVEL = 0.05
_NOISE_NOTE = (
    "p comes from a paired bootstrap, which measures the noise of the test set and not that of "
    "the seed. To see the latter, train each setting with -m seed=1,2,3."
)
_UNRANKED_NOTE = "These runs were not all scored on one {} set in one way, so they are not ranked."

# One run's settings and scores. A finished run's row has a "basis", which identifies the text and
# the method of scoring: two runs are comparable only if theirs are equal.
Row = dict[str, Any]
Comparison = dict[str, Any]  # with the keys "runs", "seeds" and "notes"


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


def compare(systems: Sequence[Run | Path], test: bool = True) -> Comparison:
    """Return the comparison that `compare format=json` prints.

    Args:
        systems: Runs, and files with another system's translations of the first run's test set.
            The first finished one is the baseline.
        test: Whether to give test scores and significance. If not, runs are ranked by dev score.
    """
    runs = [system for system in systems if isinstance(system, Run)]
    settings = dict(zip(runs, _differing_settings(runs), strict=True))
    rows = [
        {"run": str(system.path), "settings": settings[system], **_scores_of(system, test)}
        if isinstance(system, Run)
        else _row_of_file(system, runs, settings)
        for system in systems
    ]
    finished = [row for row in rows if "basis" in row]
    notes = []
    if len({row["basis"] for row in finished}) > 1:
        notes.append(_UNRANKED_NOTE.format("test" if test else "dev"))
    elif not test:
        rows.sort(key=partial(_dev_merit, _common_criterion(runs)), reverse=True)
    if test and len(finished) > 1:
        baseline, *others = finished
        baseline["verdict"] = "baseline"
        judge = _Judge(_first_finished(runs))
        for row in others:
            row.update(judge.verdict(baseline, row))
    if any("p_value" in row for row in rows):
        notes.append(_NOISE_NOTE)
    trained = [row for row in finished if "seconds" in row]
    return {"runs": rows, "seeds": _over_seeds(trained), "notes": notes}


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
    return labels


def _differing_settings(runs: list[Run]) -> list[dict[str, Any]]:
    settings = [flatten(run.config()) for run in runs]
    first = settings[0] if settings else {}
    keys = [key for key in first if any(own[key] != first[key] for own in settings)]
    return [{key: own[key] for key in keys if key != "run"} for own in settings]


def _scores_of(run: Run, test: bool) -> Row:
    if not run.scores.is_file():
        return {"verdict": "not finished"}
    config = run.config()
    scores = storage.read_json(run.scores)
    with storage.reading_stored(run.scores):
        row = {f"dev_{name}": scores["dev"][name] for name in metrics_in(scores["dev"])}
        row["seconds"] = scores["training"]["seconds"]
        if config.train.metric == LOSS:
            row["dev_loss"] = scores["dev"]["loss"]
        if test:
            row |= _test_scores(scores)
        fingerprint = scores["set"] if test else scores["dev"]["set"]
    signature = scores.get(signature_key(MAIN_METRIC), "")
    method = [part for part in signature.split("|") if not part.startswith("version")]
    row["basis"] = "|".join([fingerprint, config.normalize.form, *method])
    return row


def _test_scores(scores: dict[str, Any]) -> Row:
    return {
        key: scores[key]
        for name in metrics_in(scores)
        for key in (name, f"{name}_interval", signature_key(name))
    }


def _first_finished(runs: list[Run]) -> Run:
    for run in runs:
        if run.scores.is_file():
            return run
    raise StorageError(
        "A file of translations is compared on the test set of a finished run. Name one as well."
    )


def _row_of_file(path: Path, runs: list[Run], settings: dict[Run, dict[str, Any]]) -> Row:
    run = _first_finished(runs)
    judge = _Judge(run)
    scores = evaluate(judge.translations(str(path)), judge.test, judge.scorer)
    for warning in scores["warnings"]:
        log.warning(f"{path}: {warning}")
    row = {"run": str(path), "settings": dict.fromkeys(settings[run], ""), **_test_scores(scores)}
    return row | {"basis": _scores_of(run, test=True)["basis"]}


def _common_criterion(runs: list[Run]) -> Criterion:
    names = {run.config().train.metric for run in runs}
    return Criterion(names.pop() if len(names) == 1 else AUTO)


def _dev_merit(criterion: Criterion, row: Row) -> float:
    dev = {key.removeprefix("dev_"): value for key, value in row.items() if key.startswith("dev_")}
    return criterion.merit(dev) if dev else -math.inf


class _Judge:
    """Scores systems as one run was scored, and tests their differences by its `train.metric`."""

    def __init__(self, run: Run) -> None:
        config = run.config()
        self.test = TestSet.of_run(run)
        self.scorer = Scorer(scoring_settings(config), self.test.target, config.normalize.form)
        self._criterion = Criterion(config.train.metric)

    def translations(self, name: str) -> list[str]:
        run = Run(Path(name))
        if run.exists:
            return storage.read_lines(run.translations)
        return self.test.read_hypotheses(name, encoding=None)

    def verdict(self, baseline: Row, row: Row) -> Row:
        if row["basis"] != baseline["basis"]:
            return {"verdict": "not comparable"}
        name = self._criterion.metric_for(baseline)
        first, second = (
            self.scorer.measure(name, self.translations(own["run"]), self.test.references)
            for own in (baseline, row)
        )
        p_value = first.p_value(second)
        metric = METRICS[name]
        by = "" if name == MAIN_METRIC else f" by {metric.label}"
        if p_value >= _SIGNIFICANCE_LEVEL:
            return {"p_value": p_value, "verdict": f"no clear difference{by}"}
        is_better = metric.merit(second.score()) > metric.merit(first.score())
        direction = "better" if is_better else "worse"
        return {"p_value": p_value, "verdict": f"{direction}{by}, p={p_value:.3f}"}


def _over_seeds(rows: list[Row]) -> list[Row]:
    """Summarise each group of runs that differ only in their seed."""
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[repr(_settings_without_seed(row)), row["basis"]].append(row)
    return [
        _mean_and_spread(group)
        for group in groups.values()
        if len({row["settings"].get("seed") for row in group}) > 1
    ]


def _settings_without_seed(row: Row) -> dict[str, Any]:
    return {key: value for key, value in row["settings"].items() if key != "seed"}


def _mean_and_spread(group: list[Row]) -> Row:
    summary: Row = {
        "settings": _settings_without_seed(group[0]),
        "runs": [row["run"] for row in group],
    }
    for key in score_labels(group):
        if all(key in row for row in group):
            values = [row[key] for row in group]
            summary[key] = {"mean": statistics.mean(values), "spread": statistics.stdev(values)}
    return summary
