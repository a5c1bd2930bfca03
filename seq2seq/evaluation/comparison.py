"""Runs side by side: what differs between them, and whether their scores really do."""

import csv
import io
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import StorageError
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run, runs_in
from seq2seq.settings.checking import flatten

_SIGNIFICANT = 0.05
_NOISE_NOTE = (
    "p comes from a paired bootstrap, which measures the noise of the test set and not that of "
    "the seed. To see the latter, train each setting with -m seed=1,2,3."
)
_UNRANKED_NOTE = "These runs were not all scored on one {} set in one way, so they are not ranked."

Table = list[list[Any]]  # the first row is the header


def find_runs(paths: list[Path]) -> list[Run]:
    """Each path is a run, or a folder of runs such as a sweep's."""
    found = []
    for path in paths:
        inside = sorted(runs_in(path), key=lambda run: (len(run.path.name), run.path.name))
        if not (Run(path).exists or inside):
            raise StorageError(f"{path} is not a run, and holds none. Name run folders.")
        found += [Run(path)] if Run(path).exists else inside
    return found


def compare(runs: list[Run], test: bool = True) -> dict[str, Any]:
    """The comparison as plain data. Without `test`, it has only dev scores, and ranks by them."""
    settings = [{k: v for k, v in flatten(run.config()).items() if k != "run"} for run in runs]
    keys = [key for key in settings[0] if any(own[key] != settings[0][key] for own in settings)]
    rows = [
        {"run": str(run.path), "settings": {key: own[key] for key in keys}, **_figures(run, test)}
        for run, own in zip(runs, settings, strict=True)
    ]
    done = [(run, row) for run, row in zip(runs, rows, strict=True) if "dev_bleu" in row]
    comparable = len({row["basis"] for _, row in done}) <= 1
    notes = [] if comparable else [_UNRANKED_NOTE.format("test" if test else "dev")]
    if test and len(done) > 1:
        done[0][1]["verdict"] = "baseline"
        for run, row in done[1:]:
            row |= _against(*done[0], run, row)
        notes += [_NOISE_NOTE] * any("p_value" in row for row in rows)
    if not test and comparable:
        rows.sort(key=lambda row: -row.get("dev_bleu", -1))
    return {"runs": rows, "seeds": _over_seeds([row for _, row in done]), "notes": notes}


def _figures(run: Run, test: bool) -> dict[str, Any]:
    if not run.scores.is_file():
        return {"verdict": "not finished"}
    scores = storage.read_json(run.scores)
    method = [part for part in scores["signature"].split("|") if not part.startswith("version")]
    basis = [(scores if test else scores["dev"])["set"], run.config().normalize.form, *method]
    figures = {"dev_bleu": scores["dev"]["bleu"], "seconds": scores["training"]["seconds"]}
    shown = ("bleu", "bleu_interval", "chrf", "signature") if test else ()
    return figures | {name: scores[name] for name in shown} | {"basis": "|".join(basis)}


def _against(
    first: Run, first_row: dict[str, Any], run: Run, row: dict[str, Any]
) -> dict[str, Any]:
    if row["basis"] != first_row["basis"]:
        return {"verdict": "not comparable"}
    config, test = first.config(), TestSet.of_run(first)
    p = Scorer(config.evaluate, test.target, config.normalize.form).p_value(
        storage.read_lines(first.translations),
        storage.read_lines(run.translations),
        test.references,
    )
    direction = "better" if row["bleu"] > first_row["bleu"] else "worse"
    verdict = f"{direction}, p={p:.3f}" if p < _SIGNIFICANT else "no clear difference"
    return {"p_value": p, "verdict": verdict}


def _over_seeds(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The mean and standard deviation of each group of runs that differ only in seed."""
    groups: dict[object, list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        others = {key: value for key, value in row["settings"].items() if key != "seed"}
        groups[repr(others), row["basis"]].append(
            row | {"settings": others, "seed": row["settings"].get("seed")}
        )
    return [
        {"settings": group[0]["settings"], "runs": [row["run"] for row in group]}
        | {
            name: {"mean": statistics.mean(values), "spread": statistics.stdev(values)}
            for name in ("dev_bleu", "bleu")
            if (values := [row[name] for row in group if name in row])
        }
        for group in groups.values()
        if len({row["seed"] for row in group}) > 1
    ]


def run_table(comparison: dict[str, Any]) -> Table:
    rows = comparison["runs"]
    labels = {"dev_bleu": "dev BLEU", "bleu": "test BLEU", "chrf": "chrF", "seconds": "seconds"}
    labels = {
        k: v for k, v in (labels | {"verdict": "verdict"}).items() if any(k in r for r in rows)
    }
    return [["run", *rows[0]["settings"], *labels.values()]] + [
        [row["run"], *map(str, row["settings"].values()), *(row.get(name, "") for name in labels)]
        for row in rows
    ]


def seed_table(comparison: dict[str, Any]) -> Table:
    if not (groups := comparison["seeds"]):
        return []
    labels = {k: v for k, v in (("dev_bleu", "dev BLEU"), ("bleu", "test BLEU")) if k in groups[0]}
    return [[*groups[0]["settings"], "seeds", *labels.values()]] + [
        [*map(str, group["settings"].values()), len(group["runs"])]
        + [f"{group[name]['mean']:.2f} ± {group[name]['spread']:.2f}" for name in labels]
        for group in groups
    ]


def cell_text(cell: Any) -> str:
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def as_text(comparison: dict[str, Any]) -> str:
    parts = [_aligned(run_table(comparison))]
    if seeds := seed_table(comparison):
        parts.append(f"Mean and standard deviation over seeds\n{_aligned(seeds)}")
    return "\n\n".join([*parts, *comparison["notes"]])


def _aligned(table: Table) -> str:
    cells = [list(map(cell_text, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def as_csv(comparison: dict[str, Any]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, and stays text."""
    output = io.StringIO()
    for row in run_table(comparison):
        cells = map(cell_text, row)
        guarded = ["'" * cell.startswith(tuple("=+-@\t\r")) + cell for cell in cells]
        csv.writer(output, lineterminator="\n").writerow(guarded)
    return output.getvalue().removesuffix("\n")
