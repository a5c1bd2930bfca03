"""Reading the pairs of a table once its source and target columns are known."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low

from seq2seq.corpus.cleaning import Row
from seq2seq.errors import DataError
from seq2seq.readers.lines import one_line
from seq2seq.readers.tables import (
    BLANK_ROWS,
    CREDIT,
    HEADER_ROWS,
    NOT_TEXT,
    Malformed,
    Skipped,
    Table,
    trimmed,
)

# In Bible corpora, this marks a verse that is translated as part of the previous one.
RANGE = "<range>"
# What a spreadsheet shows, and exports, where a formula has failed.
_ERROR_VALUES = frozenset(
    ["#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"]
)

Columns = tuple[int, int]  # the positions of the source and the target


@dataclass(frozen=True)
class Bitext:
    """A table with its source and target columns."""

    table: Table
    columns: Columns
    evidence: str  # the evidence from which those columns were chosen

    def __str__(self) -> str:
        return str(self.table)

    def reversed(self) -> "Bitext":
        """Return the same bitext with its target as the source."""
        return replace(self, columns=(self.columns[1], self.columns[0]))

    @cached_property
    def _width(self) -> int:
        """The number of columns that hold something."""
        return max(self.table.width, max(self.columns) + 1)

    @cached_property
    def _cell_count(self) -> int:
        """The number of cells in a usual row, counting empty ones at its end."""
        return max(self._width, median_low([len(cells) for _, cells in self.table.sample] or [0]))

    def rows(self, passed_over: Counter[str], skip_malformed: bool = False) -> Iterator[Row]:
        """Yield the pairs, and count the records that are not pairs in `passed_over`.

        A malformed row is an error. With `skip_malformed` it is yielded with a mark instead, so
        that cleaning counts and drops it.
        """
        previous = None
        for line, found in self.items():
            if isinstance(found, Skipped):
                passed_over[found.kind] += 1
                continue
            if isinstance(found, Row):
                row = found
            elif skip_malformed:
                row = Row(line, found.text, "", malformed=True)
            else:
                raise self.malformed_row_error(line, found)
            if previous and RANGE in row:
                passed_over["verses that were joined to the one before"] += 1
                row = _joined(previous, row)
            elif previous:
                yield previous
            previous = row
        if previous:
            yield previous

    def items(self) -> Iterator[tuple[int, Row | Skipped | Malformed]]:
        """Yield the line number of every record, with its pair or the reason why it has none."""
        first, second = self.columns
        width = self._width
        unusual = {"", NOT_TEXT, *_ERROR_VALUES, *(self.table.header or ())}
        for line, cells in self.table.records():
            if not isinstance(cells, list):
                yield line, cells
                continue
            # Nearly every row is full and plain. Taking those directly is much faster.
            if len(cells) == width:
                source = one_line(cells[first])
                target = one_line(cells[second])
                has_credit = CREDIT in source or CREDIT in target
                if source not in unusual and target not in unusual and not has_credit:
                    yield line, Row(line, source, target)
                    continue
            yield line, self._checked(line, cells)

    def malformed_row_error(self, line: int, row: Malformed) -> DataError:
        """Return the error for the malformed `row` on `line`."""
        return DataError(
            f"{self}, line {line} {row.problem}. Correct it, or set clean.skip_malformed=true "
            "to have such training rows counted and left out."
        )

    def _checked(self, line: int, raw_cells: list[str]) -> Row | Skipped | Malformed:
        cells = trimmed(raw_cells)
        if self.table.is_grid:
            if not cells:
                return Skipped(BLANK_ROWS)
            if cells == self.table.header:  # the header is repeated where two tables were joined
                return Skipped(HEADER_ROWS)
            if self._is_shifted(cells, raw_cells):
                count = len(raw_cells) if len(cells) == self._width else len(cells)
                problem = f"has {count} columns where the table has {self._width}"
                return Malformed(problem, " | ".join(cells))
            cells = ["" if cell in _ERROR_VALUES else cell for cell in cells]
        cells += [""] * (self._width - len(cells))
        source, target = (cells[index] for index in self.columns)
        if NOT_TEXT in (source, target):
            return Malformed("has a side that is not a text", f"{source} {target}".strip("\0 "))
        return Row(line, source, target)

    def _is_shifted(self, cells: list[str], raw_cells: list[str]) -> bool:
        """Return whether a separator too many or too few has moved a row's cells."""
        text_end = max(self.columns) + 1
        if cells[-1].startswith(CREDIT) and len(cells) <= text_end + 1:
            return len(cells) <= text_end  # a credit may follow the text on some rows only
        if len(cells) > self._width:
            return True
        if len(raw_cells) <= self._cell_count:
            return False
        # The extra cells are empty. That is harmless unless text was pushed into a later column
        # that was empty, or a cell starts with the space that follows a comma in prose.
        return len(cells) > text_end or any(cell.startswith(" ") for cell in raw_cells[1:text_end])


def _joined(verse: Row, following: Row) -> Row:
    """Join two verses. A side that lacks either verse becomes empty, since it is incomplete."""

    def join(first: str, second: str) -> str:
        if second == RANGE:
            return first
        return f"{first} {second}" if first and second else ""

    source = join(verse.source, following.source)
    return verse._replace(source=source, target=join(verse.target, following.target))
