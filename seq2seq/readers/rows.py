"""What every reader takes and gives."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from seq2seq.errors import DataError
from seq2seq.readers.files import File
from seq2seq.readers.lines import decode_lines
from seq2seq.text import languages

UNNAMED = ("src", "tgt")  # the languages of a corpus that does not say


class Row(NamedTuple):
    """A pair as it stands in a file. Either side may be empty."""

    line: int
    source: str
    target: str
    malformed: bool = False


# A line number, and the cells of a table on that line.
Record = tuple[int, list[str]]


@dataclass
class Reading:
    """How to read, and what the readers have to tell the user."""

    source: str | None = None
    target: str | None = None
    columns: list[str] | None = None
    encoding: str | None = None
    skip_malformed: bool = False
    notes: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # lines that were never pairs

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def adopt(self, source: str, target: str) -> bool:
        """Take these languages for any that are not set, unless they contradict one that is."""
        for wanted, found in ((self.source, source), (self.target, target)):
            if wanted and wanted not in UNNAMED and not languages.names(found, wanted):
                return False
        self.source, self.target = self.source or source, self.target or target
        return True

    def lines(self, file: File) -> Iterator[str]:
        return decode_lines(file.chunks(), str(file), self.encoding, self.note)

    def malformed(self, file: File, line: int, problem: str, text: str) -> Row:
        """Refuse a row whose sides cannot be told apart, or mark it to be counted and dropped."""
        if not self.skip_malformed:
            raise DataError(
                f"{file}, line {line} {problem}. Mend it, or set clean.skip_malformed=true "
                "to have such training rows counted and left out."
            )
        return Row(line, text, "", malformed=True)
