"""Finding the words, tokens and word links that occur in more than one training pair.

Only those are "shareable": an export may contain them. A link is a source word together with one of
its translations in the lexicon.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.vocabulary_learning import Additions, Extension, TrainingText
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import fold

FILE_NAME = "shareable.json"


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
        shareable = find_shareable(text.pairs(), text.dictionary, vocabulary)
        if parent:
            shareable = shareable.union(shareable_of(parent))
        content = json.dumps(vars(shareable), ensure_ascii=False, separators=(",", ":"))
        return Additions([], {FILE_NAME: content.encode()})


class _Recurring:
    """Collects the items that have been added at least twice."""

    def __init__(self) -> None:
        self.items: set[str] = set()
        self._seen: set[str] = set()

    def add(self, items: set[str]) -> None:
        self.items |= items & self._seen
        self._seen |= items


def find_shareable(
    pairs: Iterable[Pair], dictionary: Sequence[Pair], vocabulary: Vocabulary
) -> Shareable:
    """Return the parts of `vocabulary` that occur in two different `pairs` or in `dictionary`."""
    tokenizer = vocabulary.lang.tokenizer
    by_words = tokenizer.works_word_by_word()
    words_in = lru_cache(2**17)(partial(lexicon_words, tokenizer=tokenizer))
    words, tokens, links, texts = (_Recurring() for _ in range(4))
    # To save time, a link or a space-separated string is skipped once it has occurred twice.
    pending = {word: set(found) for word, found in vocabulary.lexicon.translations.items()}
    # The dictionary is read twice, so that all of its entries count as recurring.
    for pair in chain(_distinct(pairs), dictionary, dictionary):
        source, target = (side.split() for side in pair)
        if new := set(source + target if by_words else pair) - texts.items:
            words.add(set(chain.from_iterable(map(words_in, new))))
            tokens.add(set(chain.from_iterable(map(tokenizer.split, new))))
            texts.add(new if by_words else set())
        target_words = set(chain.from_iterable(map(words_in, target)))
        for word in set(chain.from_iterable(map(words_in, source))):
            if word in pending and not pending[word].isdisjoint(target_words):
                found = {f"{word} {other}": other for other in pending[word] & target_words}
                links.add(set(found))
                pending[word] -= {other for link, other in found.items() if link in links.items}
    return Shareable(sorted(set(map(fold, words.items))), sorted(tokens.items), sorted(links.items))


def _distinct(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Yield each pair once. Cleaning may have kept duplicates."""
    seen = set()
    for pair in pairs:
        if hash(pair) not in seen:
            seen.add(hash(pair))
            yield pair


def shareable_of(vocabulary: Vocabulary) -> Shareable:
    """Return the record that `ShareableExtension` attached to a model's `vocabulary`."""
    with storage.reading_stored(Path(FILE_NAME)):
        return Shareable(**migrations.shareable(vocabulary, lexicon_words, fold))
