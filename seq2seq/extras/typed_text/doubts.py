"""Signs that a translation is not to be trusted. docs/benchmarks.md shows what each is worth."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import regex
from babel.core import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from seq2seq.corpus.cleaning import letters
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.spans import Kind, Stretch
from seq2seq.extras.typed_text.structure import Word
from seq2seq.text import languages
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import CONTENT, LETTERS, fold, is_unspaced, script_of

DROPPED = "dropped"  # words of the source have no translation in it
INVENTED = "invented"  # it is much too long, says something twice, or has a number of its own
MISPLACED = "misplaced"  # the model lost, doubled or altered a value, which was then put back
NUMBER = "number"  # a copied number has another value in the target language
UNFAMILIAR = "unfamiliar"  # much of the source is unlike anything in the corpus
UNSURE = "unsure"  # the model gave its own words a low probability

_UNKNOWN_SHARE = 0.4  # of a sentence's words, beyond twice what is usual for the corpus
# Shares of running text. A rarer word may be another language's, and a commoner is a function word.
_RARE_WORD = 1e-5
_FUNCTION_WORD = 0.002
# A word must be translated if the corpus has it so often, and so surely gives it a counterpart.
_MIN_COUNT = 3
_SURELY_TRANSLATED = 0.85
_DROPPED_SHARE = 1 / 3  # of such words
_STEM = 4  # letters, by which a word's forms are taken to be one
_ODD_LENGTH = 3.0  # standard deviations from the corpus's ratio of lengths
_MIN_DEVIATION = 0.15  # the lengths of a synthetic corpus vary less than any real text's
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

    def __init__(self, vocabulary: Vocabulary, conventions: Conventions) -> None:
        self._vocabulary = vocabulary
        self._conventions = conventions
        self._decimal_marks = (
            conventions.source_typography.decimal_mark or _decimal_mark(vocabulary.source),
            conventions.target_typography.decimal_mark or _decimal_mark(vocabulary.target),
        )

    def examine(
        self, words: list[Word], translation: str, is_unsure: bool | None, is_faithful: bool
    ) -> Sentence:
        """Return the findings on a sentence, without its place in the translation.

        Args:
            words: The source.
            translation: With its values in place.
            is_unsure: Whether the model gave it a low probability. None if it was only copied.
            is_faithful: Whether the model wrote each value once.
        """
        source = "".join(word.space + word.typed for word in words)
        unknown = [part for word in words for part in self._unknown_parts(word)]
        untranslated: list[str] = []
        signs = {
            UNFAMILIAR: self._is_unfamiliar(words, len(unknown)),
            MISPLACED: not is_faithful,
            NUMBER: any(map(self._reads_differently, words)),
        }
        if is_unsure is not None:
            checked, untranslated = self._untranslated(words, translation)
            mean, deviation = self._conventions.length_ratio
            ratio = math.log((letters(translation) + 5) / (letters(source) + 5))
            distance = (ratio - mean) / max(deviation, _MIN_DEVIATION)
            has_new_number = len(_DIGITS.findall(translation)) > len(_DIGITS.findall(source)) > 0
            signs[DROPPED] = len(untranslated) > _DROPPED_SHARE * checked or distance < -_ODD_LENGTH
            signs[INVENTED] = (
                distance > _ODD_LENGTH or has_new_number or _repeats(translation, source)
            )
            signs[UNSURE] = is_unsure
        doubts = sorted(name for name, is_found in signs.items() if is_found)
        return Sentence((words[0].start, words[-1].end), (0, 0), doubts, unknown, untranslated)

    def _unknown_parts(self, word: Word) -> list[str]:
        """The words in `word`, which may be a copied phrase, that are unknown and are no names."""
        if word.is_unknown:
            return CONTENT.findall(word.typed)
        return [part for part in self._foreign_parts(word) if not part.istitle()]

    def _foreign_parts(self, word: Word) -> list[str]:
        """The unknown words in a copied `word` that are in another script than the corpus."""
        known = self._conventions.source_words
        if word.span or word.output != word.typed or not known.script:
            return []
        parts = LETTERS.findall(word.typed)
        return [
            part for part in parts if script_of(part[0]) != known.script and not known.count(part)
        ]

    def _is_unfamiliar(self, words: list[Word], unknown: int) -> bool:
        worded = [word for word in words if word.is_content and not word.span]
        if worded and all(map(self._foreign_parts, worded)):  # even if all look like names
            return True
        known = self._conventions.source_words
        read = [word.shown for word in words if not (word.is_unknown or word.output)]
        familiar = sum(
            is_unspaced(word) or (len(word) > 1 and known.share(word) > _RARE_WORD) for word in read
        )
        return unknown > (unknown + familiar) * min(0.9, _UNKNOWN_SHARE + 2 * known.unknown_rate)

    def _untranslated(self, words: list[Word], translation: str) -> tuple[int, list[str]]:
        """How many words the lexicon expects a translation of, and those that have none."""
        lexicon = self._vocabulary.lexicon
        source = "".join(" " if word.output else word.space + word.shown for word in words)
        expected = [
            word
            for word in self._vocabulary.words(source)
            if lexicon.counts.get(word, 0) >= _MIN_COUNT
            and sum(lexicon.translations.get(word, {}).values()) >= _SURELY_TRANSLATED
            and self._conventions.source_words.share(word) < _FUNCTION_WORD
        ]
        stems = (
            {word[:_STEM] for word in self._vocabulary.words(translation)} if expected else set()
        )
        typed = {fold(word.shown): word.typed for word in words}
        return len(expected), [
            typed.get(fold(word), word)
            for word in expected
            if stems.isdisjoint(form[:_STEM] for form in (word, *lexicon.translations[word]))
        ]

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
    pairs = Counter(pair for pair in pairwise(words) if max(map(len, pair)) >= _STEM)
    return any(count > 1 for count in pairs.values())
