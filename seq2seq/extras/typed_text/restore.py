"""Puts values, terms and markup into a translation, where attention says that they belong.

The model translates freely, and some of its words are then replaced. Constrained decoding would
make a small model say the same thing twice, or ramble to spread the cost of the forced word.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from seq2seq.extras.typed_text.alignment import UNIT, Unit
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import ascii_digits
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.spans import Stretch
from seq2seq.extras.typed_text.structure import Mark, Role, Word
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import fold, is_word_part

# These are thresholds on the share of a target word's attention that falls on a part of the source.
_ALIGNED_ATTENTION = 0.5  # The word belongs to the translation of that part.
_LIKELY_ATTENTION = 0.3  # The word is accepted if there is no better candidate.
_RELATED_ATTENTION = 0.05  # The word may be related to that part.
_MIN_TRANSLATION_PROBABILITY = 0.1
# Articles and prepositions each make up more than this share of running text.
_MIN_FUNCTION_WORD_SHARE = 0.004


@dataclass
class Restorer:
    """Edits the translation of one `text`."""

    text: str
    vocabulary: Vocabulary
    conventions: Conventions
    unit_for: Callable[[Word], Unit]  # makes the unit for a value, a term or a piece of markup

    def _best_run(
        self,
        units: list[Unit],
        source: Stretch,
        is_free: Callable[[int], bool] = lambda _: True,
        min_attention: float = 0.0,
    ) -> Stretch | None:
        """Return the range of `units` that translates the `source` stretch, judged by attention.

        Each unit gains by how far its attention on `source` exceeds a threshold, and the run with
        the highest total wins (a maximum subarray). If no total is positive, return the best single
        word with at least `min_attention`, if any. `is_free` tells whether an index may be used.
        """
        first = bisect_right(units, source[0], key=lambda unit: unit.scope[1])
        stop = bisect_left(units, source[1], key=lambda unit: unit.scope[0])
        function_word_share = self._function_word_threshold(units[first:stop], source)
        best_run = None
        best_total = total = 0.0
        run_start = first
        single_words = []
        for at in range(first, stop):
            if not is_free(at):
                total = 0.0
                continue
            if total <= 0:
                run_start, total = at, 0.0
            unit = units[at]
            attention = unit.share(*source)
            is_word = unit.is_fixed or any(map(str.isalnum, unit.text))
            is_function_word = self.conventions.target_words.share(unit.text) > function_word_share
            # A function word or a mark may lie inside a run, but never makes a run better.
            is_minor = is_function_word or (not is_word and attention < 1)
            gain = attention - _ALIGNED_ATTENTION
            total += min(gain, 0) if is_minor else gain
            if total > best_total:
                best_run, best_total = (run_start, at + 1), total
            if is_word and attention >= min_attention:
                score = attention * _LIKELY_ATTENTION if is_minor else attention
                single_words.append((score, (at, at + 1)))
        return best_run or max(single_words, default=(0, None))[1]

    def _function_word_threshold(self, units: list[Unit], source: Stretch) -> float:
        """Return the share of running text above which a target word counts as a function word.

        An article attends to its noun, but is not part of the noun's translation. If `source` has
        a very common word itself, the threshold rises so as to admit the translation of that word.
        """
        links = max((unit.links or [] for unit in units), key=len, default=[])
        words = [self.text[start:end] for start, end, _ in links if source[0] <= start < source[1]]
        max_share = max(map(self.conventions.source_words.share, words), default=0.0)
        return max(_MIN_FUNCTION_WORD_SHARE, 2 * max_share)

    def _insertion_index(self, units: list[Unit], position: int) -> int:
        """Return where in `units` to insert something that was at `position` in the source."""
        end = bisect_left(units, position, key=lambda unit: unit.scope[0])
        if not end or units[end - 1].scope[1] <= position:
            return end
        run = self._best_run(units, (units[end - 1].scope[0], position))
        return run[1] if run else end

    def place_words(self, units: list[Unit], words: list[Word], has_attention: bool) -> bool:
        """Edit a segment's `units` so that they have each value, name and term of `words` once.

        Return whether the model had already written each value exactly once.
        """
        required = [word for word in words if word.output]
        values = [word for word in required if word.role is not Role.TERM]
        # What the model copied is claimed first, so that a missing word cannot take its place.
        missing = [word for word in required if not self._claim_copy(units, word)]
        if missing:
            protected = self._translations_of([word for word in words if not word.output])
            for word in missing:
                run = self._run_for_missing(units, word, values, protected, has_attention)
                self._replace(units, run, word)
        had_surplus = self._remove_surplus(units, values)
        _space_values(units)
        return not had_surplus and not any(word in values for word in missing)

    def _run_for_missing(
        self,
        units: list[Unit],
        word: Word,
        values: list[Word],
        protected: set[str],
        has_attention: bool,
    ) -> Stretch:
        """Return the range of `units` that a missing `word` replaces. An empty range inserts it.

        A value takes the place of a surplus placeholder or number if there is one. Otherwise the
        words that attend to `word` are replaced, except for the `protected` ones. Without
        attention, no word is known to stand for the missing one, so none is replaced.
        """
        source = (word.start, word.end)
        surplus = [at for at, unit in enumerate(units) if _is_surplus(unit, values)]
        if surplus and word in values:
            at = max(surplus, key=lambda at: units[at].share(*source))
            return at, at + 1

        def is_replaceable(at: int) -> bool:
            unit = units[at]
            return has_attention and not unit.is_fixed and fold(unit.text) not in protected

        if run := self._best_run(units, source, is_replaceable, _LIKELY_ATTENTION):
            return run
        at = self._insertion_index(units, word.start)
        return at, at

    def _remove_surplus(self, units: list[Unit], values: list[Word]) -> bool:
        """Remove the model's extra copies of `values`, and return whether there were any."""
        stand_ins = {*PLACEHOLDERS, *(word.shown for word in values if word.role is Role.HIDDEN)}
        kept: list[Unit] = []
        is_removed = False
        for unit in units:
            # If the same word stands before and after a removed unit, the second is removed too.
            is_echo = is_removed and bool(kept) and unit.text == kept[-1].text and not unit.is_fixed
            # An extra number may be right, if the targets of the corpus often add numbers.
            may_be_right = self.conventions.copying.adds_numbers and unit.text not in stand_ins
            is_removed = is_echo or (_is_surplus(unit, values) and not may_be_right)
            if not is_removed:
                kept.append(unit)
        had_surplus = len(kept) < len(units)
        units[:] = kept or [Unit("", "", units[0].scope, units[0].links)]
        return had_surplus

    def _translations_of(self, words: list[Word]) -> set[str]:
        """Return the likely translations of `words`, which a value or term must not replace."""
        translations = self.vocabulary.lexicon.translations
        return {
            fold(translation)
            for word in self.vocabulary.words("".join(word.space + word.shown for word in words))
            for translation, probability in translations.get(word, {}).items()
            if probability >= _MIN_TRANSLATION_PROBABILITY
        }

    def _claim_copy(self, units: list[Unit], word: Word) -> bool:
        """Fix `word` where the model has already written it, and return whether it has.

        For a value, the model writes what it was shown. For a term, any form of the term counts.
        """
        is_term = word.role is Role.TERM
        wanted = [
            _comparison_key(text)
            for _, text in UNIT.findall(word.output if is_term else word.shown)
        ]

        def matches(unit: Unit, text: str) -> bool:
            if unit.is_fixed or _comparison_key(unit.text) == text:
                return not unit.is_fixed
            is_near = is_term and unit.share(word.start, word.end) > _RELATED_ATTENTION
            return is_near and self.conventions.target_words.is_form(
                _comparison_key(unit.text), text
            )

        starts = range(len(units) - len(wanted) + 1)
        places = [at for at in starts if all(map(matches, units[at : at + len(wanted)], wanted))]
        if not places:
            return False
        start = max(places, key=lambda at: units[at].share(word.start, word.end))
        run = units[start : start + len(wanted)]
        if is_term and (
            word.output.islower() or [_comparison_key(unit.text) for unit in run] != wanted
        ):
            for unit in run:  # Keep the inflection and case that the model chose.
                unit.is_fixed = True
        else:
            self._replace(units, (start, start + len(wanted)), word)
        return True

    def _replace(self, units: list[Unit], run: Stretch, word: Word) -> None:
        start, end = run
        unit = self.unit_for(word)
        unit.scope = units[0].scope
        unit.links = [(word.start, word.end, 1.0)]
        unit.space = units[start].space if start < end and word.shown != "," else " "
        if word.role is Role.TERM and start == 0 and units[0].text.istitle():
            unit.text = self.conventions.target_typography.casing.capitalised(unit.text)
        units[start:end] = [unit]
        if start == end and start + 1 < len(units) and units[start + 1].text[0].isalnum():
            units[start + 1].space = " "

    def with_marks(self, units: list[Unit], marks: list[Mark]) -> list[Unit]:
        """Return `units` with the markup of `marks` put around and between them, well nested."""
        # For each unit that is inside a mark, this holds the index at which that mark ends.
        run_ends = [0] * (len(units) + 1)
        runs: dict[int, Stretch] = {}
        for number, mark in enumerate(marks):
            source = (mark.start, mark.end)
            if mark.start < mark.end and (
                run := self._best_run(units, source, lambda at: not run_ends[at])
            ):
                runs[number] = run
                run_ends[slice(*run)] = [run[1]] * (run[1] - run[0])
        for number, mark in enumerate(marks):
            if number not in runs:
                at = self._insertion_index(units, mark.start)
                runs[number] = (max(at, run_ends[at - 1]),) * 2
        marked: list[Unit] = []
        done = 0
        for (start, end), number in sorted((run, number) for number, run in runs.items()):
            mark = marks[number]
            inner = self.with_marks(units[start:end], mark.children)
            marked += units[done:start]
            if mark.opening:
                marked.append(self.unit_for(mark.opening))
                for following in (inner if mark.closing else units[start : start + 1])[:1]:
                    marked[-1].space, following.space = following.space, ""
            marked += [*inner, self.unit_for(mark.closing)] if mark.closing else inner
            done = end
        return marked + units[done:]


def _comparison_key(text: str) -> str:
    """Return `text` without case or access key markers, and with its digits in ASCII."""
    if text.isdecimal():
        return ascii_digits(text)
    return fold(text).replace("~", "").replace("_", "")


def _is_surplus(unit: Unit, values: list[Word]) -> bool:
    """Return whether `unit` is an unclaimed placeholder, or an extra or altered copy of a value."""
    if unit.is_fixed:
        return False
    if unit.text in PLACEHOLDERS or any(unit.text == word.shown != "," for word in values):
        return True
    return (
        unit.text[0].isdigit()
        and sum(unit.share(w.start, w.end) for w in values) > _LIKELY_ATTENTION
    )


def _space_values(units: list[Unit]) -> None:
    """Add spaces so that no value runs into its neighbour, and no sign looks like a hyphen."""
    for before, unit in pairwise(units):
        if unit.is_fixed and not unit.space:
            is_touching = before.is_fixed or is_word_part(before.text[-1]) or unit.text[0] in "+-−±"
            unit.space = " " if is_touching else ""
        elif before.is_fixed and not unit.space and is_word_part(unit.text[0]):
            is_ending = unit.text.isalpha() and len(unit.text) < 4
            unit.space = "" if is_ending else " "
