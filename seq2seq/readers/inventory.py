"""The one step that decides what each file is: its role, its languages and its columns.

Every command that reads pairs begins here. `folders.py` sorts the files of a folder by their
names, and `sides.py` decides each table.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import folders, names
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, files_at, single_file
from seq2seq.readers.folders import Candidate
from seq2seq.readers.formats import aligned, tables_in
from seq2seq.readers.rows import Bitext, Row
from seq2seq.readers.sides import NAME, POSITION, TEXT, decide
from seq2seq.readers.tables import Table
from seq2seq.readers.wanted import OVERRIDE, SETTINGS, OtherLanguagesError, Tags, Wanted
from seq2seq.storage import expanded
from seq2seq.text.identification import Language, Text, clearly_better
from seq2seq.text.words import letters_only

Location = str | PathLike[str] | Sequence[str | PathLike[str]]

_OTHER_SPLIT = "It is of a split that is not taken from there."
_MOST_LISTED = 10  # file names in one warning
_SAME_SET = 0.98  # the share of its pairs that a part, or another version, has in common with a set


@dataclass
class Inventory:
    """The files that some settings name, and what has been decided about each."""

    wanted: Wanted
    encoding: str | None = None
    unread: dict[str, str] = field(default_factory=dict)  # why each file or sheet is not read
    notes: list[str] = field(default_factory=list)  # what else the user should know

    def __post_init__(self) -> None:
        self.decoder = Decoder(self.encoding, self.notes.append)
        self._read: set[str] = set()
        self._had_languages = len(self.wanted.named) == 2

    def find(self, location: Location, split: str | None = None) -> list[Bitext]:
        """Return the bitexts at a file, a prefix, a folder, an archive or two aligned files.

        Of a folder with named splits it takes `split`, which must be there. None means the
        training set, or else the only set that there is.
        """
        splits = self.splits(location)
        if split is None:
            split = (next(iter(splits)) if len(splits) == 1 else None) or "train"
        if list(splits) == [None]:
            splits = {split: splits[None]}
        found = self.take(location, splits, split)
        self.leave(splits)
        return found

    def splits(self, location: Location, others: Sequence[Any] = ()) -> folders.Splits:
        """Sort the files at `location` by the split that they are named for, or under None.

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
            files = _without(files, others)
            return folders.sort(files, path, self.wanted, self.decoder, self.unread)
        return {None: folders.by_prefix(files, path, self.wanted, self.decoder)}

    def take(
        self, location: Location, splits: folders.Splits, split: str, required: bool = True
    ) -> list[Bitext]:
        """Decide the files of one `split` among the `splits` of `location`, and remove them there.

        If they hold no pairs, that is an error where the split is `required`.
        """
        candidates = splits.pop(split, []) + (splits.pop(None, []) if split == "train" else [])
        found: list[Bitext] = []
        problems: list[DataError] = []
        has_languages = any(self._ends_in_wanted(own.files[0].name) for own in candidates)
        for candidate in candidates:
            try:
                found += self._bitexts(candidate, has_languages)
            except DataError as error:
                if self._is_fatal(error, candidate):
                    raise
                problems.append(error)
                self.unread[str(candidate)] = str(error)
        if found or not required:
            found = self._without_parts(found, split)
            self._read.update(map(str, found))
            self.notes += [
                f"{own} was read from right to left, judging by {own.evidence}."
                for own in found
                if own.columns[0] > own.columns[1] and own.evidence in (TEXT, NAME)
            ]
            return found
        if problems:
            raise max(problems, key=lambda problem: isinstance(problem, OtherLanguagesError))
        others = ", ".join(str(own[0]) for own in splits.values() if own) or "nothing to read"
        raise DataError(
            f"{location} has no {split} set, only {others}. Name the file that you mean with "
            f"data.{split}, and check data.source and data.target."
        )

    def leave(self, splits: folders.Splits) -> None:
        """Record that the files still in `splits` are not read."""
        self.unread |= {str(own): _OTHER_SPLIT for group in splits.values() for own in group}

    def unread_files(self) -> dict[str, str]:
        """Return why each file or sheet is not read, unless another setting had it read."""
        return {name: why for name, why in self.unread.items() if name not in self._read}

    def check_side(self, file: File, lines: list[str], side: int) -> None:
        """Refuse `lines` of a `file` of one language, unless that can be the language of `side`."""
        text = Text(lines)
        own, other = self.wanted.language(side), self.wanted.language(1 - side)
        tag = names.last_language(file.name, self.wanted.named)
        objection = text.objection(own)
        if not objection and other.common and clearly_better(text.fit(other), text.fit(own)):
            objection = "its words are those of the other side"
        is_named = tag and (names.is_surely_language(file.name, tag) or tag == other.code)
        if is_named and not self.wanted.fits(tag, side) and not text.objection(Language(tag)):
            objection = f"it is named for {tag}"
        if objection and self.wanted.checks_languages:
            raise DataError(
                f"{file} should be in {own.code or 'the target language'}, but {objection}. "
                f"Name another file, or check {SETTINGS[side]} and data.reverse. {OVERRIDE}"
            )

    def warnings(self) -> list[str]:
        """Return what was guessed or left out, for the user to check."""
        found = list(dict.fromkeys(self.notes))
        for code, tags in zip(self.wanted.codes, self.wanted.tags_read, strict=True):
            if len(tags) > 1:
                found.append(
                    f"{' and '.join(tags)} were read as {code}. Name one to read it alone."
                )
        expected = (folders.PAPERWORK, _OTHER_SPLIT)
        if unread := [name for name, why in self.unread_files().items() if why not in expected]:
            more = f" and {len(unread) - _MOST_LISTED} more" if len(unread) > _MOST_LISTED else ""
            found.append(
                f"Not read: {', '.join(unread[:_MOST_LISTED])}{more}. `seq2seq prepare` says why."
            )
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
        if len(tables) == 2 or any(map(names.promises_pairs, tables)):
            raise DataError(
                f"{tables[0]} is a table or a file of pairs, so it cannot be one side of "
                f"[{files[0]},{files[1]}], which means [source_file,target_file]. To use both, "
                "name one in data.train and the other in data.extra, or name a folder of them."
            )
        return Candidate(files, folders.tags_of(files, self.wanted), is_ordered=True)

    def _bitexts(self, candidate: Candidate, has_languages: bool) -> list[Bitext]:
        if candidate.problem:
            raise candidate.problem
        if len(candidate.files) == 2:
            table = aligned.table(candidate.files[0], candidate.files[1], self.decoder)
            bitext = decide(table, self.wanted, candidate.tags)
            if candidate.is_ordered and bitext.columns != (0, 1):
                if not self.wanted.checks_languages:
                    return [Bitext(table, (0, 1), POSITION)]
                raise DataError(
                    f"{table} are the wrong way round for {self.wanted}, judging by "
                    f"{bitext.evidence.replace('its', 'their')}. Swap the files or the languages, "
                    f"or check data.reverse. {OVERRIDE}"
                )
            return [bitext]
        tables = tables_in(candidate.files[0], self.decoder)
        has_languages |= any(self._ends_in_wanted(table.part) for table in tables)
        found = []
        problems = {}
        for table in tables:
            try:
                found.append(decide(table, self.wanted, self._named(table, has_languages)))
            except NotParallelError as error:
                if self._is_open_choice(error):
                    raise
                problems[str(table)] = error
        if not found:
            raise next(iter(problems.values()))
        self.unread |= {name: str(error) for name, error in problems.items()}
        return found

    def _named(self, table: Table, has_languages: bool) -> Tags:
        """Return the languages in the name of a table's sheet, or file, or else of its folder.

        One language alone may be either side. It counts only if it is not wanted, and is surely
        a language, or other tables there are named for languages too.
        """
        wanted = self.wanted.named
        file = table.files[0]
        for name in (table.part.removeprefix("sheet ").lower(), file.name):
            if pair := names.language_pair(name, wanted):
                return pair
            if tag := names.last_language(name, wanted):
                is_sure = has_languages or names.is_surely_language(name, tag)
                is_other = len(wanted) == 2 and not self._ends_in_wanted(name)
                return None, tag if is_sure and is_other else None
        folder = PurePath(str(file)).parent.name.lower()
        is_only_languages = not names.other_words(folder, wanted)
        return (is_only_languages and names.language_pair(folder, wanted)) or (None, None)

    def _ends_in_wanted(self, name: str) -> bool:
        tag = names.last_language(name, self.wanted.named)
        return bool(tag) and bool(self.wanted.orders([tag, None]))

    def _is_fatal(self, error: DataError, candidate: Candidate) -> bool:
        """Tell whether skipping a file that cannot be read would lose a part of the corpus."""
        if isinstance(error, OtherLanguagesError):
            return len(candidate.files) == 2 or self._is_open_choice(error)
        if isinstance(error, NotParallelError):
            return candidate.is_essential
        return len(candidate.files) == 2 or names.may_be_corpus(candidate.files[0])

    def _is_open_choice(self, error: DataError) -> bool:
        """Among several languages, only the user can choose. The first file must not."""
        return isinstance(error, OtherLanguagesError) and not self._had_languages

    def _without_parts(self, bitexts: list[Bitext], split: str) -> list[Bitext]:
        """Leave out each bitext that another holds already, so that a set counts once."""
        keys: dict[int, set[int]] = {}
        stems = [folders.plain_stem(bitext.table, self.wanted) for bitext in bitexts]

        def holds(whole: int, part: int) -> bool:
            # Training sets are large, and are compared only if their names are related.
            related = stems[whole].startswith(stems[part]) or stems[part].startswith(stems[whole])
            if split == "train" and not related:
                return False
            for index in {whole, part} - keys.keys():
                keys[index] = set(map(_key, bitexts[index].rows(Counter(), skip_malformed=True)))
            return len(keys[whole] & keys[part]) >= _SAME_SET * len(keys[part]) > 0

        kept = list(range(len(bitexts)))
        for part in sorted(kept, key=lambda index: (len(stems[index]), index), reverse=True):
            whole = next((other for other in kept if other != part and holds(other, part)), None)
            if whole is not None:
                kept.remove(part)
                self.unread[str(bitexts[part])] = f"Its pairs are in {bitexts[whole]} too."
        return [bitexts[index] for index in kept]


def _without(files: list[File], locations: Sequence[Any]) -> list[File]:
    """Leave out the files that `locations` name, also by a prefix, unless those are all."""
    paths = [path for own in locations if own for path in (own if isinstance(own, list) else [own])]
    named = {expanded(path).absolute() for path in paths}

    def is_named(file: File) -> bool:
        path = Path(str(file)).absolute()
        without_suffixes = path.with_name(PurePath(path.name[: len(file.name)]).stem)
        return path in named or (without_suffixes in named and not without_suffixes.exists())

    return [file for file in files if not is_named(file)] or files


def _key(row: Row) -> int:
    return hash((letters_only(row.source), letters_only(row.target)))
