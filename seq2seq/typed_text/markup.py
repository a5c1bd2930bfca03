"""Taking inline markup out of a passage, so that the model sees only its text.

Markup is tags, Markdown emphasis and links, and emoji. Quotation marks and brackets are markup too
where the corpus has too few for the model to have learnt them.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import regex

from seq2seq.text.conventions import Conventions
from seq2seq.text.typography import QUOTES
from seq2seq.text.words import MASKS, is_word_part
from seq2seq.typed_text.masking import Kind, Masks
from seq2seq.typed_text.patterns import ENTITY

Aside = TypeVar("Aside")

_DELIMITER = regex.compile(rf"""[{MASKS}]|\*{{1,3}}|_{{1,3}}|~~|!?\[|["“”«»„「」『』'‘’()（）\]]""")
_MAY_HAVE_MARKUP = re.compile(rf"""[{MASKS}*_~\[("“«»„「『（‘]|(?<!\w)'""")
_TAG_NAME = regex.compile(r"<(/?)([\w:.-]+)")
_INLINE_TAGS = regex.compile(
    r"a|abbr|b|big|cite|del|em|font|i|img|input|ins|mark|q|s|small|span|strong|su[bp]|u|v|wbr|c\b.*"
)
_BRACKETS = {"(": ")", "（": "）", "[": "]"}
_SINGLE_QUOTES = {"'": "'", "‘": "’"}
_MAX_DEPTH = 40


@dataclass
class Mark(Generic[Aside]):
    """Markup around the plain text from `start` to `end`, or at one place if those are equal."""

    start: int
    end: int
    opening: str
    closing: str = ""
    children: list["Mark[Aside]"] = field(default_factory=list)
    aside: Aside | None = None  # text in brackets, which is translated apart
    is_quotation: bool = False
    is_shouted: bool = False  # a word in capitals, for emphasis


class _Token(NamedTuple):
    start: int
    end: int
    text: str
    key: str  # what an opening token and its closing one share
    can_open: bool
    can_close: bool


def decode_entities(text: str) -> str:
    """Return `text` with entities such as &eacute; decoded, except those that markup needs."""

    def decoded(entity: regex.Match[str]) -> str:
        character = html.unescape(entity[0])
        is_plain = character.isalpha() or character in "'’\"“”«»…–—\xa0"
        return character if is_plain else entity[0]

    return ENTITY.sub(decoded, text) if "&" in text else text


def extract_markup(
    text: str, masks: Masks, conventions: Conventions, make_aside: Callable[[str], Aside]
) -> tuple[str, list[Mark[Aside]]]:
    """Return the plain text of a masked passage, and its markup as a well-nested tree.

    Args:
        text: The passage.
        masks: Tells which masks are tags and emoji.
        conventions: Tell which quotation marks and brackets the model handles itself.
        make_aside: Called on the text inside each pair of brackets.
    """
    if not _MAY_HAVE_MARKUP.search(text):
        return text, []
    tokens = [
        token
        for found in _DELIMITER.finditer(text)
        if (token := _classify(found, masks, conventions.common_marks))
    ]
    extractor = _Extractor(text, tokens, masks, conventions, make_aside)
    marks = extractor.read(0, len(tokens), len(text))
    return extractor.plain, marks


def _classify(found: regex.Match[str], masks: Masks, common: str) -> _Token | None:
    """The token for a delimiter, or None if it is text."""
    text = found[0]
    before = found.string[found.start() - 1 : found.start()] or " "
    after = found.string[found.end() : found.end() + 1] or " "
    starts_word = not after.isspace() and not is_word_part(before)
    ends_word = not before.isspace() and not is_word_part(after)

    def token(key: str, can_open: bool, can_close: bool) -> _Token:
        return _Token(found.start(), found.end(), text, key, can_open, can_close)

    if span := masks.spans.get(text):
        if span.kind not in (Kind.TAG, Kind.EMOJI):
            return None
        if span.text.startswith("]("):
            return token("[", False, True)
        tag = _TAG_NAME.match(span.text) if span.kind is Kind.TAG else None
        if tag is None or span.text.endswith("/>"):
            return token("", False, False)
        return token(f"<{tag[2].lower().split('.')[0]}", not tag[1], bool(tag[1]))
    if text[0] in "*_~":
        return token(text, starts_word, ends_word)
    if text in "![":
        return token("[", True, False)
    if text in "()（）]":
        key = "[" if text == "]" else "("
        return None if key in common else token(key, text in _BRACKETS, text not in _BRACKETS)
    if text in "'‘’":
        if text != "'" and "‘" in common:
            return None
        return token("'", text in _SINGLE_QUOTES and starts_word, text != "‘" and ends_word)
    if text in common:
        return None
    if text == '"':
        return token('"', starts_word, ends_word)
    return token('"', text in QUOTES and not (text in "»“" and ends_word), text not in "„「『")


def _pair_up(tokens: list[_Token]) -> dict[int, int]:
    """For each opening token that is closed, the index of the closing one. No pairs cross."""
    closers = {}
    open_tokens: list[int] = []
    for index, token in enumerate(tokens):
        keys = [tokens[opened].key for opened in open_tokens]
        if token.can_close and token.key in keys and not _opens_inner_quote(token):
            depth = len(keys) - 1 - keys[::-1].index(token.key)
            closers[open_tokens[depth]] = index
            del open_tokens[depth:]
        elif token.can_open and len(open_tokens) < _MAX_DEPTH:
            open_tokens.append(index)
    return closers


def _opens_inner_quote(token: _Token) -> bool:
    return token.text in "“«" and token.can_open


class _Extractor(Generic[Aside]):
    """Copies a passage's text into `plain`, and turns its tokens into marks."""

    def __init__(
        self,
        text: str,
        tokens: list[_Token],
        masks: Masks,
        conventions: Conventions,
        make_aside: Callable[[str], Aside],
    ) -> None:
        self.plain = ""
        self._text = text
        self._done = 0  # how much of the text has been read
        self._tokens = tokens
        self._closers = _pair_up(tokens)
        self._masks = masks
        self._conventions = conventions
        self._make_aside = make_aside

    def read(self, first: int, stop: int, end: int) -> list[Mark[Aside]]:
        """Read the tokens from `first` up to `stop`, and the text up to `end`."""
        marks: list[Mark[Aside]] = []
        index = first
        while index < stop:
            token = self._tokens[index]
            closer = self._closers.get(index)
            if closer is not None and self._is_markup_pair(token, self._tokens[closer]):
                self._copy_to(token.start)
                marks.append(self._read_pair(index, closer))
                index = closer
            elif self._stands_alone(token):
                self._copy_to(token.start)
                marks.append(self._mark_at_one_place(token.text, "", token.end))
            index += 1
        self._copy_to(end)
        return marks

    def _copy_to(self, end: int) -> None:
        self.plain += self._text[self._done : end]
        self._done = max(self._done, end)

    def _is_markup_pair(self, opener: _Token, closer: _Token) -> bool:
        return not (closer.text == "]" and "[" in self._conventions.common_marks)

    def _stands_alone(self, token: _Token) -> bool:
        """Whether an unpaired token is markup. An unknown tag, such as <name>, is a variable."""
        span = self._masks.spans.get(token.text)
        if span is None:
            return token.key in ('"', "(")
        tag = _TAG_NAME.match(span.text)
        return tag is None or bool(tag[1] or _INLINE_TAGS.fullmatch(tag[2].lower()))

    def _read_pair(self, index: int, closer_index: int) -> Mark[Aside]:
        opener = self._tokens[index]
        closer = self._tokens[closer_index]
        inner = self._text[opener.end : closer.start]
        if _BRACKETS.get(opener.text[-1]) and closer.text in _BRACKETS.values():
            is_suffix = len(inner) <= 3 and is_word_part(self.plain[-1:] or " ")  # file(s)
            opening = opener.text + inner if is_suffix else opener.text
            mark = self._mark_at_one_place(opening, closer.text, closer.end)
            if not is_suffix:
                mark.aside = self._make_aside(inner)
                own_marks = self._conventions.target_typography.own_marks
                mark.opening = (
                    own_marks(mark.opening) if self.plain else own_marks(mark.opening).lstrip()
                )
                mark.closing = own_marks(mark.closing)
            return mark
        opening = opener.text
        closing = closer.text
        self._done = opener.end
        end = closer.start
        if opener.key == '"':
            opening, closing = self._conventions.target_typography.quotes or (opening, closing)
            self._done += len(inner) - len(inner.lstrip())
            end -= len(inner) - len(inner.rstrip())
        start = len(self.plain)
        children = self.read(index + 1, closer_index, end)
        self._done = closer.end
        is_quotation = opener.key in ('"', "'")
        return Mark(start, len(self.plain), opening, closing, children, is_quotation=is_quotation)

    def _mark_at_one_place(self, opening: str, closing: str, end: int) -> Mark[Aside]:
        """Take out the text up to `end`, with one of the spaces around it."""
        self._done = end
        following = self._text[end : end + 1]
        if self.plain.endswith(" ") and not (following.isalnum() or following in self._masks.spans):
            self.plain = self.plain[:-1]
            opening = f" {opening}"
        elif not self.plain and following == " ":
            self._done += 1
            closing += " "
        return Mark(len(self.plain), len(self.plain), opening, closing)
