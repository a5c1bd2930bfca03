"""The XML of WMT's test sets since 2021: sources, references and systems' outputs in one file."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from seq2seq.errors import NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.formats.sgml import both_sides_error
from seq2seq.readers.inline_codes import plain_text
from seq2seq.readers.rows import Columns, Reading, Row
from seq2seq.readers.xml_units import Unit, units

_UNUSED = {"ref": "segments of other references", "hyp": "segments of systems' outputs"}


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield each source segment with its first reference in the wanted language.

    Args:
        file: The test set.
        reading: The languages that are wanted, in either direction.
    """
    _check_languages(file, reading)
    for document in units(file, reading, {"doc"}):
        source = document.element.find("src")
        reference, order = _reference(document, file, reading)
        for other in document.element:
            if other is not reference and other.tag in _UNUSED:
                reading.passed_over[_UNUSED[other.tag]] += len(_segments(other))
        originals = _segments(source)
        if order is None:
            reading.passed_over["segments in other languages"] += len(originals)
            continue
        translations = _segments(reference)
        for segment_id in originals | translations:
            texts = (originals.get(segment_id, ""), translations.get(segment_id, ""))
            yield Row(document.line, texts[order[0]], texts[order[1]])


def lines(file: File, reading: Reading, side: str | None) -> list[str]:
    """Return the segments of one side.

    Args:
        file: The test set.
        reading: Gives the encoding, and collects warnings.
        side: "source" or "reference". It may be None if the file has no references.
    """
    documents = list(units(file, reading, {"doc"}))
    has_references = any(unit.element.find("ref") is not None for unit in documents)
    if has_references and side is None:
        raise both_sides_error(file)
    if side == "reference":
        return [row.target for row in rows(file, reading)]
    return [text for unit in documents for text in _segments(unit.element.find("src")).values()]


def _check_languages(file: File, reading: Reading) -> None:
    """Refuse a file that has no reference in the wanted languages, before any row is given."""
    found: set[str | None] = set()
    for document in units(file, reading, {"doc"}):
        if _reference(document, file, reading)[0] is not None:
            return
        found.update(text.get("lang") for text in document.element if text.tag in ("src", "ref"))
    if len(found) < 2:
        raise NotParallelError(f"{file} has no references. Name the test set that includes them.")
    raise reading.other_languages(list(found), file)


def _reference(
    document: Unit, file: File, reading: Reading
) -> tuple[Element | None, Columns | None]:
    """Choose a document's reference, if it has one, and tell which side is the source."""
    source = document.element.find("src")
    source_tag = None if source is None else source.get("lang")
    references = document.element.findall("ref")
    for reference in references:
        if order := reading.order([source_tag, reference.get("lang")], file):
            return reference, order
    return None, None if references else reading.order([source_tag, None], file)


def _segments(text: Element | None) -> dict[str, str]:
    """Map the id of each segment in a source or a translation to its text."""
    if text is None:
        return {}
    segments: dict[str, str] = {}
    for segment in text.iter("seg"):
        segment_id = segment.get("id", "")
        while segment_id in segments:  # ids may start again in each paragraph
            segment_id += "+"
        segments[segment_id] = plain_text(segment)
    return segments
