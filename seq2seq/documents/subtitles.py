"""Translating SRT and WebVTT subtitles. Only the text of each cue changes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

import regex

from seq2seq.errors import DataError
from seq2seq.text.final_marks import split_final_marks
from seq2seq.text.languages import UNSPACED
from seq2seq.text.sentences import join_parts

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_TAG = r"<[^<>]*>|\{[^{}]*\}"
_NEW_SPEAKER = regex.compile(rf"\s*(?:<v[ .]|(?:{_TAG})*[-–—♪\[(])")
_HAS_MARKUP = regex.compile(r"[<{(\[♪]")
# Where a line may be broken: at a space outside a tag, or between letters of an unspaced script.
_BREAK = regex.compile(
    rf"(?:{_TAG})(*SKIP)(*FAIL)|(?<=[^\s«]) +(?=[^\s?!:;»])"
    rf"|(?<=[{UNSPACED}])(?=\p{{L}})(?=[{UNSPACED}])"
)
_MOST_JOINED = 4  # cues that one sentence may be gathered from


@dataclass
class _Utterance:
    """Consecutive lines of one cue that one speaker says."""

    cue: int
    line_numbers: list[int]
    text: str


def translate_subtitles(
    lines: list[str], name: str, translate: Callable[[list[str]], list[str]]
) -> tuple[list[str], str]:
    """Return the lines of the translated file, and a summary for the user.

    A sentence that runs over several cues is translated whole, and then shared out among them.

    Args:
        lines: Those of the file.
        name: The file's name, for errors.
        translate: Gives a translation for each text.
    """
    utterances = _utterances(lines, name)
    groups = _sentences(utterances)
    translations = translate([join_parts(own.text for own in group) for group in groups])
    shares: dict[int, str] = {}
    too_short = []
    for group, translation in zip(groups, translations, strict=True):
        parts = _share_out(translation, [len(own.text) for own in group])
        if len(parts) == len(group):
            shares |= {own.line_numbers[0]: part for own, part in zip(group, parts, strict=True)}
        else:  # no cue may be left without text
            too_short += group
    alone = translate([own.text for own in too_short])
    shares |= {own.line_numbers[0]: text for own, text in zip(too_short, alone, strict=True)}

    result: list[str | None] = list(lines)
    for utterance in utterances:
        numbers = utterance.line_numbers
        wrapped = _share_out(shares[numbers[0]], [1] * len(numbers))
        result[numbers[0] : numbers[-1] + 1] = wrapped + [None] * (len(numbers) - len(wrapped))
    cues = len({utterance.cue for utterance in utterances})
    return [line for line in result if line is not None], f"Cues translated: {cues:,}."


def _utterances(lines: list[str], name: str) -> list[_Utterance]:
    """The text of the cues: the lines from a timing line to the next blank line or cue."""
    utterances: list[_Utterance] = []
    cue = None
    found_timing = False
    for number, (line, following) in enumerate(pairwise([*lines, ""])):
        if _TIMING.match(line):
            cue = number
            found_timing = True
        elif "-->" in line and regex.match(r"\s*\d+:", line):
            raise DataError(
                f"{name}, line {number + 1} is not a timing such as "
                "00:01:02,500 --> 00:01:04,000. Correct it."
            )
        elif not line.strip() or (line.strip().isdecimal() and _TIMING.match(following)):
            cue = None
        elif cue is not None:
            last = utterances[-1] if utterances else None
            if last and last.cue == cue and not _NEW_SPEAKER.match(line):
                last.line_numbers.append(number)
                last.text = join_parts([last.text, line.strip()])
            else:
                utterances.append(_Utterance(cue, [number], line.strip()))
    if not found_timing:
        raise DataError(f"{name} has no cues, with timings such as 00:01:02,500 --> 00:01:04,000.")
    return utterances


def _sentences(utterances: list[_Utterance]) -> list[list[_Utterance]]:
    """Group the utterances that plainly continue one sentence."""
    starts_group = [
        before is None or not _continues(before.text, own.text)
        for before, own in pairwise([None, *utterances])
        if own
    ]
    groups = []
    numbered = zip(accumulate(starts_group), utterances, strict=True)
    for _, members in groupby(numbered, key=lambda item: item[0]):
        group = [utterance for _, utterance in members]
        size = math.ceil(len(group) / math.ceil(len(group) / _MOST_JOINED))
        groups += [group[start : start + size] for start in range(0, len(group), size)]
    return groups


def _continues(before: str, text: str) -> bool:
    has_ended = bool(split_final_marks(before)[1])
    return text[0].islower() and not has_ended and not _HAS_MARKUP.search(before + text)


def _share_out(text: str, weights: list[int]) -> list[str]:
    """Cut `text` in proportion to `weights`; into fewer parts if it has too few words."""
    breaks = [found.span() for found in _BREAK.finditer(text)]
    parts = []
    done = 0
    first = 0
    for number, weight in enumerate(accumulate(weights[:-1]), 1):
        still_needed = len(weights) - 1 - number
        choices = range(first, max(len(breaks) - still_needed, min(first + 1, len(breaks))))
        if not choices:
            break
        ideal = len(text) * weight / sum(weights)
        chosen = min(choices, key=lambda index: abs(breaks[index][0] - ideal))
        parts.append(text[done : breaks[chosen][0]])
        done = breaks[chosen][1]
        first = chosen + 1
    return [*parts, text[done:]]
