"""The pieces that each format's reader splits a file into: text, and the markup around it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import regex


class Role(Enum):
    """The part that a piece plays in the sentence around it."""

    TEXT = auto()
    WORD = auto()  # markup that is copied unchanged and acts as a word: code, an image, %s
    NUMBER = auto()  # markup that is copied unchanged and acts as a number: %d
    OPEN = auto()  # an opening tag, such as the start of emphasis or of a link
    CLOSE = auto()  # the closing tag that matches an OPEN
    POINT = auto()  # markup that only marks a position: a comment, a footnote, a timestamp
    BREAK = auto()  # markup that ends a passage, so that no sentence continues across it


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of a file. Joining the `raw` strings of all its pieces gives the file back.

    Attributes:
        role: Whether the piece is text, or else what kind of markup it is.
        raw: The piece exactly as it is written in the file.
        text: For TEXT, the unescaped text, such as `&` for `&amp;`.
        name: For OPEN and CLOSE, the name of the (equivalent) HTML element. In a catalogue, it is
            "directive" for a format directive.
        escapes: For TEXT, how to write special characters in its translation.
        inner: For markup that contains translatable text, such as an `alt` attribute, `raw` split
            into smaller pieces.
    """

    role: Role
    raw: str
    text: str = ""
    name: str = ""
    escapes: Mapping[str, str] = field(default_factory=dict)
    inner: list["Piece"] = field(default_factory=list)

    @property
    def is_literal(self) -> bool:
        """Whether this is text that contains no escape sequence or entity."""
        return self.role is Role.TEXT and self.raw == self.text


def text_piece(text: str, escapes: Mapping[str, str] | None = None) -> Piece:
    """Return a piece for literal `text`. The `escapes` apply only to its translation."""
    return Piece(Role.TEXT, text, text, escapes=escapes or {})


def split_pieces(
    raw: str,
    markup: regex.Pattern[str],
    make_piece: Callable[[regex.Match[str]], Piece],
    escapes: Mapping[str, str] | None = None,
) -> list[Piece]:
    """Split `raw` into pieces at each match of the `markup` pattern.

    `make_piece` turns each match into a piece. The text between the matches becomes TEXT pieces
    with the given `escapes`.
    """
    pieces = []
    position = 0
    for match in markup.finditer(raw):
        pieces += [text_piece(raw[position : match.start()], escapes), make_piece(match)]
        position = match.end()
    return [piece for piece in [*pieces, text_piece(raw[position:], escapes)] if piece.raw]


def raw_text(pieces: Iterable[Piece]) -> str:
    """Return `pieces` as they are written in a file, with their markup."""
    return "".join(piece.raw for piece in pieces)


def plain_text(pieces: Iterable[Piece]) -> str:
    """Return the text of `pieces`, without their markup."""
    return "".join(piece.text for piece in pieces)


def matching_tags(pieces: list[Piece]) -> dict[int, int]:
    """Map the index of each OPEN piece to the index of its CLOSE piece.

    A tag is left out unless it is properly nested and is closed before the next BREAK.
    """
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
