"""Finds signs that a translation is wrong. docs/benchmarks.md shows how reliable each is."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import regex
from babel.core import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from seq2seq.extras.typed_text.completeness import MIN_FUNCTION_WORD_SHARE, STEM_LENGTH
from seq2seq.extras.typed_text.conventions.conventions import Conventions, log_length_ratio
from seq2seq.extras.typed_text.conventions.copying import DIGITS
from seq2seq.extras.typed_text.spans import Kind, Stretch
from seq2seq.extras.typed_text.structure import Word
from seq2seq.text import languages
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import CONTENT, LETTERS, fold, is_unspaced, script_of

DROPPED = "dropped"  # some source words have no translation
INVENTED = "invented"  # the translation is far too long, repeats itself or adds a number
MISPLACED = "misplaced"  # the model lost, doubled or altered a value, which was then put back
NUMBER = "number"  # a copied number has another value in the target language
UNFAMILIAR = "unfamiliar"  # much of the source is unlike anything in the corpus
UNSURE = "unsure"  # the model gave its translation a low probability

# A sentence is unfamiliar if its share of unknown words exceeds twice the corpus's usual rate by
# more than this.
_MAX_UNKNOWN_SHARE = 0.4
# A word with a smaller share of the corpus than this may belong to another language.
_MIN_FAMILIAR_SHARE = 1e-5
# A word is expected to be translated if the corpus has it this many times, and the probabilities of
# its translations in the lexicon add up to this much.
_MIN_COUNT = 3
_MIN_TRANSLATED_PROBABILITY = 0.85
# The doubt `dropped` is raised if more than this share of those words have no translation.
_MAX_DROPPED_SHARE = 1 / 3
# A length is suspect if its ratio to the source's is this many standard deviations from the mean.
_MAX_LENGTH_Z_SCORE = 3.0
# The standard deviation has a floor, since lengths vary too little in a synthetic corpus.
_MIN_DEVIATION = 0.15
# One mark before three digits separates thousands in some languages, and decimals in others.
_AMBIGUOUS_NUMBER = regex.compile(r"(?<![\d.,])(?!0)\d{1,3}([.,])\d{3}(?![.,]?\d)")


class Sentence(NamedTuple):
    """What is known about one sentence of a translated text."""

    source_span: Stretch  # its start and end in the text, in characters
    target_span: Stretch  # its start and end in the translation
    doubts: list[str]  # reasons to distrust its translation
    unknown: list[str]  # its words that the corpus lacks, as typed, other than names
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
            words: The words of the source sentence.
            translation: Its translation, with the values put back.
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
            ratio = log_length_ratio(source, translation)
            z_score = (ratio - mean) / max(deviation, _MIN_DEVIATION)
            has_new_number = len(DIGITS.findall(translation)) > len(DIGITS.findall(source)) > 0
            signs[DROPPED] = (
                len(untranslated) > _MAX_DROPPED_SHARE * checked or z_score < -_MAX_LENGTH_Z_SCORE
            )
            signs[INVENTED] = (
                z_score > _MAX_LENGTH_Z_SCORE or has_new_number or _repeats(translation, source)
            )
            signs[UNSURE] = is_unsure
        doubts = sorted(name for name, is_found in signs.items() if is_found)
        return Sentence((words[0].start, words[-1].end), (0, 0), doubts, unknown, untranslated)

    def _unknown_parts(self, word: Word) -> list[str]:
        """Return the unknown words, other than names, in `word`, which may be a whole phrase."""
        if word.is_unknown:
            return CONTENT.findall(word.typed)
        return [part for part in self._foreign_parts(word) if not part.istitle()]

    def _foreign_parts(self, word: Word) -> list[str]:
        """Return the unknown words in a copied `word` that are not in the corpus's script."""
        known = self._conventions.source_words
        if word.span or word.output != word.typed or not known.script:
            return []
        parts = LETTERS.findall(word.typed)
        return [
            part for part in parts if script_of(part[0]) != known.script and not known.count(part)
        ]

    def _is_unfamiliar(self, words: list[Word], unknown: int) -> bool:
        content_words = [word for word in words if word.is_content and not word.span]
        # A sentence wholly in another script is unfamiliar, even if every word looks like a name.
        if content_words and all(map(self._foreign_parts, content_words)):
            return True
        known = self._conventions.source_words
        read = [word.shown for word in words if not (word.is_unknown or word.output)]
        familiar = sum(
            is_unspaced(word) or (len(word) > 1 and known.share(word) > _MIN_FAMILIAR_SHARE)
            for word in read
        )
        max_unknown_share = min(0.9, _MAX_UNKNOWN_SHARE + 2 * known.unknown_rate)
        return unknown > (unknown + familiar) * max_unknown_share

    def _untranslated(self, words: list[Word], translation: str) -> tuple[int, list[str]]:
        """Return how many of `words` should have a translation, and those that have none."""
        lexicon = self._vocabulary.lexicon
        source = "".join(" " if word.output else word.space + word.shown for word in words)
        expected = [
            word
            for word in self._vocabulary.words(source)
            if lexicon.counts.get(word, 0) >= _MIN_COUNT
            and sum(lexicon.translations.get(word, {}).values()) >= _MIN_TRANSLATED_PROBABILITY
            and self._conventions.source_words.share(word) < MIN_FUNCTION_WORD_SHARE
        ]
        stems = (
            {word[:STEM_LENGTH] for word in self._vocabulary.words(translation)}
            if expected
            else set()
        )
        typed = {fold(word.shown): word.typed for word in words}
        return len(expected), [
            typed.get(fold(word), word)
            for word in expected
            if stems.isdisjoint(form[:STEM_LENGTH] for form in (word, *lexicon.translations[word]))
        ]

    def _reads_differently(self, word: Word) -> bool:
        """Return whether `word` is a number, like 1,250, whose value differs in the target."""
        source, target = self._decimal_marks
        if not (word.span and word.span.kind is Kind.NUMBER and source and target):
            return False
        marks = _AMBIGUOUS_NUMBER.findall(word.typed)
        return any((mark == source) != (mark == target) for mark in marks)


def _decimal_mark(language: str) -> str:
    """Return the decimal mark of `language` according to CLDR, or "" if CLDR does not have it."""
    try:
        return get_decimal_symbol(languages.canonical(language))
    except (UnknownLocaleError, ValueError):
        return ""


def _repeats(target: str, source: str) -> bool:
    """Return whether `target` repeats a pair of words, although `source` repeats no word."""
    source_words = [fold(word) for word in LETTERS.findall(source) if len(word) > 2]
    if len(set(source_words)) < len(source_words):
        return False
    words = [fold(word) for word in LETTERS.findall(target)]
    pairs = Counter(pair for pair in pairwise(words) if max(map(len, pair)) >= STEM_LENGTH)
    return any(count > 1 for count in pairs.values())
