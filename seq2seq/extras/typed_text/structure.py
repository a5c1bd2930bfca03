"""Separates a text's layout and markup from its words."""

import html
import re
from dataclasses import dataclass, field
from enum import Enum, auto

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.typography import QUOTES
from seq2seq.extras.typed_text.patterns import ICU_CHOICE, TAG_ATTRIBUTES
from seq2seq.extras.typed_text.spans import Kind, Span, Stretch
from seq2seq.text.normalization import composed
from seq2seq.text.words import LETTER, is_word_part

# This character stands for a value in plain text.
VALUE = "\ufffc"
# A longer run of letters than this counts as several words.
_MAX_WORD_LENGTH = 60
# Markup that is nested deeper than this is not paired up.
_MAX_DEPTH = 40

_BLOCK_NAMES = """address|article|aside|blockquote|body|br|button|caption|dd|details|div|dl|dt
    |figcaption|figure|footer|form|h[1-6]|head|header|hr|html|li|main|meta|nav|ol|option|p
    |section|select|table|tbody|td|textarea|tfoot|th|thead|title|tr|ul"""
_LAYOUT = regex.compile(
    rf"""^ [^\S\n]*+ (?P<fence> ```|~~~ ) [^`\n]*+ \n (?s: .*? ) (?: ^ [^\S\n]*+ (?P=fence) | \Z )
    | (?is: < (?P<raw> script|style|pre ) \b [^<>]*+ > .*? (?: </(?P=raw)> | \Z ) )
    | (?s: <!-- .*? (?: --> | \Z ) ) | <[!?] [^<>]{{1,500}}+ >
    | (?i: </? (?:{_BLOCK_NAMES}) {TAG_ATTRIBUTES} > )
    | (?<= ^ | \t ) (?! >>\w++<< )
        (?: [^\S\n\t]*+ (?: [>•·▪◦‣] | \d{{1,3}} [、．）] | (?: [-*+–—] | \#{{1,6}}
        | \[[\ xX]\] | \(? (?: \d{{1,3}} | [a-z] ) \) | (?: \d{{1,3}} \. )++ ) [^\S\n] ) )++
    | [\t\n] | (?<!\S) \| (?!\S)
    | {ICU_CHOICE} (*SKIP)(*FAIL)""",
    regex.VERBOSE | regex.MULTILINE,
)
_MAY_HAVE_LAYOUT = re.compile(r"[\t\n<|]|^(?:[\W\d]|[a-z]\))")
# This matches any whitespace, followed by a word, an entity, a run of marks or a single character.
# An access key marker (~) does not end a word.
_WORD = regex.compile(
    rf"""( [\s\p{{Cc}}\p{{Cf}}\p{{Cs}}]*+ )
    ( {LETTER}{{1,{_MAX_WORD_LENGTH}}}+ (?: ~ {LETTER}{{1,{_MAX_WORD_LENGTH}}}+ )? | \d{{1,20}}+
    | &\#?\w{{1,8}}; | །\ ། | [\p{{P}}\p{{S}}]{{5,}}+
    | (?P<mark> [\p{{P}}\p{{S}}] ) (?P=mark)++ | . \p{{M}}{{0,8}}+ | $ )""",
    regex.VERBOSE | regex.V1,
)
_TAG_NAME = regex.compile(r"<(/?)([\w:-]+)")
_UNPAIRED_TAG = regex.compile(r"</|.*/>|<(\d|(?i:[abiuvq]|c|em|font|img|input|span|strong|wbr)\b)")


class Role(Enum):
    """How a source word is shown to the model, and what the translation must have for it."""

    PLAIN = auto()  # the model translates it
    TERM = auto()  # the model reads it, and its translation must be a form of the word's `output`
    NUMBER = auto()  # the model reads it, and must copy it
    HIDDEN = auto()  # the model reads a placeholder, which is replaced by the word's `output`


@dataclass(slots=True, eq=False)
class Word:
    """A word, a mark or a span of the source."""

    start: int
    end: int
    space: str  # the whitespace before it
    typed: str  # as the user typed it
    shown: str  # as the model is given it
    role: Role = Role.PLAIN
    output: str = ""  # what the translation must have for it, if anything
    span: Span | None = None
    is_first: bool = False  # whether it starts a sentence or a quotation, which explains a capital
    may_be_name: bool = False  # if so, the model reads it, but it is copied if the model drops it
    is_unknown: bool = False
    is_repaired: bool = False
    follows_break: bool = False  # whether only markup separates it from the previous word

    @property
    def is_content(self) -> bool:
        """Whether it is more than punctuation."""
        return self.span is not None or self.typed[0].isalnum()

    def copy(self) -> "Word":
        """Return a copy of the word without the flags that reading a sentence has set."""
        return Word(
            self.start,
            self.end,
            self.space,
            self.typed,
            self.shown,
            self.role,
            self.output,
            self.span,
        )

    def hide(self, output: str | None = None) -> None:
        """Hide the word from the model. It is translated as `output`, or by default copied."""
        self.role = Role.HIDDEN
        self.output = output or self.typed

    @classmethod
    def joined(cls, words: list["Word"]) -> "Word":
        """Return neighbouring `words` as one."""
        first = words[0]
        typed = "".join(word.space + word.typed for word in words)[len(first.space) :]
        shown = "".join(word.space + word.shown for word in words)[len(first.space) :]
        is_unknown = all(word.is_unknown for word in words if word.is_content) and first.is_content
        return cls(first.start, words[-1].end, first.space, typed, shown, is_unknown=is_unknown)


@dataclass
class Mark:
    """Markup around the source from `start` to `end`, or at one point if those are equal."""

    start: int
    end: int
    opening: Word | None  # is written directly before the first word
    closing: Word | None  # is written after the last word
    children: list["Mark"] = field(default_factory=list)


@dataclass
class Passage:
    """Running text within one line or cell."""

    start: int
    end: int
    words: list[Word] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    edges: list[int] = field(default_factory=list)  # the last offset of each piece of markup


def find_passages(text: str, start: int, end: int) -> list[Stretch]:
    """Return what is to be translated in `text` from `start` to `end`. The rest is layout.

    Layout is line breaks, tabs, indentation, list markers, table bars, block-level tags and code.
    """
    cuts = [start]
    if _MAY_HAVE_LAYOUT.search(text, start, end):
        cuts += [cut for found in _LAYOUT.finditer(text, start, end) for cut in found.span()]
    passages = []
    for low, high in zip(cuts[::2], [*cuts[1::2], end], strict=True):
        piece = text[low:high]
        if any(map(str.isalnum, piece)):
            passages.append((high - len(piece.lstrip()), low + len(piece.rstrip())))
    return passages


def read_passage(
    text: str, stretch: Stretch, spans: list[Span], conventions: Conventions
) -> Passage:
    """Return the words in a `stretch` of `text`, and its markup as a well-nested tree.

    `spans` are the spans in that stretch. The `conventions` tell which quotation marks the model
    knows.
    """
    passage = Passage(*stretch)
    words = _WordList(text, passage.start, passage.words)
    partners = _pair_up(text, spans, conventions.common_marks)
    closers = set(partners.values())
    opened = [Mark(*stretch, None, None, passage.marks)]
    for span in spans:
        if span.kind is Kind.DELIMITER and span not in partners and span not in closers:
            continue
        words.read_until(span.start, span.end)
        typed = text[span.start : span.end]
        word = Word(span.start, span.end, "", typed, VALUE, Role.HIDDEN, typed, span)
        if span in partners:
            words.is_broken |= passage.edges[-1:] == [span.start - 1] and typed[0] == "<"
            opened.append(Mark(span.end, partners[span].start, word, None))
            opened[-2].children.append(opened[-1])
        elif span in closers:
            _close(opened.pop(), word, conventions)
        elif span.kind in (Kind.POINT, Kind.BRACKETS) or _is_unpaired_tag(span, typed):
            opened[-1].children.append(words.point_mark(word))
        else:
            if span.kind in (Kind.CONVERTED, Kind.CONTROL_TAG):
                word = Word(span.start, span.end, "", typed, typed, span=span)
            elif span.kind is Kind.ENTITY:
                word = Word(span.start, span.end, "", html.unescape(typed), html.unescape(typed))
            words.add(word)
            continue
        passage.edges.append(span.end - 1)
    words.read_until(passage.end, passage.end)
    return passage


@dataclass
class _WordList:
    """Collects the words between a passage's spans."""

    text: str
    done: int  # the offset up to which the text has been read
    words: list[Word]
    space: str = ""  # the whitespace before the next word
    is_broken: bool = False  # whether markup separates the next word from the previous one

    def read_until(self, end: int, resume: int) -> None:
        """Add the words up to the offset `end`, and skip from there to `resume`."""
        for found in _WORD.finditer(self.text, self.done, end):
            space, typed = found.group(1, 2)
            self.space += space if space == " " else composed(space)
            if typed := typed if typed.isascii() else composed(typed):
                self.add(Word(found.start(2), found.end(), "", typed, typed))
        self.done = resume

    def add(self, word: Word) -> None:
        """Append `word`, or join it to the previous one if only inline markup lies between them."""
        word.space = self.space
        if not word.space and self.words and _are_letters(self.words[-1], word):
            word.follows_break = self.is_broken
            if not self.is_broken and len(self.words[-1].typed) < _MAX_WORD_LENGTH:
                word = Word.joined([self.words.pop(), word])
        self.words.append(word)
        self.space = ""
        self.is_broken = False

    def point_mark(self, markup: Word) -> Mark:
        """Return a mark for `markup` that stands at one point and encloses nothing.

        It attaches to the next word if it directly precedes the start of one. Otherwise it attaches
        to the previous word, and takes over the whitespace before it.
        """
        self.is_broken = True
        if self.text[markup.end : markup.end + 1].isalnum() and (self.space or not self.words):
            return Mark(markup.start, markup.start, markup, None)
        markup.space, self.space = self.space, ""
        return Mark(markup.start, markup.start, None, markup)


def _are_letters(first: Word, second: Word) -> bool:
    is_plain = first.span is None and second.span is None
    return is_plain and is_word_part(second.shown[0]) and is_word_part(first.shown[-1])


def _is_unpaired_tag(span: Span, typed: str) -> bool:
    """Return whether a span without a partner is markup. An unknown tag, like <name>, is not."""
    return span.kind is Kind.TAG and (typed[0] == "]" or bool(_UNPAIRED_TAG.match(typed)))


def _close(mark: Mark, closing: Word, conventions: Conventions) -> None:
    mark.closing = closing
    quotes = conventions.target_typography.quotes
    if quotes and mark.opening and mark.opening.typed[0] in QUOTES:
        mark.opening.output, closing.output = quotes


def _pair_up(text: str, spans: list[Span], common_marks: str) -> dict[Span, Span]:
    """Map each opening tag or delimiter to the one that closes it. Pairs never cross."""
    partners = {}
    opened: list[tuple[str, Span]] = []
    for span in spans:
        if span.kind not in (Kind.TAG, Kind.DELIMITER):
            continue
        name, can_open, can_close = _pairing(text, span, common_marks)
        depths = [depth for depth, (open_name, _) in enumerate(opened) if open_name == name]
        if can_close and depths:
            partners[opened[depths[-1]][1]] = span
            del opened[depths[-1] :]
        elif can_open and len(opened) < _MAX_DEPTH:
            opened.append((name, span))
    return partners


def _pairing(text: str, span: Span, common_marks: str) -> tuple[str, bool, bool]:
    """Return the name by which `span` is paired, and whether it can open and close a pair."""
    typed = text[span.start : span.end]
    if tag := _TAG_NAME.match(typed):
        return tag[2].lower(), not (tag[1] or typed.endswith("/>")), bool(tag[1])
    if typed[0] in "![]":
        return "[", typed[0] != "]", typed[0] == "]"
    before = text[max(span.start - 1, 0) : span.start] or " "
    after = text[span.end : span.end + 1] or " "
    can_open = not after.isspace() and not is_word_part(before)
    can_close = not before.isspace() and not is_word_part(after)
    if typed[0] in "*_~":
        return typed, can_open, can_close
    if typed in "'‘’":
        return "'", can_open and typed != "’", can_close and typed != "‘"
    if typed.strip() in common_marks:  # The model has learnt to translate this mark.
        return "", False, False
    return '"', can_open and typed.strip() in QUOTES, can_close and typed[0] not in "„「『"
