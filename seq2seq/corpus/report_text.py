"""Writing the data report as text, for the log and for `seq2seq prepare`."""

import logging
from typing import Any

from seq2seq.corpus import monolingual
from seq2seq.corpus.cleaning import REASONS, TOO_LONG
from seq2seq.corpus.report import PERCENTILES, DataReport, SplitCounts

log = logging.getLogger(__name__)

_TOO_LONG_WARNING_FRACTION = 0.05


def summary(report: DataReport) -> str:
    """Return the counts of a data `report` in one paragraph for each direction."""
    if report.directions:
        return "\n".join(map(summary, report.directions.values()))
    dropped = ", ".join(
        f"{count:,} {REASONS[reason].description}" for reason, count in report.dropped.items()
    )
    sets = f"dev {_describe_split(report.dev)}, test {_describe_split(report.test)}"
    text = (
        f"Data: {report.source} to {report.target}; read {report.read:,} pairs, kept "
        f"{report.kept:,} for training; {sets}. Dropped: {dropped or 'none'}."
    )
    if report.augmented:
        text += f" Augmentation adds {report.augmented:,} pairs."
    if report.monolingual:
        text += f" {monolingual.summary(report.monolingual)}"
    return text


def _describe_split(split: SplitCounts) -> str:
    return f"{split.pairs:,} (held out)" if split.held_out else f"{split.pairs:,}"


def warnings(report: DataReport) -> list[str]:
    """Return the warnings in `report`, and one more if `max_length` dropped many pairs."""
    messages = list(report.warnings)
    if (fraction := report.dropped.get(TOO_LONG, 0) / report.read) > _TOO_LONG_WARNING_FRACTION:
        messages.append(
            f"{fraction:.0%} of the pairs are longer than max_length={report.max_length}. "
            f"max_length={report.length_for_99_percent} would keep 99%."
        )
    return messages


def log_summary(report: DataReport) -> None:
    """Log the summary of a data `report`, and its warnings."""
    log.info(summary(report))
    for warning in warnings(report):
        log.warning(warning)


def _describe_file(entry: dict[str, Any]) -> str:
    """Return two lines for an inventory `entry`: the file's role and name, and how it was read."""
    if "reason" in entry:
        decision = entry["reason"]
    elif "columns" in entry:
        (source, target), (first, second) = entry["languages"], entry["columns"]
        decision = f"{source} is column {first} and {target} is {second}, by {entry['evidence']}"
    else:
        decision = f"{entry['languages'][0]} alone"
    return f"{entry['role']:<12}{entry['name']}\n{'':<12}  {decision}"


def details(report: DataReport) -> str:
    """Return a data `report` in full, as `seq2seq prepare` prints it."""
    if report.directions:
        return "\n\n\n".join(map(details, report.directions.values()))
    lines = [summary(report), "", *map(_describe_file, report.inventory), ""]
    lines += [f"{c.name}: read {c.read:,}, kept {c.kept:,}" for c in report.corpora if c.name]
    lines += [f"Not counted as pairs: {n:,} {kind}" for kind, n in report.passed_over.items()]
    for reason, count in report.dropped.items():
        lines += ["", f"{REASONS[reason].description.capitalize()}: {count:,}"]
        for example in report.examples[reason]:
            lines.append(f"  {example['file']}, line {example['line']}")
            lines.append(f"    {example['source']!r} -> {example['target']!r}")
    lines += ["", f"Length in tokens, against max_length={report.max_length}"]
    lines.append("  percentile" + "".join(f"{p:>6}" for p in PERCENTILES))
    for side, lengths in report.lengths.items():
        lines.append(f"  {side:<10}" + "".join(f"{n:>6}" for n in lengths.values()))
    vocabulary = report.vocabulary
    coverage = vocabulary.dev_coverage
    lines += [
        "",
        f"Vocabulary: {vocabulary.size:,} {vocabulary.tokenizer} tokens, which cover "
        f"{coverage['source']:.2%} of the dev source and {coverage['target']:.2%} of its target",
    ]
    return "\n".join(lines)
