"""`Corpus`, the input to preparation: pairs of text, independent of any file format.

`readers/sources.py` makes a `Corpus` from the user's files.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from seq2seq.corpus import misalignment
from seq2seq.corpus.cleaning import Pair, Row
from seq2seq.errors import DataError
from seq2seq.text.directions import Direction
from seq2seq.text.languages import UNNAMED
from seq2seq.text.preprocessing_marks import START_AND_END

SAMPLE_SIZE = 1000  # pairs that are examined to detect a property of a file or a corpus


class PairFile(NamedTuple):
    """The pairs of one table, or of two aligned files."""

    name: str  # what messages call it
    path: str  # the table, or the first of the two files
    read: Callable[[], Iterator[Row]]


@dataclass
class Corpus:
    """All the text for one direction. The files are not read until they are needed.

    Attributes:
        languages: The codes of the source and the target language.
        train: The files of each training corpus: `data.train`, each of `data.extra`, and then any
            `data.dictionary`. A corpus that is only for other directions has no files.
        has_dictionary: Whether the last item of `train` is a dictionary.
        held_out: The files of the "dev" and "test" sets, if the user gave them.
        read_references: Reads any additional references of the test set, given its size.
        read_monolingual: Reads the lines of `data.monolingual`, if that is set.
        files: The role, name and checksum of each file. They identify the corpus in the cache.
        inventory: The role of each file and how it was read, for the data report.
        is_private: Whether other users of the machine must not be able to read the prepared data.
        is_sample: Whether this is the synthetic corpus that comes with seq2seq.
        passed_over: The number of skipped rows that are not pairs, such as headers, by kind.
        notes: Warnings from cleaning. Preparation adds to them.
        reading_warnings: Returns the warnings from reading the files so far.
    """

    languages: Direction
    train: list[list[PairFile]]
    has_dictionary: bool = False
    held_out: dict[str, list[PairFile]] = field(default_factory=dict)
    read_references: Callable[[int], list[list[str]]] = lambda count: []
    read_monolingual: Callable[[], Iterator[str]] | None = None
    files: list[dict[str, str]] = field(default_factory=list)
    inventory: list[dict[str, Any]] = field(default_factory=list)
    is_private: bool = True
    is_sample: bool = False
    passed_over: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    reading_warnings: Callable[[], list[str]] = list

    @classmethod
    def of_pairs(cls, pairs: Sequence[Pair], languages: tuple[str, str] = UNNAMED) -> "Corpus":
        """Return a corpus of in-memory `pairs`. Preparation takes dev and test sets from them."""
        rows = [Row(line, *pair) for line, pair in enumerate(pairs, 1)]
        checksum = hashlib.sha256(json.dumps([languages, rows]).encode()).hexdigest()
        file = {"role": "corpus 1", "file": "pairs", "member": "", "sha256": checksum}
        train = [[PairFile("pairs", "pairs", rows.__iter__)]]
        return cls(Direction(*languages), train, files=[file])

    def rows(self, file: PairFile) -> Iterator[Row]:
        """Yield the rows of `file`. Marks such as <start> are removed if nearly all have them."""
        rows = file.read()
        sample = list(islice(rows, SAMPLE_SIZE))
        sides = ([row.source for row in sample], [row.target for row in sample])
        if not any(map(START_AND_END.occurs_throughout, sides)):
            yield from chain(sample, rows)
            return
        self.notes.append(f"Removed the {START_AND_END.description} from {file.name}.")
        for row in chain(sample, rows):
            source, target = map(START_AND_END.undo, (row.source, row.target))
            yield row._replace(source=source, target=target)

    def read_held_out(self, split: str, check_alignment: bool) -> list[Pair]:
        """Return every pair in the files of `split`, which is "dev" or "test", without cleaning."""
        pairs: list[Pair] = []
        for file in self.held_out[split]:
            rows = self.rows(file)
            if check_alignment:
                rows = misalignment.checked(rows, file.name, report=None)
            pairs += [(row.source, row.target) for row in rows]
        if not any(map(all, pairs)):
            name = self.held_out[split][0].name
            raise DataError(
                f"The {split} set {name} has no sentence with a translation. Name another."
            )
        return pairs

    def warnings(self) -> list[str]:
        """Return the warnings so far from reading and cleaning, without duplicates."""
        return list(dict.fromkeys([*self.reading_warnings(), *self.notes]))
