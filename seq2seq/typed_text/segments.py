"""A sentence as the model is given it: in parts that fit, with placeholders for its spans."""

from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple

import regex

from seq2seq.text.sentences import split_to_fit
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import MASKS
from seq2seq.typed_text.alignment import Aligned
from seq2seq.typed_text.masking import MASK, Kind, Masks, Span

_READABLE_DIGITS = 4
_MOST_SPANS = 4
_SPARE_STAND_INS = ["2", "3", "4", "5", "6", "7"]
_SYMBOLS = regex.compile(r"[^\p{L}\p{N}{]+")
_AROUND_MASKS = regex.compile(f"([{MASKS}])")


class Slot(NamedTuple):
    """A span as the model saw it."""

    mask: str
    span: Span
    shown: str  # its own text, a placeholder or a stand-in
    tokens: range  # in the source


class ModelInput(NamedTuple):
    """What the model reads for a segment."""

    text: str  # masked
    tokens: list[str]
    slots: list[Slot]
    expected_names: list[Span]  # the names that it was shown as they are


@dataclass(eq=False)
class Segment:
    """A masked text that fits the model."""

    text: str
    masks: Masks
    before: str = ""  # symbols at its edges, which the model need not see
    after: str = ""
    variant: str | None = None  # another way to write it, which the model may be surer of
    is_lone_word: bool = False
    needs_attention: bool = False  # for markup
    options: list[Aligned] = field(default_factory=list)  # its translations, best first

    @property
    def is_only_spans(self) -> bool:
        """Whether there is nothing in it for the model to translate."""
        if not (self.masks.spans and MASK.search(self.text)):
            return not self.text
        return not any(map(str.isalnum, self.text))


class Segmenter:
    """Makes segments and inputs for one model."""

    def __init__(self, vocabulary: Vocabulary, max_length: int) -> None:
        self._vocabulary = vocabulary
        self._max_length = max_length
        self._placeholders = vocabulary.placeholders
        self._has_word_tokens = vocabulary.lang.tokenizer.kind in ("word", "space")
        # A model without placeholders is shown stand-ins: words that it tends to copy.
        numbers = [word for word in vocabulary.copied if word.isdigit()]
        names = [word for word in vocabulary.copied if not word.isdigit()]
        self._number_stand_ins = numbers or names or _SPARE_STAND_INS
        self._name_stand_ins = names or numbers or _SPARE_STAND_INS
        self._mark_stand_ins = ['"' if '"' in vocabulary.lang.word2int else ","]

    def split(self, text: str, masks: Masks, limit_spans: bool) -> list[Segment]:
        """Cut the masked `text` into segments of at most `max_length` tokens.

        With `limit_spans`, none has more spans than a model can keep apart.
        """

        def briefly(mask: regex.Match[str]) -> str:
            typed = masks.spans[mask[0]].text
            return typed[:12] if typed.isascii() else "x"

        def fits(part: str) -> bool:
            if len(part) > 40 * self._max_length:  # too long to be worth encoding
                return False
            if masks.spans:
                part, span_count = MASK.subn(briefly, part)
                if limit_spans and span_count > _MOST_SPANS:
                    return False
            if len(part) + 1 < self._max_length and part.isascii():
                return True
            return len(self._vocabulary.tokens(part)) < self._max_length

        return [_with_symbols_detached(part, masks) for part in split_to_fit(text, fits)]

    def present(self, text: str, masks: Masks, hide_all: bool = False) -> ModelInput:
        """Return the model's input for a segment's `text`, whose spans are in `masks`.

        Terms, short numbers and known names are shown as they are, since the words around them then
        agree with them. With `hide_all`, only terms are.
        """
        tokens = self._vocabulary.tokens
        pieces = _AROUND_MASKS.split(text) if masks.spans else [text]
        if len(pieces) == 1:
            return ModelInput(text, tokens(text), [], [])
        supplies = self._supplies(masks.as_source(text))
        masked = text
        text = pieces[0]
        slots = []
        expected_names = []
        for mask, following in zip(pieces[1::2], pieces[2::2], strict=True):
            span = masks.spans[mask]
            is_shown = span.kind is Kind.TERM or (not hide_all and self._is_readable(span))
            if is_shown and span.kind is Kind.KNOWN_NAME:
                expected_names.append(span)
                text += span.text + following
                continue
            shown = span.text if is_shown else next(supplies.get(span.kind, supplies[Kind.NAME]))
            if shown in self._placeholders and self._has_word_tokens:
                text += " " if text[-1:].isalnum() or text[-1:] in "'’-" else ""
                following = f" {following}" if following[:1] not in ".,;:!? " else following
            if span.kind is Kind.JOINER:
                following = f" {following}"
            start = len(tokens(text))
            end = len(tokens(text + shown))
            slots.append(Slot(mask, span, shown, range(min(start, max(end - 1, 0)), end)))
            text += shown + following
        return ModelInput(masked, tokens(text), slots, expected_names)

    def _supplies(self, source: str) -> dict[Kind, "cycle[str]"]:
        """For each kind of span, what to show for one after another."""

        def unused(words: list[str]) -> "cycle[str]":
            return cycle([word for word in words if word not in source] or words)

        supplies = {Kind.MARK: unused(self._mark_stand_ins), Kind.JOINER: cycle([","])}
        if self._placeholders:
            return supplies | {Kind.NAME: cycle(self._placeholders)}
        names = unused(self._name_stand_ins)
        return supplies | {Kind.NAME: names, Kind.NUMBER: unused(self._number_stand_ins)}

    def _is_readable(self, span: Span) -> bool:
        if span.kind is Kind.NUMBER and span.text.isascii() and span.text[0].isdigit():
            return len(span.text) <= _READABLE_DIGITS and self._vocabulary.form != "ascii"
        return span.kind is Kind.KNOWN_NAME


def _with_symbols_detached(text: str, masks: Masks) -> Segment:
    """A segment with protected symbols, such as an emoji, cut off both its ends."""

    def is_symbol(character: str) -> bool:
        span = masks.spans.get(character)
        return bool(span and span.kind is not Kind.TERM and _SYMBOLS.fullmatch(span.output))

    start = 0
    end = len(text)
    while start < end and is_symbol(text[start]):
        start += 2 if text[start + 1 : start + 2] == " " else 1
    while start < end and is_symbol(text[end - 1]):
        end -= 2 if end - 1 > start and text[end - 2] == " " else 1
    return Segment(text[start:end], masks, text[:start], text[end:])
