"""The data of the charts: one run's history, or each setting's mean history over its seeds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seq2seq.errors import ConfigError
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, leading_metric
from seq2seq.extras.reports.advice import LogLine
from seq2seq.extras.reports.charts import Chart, Curve
from seq2seq.extras.reports.comparison import (
    INCOMPARABLE_DEV_NOTE,
    Comparison,
    Row,
    common_criterion,
    means,
)
from seq2seq.extras.reports.differences import PAIRS
from seq2seq.extras.reports.tables import name_of
from seq2seq.runs import Run

_SIZE = "data.train_size"
_STYLES = {"train": 0, "dev": 1, "test": 2}  # the style of each curve in a run's report
# the key in metrics.jsonl for each value of x_axis
_AXES = {"step": "step", "epoch": "epoch", "time": "seconds"}
_MAX_POINTS = 1000  # a longer curve is thinned out

Points = list[tuple[float, float]]


def of_run(history: list[LogLine], x_axis: str | None = None) -> list[Chart]:
    """Return the charts of one run's `history` over `x_axis`: the loss, and each dev score."""
    if x_axis == "pairs":
        raise ConfigError(f"x_axis=pairs needs several runs. Sweep over {_SIZE} first.")
    x = _AXES[x_axis or "step"]

    def curves(y: str, kinds: list[str]) -> list[Curve]:
        points = {kind: _points(history, kind, x, y) for kind in kinds}
        return [_mean(kind, _STYLES[kind], [line]) for kind, line in points.items() if line]

    charts = [Chart("Loss", x, curves("loss", ["train", "dev"]))]
    titles = _dev_titles([history])
    return charts + [Chart(title, x, curves(name, ["dev"])) for name, title in titles.items()]


def by_length(scores: dict[str, Any]) -> Chart:
    """Return the chart of a test set's `scores` by sentence length."""
    groups = scores["by_length"]
    name = leading_metric(groups[0])
    bars = Curve("test", _STYLES["test"], [g["words"] for g in groups], [g[name] for g in groups])
    return Chart(f"Test {METRICS[name].label}", "source words", [bars], "bars")


def of_settings(
    runs: list[Run], comparison: Comparison, x_axis: str | None, shorten: Callable[[str], str]
) -> list[Chart]:
    """Return the charts of the `comparison` of `runs`. `shorten` abbreviates paths in names.

    Without an `x_axis`, a sweep over `data.train_size` is plotted against the number of pairs, runs
    that all had a time budget against time, and others against the step.
    """
    sizes = {setting["name"].get(_SIZE) for setting in comparison["settings"]}
    if x_axis == "pairs" or (x_axis is None and len(sizes) > 1):
        return _over_pairs(comparison["settings"], runs, shorten)
    x = _AXES[x_axis or ("time" if all(run.config().train.max_minutes for run in runs) else "step")]
    groups = [(name_of(setting), setting["runs"]) for setting in comparison["settings"]]
    unfinished = [row["run"] for row in comparison["runs"] if "basis" not in row]
    groups += [(f"{path} (not finished)", [path]) for path in unfinished]
    histories = {str(run.path): run.history() for run in runs}
    charts = []
    titles = (
        {} if INCOMPARABLE_DEV_NOTE in comparison["notes"] else _dev_titles([*histories.values()])
    )
    for y, title in (titles | {"loss": "Dev loss"}).items():
        curves = []
        for style, (name, paths) in enumerate(groups):
            seeds = [_points(histories[path], "dev", x, y) for path in paths]
            if all(seeds):
                curves.append(_mean(shorten(name), style, seeds))
        charts.append(Chart(title, x, curves))
    return charts


def _over_pairs(settings: list[Row], runs: list[Run], shorten: Callable[[str], str]) -> list[Chart]:
    """Plot final scores against the number of training pairs.

    Settings that differ only in `data.train_size` form one curve.
    """
    if len({setting["basis"] for setting in settings}) != 1:
        raise ConfigError(
            "Scores by the number of pairs need finished runs that were all scored on one test "
            "set in one way. Leave out the others, or set x_axis=step."
        )
    name = common_criterion(runs).metric_for(means(settings[-1]))
    groups: dict[str, list[Row]] = defaultdict(list)
    for setting in sorted(settings, key=_pairs):
        others = {key: value for key, value in setting["name"].items() if key != _SIZE}
        groups[name_of({"name": others})].append(setting)
    titles = {name: f"Test {METRICS[name].label}"}
    if all(f"dev_{MAIN_METRIC}" in setting for setting in settings):
        titles[f"dev_{MAIN_METRIC}"] = f"Dev {METRICS[MAIN_METRIC].label} (greedy)"
    charts = []
    for key, title in titles.items():
        curves = []
        for style, (label, group) in enumerate(groups.items()):
            scores = [setting[key]["mean"] for setting in group]
            spreads = [setting[key]["spread"] or 0 for setting in group]
            curves.append(Curve(shorten(label), style, list(map(_pairs, group)), scores, spreads))
        charts.append(Chart(title, "training pairs", curves, "sizes"))
    return charts


def _pairs(setting: Row) -> int:
    return int(setting["facts"][PAIRS][0])


def _dev_titles(histories: list[list[LogLine]]) -> dict[str, str]:
    validated = {key for history in histories for line in history for key in line}
    return {
        name: f"Dev {metric.label} (greedy)"
        for name, metric in METRICS.items()
        if name == MAIN_METRIC or name in validated
    }


def _points(history: list[LogLine], kind: str, x: str, y: str) -> Points:
    lines = [line for line in history if line["kind"] == kind and line.get(y) is not None]
    return [(line[x], line[y]) for line in lines[:: len(lines) // _MAX_POINTS + 1]]


def _mean(name: str, style: int, seeds: Sequence[Points]) -> Curve:
    """Return the mean of the curves in `seeds`, with their standard deviation.

    If they have different numbers of points, all are interpolated at the x values of the curve that
    ends first, so that every mean includes every seed.
    """
    curves = [np.array(points) for points in seeds]
    if len(set(map(len, curves))) > 1:
        x = min(curves, key=lambda curve: curve[-1, 0])[:, 0]
        curves = [np.column_stack([x, np.interp(x, curve[:, 0], curve[:, 1])]) for curve in curves]
    x, y = np.mean(curves, axis=0).T
    spread = np.std(curves, axis=0, ddof=1)[:, 1].tolist() if len(curves) > 1 else None
    return Curve(name, style, x.tolist(), y.tolist(), spread)
