"""Finding the words, tokens and word links that occur in more than one training pair.

Only those are "shareable": an export may contain them. A link is a source word together with one of
its translations in the lexicon.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, compress, count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seq2seq import migrations, storage
from seq2seq.corpus.chunks import CACHED_WORDS, Chunk, Ints, Ragged, are_among, chunks_of
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.vocabulary_learning import Additions, Extension, TrainingText
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import fold

FILE_NAME = "shareable.json"
_PAIRS_AT_A_TIME = 4000  # after each such number of pairs, fewer links are left to look for


@dataclass
class Shareable:
    """What occurs in two or more training pairs, or in a dictionary. Each list is sorted."""

    words: list[str]  # source and target words, in the form that `fold` gives
    tokens: list[str]
    links: list[str]  # a source word of the lexicon, a space, and one of its translations
    is_estimated: bool = False  # whether it was estimated without the training pairs

    def union(self, other: "Shareable") -> "Shareable":
        """Return the record for a model that was trained on both corpora."""
        return Shareable(
            words=sorted({*self.words, *other.words}),
            tokens=sorted({*self.tokens, *other.tokens}),
            links=sorted({*self.links, *other.links}),
            is_estimated=self.is_estimated or other.is_estimated,
        )


class ShareableExtension(Extension):
    """Attaches to a model the record of what an export of it may contain."""

    def learn(
        self,
        text: TrainingText,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        parent: Vocabulary | None,
    ) -> Additions:
        shareable = find_shareable(text.chunks, text.dictionary, vocabulary)
        if parent:
            shareable = shareable.union(shareable_of(parent))
        content = json.dumps(vars(shareable), ensure_ascii=False, separators=(",", ":"))
        return Additions([], {FILE_NAME: content.encode()})


class _Recurring:
    """Finds the items that occur in two different pairs.

    Each item keeps the lowest and the highest hash of its pairs. These differ only if two pairs do,
    so a pair that cleaning has kept several times counts once.
    """

    def __init__(self, size: int = 0) -> None:
        self.lowest = np.full(size, np.iinfo(np.int64).max)
        self.highest = np.full(size, np.iinfo(np.int64).min)

    def add(self, ids: Ints, lowest: Ints, highest: Ints) -> None:
        """Record that each of `ids` occurs in pairs with these `lowest` and `highest` hashes."""
        if (missing := ids.max(initial=-1) + 1 - len(self.lowest)) > 0:
            more = _Recurring(missing)
            self.lowest = np.append(self.lowest, more.lowest)
            self.highest = np.append(self.highest, more.highest)
        np.minimum.at(self.lowest, ids, lowest)
        np.maximum.at(self.highest, ids, highest)

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.lowest < self.highest


class _Parts:
    """The words or the tokens that text is `split` into, with ids, and which of them recur."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        ids: dict[str, int] = defaultdict(count().__next__)
        self.ids = ids
        self._encode = lru_cache(2 * CACHED_WORDS)(
            lambda text: tuple([ids[part] for part in split(text)])
        )
        self._recurring = _Recurring()

    def add(self, texts: list[str], occurrences: _Recurring) -> Ragged:
        """Return the ids of the parts of `texts`, and record their `occurrences`."""
        parts = Ragged.of(map(self._encode, texts))
        rows = parts.rows
        self._recurring.add(parts.values, occurrences.lowest[rows], occurrences.highest[rows])
        return parts

    def recurring(self) -> list[str]:
        return list(compress(self.ids, self._recurring.mask))


class _Links:
    """The links of a lexicon, and which of them recur."""

    def __init__(self, lexicon: Lexicon, word_ids: dict[str, int]) -> None:
        links = [(word, other) for word, found in lexicon.translations.items() for other in found]
        self._links = sorted(links, key=lambda link: word_ids[link[0]])
        ids = [word_ids[word] for link in self._links for word in link]
        self._sources, self._targets = np.array(ids, np.int64).reshape(-1, 2).T
        self._recurring = _Recurring(len(links))

    def add(self, sources: Ragged, targets: Ragged, hashes: Ints) -> None:
        """Record the links in pairs of word ids. Those that are known to recur are skipped."""
        n_words = sources.values.max(initial=0) + 1
        for rows in np.array_split(np.arange(len(hashes)), len(hashes) // _PAIRS_AT_A_TIME + 1):
            pending = np.flatnonzero(~self._recurring.mask)
            by_word = Ragged(pending, np.bincount(self._sources[pending], minlength=n_words))
            links = sources.take(rows).substitute(by_word)
            wanted = Ragged(self._targets[links.values], links.lengths)
            found = links.where(are_among(wanted.keys(), targets.take(rows).keys()))
            self._recurring.add(found.values, *[hashes[rows][found.rows]] * 2)

    def recurring(self) -> list[str]:
        return list(map(" ".join, compress(self._links, self._recurring.mask)))


def find_shareable(
    chunks: Callable[[bool], Iterable[Chunk]], dictionary: Sequence[Pair], vocabulary: Vocabulary
) -> Shareable:
    """Return the parts of `vocabulary` that occur in two different pairs or in `dictionary`.

    `chunks` gives the pairs. Its argument says whether to split them into words.
    """
    tokenizer = vocabulary.lang.tokenizer
    by_words = tokenizer.works_word_by_word()
    words, tokens = _Parts(partial(lexicon_words, tokenizer=tokenizer)), _Parts(tokenizer.split)
    links = _Links(vocabulary.lexicon, words.ids)
    # The dictionary is read again as if it had other pairs, so that all of its entries recur.
    entries = list(chunks_of(dictionary, by_words))
    again = [chunk._replace(hashes=~chunk.hashes) for chunk in entries]
    for sides, hashes in chain(chunks(by_words), entries, again):
        as_words = []
        for texts, sentences in sides:
            occurrences = _Recurring()
            occurrences.add(sentences.values, *[hashes.repeat(sentences.lengths)] * 2)
            tokens.add(texts, occurrences)
            as_words.append(sentences.substitute(words.add(texts, occurrences)))
        links.add(as_words[0], as_words[1], hashes)
    folded = set(map(fold, words.recurring()))
    return Shareable(sorted(folded), sorted(tokens.recurring()), sorted(links.recurring()))


def shareable_of(vocabulary: Vocabulary) -> Shareable:
    """Return the record that `ShareableExtension` attached to a model's `vocabulary`."""
    with storage.reading_stored(Path(FILE_NAME)):
        return Shareable(**migrations.shareable(vocabulary, lexicon_words, fold))
