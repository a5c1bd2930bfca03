"""A corpus as chunks of integer arrays, on which counting and encoding need no loop over words.

Most words repeat. So a chunk lists each distinct word once, and holds its sentences as indices into
that list. Whatever is computed from a word is then computed once, and NumPy does the rest.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Pair

CHUNK_PAIRS = 100_000
CACHED_WORDS = 2**18  # the size for a cache of what is computed from each word, across chunks

Ints = NDArray[Any]


class Ragged(NamedTuple):
    """Rows of integers of different lengths, one after another in a single array."""

    values: Ints
    lengths: Ints  # of each row

    @classmethod
    def of(cls, rows: Iterable[Sequence[int]]) -> "Ragged":
        """Return `rows` in this form."""
        rows = list(rows)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, lengths.sum()), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """Return the rows of all `parts`."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def starts(self) -> Ints:
        """The index in `values` at which each row starts."""
        return self.lengths.cumsum() - self.lengths

    @property
    def rows(self) -> Ints:
        """The row of each of `values`."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def keys(self) -> Ints:
        """Return a number for each of `values` that is equal only for that value in that row."""
        return self.rows << 32 | self.values

    def take(self, rows: Ints) -> "Ragged":
        """Return the rows with these indices."""
        lengths = self.lengths[rows]
        offsets = self.starts[rows] - (lengths.cumsum() - lengths)
        return Ragged(self.values[offsets.repeat(lengths) + np.arange(lengths.sum())], lengths)

    def where(self, is_kept: NDArray[np.bool_]) -> "Ragged":
        """Return the rows with only those `values` for which `is_kept` is true."""
        return Ragged(self.values[is_kept], self.sum(is_kept))

    def sum(self, numbers: Ints) -> Ints:
        """Return the sum for each row of `numbers`, which has one for each of `values`."""
        totals = np.concatenate([[0], numbers.cumsum()])
        return np.diff(totals[self.lengths.cumsum()], prepend=0)

    def substitute(self, table: "Ragged") -> "Ragged":
        """Return the rows with each value replaced by the row of `table` that has that index."""
        expanded = table.take(self.values)
        return Ragged(expanded.values, self.sum(expanded.lengths))


def are_among(keys: Ints, others: Ints) -> NDArray[np.bool_]:
    """Return for each of `keys` whether `others` has it. For `Ragged.keys` this beats `np.isin`."""
    ordered = np.append(np.sort(others), np.iinfo(np.int64).max)
    return np.asarray(ordered[ordered.searchsorted(keys)] == keys)


class Side(NamedTuple):
    """The sources or the targets of a chunk."""

    words: list[str]  # each distinct text between spaces; or each distinct sentence
    sentences: Ragged  # as indices into `words`

    @classmethod
    def of(cls, sentences: Iterable[str], by_words: bool = True) -> "Side":
        """Index the words of `sentences`. Unless `by_words`, each counts as a single word."""
        indices: dict[str, int] = defaultdict(count().__next__)
        values, ends = array("i"), array("q", [0])
        for sentence in sentences:
            values.extend(map(indices.__getitem__, sentence.split() if by_words else [sentence]))
            ends.append(len(values))
        return cls(list(indices), Ragged(np.array(values, np.int32), np.diff(ends)))

    def encode(self, encode_word: Callable[[str], Sequence[int]]) -> Ragged:
        """Return the sentences with each word replaced by the ids that `encode_word` gives."""
        return self.sentences.substitute(Ragged.of(map(encode_word, self.words)))

    def counts(self, positions: Ints | slice = slice(None)) -> dict[str, int]:
        """Count the words at these `positions` in `sentences.values`, which by default are all."""
        counts = np.bincount(self.sentences.values[positions])
        found = counts.nonzero()[0].tolist()
        return dict(zip(map(self.words.__getitem__, found), counts[found].tolist(), strict=True))


class Chunk(NamedTuple):
    """Consecutive pairs of a corpus."""

    sides: tuple[Side, Side]
    hashes: Ints  # of each pair; they hold only within one process


def chunks_of(pairs: Iterable[Pair], by_words: bool = True) -> Iterator[Chunk]:
    """Yield `pairs` in chunks. Unless `by_words`, each sentence counts as a single word."""
    pairs = iter(pairs)
    while block := list(islice(pairs, CHUNK_PAIRS)):
        source, target = (Side.of((pair[side] for pair in block), by_words) for side in (0, 1))
        hashes = np.fromiter(map(hash, map(tuple, block)), np.int64, len(block))
        yield Chunk((source, target), hashes)


class StoredChunks:
    """Chunks in a scratch file, which can be read many times in little memory."""

    def __init__(self, chunks: Iterable[Chunk], path: Path) -> None:
        self.path = path
        self._count = 0
        with path.open("wb") as file:
            for chunk in chunks:
                self._count += 1
                for side in chunk.sides:
                    words = np.frombuffer(" ".join(side.words).encode(), np.uint8)
                    for part in (words, *side.sentences):
                        np.save(file, part)
                np.save(file, chunk.hashes)

    def __iter__(self) -> Iterator[Chunk]:
        with self.path.open("rb") as file:

            def read_side() -> Side:
                words = np.load(file).tobytes().decode().split()
                return Side(words, Ragged(np.load(file), np.load(file)))

            for _ in range(self._count):
                yield Chunk((read_side(), read_side()), np.load(file))
