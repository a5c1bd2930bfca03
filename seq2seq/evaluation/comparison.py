"""Runs side by side: which settings differ, and whether the scores differ significantly."""

import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import StorageError
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, Scorer, metrics_in, signature_key
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run, runs_in
from seq2seq.settings.checking import flatten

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


def compare(runs: list[Run], test: bool = True) -> Comparison:
    """Return the comparison that `compare format=json` prints.

    Args:
        runs: The runs. The first finished one is the baseline.
        test: Whether to give test scores and significance. If not, runs are ranked by dev score.
    """
    rows = [
        {"run": str(run.path), "settings": settings, **_scores_of(run, test)}
        for run, settings in zip(runs, _differing_settings(runs), strict=True)
    ]
    finished = [row for row in rows if "basis" in row]
    notes = []
    if len({row["basis"] for row in finished}) > 1:
        notes.append(_UNRANKED_NOTE.format("test" if test else "dev"))
    elif not test:
        rows.sort(key=_dev_merit, reverse=True)
    if test and len(finished) > 1:
        baseline, *others = finished
        baseline["verdict"] = "baseline"
        for row in others:
            row.update(_verdict(baseline, row))
    if any("p_value" in row for row in rows):
        notes.append(_NOISE_NOTE)
    return {"runs": rows, "seeds": _over_seeds(finished), "notes": notes}


def score_labels(rows: list[Row]) -> dict[str, str]:
    """Return the key and the column title of each score that any of `rows` has, dev first."""
    present = {key for row in rows for key in row}
    labels = {}
    for name, metric in METRICS.items():
        if f"dev_{name}" in present:
            labels[f"dev_{name}"] = f"dev {metric.label}"
    for name, metric in METRICS.items():
        if name in present:
            labels[name] = f"test {metric.label}" if f"dev_{name}" in present else metric.label
    return labels


def _differing_settings(runs: list[Run]) -> list[dict[str, Any]]:
    settings = [flatten(run.config()) for run in runs]
    first = settings[0]
    keys = [key for key in first if any(own[key] != first[key] for own in settings)]
    return [{key: own[key] for key in keys if key != "run"} for own in settings]


def _scores_of(run: Run, test: bool) -> Row:
    if not run.scores.is_file():
        return {"verdict": "not finished"}
    scores = storage.read_json(run.scores)
    with storage.reading_stored(run.scores):
        row = {f"dev_{name}": scores["dev"][name] for name in metrics_in(scores["dev"])}
        row["seconds"] = scores["training"]["seconds"]
        if test:
            for name in metrics_in(scores):
                for key in (name, f"{name}_interval", signature_key(name)):
                    row[key] = scores[key]
        fingerprint = scores["set"] if test else scores["dev"]["set"]
    signature = scores.get(signature_key(MAIN_METRIC), "")
    method = [part for part in signature.split("|") if not part.startswith("version")]
    row["basis"] = "|".join([fingerprint, run.config().normalize.form, *method])
    return row


def _dev_merit(row: Row) -> float:
    score = row.get(f"dev_{MAIN_METRIC}")
    return -math.inf if score is None else METRICS[MAIN_METRIC].merit(score)


def _verdict(baseline: Row, row: Row) -> Row:
    """Test a run's translations against the baseline's, by the main metric."""
    if row["basis"] != baseline["basis"]:
        return {"verdict": "not comparable"}
    baseline_run = Run(Path(baseline["run"]))
    config = baseline_run.config()
    test = TestSet.of_run(baseline_run)
    scorer = Scorer(config.evaluate, test.target, config.normalize.form)
    first, second = (
        scorer.measure(MAIN_METRIC, storage.read_lines(run.translations), test.references)
        for run in (baseline_run, Run(Path(row["run"])))
    )
    p_value = first.p_value(second)
    if p_value >= _SIGNIFICANCE_LEVEL:
        return {"p_value": p_value, "verdict": "no clear difference"}
    merit = METRICS[MAIN_METRIC].merit
    direction = "better" if merit(second.score()) > merit(first.score()) else "worse"
    return {"p_value": p_value, "verdict": f"{direction}, p={p_value:.3f}"}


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
