"""The table that every format's reader returns.

A reader reports what a file holds. Choosing the source and target columns is left to `sides.py`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from seq2seq.readers.files import File
from seq2seq.readers.lines import one_line
from seq2seq.text import languages

SAMPLE_ROWS = 1000  # the number of rows from which a table is judged
BLANK_ROWS = "blank rows"
HEADER_ROWS = "title and header rows"
CREDIT = "CC-BY"  # the start of the last cell in Anki's exports of Tatoeba
# This stands for a value that is not text, such as a list. No real text has this character.
NOT_TEXT = "\0"

_NUMBER_OR_LINK = re.compile(rf"[\d\s.,:/+%TZ-]*|-?[\d.]+[eE][-+]?\d+|{CREDIT}.*|https?://\S+")
# A key or id, such as menu.open, BTN_OK, a hash, or the verse number GEN 1:1.
_KEY = re.compile(r"[A-Za-z\d]+([._][A-Za-z\d]+)+|[\da-f-]{16,}|(\d ?)?\w+ \d+:\d+")
_NUMBERED = re.compile(r"[\w.:/#-]*\d[\w.:/#-]*", re.ASCII)


@dataclass(frozen=True)
class Skipped:
    """Something in a file that is not a pair, and is only counted."""

    kind: str  # in the plural, such as "fuzzy entries"


@dataclass(frozen=True)
class Malformed:
    """A row whose sides cannot be told apart."""

    problem: str  # worded to follow "line 3"
    text: str


Record = tuple[int, list[str] | Skipped | Malformed]  # a line number, and the cells there
# A line number, and the text there for each language tag.
Unit = tuple[int, dict[str, str] | Skipped | Malformed]


@dataclass(frozen=True)
class Table:
    """Rows of cells: a file, one sheet or language pair in it, or two aligned files."""

    files: tuple[File, ...]
    records: Callable[[], Iterator[Record]]  # each call reads from the start
    header: list[str] | None = None  # the names of the columns, where they are known
    # In a grid, such as a CSV file, any header is one of the rows, and cells may be in the wrong
    # column.
    is_grid: bool = False
    tags: list[str | None] | None = None  # the language of each column, if the format states it
    part: str = ""  # which of a file's several tables it is

    def __str__(self) -> str:
        name = " and ".join(map(str, self.files))
        return f"{name} ({self.part})" if self.part else name

    @cached_property
    def sample(self) -> list[tuple[int, list[str]]]:
        """The first rows that are not blank, with their line numbers."""
        rows = ((line, cells) for line, cells in self.records() if isinstance(cells, list))
        return list(islice(((line, cells) for line, cells in rows if trimmed(cells)), SAMPLE_ROWS))

    @cached_property
    def rows(self) -> list[list[str]]:
        """The trimmed cells of `sample`."""
        return [trimmed(cells) for _, cells in self.sample]

    @property
    def width(self) -> int:
        """The number of columns that a third of the rows fill. A last cell is often blank."""
        if self.header:
            return len(self.header)
        widths = sorted(map(len, self.rows))
        return max(widths[len(widths) * 2 // 3], min(widths[-1], 2))


def table_of_units(file: File, units: Callable[[], Iterator[Unit]]) -> Table:
    """Return a table with a column for each language tag in the `units` of `file`."""
    names = list(dict.fromkeys(n for _, texts in units() if isinstance(texts, dict) for n in texts))

    def records() -> Iterator[Record]:
        for line, texts in units():
            yield (
                line,
                [texts.get(name, "") for name in names] if isinstance(texts, dict) else texts,
            )

    tags = [None if name in ("source", "target") else name for name in names]
    return Table((file,), records, header=names, tags=tags)


def texts_by_tag(tags: Sequence[str | None], texts: Sequence[str]) -> dict[str, str]:
    """Key two `texts` by their `tags`. A missing or shared tag becomes "source" or "target"."""
    source, target = tags if tags[0] != tags[1] else (None, None)
    return {source or "source": texts[0], target or "target": texts[1]}


def trimmed(cells: list[str]) -> list[str]:
    """Return each of `cells` as one line, without the empty ones at the end."""
    cells = [one_line(cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def column(rows: list[list[str]], index: int) -> list[str]:
    """Return the cells of `rows` in the column at `index`, without the empty ones."""
    return [cells[index] for cells in rows if index < len(cells) and cells[index]]


def is_text(cells: list[str]) -> bool:
    """Return whether `cells` hold text, and not ids, scores, dates, credits, links or tags."""
    if holds_tags(cells):
        return False
    rest = [cell for cell in cells if not (_NUMBER_OR_LINK.fullmatch(cell) or _KEY.fullmatch(cell))]
    # Ids such as S1 and S2 differ only in their numbers. Words that have digits do not.
    shapes = Counter(re.sub(r"\d+", "0", cell) for cell in rest if _NUMBERED.fullmatch(cell))
    ids = sum(count for count in shapes.values() if count > 1)
    return len(rest) - ids > len(cells) / 4


def holds_tags(cells: list[str]) -> bool:
    """Return whether most `cells` name a language. Unlike the words of a word list, tags repeat."""
    counts = Counter(map(str.casefold, cells))
    tags = sum(count for cell, count in counts.items() if count > 1 and languages.identify(cell))
    return tags > len(cells) / 2
