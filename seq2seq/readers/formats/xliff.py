"""XLIFF 1.2 and 2.0, with the dialects of Trados (sdlxliff) and memoQ (mqxliff)."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from seq2seq.errors import NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.headers import sides_of_bilingual_file
from seq2seq.readers.inline_codes import plain_text
from seq2seq.readers.rows import Columns, Reading, Row
from seq2seq.readers.xml_units import Unit, units

_UNTRANSLATED_STATES = ("new", "needs-translation")

_Tags = tuple[str | None, str | None]


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each segment. One that is not translated yet has an empty side.

    Args:
        file: The XLIFF file.
        reading: The languages that are wanted, in either direction.
    """
    orders: dict[_Tags, Columns | None] = {}  # each <file> element has languages of its own
    for unit in units(file, reading, {"trans-unit", "unit"}):
        tags = _languages(unit)
        if tags not in orders:
            orders[tags] = sides_of_bilingual_file(("source", "target"), tags, file, reading)
        order = orders[tags]
        if order is None:
            reading.passed_over["units in other languages"] += 1
        elif _inherited(unit, "translate") == "no":
            reading.passed_over["units marked as not to be translated"] += 1
        else:
            for texts in _segments(unit.element):
                yield Row(unit.line, texts[order[0]], texts[order[1]])
    if not orders:
        raise NotParallelError(f"{file} has no translation units. Export it again with its text.")
    if not any(orders.values()):
        raise reading.other_languages([tag for tags in orders for tag in tags], file)


def _languages(unit: Unit) -> _Tags:
    source = _inherited(unit, "source-language") or _inherited(unit, "srcLang")
    target = _inherited(unit, "target-language") or _inherited(unit, "trgLang")
    translation = unit.element.find("target")
    if not target and translation is not None:
        target = translation.get("lang")
    return source, target


def _inherited(unit: Unit, attribute: str) -> str | None:
    """Return an attribute of the unit, or of the nearest element around it that has one."""
    for element in (unit.element, *reversed(unit.ancestors)):
        if value := element.get(attribute):
            return value
    return None


def _segments(unit: Element) -> Iterator[tuple[str, str]]:
    if unit.tag == "unit":  # version 2
        for segment in unit.findall("segment"):
            original = plain_text(segment.find("source"))
            translation = plain_text(segment.find("target"))
            is_placeholder = segment.get("state") == "initial" and translation == original
            yield original, "" if is_placeholder else translation
        return
    target = unit.find("target")
    if target is not None and target.get("state") in _UNTRANSLATED_STATES:
        target = None  # tools fill such a target with a copy of the source, or with an old text
    originals = _marked_segments(unit.find("seg-source"))
    translations = _marked_segments(target)
    if originals and (translations or not plain_text(target)):
        for segment_id in originals | translations:
            yield originals.get(segment_id, ""), translations.get(segment_id, "")
    else:
        yield plain_text(unit.find("source")), plain_text(target)


def _marked_segments(element: Element | None) -> dict[str, str]:
    """Map the id of each segment that version 1.2 marks in an element to its text."""
    if element is None:
        return {}
    marks = element.findall(".//mrk[@mtype='seg']")
    return {mark.get("mid", str(index)): plain_text(mark) for index, mark in enumerate(marks)}
