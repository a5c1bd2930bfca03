"""Separating a text's layout, which is copied, from its passages, which are translated."""

import re
from typing import NamedTuple

import regex

from seq2seq.text.words import has_letters
from seq2seq.typed_text.patterns import TAG_ATTRIBUTES

_SPACE = r"[^\S\n]"
_FENCED_CODE = rf"""^ {_SPACE}*+ (?P<fence> ```|~~~ ) [^`\n]*+ \n
    (?s: .*? ) (?: ^ {_SPACE}*+ (?P=fence) | \Z )"""
_RAW_ELEMENT = r"(?is: < (?P<raw> script|style|pre ) \b [^<>]*+ > .*? (?: </(?P=raw)> | \Z ) )"
_COMMENT = r"(?s: <!-- .*? (?: --> | \Z ) ) | <[!?] [^<>]{1,500} >"
_BLOCK_NAMES = """address|article|aside|blockquote|body|br|button|caption|dd|details|div|dl|dt
    |figcaption|figure|footer|form|h[1-6]|head|header|hr|html|li|main|meta|nav|ol|option|p
    |section|select|table|tbody|td|textarea|tfoot|th|thead|title|tr|ul"""
_BLOCK_TAG = rf"(?i: </? (?:{_BLOCK_NAMES}) {TAG_ATTRIBUTES} > )"
_BULLET = r"[-*+–—] | \#{1,6} | \[[\ xX]\]"
_NUMBERING = r"\d{1,3} (?:\.\d{1,3})* [.)] | \(\d{1,3}\) | \(?[a-z]\)"
_MARKER = rf"(?: {_BULLET} | {_NUMBERING} ) {_SPACE} | [>•·▪◦‣] | \d{{1,3}} [、．）]"
_MARKERS = rf"(?<= ^ | \t ) {_SPACE}*+ (?: (?:{_MARKER}) {_SPACE}*+ )++"
_SEPARATOR = r"[\t\n] | (?<!\S) \| (?!\S)"
_LAYOUT = regex.compile(
    "|".join([_FENCED_CODE, _RAW_ELEMENT, _COMMENT, _BLOCK_TAG, _MARKERS, _SEPARATOR]),
    regex.VERBOSE | regex.MULTILINE,
)
# Most texts are one passage, with none of the characters that layout needs.
_MAY_HAVE_LAYOUT = re.compile(r"[\t\n<|]|^(?:[\W\d]|[a-z]\))")


class Piece(NamedTuple):
    """A part of a text."""

    text: str
    is_layout: bool


def split_layout(text: str) -> list[Piece]:
    """Cut `text` into layout and passages. Together they are exactly `text`.

    Layout is line breaks, tabs, indentation, list markers, the bars of a table, block-level tags,
    blocks of code, and anything between those that has no letters.
    """
    pieces = []
    done = 0
    if _MAY_HAVE_LAYOUT.search(text):
        for found in _LAYOUT.finditer(text):
            pieces += _passage(text[done : found.start()])
            pieces.append(Piece(found[0], is_layout=True))
            done = found.end()
    return pieces + _passage(text[done:])


def _passage(text: str) -> list[Piece]:
    """`text` as a passage, with the spaces around it as layout."""
    if not has_letters(text):
        return [Piece(text, is_layout=True)] if text else []
    passage = text.strip()
    if len(passage) == len(text):
        return [Piece(text, is_layout=False)]
    start = text.index(passage)
    pieces = [
        Piece(text[:start], True),
        Piece(passage, False),
        Piece(text[start + len(passage) :], True),
    ]
    return [piece for piece in pieces if piece.text]
