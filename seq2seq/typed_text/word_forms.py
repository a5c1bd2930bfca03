"""Deciding, for each word of a typed sentence, whether it is a known word, a typo or a name."""

from dataclasses import dataclass, field

import regex

from seq2seq.text.casing import Case, capitalised
from seq2seq.text.spelling import Speller
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import APOSTROPHES, CONTENT, LETTER, LETTERS, script_of
from seq2seq.typed_text.masking import Found, Kind, Masks, Span

_READABLE_NAME = 5  # occurrences, from which the model is first given a name as it is
_LOW_UNKNOWN_RATE = 0.03  # below this, an unknown word is probably not a form of a known one
_COMMON_WORD = 20  # occurrences
_LONGEST_UNIT = 3  # letters
_NEW_CLAUSE = regex.compile(r"""[?!:…] ?$|["“«„¿¡] ?$|\p{Ll}{4} ?\. $""")
_TITLE = regex.compile(r"(\p{Lu}\p{Ll}{0,4})\.? $")
_CAPITALISED_BEFORE = regex.compile(
    rf"(?r)(?<!{LETTER})(\p{{Lu}}{LETTER}*)(\. ?|[ '’\-])", regex.V1
)
_CAPITALISED_AFTER = regex.compile(rf"(\. |[ '’\-])(\p{{Lu}}{LETTER}+)", regex.V1)


@dataclass
class WordReading:
    """A sentence with each word in its usual case and spelling."""

    text: str = ""
    names: list[Found] = field(default_factory=list)  # in `text`
    shouted: list[str] = field(default_factory=list)  # words that were in capitals, for emphasis
    repairs: list[tuple[str, str]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    unknown_words: int = 0  # that neither the corpus nor a capital explains


@dataclass
class _Word:
    """A word in its sentence."""

    text: str
    before: str  # the few characters before it
    after: str  # the character after it
    is_first: bool  # of a sentence or a quotation, where any word has a capital
    capitals_count: bool  # whether a capital, or the lack of one, says something about it
    follows_name: bool
    follows_number: bool

    @property
    def is_clitic(self) -> bool:
        """Such as the t of don't."""
        before = self.before[-2:]
        return len(self.text) <= 2 and before[:1].isalpha() and before[1:] in tuple(APOSTROPHES)


class WordReader:
    """Reads words by one model's lexicon."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._conventions = vocabulary.conventions
        self._lexicon = vocabulary.conventions.lexicon
        self._speller = Speller(self._lexicon)
        self._copied = vocabulary.copied

    def read(self, sentence: str, case: Case, masks: Masks) -> WordReading:
        """Read the words of `sentence`, which is typed in `case` and has spans from `masks`."""
        reading = WordReading()
        first = CONTENT.search(sentence)
        first_start = first.start() if first else 0
        done = 0
        for match in LETTERS.finditer(sentence):
            gap = sentence[done : match.start()]
            before = sentence[max(match.start() - 8, 0) : match.start()]
            span_before = masks.spans.get(before.rstrip(" ")[-1:])
            ends_in_name = bool(reading.names) and reading.names[-1].end == len(reading.text)
            word = _Word(
                text=match[0],
                before=before,
                after=sentence[match.end() : match.end() + 1],
                is_first=match.start() == first_start or bool(_NEW_CLAUSE.search(before)),
                capitals_count=case in (Case.SENTENCE, Case.NO_FIRST_CAPITAL),
                follows_name=ends_in_name and gap in (" ", "-"),
                follows_number=span_before is not None and span_before.kind is Kind.NUMBER,
            )
            form = self._form_of(word, reading)
            reading.text += gap
            if isinstance(form, Span):
                start = len(reading.text)
                reading.names.append(Found(start, start + len(form.text), form))
            reading.text += form.text if isinstance(form, Span) else form
            done = match.end()
        reading.text += sentence[done:]
        reading.names = self._whole_names(reading.names, reading.text)
        return reading

    def _form_of(self, word: _Word, reading: WordReading) -> str | Span:
        """The spelling that the model is to be given, or a span if the word is a name."""
        usual = self._lexicon.usual_spelling(word.text)
        if usual is None and not word.is_clitic:
            usual = self._repaired(word)
            if usual:
                reading.repairs.append((word.text, usual))
        if usual is not None:
            return self._known_form(word, usual, reading)
        is_name = not word.is_clitic and self._is_copied(word)
        if not (is_name and word.capitals_count and word.text[0].isupper()):
            reading.unknown_words += 1
            reading.unknown.append(word.text)
        if is_name:
            return Span(Kind.NAME, word.text, word.text)
        if self._lexicon.script and not self._lexicon.has_lower_case:  # as in Cherokee
            return word.text.upper()
        return word.text if word.capitals_count else word.text.lower()

    def _known_form(self, word: _Word, usual: str, reading: WordReading) -> str | Span:
        lexicon = self._lexicon
        spelling = usual
        if word.capitals_count and lexicon.has_lower_case and lexicon.count(word.text):
            if lexicon.is_attested(word.text):
                spelling = word.text
            elif self._is_word_used_as_name(word):
                return Span(Kind.NAME, word.text, word.text)
            elif word.text.isupper() and len(word.text) > 1 and usual.islower():
                reading.shouted.append(word.text)
        if output := self._conventions.names.get(spelling):
            if lexicon.count(spelling) >= _READABLE_NAME or output != spelling:
                return Span(Kind.KNOWN_NAME, spelling, output)
            return Span(Kind.NAME, word.text, word.text)
        if word.is_first and word.text[0].isupper() and self._conventions.capitalised_share > 0.5:
            return capitalised(spelling)
        return spelling

    def _is_word_used_as_name(self, word: _Word) -> bool:
        """Such as the Baker of Mr. Baker."""
        lexicon = self._lexicon
        if not word.text.istitle() or word.is_first or not self._capitals_mark_names:
            return False
        title = _TITLE.search(word.before)
        follows_title = title is not None and lexicon.is_abbreviation(title[1])
        return follows_title or word.follows_name or lexicon.count(word.text) < _COMMON_WORD

    @property
    def _capitals_mark_names(self) -> bool:
        """In a corpus that is all in lower case, they mark nothing that the model could know."""
        return self._lexicon.capitals_mark_names and self._conventions.capitalised_share > 0.1

    def _repaired(self, word: _Word) -> str | None:
        """The known word that an unknown one was meant to be."""
        lexicon = self._lexicon
        is_unit = word.follows_number and len(word.text) <= _LONGEST_UNIT
        has_inner_capital = word.text[1:] != word.text[1:].lower() and not word.text.isupper()
        if is_unit or word.after in tuple(APOSTROPHES) or has_inner_capital:
            return None
        may_be_name = word.text[0].isupper() and word.capitals_count and lexicon.has_lower_case
        if may_be_name and not word.is_first and lexicon.capitals_mark_names:
            return None
        meant = self._speller.restore_marks(word.text)
        meant = meant or self._speller.correct(word.text, only_swaps=may_be_name)
        is_other_name = (
            meant and meant.istitle() and meant.isalpha() and lexicon.capitals_mark_names
        )
        return None if may_be_name and is_other_name else meant

    def _is_copied(self, word: _Word) -> bool:
        """Whether an unknown word is to be copied, and not left for the model to guess at."""
        lexicon = self._lexicon
        text = word.text
        if script_of(text[0]) != lexicon.script:
            return True
        if not lexicon.has_lower_case or not self._conventions.final_marks.usual:
            return False
        if lexicon.unknown_rate >= 1:  # if any word may be missing, that says nothing
            return False
        if word.follows_number and len(text) <= _LONGEST_UNIT:
            return True
        stem = lexicon.stem_of(text)
        if (
            stem
            and stem.istitle()
            and self._conventions.names.get(stem) != stem
            and stem not in self._copied
        ):
            return False  # a form of a name that the corpus translates: Canadians
        if word.capitals_count and not text.islower():
            is_inside = not word.is_first and lexicon.capitals_mark_names
            if is_inside or word.follows_name or not text.istitle():  # the last: NASA, iPhone
                return True
        elif lexicon.unknown_rate > _LOW_UNKNOWN_RATE:
            return False
        elif word.capitals_count and not word.is_first:
            # It is no name, and a copy helps only a reader of the same letters.
            may_help = self._conventions.shares_script and not lexicon.has_known_stem(text)
            return may_help and not lexicon.resembles_known(text)
        return not lexicon.resembles_known(text)

    def _whole_names(self, names: list[Found], text: str) -> list[Found]:
        """Extend each unfamiliar name over the capitalised words next to it: Jean-Luc O'Brien."""
        whole: list[Found] = []
        for found in names:
            start, end, span = found
            if whole and start < whole[-1].end:
                continue
            if span.kind is Kind.NAME and span.text[0].isupper():
                start, end = self._extended(start, end, text)
                while whole and whole[-1].end > start:
                    start = min(start, whole.pop().start)
                found = Found(start, end, Span(Kind.NAME, text[start:end], text[start:end]))
            whole.append(found)
        return whole

    def _extended(self, start: int, end: int, text: str) -> tuple[int, int]:
        while before := _CAPITALISED_BEFORE.match(text, 0, start):
            if not self._joins(before[1], before[2], before.start()):
                break
            start = before.start()
        while after := _CAPITALISED_AFTER.match(text, end):
            if not self._joins(after[2], after[1], end):
                break
            end = after.end()
        return start, end

    def _joins(self, word: str, separator: str, start: int) -> bool:
        """Whether a capitalised `word` at `start` is part of the name beyond `separator`."""
        lexicon = self._lexicon
        if not lexicon.has_lower_case or lexicon.is_abbreviation(word):
            return False
        if separator == "-" or not lexicon.count(word):
            return True
        if separator[0] == ".":  # after an initial; a sentence would have been split here
            return len(word) == 1 or (lexicon.usual_spelling(word) or "").istitle()
        if separator != " ":  # the O of O'Brien, but not the L of L'Azerbaïdjan
            return len(word) > 1 or start > 0 or not lexicon.starts_sentences(word)
        is_name = (lexicon.usual_spelling(word) or "").istitle()
        return len(word) > 1 and lexicon.capitals_mark_names and (is_name or start > 0)
