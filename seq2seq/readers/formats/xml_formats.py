"""TMX, XLIFF 1.2 and 2.0 with their dialects, and the XML of WMT's test sets since 2021."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import regex
from lxml import etree

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats import declared_encoding
from seq2seq.readers.lines import MAX_LINE_LENGTH, line_too_long_error, one_line
from seq2seq.readers.tables import Skipped, Table, Unit, table_of_units, texts_by_tag
from seq2seq.text import languages
from seq2seq.text.languages import UNSPACED

Element = Any
Texts = dict[str, str] | Skipped

_UNITS = ("tu", "trans-unit", "unit", "doc")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNUSED = {"ref": "segments of other references", "hyp": "segments of systems' outputs"}
# The content of these elements is markup. That of any other, such as <g>, <pc> or <hi>, is text.
_PAIRED_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec"}
_STANDALONE_CODES = {"ph", "x", "ut", "cp"}
_BREAK = re.compile(
    r"</?(br|p|div|li|tr|td|h[1-6])\b|\\(n|par|line|tab)\b|\b(lb|linebreak|line_break)\b", re.I
)
# The states of an XLIFF target that is not yet a translation of its source, as patterns, each with
# the reason under which it is counted.
_FUZZY = Skipped("targets marked as fuzzy matches")
_UNFINISHED = {
    "fuzzy": _FUZZY,
    "adaptation|needs-l10n": Skipped("targets marked as needing adaptation"),
    "rejected": Skipped("targets marked as rejected"),
}
_APPROVED = ("signed-off", "reviewed", "final")
_GAP = "\0"  # marks the place of a standalone code; XML cannot hold this character
_GAP_BETWEEN_WORDS = regex.compile(
    rf"(?<=[[\w.,;:!?)]--[{UNSPACED}]]){_GAP}+(?=[\w--[{UNSPACED}]])", regex.V1
)


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return a table with a column for each language of `file`."""
    declared = re.search(r"""srclang\s*=\s*["']([\w-]+)""", file.start)

    def units() -> Iterator[Unit]:
        for element in _elements(file, decoder):
            if element.tag == "tu":
                found = _tmx_texts(element, declared[1] if declared else "")
            else:
                found = _wmt_texts(element) if element.tag == "doc" else _xliff_texts(element)
            yield from ((element.sourceline, texts) for texts in found)

    table = table_of_units(file, units)
    if not table.header:
        raise NotParallelError(
            f"{file} has no translation units. Name a TMX or XLIFF file, or a WMT test set."
        )
    return [table]


def _elements(file: File, decoder: Decoder) -> Iterator[Element]:
    """Yield each translation unit, and then free it. Tags are lower case, without a namespace."""
    parser = etree.XMLPullParser(
        encoding="utf-8",  # the text is already decoded, whatever the file declares
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for number, text in enumerate(decoder.text(file, declared_encoding(file))):
            parser.feed((text if number else text.lstrip()).encode())
            for _, element in parser.read_events():
                element.tag = tag = element.tag.rpartition("}")[2].lower()
                if len(element.text or "") > MAX_LINE_LENGTH:
                    raise line_too_long_error(file, element.sourceline)
                if any(child.tag is etree.Entity for child in element):
                    raise DataError(
                        f"{file}, line {element.sourceline} has a custom XML entity, which "
                        "could expand without bound or name another file. Write its text out."
                    )
                if tag in _UNITS:
                    yield element
                    element.clear()
                    while element.getprevious() is not None and element.getparent() is not None:
                        del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise DataError(
            f"{file} is not well-formed XML: {one_line(error.msg)}. "
            "Export it again, or set data.encoding."
        ) from error


def _language(element: Element) -> str | None:
    return element.get(_XML_LANG) or element.get("lang")


def _tmx_texts(unit: Element, source: str) -> Iterator[Texts]:
    """Yield the first segment in each language of a `unit`, beginning with that in `source`."""
    variants = [(tag.strip().casefold(), child) for child in unit if (tag := _language(child))]
    texts: dict[str, str] = {}
    for tag, variant in sorted(variants, key=lambda item: not languages.matches(item[0], source)):
        if variant.tag == "tuv":
            texts.setdefault(tag, _plain_text(variant.find("seg")))
    yield texts


def _xliff_texts(unit: Element) -> Iterator[Texts]:
    def inherited(*names: str) -> str | None:
        values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
        return next(filter(None, values), None)

    if inherited("translate") == "no":
        yield Skipped("units marked as not to be translated")
        return
    source = inherited("source-language", "srcLang")
    target = inherited("target-language", "trgLang")
    target = target or next(map(_language, unit.findall("target")), None)
    for original, translation, marked in _xliff_segments(unit):
        reason = _unfinished(unit, marked) if translation else None
        yield reason or texts_by_tag((source, target), [original, translation])


def _unfinished(unit: Element, marked: list[Element]) -> Skipped | None:
    """Return why a target must not be trained on, judging by the `marked` elements, or None."""
    marks = {
        name.rpartition("}")[2]: value
        for element in (unit, *marked)
        for name, value in element.attrib.items()
    }
    if marks.get("state") in _APPROVED or marks.get("approved") == "yes":
        return None
    # Trados and memoQ give the score of a match, and say whether a translator has confirmed it.
    is_draft = marks.get("conf", marks.get("status", "Draft")) in ("Draft", "PreTranslated")
    if is_draft and re.fullmatch(r"[1-9]\d", marks.get("percent", "")):
        return _FUZZY
    states = " ".join(marks.get(name, "") for name in ("state", "state-qualifier", "subState"))
    found = (reason for words, reason in _UNFINISHED.items() if re.search(words, states, re.I))
    return next(found, None)


def _xliff_segments(unit: Element) -> Iterator[tuple[str, str, list[Element]]]:
    """Yield the two texts of each segment, and the elements that may give its state.

    A segment that is not translated yet has an empty side.
    """
    if unit.tag == "unit":  # version 2
        for segment in unit.findall("segment"):
            original = _plain_text(segment.find("source"))
            translation = _plain_text(segment.find("target"))
            is_placeholder = segment.get("state") == "initial" and translation == original
            yield original, "" if is_placeholder else translation, [segment]
        return
    target = unit.find("target")
    if target is not None and target.get("state") in ("new", "needs-translation"):
        target = None  # tools fill such a target with a copy of the source, or with an old text
    originals = _by_id(unit.find("seg-source"), ".//mrk[@mtype='seg']", "mid")
    translations = _by_id(target, ".//mrk[@mtype='seg']", "mid")
    marked = [] if target is None else [target]
    if originals and (translations or not _plain_text(target)):
        for segment_id in originals | translations:
            details = [seg for seg in unit.findall("seg-defs/seg") if seg.get("id") == segment_id]
            yield originals.get(segment_id, ""), translations.get(segment_id, ""), marked + details
    else:
        yield _plain_text(unit.find("source")), _plain_text(target), marked


def _wmt_texts(document: Element) -> Iterator[Texts]:
    """Yield each source segment with its first reference in each language. Skip system outputs."""
    sides: dict[str, dict[str, str]] = {}
    for text in document:
        tag = _language(text) or ("source" if text.tag == "src" else "target")
        if text.tag in ("src", "ref") and tag not in sides:
            sides[tag] = _by_id(text, ".//seg", "id")
        elif text.tag in _UNUSED:
            yield from (Skipped(_UNUSED[text.tag]) for _ in text.iter("seg"))
    for segment_id in dict.fromkeys(chain(*sides.values())):
        yield {tag: segments.get(segment_id, "") for tag, segments in sides.items()}


def _by_id(element: Element | None, path: str, attribute: str) -> dict[str, str]:
    """Map the id of each segment at `path` in an `element` to its text."""
    segments: dict[str, str] = {}
    for segment in [] if element is None else element.findall(path):
        segment_id = segment.get(attribute, "")
        while segment_id in segments:  # ids may be missing, or start again in each paragraph
            segment_id += "+"
        segments[segment_id] = _plain_text(segment)
    return segments


def _plain_text(segment: Element | None) -> str:
    """Return the text of `segment` without inline codes. A code between words becomes a space."""
    if segment is None:
        return ""
    text = "".join(_pieces(segment))
    if _GAP in text:
        text = _GAP_BETWEEN_WORDS.sub(" ", text).replace(_GAP, "")
    return one_line(re.sub("  +", " ", text) if len(segment) else text)


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag not in _PAIRED_CODES and child.tag not in _STANDALONE_CODES:
            if child.get("mtype") != "x-sdl-deleted":  # a tracked change in Trados
                yield from _pieces(child)
        elif _BREAK.search(" ".join([child.text or "", *child.attrib.values()])):
            yield " "
        elif child.tag in _STANDALONE_CODES:  # a paired code, such as bold, may be inside a word
            yield _GAP
        yield child.tail or ""
