"""Putting markup back into a translation, around the words that attention links to its source."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from seq2seq.text.words import CONTENT
from seq2seq.typed_text.alignment import Aligned
from seq2seq.typed_text.markup import Mark

_INSIDE = 0.5  # the share of a word's attention from which it belongs to a mark
_SHORT_WORD = 3  # letters; such a word often attends to its noun, but is no part of it

Stretch = tuple[int, int]


class _Word(NamedTuple):
    """A word of the translation."""

    start: int
    end: int
    part: int


@dataclass
class Projector:
    """Writes out the translation of one passage, with its markup."""

    parts: list[Aligned]  # the passage's sentences, and what stands between them
    aside_text: Callable[[Any], str]
    upper: Callable[[str], str]

    def __post_init__(self) -> None:
        self._source = "".join(part.source_text for part in self.parts)
        self._target = "".join(part.target_text for part in self.parts)
        self._source_starts = [0, *accumulate(len(part.source_text) for part in self.parts)]
        self._target_starts = [0, *accumulate(len(part.target_text) for part in self.parts)]
        self._words = [
            _Word(offset + word.start(), offset + word.end(), number)
            for number, (part, offset) in enumerate(
                zip(self.parts, self._target_starts, strict=False)
            )
            for word in CONTENT.finditer(part.target_text)
        ]
        self._word_starts = [word.start for word in self._words]

    def write(self, marks: list[Mark[Any]]) -> str:
        """Return the translation with `marks` in it."""
        return self._write(marks, (0, len(self._source)), (0, len(self._target)))

    def _write(self, marks: list[Mark[Any]], source: Stretch, target: Stretch) -> str:
        """The `target` stretch, which translates `source`, with `marks` inside it."""
        places: dict[int, Stretch] = {}
        taken: list[Stretch] = []
        for number, mark in enumerate(marks):
            if self._source[mark.start : mark.end].strip():
                places[number] = self._stretch_for(mark, source, target, taken)
                taken.insert(bisect_left(taken, places[number]), places[number])
        for number, mark in enumerate(marks):
            if number not in places:
                at = self._place_for(mark.start, source, target)
                at = next((end for start, end in _near(taken, (at, at)) if start < at < end), at)
                places[number] = (at, at)

        texts = []
        done = target[0]
        for number in sorted(places, key=lambda number: (*places[number], number)):
            mark = marks[number]
            start, end = places[number]
            inner = self._write(mark.children, (mark.start, mark.end), (start, end))
            if mark.is_shouted:
                inner = self.upper(inner)
            if mark.aside is not None:
                inner = self.aside_text(mark.aside)
            texts += [self._target[done:start], mark.opening, inner, mark.closing]
            done = end
        return "".join(texts) + self._target[done : target[1]]

    def _stretch_for(
        self, mark: Mark[Any], source: Stretch, target: Stretch, taken: list[Stretch]
    ) -> Stretch:
        """The part of `target` that a mark goes round. It overlaps none of `taken`."""
        if (mark.start, mark.end) == source and not taken:
            return target
        exact_start = self._between_parts(mark.start)
        exact_end = self._between_parts(mark.end)
        first = bisect_right(self._source_starts, mark.start) - 1
        last = bisect_left(self._source_starts, mark.end) - 1
        low = max(target[0], self._target_starts[first])
        high = min(target[1], self._target_starts[last + 1])
        if exact_start is not None and exact_end is not None:
            whole = (max(low, exact_start), min(high, exact_end))
            if whole[0] <= whole[1] and _is_free(whole, taken):
                return whole

        words = self._words_in((low, high))
        shares = self._shares_with_copies(words, mark, (first, last))
        free = [_is_free((word.start, word.end), taken) for word in words]
        chosen = self._trimmed(_best_run(words, shares, free), mark)
        if not chosen:  # every word is taken, so the mark stays empty
            at = min(max(high, target[0]), target[1])
            at = next((end for start, end in _near(taken, (at, at)) if start < at < end), at)
            return at, at
        start = chosen[0].start
        end = chosen[-1].end
        # A mark that reaches a sentence's edge in the source takes its punctuation along.
        if exact_start is not None and chosen[0] == words[0] and _is_free((low, end), taken):
            start = low
        if exact_end is not None and chosen[-1] == words[-1] and _is_free((start, high), taken):
            end = high
        return start, end

    def _shares_with_copies(
        self, words: list[_Word], mark: Mark[Any], parts: Stretch
    ) -> list[float]:
        """As `_shares`, but a word that was copied needs no attention to tell where it belongs."""
        shares = self._shares(words, (mark.start, mark.end))
        around = (self._source_starts[parts[0]], self._source_starts[parts[1] + 1])
        inside = set(CONTENT.findall(self._source, mark.start, mark.end))
        outside = set(CONTENT.findall(self._source, around[0], mark.start))
        outside.update(CONTENT.findall(self._source, mark.end, around[1]))
        for index, word in enumerate(words):
            text = self._target[word.start : word.end]
            if (text in inside) != (text in outside) and (len(text) > 2 or not text.isalpha()):
                shares[index] = float(text in inside)
        return shares

    def _trimmed(self, chosen: list[_Word], mark: Mark[Any]) -> list[_Word]:
        """Leave out a short word at an edge, such as an article, where the source has none."""
        marked = CONTENT.findall(self._source, mark.start, mark.end)
        for edge in (0, -1):
            if not marked or len(marked[edge]) <= _SHORT_WORD < len(max(marked, key=len)):
                continue
            while len(chosen) > len(marked) and _length(chosen[edge]) <= _SHORT_WORD:
                if max(map(_length, chosen)) <= _SHORT_WORD:
                    break
                chosen = chosen[1:] if edge == 0 else chosen[:-1]
        return chosen

    def _place_for(self, position: int, source: Stretch, target: Stretch) -> int:
        """Where in `target` something belongs that stood at `position` in the source."""
        if position <= source[0] or position >= source[1]:
            return target[0] if position <= source[0] else target[1]
        if (exact := self._between_parts(position)) is not None:
            return min(max(exact, target[0]), target[1])
        part = bisect_right(self._source_starts, position) - 1
        low = max(target[0], self._target_starts[part])
        words = self._words_in((low, min(target[1], self._target_starts[part + 1])))
        if not words:
            return min(low, target[1])
        if not CONTENT.search(self._source, position, self._source_starts[part + 1]):
            return words[-1].end
        # Cut where the words before attend most to what came before, and the others to the rest.
        shares = self._shares(words, (self._source_starts[part], position))
        gains = [0.0, *accumulate(share - _INSIDE for share in shares)]
        cut = gains.index(max(gains))
        if self._source[position - 1].isspace():
            return words[min(cut, len(words) - 1)].start
        return words[max(cut - 1, 0)].end

    def _between_parts(self, position: int) -> int | None:
        """The target position for a source `position` that is inside no sentence."""
        part = bisect_right(self._source_starts, position) - 1
        offset = position - self._source_starts[part]
        if offset == 0 or self.parts[part].source_text == self.parts[part].target_text:
            return self._target_starts[part] + offset
        return None

    def _words_in(self, stretch: Stretch) -> list[_Word]:
        first = bisect_left(self._word_starts, stretch[0])
        words = self._words[first : bisect_left(self._word_starts, stretch[1])]
        return [word for word in words if word.end <= stretch[1]]

    def _shares(self, words: list[_Word], source: Stretch) -> list[float]:
        """For each of `words`, the share of its attention that falls on the `source` stretch."""
        shares = []
        by_character: dict[int, list[float]] = {}
        for start, end, part in words:
            if part not in by_character:
                offset = self._source_starts[part]
                own = self.parts[part].shares(source[0] - offset, source[1] - offset)
                by_character[part] = own.tolist()
            offset = self._target_starts[part]
            shares.append(sum(by_character[part][start - offset : end - offset]) / (end - start))
        return shares


def _best_run(words: list[_Word], shares: list[float], free: list[bool]) -> list[_Word]:
    """The run of free words with the most attention beyond `_INSIDE`; or else the best word."""
    best: list[_Word] = []
    best_gain = 0.0
    first = 0
    gain = 0.0
    for index, share in enumerate(shares):
        if gain <= 0:
            first = index
            gain = 0.0
        gain += (share - _INSIDE) * _length(words[index]) ** 0.5 if free[index] else -math.inf
        if gain > best_gain:
            best = words[first : index + 1]
            best_gain = gain
    candidates = [index for index in range(len(words)) if free[index]]
    if best or not candidates:
        return best
    return [words[max(candidates, key=lambda index: shares[index] * _length(words[index]) ** 0.5)]]


def _length(word: _Word) -> int:
    return word.end - word.start


def _near(taken: list[Stretch], stretch: Stretch) -> list[Stretch]:
    """Those of the sorted `taken` that may overlap `stretch`."""
    first = max(bisect_left(taken, (stretch[0], stretch[0])) - 1, 0)
    return taken[first : bisect_left(taken, (stretch[1], stretch[1])) + 1]


def _is_free(stretch: Stretch, taken: list[Stretch]) -> bool:
    return not any(start < stretch[1] and stretch[0] < end for start, end in _near(taken, stretch))
