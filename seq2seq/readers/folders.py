"""Grouping the files of a folder by their names, into aligned pairs of files and into splits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import names
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, is_documentation
from seq2seq.readers.formats import aligned, tables_in
from seq2seq.readers.names import Label
from seq2seq.readers.tables import Table
from seq2seq.readers.wanted import Tags, Wanted
from seq2seq.text import languages

DOCUMENTATION = "It is a README, a licence or the like."


@dataclass(frozen=True)
class Candidate:
    """A file that may hold pairs, or two aligned files."""

    files: tuple[File, ...]
    # The languages in the names of two files, if the settings decided the order of those files.
    tags: tuple[str | None, str | None] | None = None
    # Whether its name shows that it is part of the corpus, so that it must not be skipped.
    is_essential: bool = False
    problem: DataError | None = None  # an error that is raised only if the candidate is read

    def __str__(self) -> str:
        return " and ".join(map(str, self.files))

    def tables(self, decoder: Decoder) -> list[Table]:
        """Return the tables in the file, or the one table that two aligned files make."""
        if self.problem:
            raise self.problem
        if len(self.files) == 2:
            return [aligned.table(self.files[0], self.files[1], decoder)]
        return tables_in(self.files[0], decoder)


Splits = dict[str | None, list[Candidate]]


def group_by_split(
    files: list[File], root: Path, wanted: Wanted, decoder: Decoder, unread: dict[str, str]
) -> Splits:
    """Group the `files` below `root` by split, with those of no named split under None.

    Each file that is not part of the corpus is added to `unread`, with the reason.
    """
    for file in files:
        if is_documentation(file):
            unread[str(file)] = DOCUMENTATION
        elif names.is_tool_file(file):
            unread[str(file)] = "It is not a corpus, judging by its name."
    files = [file for file in files if str(file) not in unread]
    candidates, alternatives = _find_aligned(files, root, wanted, decoder)
    for file in alternatives:
        unread[str(file)] = "It is in another language, or is another version of a side."
    used = alternatives.union(*(candidate.files for candidate in candidates))
    candidates += [
        _single_file_candidate(file, wanted, decoder) for file in files if file not in used
    ]
    # An archive that holds only one set is treated like a single file, whatever the set is named.
    if len(candidates) == 1 and not root.is_dir():
        return {None: candidates}
    paths = [_relative_path(root, candidate.files[0]) for candidate in candidates]
    words = [names.split_word(path, wanted.known) for path in paths]
    stems = {names.other_words(names.stem(PurePath(path).name), wanted.known) for path in paths}
    certain_words = [
        word if word and _names_a_split(word, words, stems) else None for word in words
    ]
    named = {word.split for word in certain_words if word}
    splits: Splits = defaultdict(list)
    for candidate, word, certain_word in zip(candidates, words, certain_words, strict=True):
        if certain_word:
            splits[certain_word.split].append(_mark_if_essential(candidate, certain_word, wanted))
        elif word is None or word.split == "train" or not named:
            splits[None].append(candidate)
        elif not word.is_first:
            splits[None].append(_mark_if_ambiguous(candidate, word))
        elif word.split in named:
            unread[str(candidate)] = f"Another file is named as the {word.split} set."
        else:
            splits[word.split].append(candidate)
    return dict(splits)


def _single_file_candidate(file: File, wanted: Wanted, decoder: Decoder) -> Candidate:
    tag = names.last_language(file.name, wanted.known)
    if tag and not names.has_pair_suffix(file) and not aligned.holds_pairs(file, decoder):
        problem = NotParallelError(
            f"{file} is in one language, and no other file completes it for {wanted}. Check those, "
            "or name the files of each set, as in data.test=[source_file,target_file]."
        )
        return Candidate((file,), problem=problem)
    return Candidate((file,))


def _names_a_split(
    word: names.SplitWord, words: list[names.SplitWord | None], stems: set[str]
) -> bool:
    """Return whether `word` certainly names a split, given the `words` and `stems` of all files.

    It does if it is a whole stem, or if it is the only word in which two names differ.
    """
    has_sibling = any(
        other and other.rest == word.rest and other.split != word.split for other in words
    )
    return word.is_whole or has_sibling or word.rest in stems


def _mark_if_essential(candidate: Candidate, word: names.SplitWord, wanted: Wanted) -> Candidate:
    """Mark a file such as `train.tsv` or `train.en.001`, which must never be skipped."""
    file = candidate.files[0]
    tags = [label.tag for label in names.labels(file.name, wanted.known) if label.tag]
    is_other = bool(tags) and not any(wanted.orders([tag, None]) for tag in tags)
    if len(candidate.files) == 2 or word.rest or is_other:
        return candidate
    if not names.split_word(file.name, wanted.known):  # only its folder is named for the split
        return candidate
    return replace(candidate, is_essential=True)


def _mark_if_ambiguous(candidate: Candidate, word: names.SplitWord) -> Candidate:
    """Attach an error to a `candidate` whose name could be that of a split or of a topic.

    Beside `train.tsv`, `test_2016_flickr` is the test set, but `blood-test.tsv` may not be.
    """
    if candidate.problem or not (
        len(candidate.files) == 2 or names.has_corpus_suffix(candidate.files[0])
    ):
        return candidate
    problem = DataError(
        f"{candidate} may be the {word.split} set, or more training data. Name it in "
        f"data.{word.split} or in data.extra."
    )
    return replace(candidate, problem=problem)


def by_prefix(files: list[File], path: Path, wanted: Wanted, decoder: Decoder) -> list[Candidate]:
    """Return the aligned files among `files` whose names add only a language to `path`."""
    matching = [
        file
        for file in files
        if not names.other_words(names.stem(file.name)[len(path.name) :], wanted.known)
        and not file.name[len(path.name) :][:1].isalnum()
    ]
    candidates, _ = _find_aligned(matching, path.parent, wanted, decoder)
    # The prefix `train` means `train.en` and `train.fr` if they exist, and otherwise their shards.
    unsharded = [c for c in candidates if not re.search(r"\d", c.files[0].name[len(path.name) :])]
    if candidates:
        return unsharded or candidates
    source, target = wanted.codes
    listing = f" (there is {', '.join(file.name for file in files[:6])})" if files else ""
    raise NotParallelError(
        f"{path} does not exist, nor do both {path.name}.{source or '<source>'} and "
        f"{path.name}.{target or '<target>'}{listing}. Check the path, data.source and data.target."
    )


def tags_of(files: tuple[File, File], wanted: Wanted) -> tuple[str | None, str | None]:
    """Return the languages in the names of two `files` that were given as aligned."""
    for first in names.labels(str(files[0]), wanted.known):
        for second in names.labels(str(files[1]), wanted.known):
            if first.rest == second.rest and first.tag != second.tag:
                return first.tag, second.tag
    tags = [names.last_language(file.name, wanted.known) for file in files]
    source, target = (
        tag if tag and tags[0] != tags[1] and names.is_surely_language(file.name, tag) else None
        for file, tag in zip(files, tags, strict=True)
    )
    return source, target


def named_languages(tables: list[Table], wanted: Wanted) -> list[Tags]:
    """Return the languages in the name of each table's sheet or file, or else of its folder.

    A name with only one language does not say which side that is. It is reported only if it is not
    a wanted language, so that the table can be skipped. Since such a word may also be a topic, it
    must certainly be a language, or another of the `tables` must be named for a wanted one.
    """
    found = [_languages_in_name(table, wanted.known, wanted.all_codes) for table in tables]
    single_tags = {tags[0] for tags, _ in found if len(tags) == 1}
    has_wanted = any(wanted.orders([tag, None]) for tag in single_tags)
    are_languages = all(len(tags) == 1 for tags, _ in found) or any(sure for _, sure in found)
    if len(single_tags) > 1 and are_languages and len(wanted.named) < 2:
        listing = " and ".join(sorted(single_tags))
        raise DataError(
            f"{tables[0]} and the tables beside it are named for {listing}. "
            "Choose among them with data.source and data.target."
        )
    named: list[Tags] = []
    for tags, is_sure in found:
        is_other = len(tags) == 1 and not wanted.orders([tags[0], None])
        is_reported = is_other and (is_sure or has_wanted)
        named.append(tags if len(tags) == 2 else (None, tags[0] if is_reported else None))
    return named


def _languages_in_name(
    table: Table, wanted: list[str], all_codes: Sequence[str]
) -> tuple[tuple[str, ...], bool]:
    """Return up to two languages in the table's name, and whether a single one is certain."""
    if table.tags and any(table.tags):
        return (), False
    file = table.files[0]
    for name in (table.part.removeprefix("sheet ").lower(), file.name):
        if pair := names.language_pair(name, wanted):
            return pair, False
        if len(table.files) == 1 and (tag := names.last_language(name, wanted)):
            return (tag,), names.is_surely_language(name, tag)
    folder = PurePath(str(file)).parent.name.lower()
    if len(table.files) == 1 and any(languages.same(folder, code) for code in all_codes):
        return (folder,), True  # with several directions, each may have a folder
    pair = None if names.other_words(folder, wanted) else names.language_pair(folder, wanted)
    return pair or (), False


def plain_stem(table: Table, wanted: Wanted) -> str:
    """Return the folder of `table` and its name, without languages and with plain separators."""
    file = table.files[0]
    name = names.without_languages(names.stem(file.name), wanted.known)
    return f"{PurePath(str(file)).parent}/{re.sub('[ ._-]+', ' ', name + ' ')}"


def _relative_path(root: Path, file: File) -> str:
    return PurePath(str(file)).relative_to(root).as_posix()


def _find_aligned(
    files: list[File], root: Path, wanted: Wanted, decoder: Decoder
) -> tuple[list[Candidate], set[File]]:
    """Pair the files whose names differ only in a language or a role.

    Also return the other files of their groups, such as the same text in a third language.
    """
    groups: dict[str, dict[File, Label]] = defaultdict(dict)
    for file in files:
        for label in names.labels(_relative_path(root, file), wanted.known):
            groups[label.rest][file] = label
    pairs = []
    used: set[File] = set()
    # The most specific groups come first: a language is better evidence than a role, and
    # `news-fr-*` is better than `news-*`.
    for rest in sorted(groups, key=lambda rest: (-len(rest), rest)):
        group = {file: label for file, label in groups[rest].items() if file not in used}
        if len(group) > 1 and (pair := _pair_in(group, wanted, decoder)):
            pairs.append(pair)
            used.update(group)
    if wanted.all_codes:
        left = ({f: label for f, label in g.items() if f not in used} for g in groups.values())
        used = used.union(*(group for group in left if _are_of_other_direction(group, decoder)))
    pairs.sort(key=lambda pair: files.index(pair.files[0]))
    return pairs, used - {file for pair in pairs for file in pair.files}


def _are_sides(files: Iterable[File], decoder: Decoder) -> bool:
    """Return whether each of `files` holds the text of one language, and not pairs."""
    doubtful = (f for f in files if names.has_corpus_suffix(f) or f.name.endswith(".xml"))
    return not any(aligned.holds_pairs(file, decoder) for file in doubtful)


def _are_of_other_direction(group: dict[File, Label], decoder: Decoder) -> bool:
    """Return whether a `group` that lacks the wanted pair has the sides of some other pair."""
    tags = {label.tag for label in group.values() if label.tag}
    return len(tags) > 1 and _are_sides(group, decoder)


def _pair_in(group: dict[File, Label], wanted: Wanted, decoder: Decoder) -> Candidate | None:
    """Choose the source and the target among a `group` of files, by language or else by role."""
    tags = list(dict.fromkeys(label.tag for label in group.values() if label.tag))
    matching = wanted.matching(tags)
    chosen = []
    for side, code in enumerate(wanted.codes):
        role = code if code in languages.UNNAMED else languages.UNNAMED[side]
        files = [file for file, label in group.items() if label.role == role]
        if tags and len(wanted.named) == 2:
            files = [
                file for file in (*files, *group) if matching and group[file].tag in matching[side]
            ]
        chosen.append(files)
    if all(chosen) and _are_sides(chosen[0] + chosen[1], decoder):
        for side, side_tags in enumerate(matching or ()):
            tag = wanted.closest(side, side_tags, chosen[side][0].path.parent)
            chosen[side] = [file for file in chosen[side] if group[file].tag == tag]
        source, target = chosen[0][0], chosen[1][0]
        named = (group[source].tag, group[target].tag)
        return Candidate((source, target), named if all(named) else None, is_essential=True)
    if len(wanted.named) < 2 and len(tags) > 1 and _are_sides(group, decoder):
        raise DataError(
            f"{' and '.join(map(str, list(group)[:2]))} look like aligned files. "
            "Say which way to translate with data.source and data.target."
        )
    return None
