"""Finding the header of a table, and the language and role that it gives each column."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from seq2seq.corpus.cleaning import Row
from seq2seq.readers.rows import Bitext
from seq2seq.readers.tables import (
    HEADER_ROWS,
    Record,
    Skipped,
    Table,
    Unit,
    column,
    holds_tags,
    is_text,
    table_of_units,
    texts_by_tag,
)
from seq2seq.readers.wanted import Wanted
from seq2seq.text import languages

_MAX_HEADER_ROW = 10  # a header must be within this many rows of the top
# A header may give the names of languages in one of these languages, or in the source or target
# language.
_HEADER_LANGUAGES = ("en", "fr", "de", "es", "it", "pt", "nl", "pl", "ru", "zh", "ja")
_SOURCE = "source|src|input|original|front|msgid|quelle|ausgangstext|origen"
_TARGET = (
    "target|tgt|trg|output|translation|translated|reference|ref|back|msgstr"
    "|cible|traduction|ziel|zieltext|übersetzung|destino|traducción"
)
_TEXT = "texts?|sentences?|phrases?|words?|terms?|segments?"
_OTHER = (
    "id|key|name|label|identifier|index|context|comments?|notes?|score|url|lang|language"
    "|mt|hyp|hypothesis|col|column|field|unnamed"
)
# These mean a row number or machine translation far more often than Indonesian, Norwegian or
# Maltese.
_RARELY_LANGUAGES = ("id", "no", "mt")
_MISSING_NUMBERS = ("", "n/a", "na", "nan", "null", "none")
_SEPARATORS = " _-:*/."


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])({alternatives})(?![^\W\d_])")


_ROLES = {"source": _words(_SOURCE), "target": _words(_TARGET), "text": _words(_TEXT)}
_ROLE_WORDS = _words(f"{_TEXT}|{_SOURCE}|{_TARGET}")
_COLUMN_WORDS = _words(f"{_TEXT}|{_SOURCE}|{_TARGET}|{_OTHER}")


class Heading(NamedTuple):
    """The language and role that the name of a column gives it."""

    tag: str | None = None  # its language
    role: str | None = None  # "source", "target", or "text" for a name such as "Sentence"


def headings(cells: list[str], wanted: list[str]) -> list[Heading]:
    """Interpret the `cells` of a header. A cell that names a `wanted` language always counts."""
    found = [_heading(cell, wanted) for cell in cells]
    # Beside a column named `Indonesian`, a column named `id` holds ids.
    for index, cell in enumerate(cells):
        tags = [other.tag for other in found if other.tag and languages.same(other.tag, cell)]
        if cell.casefold() in _RARELY_LANGUAGES and len(tags) > 1:
            found[index] = Heading()
    return found


def two_sides(found: list[Heading]) -> tuple[int, int] | None:
    """Return the source and target columns, if the headings leave only one choice."""
    sources = [i for i, heading in enumerate(found) if heading.role == "source"]
    targets = [i for i, heading in enumerate(found) if heading.role == "target"]
    tagged = [i for i, heading in enumerate(found) if heading.tag]
    if sources and len(targets) == 1:
        return sources[0], targets[0]
    if len(tagged) == 2 and found[tagged[0]].tag != found[tagged[1]].tag:
        return tagged[0], tagged[1]
    candidates = [i for i, heading in enumerate(found) if heading.tag or heading.role]
    if len(tagged) > 1 or len(candidates) != 2 or not (len(targets) == 1 or tagged):
        return None
    first, second = candidates
    return (second, first) if first in targets or second in sources else (first, second)


def with_header(table: Table, wanted: Wanted) -> Table:
    """Find the header among the first rows of a grid. Titles above it are skipped."""
    index = _header_row(table.rows, wanted) if table.is_grid else None
    if index is None:
        return table
    last_line = table.sample[index][0]

    def records() -> Iterator[Record]:
        for line, cells in table.records():
            is_above = line <= last_line and isinstance(cells, list) and any(cells)
            yield line, Skipped(HEADER_ROWS) if is_above else cells

    return replace(table, records=records, header=table.rows[index])


def with_tags_in_rows(table: Table) -> Table:
    """If two columns give the languages of each row, return a table with a column for each."""
    if table.tags or table.width < 4:
        return table
    columns = [column(table.rows, index) for index in range(table.width)]
    tags = [index for index, cells in enumerate(columns) if holds_tags(cells * 2)]
    texts = [index for index, cells in enumerate(columns) if is_text(cells) and index not in tags]
    texts = sorted(two_sides(headings(table.header or [], [])) or texts)
    if len(tags) != 2 or len(texts) != 2 or set(tags) & set(texts):
        return table

    def units() -> Iterator[Unit]:
        rows, codes = (Bitext(table, (a, b), "").items() for a, b in (texts, tags))
        for (line, row), (_, code) in zip(rows, codes, strict=True):
            if isinstance(row, Row) and isinstance(code, Row):
                yield line, texts_by_tag((code.source, code.target), (row.source, row.target))
            else:
                yield line, next(item for item in (row, code) if not isinstance(item, Row))

    return replace(table_of_units(table.files[0], units), part=table.part)


def _header_row(rows: list[list[str]], wanted: Wanted) -> int | None:
    names = {name.casefold() for name in wanted.columns or () if not name.isdecimal()}
    candidates = [n for n, cells in enumerate(rows[:_MAX_HEADER_ROW]) if sum(map(bool, cells)) > 1]
    for index in candidates:
        if _states_its_languages(rows[index], rows[index + 1 :]):
            candidates = candidates[: candidates.index(index)]
            break
        tags = [heading.tag for heading in headings(rows[index], wanted.known)]
        if names <= set(map(str.casefold, rows[index])) if names else wanted.matching(tags):
            return index
    # A header that does not name the wanted languages or columns is less certain, so it counts only
    # if there is nothing but titles above it.
    if candidates and _is_header(rows[candidates[0]], rows[candidates[0] + 1 :], wanted.known):
        return candidates[0]
    return None


def _is_header(cells: list[str], below: list[list[str]], wanted: list[str]) -> bool:
    found = headings(cells, wanted)
    tags = {heading.tag for heading in found if heading.tag}
    are_wanted = [any(languages.matches(tag, code) for code in wanted) for tag in tags]
    if wanted and not all(are_wanted) and _starts_word_list(cells, below):
        return False
    if two_sides(found) or len(tags) > 1:
        return True
    names = [cell for cell in cells if cell]
    if len(set(names)) < len(names) or not all(map(_is_label, names)):
        return False
    # A row such as "English, anglais" may be a pair, so one language is not enough evidence.
    if sum(bool(heading.tag) for heading in found) == 1:
        is_named = any(are_wanted) or any(map(_is_column_name, names))
        if is_named and not _starts_word_list(cells, below):
            return True
    may_be_words = len(cells) == 2 and all(map(str.isalpha, names))  # such as "note, notes"
    if below and not may_be_words and all(map(_is_column_name, names)):
        return True
    return len(cells) > 2 and any(  # a word above a column of numbers is its name
        cell.casefold() not in _MISSING_NUMBERS and is_text([cell]) and not re.search(r"\d", cell)
        for index, cell in enumerate(cells)
        if (values := column(below, index)) and not is_text(values)
    )


def _states_its_languages(cells: list[str], below: list[list[str]]) -> bool:
    """Return whether a row has language tags in the same columns as the rows below it do."""
    others = [row for row in below if row != cells]
    columns = ((cell, column(others, index)) for index, cell in enumerate(cells))
    return len(cells) > 2 and any(
        cell.casefold() in map(str.casefold, values) and holds_tags([cell, *values])
        for cell, values in columns
    )


def _starts_word_list(cells: list[str], below: list[list[str]]) -> bool:
    """Return whether a row such as `is, es` holds words that only happen to be language codes."""
    has_code = any(cell.isalpha() and languages.is_tag(cell) for cell in cells)
    if not has_code or any(map(_is_column_name, cells)):
        return False
    entries = [cell for row in below for cell in row if cell]
    words = [cell for cell in entries if len(cell.split()) <= 2 and _is_label(cell)]
    return len(words) > len(entries) * 2 / 3


def _is_column_name(cell: str) -> bool:
    """Return whether `cell` is made of words that name columns, as `string_id` and `Text 2` are."""
    rest, count = _COLUMN_WORDS.subn("", cell.casefold())
    return count > 0 and bool(re.fullmatch(r"[\d _:-]*([ab]|string|msg)?[ _-]*", rest))


def _is_label(cell: str) -> bool:
    """Return whether `cell` could be a column's name: it is short, and is not a sentence."""
    return len(cell) <= 50 and len(cell.split()) <= 4 and not cell.endswith(tuple(".!?。！？"))


def _heading(cell: str, wanted: list[str]) -> Heading:
    if not cell or not _is_label(cell):
        return Heading()
    tag = _language(cell.casefold(), wanted)
    name = re.sub("(?<=[a-z]{3})(?=[A-Z][a-z])", " ", cell).casefold()  # "EnglishText"
    main, _, qualifier = name.removesuffix(")").partition("(")
    rest = _ROLE_WORDS.sub("", main).strip(_SEPARATORS)
    if tag is None and rest != main.strip():  # "text_en", "French translation", "Source (en)"
        tag = _language(f"{rest} ({qualifier})" if rest else qualifier, wanted)
    if rest and not tag:
        return Heading()
    return Heading(tag, next((role for role, words in _ROLES.items() if words.search(main)), None))


def _language(name: str, wanted: list[str]) -> str | None:
    """Return the tag of the language that `name` gives by its code or its name."""
    if name in map(str.casefold, wanted):
        return name
    code = name.partition("(")[0].strip(_SEPARATORS)
    if not code or code in _RARELY_LANGUAGES or _ROLE_WORDS.fullmatch(code):  # `src` is Sardinian
        return None
    if languages.is_tag(code):
        is_wanted = any(languages.matches(code, wanted_code) for wanted_code in wanted)
        if is_wanted or languages.is_major(languages.identify(code)):
            return code
    return languages.tag_of_name(name.strip(_SEPARATORS), [*wanted, *_HEADER_LANGUAGES])
