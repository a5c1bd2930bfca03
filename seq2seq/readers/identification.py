"""Language identification from the script of a text and from its commonest words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from seq2seq.text import languages
from seq2seq.text.words import CONTENT, fold

# Text with a lower fit than this is not in the language. Fits are clamped to it, since differences
# below it mean nothing.
_MIN_FIT = 0.06
_CLEAR_RATIO = 4  # the factor by which one fit must exceed another to count as better
# Smoothing, added to the numerator and denominator of a fit so that a short text fits any language.
_PRIOR_WORDS = 2
_PRIOR_LETTERS = 10
_COMMON_WORDS = 100
# A language's distinctive words make up this share of a text only if the text is in that language.
_MIN_DISTINCTIVE_SHARE = 0.1
_SAMPLE_LINES = 1000


@dataclass(frozen=True)
class CommonWords:
    """The commonest words of a language, each with its share of running text."""

    shares: Mapping[str, float]
    is_general: bool = False  # whether any running text in the language has them

    @classmethod
    def of(cls, counts: Mapping[str, int], of_model: bool = False) -> "CommonWords":
        """Return the commonest words in `counts`, which has the case-folded words of a corpus.

        They count as general only if they come from a model (`of_model`) with a large vocabulary.
        """
        total = sum(counts.values())
        shares = {word: n / total for word, n in Counter(counts).most_common(_COMMON_WORDS) if n}
        return cls(shares, of_model and sum(shares.values()) > 0.3 and len(counts) > 2000)


# Common English words that are not also common in other languages. Together they make up about 15%
# of English text.
_ENGLISH_WORDS = "the you and that this with what have are it of she they his your from not were"
_ENGLISH = CommonWords(dict.fromkeys(_ENGLISH_WORDS.split(), 0.15 / 18), is_general=True)


@dataclass(frozen=True)
class Language:
    """What is known of one side's language."""

    code: str | None
    common: CommonWords | None = None


class Text:
    """A sample of the lines of one side, from which its language is judged."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = [line[:500] for line in lines[:_SAMPLE_LINES]]

    @cached_property
    def counts(self) -> Counter[str]:
        """The count of each case-folded word.

        Apostrophes are removed, so that `t'aime` and `don't` do not share a word `t`.
        """
        text = fold(" ".join(self.lines)).replace("'", "").replace("’", "")
        return Counter(CONTENT.findall(text))

    def fit(self, language: Language) -> float:
        """Return how well the text fits `language`, up to 1. It is 1 if nothing is known of it."""
        fits = [
            self._fit_of_script(language.code),
            *map(self._fit_of_words, _common_words(language)),
        ]
        return _MIN_FIT if self._is_english_instead(language.code) else max(min(fits), _MIN_FIT)

    def mismatch(self, language: Language) -> str | None:
        """Return the reason why the text cannot be in `language`, or None if it can."""
        if _is_well_known(language.code) and self._fit_of_script(language.code) < _MIN_FIT:
            return "it is in another script"
        if self._is_english_instead(language.code):
            return "it is English"
        is_running_text = self.counts.total() > 5 * len(self.lines)
        fits = [self._fit_of_words(words) for words in _common_words(language) if words.is_general]
        if is_running_text and min(fits, default=1) < _MIN_FIT:
            return "it lacks that language's commonest words"
        return None

    def is_closer_to(self, first: Language, second: Language) -> bool:
        """Return whether the text has the words that distinguish language `first` from `second`."""
        if first.common is None or second.common is None:
            return False

        def count(shares: Mapping[str, float], other: Mapping[str, float]) -> int:
            distinctive = (
                word for word in shares if shares[word] > _CLEAR_RATIO * other.get(word, 0)
            )
            return sum(self.counts[word] for word in distinctive)

        found = count(first.common.shares, second.common.shares)
        against = count(second.common.shares, first.common.shares) + _PRIOR_WORDS
        return found > _MIN_DISTINCTIVE_SHARE * self.counts.total() and clearly_better(
            found, against
        )

    def _fit_of_script(self, code: str | None) -> float:
        pattern = languages.letters_of(code) if code else None
        if pattern is None:
            return 1.0
        letters = "".join(filter(str.isalpha, "".join(self.counts)))
        return (len(pattern.findall(letters)) + _PRIOR_LETTERS) / (len(letters) + _PRIOR_LETTERS)

    def _fit_of_words(self, common: CommonWords) -> float:
        found = sum(self.counts[word] for word in common.shares)
        expected = sum(common.shares.values()) * self.counts.total()
        return min(1, (found + _PRIOR_WORDS) / (expected + _PRIOR_WORDS))

    def _is_english_instead(self, code: str | None) -> bool:
        if not _is_well_known(code) or languages.canonical(code or "") == "en":
            return False
        found = [self.counts[word] for word in _ENGLISH.shares if word in self.counts]
        return len(found) >= 3 and sum(found) >= max(
            8, _MIN_DISTINCTIVE_SHARE / 2 * self.counts.total()
        )


def clearly_better(first: float, second: float) -> bool:
    """Return whether the fit `first` exceeds `second` by more than chance or topic explains."""
    return first > _CLEAR_RATIO * second


def _common_words(language: Language) -> list[CommonWords]:
    built_in = _ENGLISH if languages.canonical(language.code or "") == "en" else None
    return [words for words in (built_in, language.common) if words]


def _is_well_known(code: str | None) -> bool:
    """Return whether `code` names a major language, whose text can be checked.

    Any other code may be a label that the user made up, or name a close relative of English.
    """
    return (
        code is not None
        and code not in languages.UNNAMED
        and languages.is_major(languages.identify(code))
    )
