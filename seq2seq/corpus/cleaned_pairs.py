"""The first pass over the training files: normalise, clean, and keep the rest on disk."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import scripts, slippage
from seq2seq.corpus.cleaning import Pair, PairFilter, Row, are_one_language, find_duplicates
from seq2seq.corpus.inputs import SAMPLE_SIZE, Corpus, PairFile
from seq2seq.corpus.splitting import exact_key, sentence_key
from seq2seq.errors import DataError
from seq2seq.settings.schema import Config
from seq2seq.text.languages import canonical, stated_script
from seq2seq.text.normalization import normalize, share_lost_to_ascii


class Entry(NamedTuple):
    """A cleaned pair, and where it came from."""

    pair: Pair  # normalised
    original: Pair
    file: str  # empty for a pair that augmentation made
    line: int


class CleanedPairs:
    """The cleaned pairs, in a scratch file. Only a few numbers for each stay in memory.

    The rules that need a whole file or corpus run afterwards, and only clear `is_kept`.
    """

    def __init__(self, path: Path, corpus: Corpus, config: Config) -> None:
        """Read `corpus`, normalise and clean it as `config` says, and write it to `path`."""
        self.filter = PairFilter(config.clean)
        self.drops = self.filter.drops
        self.rows_read: list[int] = []  # for each corpus
        self.ends: list[int] = []  # for each corpus, the index after its last pair
        self._path = path
        self._corpus = corpus
        self._config = config
        self._file_names: list[str] = []
        keys, exact_keys, pair_hashes = array("Q"), array("Q"), array("q")
        slipped = []
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for files in corpus.train:
                self.rows_read.append(0)
                for pair_file in files:
                    lines = array("I")
                    slips: list[slippage.Stretch] = []
                    for row, pair in self._clean(pair_file, self._read(pair_file, files, slips)):
                        keys.extend(map(sentence_key, pair))
                        exact_keys.extend(map(exact_key, pair))
                        pair_hashes.append(hash(pair))
                        lines.append(row.line)
                        file.write(self._line(row, pair))
                    slipped.append(slippage.are_within(lines, slips))
                self.ends.append(len(pair_hashes))
        # The entries of a dictionary come last.
        self.dictionary_start = self.ends[-2 if corpus.has_dictionary else -1]
        self.keys: NDArray[np.uint64] = np.frombuffer(keys, dtype=np.uint64).reshape(-1, 2)
        self.exact_keys = np.frombuffer(exact_keys, dtype=np.uint64).reshape(-1, 2)
        self.is_kept = np.ones(len(self.keys), dtype=bool)
        self.drop(np.concatenate(slipped), "slipped")
        if config.data.check_languages:
            self._keep_one_script(corpus.languages[1])
        if config.clean.duplicates:
            rows = np.flatnonzero(self.is_kept)
            is_duplicate = find_duplicates(self.exact_keys[rows, 0], np.array(pair_hashes)[rows])
            self.drop(self._mask(rows[is_duplicate]), "duplicate")

    def drop(self, mask: NDArray[np.bool_], reason: str) -> None:
        """Drop the pairs for which `mask` is true, and count those still kept under `reason`."""
        for entry in self.where(mask & self.is_kept):
            self.drops.add(reason, entry.original, entry.line, entry.file)
        self.is_kept &= ~mask

    def _read(
        self, file: PairFile, files: list[PairFile], slips: list[slippage.Stretch]
    ) -> Iterator[Row]:
        """Yield the rows of `file`, one of `files`, and then add its slipped lines to `slips`."""
        corpus = self._corpus
        is_dictionary = corpus.has_dictionary and files is corpus.train[-1]
        if is_dictionary or not self._config.data.check_alignment:  # words are too short to tell
            yield from corpus.rows(file)
            return
        yield from slippage.checked(corpus.rows(file), file.name, report=slips.extend)
        if slips:
            lines = ", ".join(f"{first} to {last}" for first, last in slips)
            corpus.notes.append(
                f"The sides of {file.name} are out of line at about lines {lines}. Those pairs are "
                "dropped."
            )

    def _clean(self, file: PairFile, rows: Iterator[Row]) -> Iterator[tuple[Row, Pair]]:
        """Yield the `rows` of `file` that stay, each with its normalised pair."""
        name = file.name
        self._file_names.append(name)
        form = self._config.normalize.form
        first_rows = list(islice(rows, SAMPLE_SIZE))
        rows = chain(first_rows, rows)
        source, target = map(canonical, self._corpus.languages)
        keeps_copies = source == target or are_one_language(row[1:3] for row in first_rows)
        rules = self._config.clean
        self.filter.rules = replace(rules, copies=rules.copies and not keeps_copies)
        for row in _checked_for_latin(rows, name) if form == "ascii" else rows:
            self.rows_read[-1] += 1
            pair = normalize(row.source, form), normalize(row.target, form)
            origin = ((row.source, row.target), row.line, name)
            if row.malformed:
                self.drops.add("malformed", *origin)
            elif row.ambiguous:
                self.drops.add("ambiguous", *origin)
            elif self.filter.is_clean(pair, origin):
                yield row, pair

    def _keep_one_script(self, language: str) -> None:
        """Drop the targets that are not in the script that the tag `language` names, if it does."""
        rows = np.arange(len(self.keys))
        if not stated_script(language):
            sample = np.random.default_rng(0).permutation(self.dictionary_start)[:SAMPLE_SIZE]
            scripts.check_one_script(list(self.pairs_at(sample)), language)
            return
        others = (scripts.is_in_other_script(pair, language) for pair in self.pairs_at(rows))
        self.drop(np.fromiter(others, dtype=bool), "script")

    def _line(self, row: Row, pair: Pair) -> str:
        """The original text is written only where it differs from the normalised one."""
        original = "\t" if pair == (row.source, row.target) else f"{row.source}\t{row.target}"
        return f"{len(self._file_names) - 1}\t{row.line}\t{pair[0]}\t{pair[1]}\t{original}\n"

    def where(self, mask: NDArray[np.bool_]) -> Iterator[Entry]:
        """Yield the pairs for which `mask` is true, in order."""
        for text in self._lines(mask):
            name, line, source, target, read_source, read_target = text[:-1].split("\t")
            pair = (source, target)
            as_read = (read_source, read_target) if read_source or read_target else pair
            yield Entry(pair, as_read, self._file_names[int(name)], int(line))

    def at(self, indices: NDArray[np.intp] | list[int]) -> Iterator[Entry]:
        """Yield the pairs at `indices`, in the order of the file."""
        return self.where(self._mask(indices))

    def pairs_at(self, indices: NDArray[np.intp]) -> Iterator[Pair]:
        """Yield only the normalised text of the pairs at `indices`, which is quicker than `at`."""
        for text in self._lines(self._mask(indices)):
            _, _, source, target, _ = text.split("\t", 4)
            yield source, target

    def _mask(self, indices: NDArray[np.intp] | list[int]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self.keys), dtype=bool)
        mask[indices] = True
        return mask

    def _lines(self, mask: NDArray[np.bool_]) -> Iterator[str]:
        with self._path.open("rb") as file:  # only the chosen lines are decoded
            yield from map(bytes.decode, compress(file, mask.tobytes().rstrip(b"\0")))


def _checked_for_latin(rows: Iterator[Row], name: str) -> Iterator[Row]:
    while block := list(islice(rows, 1000)):
        _check_latin(block, name)
        yield from block


def _check_latin(rows: list[Row], name: str) -> None:
    for side in ([row.source for row in rows], [row.target for row in rows]):
        if (lost := share_lost_to_ascii("".join(side))) > 0.2:
            first = next(index for index, text in enumerate(side) if share_lost_to_ascii(text))
            raise DataError(
                f"normalize=ascii keeps only the letters a to z, and would delete {lost:.0%} of "
                f"one side of {name} (line {rows[first].line}: {side[first][:40]}). "
                "Use normalize=unicode."
            )
