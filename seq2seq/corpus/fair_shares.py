"""Sharing a vocabulary fairly among languages, however much text each of them has."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeVar

from seq2seq.text.directions import Direction

Item = TypeVar("Item", bound=Hashable)

# Repeating a small language's text more often would make pieces of words that it has only once.
MAX_REPEATS = 5


def take_turns(rankings: Iterable[Sequence[Item]], count: int) -> list[Item]:
    """Take `count` distinct items: the first of each of `rankings`, then the second, and so on."""
    in_turn = (item for item in chain.from_iterable(zip_longest(*rankings)) if item is not None)
    return list(islice(dict.fromkeys(in_turn), count))


def balanced_sentences(sides: dict[Direction, tuple[list[str], list[str]]]) -> list[str]:
    """Return the sources and targets in `sides`, with each language repeated to a similar size.

    A sentence that an earlier direction has in the same language is not added again.
    """
    by_language: dict[str, list[str]] = defaultdict(list)
    for direction, texts in sides.items():
        earlier = {language: set(by_language[language]) for language in direction}
        for language, sentences in zip(direction, texts, strict=True):
            by_language[language] += [text for text in sentences if text not in earlier[language]]
    largest = max(map(len, by_language.values()))
    return [
        sentence
        for sentences in by_language.values()
        for sentence in sentences * min(round(largest / len(sentences)), MAX_REPEATS)
    ]
