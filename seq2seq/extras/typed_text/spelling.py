"""Gives each word the case and the spelling that it has in the corpus.

Most words that the corpus lacks are spelt correctly, and are merely rare. So a word is repaired
only if its spelling is implausible, or if its whole sentence was typed without accents or
apostrophes.
"""

import math
import unicodedata
from collections import Counter
from functools import cached_property

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.words import APOSTROPHES, LETTERS, fold, is_unspaced, without_accents

# If more words than this share are unknown, a word's being unknown is no sign of a typo.
_MAX_UNKNOWN_RATE = 0.05
_MIN_REPAIRED_LENGTH = 4  # in letters
# The letters of the known word must be this much likelier than those typed, in nats.
_MIN_LOG_LIKELIHOOD_RATIO = 3.0
# A typo is repaired only to a word that the corpus has this many times.
_MIN_COUNT = 5
# An apostrophe is restored only in a contraction with this share of the corpus. That includes
# "don't", but not "she'll".
_MIN_CONTRACTION_SHARE = 2e-4
# The letter trigram model is estimated from up to this many words.
_MAX_SAMPLED_WORDS = 20_000
# This matches the vowel marks of Hebrew and Arabic, which most text leaves out, and the Arabic
# tatweel, which only stretches a word.
_OPTIONAL_MARK = regex.compile(
    r"(?!^)(?:[[\u0591-\u05c7\u064b-\u065f\u0670]&&\p{M}]|\u0640)", regex.V1
)


class Speller:
    """Spells words as one corpus does."""

    def __init__(self, conventions: Conventions) -> None:
        self._known = conventions.source_words
        self._casing = conventions.source_typography.casing
        self._common_marks = conventions.common_marks

    def spell(self, words: list[Word], case_is_informative: bool) -> None:
        """Set the form in which the model is shown each of a sentence's `words`.

        `case_is_informative` is false for a sentence in title case or in all capitals.
        """
        known = self._known
        for at, word in enumerate(words):
            if word.typed in known.ordinary or word.span or not word.typed[0].isalpha():
                continue
            if word.role is Role.TERM:
                # The model reads a term if it knows its words, so that other words agree with it.
                word.shown = LETTERS.sub(
                    lambda letters: self._recased(letters[0], case_is_informative), word.typed
                )
                if known.unknown_rate < 1 and not all(
                    map(known.count, LETTERS.findall(word.typed))
                ):
                    word.hide(word.output)
            elif not is_unspaced(word.typed):
                spelling = (
                    word.typed
                    if known.count(word.typed)
                    else self._without_optional_marks(word.typed)
                )
                if not (known.count(spelling) or _is_attached(words, at)):
                    may_be_name = case_is_informative and not (spelling.islower() or word.is_first)
                    if not (may_be_name and known.has_lower_case and known.capitals_mark_names):
                        spelling = self._repaired(spelling, words) or spelling
                    word.is_unknown = not known.count(spelling)
                word.shown = self._recased(spelling, case_is_informative)
                word.is_repaired = fold(word.shown) != fold(word.typed)

    def _recased(self, spelling: str, case_is_informative: bool) -> str:
        known = self._known
        usual = known.usual_spelling(spelling)
        if usual is None and known.script and not known.has_lower_case:
            return spelling.upper()  # The corpus has only capitals, as in Cherokee.
        if case_is_informative and (usual is None or known.is_attested(spelling)):
            return spelling
        # In Turkish, lower-casing keeps i and ı apart, while case folding does not.
        lower = self._casing.lower(spelling)
        return lower if usual is None or (usual.islower() and lower in known.counts) else usual

    def _without_optional_marks(self, spelling: str) -> str:
        """Remove ligatures, presentation forms and the vowel marks that the corpus does not use."""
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
        """Return the known word that `word` is a typo of, with two adjacent letters swapped.

        Return None if there is no such word. The first letter is assumed to be right.
        """
        known = self._known
        if known.unknown_rate > _MAX_UNKNOWN_RATE:
            return None
        word = fold(word)
        swaps = (
            word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1)
        )
        meant = max(swaps, key=known.count, default=word)
        if known.count(meant) < _MIN_COUNT or len(word) < _MIN_REPAIRED_LENGTH:
            return None
        is_evident = self._log_prob(meant) - self._log_prob(word) > _MIN_LOG_LIKELIHOOD_RATIO
        return known.usual_spelling(meant) if is_evident else None

    def _log_prob(self, word: str) -> float:
        """Return the log-probability of `word` under a model of letter trigrams."""
        counts = self._letter_counts
        padded = f"  {word} "
        return sum(
            math.log((counts[padded[at : at + 3]] + 0.1) / (counts[padded[at : at + 2]] + 3))
            for at in range(len(padded) - 2)
        )

    @cached_property
    def _letter_counts(self) -> Counter[str]:
        words = sorted(self._known.folded_counts)
        text = f"  {'  '.join(words[:: len(words) // _MAX_SAMPLED_WORDS + 1])} "
        counts = Counter(text[at : at + 3] for at in range(len(text) - 2))
        for trigram, count in list(counts.items()):
            counts[trigram[:2]] += 0 if trigram.endswith("  ") else count
        return counts

    @cached_property
    def _by_bare_spelling(self) -> dict[str, str]:
        """Maps each spelling without accents or apostrophes to the commonest word that has it."""
        counts = self._known.counts
        min_contraction_count = _MIN_CONTRACTION_SHARE * self._known.total
        marked = [
            w
            for w, n in counts.items()
            if n >= _MIN_COUNT and (n > min_contraction_count or "'" not in w)
        ]
        marked.sort(key=lambda word: (counts[word], word))
        return {without_accents(fold(word)).replace("'", ""): word for word in marked}


def _is_attached(words: list[Word], at: int) -> bool:
    """Return whether the word at `at` is a fragment: the t of don't, the rd of 3rd, or Pa~ges."""
    word = words[at]
    before = words[at - 1].typed[-1] if at and not word.space else " "
    is_ending = len(word.typed) <= 2 and (before in APOSTROPHES or before.isdigit())
    return is_ending or "~" in word.typed or before == "_"
