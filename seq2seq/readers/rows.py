"""What every reader takes and gives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.lines import decode_lines
from seq2seq.text import languages

UNNAMED = ("src", "tgt")  # the languages of a corpus that does not name them
SAMPLE = 1000  # the number of rows from which a file's layout is judged


class Row(NamedTuple):
    """A pair as it stands in a file. Either side may be empty."""

    line: int
    source: str
    target: str
    malformed: bool = False


Record = tuple[int, list[str]]  # a line number, and the cells of a table on that line
Columns = tuple[int, int]  # the positions of the source and the target


@dataclass
class Reading:
    """How to read, and what the readers have to tell the user."""

    source: str | None = None
    target: str | None = None
    columns: list[str] | None = None
    encoding: str | None = None
    skip_malformed: bool = False
    notes: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # what is not a pair, by kind
    tags_read: dict[str, list[str]] = field(default_factory=dict)  # for each of the two languages

    @property
    def wanted(self) -> list[str]:
        """Those of the two languages that are set."""
        return [code for code in (self.source, self.target) if code]

    def note(self, message: str) -> None:
        """Keep the warning `message` for the user, once."""
        if message not in self.notes:
            self.notes.append(message)

    def lines(self, file: File, declared: str | None = None) -> Iterator[str]:
        """Yield the lines of `file`, which may have `declared` its own encoding."""
        return decode_lines(file.chunks(), str(file), self.encoding, self.note, declared)

    def malformed(self, file: File, line: int, problem: str, text: str) -> Row:
        """Refuse a row whose sides cannot be told apart, or mark it to be counted and dropped.

        Args:
            file: The file that holds the row.
            line: The row's line number.
            problem: What is wrong, worded to follow "line 3".
            text: The row, to be shown in the data report.
        """
        if not self.skip_malformed:
            raise DataError(
                f"{file}, line {line} {problem}. Correct it, or set clean.skip_malformed=true "
                "to have such training rows counted and left out."
            )
        return Row(line, text, "", malformed=True)

    def order(self, tags: Sequence[str | None], file: File) -> Columns | None:
        """Tell which of two sides is the source. Languages that are not set are taken from them.

        Args:
            tags: The language of each side, or None for a side that does not state it.
            file: The file that holds the two sides.

        Returns:
            (0, 1) or (1, 0), or None if the sides are in other languages.
        """
        fitting = [
            (first, second)
            for first, second in ((0, 1), (1, 0))
            if _fits(tags[first], self.source) and _fits(tags[second], self.target)
        ]
        if not fitting:
            return None
        first, second = max(fitting, key=lambda order: self._exact_matches(tags, order))
        self.source = self.source or _code_for(tags[first], tags[second])
        self.target = self.target or _code_for(tags[second], tags[first])
        self.record_tag(self.source, tags[first], file)
        self.record_tag(self.target, tags[second], file)
        return first, second

    def record_tag(self, code: str | None, tag: str | None, file: File) -> None:
        """Record that text marked `tag` in `file` is read as the language `code`.

        A bare code such as `zh` matches several tags. Mixing their regions gets a warning, and
        mixing their scripts is an error.
        """
        if code is None or tag is None or code in UNNAMED:
            return
        tags = self.tags_read.setdefault(code, [])
        if tag in tags:
            return
        for other in tags:
            if languages.matches(tag, other):
                continue
            if languages.script(tag) != languages.script(other):
                raise self.ambiguous(code, [other, tag], file)
            self.note(f"Both {other} and {tag} were read as {code}. Name one to read it alone.")
        tags.append(tag)

    def ambiguous(self, code: str, choices: Sequence[str], place: object) -> DataError:
        """Return the error for a language `code` that several `choices` at `place` match."""
        setting = "data.source" if code == self.source else "data.target"
        return DataError(
            f"{place}: {setting}={code} could mean {' or '.join(choices)}. "
            "Give the full language tag of the one that you want, or set data.columns."
        )

    def other_languages(self, found: Sequence[str | None], file: File) -> NotParallelError:
        """Return the error for a `file` whose languages, `found`, are not the two wanted."""
        listing = ", ".join(sorted(set(filter(None, found)))) or "none"
        wanted = " and ".join(self.wanted) or "two languages that it could choose"
        return NotParallelError(
            f"{file} has no pairs in {wanted}; its languages are: {listing}. "
            "Set data.source and data.target to two of them."
        )

    def _exact_matches(self, tags: Sequence[str | None], order: Columns) -> int:
        sides = ((tags[order[0]], self.source), (tags[order[1]], self.target))
        return sum(1 for tag, code in sides if tag and code and languages.same(tag, code))


def _fits(tag: str | None, code: str | None) -> bool:
    return not tag or not code or code in UNNAMED or languages.matches(tag, code)


def _code_for(tag: str | None, other_tag: str | None) -> str | None:
    """Shorten `en-US` to `en`, unless the other side is in the same language."""
    if not tag:
        return None
    code = languages.canonical(tag)
    return tag if other_tag and languages.canonical(other_tag) == code else code
