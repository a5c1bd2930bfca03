"""A corpus's habits with punctuation and the spaces around it, with digits and with capitals."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import regex

from seq2seq.extras.typed_text.conventions.casing import Casing
from seq2seq.extras.typed_text.conventions.final_marks import split_final_marks
from seq2seq.extras.typed_text.sentences import sentence_space
from seq2seq.text.words import APOSTROPHES

# Each opening quotation mark, with those that may close it.
QUOTES = {'"': '"', "“": "”", "«": "»", "„": "“”", "»": "«", "「": "」", "『": "』"}
# A mark that ends a word. A full stop counts only at the end: elsewhere it may end an abbreviation.
_AFTER_WORD = re.compile(r"[?!:;,؟](?=[\s?!]|$)|\.$")
_IN_GUILLEMETS = regex.compile(r"«\s?([^«»]*?)\s?»")
_APOSTROPHE = regex.compile(rf"(?<=\p{{L}})[{APOSTROPHES}](?=\p{{L}})")
_ANY_APOSTROPHE = regex.compile(rf"(?<=\p{{L}}) ?[{APOSTROPHES}] ?(?=\p{{L}})")
_QUOTED = regex.compile(
    r'(?<!\w)(["“«„»「『])(\s?)[^"“”«»„「」『』]+?(["”»“«」』])|([“「『])()[^“”「」]+?([”」』])'
)
# The forms that scripts give to each mark of ASCII.
_FORMS = {
    ".": [".", "。", "।", "።", "፡፡", "۔", "։", "။", "។", "།", "། །", "།།", "༎"],
    ",": [",", "，", "،", "፣"],
    "?": ["?", "？", "؟", "፧"],
    "!": ["!", "！"],
    ":": [":", "："],
    ";": [";", "；", "؛", "፤"],
    "(": ["(", "（"],
    ")": [")", "）"],
}
_ASCII_FORM = {form: mark for mark, forms in _FORMS.items() for form in forms}
# The marks of ASCII are left out, since they stand in abbreviations and addresses too.
_BETWEEN_SENTENCES = regex.compile(r"(?![.?!])\p{Sentence_Terminal}( ?)(?=\p{L})")
_DIGIT = regex.compile(r"\d")
_DECIMAL_MARK = regex.compile(r"(?<=\d)[.,](?=\d\d?(?![\d.,]))")
_MIN_EXAMPLES = 5
_MIN_MAJORITY_SHARE = 0.8
# People type a plain space where they mean a no-break one, and never the reverse. So a corpus in
# which this share of the spaces before a mark are no-break ones has that convention.
_NO_BREAK_SHARE = 0.25
_RARE_APOSTROPHE_SHARE = 0.1


@dataclass
class Typography:
    """The typographic habits of one side of a corpus. A field is empty if there is no habit."""

    space_before: dict[str, str] = field(default_factory=dict)  # the space, or "", before each mark
    apostrophes: str = ""  # the apostrophe characters in use, the commonest first
    quotes: list[str] = field(default_factory=list)  # opening and closing, with inner spaces
    joins_apostrophes: bool = False  # whether to remove the spaces that a tokeniser put around them
    marks: dict[str, str] = field(default_factory=dict)  # the form that each mark of ASCII takes
    zero: str = ""  # the digit zero of the script that its numbers are written in
    decimal_mark: str = ""
    has_dotless_i: bool = False
    spaces_sentences: bool | None = None  # whether a space follows a final mark within a line

    @cached_property
    def casing(self) -> Casing:
        """The rules for changing case in this side's language."""
        return Casing(self.has_dotless_i)

    def apply(self, text: str) -> str:
        """Return `text` with this side's apostrophes, spaces before marks and guillemets."""
        if self.joins_apostrophes:
            text = _ANY_APOSTROPHE.sub(self.apostrophes[0], text)
        if self._other_apostrophe:
            text = self._other_apostrophe.sub(self.apostrophes[0], text)
        if self.space_before:
            for start, mark, end in reversed(list(_marks_after_words(text))):
                text = text[:start] + self.space_before.get(mark, text[start:end]) + text[end:]
        if "«" in text and self.quotes and self.quotes[0].startswith("«"):
            text = _IN_GUILLEMETS.sub(lambda inner: inner[1].join(self.quotes), text)
        return text

    def sentence_space(self, before: str, after: str) -> str:
        """Return what joins two sentences: as in the corpus, or else as is usual for the script."""
        if self.spaces_sentences is not None and split_final_marks(before)[1]:
            return " " if self.spaces_sentences else ""
        return sentence_space(before, after)

    def as_ascii(self, mark: str) -> str:
        """Return the mark of ASCII that `mark` stands for on this side, or else `mark` itself."""
        if mark == "::" and self.marks.get(".") in ("።", "፡፡"):  # typed on a Latin keyboard
            return "."
        matches = (plain for plain, form in self.marks.items() if form == mark)
        return next(matches, _ASCII_FORM.get(mark, mark))

    def localize_digits(self, text: str) -> str:
        """Return `text` with this side's digits."""
        if not self.zero:
            return text
        return _DIGIT.sub(lambda digit: chr(ord(self.zero) + int(digit[0])), text)

    @cached_property
    def _other_apostrophe(self) -> regex.Pattern[str] | None:
        others = "".join(mark for mark in APOSTROPHES if mark not in self.apostrophes)
        if not (self.apostrophes and others):
            return None
        return regex.compile(rf"[{others}](?<=\p{{L}}.)(?=\p{{L}})")

    @classmethod
    def learn(cls, lines: Sequence[str]) -> "Typography":
        """Learn from `lines` of a corpus, as they were before normalising."""
        spaces: dict[str, Counter[str]] = defaultdict(Counter)
        for line in lines:
            for start, mark, end in _marks_after_words(line):
                spaces[mark][line[start:end]] += 1
        text = "\n".join(lines)
        apostrophes = Counter(_APOSTROPHE.findall(text))
        min_count = max(_MIN_EXAMPLES, _RARE_APOSTROPHE_SHARE * apostrophes.total())
        return cls(
            space_before=_usual_spaces(spaces),
            apostrophes="".join(mark for mark, n in apostrophes.most_common() if n >= min_count),
            quotes=_usual_quotes(lines),
            marks=_usual_forms(text),
            zero=_clear_majority([chr(ord(digit) - int(digit)) for digit in _DIGIT.findall(text)]),
            decimal_mark=_clear_majority(_DECIMAL_MARK.findall(text)),
            has_dotless_i=Casing.learn(lines).has_dotless_i,
            spaces_sentences=_spaces_sentences(text),
        )

    def repaired(self, lines: Sequence[str], examples: Sequence[str]) -> "Typography":
        """Return a typography that joins apostrophes if `lines` split them but `examples` do not.

        Public corpora are often partly tokenised (`l ’ eau`), while the user's dev set is not.
        """
        wanted = Typography.learn(examples).apostrophes
        is_split = _spaced_share(lines) > _MIN_MAJORITY_SHARE
        if wanted and is_split and _spaced_share(examples) < _RARE_APOSTROPHE_SHARE:
            return replace(self, apostrophes=wanted, joins_apostrophes=True)
        return self


def _marks_after_words(text: str) -> Iterator[tuple[int, str, int]]:
    """Yield (start, mark, end) for each mark that ends a word.

    `start` and `end` delimit the space before the mark, and are equal if there is none.
    """
    for found in _AFTER_WORD.finditer(text):
        end = found.start()
        start = end - 1 if text[end - 1 : end].isspace() else end
        if start and unicodedata.category(text[start - 1])[0] not in "PSZ":
            yield start, found[0], end


def _clear_majority(examples: list[str]) -> str:
    """Return the value that nearly all `examples` have, or "" if there is none."""
    min_count = max(_MIN_EXAMPLES, _MIN_MAJORITY_SHARE * len(examples))
    return next((value for value, count in Counter(examples).items() if count >= min_count), "")


def _spaces_sentences(text: str) -> bool | None:
    majority = _clear_majority([space or "none" for space in _BETWEEN_SENTENCES.findall(text)])
    return majority == " " if majority else None


def _usual_forms(text: str) -> dict[str, str]:
    """Map each ASCII mark to its commonest form in `text`, where that is a different one."""
    usual = {mark: max(forms, key=text.count) for mark, forms in _FORMS.items()}
    if len(regex.findall(r"(?m)\p{Greek} ?;$", text)) > text.count("?"):
        usual["?"] = ";"
    return {mark: form for mark, form in usual.items() if form != mark}


def _spaced_share(lines: Sequence[str]) -> float:
    """Return the share of the apostrophes between letters that have a space beside them."""
    found = _ANY_APOSTROPHE.findall("\n".join(lines))
    return sum(" " in apostrophe for apostrophe in found) / max(len(found), _MIN_EXAMPLES)


def _usual_spaces(spaces: dict[str, Counter[str]]) -> dict[str, str]:
    """Map each mark to the space that usually precedes it, or to "" if none usually does.

    A mark with no clear habit is left out.
    """
    usual = {}
    spaced: Counter[str] = Counter()
    for mark, counts in spaces.items():
        if counts.total() < _MIN_EXAMPLES:
            continue
        if counts[""] >= _MIN_MAJORITY_SHARE * counts.total():
            usual[mark] = ""
        elif counts[""] <= (1 - _MIN_MAJORITY_SHARE) * counts.total():
            usual[mark] = " "
            spaced += counts
    no_break = Counter({space: n for space, n in spaced.items() if space not in ("", " ")})
    if no_break and no_break.total() >= _NO_BREAK_SHARE * spaced.total():
        for mark in [mark for mark, space in usual.items() if space]:
            usual[mark] = max(no_break, key=lambda space: (spaces[mark][space], no_break[space]))
    return usual


def _usual_quotes(lines: Sequence[str]) -> list[str]:
    spaces: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for line in lines:
        if QUOTES.keys().isdisjoint(line):
            continue
        for found in _QUOTED.finditer(line):
            opening, space, closing = (group for group in found.groups() if group is not None)
            if closing in QUOTES[opening]:
                spaces[opening, closing][space] += 1
    marks = max(spaces, key=lambda marks: spaces[marks].total(), default=None)
    if marks is None or spaces[marks].total() < _MIN_EXAMPLES:
        return []
    space = _usual_spaces({"": spaces[marks]}).get("", "")
    return [marks[0] + space, space + marks[1]]
