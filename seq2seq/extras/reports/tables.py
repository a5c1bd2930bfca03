"""A comparison as tables: for the terminal, a spreadsheet, a paper and the report."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any

from tabulate import tabulate

from seq2seq.evaluation.metrics import METRICS, SENTENCE_METRIC
from seq2seq.extras.reports.comparison import Comparison, Row, means, score_labels
from seq2seq.extras.reports.differences import LIKE, PAIRS, PARAMETERS, differing
from seq2seq.extras.reports.summary import DEV_METHOD

Table = list[list[str]]  # the first row is the header

# Where these facts differ they are shown beside the scores, which would mislead without them.
_BESIDE_SCORES = (PAIRS, PARAMETERS)
_MAX_SENTENCES_IN_TEXT = 2
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # LaTeX would read [ or * as an argument of the \\ that ends the previous row.
    "*": "{*}",
    "±": r"$\pm$",
}


def titled(comparison: Comparison) -> dict[str, Table]:
    """Return the non-empty tables of `comparison`, by title."""
    tables = {
        "Runs": _run_table(comparison["runs"]),
        "Settings": _setting_table(comparison["settings"]),
        "What else differed": _fact_table(comparison["settings"]),
    }
    if len(comparison["runs"]) == 1:
        del tables["Settings"]
    return {title: table for title, table in tables.items() if len(table) > 1}


def name_of(row: Row) -> str:
    """Return the name of the setting of `row`, which is a run or a setting."""
    name = row["name"]
    return name.get(LIKE) or ", ".join(f"{key}={_value(value)}" for key, value in name.items())


def _run_table(rows: list[Row]) -> Table:
    labels = _labels(rows)
    keys = [key for key in _name_keys(rows) if key not in ("file", LIKE)]
    seed = ["seed"] * ("seed" in rows[0]["settings"])
    table = [["run", *seed, *keys, *labels.values()]]
    for row in rows:
        cells = [_format_cell(row.get(key)) for key in labels]
        if "basis" not in row:
            cells = [row["verdict"], *cells[1:]]
        seeds = [str(row["settings"][key]) for key in seed]
        table.append([row["run"], *seeds, *_name_cells(row, keys), *cells])
    return table


def _setting_table(settings: list[Row]) -> Table:
    keys = _name_keys(settings)
    facts = [key for key in _differing_facts(settings) if key in _BESIDE_SCORES]
    labels = _labels(settings)
    labels |= {key: key for key in ("difference", "verdict") if any(key in s for s in settings)}
    table = [[*keys, "seeds", *facts, *labels.values()]]
    for setting in settings:
        cells = {key: _format_cell(setting.get(key)) for key in labels}
        if "seconds" in setting:
            cells["seconds"] = f"{setting['seconds']['mean']:.0f}"
        if "difference" in setting:
            cells["difference"] = f"{setting['difference']:+.2f}"
        seeds = "" if "file" in setting["name"] else str(len(setting["runs"]))
        sizes = [_fact(setting, key) for key in facts]
        table.append([*_name_cells(setting, keys), seeds, *sizes, *cells.values()])
    return table


def _fact_table(settings: list[Row]) -> Table:
    """Return a table with a column for each setting, and a row for each fact that differs."""
    trained = [setting for setting in settings if setting["facts"]]
    names = [", ".join(map(_value, setting["name"].values())) for setting in trained]
    keys = [key for key in _differing_facts(trained) if key not in _BESIDE_SCORES]
    header = [", ".join(_name_keys(trained)), *names]
    return [header, *([key, *(_fact(setting, key) for setting in trained)] for key in keys)]


def _labels(rows: list[Row]) -> dict[str, str]:
    """Return the column titles. Beside test scores, dev scores are marked as greedy."""
    labels = score_labels(rows)
    if labels.keys() & METRICS:
        for name in METRICS:
            if f"dev_{name}" in labels:
                labels[f"dev_{name}"] += " (greedy)"
    return labels | {"seconds": "seconds"}


def _name_keys(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row["name"]))


def _name_cells(row: Row, keys: list[str]) -> list[str]:
    return [_value(row["name"][key]) if key in row["name"] else "" for key in keys]


def _differing_facts(settings: list[Row]) -> list[str]:
    trained = [setting for setting in settings if setting["facts"]]
    return differing(
        [{key: _fact(setting, key) for key in setting["facts"]} for setting in trained]
    )


def _fact(setting: Row, key: str) -> str:
    """Format the values of one fact over the runs of `setting`. Varying numbers become a range."""
    values = setting["facts"].get(key, [None])
    if all(type(value) in (int, float) for value in values):
        return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
    return " or ".join(dict.fromkeys("-" if value is None else _value(value) for value in values))


def _value(value: Any) -> str:
    """Format a value as it would be typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(_value, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _format_cell(value: Any) -> str:
    if isinstance(value, dict):
        return " ± ".join(f"{part:.2f}" for part in value.values() if part is not None)
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def word_changes(setting: Row, direction: str) -> str:
    """List the words that changed most in `setting`. `direction` is "gained" or "lost"."""
    words = setting[direction]["words"]
    return ", ".join(f"{item['word']} {round(item['change'], 1):+g}" for item in words) or "none"


def as_text(comparison: Comparison) -> str:
    """Write `comparison` in aligned columns, followed by its notes."""
    parts = [
        _aligned(table) if title == "Runs" else f"{title}\n{_aligned(table)}"
        for title, table in titled(comparison).items()
    ]
    if judged := [setting for setting in comparison["settings"] if "gained" in setting]:
        merit = METRICS[SENTENCE_METRIC].merit
        parts += _changes(max(judged, key=lambda setting: merit(means(setting)[SENTENCE_METRIC])))
    return "\n\n".join([*parts, *comparison["notes"]])


def _aligned(table: Table) -> str:
    return tabulate(table, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


def _changes(setting: Row) -> list[str]:
    parts = []
    for direction in ("gained", "lost"):
        lines = [["words", word_changes(setting, direction)]]
        for example in setting[direction]["sentences"][:_MAX_SENTENCES_IN_TEXT]:
            lines += [
                [f"{METRICS[SENTENCE_METRIC].label} {example['change']:+.0f}", example["source"]]
            ]
            lines += [["  reference", example["reference"]], ["  baseline", example["baseline"]]]
            lines += [["  this", example["translation"]]]
        if len(lines) > 1:
            parts.append(f"Where {name_of(setting)} {direction} most\n{_aligned(lines)}")
    return parts


def as_csv(comparison: Comparison) -> str:
    """Write a row for each run of `comparison`, with the means and the verdict of its setting.

    A cell that a spreadsheet would run as a formula gets an apostrophe, so that it stays text.
    """
    rows = comparison["runs"]
    labels = score_labels(rows)
    setting_of = {name: setting for setting in comparison["settings"] for name in setting["runs"]}
    keys = list(rows[0]["settings"])
    further = [key for key in _name_keys(rows) if key not in (*keys, "file")]
    columns = labels | {"seconds": "seconds", "verdict": "verdict"}
    parts = {"mean": "mean", "spread": "deviation"}
    table = [["run", *keys, *columns.values(), *further, *_BESIDE_SCORES, "dev search", "seeds"]]
    table[0] += [f"{label} {title}" for label in labels.values() for title in parts.values()]
    for row in rows:
        setting = setting_of.get(row["run"], {"runs": []})
        cells = [row["run"], *map(str, row["settings"].values())]
        cells += [*(_format_cell(row.get(key)) for key in columns), *_name_cells(row, further)]
        cells += [_format_cell(row["facts"].get(key)) for key in _BESIDE_SCORES]
        cells += [DEV_METHOD if "seconds" in row else "", str(len(setting["runs"]))]
        cells += [_format_cell(setting.get(key, {}).get(part)) for key in labels for part in parts]
        table.append(cells)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for cells in table:
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in cells)
    return output.getvalue().removesuffix("\n")


def as_markdown(comparison: Comparison) -> str:
    """Write the settings of `comparison` as Markdown tables, followed by its notes."""
    parts = [_markup(table, "github", _escape_markdown) for table in _paper_tables(comparison)]
    return "\n\n".join([*parts, *map(_escape_markdown, comparison["notes"])])


def as_latex(comparison: Comparison) -> str:
    """Write the settings of `comparison` as a `tabular` that needs no package.

    What else differed, and the notes, follow as comments.
    """
    table, *others = _paper_tables(comparison)
    # tabulate's "latex" format does not escape |, [, * or --, so the cells are escaped here.
    lines = [_markup(table, "latex_raw", _escape_latex)]
    comments = "\n".join([*map(_aligned, others), *comparison["notes"]])
    return "\n".join([*lines, *(f"% {line}" for line in comments.splitlines())])


def _paper_tables(comparison: Comparison) -> list[Table]:
    if not comparison["settings"]:
        return [_run_table(comparison["runs"])]
    facts = _fact_table(comparison["settings"])
    return [_setting_table(comparison["settings"]), *([facts] if len(facts) > 1 else [])]


def _markup(table: Table, table_format: str, escape: Callable[[str], str]) -> str:
    """Lay out `table` in one of tabulate's formats, after applying `escape` to every cell."""
    header, *rows = (list(map(escape, row)) for row in table)
    return tabulate(rows, header, table_format, disable_numparse=True)


def _escape_markdown(text: str) -> str:
    # An underscore inside a word, as in max_steps, is plain text already.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.splitlines()))


def _escape_latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in " ".join(text.splitlines()))
    return re.sub(r"^-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))
