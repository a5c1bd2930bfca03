"""Rewriting a typed sentence as the corpus would have it, and its translation as it was typed."""

from dataclasses import dataclass, field

from seq2seq.text.casing import Case, capitalised, case_of, in_case
from seq2seq.text.final_marks import CLAUSE_MARKS, ends_in_punctuation, split_final_marks
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import CONTENT, LETTERS, is_unspaced
from seq2seq.typed_text.masking import Masks
from seq2seq.typed_text.protection import Protector
from seq2seq.typed_text.word_forms import WordReader

_NEARLY_ALL = 0.9  # of a corpus's lines; only such a habit is imposed on what is typed


@dataclass
class Standardized:
    """A sentence in the corpus's style, and how its typed form differed."""

    text: str
    variant: str | None = None  # another way to write it, which the model may be surer of
    case: Case = Case.SENTENCE
    final_marks: str | None = None  # as typed, perhaps none; None if the model's own are to stand
    is_lone_word: bool = False
    shouted: list[str] = field(default_factory=list)  # words in capitals, for emphasis
    repairs: list[tuple[str, str]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    unknown_share: float = 0.0  # of its words, those that the corpus lacks and that are no names


class Standardizer:
    """Applies one model's conventions."""

    def __init__(self, vocabulary: Vocabulary, protector: Protector) -> None:
        self._conventions = vocabulary.conventions
        self._lexicon = vocabulary.conventions.lexicon
        self._word_reader = WordReader(vocabulary)
        self._protector = protector
        self._tokens = vocabulary.tokens
        self._language = vocabulary.target
        self._knows_lone_words = bool(vocabulary.placeholders)
        self._keeps_case = vocabulary.form == "unicode"
        self._capitalises = self._conventions.capitalised_share >= _NEARLY_ALL

    def standardize(self, typed: str, masks: Masks, protect: bool) -> Standardized:
        """Return the masked sentence `typed` in the corpus's style.

        With `protect`, names and what the model cannot read are added to `masks`.
        """
        text = self._conventions.source_typography.apply(normalize(typed))
        sentence = Standardized(self._protector.with_known_apostrophes(text))
        words = LETTERS.findall(sentence.text)
        if self._keeps_case and not self._are_ordinary(words):
            sentence.case = case_of(sentence.text, self._lexicon)
            reading = self._word_reader.read(sentence.text, sentence.case, masks)
            sentence.text = masks.hide(reading.text, reading.names if protect else [])
            sentence.shouted = reading.shouted
            sentence.repairs = reading.repairs
            sentence.unknown = reading.unknown
            sentence.unknown_share = reading.unknown_words / len(words)
        self._settle_final_mark(sentence)
        if sentence.is_lone_word and self._knows_lone_words:  # it was taught them without a mark
            word = split_final_marks(sentence.text)[0]
            sentence.text = self._lexicon.usual_spelling(word) or word
        elif sentence.case is not Case.SENTENCE and self._starts_with_capital(sentence.case):
            sentence.text = capitalised(sentence.text)
        if protect:
            text = masks.hide(
                sentence.text, self._protector.find_rare_symbols(sentence.text, masks)
            )
            sentence.text = masks.hide(text, self._protector.find_unseen(text))
        sentence.variant = self._variant(sentence)
        return sentence

    def restyle(self, translation: str, sentence: Standardized) -> str:
        """Return the model's `translation` of `sentence` in the style that was typed."""
        if sentence.final_marks is not None:
            body = split_final_marks(translation)[0].rstrip(CLAUSE_MARKS)
            if CONTENT.search(body):
                is_question = any(mark in sentence.final_marks for mark in "?!")
                translation = (
                    body if is_question else body.lstrip("¿¡")
                ) + self._conventions.target_typography.own_marks(sentence.final_marks).rstrip()
        may_start_small = sentence.variant or sentence.is_lone_word
        if may_start_small and self._capitalises and self._lexicon.has_lower_case:
            translation = capitalised(translation)
        if sentence.case is not Case.SENTENCE:
            names = self._conventions.target_name_set
            translation = in_case(translation, sentence.case, self._language, names)
        return self._conventions.target_typography.apply(translation)

    def _are_ordinary(self, words: list[str]) -> bool:
        """Whether a sentence's words can be given to the model as they are. Most can."""
        if not words:
            return True
        ordinary = self._lexicon.ordinary
        first = words[0]
        starts_well = not first[0].islower() if self._capitalises else first in ordinary
        is_ordinary = first in ordinary or first[0].lower() + first[1:] in ordinary
        return starts_well and is_ordinary and ordinary.issuperset(words[1:])

    def _starts_with_capital(self, case: Case) -> bool:
        """Where the corpus has both kinds of line, a small first letter stays."""
        is_usual = self._conventions.capitalised_share > 0.5
        return self._capitalises or (is_usual and case is not Case.NO_FIRST_CAPITAL)

    def _settle_final_mark(self, sentence: Standardized) -> None:
        """Give the model exactly one final mark, if the corpus nearly always has one."""
        habit = self._conventions.final_marks
        body, marks = split_final_marks(sentence.text)
        is_one_known_mark = len(marks) == 1 and marks != "…" and marks in self._protector.alphabet
        if is_one_known_mark or not habit.usual:
            return
        if marks:  # such as "?!" or "..."
            known = (
                mark for mark in "?？!！" if mark in marks and mark in self._protector.alphabet
            )
            mark = next(known, habit.usual)
        elif body.endswith(tuple(CLAUSE_MARKS)) and body[-1] not in habit.clause_ends:
            marks = body[-1]
            body = body[:-1].rstrip()
            mark = habit.guess(body)
        elif ends_in_punctuation(body) or (habit.share < _NEARLY_ALL and not _is_lone_word(body)):
            return
        else:
            mark = habit.guess(body)
        sentence.is_lone_word = not marks and _is_lone_word(body)
        sentence.final_marks = marks
        sentence.text = self._conventions.source_typography.apply(body + mark)

    def _variant(self, sentence: Standardized) -> str | None:
        """The sentence without its first capital, if its first word is seldom a first word.

        With a capital, such a word is cut into pieces that the model has hardly seen together.
        """
        first = LETTERS.match(sentence.text)
        if not (
            first and self._capitalises and first[0].istitle()
        ) or self._lexicon.starts_sentences(first[0]):
            return None
        usual = self._lexicon.usual_spelling(first[0])
        if usual and usual.islower() and len(self._tokens(usual)) < len(self._tokens(first[0])):
            return usual + sentence.text[first.end() :]
        return None


def _is_lone_word(text: str) -> bool:
    if is_unspaced(text):
        return len(text) <= 2
    return LETTERS.fullmatch(text) is not None
