"""Computing the data report of a corpus that has just been prepared."""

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
        corpora=[CorpusCounts(files[0].path, n_read, n_kept) for files, n_read, n_kept in corpora],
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


def _percentiles(lengths: NDArray[np.int32]) -> dict[str, int]:
    return {str(p): int(np.percentile(lengths, p, method="higher")) for p in PERCENTILES}


def _coverage(sentences: list[str], vocabulary: Vocabulary) -> float:
    """Return the fraction of the tokens of `sentences` that occur in the training text."""
    ids = [index for text in sentences for index in vocabulary.encode(text)[:-1]]
    return sum(map(vocabulary.is_seen, ids)) / max(len(ids), 1)
