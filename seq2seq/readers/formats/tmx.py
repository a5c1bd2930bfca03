"""Translation memories in TMX."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from seq2seq.errors import NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.inline_codes import plain_text
from seq2seq.readers.rows import SAMPLE, UNNAMED, Reading, Row
from seq2seq.readers.xml_units import units
from seq2seq.text import languages


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each unit. A unit that lacks one of the languages has an empty side.

    Args:
        file: The translation memory.
        reading: The languages that are wanted. `columns` may give their tags instead.
    """
    source, target, tags = _survey(file, reading)
    chosen: dict[tuple[str, ...], tuple[str, str]] = {}  # for each combination of languages
    for unit in units(file, reading, {"tu"}):
        segments = _segments(unit.element)
        present = tuple(segments)
        if present not in chosen:
            tags.update(present)
            place = f"{file}, line {unit.line}"
            source_tag = _tag_for(source, target, present, tags, place, reading)
            target_tag = _tag_for(target, source, present, tags, place, reading)
            reading.record_tag(source, source_tag or None, file)
            reading.record_tag(target, target_tag or None, file)
            chosen[present] = (source_tag, target_tag if target_tag != source_tag else "")
        source_tag, target_tag = chosen[present]
        original = plain_text(segments.get(source_tag))
        yield Row(unit.line, original, plain_text(segments.get(target_tag)))


def _survey(file: File, reading: Reading) -> tuple[str, str, set[str]]:
    """Read until both languages have occurred, and return them with the tags seen so far."""
    tags: dict[str, None] = {}  # in the order of their first use
    declared_source = ""
    for number, unit in enumerate(units(file, reading, {"header", "tu"}), 1):
        declared_source = declared_source or unit.element.get("srclang", "")
        tags.update(dict.fromkeys(_segments(unit.element)))
        if number % SAMPLE == 0 and (
            pair := _two_languages(list(tags), declared_source, file, reading)
        ):
            return *pair, set(tags)
    if not tags:
        raise NotParallelError(
            f"{file} has no translation units. Name a TMX or XLIFF file, or a WMT test set."
        )
    if pair := _two_languages(list(tags), declared_source, file, reading):
        return *pair, set(tags)
    raise reading.other_languages(list(tags), file)


def _two_languages(
    tags: list[str], declared_source: str, file: File, reading: Reading
) -> tuple[str, str] | None:
    """Return the source and the target if both are among `tags`, or if the file has just two."""
    wanted = reading.columns or reading.wanted
    if len(wanted) == 2:
        sources, targets = (languages.matching(tags, code) for code in wanted)
        if sources and targets and len({*sources, *targets}) > 1:
            return wanted[0], wanted[1]
    if reading.columns:
        return None
    codes = list(dict.fromkeys(map(languages.canonical, tags)))
    sides = tags if len(tags) == 2 else codes
    if len(sides) != 2 or (len(wanted) == 2 and not set(wanted) <= set(UNNAMED)):
        return None
    sides = sorted(sides, key=lambda tag: not languages.matches(tag, declared_source))
    order = reading.order(sides, file)
    if order is None:
        return None
    if set(reading.wanted) & set(UNNAMED):
        return sides[order[0]], sides[order[1]]
    return reading.wanted[0], reading.wanted[1]


def _tag_for(
    code: str,
    other_code: str,
    present: tuple[str, ...],
    tags: set[str],
    place: str,
    reading: Reading,
) -> str:
    """Choose the tag for `code` among those `present` in a unit, or return an empty string.

    Matching is done against the `tags` of the whole file, so that a unit without `pt-BR` is not
    filled from `pt` in a file that has both.
    """
    usable = languages.matching((tag for tag in tags if not languages.same(tag, other_code)), code)
    found = languages.closest((tag for tag in present if tag in usable), code)
    if len(found) > 1:
        raise reading.ambiguous(code, found, place)
    return found[0] if found else ""


def _segments(unit: Element) -> dict[str, Element | None]:
    """Map each language tag in a unit to its first segment."""
    segments: dict[str, Element | None] = {}
    for variant in unit.iter("tuv"):
        if tag := variant.get("lang", "").strip().casefold():
            segments.setdefault(tag, variant.find("seg"))
    return segments
