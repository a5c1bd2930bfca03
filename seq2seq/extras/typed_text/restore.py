"""Putting values, terms and markup into a translation, where attention says that they belong.

The model translates freely, and its words are then replaced. Forcing a word on the search instead
makes a small model say the thing twice, or ramble to spread the cost.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from seq2seq.extras.typed_text.alignment import UNIT, Unit
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.spans import Stretch
from seq2seq.extras.typed_text.structure import Mark, Role, Word
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import fold, is_word_part

# Shares of a word's attention on a part of the source.
_ALIGNED = 0.5  # from this, the word belongs to that part's translation
_LIKELY = 0.3  # from this, it is the best guess
_NEARBY = 0.05  # from this, it may have to do with that part
_MIN_TRANSLATION_PROBABILITY = 0.1
_FUNCTION_WORD = 0.004  # of running text; articles and prepositions are commoner than this


@dataclass
class Restorer:
    """Edits the translation of one `text`."""

    text: str
    vocabulary: Vocabulary
    conventions: Conventions
    unit_for: Callable[[Word], Unit]  # gives the output of a value, a term or a piece of markup

    def _best_run(
        self,
        units: list[Unit],
        source: Stretch,
        is_free: Callable[[int], bool] = lambda _: True,
        least: float = 0.0,
    ) -> Stretch | None:
        """Return the run of `units` with the most attention on the `source` stretch.

        Failing that, return the best single word, if its share is at `least` so much. `is_free`
        tells whether the unit at an index may be taken.
        """
        first = bisect_right(units, source[0], key=lambda unit: unit.scope[1])
        stop = bisect_left(units, source[1], key=lambda unit: unit.scope[0])
        # An article attends to its noun, but is no part of it. So a run does not start or end with
        # a function word, unless the source has a word about as common.
        links = max((unit.links or [] for unit in units[first:stop]), key=len, default=[])
        words = [self.text[start:end] for start, end, _ in links if source[0] <= start < source[1]]
        commonest = max(map(self.conventions.source_words.share, words), default=0.0)
        too_common = max(_FUNCTION_WORD, 2 * commonest)
        best = None
        best_merit = total = 0.0
        singles = []
        for at, unit in enumerate(units[first:stop], first):
            if total <= 0 or not is_free(at):
                first, total = at, 0.0
            if not is_free(at):
                continue
            share = unit.share(*source)
            is_word = unit.is_fixed or any(map(str.isalnum, unit.text))
            is_common = self.conventions.target_words.share(unit.text) > too_common
            is_minor = is_common or (not is_word and share < 1)
            total += min(share - _ALIGNED, 0) if is_minor else share - _ALIGNED
            if total > best_merit:
                best, best_merit = (first, at + 1), total
            if is_word and share >= least:
                singles.append((share * _LIKELY if is_minor else share, (at, at + 1)))
        return best or max(singles, default=(0, None))[1]

    def _cut_for(self, units: list[Unit], position: int) -> int:
        """The index in `units` for something that stood at `position` in the source."""
        end = bisect_left(units, position, key=lambda unit: unit.scope[0])
        if not end or units[end - 1].scope[1] <= position:
            return end
        run = self._best_run(units, (units[end - 1].scope[0], position))
        return run[1] if run else end

    def place_words(self, units: list[Unit], words: list[Word], attends: bool) -> bool:
        """Change a segment's `units` to have each value, name and term of its `words` once.

        Return whether the model had itself written each value once. Unless it `attends`, none of
        its words is known to stand for a missing one, so none is replaced.
        """
        carried = [word for word in words if word.output]
        values = [word for word in carried if word.role is not Role.TERM]
        # What the model copied takes its place first, so that no guess takes that place.
        missing = [word for word in carried if not self._claim(units, word)]
        needed = self._translations_of([word for word in words if missing and not word.output])

        def is_replaceable(at: int) -> bool:
            return attends and not units[at].is_fixed and fold(units[at].text) not in needed

        for word in missing:
            source = (word.start, word.end)
            spare = [at for at, unit in enumerate(units) if _is_spare(unit, values)]
            run = self._best_run(units, source, is_replaceable, _LIKELY)
            if spare and word in values:
                at = max(spare, key=lambda at: units[at].share(*source))
                run = (at, at + 1)
            self._replace(units, run or (self._cut_for(units, word.start),) * 2, word)
        is_faithful = not any(word in values for word in missing)
        stand_ins = {*PLACEHOLDERS, *(word.shown for word in values if word.role is Role.HIDDEN)}
        kept: list[Unit] = []
        follows_spare = False
        for unit in units:  # a word that was written again round each spare one goes with it
            is_echo = follows_spare and kept and unit.text == kept[-1].text and not unit.is_fixed
            # A further number may be right, where the corpus's own targets add numbers.
            may_be_right = self.conventions.copying.adds_numbers and unit.text not in stand_ins
            follows_spare = bool(is_echo) or (_is_spare(unit, values) and not may_be_right)
            is_faithful &= not follows_spare
            if not follows_spare:
                kept.append(unit)
        units[:] = kept or [Unit("", "", units[0].scope, units[0].links)]
        _keep_apart(units)
        return is_faithful

    def _translations_of(self, words: list[Word]) -> set[str]:
        """The likely translations of `words`, which a value or a term must not replace."""
        translations = self.vocabulary.lexicon.translations
        return {
            fold(translation)
            for word in self.vocabulary.words("".join(word.space + word.shown for word in words))
            for translation, probability in translations.get(word, {}).items()
            if probability >= _MIN_TRANSLATION_PROBABILITY
        }

    def _claim(self, units: list[Unit], word: Word) -> bool:
        """Take the place where the model wrote what it was shown, or a form of the term."""
        is_term = word.role is Role.TERM
        wanted = [_plain(text) for _, text in UNIT.findall(word.output if is_term else word.shown)]

        def matches(unit: Unit, text: str) -> bool:
            if unit.is_fixed or _plain(unit.text) == text:
                return not unit.is_fixed
            is_near = is_term and unit.share(word.start, word.end) > _NEARBY
            return is_near and self.conventions.target_words.is_form(_plain(unit.text), text)

        starts = range(len(units) - len(wanted) + 1)
        places = [at for at in starts if all(map(matches, units[at : at + len(wanted)], wanted))]
        if not places:
            return False
        start = max(places, key=lambda at: units[at].share(word.start, word.end))
        run = units[start : start + len(wanted)]
        if is_term and (word.output.islower() or [_plain(own.text) for own in run] != wanted):
            for unit in run:  # the model's own form and case stand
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
        """Return `units` with the `marks` round and between them, well nested."""
        run_ends = [0] * (len(units) + 1)  # for each unit that a mark has taken, where its run ends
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
                at = self._cut_for(units, mark.start)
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


def _plain(text: str) -> str:
    """Without case or an access key, and with the digits of ASCII."""
    if text.isdecimal():
        return "".join(str(int(digit)) for digit in text)
    return fold(text).replace("~", "").replace("_", "")


def _is_spare(unit: Unit, values: list[Word]) -> bool:
    """Whether it is a placeholder that stands for nothing, or another attempt at a value."""
    if unit.is_fixed:
        return False
    if unit.text in PLACEHOLDERS or any(unit.text == word.shown != "," for word in values):
        return True
    return unit.text[0].isdigit() and sum(unit.share(w.start, w.end) for w in values) > _LIKELY


def _keep_apart(units: list[Unit]) -> None:
    """A value must not run into a word or another value, nor its sign become a hyphen."""
    for before, unit in pairwise(units):
        if unit.is_fixed and not unit.space:
            is_touching = before.is_fixed or is_word_part(before.text[-1]) or unit.text[0] in "+-−±"
            unit.space = " " if is_touching else ""
        elif before.is_fixed and not unit.space and is_word_part(unit.text[0]):
            is_ending = unit.text.isalpha() and len(unit.text) < 4
            unit.space = "" if is_ending else " "
