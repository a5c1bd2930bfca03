"""A corpus's habits with spaces around punctuation, with apostrophes and with quotation marks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import regex

from seq2seq.text.words import APOSTROPHES, MASKS

# Each opening quotation mark, with those that may close it.
QUOTES = {'"': '"', "“": "”", "«": "»", "„": "“”", "»": "«", "「": "」", "『": "』"}
_CONTENT = rf"[\p{{L}}\p{{M}}\p{{N}}{MASKS}]"
# A mark that ends a word. A full stop counts only at the end: elsewhere it may end an abbreviation.
_AFTER_WORD = regex.compile(rf"(?<={_CONTENT})(\s?)([?!:;,؟](?=[\s?!]|$)|\.$)")
_IN_GUILLEMETS = regex.compile(r"«\s?([^«»]*?)\s?»")
_APOSTROPHE = regex.compile(rf"(?<=\p{{L}})[{APOSTROPHES}](?=\p{{L}})")
_ANY_APOSTROPHE = regex.compile(rf"(?<=\p{{L}}) ?[{APOSTROPHES}] ?(?=\p{{L}})")
_QUOTED = regex.compile(
    r'(?<!\w)(["“«„»「『])(\s?)[^"“”«»„「」『』]+?(["”»“«」』])|([“「『])()[^“”「」]+?([”」』])'
)
_TO_WIDE = str.maketrans(",:;?!()", "，：；？！（）")
_TO_NARROW = str.maketrans(
    {"，": ", ", "：": ": ", "；": "; ", "？": "?", "！": "!", "。": ".", "（": " (", "）": ")"}
)
_MIN_EXAMPLES = 5
_AGREEMENT = 0.8
# People type a plain space where they mean a no-break one, and never the reverse. So a corpus in
# which this share of the spaces before a mark are no-break ones has that convention.
_NO_BREAK_SHARE = 0.25
_RARE_APOSTROPHE = 0.1


@dataclass
class Typography:
    """The habits of one side of a corpus. A habit that is not clear is left out."""

    space_before: dict[str, str] = field(default_factory=dict)  # for each mark; may be no space
    apostrophes: str = ""  # those in use, the commonest first
    quotes: list[str] = field(default_factory=list)  # opening and closing, with inner spaces
    is_wide: bool | None = None  # whether marks are full-width, as in Chinese; None if not known
    joins_apostrophes: bool = False  # whether to remove the spaces that a tokeniser put round them

    def apply(self, text: str) -> str:
        """Return `text` with these habits."""
        if self.joins_apostrophes:
            text = _ANY_APOSTROPHE.sub(self.apostrophes[0], text)
        if self._other_apostrophe:
            text = self._other_apostrophe.sub(self.apostrophes[0], text)
        if self.space_before:
            text = _AFTER_WORD.sub(self._spaced, text)
        if "«" in text and self.quotes and self.quotes[0].startswith("«"):
            text = _IN_GUILLEMETS.sub(lambda inner: inner[1].join(self.quotes), text)
        return text

    def own_marks(self, marks: str) -> str:
        """Return `marks`, punctuation and spaces from the source, at this side's width."""
        if self.is_wide:
            wide = marks.translate(_TO_WIDE)
            return marks if wide == marks else wide.strip(" ")
        return marks.translate(_TO_NARROW) if self.is_wide is False else marks

    def _spaced(self, found: regex.Match[str]) -> str:
        space, mark = found.groups()
        return self.space_before.get(mark, space) + mark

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
            for space, mark in _AFTER_WORD.findall(line):
                spaces[mark][space] += 1
        text = "\n".join(lines)
        apostrophes = Counter(_APOSTROPHE.findall(text))
        least = max(_MIN_EXAMPLES, _RARE_APOSTROPHE * apostrophes.total())
        return cls(
            space_before=_usual_spaces(spaces),
            apostrophes="".join(mark for mark, n in apostrophes.most_common() if n >= least),
            quotes=_usual_quotes(lines),
            is_wide=sum(map(text.count, "，、。")) > sum(map(text.count, ",.")),
        )

    def repaired(self, lines: Sequence[str], examples: Sequence[str]) -> "Typography":
        """Return these habits of `lines`, with apostrophes joined if only `examples` join them.

        Public corpora are often partly tokenised (`l ’ eau`), while the user's own dev set is not.
        """
        wanted = Typography.learn(examples).apostrophes
        is_split = _spaced_share(lines) > _AGREEMENT
        if wanted and is_split and _spaced_share(examples) < _RARE_APOSTROPHE:
            return replace(self, apostrophes=wanted, joins_apostrophes=True)
        return self


def _spaced_share(lines: Sequence[str]) -> float:
    """Of the apostrophes between letters, the share that have a space beside them."""
    found = _ANY_APOSTROPHE.findall("\n".join(lines))
    return sum(" " in apostrophe for apostrophe in found) / max(len(found), _MIN_EXAMPLES)


def _usual_spaces(spaces: dict[str, Counter[str]]) -> dict[str, str]:
    """For each mark with a clear habit, no space or the corpus's kind of space."""
    usual = {}
    spaced: Counter[str] = Counter()
    for mark, counts in spaces.items():
        if counts.total() < _MIN_EXAMPLES:
            continue
        if counts[""] >= _AGREEMENT * counts.total():
            usual[mark] = ""
        elif counts[""] <= (1 - _AGREEMENT) * counts.total():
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
