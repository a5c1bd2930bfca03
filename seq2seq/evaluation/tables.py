"""A comparison of runs as tables: for the terminal, for a spreadsheet and for the report."""

import csv
import io
from typing import Any

from seq2seq.evaluation.comparison import Comparison, score_labels

Table = list[list[str]]  # the first row is the header

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def run_table(comparison: Comparison) -> Table:
    """Return a table with a row for each run in `comparison`."""
    rows = comparison["runs"]
    labels = score_labels(rows)
    for key in ("seconds", "verdict"):
        if any(key in row for row in rows):
            labels[key] = key
    table = [["run", *rows[0]["settings"], *labels.values()]]
    for row in rows:
        figures = [_cell(row.get(key, "")) for key in labels]
        table.append([row["run"], *map(str, row["settings"].values()), *figures])
    return table


def seed_table(comparison: Comparison) -> Table:
    """Return a table of the means over seeds in `comparison`. It is empty if there are none."""
    groups = comparison["seeds"]
    if not groups:
        return []
    labels = score_labels(groups)
    table = [[*groups[0]["settings"], "seeds", *labels.values()]]
    for group in groups:
        figures = [_cell(group.get(key, "")) for key in labels]
        table.append([*map(str, group["settings"].values()), str(len(group["runs"])), *figures])
    return table


def as_text(comparison: Comparison) -> str:
    """Write `comparison` in aligned columns, followed by its notes."""
    parts = [_aligned(run_table(comparison))]
    if seeds := seed_table(comparison):
        parts.append(f"Mean and standard deviation over seeds\n{_aligned(seeds)}")
    return "\n\n".join([*parts, *comparison["notes"]])


def as_csv(comparison: Comparison) -> str:
    """Write the runs of `comparison` as CSV.

    A cell that a spreadsheet would run as a formula gets an apostrophe, so that it stays text.
    """
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for row in run_table(comparison):
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row)
    return output.getvalue().removesuffix("\n")


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{value['mean']:.2f} ± {value['spread']:.2f}"
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
