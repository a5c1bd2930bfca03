"""Choosing the source and the target by the names of columns, or the keys of records."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.rows import Columns, Reading
from seq2seq.text import languages

# A header may name languages in these, or in the source or target language.
_HEADER_LANGUAGES = ("en", "fr", "de", "es", "it", "pt", "nl", "pl", "ru", "zh", "ja")
_SOURCE = "source|src|input|original|front|msgid|quelle|ausgangstext|origen"
_TARGET = (
    "target|tgt|trg|output|translation|translated|reference|back|msgstr"
    "|cible|traduction|ziel|zieltext|übersetzung|destino|traducción"
)
_TEXT = "texts?|sentences?|phrases?|words?|terms?|segments?"
_METADATA = "id|key|name|label|identifier|index|context|comments?|notes?|score|url|lang|language"
_PLACEHOLDER = "col|column|field|unnamed"
_ROW_NUMBERS = ("id", "no")  # these are far more often row numbers than Indonesian and Norwegian
_SEPARATORS = " _-:*/."


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])({alternatives})(?![^\W\d_])")


_TEXT_WORDS = _words(_TEXT)
_ROLE_WORDS = _words(f"{_TEXT}|{_SOURCE}|{_TARGET}")
_COLUMN_WORDS = _words(f"{_TEXT}|{_SOURCE}|{_TARGET}|{_METADATA}|{_PLACEHOLDER}")


class _Heading(NamedTuple):
    tag: str | None  # the language that it names
    role: str | None  # "source", "target", or "text" for a heading such as "Sentence"


def columns_by_name(cells: list[str], file: File, reading: Reading) -> Columns | None:
    """Find the columns whose names the user gave, in `data.columns` or as the two languages.

    Args:
        cells: A row that may be a header.
        file: The file that holds it.
        reading: The languages and columns that are wanted.

    Returns:
        The two columns, or None if the row does not name both.
    """
    if _has_named_columns(reading):
        names = [cell.casefold() for cell in cells]
        source, target = (name.casefold() for name in reading.columns or ())
        if source in names and target in names:
            return names.index(source), names.index(target)
        return None
    if not (reading.source and reading.target):
        return None
    tags = [_heading(cell, reading).tag for cell in cells]
    sources = _columns_in(reading.source, reading.target, cells, tags)
    targets = _columns_in(reading.target, reading.source, cells, tags)
    if not sources or not targets or sources == targets:
        return None
    if reading.columns:
        return columns_by_number(reading.columns, len(cells), file)
    for code, found in ((reading.source, sources), (reading.target, targets)):
        if len(found) > 1:
            raise reading.ambiguous(code, [cells[column] for column in found], file)
        reading.record_tag(code, tags[found[0]], file)
    return sources[0], targets[0]


def columns_by_header(cells: list[str], file: File, reading: Reading) -> Columns | None:
    """Find the two columns in a row that stands where a header would.

    Beyond `columns_by_name`, this accepts roles such as `source` and `target`, and takes the
    languages from the header where none are set. A header for other languages is an error.

    Args:
        cells: The first row of a table, or the keys of its records.
        file: The file that holds it.
        reading: The languages and columns that are wanted.

    Returns:
        The two columns, or None if the row names no languages or roles.
    """
    columns = columns_by_name(cells, file, reading)
    if columns or _has_named_columns(reading):
        return columns
    headings = [_heading(cell, reading) for cell in cells]
    sides = _two_sides(headings)
    if sides is None and not _names_languages(cells, headings, reading):
        return None
    if reading.columns:
        return columns_by_number(reading.columns, len(cells), file)
    if sides and (order := reading.order([headings[side].tag for side in sides], file)):
        return sides[order[0]], sides[order[1]]
    raise NotParallelError(
        f"{file} has the columns {', '.join(cells)}, which do not settle "
        f"data.source={reading.source} and data.target={reading.target}. "
        "Set those to two of its languages, or name two columns with data.columns."
    )


def columns_by_number(numbers: list[str], width: int, file: File) -> Columns:
    """Return the positions of two columns.

    Args:
        numbers: The value of `data.columns`, which counts from 1.
        width: The number of columns in the table.
        file: The file that holds the table.
    """
    if not all(number.isdecimal() and 1 <= int(number) <= width for number in numbers):
        raise DataError(
            f"{file} has no columns {' and '.join(numbers)}. Set data.columns to two names "
            f"from its header, or to two numbers from 1 to {width}."
        )
    return int(numbers[0]) - 1, int(numbers[1]) - 1


def sides_of_bilingual_file(
    fields: tuple[str, str], tags: Sequence[str | None], file: File, reading: Reading
) -> Columns | None:
    """Tell which side of a file with two fixed fields is the source.

    Args:
        fields: What the format calls its two sides. `data.columns` may name them, to override
            the languages that the file states.
        tags: The language of each side, where the file states it.
        file: The file.
        reading: The languages and columns that are wanted.

    Returns:
        (0, 1) or (1, 0), or None if the file is in other languages.
    """
    if _has_named_columns(reading) and (columns := columns_by_name(list(fields), file, reading)):
        return columns
    return reading.order(tags, file)


def is_column_name(cell: str) -> bool:
    """Tell whether `cell` is made of words that name columns, as `string_id` and `Text 2` are."""
    rest, count = _COLUMN_WORDS.subn("", cell.casefold())
    return count > 0 and bool(re.fullmatch(r"[\d _:-]*([ab]|string|msg)?[ _-]*", rest))


def is_label(cell: str) -> bool:
    """Tell whether `cell` could be a column's name: it is short, and is not a sentence."""
    return len(cell) <= 50 and len(cell.split()) <= 4 and not cell.endswith(tuple(".!?。！？"))


def _has_named_columns(reading: Reading) -> bool:
    return any(not column.isdecimal() for column in reading.columns or ())


def _columns_in(code: str, other_code: str, cells: list[str], tags: list[str | None]) -> list[int]:
    """Find the columns in the language `code`, leaving any that is exactly `other_code` to it."""
    available = [tag for tag in tags if tag and not languages.same(tag, other_code)]
    closest = languages.closest(available, code)
    found = [column for column, tag in enumerate(tags) if tag in closest]
    return [column for column in found if cells[column].casefold() not in _ROW_NUMBERS] or found


def _two_sides(headings: list[_Heading]) -> Columns | None:
    """Find two columns that the header shows to be an original and its translation."""
    sources = [i for i, heading in enumerate(headings) if heading.role == "source"]
    targets = [i for i, heading in enumerate(headings) if heading.role == "target"]
    texts = [i for i, heading in enumerate(headings) if heading.role == "text" and not heading.tag]
    tagged = [i for i, heading in enumerate(headings) if heading.tag]
    if sources and targets:
        return sources[0], targets[0]
    if len(tagged) == 2 and headings[tagged[0]].tag != headings[tagged[1]].tag:
        return tagged[0], tagged[1]
    if len(tagged) > 1:
        return None
    candidates = sorted({*sources, *targets, *texts, *tagged})
    if len(candidates) != 2 or not (len(targets) == 1 or tagged):
        return None
    first, second = candidates
    if first in targets or second in sources:
        return second, first
    return first, second


def _names_languages(cells: list[str], headings: list[_Heading], reading: Reading) -> bool:
    """Tell whether a row is a header that names languages, although it gives no two sides."""
    tags = [heading.tag for heading in headings if heading.tag]
    if len(tags) != 1:
        return len(set(tags)) > 1  # "English, anglais" is a pair
    if len(list(filter(None, cells))) < 2 or not all(map(is_label, cells)):
        return False
    is_wanted = any(languages.matches(tags[0], code) for code in reading.wanted)
    return is_wanted or any(map(is_column_name, cells))


def _heading(cell: str, reading: Reading) -> _Heading:
    name = cell.casefold()
    if not name or not is_label(name):
        return _Heading(None, None)
    tag = _language(name, reading)
    name = re.sub("(?<=[a-z]{3})(?=[A-Z][a-z])", " ", cell).casefold()  # "EnglishText"
    main, _, qualifier = name.removesuffix(")").partition("(")
    rest = _ROLE_WORDS.sub("", main).strip(_SEPARATORS)
    if tag is None and rest != main.strip():  # "text_en", "French translation", "Source (en)"
        tag = _language(f"{rest} ({qualifier})" if rest else qualifier, reading)
    if rest and not tag:
        return _Heading(None, None)
    for role, words in (("source", _SOURCE), ("target", _TARGET)):
        if _words(words).search(main):
            return _Heading(tag, role)
    return _Heading(tag, "text" if _TEXT_WORDS.search(main) else None)


def _language(name: str, reading: Reading) -> str | None:
    """Return the tag of the language that `name` gives by its code or its name."""
    if name in [code.casefold() for code in reading.wanted]:
        return name
    code = name.partition("(")[0].strip(_SEPARATORS)
    if not code or code in _ROW_NUMBERS or _ROLE_WORDS.fullmatch(code):  # `src` is also Sardinian
        return None
    if languages.is_tag(code):
        is_wanted = any(languages.matches(code, wanted) for wanted in reading.wanted)
        if is_wanted or languages.is_major(languages.identify(code)):
            return code
    return languages.tag_of_name(name.strip(_SEPARATORS), [*reading.wanted, *_HEADER_LANGUAGES])
