"""The text of a TMX or XLIFF segment, without the codes that stand for the original's markup."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import regex

from seq2seq.readers.lines import one_line
from seq2seq.text.languages import UNSPACED

# The content of these elements is markup. That of any other, such as <g>, <pc> or <hi>, is text.
_PAIRED_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec"}
_STANDALONE_CODES = {"ph", "x", "ut", "cp"}
_BREAK = re.compile(
    r"</?(br|p|div|li|tr|td|h[1-6])\b|\\(n|par|line|tab)\b|\b(lb|linebreak|line_break)\b", re.I
)
_GAP = "\0"  # marks the place of a standalone code; XML cannot hold this character
_GAP_BETWEEN_WORDS = regex.compile(
    rf"(?<=[[\w.,;:!?)]--[{UNSPACED}]]){_GAP}+(?=[\w--[{UNSPACED}]])", regex.V1
)


def plain_text(segment: Element | None) -> str:
    """Return the text of `segment`. A code that stands between two words becomes a space."""
    if segment is None:
        return ""
    text = "".join(_pieces(segment))
    if _GAP in text:
        text = _GAP_BETWEEN_WORDS.sub(" ", text).replace(_GAP, "")
    if len(segment):
        text = re.sub("  +", " ", text)
    return one_line(text)


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag in _PAIRED_CODES or child.tag in _STANDALONE_CODES:
            yield _replacement(child)
        elif not _is_deleted(child):
            yield from _pieces(child)
        yield child.tail or ""


def _replacement(code: Element) -> str:
    if _BREAK.search(" ".join([code.text or "", *code.attrib.values()])):
        return " "
    return _GAP if code.tag in _STANDALONE_CODES else ""  # bold type may start inside a word


def _is_deleted(element: Element) -> bool:
    """Tell whether an element holds text that was deleted with tracked changes, in Trados."""
    return element.get("mtype") == "x-sdl-deleted"
