"""Repairing a word that the corpus lacks, on strong evidence only.

Most such words are right, and only rare. So a word is changed only if no real word would be spelt
as it is, or if its whole sentence was typed without accents or apostrophes.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from seq2seq.text.known_words import KnownWords
from seq2seq.text.words import fold, without_accents

_MAX_UNKNOWN_RATE = 0.05  # where more words are new, being unknown is no sign of a typo
_LETTERS = range(4, 30)
# How much likelier the letters of the known word must be than those typed, as a natural logarithm.
_SWAP_EVIDENCE = 3.0
_DOUBLE_EVIDENCE = 6.0
_COMMON_CONTRACTION = 2e-4  # of running text: don't, but not she'll
_MOST_SAMPLED = 20_000  # words


class Speller:
    """Repairs words by the counts of a corpus."""

    def __init__(self, known: KnownWords) -> None:
        self._known = known

    def with_marks(self, word: str) -> str | None:
        """Return the known word that the unknown `word` is without its accents or apostrophe."""
        return self._by_bare_spelling.get(without_accents(fold(word)))

    def corrected(self, word: str) -> str | None:
        """Return the known word of which the unknown `word` swaps two letters, or doubles one."""
        if len(word) not in _LETTERS or self._known.unknown_rate > _MAX_UNKNOWN_RATE:
            return None
        word = fold(word)
        candidates = [
            (self._known.count(meant), meant)
            for meant, evidence in _slips(word)
            if meant in self._known.folded_counts
            if self._log_prob(meant) - self._log_prob(word) > evidence
        ]
        return self._known.usual_spelling(max(candidates)[1]) if candidates else None

    def _log_prob(self, word: str) -> float:
        """By a model of letter trigrams."""
        counts = self._letter_counts
        padded = f"  {word} "
        return sum(
            math.log((counts[padded[at : at + 3]] + 0.1) / (counts[padded[at : at + 2]] + 3))
            for at in range(len(padded) - 2)
        )

    @cached_property
    def _letter_counts(self) -> Counter[str]:
        words = sorted(self._known.folded_counts)
        text = f"  {'  '.join(words[:: len(words) // _MOST_SAMPLED + 1])} "
        counts = Counter(text[at : at + 3] for at in range(len(text) - 2))
        for trigram, count in list(counts.items()):
            counts[trigram[:2]] += 0 if trigram.endswith("  ") else count
        return counts

    @cached_property
    def _by_bare_spelling(self) -> dict[str, str]:
        """Words with accents or an apostrophe, by their spelling without; the commonest wins."""
        counts = self._known.counts
        least = _COMMON_CONTRACTION * self._known.total
        marked = [w for w in counts if (counts[w] > least if "'" in w else not w.isascii())]
        marked.sort(key=lambda word: (counts[word], word))
        return {without_accents(fold(word)).replace("'", ""): word for word in marked}


def _slips(word: str) -> Iterator[tuple[str, float]]:
    """Each word that may have been meant, with the evidence that it needs."""
    for at in range(len(word) - 1):
        if word[at] == word[at + 1]:
            yield word[:at] + word[at + 1 :], _DOUBLE_EVIDENCE
        else:
            yield word[:at] + word[at + 1] + word[at] + word[at + 2 :], _SWAP_EVIDENCE
