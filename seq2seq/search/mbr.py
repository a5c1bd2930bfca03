"""Minimum Bayes risk decoding: of many samples, take the one that agrees most with the others.

A weak model's likeliest translation is often short or repetitive. What most of its samples have in
common is a safer guess (Eikema and Aziz, 2020).
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from seq2seq.settings.schema import SearchConfig

_TEMPERATURE = 0.8
_TOP_K = 10
_MAX_NGRAM_ORDER = 6  # characters, as in chrF


def sampling_settings(settings: SearchConfig) -> SearchConfig:
    """Return how to draw the `settings.mbr` samples."""
    assert settings.mbr is not None
    return replace(
        settings,
        sample=True,
        n_best=settings.mbr,
        temperature=_TEMPERATURE,
        top_k=_TOP_K,
        top_p=1.0,
    )


def consensus(samples: list[str]) -> int:
    """Return the index of the one of `samples` with the best character F-score against the others.

    Precision and recall weigh the same. With chrF's weight on recall, the longest would win.
    """
    samples = ["".join(sample.split()) for sample in samples]
    precision = np.zeros(len(samples))
    recall = np.zeros(len(samples))
    for order in range(1, _MAX_NGRAM_ORDER + 1):
        ngrams = [_numbered_ngrams(sample, order) for sample in samples]
        counts = Counter(ngram for of_sample in ngrams for ngram in of_sample)
        matches = np.array([sum(counts[ngram] - 1 for ngram in of_sample) for of_sample in ngrams])
        sizes = np.array([max(len(of_sample), 1) for of_sample in ngrams])
        precision += matches / sizes
        recall += matches / sizes.mean()
    return int(np.argmax(precision * recall / np.maximum(precision + recall, 1e-9)))


def _numbered_ngrams(text: str, order: int) -> list[tuple[str, int]]:
    """Each n-gram with how often it has come so far, so that a repeat matches only a repeat."""
    seen: dict[str, int] = {}
    numbered = []
    for start in range(len(text) - order + 1):
        ngram = text[start : start + order]
        seen[ngram] = seen.get(ngram, 0) + 1
        numbered.append((ngram, seen[ngram]))
    return numbered
