"""What the core is given to prepare: pairs of text, wherever they came from.

`readers/sources.py` makes a `Corpus` from the user's files.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from seq2seq.corpus import slippage
from seq2seq.corpus.cleaning import Pair, Row
from seq2seq.errors import DataError
from seq2seq.text.languages import UNNAMED
from seq2seq.text.preprocessing_marks import START_AND_END

SAMPLE_SIZE = 1000  # pairs from which a habit of a file or of the corpus is judged


class PairFile(NamedTuple):
    """The pairs of one table, or of two aligned files."""

    name: str  # for messages
    path: str  # of its first file
    read: Callable[[], Iterator[Row]]


@dataclass
class Corpus:
    """All the text of one run. Nothing is read until it is needed."""

    languages: tuple[str, str]
    train: list[list[PairFile]]  # data.train, each of data.extra, and then any dictionary
    has_dictionary: bool = False
    held_out: dict[str, list[PairFile]] = field(default_factory=dict)  # dev and test, if given
    # Reads the further references of a test set that has so many pairs.
    read_references: Callable[[int], list[list[str]]] = lambda count: []
    read_monolingual: Callable[[], Iterator[str]] | None = None

    # These identify the text in the cache, and describe it in the data report.
    files: list[dict[str, str]] = field(default_factory=list)  # each one's role, name and checksum
    inventory: list[dict[str, Any]] = field(default_factory=list)  # what each was taken to be
    is_private: bool = True  # whether other users of the machine must not read it
    passed_over: Counter[str] = field(default_factory=Counter)  # rows that are not pairs, by kind
    notes: list[str] = field(default_factory=list)  # what the user should know about its cleaning
    reading_warnings: Callable[[], list[str]] = list

    @classmethod
    def of_pairs(cls, pairs: Sequence[Pair], languages: tuple[str, str] = UNNAMED) -> "Corpus":
        """Return a corpus of `pairs` that are in memory. Its dev and test sets will be held out."""
        rows = [Row(line, *pair) for line, pair in enumerate(pairs, 1)]
        checksum = hashlib.sha256(json.dumps([languages, rows]).encode()).hexdigest()
        file = {"role": "corpus 1", "file": "pairs", "member": "", "sha256": checksum}
        return cls(languages, [[PairFile("pairs", "pairs", rows.__iter__)]], files=[file])

    def rows(self, file: PairFile) -> Iterator[Row]:
        """Yield the rows of `file`, without marks such as <start> and <end> round every line."""
        rows = file.read()
        sample = list(islice(rows, SAMPLE_SIZE))
        sides = ([row.source for row in sample], [row.target for row in sample])
        if not any(map(START_AND_END.runs_through, sides)):
            yield from chain(sample, rows)
            return
        self.notes.append(f"Removed the {START_AND_END.description} from {file.name}.")
        for row in chain(sample, rows):
            source, target = map(START_AND_END.undo, (row.source, row.target))
            yield row._replace(source=source, target=target)

    def whole(self, split: str, check_alignment: bool) -> list[Pair]:
        """Return every pair of the given dev or test `split`, without cleaning them."""
        pairs: list[Pair] = []
        for file in self.held_out[split]:
            rows = self.rows(file)
            rows = slippage.checked(rows, file.name, report=None) if check_alignment else rows
            pairs += [(row.source, row.target) for row in rows]
        if not any(map(all, pairs)):
            name = self.held_out[split][0].name
            raise DataError(
                f"The {split} set {name} has no sentence with a translation. Name another."
            )
        return pairs

    def warnings(self) -> list[str]:
        """Return what was guessed, changed or left out so far, for the user to check."""
        return list(dict.fromkeys([*self.reading_warnings(), *self.notes]))
