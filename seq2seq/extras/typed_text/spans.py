"""Finding what the model must not translate: values, placeholders and markup."""

import html
from bisect import insort
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from seq2seq.errors import ConfigError
from seq2seq.extras.typed_text import patterns
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import TAG_LIKE, code_features, number_features
from seq2seq.settings.schema import SearchConfig

Stretch = tuple[int, int]  # a start and an end

_BRANCH = regex.compile(patterns.BRACES, regex.VERBOSE)
_FIRST_TO_LAST_DIGIT = regex.compile(r"\d(?:.*\d)?")
_CONTEXT_LENGTH = 40  # characters after a number, in which the next word is looked for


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
    CONVERTED = auto()  # the corpus does not copy its like, so the model reads it as it stands
    CONTROL_TAG = auto()  # the same, and it has no counterpart in a translation: <formal>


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

    The `conventions` show what the model is to read for itself. Of the `settings`, `patterns` adds
    the user's own spans, and under `verbatim` markup is carried as values are.
    """
    if not settings.protect:
        return []
    built_in = _merged(_built_in(text, *stretch, conventions, settings.verbatim), text)
    found = [_as_corpus_treats(span, text, conventions) for span in built_in]
    if tags := conventions.copying.control_tags:
        for tag in [tag.span() for tag in TAG_LIKE.finditer(text, *stretch) if tag[0] in tags]:
            found = [span for span in found if span.end <= tag[0] or tag[1] <= span.start]
            insort(found, Span(*tag, Kind.CONTROL_TAG))
    for pattern in map(compiled, settings.patterns):
        matches = pattern.finditer(text[slice(*stretch)])
        offset = stretch[0]
        found += [Span(offset + m.start(), offset + m.end(), Kind.VALUE) for m in matches if m[0]]
    return _merged(found, text) if settings.patterns else found


def readings(span: Span, text: str) -> Iterator[tuple[Span, list[str]]]:
    """Yield what a translation may copy of a `span` of `text`, with its features for `Copying`.

    A number that is not copied with its unit (`5%`) may still be copied alone (`5 percent`).
    """
    if span.kind is Kind.NUMBER:
        digits = _FIRST_TO_LAST_DIGIT.search(text, span.start, span.end)
        assert digits
        for start, end in dict.fromkeys([(span.start, span.end), digits.span()]):
            following = text[end : end + _CONTEXT_LENGTH]
            is_bare = (start, end) == digits.span()
            features = number_features(text[start:end], following if is_bare else "")
            yield Span(start, end, span.kind), features
    elif span.kind in (Kind.VALUE, Kind.TAG, Kind.POINT):
        yield span, code_features(text[span.start : span.end])


def _as_corpus_treats(span: Span, text: str, conventions: Conventions) -> Span:
    """The first reading of `span` that the corpus copies; or else all of it, for the model."""
    options = list(readings(span, text))
    copied = (reading for reading, features in options if conventions.copying.copies(features))
    return next(copied, span._replace(kind=Kind.CONVERTED)) if options else span


def _merged(found: Iterable[Span], text: str) -> list[Span]:
    spans: list[Span] = []
    for span in sorted(found, key=lambda own: (own.start, -own.end, own.kind.value)):
        if not spans or not _belong_together(spans[-1], span, text):
            spans.append(span)
        elif span.end > spans[-1].end or spans[-1].kind is Kind.CONVERTED:
            kind = span.kind if span.kind is spans[-1].kind else Kind.VALUE
            spans[-1] = Span(spans[-1].start, max(span.end, spans[-1].end), kind)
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
