"""Signs that a translation is not to be trusted. docs/benchmarks.md shows what each is worth."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import regex
from babel.core import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from seq2seq.corpus.cleaning import letters
from seq2seq.text import languages
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import LETTERS, fold
from seq2seq.typed_text.spans import Kind, Stretch
from seq2seq.typed_text.structure import Word

DROPPED = "dropped"  # words of the source have no translation in it
INVENTED = "invented"  # it is much too long, says something twice, or has a number of its own
MISPLACED = "misplaced"  # the model lost, doubled or altered a value, which was then put back
NUMBER = "number"  # a copied number has another value in the target language
UNFAMILIAR = "unfamiliar"  # much of the source is unlike anything in the corpus
UNSURE = "unsure"  # the model gave its own words a low probability

_TOO_SHORT = -2.0
_TOO_LONG = 3.0
_LEAST_DEVIATION = 0.15  # the lengths of a synthetic corpus vary less than any real text's
_LOW_LOG_PROB = -0.9  # for each token
_UNKNOWN_SHARE = 0.3  # of a sentence's words, beyond twice what is usual for the corpus
_CONTENT_WORD = 4  # letters
_DIGITS = regex.compile(r"\d+")
# One mark before three digits separates thousands in some languages, and decimals in others.
_AMBIGUOUS_NUMBER = regex.compile(r"(?<![\d.,])(?!0)\d{1,3}([.,])\d{3}(?![.,]?\d)")


class Sentence(NamedTuple):
    """What is known about one sentence of a translated text."""

    source_span: Stretch  # its start and end in the text, in characters
    target_span: Stretch  # the same in the translation
    doubts: list[str]  # reasons to distrust its translation
    unknown: list[str]  # its words that the corpus lacks, as typed, but not names
    untranslated: list[str]  # its known words that nothing in the translation stands for

    def overlaps(self, earlier: "Sentence") -> bool:
        """Return whether it starts before an `earlier` one ends, on either side."""
        is_inside = self.source_span[0] < earlier.source_span[1]
        return is_inside or self.target_span[0] < earlier.target_span[1]

    def joined(self, later: "Sentence") -> "Sentence":
        """Return this sentence and a `later` one, which stands inside or beside it, as one."""
        source = self.source_span + later.source_span
        target = self.target_span + later.target_span
        return Sentence(
            (min(source), max(source)),
            (min(target), max(target)),
            sorted({*self.doubts, *later.doubts}),
            self.unknown + later.unknown,
            self.untranslated + later.untranslated,
        )


class Critic:
    """Compares one model's translations with their sources."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._conventions = conventions = vocabulary.conventions
        self._decimal_marks = (
            conventions.source_typography.decimal_mark or _decimal_mark(vocabulary.source),
            conventions.target_typography.decimal_mark or _decimal_mark(vocabulary.target),
        )

    def examine(
        self, words: list[Word], translation: str, log_prob: float | None, is_faithful: bool
    ) -> Sentence:
        """Return the findings on a sentence, without its place in the translation.

        Args:
            words: The source.
            translation: With its values in place.
            log_prob: The mean of its tokens'. None if it was only copied.
            is_faithful: Whether the model wrote each value once.
        """
        source = "".join(word.space + word.typed for word in words)
        unknown = [word.typed for word in words if word.is_unknown]
        spelt = sum(word.typed[0].isalpha() for word in words)
        usual_rate = self._conventions.source_words.unknown_rate
        signs = {
            UNFAMILIAR: len(unknown) > spelt * min(0.9, _UNKNOWN_SHARE + 2 * usual_rate),
            MISPLACED: not is_faithful,
            NUMBER: any(map(self._reads_differently, words)),
        }
        if log_prob is not None:
            mean, deviation = self._conventions.length_ratio
            ratio = math.log((letters(translation) + 5) / (letters(source) + 5))
            distance = (ratio - mean) / max(deviation, _LEAST_DEVIATION)
            numbers = [len(_DIGITS.findall(side)) for side in (source, translation)]
            has_new_number = numbers[1] > numbers[0] > 0
            signs[UNSURE] = log_prob < _LOW_LOG_PROB
            signs[DROPPED] = distance < _TOO_SHORT
            signs[INVENTED] = (
                distance > _TOO_LONG or _repeats(translation, source) or has_new_number
            )
        doubts = sorted(name for name, is_found in signs.items() if is_found)
        return Sentence((words[0].start, words[-1].end), (0, 0), doubts, unknown, [])

    def _reads_differently(self, word: Word) -> bool:
        source, target = self._decimal_marks
        if not (word.span and word.span.kind is Kind.NUMBER and source and target):
            return False
        marks = _AMBIGUOUS_NUMBER.findall(word.typed)
        return any((mark == source) != (mark == target) for mark in marks)


def _decimal_mark(language: str) -> str:
    """By CLDR, for a corpus with too few numbers to show it. Empty if that does not know."""
    try:
        return get_decimal_symbol(languages.canonical(language))
    except (UnknownLocaleError, ValueError):
        return ""


def _repeats(target: str, source: str) -> bool:
    """Whether two words in a row stand twice in the translation, where the source repeats none."""
    source_words = [fold(word) for word in LETTERS.findall(source) if len(word) > 2]
    if len(set(source_words)) < len(source_words):
        return False
    words = [fold(word) for word in LETTERS.findall(target)]
    pairs = Counter(pair for pair in pairwise(words) if max(map(len, pair)) >= _CONTENT_WORD)
    return any(count > 1 for count in pairs.values())
