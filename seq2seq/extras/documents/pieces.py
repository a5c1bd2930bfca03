"""The pieces into which each format's reader cuts its file: text, and the markup around it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import regex


class Role(Enum):
    """What a piece is to the sentence around it."""

    TEXT = auto()
    WORD = auto()  # is kept, and stands as a word does: code, an image, %s
    NUMBER = auto()  # the same for a number: %d
    OPEN = auto()  # starts emphasis, a link or the like
    CLOSE = auto()
    POINT = auto()  # marks a place: a comment, a footnote's number, a time
    BREAK = auto()  # no sentence runs across it


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of a file. Together, the pieces' `raw` texts are the file."""

    role: Role
    raw: str
    text: str = ""  # of TEXT: what it reads as, such as & for &amp;
    name: str = ""  # of OPEN and CLOSE: the HTML element that they are, or stand for
    escapes: Mapping[str, str] = field(default_factory=dict)  # of TEXT: how to write characters
    inner: list["Piece"] = field(default_factory=list)  # `raw` in pieces, if it has text of its own


def text_piece(text: str, escapes: Mapping[str, str] | None = None) -> Piece:
    """Return a piece for `text` that is written as it reads. `escapes` are for its translation."""
    return Piece(Role.TEXT, text, text, escapes=escapes or {})


def cut(
    raw: str,
    markup: regex.Pattern[str],
    read: Callable[[regex.Match[str]], Piece],
    escapes: Mapping[str, str] | None = None,
) -> list[Piece]:
    """Cut `raw` into text with those `escapes`, and what `read` makes of each match of `markup`."""
    pieces = []
    done = 0
    for found in markup.finditer(raw):
        pieces += [text_piece(raw[done : found.start()], escapes), read(found)]
        done = found.end()
    return [piece for piece in [*pieces, text_piece(raw[done:], escapes)] if piece.raw]


def written(pieces: Iterable[Piece]) -> str:
    """Return `pieces` as they stand in a file."""
    return "".join(piece.raw for piece in pieces)


def plain(pieces: Iterable[Piece]) -> str:
    """Return the text of `pieces`, without their markup."""
    return "".join(piece.text for piece in pieces)


def partners_of(pieces: list[Piece]) -> dict[int, int]:
    """For each OPEN that is closed within its passage, and well nested, the index of its CLOSE."""
    partners = {}
    opened: list[int] = []
    for index, piece in enumerate(pieces):
        if piece.role is Role.OPEN:
            opened.append(index)
        elif piece.role is Role.CLOSE and opened and pieces[opened[-1]].name == piece.name:
            partners[opened.pop()] = index
        elif piece.role in (Role.CLOSE, Role.BREAK):
            opened.clear()
    return partners
