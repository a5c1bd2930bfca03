"""Cleaning a whole corpus. The text goes to a scratch file, so it need not fit in memory."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import misalignment, mixed_scripts
from seq2seq.corpus.cleaning import (
    Drops,
    Pair,
    PairFilter,
    Row,
    are_one_language,
    find_duplicates,
)
from seq2seq.corpus.inputs import SAMPLE_SIZE, Corpus, PairFile
from seq2seq.corpus.sentence_keys import exact_key, sentence_key
from seq2seq.errors import DataError
from seq2seq.settings.schema import Config
from seq2seq.text.languages import canonical, stated_script
from seq2seq.text.normalization import fraction_lost_to_ascii, normalize

_MAX_LOST_TO_ASCII = 0.2  # the fraction of a side's letters that normalize=ascii may delete

Rows = NDArray[np.intp] | list[int]  # indices of pairs in the scratch file


class Entry(NamedTuple):
    """A cleaned pair, and where it came from."""

    pair: Pair  # normalised
    original: Pair  # as it was read
    file: str  # empty for a pair that augmentation made
    line: int


@dataclass
class CleanedPairs:
    """The pairs that passed `PairFilter`. Their text is on disk, and only hashes are in memory.

    A later rule does not rewrite the file: `drop` only marks a pair in `is_kept`.
    """

    path: Path  # the scratch file, which has one line for each of the N pairs
    filter: PairFilter  # also counts the dropped pairs
    file_names: list[str]  # the files that the pairs came from
    rows_read: list[int]  # for each training corpus, the number of rows before cleaning
    ends: list[int]  # for each training corpus, the index after its last pair
    dictionary_start: int  # the entries of any dictionary come last, from this index on
    keys: NDArray[np.uint64]  # [N, 2]: the `sentence_key` of each source and target
    exact_keys: NDArray[np.uint64]  # [N, 2]: their `exact_key`
    is_kept: NDArray[np.bool_] = field(init=False)  # [N]

    def __post_init__(self) -> None:
        self.is_kept = np.ones(len(self.keys), dtype=bool)

    @property
    def drops(self) -> Drops:
        """The counts and examples of the pairs that have been dropped so far."""
        return self.filter.drops

    def drop(self, rows: Rows, reason: str) -> None:
        """Drop the pairs at `rows`, and count under `reason` those that were still kept."""
        rows = np.asarray(rows, dtype=np.intp)
        for entry in self.at(rows[self.is_kept[rows]]):
            self.drops.add(reason, entry.original, entry.line, entry.file)
        self.is_kept[rows] = False

    def at(self, rows: Rows) -> Iterator[Entry]:
        """Yield the pairs at `rows`, in the order of the file."""
        for text in self._lines(rows):
            file, line, source, target, raw_source, raw_target = text[:-1].split("\t")
            pair = (source, target)
            original = (raw_source, raw_target) if raw_source or raw_target else pair
            yield Entry(pair, original, self.file_names[int(file)], int(line))

    def pairs_at(self, rows: Rows) -> Iterator[Pair]:
        """Yield only the normalised text of the pairs at `rows`, which is faster than `at`."""
        for text in self._lines(rows):
            _, _, source, target, _ = text.split("\t", 4)
            yield source, target

    def _lines(self, rows: Rows) -> Iterator[str]:
        is_wanted = np.zeros(len(self.keys), dtype=bool)
        is_wanted[rows] = True
        # Only the wanted lines are decoded, and reading stops after the last of them.
        with self.path.open("rb") as file:
            yield from map(bytes.decode, compress(file, is_wanted.tobytes().rstrip(b"\0")))


def clean_corpus(corpus: Corpus, config: Config, path: Path) -> CleanedPairs:
    """Normalise and clean the training pairs of `corpus`, using `path` as the scratch file.

    The rules for single pairs apply while reading. Those that need a whole file come afterwards.
    """
    writer = _Writer(corpus, config)
    cleaned = writer.write(path)
    cleaned.drop(writer.misaligned_rows, "slipped")
    if config.data.check_languages:
        _keep_one_script(cleaned, corpus.languages[1])
    if config.clean.duplicates:
        _drop_duplicates(cleaned, np.array(writer.pair_hashes))
    return cleaned


def _keep_one_script(cleaned: CleanedPairs, language: str) -> None:
    """Drop the targets that are not in the script that the tag `language` specifies.

    If the tag specifies no script, it is an error for the targets to be in two.
    """
    if stated_script(language):
        pairs = cleaned.pairs_at(np.arange(len(cleaned.keys)))
        is_other = [mixed_scripts.is_in_other_script(pair, language) for pair in pairs]
        cleaned.drop(np.flatnonzero(is_other), "script")
    else:
        sample = np.random.default_rng(0).permutation(cleaned.dictionary_start)[:SAMPLE_SIZE]
        mixed_scripts.check_one_script(list(cleaned.pairs_at(sample)), language)


def _drop_duplicates(cleaned: CleanedPairs, pair_hashes: NDArray[np.int64]) -> None:
    rows = np.flatnonzero(cleaned.is_kept)
    is_duplicate = find_duplicates(cleaned.exact_keys[rows, 0], pair_hashes[rows])
    cleaned.drop(rows[is_duplicate], "duplicate")


class _Writer:
    """Reads the training files once, and writes the pairs that pass `PairFilter` to one file."""

    def __init__(self, corpus: Corpus, config: Config) -> None:
        self.pair_hashes = array("q")
        self.misaligned_rows: list[int] = []
        self._corpus = corpus
        self._config = config
        self._filter = PairFilter(config.clean)
        self._file_names: list[str] = []
        self._rows_read: list[int] = []
        self._keys = array("Q")
        self._exact_keys = array("Q")

    def write(self, path: Path) -> CleanedPairs:
        """Write the clean pairs of every training corpus to `path`."""
        corpus = self._corpus
        ends = []
        with path.open("w", encoding="utf-8", newline="\n") as output:
            for files in corpus.train:
                # The lengths of single words do not correlate enough to check their alignment.
                is_dictionary = corpus.has_dictionary and files is corpus.train[-1]
                check_alignment = self._config.data.check_alignment and not is_dictionary
                self._rows_read.append(0)
                for file in files:
                    self._copy_file(file, check_alignment, output)
                ends.append(len(self.pair_hashes))
        return CleanedPairs(
            path=path,
            filter=self._filter,
            file_names=self._file_names,
            rows_read=self._rows_read,
            ends=ends,
            dictionary_start=ends[-2 if corpus.has_dictionary else -1],
            keys=np.frombuffer(self._keys, dtype=np.uint64).reshape(-1, 2),
            exact_keys=np.frombuffer(self._exact_keys, dtype=np.uint64).reshape(-1, 2),
        )

    def _copy_file(self, file: PairFile, check_alignment: bool, output: TextIO) -> None:
        """Write the clean pairs of `file` to `output`, and record which of them are misaligned."""
        self._file_names.append(file.name)
        first_row = len(self.pair_hashes)
        spans: list[misalignment.Span] = []  # filled once the whole file has been read
        rows = self._corpus.rows(file)
        if check_alignment:
            rows = misalignment.checked(rows, file.name, report=spans.extend)
        line_numbers = array("I")
        for row, pair in self._clean(rows, file.name):
            self._write_pair(row, pair, output)
            line_numbers.append(row.line)
        if spans:
            is_misaligned = misalignment.are_within(line_numbers, spans)
            self.misaligned_rows += (first_row + np.flatnonzero(is_misaligned)).tolist()
            self._corpus.notes.append(misalignment.warning_about(file.name, spans))

    def _clean(self, rows: Iterator[Row], name: str) -> Iterator[tuple[Row, Pair]]:
        """Yield each row of the file `name` that passes the filter, with its normalised pair."""
        first_rows = list(islice(rows, SAMPLE_SIZE))
        self._filter.rules = replace(self._config.clean, copies=self._drops_copies(first_rows))
        rows = chain(first_rows, rows)
        form = self._config.normalize.form
        if form == "ascii":
            rows = _checked_for_ascii(rows, name)
        for row in rows:
            self._rows_read[-1] += 1
            pair = normalize(row.source, form), normalize(row.target, form)
            origin = ((row.source, row.target), row.line, name)
            if row.malformed:
                self._filter.drops.add("malformed", *origin)
            elif row.ambiguous:
                self._filter.drops.add("ambiguous", *origin)
            elif self._filter.is_clean(pair, origin):
                yield row, pair

    def _drops_copies(self, sample: list[Row]) -> bool:
        """Return whether to drop pairs with identical sides from the file that `sample` is from.

        They are valid data when both sides are in one language, as in grammar correction.
        """
        source, target = map(canonical, self._corpus.languages)
        pairs = ((row.source, row.target) for row in sample)
        return self._config.clean.copies and source != target and not are_one_language(pairs)

    def _write_pair(self, row: Row, pair: Pair, output: TextIO) -> None:
        """Write one line: the file's index, the line number, the pair, and the pair as read.

        The last two fields are empty if normalisation changed nothing.
        """
        original = "\t" if pair == (row.source, row.target) else f"{row.source}\t{row.target}"
        output.write(f"{len(self._file_names) - 1}\t{row.line}\t{pair[0]}\t{pair[1]}\t{original}\n")
        self._keys.extend(map(sentence_key, pair))
        self._exact_keys.extend(map(exact_key, pair))
        self.pair_hashes.append(hash(pair))


def _checked_for_ascii(rows: Iterator[Row], name: str) -> Iterator[Row]:
    """Yield `rows`, but raise a `DataError` if normalize=ascii would delete much of their text."""
    while block := list(islice(rows, SAMPLE_SIZE)):
        for side in ([row.source for row in block], [row.target for row in block]):
            if (lost := fraction_lost_to_ascii("".join(side))) > _MAX_LOST_TO_ASCII:
                first = next(n for n, text in enumerate(side) if fraction_lost_to_ascii(text))
                raise DataError(
                    f"normalize=ascii keeps only the letters a to z, and would delete {lost:.0%} "
                    f"of one side of {name} (line {block[first].line}: {side[first][:40]}). "
                    "Use normalize=unicode."
                )
        yield from block
