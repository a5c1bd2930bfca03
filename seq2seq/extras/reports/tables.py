"""A comparison as tables: for the terminal, a spreadsheet, a paper and the report."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any

from seq2seq.evaluation.metrics import METRICS, SENTENCE_METRIC
from seq2seq.extras.reports.comparison import Comparison, Row, means, score_labels
from seq2seq.extras.reports.differences import LIKE, PAIRS, PARAMETERS, differing
from seq2seq.extras.reports.summary import DEV_METHOD

Table = list[list[str]]  # the first row is the header

_BESIDE_SCORES = (PAIRS, PARAMETERS)  # where they differ, no table of settings is honest without
_SENTENCES_IN_TEXT = 2
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # this and * would belong to the \\ that ends the row before
    "*": "{*}",
    "±": r"$\pm$",
}


def titled(comparison: Comparison) -> dict[str, Table]:
    """Return the tables of `comparison` that have something to say, by their titles."""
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
        figures = [_figure(row.get(key)) for key in labels]
        if "basis" not in row:
            figures = [row["verdict"], *figures[1:]]
        seeds = [str(row["settings"][key]) for key in seed]
        table.append([row["run"], *seeds, *_name_cells(row, keys), *figures])
    return table


def _setting_table(settings: list[Row]) -> Table:
    keys = _name_keys(settings)
    facts = [key for key in _differing_facts(settings) if key in _BESIDE_SCORES]
    labels = _labels(settings)
    labels |= {key: key for key in ("difference", "verdict") if any(key in s for s in settings)}
    table = [[*keys, "seeds", *facts, *labels.values()]]
    for setting in settings:
        figures = {key: _figure(setting.get(key)) for key in labels}
        if "seconds" in setting:
            figures["seconds"] = f"{setting['seconds']['mean']:.0f}"
        if "difference" in setting:
            figures["difference"] = f"{setting['difference']:+.2f}"
        seeds = "" if "file" in setting["name"] else str(len(setting["runs"]))
        sizes = [_fact(setting, key) for key in facts]
        table.append([*_name_cells(setting, keys), seeds, *sizes, *figures.values()])
    return table


def _fact_table(settings: list[Row]) -> Table:
    """A column for each setting, and a row for all else that differed."""
    trained = [setting for setting in settings if setting["facts"]]
    names = [", ".join(map(_value, setting["name"].values())) for setting in trained]
    keys = [key for key in _differing_facts(trained) if key not in _BESIDE_SCORES]
    header = [", ".join(_name_keys(trained)), *names]
    return [header, *([key, *(_fact(setting, key) for setting in trained)] for key in keys)]


def _labels(rows: list[Row]) -> dict[str, str]:
    """The titles of the scores and the time. Beside test scores, dev scores name their search."""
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
    return differing([{key: _fact(own, key) for key in own["facts"]} for own in trained])


def _fact(setting: Row, key: str) -> str:
    """The values of one fact in the runs of `setting`. Numbers that vary are given as a range."""
    values = setting["facts"].get(key, [None])
    if all(type(value) in (int, float) for value in values):
        return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
    return " or ".join(dict.fromkeys("-" if value is None else _value(value) for value in values))


def _value(value: Any) -> str:
    """A setting's value as it is typed."""
    if isinstance(value, list):
        return f"[{','.join(map(_value, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _figure(value: Any) -> str:
    if isinstance(value, dict):
        return " ± ".join(f"{part:.2f}" for part in value.values() if part is not None)
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def word_changes(setting: Row, direction: str) -> str:
    """List the words on which `setting` most "gained" or "lost", whichever is the `direction`."""
    words = setting[direction]["words"]
    return ", ".join(f"{own['word']} {round(own['change'], 1):+g}" for own in words) or "none"


def as_text(comparison: Comparison) -> str:
    """Write `comparison` in aligned columns, followed by its notes."""
    parts = [
        _aligned(table) if title == "Runs" else f"{title}\n{_aligned(table)}"
        for title, table in titled(comparison).items()
    ]
    if judged := [setting for setting in comparison["settings"] if "gained" in setting]:
        merit = METRICS[SENTENCE_METRIC].merit
        parts += _changes(max(judged, key=lambda own: merit(means(own)[SENTENCE_METRIC])))
    return "\n\n".join([*parts, *comparison["notes"]])


def _aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _changes(setting: Row) -> list[str]:
    parts = []
    for direction in ("gained", "lost"):
        lines = [["words", word_changes(setting, direction)]]
        for own in setting[direction]["sentences"][:_SENTENCES_IN_TEXT]:
            lines += [[f"{METRICS[SENTENCE_METRIC].label} {own['change']:+.0f}", own["source"]]]
            lines += [["  reference", own["reference"]], ["  baseline", own["baseline"]]]
            lines += [["  this", own["translation"]]]
        if len(lines) > 1:
            parts.append(f"Where {name_of(setting)} {direction} most\n{_aligned(lines)}")
    return parts


def as_csv(comparison: Comparison) -> str:
    """Write a row for each run of `comparison`, with the means and the verdict of its setting.

    A cell that a spreadsheet would run as a formula gets an apostrophe, so that it stays text.
    """
    rows = comparison["runs"]
    labels = score_labels(rows)
    setting_of = {name: own for own in comparison["settings"] for name in own["runs"]}
    keys = list(rows[0]["settings"])
    further = [key for key in _name_keys(rows) if key not in (*keys, "file")]
    columns = labels | {"seconds": "seconds", "verdict": "verdict"}
    parts = {"mean": "mean", "spread": "deviation"}
    table = [["run", *keys, *columns.values(), *further, *_BESIDE_SCORES, "dev search", "seeds"]]
    table[0] += [f"{label} {title}" for label in labels.values() for title in parts.values()]
    for row in rows:
        setting = setting_of.get(row["run"], {"runs": []})
        cells = [row["run"], *map(str, row["settings"].values())]
        cells += [*(_figure(row.get(key)) for key in columns), *_name_cells(row, further)]
        cells += [_figure(row["facts"].get(key)) for key in _BESIDE_SCORES]
        cells += [DEV_METHOD if "seconds" in row else "", str(len(setting["runs"]))]
        cells += [_figure(setting.get(key, {}).get(part)) for key in labels for part in parts]
        table.append(cells)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for cells in table:
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in cells)
    return output.getvalue().removesuffix("\n")


def as_markdown(comparison: Comparison) -> str:
    """Write the settings of `comparison` as Markdown tables, followed by its notes."""
    parts = []
    for table in _for_a_paper(comparison):
        header, *rows = _escaped(table, _markdown)
        lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, *map(_markdown, comparison["notes"])])


def as_latex(comparison: Comparison) -> str:
    """Write the settings of `comparison` as a `tabular` that needs no package.

    What else differed, and the notes, follow as comments.
    """
    table, *others = _for_a_paper(comparison)
    header, *rows = (" & ".join(row) + r" \\" for row in _escaped(table, _latex))
    lines = [rf"\begin{{tabular}}{{{'l' * len(table[0])}}}", r"\hline", header, r"\hline"]
    lines += [*rows, r"\hline", r"\end{tabular}"]
    comments = "\n".join([*map(_aligned, others), *comparison["notes"]])
    return "\n".join([*lines, *(f"% {line}" for line in comments.splitlines())])


def _for_a_paper(comparison: Comparison) -> list[Table]:
    if not comparison["settings"]:
        return [_run_table(comparison["runs"])]
    facts = _fact_table(comparison["settings"])
    return [_setting_table(comparison["settings"]), *([facts] if len(facts) > 1 else [])]


def _escaped(table: Table, escape: Callable[[str], str]) -> Table:
    return [list(map(escape, row)) for row in table]


def _markdown(text: str) -> str:
    # An underscore inside a word, as in max_steps, is plain text already.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.splitlines()))


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in " ".join(text.splitlines()))
    return re.sub(r"^-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))
