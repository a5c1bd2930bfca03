"""Translating text that has markup in it, so that the markup survives whatever a model writes.

The translator is shown each passage of running text, with a stand-in for each piece of markup.
A translation is used only if it has every stand-in once, well nested.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import regex

from seq2seq.extras.documents.pieces import (
    Piece,
    Role,
    cut,
    partners_of,
    plain,
    text_piece,
    written,
)
from seq2seq.text.words import has_letters

# Markup reaches the model as placeholders, so these stages apply even where tuning turned them off.
DOCUMENT_SEARCH: dict[str, Any] = {"protect": True, "verbatim": False}

Translate = Callable[[list[str]], list[str]]


_STAND_INS = {
    Role.WORD: "{#}",
    Role.NUMBER: "%#$d",
    Role.OPEN: "<g#>",
    Role.CLOSE: "</g#>",
    Role.POINT: "<x#/>",
}
_STAND_IN = regex.compile(r"(\{\d+\}|%\d+\$d|</?g\d+>|<x\d+/>)")
_EDGES = regex.compile(r"\A\s+|(?<=\S)\s++\Z")
_SPACE_INSIDE_PAIR = regex.compile(r"(?|((?:<g\d+>)++)( +)|(?<! )( ++)((?:</g\d+>)+))")
_EMPTY_PAIR = regex.compile(r"<g\d+>\s*</g")
_JOINER = regex.compile(r"[-+/:.,=@_]+")  # as in %H:%M
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\u2028\u2029]")
_VALUES = (Role.WORD, Role.NUMBER)


class Translated(NamedTuple):
    """A block, with new pieces for its text."""

    pieces: list[Piece]
    is_whole: bool  # False if the translator spoilt a passage, which is then left as it was


def _with_edges_apart(pieces: Iterable[Piece]) -> list[Piece]:
    """Return `pieces`, with the spaces at each end of a text as pieces of their own."""
    return [
        own
        for piece in pieces
        for own in (
            cut(piece.raw, _EDGES, lambda space: text_piece(space[0]), piece.escapes)
            if piece.role is Role.TEXT and piece.raw == piece.text
            else [piece]
        )
    ]


def translate_blocks(
    blocks: list[list[Piece]], translate: Translate, *, or_in_parts: bool = True
) -> list[Translated]:
    """Translate each of `blocks`. Text that comes back the same keeps the pieces that it had.

    Args:
        blocks: The pieces of each paragraph, message or whole file.
        translate: Gives a translation for each text.
        or_in_parts: Whether a passage whose markup was spoilt is translated again, as the
            stretches of text between its markup.
    """
    blocks, failed = _with_inner_text_translated(blocks, translate)
    blocks = [_with_edges_apart(_with_lookalikes_hidden(block)) for block in blocks]
    places = [(n, stretch) for n, block in enumerate(blocks) for stretch in _passages(block)]
    passages = [_Passage(blocks[number][stretch]) for number, stretch in places]
    texts = list(dict.fromkeys(passage.text for passage in passages))
    translations = dict(zip(texts, translate(texts) if texts else [], strict=True))
    results = [passage.restore(translations[passage.text]) for passage in passages]
    if or_in_parts:
        spoilt = [index for index, result in enumerate(results) if not result.is_whole]
        parts = [[_as_break(piece) for piece in results[index].pieces] for index in spoilt]
        again = translate_blocks(parts, translate, or_in_parts=False)
        for index, result in zip(spoilt, again, strict=True):
            roles = iter(own for own in results[index].pieces if own.role is not Role.TEXT)
            pieces = [own if own.role is Role.TEXT else next(roles) for own in result.pieces]
            results[index] = Translated(pieces, result.is_whole)
    for (number, stretch), result in reversed(list(zip(places, results, strict=True))):
        blocks[number][stretch] = result.pieces
        if not result.is_whole:
            failed.add(number)
    return [Translated(block, number not in failed) for number, block in enumerate(blocks)]


def _with_inner_text_translated(
    blocks: list[list[Piece]], translate: Translate
) -> tuple[list[list[Piece]], set[int]]:
    """Translate what is inside markup, such as `alt`. Also return the blocks where that failed."""
    holders = [(n, piece) for n, block in enumerate(blocks) for piece in block if piece.inner]
    if not holders:
        return blocks, set()
    results = translate_blocks([piece.inner for _, piece in holders], translate)
    changed = {}
    failed = set()
    for (number, piece), result in zip(holders, results, strict=True):
        is_same = written(result.pieces) == written(piece.inner)
        changed[piece] = replace(
            piece, raw=piece.raw if is_same else written(result.pieces), inner=[]
        )
        if not result.is_whole:
            failed.add(number)
    return [[changed.get(piece, piece) for piece in block] for block in blocks], failed


def _with_lookalikes_hidden(block: list[Piece]) -> Iterator[Piece]:
    """Text that has the form of a stand-in needs one itself."""
    for piece in block:
        if piece.role is Role.TEXT and piece.raw == piece.text:
            yield from cut(
                piece.raw, _STAND_IN, lambda own: Piece(Role.WORD, own[0]), piece.escapes
            )
        else:
            yield piece


def _as_break(piece: Piece) -> Piece:
    return piece if piece.role is Role.TEXT else Piece(Role.BREAK, piece.raw)


def _passages(block: list[Piece]) -> Iterator[slice]:
    """Where the running text is. It ends at a break, or at a tag that has no partner."""
    partners = partners_of(block)
    paired = {*partners, *partners.values()}

    def is_break(index: int) -> bool:
        return block[index].role in (Role.BREAK, Role.OPEN, Role.CLOSE) and index not in paired

    for are_breaks, group in groupby(range(len(block)), is_break):
        indexes = list(group)
        waiting = [] if are_breaks else [(indexes[0], indexes[-1])]
        while waiting:
            first, last = _trimmed(block, partners, *waiting.pop())
            links = _menu_links(block, partners, first, last)
            if links is None:
                yield slice(first, last + 1)
            else:
                waiting += reversed(links)


def _trimmed(
    block: list[Piece], partners: dict[int, int], first: int, last: int
) -> tuple[int, int]:
    """Leave out the spaces and the markup that are around all the text."""
    while first <= last:
        if _is_padding(block[first]):
            first += 1
        elif _is_padding(block[last]):
            last -= 1
        elif partners.get(first) == last:
            first, last = first + 1, last - 1
        else:
            break
    return first, last


def _menu_links(
    block: list[Piece], partners: dict[int, int], first: int, last: int
) -> list[tuple[int, int]] | None:
    """Where the links of a menu start and end. None if there are words outside any link."""
    links = []
    while first <= last:
        end = partners.get(first, first)
        if _has_words(block[first : end + 1]):
            if block[first].name != "a":
                return None
            links.append((first, end))
        first = end + 1
    return links


def _is_padding(piece: Piece) -> bool:
    return piece.role is Role.POINT or (piece.role is Role.TEXT and piece.text.isspace())


def _has_words(pieces: list[Piece]) -> bool:
    return any(has_letters(piece.text) for piece in pieces)


class _Passage:
    """Running text as the translator is shown it, and the way back."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._hidden: dict[str, list[Piece]] = {}
        parts = []
        opened: list[int] = []
        for role, unit in _units(pieces):
            if role is Role.TEXT:
                parts.append(plain(unit))
                continue
            number = opened.pop() if role is Role.CLOSE else len(self._hidden) + 1
            if role is Role.OPEN:
                opened.append(number)
            parts.append(_STAND_INS[role].replace("#", str(number)))
            self._hidden[parts[-1]] = unit
        self.text = _SPACE_INSIDE_PAIR.sub(r"\2\1", "".join(parts))

    def restore(self, translation: str) -> Translated:
        """Return the pieces of `translation`, or the passage's own if it cannot be used."""
        if translation == self.text:
            return Translated(self._pieces, True)
        translation = _CONTROL.sub(lambda own: own[0] if own[0] in self.text else " ", translation)
        translation = _SPACE_INSIDE_PAIR.sub(r"\2\1", translation).strip()
        parts = _STAND_IN.split(translation)
        if not (
            "".join(parts[::2]).strip()
            and sorted(parts[1::2]) == sorted(self._hidden)
            and _parents(translation) == _parents(self.text)
            and not _EMPTY_PAIR.search(translation)
        ):
            return Translated(self._pieces, False)
        escapes = self._escapes()
        pieces = []
        for part in filter(None, parts):
            raw = "".join(escapes.get(character, character) for character in part)
            pieces += self._hidden.get(part) or [Piece(Role.TEXT, raw, part)]
        return Translated(pieces, True)

    def _escapes(self) -> dict[str, str]:
        """Those of the format. A symbol that the passage wrote as an entity is written so again."""
        escapes: dict[str, str] = {}
        for piece in self._pieces:
            escapes |= piece.escapes
        for piece in self._pieces:
            is_entity = piece.raw.startswith("&") and piece.raw != piece.text
            if (
                is_entity
                and len(piece.text) == 1
                and not (piece.text.isalnum() or piece.text == " ")
            ):
                escapes[piece.text] = piece.raw
        return escapes


def _units(pieces: list[Piece]) -> list[tuple[Role, list[Piece]]]:
    """Group the pieces that move as one, such as `%H:%M`, or a link around an image."""
    partners = partners_of(pieces)
    units: list[tuple[Role, list[Piece]]] = []
    index = 0
    while index < len(pieces):
        role = pieces[index].role
        unit = pieces[index : partners.get(index, index) + 1]
        if role is Role.OPEN and _has_words(unit):
            unit = unit[:1]
        elif role is Role.OPEN:
            role = Role.WORD if len(unit) > 2 else Role.POINT
        index += len(unit)
        follows_value = len(units) > 1 and units[-2][0] in _VALUES
        if role in _VALUES and follows_value and _JOINER.fullmatch(plain(units[-1][1])):
            unit = units.pop()[1] + unit
        if units and role in _VALUES and units[-1][0] in _VALUES:
            units[-1][1].extend(unit)
        elif units and role in (Role.POINT, Role.CLOSE) and units[-1][0] is Role.POINT:
            units[-1] = (role, units[-1][1] + unit)  # so ruby text stays in its <ruby>
        else:
            units.append((role, unit))
    return units


def _parents(text: str) -> dict[str, list[str]] | None:
    """For each pair of stand-ins in `text`, the pair that it is in. None if any pairs cross."""
    parents = {}
    opened: list[str] = []
    for slash, number in regex.findall(r"<(/?)g(\d+)>", text):
        if not slash:
            parents[number] = opened[-1:]
            opened.append(number)
        elif not opened or opened.pop() != number:
            return None
    return parents
