"""Learning a `Lexicon` from a corpus of any size, in bounded memory.

A small corpus is aligned whole. In a large one, a random sample is enough for the common words.
The rare words are then aligned in pairs from the whole corpus. That is cheap, because the words
that the sample explains are first removed from those pairs.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.chunks import CACHED_WORDS, Chunk, Ints, Ragged, are_among, chunks_of
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.word_alignment import align
from seq2seq.text.lexicon import Lexicon, lexicon_words, record_spellings
from seq2seq.text.tokenizers import Tokenizer

MAX_SENTENCE_WORDS = 100  # a longer sentence says too little about each word to align it
MAX_CELLS = (
    30_000_000  # that are aligned at a time: source words times target words, over the pairs
)
ENOUGH_OCCURRENCES = 20  # a word with fewer in the sample is rare, and gets up to so many pairs
MAX_RARE_OCCURRENCES = 600_000  # that are aligned, over all rare words
FUNCTION_WORDS = 100  # the commonest of each side, which are left out when rare words are aligned
MIN_EXPLAINING_PROBABILITY = 0.05  # of a translation, for it to explain two words of a pair

MAX_TRANSLATIONS = 40  # for each word; high enough for a shortlist to have all inflected forms
MIN_PROBABILITY = 0.0005
# The expected number of links that a translation needs, unless it is the word's best. Weaker
# entries would only reveal which words occurred in the same training sentence.
MIN_LINK_COUNT = 0.3


class _Pairs(NamedTuple):
    """Pairs as word ids."""

    sources: Ragged
    targets: Ragged

    @classmethod
    def concatenate(cls, parts: list["_Pairs"]) -> "_Pairs":
        return cls(*map(Ragged.concatenate, zip(*parts, strict=True)))

    @property
    def cells(self) -> Ints:
        return self.sources.lengths * self.targets.lengths

    def where(self, is_kept: NDArray[np.bool_]) -> "_Pairs":
        return _Pairs(*(side.take(is_kept.nonzero()[0]) for side in self))

    def write(self, file: IO[bytes]) -> None:
        for part in (*self.sources, *self.targets):
            np.save(file, part)

    @classmethod
    def read_all(cls, file: IO[bytes]) -> Iterator["_Pairs"]:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield cls(*(Ragged(np.load(file), np.load(file)) for _ in cls._fields))

    def alignable(self) -> "_Pairs":
        longer = np.maximum(self.sources.lengths, self.targets.lengths)
        return self.where((self.cells > 0) & (longer <= MAX_SENTENCE_WORDS))


class _Words:
    """Numbers the words of one side, and records how they are capitalised."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        ids: dict[str, int] = {}
        spellings: dict[str, str] = {}

        @lru_cache(CACHED_WORDS)
        def encode(text: str) -> tuple[int, ...]:
            record_spellings(text, spellings)
            return tuple(
                [ids.setdefault(word, len(ids)) for word in lexicon_words(text, tokenizer)]
            )

        self.ids, self.spellings, self.encode = ids, spellings, encode


class _Entries(NamedTuple):
    """Links that are likely enough for the lexicon."""

    sources: Ints
    targets: Ints
    counts: NDArray[Any]
    probabilities: NDArray[Any]  # P(target | source)

    def where(self, is_kept: NDArray[np.bool_]) -> "_Entries":
        return _Entries(*(column[is_kept] for column in self))


def learn_lexicon(pairs: Iterable[Pair], tokenizer: Tokenizer | None = None) -> Lexicon:
    """Align the words of `pairs`. The `tokenizer` splits scripts without spaces into words."""
    return lexicon_of_chunks(chunks_of(pairs), tokenizer)


def lexicon_of_chunks(
    chunks: Iterable[Chunk], tokenizer: Tokenizer | None, folder: Path | None = None
) -> Lexicon:
    """Do what `learn_lexicon` does, for a corpus in `chunks`, with a scratch file in `folder`."""
    source_words, target_words = _Words(tokenizer), _Words(tokenizer)
    sample = _Sample()
    pair_counts = occurrences = np.zeros(0, np.int64)
    with TemporaryFile(dir=folder) as file:
        for (source, target), _ in chunks:
            pairs = _Pairs(source.encode(source_words.encode), target.encode(target_words.encode))
            keys = np.sort(pairs.sources.keys())
            once_per_pair = keys[np.diff(keys, prepend=-1) > 0].astype(np.int32)
            pair_counts = _add_counts(pair_counts, once_per_pair)
            pairs = pairs.alignable()
            occurrences = _add_counts(occurrences, pairs.sources.values)
            sample.add(pairs)
            pairs.write(file)
        for side in (source_words, target_words):
            side.encode.cache_clear()  # alignment needs the memory

        lexicon = Lexicon(dict(zip(source_words.ids, pair_counts.tolist(), strict=True)))
        lexicon.spellings = [
            {word: spelling for word, spelling in side.spellings.items() if spelling != word}
            for side in (source_words, target_words)
        ]
        if not occurrences.any():
            return lexicon
        entries = _align(sample.pairs)
        if sample.is_partial:
            entries = _with_rare_words(entries, sample.pairs, _Pairs.read_all(file), occurrences)
    _add_entries(lexicon, entries, list(source_words.ids), list(target_words.ids))
    return lexicon


def _add_counts(counts: Ints, ids: Ints) -> Ints:
    totals = np.bincount(ids, minlength=len(counts))
    totals[: len(counts)] += counts
    return totals


class _Sample:
    """The pairs that are added, or a random sample of them that has `MAX_CELLS`."""

    def __init__(self) -> None:
        self.pairs = _Pairs(Ragged.of([]), Ragged.of([]))
        self._random = np.random.default_rng(0)
        self._draws = np.zeros(0)  # a random number for each pair; the lowest are kept
        self._threshold = 1.0

    @property
    def is_partial(self) -> bool:
        return self._threshold < 1

    def add(self, pairs: _Pairs) -> None:
        self.pairs = _Pairs.concatenate([self.pairs, pairs])
        self._draws = np.append(self._draws, self._random.random(len(pairs.cells)))
        if self.pairs.cells.sum() > MAX_CELLS:
            order = self._draws.argsort()
            last = order[self.pairs.cells[order].cumsum().searchsorted(MAX_CELLS)]
            self._threshold = min(self._threshold, self._draws[last])
        is_kept = self._draws <= self._threshold
        self.pairs, self._draws = self.pairs.where(is_kept), self._draws[is_kept]


def _align(pairs: _Pairs) -> _Entries:
    links = align(*pairs)
    occurrences = np.bincount(pairs.sources.values)
    is_likely = links.counts >= MIN_PROBABILITY * occurrences.astype(np.float32)[links.sources]
    sources, targets = links.sources[is_likely], links.targets[is_likely]
    counts = links.counts[is_likely]
    return _Entries(sources, targets, counts, counts / occurrences[sources])


def _with_rare_words(
    entries: _Entries, sample: _Pairs, corpus: Iterator[_Pairs], occurrences: Ints
) -> _Entries:
    """Return the `entries` of a `sample`, with those of its rare words learnt from the `corpus`.

    `occurrences` counts each source word in the whole corpus.
    """
    in_sample = np.bincount(sample.sources.values, minlength=len(occurrences))
    quotas = _quotas(occurrences * ((in_sample < ENOUGH_OCCURRENCES) & (in_sample < occurrences)))
    is_rare = quotas > 0
    likely = entries.where(entries.probabilities >= MIN_EXPLAINING_PROBABILITY)
    likely = likely.where(~is_rare[likely.sources])
    translations = Ragged(likely.targets, np.bincount(likely.sources, minlength=len(occurrences)))
    function_words = list(map(_function_words, sample))
    rest = _Sample()
    for pairs in corpus:
        pairs = _take_by_quota(pairs, quotas)
        rest.add(_unexplained(pairs, translations, function_words).alignable())
    if not len(rest.pairs.cells):
        return entries
    rare = _align(rest.pairs)
    rare = rare.where(is_rare[rare.sources])
    others = entries.where(~np.isin(entries.sources, rare.sources))
    return _Entries(*(np.append(first, second) for first, second in zip(others, rare, strict=True)))


def _function_words(sentences: Ragged) -> Ints:
    counts = np.bincount(sentences.values)
    commonest = counts.argsort()[-FUNCTION_WORDS:]
    return commonest[counts[commonest] >= ENOUGH_OCCURRENCES]


def _quotas(occurrences: Ints) -> Ints:
    """Return how many of each word's `occurrences` to align, within the limit for all together."""
    for quota in range(ENOUGH_OCCURRENCES, 1, -1):
        if np.minimum(occurrences, quota).sum() <= MAX_RARE_OCCURRENCES:
            break
    quotas = np.minimum(occurrences, quota)
    commonest_first = np.argsort(-occurrences, kind="stable")
    quotas[commonest_first[quotas[commonest_first].cumsum() > MAX_RARE_OCCURRENCES]] = 0
    return quotas


def _take_by_quota(pairs: _Pairs, quotas: Ints) -> _Pairs:
    """Return the first `pairs` that have each source word, up to its quota, and lower `quotas`."""
    wanted = pairs.sources.where(quotas[pairs.sources.values] > 0)
    order = wanted.values.argsort(kind="stable")
    words = wanted.values[order]
    is_within_quota = np.arange(len(words)) - words.searchsorted(words) < quotas[words]
    quotas -= np.bincount(words[is_within_quota], minlength=len(quotas))
    is_taken = np.zeros(len(pairs.cells), dtype=bool)
    is_taken[wanted.rows[order][is_within_quota]] = True
    return pairs.where(is_taken)


def _unexplained(pairs: _Pairs, translations: Ragged, function_words: list[Ints]) -> _Pairs:
    """Remove the `function_words`, and each word that one of `translations` links to its pair.

    `translations` has a row of target words for each source word.
    """
    sources, targets = pairs
    by_word = translations.take(sources.values)
    candidates = Ragged(by_word.values, sources.sum(by_word.lengths)).keys()
    is_linked = [
        by_word.sum(are_among(candidates, targets.keys())) > 0,
        are_among(targets.keys(), candidates),
    ]
    sides = zip(pairs, is_linked, function_words, strict=True)
    return _Pairs(*(s.where(~linked & ~np.isin(s.values, common)) for s, linked, common in sides))


def _add_entries(
    lexicon: Lexicon, entries: _Entries, source_words: list[str], target_words: list[str]
) -> None:
    """Add each source word's likeliest `entries` to `lexicon`."""
    # Ties are broken by the words, so that their order in the corpus plays no part.
    source_ranks, target_ranks = (
        np.argsort(sorted(range(len(words)), key=words.__getitem__))
        for words in (source_words, target_words)
    )
    ties = (target_ranks[entries.targets], source_ranks[entries.sources])
    order = np.lexsort((*ties, -entries.counts))
    is_best_of_source, is_best_of_target = np.zeros((2, len(order)), dtype=bool)
    for is_best, words in (
        (is_best_of_source, entries.sources),
        (is_best_of_target, entries.targets),
    ):
        is_best[order[np.unique(words[order], return_index=True)[1]]] = True
    order = order[(is_best_of_source | (entries.counts >= MIN_LINK_COUNT))[order]]

    is_mutual = is_best_of_source & is_best_of_target
    columns = (entries.sources, entries.targets, entries.probabilities, is_mutual)
    for source, target, probability, mutual in zip(
        *(c[order].tolist() for c in columns), strict=True
    ):
        word, translation = source_words[source], target_words[target]
        translations = lexicon.translations.setdefault(word, {})
        if len(translations) < MAX_TRANSLATIONS:
            translations[translation] = round(probability, 4)
        if mutual:
            lexicon.mutual[word] = translation
