"""Formatting scores as text, for the terminal and the report."""

from typing import Any

from tabulate import tabulate

from seq2seq.evaluation.metrics import METRICS, leading_metric, metrics_in, signature_key
from seq2seq.extras.reports import known_words
from seq2seq.extras.reports.robustness import as_table

DEV_METHOD = "greedy search on each line as it stands"
HOW_TO_READ = (
    "BLEU is the overlap of words and phrases with the reference, and chrF of characters, from 0 "
    "to 100. Roughly, a BLEU under 10 is of little use, 20 gives the gist and 40 is good. Compare "
    "scores only on one test set."
)


def interval_text(scores: dict[str, Any], name: str) -> str:
    """Format the confidence interval of the metric `name`. The text is empty if it has none."""
    interval = scores[f"{name}_interval"]
    return f"95%: {interval[0]:.1f} to {interval[1]:.1f}" if interval else ""


def gains(scores: dict[str, Any]) -> list[tuple[str, dict[str, float], dict[str, float]]]:
    """Return (title, scores before, scores after) for a run's fine-tuning and back-translation."""
    found = []
    if "before" in scores:
        found.append(("Before fine-tuning and after", scores["before"], scores))
    if general := scores.get("general"):
        found.append(("The same on the first run's test set", general["before"], general["after"]))
    if synthetic := scores.get("back_translation"):
        title = f"Before training on {synthetic['lines']:,} back-translated lines and after"
        found.append((title, synthetic["before"], scores))
    return found


def describe(scores: dict[str, Any], in_full: bool) -> str:
    """Write scores as text for the terminal.

    Args:
        scores: What `evaluate` returned, or a run's `scores.json`.
        in_full: Whether to add the tables by sentence length and of known words.
    """
    if "directions" in scores:
        parts = [f"{name}\n{describe(part, False)}" for name, part in scores["directions"].items()]
        return "\n\n".join([*parts, _aligned(directions_table(scores))])
    metrics = metrics_in(scores)
    width = max(len(metric.label) for metric in metrics.values())
    lines = []
    for name, metric in metrics.items():
        interval = interval_text(scores, name)
        figures = f"{scores[name]:.2f}  ({interval})" if interval else f"{scores[name]:.2f}"
        lines.append(f"{metric.label:<{width}} {figures}  {scores[signature_key(name)]}")
    if context := length_and_copying(scores):
        lines.append(context)
    for title, before, after in gains(scores):
        changes = [
            f"{metric.label} {before[name]:.2f} to {after[name]:.2f}"
            for name, metric in metrics_in(before).items()
        ]
        lines.append(f"{title}: {', '.join(changes)}")
    if in_full:
        name = leading_metric(scores["by_length"][0])
        table = [["words", "sentences", METRICS[name].label]]
        for group in scores["by_length"]:
            table.append([group["words"], str(group["sentences"]), f"{group[name]:.1f}"])
        lines += ["", _aligned(table)]
    if in_full and "known_words" in scores:
        lines += _known_words_lines(scores["known_words"], scores["sentences"])
    if "robustness" in scores:
        lines += ["", _aligned(as_table(scores["robustness"]))]
    if in_full:
        lines += ["", HOW_TO_READ]
    return "\n".join([*lines, *scores["notes"]])


def directions_table(scores: dict[str, Any]) -> list[list[str]]:
    """Return the test scores of each direction and their mean, as rows below a header."""
    metrics = metrics_in(scores)
    rows = scores["directions"] | {"mean": scores}
    header = ["direction", *(metric.label for metric in metrics.values())]
    return [header, *([name, *(f"{row[m]:.2f}" for m in metrics)] for name, row in rows.items())]


def _aligned(table: list[list[str]]) -> str:
    """Lay out `table` with the first column aligned to the left, and the figures to the right."""
    alignments = ["left", *["right"] * (len(table[0]) - 1)]
    return tabulate(table, tablefmt="plain", disable_numparse=True, colalign=alignments)


def length_and_copying(scores: dict[str, Any]) -> str:
    """Describe the length ratio and the score of copying the source, if `scores` has them."""
    parts = []
    if "length_ratio" in scores:
        parts.append(f"Length ratio {scores['length_ratio']:.2f} (translations to references).")
    if copying := scores.get("copying"):
        figures = [f"{METRICS[name].label} {score:.2f}" for name, score in copying.items()]
        parts.append(f"Copying the source scores {', '.join(figures)}.")
    return " ".join(parts)


def _known_words_lines(known: dict[str, Any], sentences: int) -> list[str]:
    lines = ["", "Of the test words that the corpus teaches:"]
    lines.append(_aligned(known_words.as_table(known)))
    if known["lacking"]:
        listing = ", ".join(f"{item['word']} ({item['sentences']})" for item in known["lacking"])
        count = f"{known['sentences_lacking']:,} of the {sentences:,} test sentences"
        lines.append(f"In {count}, the corpus lacks a word. The commonest: {listing}")
    return lines
