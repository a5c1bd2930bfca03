"""Deciding what each file is: its role, its languages and its columns.

Every command that reads pairs begins here. `folders.py` groups the files of a folder by their
names, and `sides.py` chooses the source and target columns of each table.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import folders, names
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, files_at, single_file
from seq2seq.readers.folders import Candidate
from seq2seq.readers.formats import aligned
from seq2seq.readers.identification import Language, Text
from seq2seq.readers.rows import Bitext
from seq2seq.readers.sides import NAME, POSITION, TEXT, decide
from seq2seq.readers.tables import Table
from seq2seq.readers.wanted import OVERRIDE_HINT, SETTINGS, OtherLanguagesError, Tags, Wanted
from seq2seq.storage import expanded
from seq2seq.text.words import letters_only

Location = str | PathLike[str] | Sequence[str | PathLike[str]]

_OTHER_SPLIT = "It belongs to a split that is not read from this location."
_MAX_LISTED_FILES = 10  # in one warning
# A file is a part or another version of a set if the set has this share of the file's pairs.
_MIN_CONTAINED_SHARE = 0.98


@dataclass
class Inventory:
    """The files that the settings name, and what has been decided about each."""

    wanted: Wanted
    encoding: str | None = None
    unread: dict[str, str] = field(default_factory=dict)  # why each file or sheet is not read
    notes: list[str] = field(default_factory=list)  # other warnings for the user

    def __post_init__(self) -> None:
        self.decoder = Decoder(self.encoding, self.notes.append)
        self._read: set[str] = set()
        self._had_languages = len(self.wanted.named) == 2

    def find(self, location: Location, split: str | None = None) -> list[Bitext]:
        """Return the bitexts at a file, a prefix, a folder, an archive or two aligned files.

        If a folder has named splits, only `split` is read, and it must exist. None means the
        training set, or the only set if there is just one.
        """
        splits = self.splits(location)
        if split is None:
            split = (next(iter(splits)) if len(splits) == 1 else None) or "train"
        if list(splits) == [None]:
            splits = {split: splits[None]}
        found = self.take(location, splits, split)
        self.mark_unread(splits)
        return found

    def splits(self, location: Location, others: Sequence[Any] = ()) -> folders.Splits:
        """Group the files at `location` by the split in their names, or else under None.

        A folder's files are left out if they are among `others`, the paths in other settings.
        """
        if not isinstance(location, str | PathLike):
            return {None: [self._two_files(location)]}
        path = expanded(location)
        if File(path).is_pipe:
            raise DataError(f"{path} is a pipe or device, which cannot be read twice. Name a file.")
        files = files_at(path)
        if [str(file) for file in files] == [str(path)]:
            return {None: [Candidate((files[0],))]}
        if path.exists() and not files:
            raise DataError(f"{path} holds no files. Name a file of sentence pairs.")
        if path.exists() or any(PurePath(str(file)).is_relative_to(path) for file in files):
            files = _without_named(files, others)
            return folders.group_by_split(files, path, self.wanted, self.decoder, self.unread)
        return {None: folders.by_prefix(files, path, self.wanted, self.decoder)}

    def take(
        self, location: Location, splits: folders.Splits, split: str, required: bool = True
    ) -> list[Bitext]:
        """Remove one `split` from the `splits` of `location`, and return its bitexts.

        If the split is `required`, it is an error for its files to hold no pairs.
        """
        candidates = splits.pop(split, []) + (splits.pop(None, []) if split == "train" else [])
        problems: list[tuple[Candidate, DataError]] = []
        found = self._decide_all(candidates, problems)
        if found or not required:
            return self._without_parts(found, split)
        if problems:
            errors = (error for _, error in problems)
            raise max(errors, key=lambda error: isinstance(error, OtherLanguagesError))
        others = ", ".join(str(group[0]) for group in splits.values() if group) or "nothing to read"
        raise NotParallelError(
            f"{location} has no {split} set, only {others}. Name the file that you mean with "
            f"data.{split}, and check data.source and data.target."
        )

    def mark_unread(self, splits: folders.Splits) -> None:
        """Record that the files still in `splits` are not read."""
        self.unread |= {
            str(candidate): _OTHER_SPLIT for group in splits.values() for candidate in group
        }

    def unread_files(self) -> dict[str, str]:
        """Return the reason why each file or sheet is not read, unless another setting reads it."""
        return {name: why for name, why in self.unread.items() if name not in self._read}

    def check_side(self, file: File, lines: list[str], side: int) -> None:
        """Raise an error if the `lines` of a monolingual `file` are in the wrong language."""
        text = Text(lines)
        expected, other = self.wanted.language(side), self.wanted.language(1 - side)
        tag = names.last_language(file.name, self.wanted.known)
        mismatch = text.mismatch(expected)
        if not mismatch and text.is_closer_to(other, expected):
            mismatch = "its words are those of the other side"
        is_named = tag and (names.is_surely_language(file.name, tag) or tag == other.code)
        if is_named and not self.wanted.fits(tag, side) and not text.mismatch(Language(tag)):
            mismatch = f"it is named for {tag}"
        if mismatch and self.wanted.checks_languages:
            raise DataError(
                f"{file} should be in {expected.code or 'the target language'}, but {mismatch}. "
                f"Name another file, or check {SETTINGS[side]} and data.reverse. {OVERRIDE_HINT}"
            )

    def warnings(self) -> list[str]:
        """Return what was guessed or left out, for the user to check."""
        found = list(dict.fromkeys(self.notes))
        for code, tags in zip(self.wanted.codes, self.wanted.tags_read, strict=True):
            if len(tags) > 1:
                found.append(
                    f"{' and '.join(tags)} were read as {code}. Name one to read it alone."
                )
        expected = (folders.DOCUMENTATION, _OTHER_SPLIT)
        if unread := [name for name, why in self.unread_files().items() if why not in expected]:
            listing = ", ".join(unread[:_MAX_LISTED_FILES])
            if len(unread) > _MAX_LISTED_FILES:
                listing += f" and {len(unread) - _MAX_LISTED_FILES} more"
            found.append(f"Not read: {listing}. `seq2seq prepare` says why.")
        return found

    def _two_files(self, paths: Sequence[str | PathLike[str]]) -> Candidate:
        if len(paths) != 2 or not all(isinstance(path, str | PathLike) for path in paths):
            raise DataError(
                f"{list(map(str, paths))} is not [source_file,target_file]. "
                "Further training corpora go in data.extra."
            )
        files = (single_file(paths[0]), single_file(paths[1]))
        for file in files:
            if file.is_pipe:
                raise DataError(f"{file} is a pipe, which cannot be read twice. Name a file.")
        tables = [file for file in files if aligned.holds_pairs(file, self.decoder)]
        if len(tables) == 2 or any(map(names.has_pair_suffix, tables)):
            raise DataError(
                f"{tables[0]} is a table or a file of pairs, so it cannot be one side of "
                f"[{files[0]},{files[1]}], which means [source_file,target_file]. To use both, "
                "name one in data.train and the other in data.extra, or name a folder of them."
            )
        return Candidate(files, folders.tags_of(files, self.wanted))

    def _decide_all(
        self, candidates: list[Candidate], problems: list[tuple[Candidate, DataError]]
    ) -> list[Bitext]:
        """Return a bitext for each table of the `candidates`. Add skipped ones to `problems`."""

        @contextmanager
        def skipping(candidate: Candidate, name: object) -> Iterator[None]:
            try:
                yield
            except DataError as error:
                is_corpus = len(candidate.files) == 2 or names.has_corpus_suffix(candidate.files[0])
                is_damaged = is_corpus and not isinstance(error, NotParallelError)
                # If the files are in several languages and the settings name none, the user must
                # choose. Otherwise the first file would decide.
                if is_damaged or (
                    isinstance(error, OtherLanguagesError) and not self._had_languages
                ):
                    raise
                problems.append((candidate, error))
                self.unread[str(name)] = str(error)

        tables = []
        for candidate in candidates:
            with skipping(candidate, candidate):
                tables += [(table, candidate) for table in candidate.tables(self.decoder)]
        named = folders.named_languages([table for table, _ in tables], self.wanted)
        found = []
        for (table, candidate), tags in zip(tables, named, strict=True):
            with skipping(candidate, table):
                found.append(self._decide(table, candidate, tags))
        read = {bitext.table.files for bitext in found}
        for candidate, error in problems:
            is_wanted = not isinstance(error, OtherLanguagesError)
            if candidate.is_essential and is_wanted and candidate.files not in read:
                raise error
        return found

    def _decide(self, table: Table, candidate: Candidate, named: Tags) -> Bitext:
        bitext = decide(table, self.wanted, candidate.tags or named)
        is_swapped = bitext.columns[0] > bitext.columns[1] and bitext.evidence in (TEXT, NAME)
        if is_swapped and candidate.tags:  # the settings gave the order of these two files
            if not self.wanted.checks_languages:
                return Bitext(table, (0, 1), POSITION)
            raise DataError(
                f"{table} are the wrong way round for {self.wanted}, judging by "
                f"{bitext.evidence.replace('its', 'their')}. Swap the files or the languages, "
                f"or check data.reverse. {OVERRIDE_HINT}"
            )
        if is_swapped:
            self.notes.append(f"{table} was read from right to left, judging by {bitext.evidence}.")
        return bitext

    def _without_parts(self, bitexts: list[Bitext], split: str) -> list[Bitext]:
        """Leave out each bitext whose pairs are in another one, so that no set is counted twice."""
        stems = [folders.plain_stem(bitext.table, self.wanted) for bitext in bitexts]

        @lru_cache(2 if split == "train" else None)
        def keys(index: int) -> set[int]:
            rows = bitexts[index].rows(Counter(), skip_malformed=True)
            return {hash((letters_only(row.source), letters_only(row.target))) for row in rows}

        def contains(whole: int, part: int) -> bool:
            # Training sets are large, and are compared only if one name extends the other.
            if whole == part or (split == "train" and not stems[part].startswith(stems[whole])):
                return False
            return len(keys(whole) & keys(part)) >= _MIN_CONTAINED_SHARE * len(keys(part))

        kept = list(range(len(bitexts)))
        for part in sorted(kept, key=lambda index: (len(stems[index]), index), reverse=True):
            if (
                whole := next((other for other in kept if contains(other, part)), None)
            ) is not None:
                kept.remove(part)
                self.unread[str(bitexts[part])] = f"Its pairs are in {bitexts[whole]} too."
        self._read.update(str(bitexts[index]) for index in kept)
        return [bitexts[index] for index in kept]


def _without_named(files: list[File], locations: Sequence[Any]) -> list[File]:
    """Leave out the `files` that `locations` name in full or by prefix, unless none would stay."""
    groups = [entry if isinstance(entry, list) else [entry] for entry in locations if entry]
    named = {expanded(path).absolute() for paths in groups for path in paths}

    def is_named(file: File) -> bool:
        path = Path(str(file)).absolute()
        without_suffixes = path.with_name(PurePath(path.name[: len(file.name)]).stem)
        return path in named or (without_suffixes in named and not without_suffixes.exists())

    return [file for file in files if not is_named(file)] or files
