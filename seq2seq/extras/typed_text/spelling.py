"""Giving each word the case and the spelling that the corpus has.

Most words that the corpus lacks are right, and only rare. So one is repaired only if no real word
would be spelt as it is, or if its whole sentence was typed without accents or apostrophes.
"""

import math
import unicodedata
from collections import Counter
from functools import cached_property

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.words import APOSTROPHES, LETTERS, fold, is_unspaced, without_accents

_MAX_UNKNOWN_RATE = 0.05  # where more words are new, being unknown is no sign of a typo
_SHORTEST = 4  # letters
# How much likelier the letters of the known word must be than those typed, as a natural logarithm.
_EVIDENCE = 3.0
_LEAST_COUNT = 5  # of the known word
_COMMON_CONTRACTION = 2e-4  # of running text: don't, but not she'll
_MOST_SAMPLED = 20_000  # words
# The vowel marks of Hebrew and Arabic, which most text leaves out, and the stroke that stretches.
_OPTIONAL_MARK = regex.compile(
    r"(?!^)(?:[[\u0591-\u05c7\u064b-\u065f\u0670]&&\p{M}]|\u0640)", regex.V1
)


class Speller:
    """Spells words as one corpus does."""

    def __init__(self, conventions: Conventions) -> None:
        self._known = conventions.source_words
        self._casing = conventions.source_typography.casing
        self._common_marks = conventions.common_marks

    def spell(self, words: list[Word], capitals_count: bool) -> None:
        """Set what is shown for each of a sentence's `words`.

        `capitals_count` says whether a capital tells anything about its word.
        """
        known = self._known
        for at, word in enumerate(words):
            if word.typed in known.ordinary or word.span or not word.typed[0].isalpha():
                continue
            if word.role is Role.TERM:  # the model reads it if it can, so that other words agree
                word.shown = LETTERS.sub(
                    lambda own: self._recased(own[0], capitals_count), word.typed
                )
                if known.unknown_rate < 1 and not all(
                    map(known.count, LETTERS.findall(word.typed))
                ):
                    word.hide(word.output)
            elif not is_unspaced(word.typed):
                spelling = word.typed if known.count(word.typed) else self._unadorned(word.typed)
                if not (known.count(spelling) or _is_attached(words, at)):
                    may_be_name = capitals_count and not (spelling.islower() or word.is_first)
                    if not (may_be_name and known.has_lower_case and known.capitals_mark_names):
                        spelling = self._repaired(spelling, words) or spelling
                    word.is_unknown = not known.count(spelling)
                word.shown = self._recased(spelling, capitals_count)
                word.is_repaired = fold(word.shown) != fold(word.typed)

    def _recased(self, spelling: str, capitals_count: bool) -> str:
        known = self._known
        usual = known.usual_spelling(spelling)
        if usual is None and known.script and not known.has_lower_case:
            return spelling.upper()  # as in Cherokee
        if capitals_count and (usual is None or known.is_attested(spelling)):
            return spelling
        lower = self._casing.lower(spelling)  # in Turkish, this tells apart what folding does not
        return lower if usual is None or (usual.islower() and lower in known.counts) else usual

    def _unadorned(self, spelling: str) -> str:
        """Without ligatures and presentation forms, or vowel marks that the corpus does not use."""
        spelling = unicodedata.normalize("NFKC", spelling).strip() or spelling
        bare = _OPTIONAL_MARK.sub("", spelling)
        if self._known.count(bare):
            return bare
        return _OPTIONAL_MARK.sub(
            lambda mark: mark[0] if mark[0] in self._common_marks else "", spelling
        )

    def _repaired(self, spelling: str, sentence: list[Word]) -> str | None:
        marked = self._by_bare_spelling.get(without_accents(fold(spelling)))
        typed = "".join(word.typed for word in sentence)
        if marked and without_accents(typed) == typed and set(APOSTROPHES).isdisjoint(typed):
            return marked
        return self._unswapped(spelling)

    def _unswapped(self, word: str) -> str | None:
        """The known word of which the unknown `word` swaps two letters after the first."""
        known = self._known
        if known.unknown_rate > _MAX_UNKNOWN_RATE:
            return None
        word = fold(word)
        swaps = (
            word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1)
        )
        meant = max(swaps, key=known.count, default=word)
        if known.count(meant) < _LEAST_COUNT or len(word) < _SHORTEST:
            return None
        is_evident = self._log_prob(meant) - self._log_prob(word) > _EVIDENCE
        return known.usual_spelling(meant) if is_evident else None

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
        marked = [w for w, n in counts.items() if n >= _LEAST_COUNT and (n > least or "'" not in w)]
        marked.sort(key=lambda word: (counts[word], word))
        return {without_accents(fold(word)).replace("'", ""): word for word in marked}


def _is_attached(words: list[Word], at: int) -> bool:
    """Whether a word is only part of one: the t of don't, the rd of 3rd, or Pa~ges."""
    word = words[at]
    before = words[at - 1].typed[-1] if at and not word.space else " "
    is_ending = len(word.typed) <= 2 and (before in APOSTROPHES or before.isdigit())
    return is_ending or "~" in word.typed or before == "_"
