"""Learning a `Lexicon` by word alignment.

This is IBM model 1 (Brown et al., 1993) in both directions at once. A link counts only as far as
the two directions agree on it (Liang, Taskar and Klein, 2006), which keeps a rare word from
being aligned to its whole sentence. A weak prior favours links near the diagonal (Dyer et al.,
2013).
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Pair
from seq2seq.text.lexicon import Lexicon, lexicon_words, record_spellings
from seq2seq.text.tokenizers import Tokenizer

_MAX_SENTENCE_WORDS = 100  # a longer sentence says too little about each word to align it
_EM_ITERATIONS = 5
_DIAGONAL_TENSION = 2.0  # how strongly the prior favours links between similar positions
_NULL_WEIGHT = 1e-3  # the weight of leaving a word unaligned
_MAX_TRANSLATIONS = 40  # for each word; high enough for a shortlist to have all inflected forms
_MIN_PROBABILITY = 0.0005
# The expected number of links that a translation needs, unless it is the word's best. Weaker
# entries would only reveal which words occurred in the same training sentence.
_MIN_LINK_COUNT = 0.3
_KEYS_PER_CHUNK = 2**21

Words = NDArray[np.int32]
Keys = NDArray[np.int64]  # a source word in the upper half of the bits, a target word in the lower
Floats = NDArray[np.float32]


class _Group(NamedTuple):
    """N pairs that all have S source words and T target words."""

    sources: Words  # [N, S]
    targets: Words  # [N, T]

    def keys(self) -> Keys:
        return self.sources[:, :, None].astype(np.int64) << 32 | self.targets[:, None]


class _Links(NamedTuple):
    """Each source and target word that co-occur, with the expected number of links between them."""

    sources: Words
    targets: Words
    counts: Floats


def learn_lexicon(pairs: Iterable[Pair], tokenizer: Tokenizer | None = None) -> Lexicon:
    """Align the words of `pairs`. The `tokenizer` splits scripts without spaces into words."""
    source_ids: dict[str, int] = {}
    target_ids: dict[str, int] = {}
    spellings: list[dict[str, str]] = [{}, {}]

    def word_ids(ids: dict[str, int], side_spellings: dict[str, str], text: str) -> list[int]:
        record_spellings(text, side_spellings)
        return [ids.setdefault(word, len(ids)) for word in lexicon_words(text, tokenizer)]

    encoders = [
        lru_cache(2**17)(partial(word_ids, *side))
        for side in zip((source_ids, target_ids), spellings, strict=True)
    ]
    by_shape: dict[tuple[int, int], array[int]] = defaultdict(lambda: array("i"))
    pair_counts: Counter[int] = Counter()
    for pair in pairs:
        source, target = (
            list(chain.from_iterable(map(encode, side.split())))
            for encode, side in zip(encoders, pair, strict=True)
        )
        pair_counts.update(set(source))
        if 0 < len(source) <= _MAX_SENTENCE_WORDS and 0 < len(target) <= _MAX_SENTENCE_WORDS:
            by_shape[len(source), len(target)].extend(source + target)

    lexicon = Lexicon({word: pair_counts[index] for word, index in source_ids.items()})
    lexicon.spellings = [
        {word: spelling for word, spelling in side.items() if spelling != word}
        for side in spellings
    ]
    groups = [
        _Group(*np.hsplit(np.frombuffer(words, np.int32).reshape(-1, sum(shape)), [shape[0]]))
        for shape, words in by_shape.items()
    ]
    if groups:
        _add_translations(lexicon, groups, list(source_ids), list(target_ids))
    return lexicon


def _add_translations(
    lexicon: Lexicon, groups: list[_Group], source_words: list[str], target_words: list[str]
) -> None:
    """Align `groups`, and add each source word's likely translations to `lexicon`."""
    links = _align(groups)
    occurrences = np.bincount(np.concatenate([group.sources.ravel() for group in groups]))
    is_likely = links.counts >= _MIN_PROBABILITY * occurrences.astype(np.float32)[links.sources]
    likely = zip(*(column[is_likely].tolist() for column in links), strict=True)
    ranked = sorted((-n, source_words[s], target_words[t], s) for s, t, n in likely)
    best_sources: dict[str, str] = {}
    for negative_count, word, translation, index in ranked:
        translations = lexicon.translations.setdefault(word, {})
        if best_sources.setdefault(translation, word) == word and not translations:
            lexicon.mutual[word] = translation
        has_room = len(translations) < _MAX_TRANSLATIONS
        if not translations or (has_room and -negative_count >= _MIN_LINK_COUNT):
            translations[translation] = round(-negative_count / int(occurrences[index]), 4)


def _align(groups: list[_Group]) -> _Links:
    """Estimate the expected count of each link by expectation maximisation."""
    keys = _distinct_keys(groups)
    cells = [_indices_in(group.keys(), keys) for group in groups]  # each [N, S, T]
    sources = (keys >> 32).astype(np.int32)
    targets = keys.astype(np.int32)
    del keys
    forward = backward = np.ones(len(sources), np.float32)
    for _ in range(_EM_ITERATIONS):
        counts = np.zeros(len(sources), np.float32)
        for links in cells:
            prior = _prior(*links.shape[1:])
            forward_posterior = forward[links] * prior
            forward_posterior /= forward_posterior.sum(axis=1, keepdims=True) + _NULL_WEIGHT
            backward_posterior = backward[links] * prior
            backward_posterior /= backward_posterior.sum(axis=2, keepdims=True) + _NULL_WEIGHT
            np.add.at(counts, links.ravel(), (forward_posterior * backward_posterior).ravel())
        forward = _conditional_probabilities(counts, sources)
        backward = _conditional_probabilities(counts, targets)
    return _Links(sources, targets, counts)


def _distinct_keys(groups: list[_Group]) -> Keys:
    """Return the sorted, distinct keys of all links. They are merged in chunks to save memory."""
    distinct = np.empty(0, np.int64)
    pending: list[Keys] = []
    for group in groups:
        pending.append(group.keys().ravel())
        if group is groups[-1] or sum(map(len, pending)) > _KEYS_PER_CHUNK:
            keys = np.concatenate([distinct, *pending])
            keys.sort()
            distinct = keys[np.append(True, keys[1:] != keys[:-1])]
            pending = []
    return distinct


def _indices_in(keys: Keys, distinct: Keys) -> Words:
    """Return the index of each of `keys` in `distinct`. Sorting them first is much faster."""
    order = keys.argsort(axis=None)
    indices = np.empty(keys.size, np.int32)
    indices[order] = distinct.searchsorted(keys.ravel()[order])
    return indices.reshape(keys.shape)


def _conditional_probabilities(counts: Floats, given: Words) -> Floats:
    """Normalise `counts` over the links of each `given` word. Each total is smoothed by 1."""
    totals = np.bincount(given, counts) + 1
    return counts / totals.astype(np.float32)[given]


def _prior(source_length: int, target_length: int) -> Floats:
    """Return the diagonal prior for each pair of a source and a target position. [S, T]"""
    source, target = ((np.arange(n) + 0.5) / n for n in (source_length, target_length))
    return np.exp(-_DIAGONAL_TENSION * abs(source[:, None] - target), dtype=np.float32)
