"""The first pass over the training files: normalise, clean, and keep the survivors on disk."""

from array import array
from collections.abc import Iterator
from itertools import compress, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Cleaner, Drops, Pair
from seq2seq.corpus.sources import Sources
from seq2seq.corpus.splitting import sentence_key
from seq2seq.errors import DataError
from seq2seq.readers.locating import Bitext
from seq2seq.readers.rows import Row
from seq2seq.settings.schema import CleanConfig
from seq2seq.text.normalization import normalize, share_lost_to_ascii


class Entry(NamedTuple):
    pair: Pair  # normalised
    original: Pair
    file: str
    line: int


class Spool:
    """Cleaned pairs in a scratch file. Only two hashes for each stay in memory."""

    def __init__(self, path: Path, sources: Sources, form: str, rules: CleanConfig) -> None:
        self.drops = Drops()
        self.read: list[int] = []  # for each corpus, its rows
        self.ends: list[int] = []  # and where its pairs end in the spool
        self._path, self._form = path, form
        self._names: list[str] = []
        keys, cleaner = array("Q"), Cleaner(rules)
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for corpus in sources.corpora:
                self.read.append(0)
                for row, pair in self._clean(sources.rows(corpus), cleaner):
                    keys.extend(map(sentence_key, pair))
                    original = ("", "") if pair == (row.source, row.target) else row[1:3]
                    texts = "\t".join((*pair, *original))
                    file.write(f"{len(self._names) - 1}\t{row.line}\t{texts}\n")
                self.ends.append(len(keys) // 2)
        self.keys: NDArray[np.uint64] = np.frombuffer(keys, dtype=np.uint64).reshape(-1, 2)

    def _clean(
        self, rows: Iterator[tuple[Bitext, Row]], cleaner: Cleaner
    ) -> Iterator[tuple[Row, Pair]]:
        for bitext, group in groupby(rows, key=lambda item: item[0]):
            name = " and ".join(map(str, bitext))
            self._names.append(name)
            for row in self._checked((row for _, row in group), name):
                self.read[-1] += 1
                pair = normalize(row.source, self._form), normalize(row.target, self._form)
                if reason := "malformed" if row.malformed else cleaner.reason(*pair):
                    self.drops.add(reason, (row.source, row.target), row.line, name)
                else:
                    yield row, pair

    def _checked(self, rows: Iterator[Row], name: str) -> Iterator[Row]:
        while block := list(islice(rows, 1000)):
            if self._form == "ascii":
                _check_latin(block, name)
            yield from block

    def entries(self, wanted: NDArray[np.bool_]) -> Iterator[Entry]:
        """The pairs at the places where `wanted` is true, in order."""
        with self._path.open(encoding="utf-8", newline="\n") as file:
            for text in compress(file, wanted.tobytes().rstrip(b"\0")):
                name, line, source, target, *was = text[:-1].split("\t")
                original = (was[0], was[1]) if any(was) else (source, target)
                yield Entry((source, target), original, self._names[int(name)], int(line))

    def at(self, rows: NDArray[np.intp] | list[int]) -> Iterator[Entry]:
        wanted = np.zeros(len(self.keys), dtype=bool)
        wanted[rows] = True
        return self.entries(wanted)


def _check_latin(rows: list[Row], name: str) -> None:
    for side in ([row.source for row in rows], [row.target for row in rows]):
        if (lost := share_lost_to_ascii("".join(side))) > 0.2:
            row, text = next(x for x in zip(rows, side, strict=True) if share_lost_to_ascii(x[1]))
            raise DataError(
                f"normalize=ascii keeps only the letters a to z, and would delete {lost:.0%} of "
                f"one side of {name} (line {row.line}: {text[:40]}). Use normalize=unicode."
            )
