"""Making the data report, and writing it as text."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import monolingual
from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import REASONS, TOO_LONG, Pair
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.report import CorpusCounts, DataReport, SplitCounts, VocabularyFacts
from seq2seq.settings.schema import Config
from seq2seq.text.lang import UNK
from seq2seq.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_PERCENTILES = (50, 90, 95, 99, 100)
_SIDES = ("source", "target")


def describe(
    config: Config,
    corpus: Corpus,
    cleaned: CleanedPairs,
    kept: list[int],
    held_out: dict[str, list[Pair]],
    vocabulary: Vocabulary,
    lengths: NDArray[np.int32],
) -> DataReport:
    """Return the report on a corpus that has been prepared.

    Args:
        config: The settings that the data was prepared with.
        corpus: Its text.
        cleaned: Its pairs after cleaning, and what was dropped.
        kept: How many pairs of each corpus are trained on.
        held_out: The dev and test pairs.
        vocabulary: What the pairs were encoded with.
        lengths: Of every training pair, before the length rule. [N, 2]
    """
    corpora = zip(corpus.train, cleaned.rows_read, kept, strict=True)
    coverage = {
        side: _coverage([pair[i] for pair in held_out["dev"]], vocabulary)
        for i, side in enumerate(_SIDES)
    }
    assert config.max_length is not None
    return DataReport(
        source=vocabulary.source,
        target=vocabulary.target,
        synthetic=config.data.train is None and config.data.name == "sample",
        read=sum(cleaned.rows_read),
        kept=sum(kept),
        dropped=dict(cleaned.drops.counts.most_common()),
        examples=cleaned.drops.examples,
        passed_over=dict(corpus.passed_over),
        inventory=corpus.inventory,
        corpora=[CorpusCounts(files[0].path, read, n) for files, read, n in corpora],
        dev=SplitCounts(len(held_out["dev"]), "dev" not in corpus.held_out),
        test=SplitCounts(len(held_out["test"]), "test" not in corpus.held_out),
        max_length=config.max_length,
        lengths={side: _percentiles(lengths[:, i]) for i, side in enumerate(_SIDES)},
        length_for_99_percent=_percentiles(lengths.max(axis=1))["99"],
        vocabulary=VocabularyFacts(
            vocabulary.lang.tokenizer.kind, vocabulary.lang.n_words, coverage
        ),
        warnings=corpus.warnings(),
        files=corpus.files,
    )


def _percentiles(lengths: NDArray[np.int32]) -> dict[str, int]:
    return {str(p): int(np.percentile(lengths, p, method="higher")) for p in _PERCENTILES}


def _coverage(sentences: list[str], vocabulary: Vocabulary) -> float:
    """The share of the sentences' tokens that occur in the text that the vocabulary came from."""
    lang = vocabulary.lang
    ids = [i for text in sentences for i in vocabulary.encode(text)[:-1]]
    known = sum(i != UNK and lang.word2count[lang.int2word[i]] > 0 for i in ids)
    return known / max(len(ids), 1)


def summary(report: DataReport) -> str:
    """Return the counts of a data `report` in one paragraph."""
    dropped = ", ".join(f"{n:,} {REASONS[why][0]}" for why, n in report.dropped.items())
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
    """Return what the user should know about the data of `report`."""
    found = list(report.warnings)
    if (share := report.dropped.get(TOO_LONG, 0) / report.read) > 0.05:
        found.append(
            f"{share:.0%} of the pairs are longer than max_length={report.max_length}. "
            f"max_length={report.length_for_99_percent} would keep 99%."
        )
    return found


def log_summary(report: DataReport) -> None:
    """Log the summary of a data `report`, and its warnings."""
    log.info(summary(report))
    for warning in warnings(report):
        log.warning(warning)


def _describe_file(entry: dict[str, Any]) -> str:
    """Return an `entry` of the inventory as two lines."""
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
    lines = [summary(report), "", *map(_describe_file, report.inventory), ""]
    lines += [f"{c.name}: read {c.read:,}, kept {c.kept:,}" for c in report.corpora]
    lines += [f"Not counted as pairs: {n:,} {what}" for what, n in report.passed_over.items()]
    for reason, count in report.dropped.items():
        lines += ["", f"{REASONS[reason][0].capitalize()}: {count:,}"]
        for example in report.examples[reason]:
            lines.append(f"  {example['file']}, line {example['line']}")
            lines.append(f"    {example['source']!r} -> {example['target']!r}")
    lines += ["", f"Length in tokens, against max_length={report.max_length}"]
    lines.append("  percentile" + "".join(f"{p:>6}" for p in _PERCENTILES))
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
