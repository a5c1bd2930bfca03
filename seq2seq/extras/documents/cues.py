"""Finding the cues of an SRT or WebVTT file, and the markup in their lines."""

import html
import logging
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from seq2seq.errors import DataError
from seq2seq.extras.documents.pieces import Piece, Role, split_pieces
from seq2seq.text.words import has_letters

log = logging.getLogger(__name__)

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,3})?"
_TIMING = regex.compile(rf"\s*(?P<start>{_TIME})\s*(?P<arrow>[-–—]+\s?>)\s*(?P<end>{_TIME})")
_BROKEN_TIMING = regex.compile(r"\s*\d+:.*-->")
_NOT_A_CUE = regex.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_OVERRIDE = r"(?P<point> \{\\[^{}]*\} | \{[a-zA-Z]:[^{}]*\} | [\u200b\u200e\u200f\u202a-\u202e] )"
_SRT_MARKUP = regex.compile(
    rf"(?i) <(?P<slash>/?) (?P<name> [bisu] | font ) \b [^<>]*> | {_OVERRIDE}", regex.VERBOSE
)
_VTT_MARKUP = regex.compile(
    rf"""(?P<point> <rt\b[^<>]*> .*? (?: </rt> | (?=</ruby>) | $ ) | <{_TIME}> | &(?:lrm|rlm); )
    | <(?P<slash>/?) (?P<name> [a-zA-Z]+ ) [^<>]*> | {_OVERRIDE}
    | (?P<word> &lt; [^\s&<]+ &gt; ) | (?P<entity> &\#?\w{{1,32}}; )""",
    regex.VERBOSE,
)
_VTT_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@dataclass(eq=False)
class Cue:
    """A subtitle that is shown from `start` to `end`, which are in seconds."""

    start: float
    end: float
    lines: dict[int, list[Piece]] = field(default_factory=dict)  # keyed by line index in the file


def read_cues(lines: list[str], name: str) -> list[Cue]:
    """Return the cues in the `lines` of the file `name`, and warn about text outside any cue."""
    is_vtt = lines[0].startswith("WEBVTT") or name.lower().endswith(".vtt")
    cues: list[Cue] = []
    stray_lines = []
    is_in_cue = is_in_comment = False
    previous = ""
    for index, (line, following) in enumerate(pairwise([*lines, ""])):
        starts_block = not (previous if is_vtt else previous.strip())
        follows_number = previous.strip().isdecimal() and not is_in_cue
        previous = line
        if timing := _TIMING.match(line):
            if timing["arrow"] != "-->":
                log.warning(f"{name}, line {index + 1} needs -->, or players may skip its cue.")
            cues.append(Cue(_seconds(timing["start"]), _seconds(timing["end"])))
            is_in_cue, is_in_comment = True, False
        elif _BROKEN_TIMING.match(line) and (starts_block or follows_number):
            raise DataError(
                f"{name}, line {index + 1} is not a timing such as "
                "00:01:02,500 --> 00:01:04,000. Correct it."
            )
        elif not line and is_vtt:  # in SRT, players show what follows a blank line too
            is_in_cue = is_in_comment = False
        elif is_vtt and starts_block and _NOT_A_CUE.match(line):
            is_in_comment = True
        elif _is_label(line, following, starts_block, is_vtt):
            is_in_cue = False
        elif is_in_cue and line.strip():
            cues[-1].lines[index] = _pieces(line, is_vtt)
        elif has_letters(line) and not is_in_comment:
            stray_lines.append(index + 1)
    if not cues:
        raise DataError(f"{name} has no cues, with timings such as 00:01:02,500 --> 00:01:04,000.")
    for number in stray_lines:
        log.warning(f"{name}, line {number} is in no cue, and was left untranslated.")
    return cues


def _is_label(line: str, following: str, starts_block: bool, is_vtt: bool) -> bool:
    """Whether `line` is the number or the identifier of the cue that follows."""
    if line.strip().isdecimal():
        return bool(_TIMING.match(following) or (starts_block and _BROKEN_TIMING.match(following)))
    return is_vtt and starts_block and bool(_TIMING.match(following))


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))


def _pieces(line: str, is_vtt: bool) -> list[Piece]:
    if is_vtt:
        return split_pieces(line, _VTT_MARKUP, _markup, _VTT_ESCAPES)
    return split_pieces(line, _SRT_MARKUP, _markup)


def _markup(match: regex.Match[str]) -> Piece:
    if match["name"]:
        return Piece(
            Role.CLOSE if match["slash"] else Role.OPEN, match[0], name=match["name"].lower()
        )
    if match.lastgroup == "entity":
        return Piece(Role.TEXT, match[0], html.unescape(match[0]))
    return Piece(Role.WORD if match.lastgroup == "word" else Role.POINT, match[0])
