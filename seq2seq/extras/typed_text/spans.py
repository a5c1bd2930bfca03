"""Finds the spans that the model must not translate: values, placeholders and markup."""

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

Stretch = tuple[int, int]  # a start and an exclusive end

_BRANCH = regex.compile(patterns.BRACES, regex.VERBOSE)
_FIRST_TO_LAST_DIGIT = regex.compile(r"\d(?:.*\d)?")
# The word after a number is looked for within this many characters.
_CONTEXT_LENGTH = 40


class Kind(Enum):
    """The kinds of span. They differ in how a span is shown to the model and put back."""

    VALUE = auto()  # A placeholder, link, code or sum, which takes the place of a word.
    NUMBER = auto()  # A value that is a number, with any sign, currency or unit.
    CHOICE = auto()  # An ICU plural or select, which is a value whose branches are translated.
    ENTITY = auto()  # An HTML entity that stands for a letter or a mark, such as &eacute;.
    POINT = auto()  # Something that stands between words, such as an emoji or a footnote mark.
    BRACKETS = auto()  # Brackets that stand between words. Their content is translated separately.
    TAG = auto()  # A tag, which may be one of a pair.
    DELIMITER = auto()  # A quotation mark or an asterisk. It is markup only if it has a partner.
    CONVERTED = auto()  # A span of a kind that the corpus does not copy, so the model reads it.
    CONTROL_TAG = auto()  # A tag such as <formal>, which the model reads but never writes.


class Span(NamedTuple):
    """The position and the kind of a span in a text."""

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

    The `conventions` tell which spans are left for the model to read. `settings.patterns` adds the
    user's spans, and with `settings.verbatim` markup is treated as a value.
    """
    if not settings.protect:
        return []
    built_in = _merged(_built_in_spans(text, *stretch, conventions, settings.verbatim), text)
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


def copy_candidates(span: Span, text: str) -> Iterator[tuple[Span, list[str]]]:
    """Yield each part of `span` that a translation might copy, with its features for `Copying`.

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
    """Return the first candidate in `span` that the corpus copies, or else a CONVERTED span."""
    options = list(copy_candidates(span, text))
    copied = (candidate for candidate, features in options if conventions.copying.copies(features))
    return next(copied, span._replace(kind=Kind.CONVERTED)) if options else span


def _merged(found: Iterable[Span], text: str) -> list[Span]:
    """Return the spans in order, joining those that overlap or that form a range or a sum."""
    spans: list[Span] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end, span.kind.value)):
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


def _built_in_spans(
    text: str, start: int, end: int, conventions: Conventions, verbatim: bool
) -> Iterator[Span]:
    passage = text[start:end]
    at = 0 if patterns.MAY_HAVE_SPAN.search(passage) else len(passage)
    while at < len(passage) and (match := patterns.SPAN.search(passage, at)):
        kind = Kind[match.lastgroup or ""]
        at = match.end()
        if kind is Kind.BRACKETS and (verbatim or match[0][0] in conventions.common_marks):
            at = match.start() + 1
        elif not (
            _is_ordinary_text(match, kind, conventions) or (verbatim and kind is Kind.DELIMITER)
        ):
            is_symbol = kind is Kind.ENTITY and not _stands_for_text(match[0])
            if is_symbol or (verbatim and kind is not Kind.NUMBER):
                kind = Kind.VALUE
            yield Span(start + match.start(), start + match.end(), kind)


def _is_ordinary_text(match: regex.Match[str], kind: Kind, conventions: Conventions) -> bool:
    """Return whether `match` is ordinary text in this corpus, and so needs no protection.

    Some corpora are written with HTML entities, or with access keys as in "E_xit".
    """
    if match["snake_case"] and "_" in conventions.common_marks:
        return conventions.source_words.count(match[0].replace("_", "", 1)) > 0
    return kind is Kind.ENTITY and conventions.has_entities


def _stands_for_text(entity: str) -> bool:
    character = html.unescape(entity)
    return len(character) == 1 and (character.isalpha() or character in "'’…–—")
