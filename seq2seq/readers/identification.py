"""What a text shows of its language: its script, and its commonest words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from seq2seq.text import languages
from seq2seq.text.words import CONTENT, fold

_NO_FIT = 0.06  # text that fits a language this badly is not in it, and less says no more
_CLEAR_RATIO = 4  # how much better one reading must fit than another
# Added to both sides of a fit, so that a short text fits any language.
_PRIOR_WORDS = 2
_PRIOR_LETTERS = 10
_COMMON_WORDS = 100
_TELLING_SHARE = 0.1  # of a text, which a few words make up only in their own language
_SAMPLE = 1000  # lines


@dataclass(frozen=True)
class CommonWords:
    """The commonest words of a language, each with its share of running text."""

    shares: Mapping[str, float]
    is_general: bool = False  # whether any running text in the language has them

    @classmethod
    def of(cls, counts: Mapping[str, int], of_model: bool = False) -> "CommonWords":
        """Return those of the `counts` of folded words in a corpus, which may be a model's."""
        total = sum(counts.values())
        shares = {word: n / total for word, n in Counter(counts).most_common(_COMMON_WORDS) if n}
        return cls(shares, of_model and sum(shares.values()) > 0.3 and len(counts) > 2000)


# Those that are not also common in other languages. Together they are about 15% of English text.
_ENGLISH_WORDS = "the you and that this with what have are it of she they his your from not were"
_ENGLISH = CommonWords(dict.fromkeys(_ENGLISH_WORDS.split(), 0.15 / 18), is_general=True)


@dataclass(frozen=True)
class Language:
    """What is known of one side's language."""

    code: str | None
    common: CommonWords | None = None


class Text:
    """A sample of one side."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = [line[:500] for line in lines[:_SAMPLE]]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each folded word occurs. The `t` of `t'aime` is not that of `don't`."""
        text = fold(" ".join(self.lines)).replace("'", "").replace("’", "")
        return Counter(CONTENT.findall(text))

    def fit(self, language: Language) -> float:
        """Return how well this fits `language`, up to 1. Where nothing is known, it is 1."""
        fits = [self._fit_of_script(language.code), *map(self._fit_of_words, _common_in(language))]
        return _NO_FIT if self._is_english_instead(language.code) else max(min(fits), _NO_FIT)

    def objection(self, language: Language) -> str | None:
        """Say why this cannot be in `language`, or return None if it can."""
        if _is_well_known(language.code) and self._fit_of_script(language.code) < _NO_FIT:
            return "it is in another script"
        if self._is_english_instead(language.code):
            return "it is English"
        is_running_text = self.counts.total() > 5 * len(self.lines)
        fits = [self._fit_of_words(own) for own in _common_in(language) if own.is_general]
        if is_running_text and min(fits, default=1) < _NO_FIT:
            return "it lacks that language's commonest words"
        return None

    def is_rather_in(self, first: Language, second: Language) -> bool:
        """Tell whether this has the words that set the language `first` off from `second`."""
        if first.common is None or second.common is None:
            return False

        def count(own: Mapping[str, float], other: Mapping[str, float]) -> int:
            telling = (word for word in own if own[word] > _CLEAR_RATIO * other.get(word, 0))
            return sum(self.counts[word] for word in telling)

        found = count(first.common.shares, second.common.shares)
        against = count(second.common.shares, first.common.shares) + _PRIOR_WORDS
        return found > _TELLING_SHARE * self.counts.total() and clearly_better(found, against)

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
        return len(found) >= 3 and sum(found) >= max(8, _TELLING_SHARE / 2 * self.counts.total())


def clearly_better(first: float, second: float) -> bool:
    """Tell whether the fit `first` beats `second` by more than chance and subject matter do."""
    return first > _CLEAR_RATIO * second


def _common_in(language: Language) -> list[CommonWords]:
    built_in = _ENGLISH if languages.canonical(language.code or "") == "en" else None
    return [own for own in (built_in, language.common) if own]


def _is_well_known(code: str | None) -> bool:
    """Other codes may be the user's own labels, or name a close relative of English."""
    return (
        code is not None
        and code not in languages.UNNAMED
        and languages.is_major(languages.identify(code))
    )
