"""Hiding each protected span behind one character, so that no later stage can change or cut it."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import regex

from seq2seq.errors import DataError
from seq2seq.text.words import MASKS

MASK = regex.compile(f"[{MASKS}]")
_FIRST_MASK = 0xF0000
_MOST_MASKS = 130_000


class Kind(Enum):
    """What a protected span is. That decides what the model is shown in its place."""

    TERM = auto()  # of the glossary
    KNOWN_NAME = auto()  # a rare name that the model has seen, and may get right
    NAME = auto()  # or a link, a code, a path, an amount with its unit
    NUMBER = auto()
    MARK = auto()  # punctuation that the model never saw
    JOINER = auto()  # a rare symbol between words, such as &, with any spaces around it
    TAG = auto()  # markup
    ENTITY = auto()  # such as &amp;
    EMOJI = auto()


PUNCTUATION = (Kind.MARK, Kind.JOINER)  # the kinds for which a model is shown a mark


class Span(NamedTuple):
    """A piece of text that must reach the translation in a given form."""

    kind: Kind
    text: str  # in the source
    output: str  # in the translation


class Found(NamedTuple):
    """Where a span stands in a text."""

    start: int
    end: int
    span: Span


class Masks:
    """The spans of one text, each with its mask."""

    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}
        self._masks: dict[Span, str] = {}

    def add(self, span: Span) -> str:
        """Return the mask of `span`."""
        if span not in self._masks:
            if len(self.spans) == _MOST_MASKS:
                raise DataError(
                    f"A line has over {_MOST_MASKS:,} different numbers, names and tags. "
                    "Break it into shorter lines."
                )
            mask = chr(_FIRST_MASK + len(self.spans))
            self._masks[span] = mask
            self.spans[mask] = span
        return self._masks[span]

    def hide(self, text: str, found: Iterable[Found]) -> str:
        """Return `text` with a mask for each span `found` in it. Those are in order, and apart."""
        parts = []
        done = 0
        for start, end, span in found:
            parts += [text[done:start], self.add(span)]
            done = end
        return "".join(parts) + text[done:]

    def as_source(self, text: str) -> str:
        """Return `text` with each mask replaced by what was typed."""
        return MASK.sub(lambda mask: self.spans[mask[0]].text, text) if self.spans else text

    def as_output(self, text: str) -> str:
        """Return `text` with each mask replaced by what the translation must have."""
        return MASK.sub(lambda mask: self.spans[mask[0]].output, text) if self.spans else text
