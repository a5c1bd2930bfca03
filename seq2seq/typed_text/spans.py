"""Finding what the model must not translate: values, placeholders and markup."""

import html
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from seq2seq.errors import ConfigError
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.conventions import Conventions
from seq2seq.typed_text import patterns

Stretch = tuple[int, int]  # a start and an end

_BRANCH = regex.compile(patterns.BRACES, regex.VERBOSE)


class Kind(Enum):
    """What a span is."""

    VALUE = auto()  # stands as a word: a placeholder, a link, a code, a sum
    NUMBER = auto()  # the same, with any sign, currency or unit
    CHOICE = auto()  # the same, but its branches are translated: ICU's plural and select
    ENTITY = auto()  # stands for a letter or a mark: &eacute;
    POINT = auto()  # stands between words: an emoji, a footnote mark
    BRACKETS = auto()  # the same, but its inside is translated
    TAG = auto()  # may be one of a pair
    DELIMITER = auto()  # the same, but is text if it is not: a quotation mark, a star


class Span(NamedTuple):
    """Where a span stands in a text."""

    start: int
    end: int
    kind: Kind

    def inner_texts(self, text: str) -> list[Stretch]:
        """Return the parts of this span of `text` that are to be translated."""
        if self.kind is Kind.CHOICE:
            branches = _BRANCH.finditer(text, self.start + 1, self.end)
            return [(branch.start() + 1, branch.end() - 1) for branch in branches]
        return [(self.start + 1, self.end - 1)] if self.kind is Kind.BRACKETS else []


_WORD_LIKE = (Kind.VALUE, Kind.NUMBER)


def find_spans(
    text: str, stretch: Stretch, conventions: Conventions, settings: SearchConfig
) -> list[Span]:
    """Return the spans in a `stretch` of `text`, in order. A range or a sum is one span.

    What the `conventions` show the model to know as text is no span. Of the `settings`, `patterns`
    adds the user's own, and under `verbatim` markup is carried as values are.
    """
    if not settings.protect:
        return []
    found = list(_built_in(text, *stretch, conventions, settings.verbatim))
    for pattern in map(compiled, settings.patterns):
        matches = pattern.finditer(text[slice(*stretch)])
        offset = stretch[0]
        found += [Span(offset + m.start(), offset + m.end(), Kind.VALUE) for m in matches if m[0]]
    spans: list[Span] = []
    for span in sorted(found, key=lambda own: (own.start, -own.end, own.kind.value)):
        if not spans or not _belong_together(spans[-1], span, text):
            spans.append(span)
        elif span.end > spans[-1].end:
            kind = span.kind if span.kind is spans[-1].kind else Kind.VALUE
            spans[-1] = Span(spans[-1].start, span.end, kind)
    return spans


@lru_cache(256)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Return one of `search.patterns`, compiled."""
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise ConfigError(
            f"search.patterns has {pattern!r}, which is not a regular expression ({error}). "
            "Correct it."
        ) from error


def _belong_together(first: Span, second: Span, text: str) -> bool:
    if second.start < first.end:
        return True
    are_values = first.kind in _WORD_LIKE and second.kind in _WORD_LIKE
    return are_values and bool(patterns.CONNECTIVE.fullmatch(text, first.end, second.start))


def _built_in(
    text: str, start: int, end: int, conventions: Conventions, verbatim: bool
) -> Iterator[Span]:
    own = text[start:end]
    at = 0 if patterns.MAY_HAVE_SPAN.search(own) else len(own)
    while at < len(own) and (match := patterns.SPAN.search(own, at)):
        kind = Kind[match.lastgroup or ""]
        at = match.end()
        if kind is Kind.BRACKETS and (verbatim or match[0][0] in conventions.common_marks):
            at = match.start() + 1
        elif not (_is_text(match, kind, conventions) or (verbatim and kind is Kind.DELIMITER)):
            is_symbol = kind is Kind.ENTITY and not _stands_for_text(match[0])
            if is_symbol or (verbatim and kind is not Kind.NUMBER):
                kind = Kind.VALUE
            yield Span(start + match.start(), start + match.end(), kind)


def _is_text(match: regex.Match[str], kind: Kind, conventions: Conventions) -> bool:
    """Whether the corpus is itself written with such entities, or with access keys: E_xit."""
    if match["snake_case"] and "_" in conventions.common_marks:
        return conventions.source_words.count(match[0].replace("_", "", 1)) > 0
    return kind is Kind.ENTITY and conventions.has_entities


def _stands_for_text(entity: str) -> bool:
    character = html.unescape(entity)
    return len(character) == 1 and (character.isalpha() or character in "'’…–—")
