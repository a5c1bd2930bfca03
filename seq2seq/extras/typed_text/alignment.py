"""The words of a translation, linked to their source by attention."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import accumulate

import numpy as np
import regex
from numpy.typing import NDArray

from seq2seq.extras.typed_text.spans import Stretch
from seq2seq.extras.typed_text.structure import Word
from seq2seq.text.words import LETTER, WORD

Matrix = NDArray[np.float32]

# A word, a number or one character of a translation, after any space.
UNIT = regex.compile(
    rf"(\s*+)({LETTER}++(?:[~_]{LETTER}++)?|\d++(?:[.,]\d++)*+|.\p{{M}}*+)", regex.V1
)
# Attention on punctuation is scaled by this, since a model looks there when no word is relevant.
_PUNCTUATION_WEIGHT = 0.1
_LABEL_CSS = "padding: 0 6px; border: 0; color: inherit; font-weight: 400; background: none"


@dataclass(slots=True, eq=False)
class Unit:
    """A piece of a translation: a word, a mark, or a whole sentence if it needs no editing."""

    space: str  # the whitespace before it
    text: str
    scope: Stretch  # the source sentence that it comes from
    # The start, end and attention share of each source word that it translates. This is None if the
    # unit is copied from the source.
    links: list[tuple[int, int, float]] | None = None
    is_fixed: bool = False  # whether it is a value or a term, which nothing may replace
    inner: list["Unit"] = field(default_factory=list)  # if there are any, they replace `text`

    def share(self, start: int, end: int) -> float:
        """Return the share of this unit's attention on the source from `start` to `end`."""
        links = [(*self.scope, 1.0)] if self.links is None else self.links
        return sum(share for low, high, share in links if low < end and start < high)


def linked_units(
    text: str,
    words: list[Word],
    lengths: list[int],
    tokens: tuple[list[str], list[str]],
    attention: Matrix | None,
) -> list[Unit]:
    """Cut the translation `text` into units, and link each to the source `words`.

    Args:
        text: The translation. It may differ from the target tokens in case, spaces and final mark.
        words: The source words of the segment.
        lengths: How many characters of the source's tokens each word has, without spaces.
        tokens: The text of each source token, and of each target token.
        attention: [target tokens, source tokens]. Without it, words are taken to keep their order.
    """
    pieces = UNIT.findall(text)
    if attention is None:
        places = (np.arange(len(pieces)) + 0.5) * len(words) / len(pieces)
        shares = np.eye(len(words))[places.astype(int)]
    else:
        source, target = ([len("".join(token.split())) for token in side] for side in tokens)
        by_word = _overlaps(lengths, source)
        by_unit = _overlaps([len(piece) for _, piece in pieces], target)
        shares = by_unit @ attention @ (by_word / by_word.sum(axis=0).clip(1)).T + 1e-9
        shares *= [1.0 if word.is_content else _PUNCTUATION_WEIGHT for word in words]
        shares /= shares.sum(axis=1, keepdims=True)
    scope = (words[0].start, words[-1].end)
    shown = [word.shown for word in words]
    units = []
    for (space, piece), row in zip(pieces, shares.tolist(), strict=True):
        # A piece that was copied from the source is linked to its original, whatever attention
        # says.
        if shown.count(piece) == 1 and (len(piece) > 2 or not piece.isalpha()):
            row = [float(form == piece) for form in shown]
        links = [(word.start, word.end, share) for word, share in zip(words, row, strict=True)]
        units.append(Unit(space, piece, scope, links))
    return units


def _overlaps(first: list[int], second: list[int]) -> NDArray[np.int64]:
    """Return how many characters each piece of `first` shares with each piece of `second`.

    The arguments are the lengths of the pieces in two segmentations of the same text.
    """
    ends = np.cumsum(first)[:, None], np.cumsum(second)[None, :]
    starts = ends[0] - np.array(first)[:, None], ends[1] - np.array(second)[None, :]
    overlaps: NDArray[np.int64] = (np.minimum(*ends) - np.maximum(*starts)).clip(0)
    return overlaps


def flattened(units: Iterable[Unit]) -> Iterable[Unit]:
    """Yield `units`. A unit that has inner units loses its text, and is followed by them."""
    for unit in units:
        yield unit
        if unit.inner:
            unit.text = ""
            yield from flattened(unit.inner)


@dataclass(frozen=True)
class Alignment:
    """The attention between source and target words, or characters in a script without spaces."""

    source: list[str]
    target: list[str]
    weights: list[list[float]]  # a row for each target word, which sums to 1

    @classmethod
    def of(cls, source: str, units: Sequence[Unit]) -> "Alignment":
        """Return the alignment of `source` with its translation, summing the links of `units`."""
        sources = list(WORD.finditer(source))
        targets = list(WORD.finditer("".join(unit.space + unit.text for unit in units)))
        source_ends = [word.end() for word in sources]
        unit_ends = list(accumulate(len(unit.space + unit.text) for unit in units))
        weights = np.zeros((len(targets), len(sources)))
        for row, word in zip(weights, targets, strict=True):
            first = bisect_right(unit_ends, word.start())
            for at in range(first, bisect_left(unit_ends, word.end()) + 1):
                unit = units[at]
                copied = unit.scope[0] + max(word.start() - unit_ends[at] + len(unit.text), 0)
                for start, _, share in unit.links or [(copied, 0, 1.0)]:
                    column = min(bisect_right(source_ends, start), len(sources) - 1)
                    row[column] += share * (1 if unit.text[:1].isalnum() else _PUNCTUATION_WEIGHT)
        weights /= weights.sum(axis=1, keepdims=True)
        return cls([word[0] for word in sources], [word[0] for word in targets], weights.tolist())

    @property
    def links(self) -> list[tuple[int, int]]:
        """(source position, target position) for the word that each target word attends to most."""
        return [(row.index(max(row)), n) for n, row in enumerate(self.weights) if row]

    def _repr_html_(self) -> str:
        """Return an attention map with inline styles, so that it looks the same in a notebook."""
        columns = "".join(
            f'<th style="{_LABEL_CSS}; padding: 6px 0; vertical-align: bottom; '
            'text-align: center">'
            f'<span style="writing-mode: vertical-rl">{escape(word)}</span></th>'
            for word in self.source
        )
        rows = "".join(
            f'<tr style="background: none"><th style="{_LABEL_CSS}; text-align: right">'
            f"{escape(word)}</th>{''.join(map(_cell, row))}</tr>"
            for word, row in zip(self.target, self.weights, strict=True)
        )
        return (
            '<table class="map" style="width: auto; border-collapse: collapse; font-size: 13px">'
            f'<thead><tr><th style="{_LABEL_CSS}"></th>{columns}</tr></thead>'
            f"<tbody>{rows}</tbody></table>"
        )


def _cell(weight: float) -> str:
    return (
        f'<td title="{weight:.2f}" style="width: 22px; height: 22px; padding: 0; border: 1px solid '
        f'#fff; background: rgba(37, 99, 235, {0.04 + 0.96 * weight:.2f})"></td>'
    )
