"""Computing the data report of a corpus that has just been prepared."""

import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.encoding import EncodedCorpus
from seq2seq.corpus.held_out import HeldOut
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.report import (
    PERCENTILES,
    CorpusCounts,
    DataReport,
    SplitCounts,
    VocabularyStatistics,
)
from seq2seq.text.vocabulary import Vocabulary

_SIDES = ("source", "target")


def build_report(
    corpus: Corpus, cleaned: CleanedPairs, held_out: HeldOut, encoded: EncodedCorpus
) -> DataReport:
    """Return the data report of `corpus`, from the results of each step of its preparation."""
    vocabulary = encoded.vocabulary
    kept = np.diff(np.searchsorted(encoded.kept_rows, [0, *cleaned.ends])).tolist()
    corpora = zip(corpus.train, cleaned.rows_read, kept, strict=True)
    coverage = {
        side: _coverage([pair[i] for pair in held_out.dev], vocabulary)
        for i, side in enumerate(_SIDES)
    }
    return DataReport(
        source=vocabulary.source,
        target=vocabulary.target,
        synthetic=corpus.is_sample,
        read=sum(cleaned.rows_read),
        kept=sum(kept),
        dropped=dict(cleaned.drops.counts.most_common()),
        examples=cleaned.drops.examples,
        passed_over=dict(corpus.passed_over),
        inventory=corpus.inventory,
        corpora=[CorpusCounts(files[0].path if files else "", *n) for files, *n in corpora],
        dev=SplitCounts(len(held_out.dev), held_out="dev" not in corpus.held_out),
        test=SplitCounts(len(held_out.test), held_out="test" not in corpus.held_out),
        max_length=encoded.max_length,
        lengths={side: _percentiles(encoded.lengths[:, i]) for i, side in enumerate(_SIDES)},
        length_for_99_percent=_percentiles(encoded.lengths.max(axis=1))["99"],
        vocabulary=VocabularyStatistics(
            vocabulary.lang.tokenizer.kind, vocabulary.lang.n_words, coverage
        ),
        warnings=corpus.warnings(),
        augmented=encoded.n_augmented,
        files=corpus.files,
    )


def total_report(reports: list[DataReport]) -> DataReport:
    """Return the data report of a run, given that of each of its directions."""
    first, *others = reports
    if not others:
        return first

    def total(split: str) -> SplitCounts:
        sets = [getattr(report, split) for report in reports]
        return SplitCounts(sum(s.pairs for s in sets), any(s.held_out for s in sets))

    files = {tuple(file.values()): file for report in reports for file in report.files}
    coverage = {side: min(r.vocabulary.dev_coverage[side] for r in reports) for side in _SIDES}
    fingerprints = "".join(report.fingerprint for report in reports)
    return DataReport(
        source=", ".join(dict.fromkeys(report.source for report in reports)),
        target=", ".join(dict.fromkeys(report.target for report in reports)),
        synthetic=first.synthetic,
        read=sum(report.read for report in reports),
        kept=sum(report.kept for report in reports),
        dropped=dict(sum((Counter(report.dropped) for report in reports), Counter())),
        examples={},
        passed_over={},
        inventory=[],
        corpora=[],
        dev=total("dev"),
        test=total("test"),
        max_length=first.max_length,
        lengths={},
        length_for_99_percent=max(report.length_for_99_percent for report in reports),
        vocabulary=replace(first.vocabulary, dev_coverage=coverage),
        warnings=list(dict.fromkeys(text for report in reports for text in report.warnings)),
        augmented=sum(report.augmented for report in reports),
        files=list(files.values()),
        fingerprint=hashlib.sha256(fingerprints.encode()).hexdigest()[: len(first.fingerprint)],
        directions={report.direction.name: report for report in reports},
    )


def _percentiles(lengths: NDArray[np.int32]) -> dict[str, int]:
    return {str(p): int(np.percentile(lengths, p, method="higher")) for p in PERCENTILES}


def _coverage(sentences: list[str], vocabulary: Vocabulary) -> float:
    """Return the fraction of the tokens of `sentences` that occur in the training text."""
    ids = [index for text in sentences for index in vocabulary.encode(text)[:-1]]
    return sum(map(vocabulary.is_seen, ids)) / max(len(ids), 1)
