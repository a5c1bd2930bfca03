"""Learning a `Lexicon` by word alignment.

This is IBM model 1 (Brown et al., 1993) in both directions at once. A link counts only as far as
the two directions agree on it (Liang, Taskar and Klein, 2006), which keeps a rare word from
collecting its whole sentence. Links near the diagonal are preferred a little (Dyer et al., 2013).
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

_MOST_WORDS = 100  # of a sentence; a longer one tells too little about each
_ITERATIONS = 5
_DIAGONAL = 2.0  # how strongly links between like positions are preferred
_UNLINKED = 1e-3  # the weight of leaving a word without a link
_MOST_TRANSLATIONS = 40  # of a word; a shortlist needs all its forms
_LEAST_PROBABILITY = 0.0005
# For any translation but a word's best. Weaker links would tell which words shared a sentence.
_LEAST_LINKS = 0.3
_KEYS_AT_A_TIME = 2**21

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
    """Each source and target word that share a pair, and how often they translate each other."""

    sources: Words
    targets: Words
    counts: Floats


def learn_lexicon(pairs: Iterable[Pair], tokenizer: Tokenizer | None = None) -> Lexicon:
    """Align the words of `pairs`. The `tokenizer` cuts scripts without spaces into words."""
    source_ids: dict[str, int] = {}
    target_ids: dict[str, int] = {}
    spellings: list[dict[str, str]] = [{}, {}]

    def ids_in(known: dict[str, int], known_spellings: dict[str, str], text: str) -> list[int]:
        record_spellings(text, known_spellings)
        return [known.setdefault(word, len(known)) for word in lexicon_words(text, tokenizer)]

    readers = [
        lru_cache(2**17)(partial(ids_in, *side))
        for side in zip((source_ids, target_ids), spellings, strict=True)
    ]
    by_shape: dict[tuple[int, int], array[int]] = defaultdict(lambda: array("i"))
    pair_counts: Counter[int] = Counter()
    for pair in pairs:
        source, target = (
            list(chain.from_iterable(map(read, side.split())))
            for read, side in zip(readers, pair, strict=True)
        )
        pair_counts.update(set(source))
        if 0 < len(source) <= _MOST_WORDS and 0 < len(target) <= _MOST_WORDS:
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
    links = _align(groups)
    occurrences = np.bincount(np.concatenate([group.sources.ravel() for group in groups]))
    is_likely = links.counts >= _LEAST_PROBABILITY * occurrences.astype(np.float32)[links.sources]
    likely = zip(*(column[is_likely].tolist() for column in links), strict=True)
    ranked = sorted((-n, source_words[s], target_words[t], s) for s, t, n in likely)
    best_sources: dict[str, str] = {}
    for negative_count, word, translation, index in ranked:
        found = lexicon.translations.setdefault(word, {})
        if best_sources.setdefault(translation, word) == word and not found:
            lexicon.mutual[word] = translation
        if not found or (len(found) < _MOST_TRANSLATIONS and -negative_count >= _LEAST_LINKS):
            found[translation] = round(-negative_count / int(occurrences[index]), 4)


def _align(groups: list[_Group]) -> _Links:
    """Run expectation maximisation."""
    keys = _distinct_keys(groups)
    cells = [_places(group.keys(), keys) for group in groups]  # each [N, S, T]
    sources = (keys >> 32).astype(np.int32)
    targets = keys.astype(np.int32)
    del keys
    forward = backward = np.ones(len(sources), np.float32)
    for _ in range(_ITERATIONS):
        counts = np.zeros(len(sources), np.float32)
        for links in cells:
            prior = _prior(*links.shape[1:])
            of_targets = forward[links] * prior
            of_targets /= of_targets.sum(axis=1, keepdims=True) + _UNLINKED
            of_sources = backward[links] * prior
            of_sources /= of_sources.sum(axis=2, keepdims=True) + _UNLINKED
            np.add.at(counts, links.ravel(), (of_targets * of_sources).ravel())
        forward = _shares(counts, sources)
        backward = _shares(counts, targets)
    return _Links(sources, targets, counts)


def _distinct_keys(groups: list[_Group]) -> Keys:
    """The sorted keys of all links. They are merged as they come, to save memory."""
    distinct = np.empty(0, np.int64)
    pending: list[Keys] = []
    for group in groups:
        pending.append(group.keys().ravel())
        if group is groups[-1] or sum(map(len, pending)) > _KEYS_AT_A_TIME:
            keys = np.concatenate([distinct, *pending])
            keys.sort()
            distinct = keys[np.append(True, keys[1:] != keys[:-1])]
            pending = []
    return distinct


def _places(keys: Keys, distinct: Keys) -> Words:
    """Where each of `keys` is in `distinct`. They are found far faster in sorted order."""
    order = keys.argsort(axis=None)
    places = np.empty(keys.size, np.int32)
    places[order] = distinct.searchsorted(keys.ravel()[order])
    return places.reshape(keys.shape)


def _shares(counts: Floats, given: Words) -> Floats:
    """Each link's count as a share of all those of its `given` word, with add-one smoothing."""
    totals = np.bincount(given, counts) + 1
    return counts / totals.astype(np.float32)[given]


def _prior(source_length: int, target_length: int) -> Floats:
    """[S, T]"""
    source, target = ((np.arange(n) + 0.5) / n for n in (source_length, target_length))
    return np.exp(-_DIAGONAL * abs(source[:, None] - target), dtype=np.float32)
