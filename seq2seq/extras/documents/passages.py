"""Translating text that contains markup, so that the markup survives whatever the model writes.

Each passage of running text is sent to the translator with a placeholder for each piece of markup.
A translation is used only if it contains every placeholder exactly once, properly nested.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import regex

from seq2seq.extras.documents.pieces import (
    Piece,
    Role,
    matching_tags,
    plain_text,
    raw_text,
    split_pieces,
    text_piece,
)
from seq2seq.text.words import has_letters

# The search settings for documents, unless the user gives others. Markup reaches the translator as
# placeholders, so protection and rewriting stay on even if tuning turned them off for the model.
DOCUMENT_SEARCH: dict[str, Any] = {"protect": True, "verbatim": False}

Translate = Callable[[list[str]], list[str]]

_PLACEHOLDER_FORMATS = {
    Role.WORD: "{#}",
    Role.NUMBER: "%#$d",
    Role.OPEN: "<g#>",
    Role.CLOSE: "</g#>",
    Role.POINT: "<x#/>",
}
_PLACEHOLDER = regex.compile(r"(\{\d+\}|%\d+\$d|</?g\d+>|<x\d+/>)")
_OUTER_SPACES = regex.compile(r"\A\s+|(?<=\S)\s++\Z")
_SPACE_INSIDE_PAIR = regex.compile(r"(?|((?:<g\d+>)++)( +)|(?<! )( ++)((?:</g\d+>)+))")
_EMPTY_PAIR = regex.compile(r"<g\d+>\s*</g")
_JOINER = regex.compile(r"[-+/:.,=@_]+")  # as in %H:%M
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\u2028\u2029]")
_VALUE_ROLES = (Role.WORD, Role.NUMBER)


class Translated(NamedTuple):
    """A block of pieces after its text has been translated."""

    pieces: list[Piece]
    is_complete: bool  # False if a passage was kept because its translation was unusable


def _split_outer_spaces(pieces: Iterable[Piece]) -> list[Piece]:
    """Return `pieces`, with the leading and trailing spaces of each text as separate pieces."""
    return [
        part
        for piece in pieces
        for part in (
            split_pieces(
                piece.raw, _OUTER_SPACES, lambda space: text_piece(space[0]), piece.escapes
            )
            if piece.is_literal
            else [piece]
        )
    ]


def translate_blocks(
    blocks: list[list[Piece]], translate: Translate, *, retry_in_parts: bool = True
) -> list[Translated]:
    """Translate each of `blocks`. A passage that translates to itself keeps its original pieces.

    Args:
        blocks: The pieces of each paragraph, message or whole file.
        translate: Returns a translation for each text in a list.
        retry_in_parts: Whether to try again when a translation damages the markup of a passage.
            Each span of text between the markup is then translated separately.
    """
    blocks, failed = _translate_inner_text(blocks, translate)
    blocks = [_split_outer_spaces(_protect_placeholder_lookalikes(block)) for block in blocks]
    spans = [(n, span) for n, block in enumerate(blocks) for span in _passages(block)]
    passages = [_Passage(blocks[number][span]) for number, span in spans]
    texts = list(dict.fromkeys(passage.text for passage in passages))
    translations = dict(zip(texts, translate(texts) if texts else [], strict=True))
    results = [passage.restore(translations[passage.text]) for passage in passages]
    if retry_in_parts:
        unusable = [index for index, result in enumerate(results) if not result.is_complete]
        parts = [[_as_break(piece) for piece in results[index].pieces] for index in unusable]
        retried = translate_blocks(parts, translate, retry_in_parts=False)
        for index, result in zip(unusable, retried, strict=True):
            markup = iter(piece for piece in results[index].pieces if piece.role is not Role.TEXT)
            pieces = [piece if piece.role is Role.TEXT else next(markup) for piece in result.pieces]
            results[index] = Translated(pieces, result.is_complete)
    for (number, span), result in reversed(list(zip(spans, results, strict=True))):
        blocks[number][span] = result.pieces
        if not result.is_complete:
            failed.add(number)
    return [Translated(block, number not in failed) for number, block in enumerate(blocks)]


def _translate_inner_text(
    blocks: list[list[Piece]], translate: Translate
) -> tuple[list[list[Piece]], set[int]]:
    """Translate the text inside markup, such as `alt` attributes.

    Returns the new blocks, and the indexes of the blocks in which a translation was unusable.
    """
    containers = [(n, piece) for n, block in enumerate(blocks) for piece in block if piece.inner]
    if not containers:
        return blocks, set()
    results = translate_blocks([piece.inner for _, piece in containers], translate)
    changed = {}
    failed = set()
    for (number, piece), result in zip(containers, results, strict=True):
        is_unchanged = raw_text(result.pieces) == raw_text(piece.inner)
        changed[piece] = replace(
            piece, raw=piece.raw if is_unchanged else raw_text(result.pieces), inner=[]
        )
        if not result.is_complete:
            failed.add(number)
    return [[changed.get(piece, piece) for piece in block] for block in blocks], failed


def _protect_placeholder_lookalikes(block: list[Piece]) -> Iterator[Piece]:
    """Turn text that looks like a placeholder, such as `{1}`, into markup, so that it is copied."""
    for piece in block:
        if piece.is_literal:
            yield from split_pieces(
                piece.raw, _PLACEHOLDER, lambda match: Piece(Role.WORD, match[0]), piece.escapes
            )
        else:
            yield piece


def _as_break(piece: Piece) -> Piece:
    return piece if piece.role is Role.TEXT else Piece(Role.BREAK, piece.raw)


def _passages(block: list[Piece]) -> Iterator[slice]:
    """Yield the span of each passage of running text, which ends at a break or an unmatched tag."""
    partners = matching_tags(block)
    paired = {*partners, *partners.values()}

    def is_break(index: int) -> bool:
        return block[index].role in (Role.BREAK, Role.OPEN, Role.CLOSE) and index not in paired

    for are_breaks, group in groupby(range(len(block)), is_break):
        indexes = list(group)
        pending = [] if are_breaks else [(indexes[0], indexes[-1])]
        while pending:
            first, last = _trimmed(block, partners, *pending.pop())
            links = _menu_links(block, partners, first, last)
            if links is None:
                yield slice(first, last + 1)
            else:
                pending += reversed(links)


def _trimmed(
    block: list[Piece], partners: dict[int, int], first: int, last: int
) -> tuple[int, int]:
    """Narrow the range `first` to `last` to exclude the spaces and markup that enclose its text."""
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
    """Return the range of each link if all the words are inside links, as in a menu. Else None."""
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
    """A passage of running text. Its `text` has a placeholder in place of each piece of markup."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._markup: dict[str, list[Piece]] = {}
        parts = []
        opened: list[int] = []
        for role, unit in _units(pieces):
            if role is Role.TEXT:
                parts.append(plain_text(unit))
                continue
            number = opened.pop() if role is Role.CLOSE else len(self._markup) + 1
            if role is Role.OPEN:
                opened.append(number)
            parts.append(_PLACEHOLDER_FORMATS[role].replace("#", str(number)))
            self._markup[parts[-1]] = unit
        self.text = _SPACE_INSIDE_PAIR.sub(r"\2\1", "".join(parts))

    def restore(self, translation: str) -> Translated:
        """Put the markup back into `translation`. If it is unusable, return the original pieces."""
        if translation == self.text:
            return Translated(self._pieces, True)
        translation = _CONTROL.sub(
            lambda match: match[0] if match[0] in self.text else " ", translation
        )
        translation = _SPACE_INSIDE_PAIR.sub(r"\2\1", translation).strip()
        parts = _PLACEHOLDER.split(translation)
        if not (
            "".join(parts[::2]).strip()
            and sorted(parts[1::2]) == sorted(self._markup)
            and _parents(translation) == _parents(self.text)
            and not _EMPTY_PAIR.search(translation)
        ):
            return Translated(self._pieces, False)
        escapes = self._escapes()
        pieces = []
        for part in filter(None, parts):
            raw = "".join(escapes.get(character, character) for character in part)
            pieces += self._markup.get(part) or [Piece(Role.TEXT, raw, part)]
        return Translated(pieces, True)

    def _escapes(self) -> dict[str, str]:
        """Return the format's escapes, plus the entities that the source used for symbols."""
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
    """Group the pieces that share one placeholder, such as `%H:%M` or a link around an image."""
    partners = matching_tags(pieces)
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
        follows_value = len(units) > 1 and units[-2][0] in _VALUE_ROLES
        if role in _VALUE_ROLES and follows_value and _JOINER.fullmatch(plain_text(units[-1][1])):
            unit = units.pop()[1] + unit
        if units and role in _VALUE_ROLES and units[-1][0] in _VALUE_ROLES:
            units[-1][1].extend(unit)
        elif units and role in (Role.POINT, Role.CLOSE) and units[-1][0] is Role.POINT:
            units[-1] = (role, units[-1][1] + unit)  # This keeps ruby text inside its <ruby>.
        else:
            units.append((role, unit))
    return units


def _parents(text: str) -> dict[str, list[str]] | None:
    """Map each pair of placeholder tags in `text` to its enclosing pair. None if pairs overlap."""
    parents = {}
    opened: list[str] = []
    for slash, number in regex.findall(r"<(/?)g(\d+)>", text):
        if not slash:
            parents[number] = opened[-1:]
            opened.append(number)
        elif not opened or opened.pop() != number:
            return None
    return parents
