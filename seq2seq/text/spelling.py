"""Repairing small typos with a noisy-channel model.

An unknown word is replaced by a known one that is one slip away, if that slip is likelier than a
new word of that spelling. A model of letter trigrams tells how likely such a new word is.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from seq2seq.text.known_words import KnownWords
from seq2seq.text.words import fold, without_accents

_TYPO_RATE = 0.01  # of words
# How typos divide into kinds.
_SWAPPED = 0.3
_DOUBLED = 0.1  # a letter too many or too few in a double
_MISSING = 0.2
_EXTRA = 0.1
_WRONG = 0.2
_MIN_LETTERS = 3
_MAX_LETTERS = 30
_MAX_UNKNOWN_RATE = 0.05  # where more words are new, being unknown is no sign of a typo
_TRIGRAM_WORDS = 10_000


class Speller:
    """Repairs words by the counts of a lexicon."""

    def __init__(self, lexicon: KnownWords) -> None:
        self._lexicon = lexicon

    def restore_marks(self, word: str) -> str | None:
        """Return the known word that the unknown `word` is without its accents or apostrophe."""
        return self._by_bare_spelling.get(without_accents(fold(word)))

    def correct(self, word: str, only_swaps: bool = False) -> str | None:
        """Return the known word that the unknown `word` is probably a typo of, if there is one.

        With `only_swaps`, the only typo considered is two neighbouring letters in the wrong order.
        """
        lexicon = self._lexicon
        if not _MIN_LETTERS <= len(word) <= _MAX_LETTERS:
            return None
        word = fold(word)
        if lexicon.unknown_rate > _MAX_UNKNOWN_RATE:
            return None
        slips = _swaps(word) if only_swaps else self._slips(word)
        known = lexicon.folded_counts
        candidates = [(known[meant] * chance, meant) for meant, chance in slips if meant in known]
        if not candidates:
            return None
        weight, meant = max(candidates)
        as_typo = _TYPO_RATE * weight / lexicon.total / len(word)
        as_new_word = lexicon.unknown_rate * self._spelling_probability(word)
        if lexicon.resembles_known(word):
            as_new_word *= 1000
        return lexicon.usual_spelling(meant) if as_typo > as_new_word else None

    def _slips(self, word: str) -> Iterator[tuple[str, float]]:
        """Each word that could have been meant, with the chance of that slip at a given place."""
        yield from _swaps(word)
        alphabet = self._alphabet
        for at in range(len(word) + 1):
            before = word[:at]
            after = word[at:]
            for letter in alphabet:
                yield before + letter + after, _MISSING
            if after:
                rest = after[1:]
                is_double = before[-1:] == after[0]
                yield before + rest, _DOUBLED if is_double else _EXTRA / len(alphabet)
                for letter in alphabet:
                    yield before + letter + rest, _WRONG / len(alphabet)

    def _spelling_probability(self, word: str) -> float:
        trigrams, bigrams = self._letter_counts
        padded = f"  {word} "
        options = len(self._alphabet) + 1
        return math.prod(
            (trigrams[padded[at : at + 3]] + 0.1) / (bigrams[padded[at : at + 2]] + 0.1 * options)
            for at in range(len(padded) - 2)
        )

    @cached_property
    def _sample(self) -> list[str]:
        words = sorted(self._lexicon.folded_counts)
        return words[:: len(words) // _TRIGRAM_WORDS + 1]

    @cached_property
    def _alphabet(self) -> list[str]:
        return [letter for letter, _ in Counter("".join(self._sample)).most_common(50)]

    @cached_property
    def _letter_counts(self) -> tuple[Counter[str], Counter[str]]:
        text = f"  {'  '.join(self._sample)} "
        trigrams = Counter(map("".join, zip(text, text[1:], text[2:], strict=False)))
        bigrams: Counter[str] = Counter()
        for trigram, count in trigrams.items():
            if not trigram.endswith("  "):
                bigrams[trigram[:2]] += count
        return trigrams, bigrams

    @cached_property
    def _by_bare_spelling(self) -> dict[str, str]:
        """Words with accents or an apostrophe, by their spelling without; the commonest wins."""
        counts = self._lexicon.counts
        marked = [word for word in counts if not (word.isascii() and word.isalpha())]
        marked.sort(key=lambda word: (counts[word], word))
        return {without_accents(fold(word)).replace("'", ""): word for word in marked}


def _swaps(word: str) -> Iterator[tuple[str, float]]:
    for at in range(len(word) - 1):
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :], _SWAPPED
