"""Deciding which columns of a table are the source and the target.

The evidence ranks in this order: `data.columns`, the languages that the table states, its text,
its name, and the position of its columns. Evidence against the settings is an error.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import headers
from seq2seq.readers.identification import Language, Text, clearly_better
from seq2seq.readers.rows import Bitext, Columns
from seq2seq.readers.tables import Record, Table, column, is_text
from seq2seq.readers.term_lists import order_of_terms
from seq2seq.readers.wanted import OVERRIDE_HINT, SETTINGS, OtherLanguagesError, Tags, Wanted
from seq2seq.text import languages

STATED = "the languages that it states"
TEXT = "its text"
NAME = "its name"
POSITION = "position"
_MACHINE_OUTPUT = {"mt", "hyp", "hypothesis"}  # columns that must not be trained on
_IN_ORDER = (0, 1)
_SWAPPED = (1, 0)


def decide(table: Table, wanted: Wanted, named: Tags) -> Bitext:
    """Return the bitext in `table`, or raise `NotParallelError` if it has none that is wanted.

    Args:
        wanted: The settings. Languages that they leave open are filled in from the table.
        named: The languages that the table's name gives its two sides, from left to right.
    """
    table = headers.with_header(table, wanted)
    if not table.rows:
        raise NotParallelError(f"{table} is empty of pairs. Name a file that holds some.")
    if columns := _configured_columns(table, wanted):
        return _accepted(table, columns, "data.columns", wanted)
    table = _by_language(headers.with_tags_in_rows(table), wanted)
    tags = _tags(table, wanted)
    if matching := wanted.matching(tags):
        source, target = (tags.index(wanted.closest(n, matching[n], table)) for n in (0, 1))
        return _accepted(table, (source, target), STATED, wanted)
    columns = _two_columns(table, wanted)
    stated = [tags[index] for index in columns]
    if not wanted.orders(stated):
        raise _undecided_error(table, wanted)
    return _order_columns(table, columns, stated, named, wanted)


def _order_columns(
    table: Table, columns: Columns, stated: Tags, named: Tags, wanted: Wanted
) -> Bitext:
    """Decide which of the two `columns` is the source, by the strongest evidence there is."""
    texts = _texts(table, columns)
    tags = stated if any(stated) else _plausible_tags(named, texts)
    by_tags = wanted.orders(tags) or ([] if wanted.checks_languages else [_IN_ORDER, _SWAPPED])
    if not by_tags:
        raise OtherLanguagesError(
            f"{table} is named for {' and '.join(filter(None, tags))}, which contradicts {wanted}. "
            + OVERRIDE_HINT
        )
    if any(stated) and len(by_tags) == 1:
        order, evidence = by_tags[0], STATED
    elif by_text := _order_of(texts, wanted):
        order, evidence = by_text, TEXT
    else:
        order, evidence = by_tags[0], NAME if len(by_tags) == 1 else POSITION
    columns = (columns[order[0]], columns[order[1]])
    for side, index in enumerate(order):
        mismatch = texts[index].mismatch(wanted.language(side))
        if mismatch and wanted.checks_languages and not stated[index]:
            number = columns[side] + 1
            place = table.files[index] if len(table.files) == 2 else f"{table}, column {number}"
            raise DataError(
                f"{place} is not in {wanted.codes[side]}: {mismatch}. Check {SETTINGS[side]}. "
                + OVERRIDE_HINT
            )
    if order in by_tags:
        wanted.adopt([tags[index] for index in order])
    return _accepted(table, columns, evidence, wanted)


def _accepted(table: Table, columns: Columns, evidence: str, wanted: Wanted) -> Bitext:
    """Return the bitext with these `columns`, and record its languages and words in `wanted`.

    It is an error if the table shows that the columns are the wrong way round.
    """
    texts = _texts(table, columns)
    tags = [_tags(table, wanted)[index] for index in columns]
    orders = wanted.orders(tags)
    # Words learnt from other files are too weak as evidence to overrule a setting or a header.
    without_common_words = replace(wanted, common_words=[None, None])
    by_text = None if evidence == TEXT else _order_of(texts, without_common_words)
    is_backwards = by_text == _SWAPPED or (orders == [_SWAPPED] and all(tags))
    if is_backwards and wanted.checks_languages:
        raise DataError(
            f"By {evidence}, the source in {table} is column {columns[0] + 1}, but that holds "
            f"the target language. Check {wanted}. {OVERRIDE_HINT}"
        )
    if _IN_ORDER in orders:
        wanted.adopt(tags)
    wanted.learn(texts)
    return Bitext(table, columns, evidence)


def _order_of(texts: list[Text], wanted: Wanted) -> Columns | None:
    entries = zip(texts[0].lines, texts[1].lines, strict=True)
    if wanted.is_term_list and (order := order_of_terms(entries, wanted.word_counts)):
        return order
    source, target = wanted.language(0), wanted.language(1)
    in_order = texts[0].fit(source) * texts[1].fit(target)
    swapped = texts[1].fit(source) * texts[0].fit(target)
    if clearly_better(swapped, in_order):
        return _SWAPPED
    return _IN_ORDER if clearly_better(in_order, swapped) else None


def _plausible_tags(named: Tags, texts: list[Text]) -> Tags:
    """Return the languages in a table's name, in an order that its text allows, if any does.

    The text outweighs the name: `fra-eng.txt` has English first, and `my-fr.tsv` is not Burmese.
    """
    for tags in (named, named[::-1]):
        sides = zip(tags, texts, strict=True)
        if not any(tag and text.mismatch(Language(tag)) for tag, text in sides):
            return tags
    return None, None


def _texts(table: Table, columns: Columns) -> list[Text]:
    """Return a sample of each of the two `columns`, without untranslated rows."""
    first, second = columns
    full = [row for row in table.rows if len(row) > max(columns) and row[first] and row[second]]
    rows = [row for row in full if row[first] != row[second]]
    return [Text(column(rows, index)) for index in columns]


def _tags(table: Table, wanted: Wanted) -> list[str | None]:
    """Return the language that `table` states for each column, or None."""
    tags = table.tags or [h.tag for h in headers.headings(table.header or [], wanted.known)]
    return tags + [None] * (max(map(len, table.rows), default=0) - len(tags))


def _configured_columns(table: Table, wanted: Wanted) -> Columns | None:
    """Return the columns that `data.columns` names, or None if it does not apply to `table`.

    A format that states its languages, such as TMX, ignores it unless it has columns of those
    names.
    """
    if not wanted.columns:
        return None
    header = [name.casefold() for name in table.header or ()]
    source, target = (name.casefold() for name in wanted.columns)
    are_numbers = source.isdecimal() and target.isdecimal()
    if source in header and target in header and (table.tags or not are_numbers):
        return header.index(source), header.index(target)
    if table.tags:
        return None
    width = len(_tags(table, wanted))
    if not (are_numbers and all(1 <= int(number) <= width for number in (source, target))):
        raise NotParallelError(
            f"{table} has no columns {source} and {target}. Set data.columns to two names "
            f"from its header, or to two numbers from 1 to {width}."
        )
    return int(source) - 1, int(target) - 1


def _by_language(table: Table, wanted: Wanted) -> Table:
    """Reduce a multilingual table, such as a translation memory, to the two wanted languages.

    Its rows may use different tags for one language, such as en-US and en-GB.
    """
    tags = table.tags or []
    if len(tags) < 3:
        return table
    codes = list(dict.fromkeys(languages.canonical(tag) for tag in tags if tag))
    chosen = Wanted(list(codes)) if len(codes) == 2 and len(wanted.named) < 2 else wanted
    matching = chosen.matching(tags)
    if matching is None:
        raise _undecided_error(table, wanted)
    groups = [[tags.index(tag) for tag in side] for side in matching]

    @cache
    def closest(side: int, *filled: int) -> int:
        return tags.index(chosen.closest(side, [str(tags[index]) for index in filled], table))

    def text(cells: list[str], side: int) -> str:
        filled = [index for index in groups[side] if cells[index]]
        return cells[closest(side, *filled)] if filled else ""

    def records() -> Iterator[Record]:
        for line, cells in table.records():
            yield line, [text(cells, 0), text(cells, 1)] if isinstance(cells, list) else cells

    return replace(table, records=records, header=chosen.named, tags=list(chosen.named))


def _two_columns(table: Table, wanted: Wanted) -> Columns:
    """Find the only two columns that the header shows to be sides, or that hold text."""
    if table.tags and len(table.tags) == 2:
        return _IN_ORDER
    found = headers.headings(table.header or [], wanted.known)
    if columns := headers.two_sides(found):
        return columns
    texts = [index for index in range(table.width) if is_text(column(table.rows, index))]
    # The keys of a JSON record have no order that could show the direction.
    has_order = table.is_grid or table.header == ["1", "2"]
    has_language = any(heading.tag for n, heading in enumerate(found) if n in texts or not texts)
    has_machine = not _MACHINE_OUTPUT.isdisjoint(map(str.casefold, table.header or ()))
    if not has_order or has_language or has_machine:
        raise _undecided_error(table, wanted)
    is_numbered_list = len(texts) == 1 and len(table.rows) > 2
    if table.width == 2 and not is_numbered_list:
        return _IN_ORDER
    if len(texts) < 2:
        raise NotParallelError(
            f"{table} has no second column of text. Put a tab between each sentence and its "
            "translation, or name two aligned files as [source,target]."
        )
    if len(texts) > 2:
        raise NotParallelError(
            f"{table} has {len(texts)} columns of text and no header that names two languages. "
            f"Choose two, as in data.columns=[{texts[0] + 1},{texts[1] + 1}]."
        )
    return texts[0], texts[1]


def _undecided_error(table: Table, wanted: Wanted) -> NotParallelError:
    tags = sorted(set(filter(None, _tags(table, wanted))))
    stated = f" (its languages are: {', '.join(tags)})" if tags else ""
    return (OtherLanguagesError if len(tags) > 1 else NotParallelError)(
        f"{table} has the columns {', '.join((table.header or [])[:20])}{stated}, which do not "
        f"settle {wanted}. Set those to two of its languages, or name two columns in data.columns."
    )
