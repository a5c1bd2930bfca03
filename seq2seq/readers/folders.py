"""Sorting the files of a folder by their names: which two are aligned, and which split each is."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import names
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, is_paperwork
from seq2seq.readers.formats import aligned
from seq2seq.readers.names import Label
from seq2seq.readers.tables import Table
from seq2seq.readers.wanted import Wanted
from seq2seq.text import languages

PAPERWORK = "It is a README, a licence or the like."


@dataclass(frozen=True)
class Candidate:
    """A file that may hold pairs, or two aligned files."""

    files: tuple[File, ...]
    tags: tuple[str | None, str | None] = (None, None)  # in the names of aligned files
    is_ordered: bool = False  # whether the settings say which of two files is the source
    is_essential: bool = False  # whether its name leaves no doubt that it is part of the corpus
    problem: DataError | None = None  # raised if it comes to be read

    def __str__(self) -> str:
        return " and ".join(map(str, self.files))


Splits = dict[str | None, list[Candidate]]


def sort(
    files: list[File], root: Path, wanted: Wanted, decoder: Decoder, unread: dict[str, str]
) -> Splits:
    """Sort the `files` below `root` by split. Those that are no corpus are put in `unread`."""
    for file in files:
        if is_paperwork(file):
            unread[str(file)] = PAPERWORK
        elif names.is_tooling(file):
            unread[str(file)] = "It is not a corpus, judging by its name."
    files = [file for file in files if str(file) not in unread]
    candidates, alternatives = _aligned(files, root, wanted, decoder)
    for file in alternatives:
        unread[str(file)] = "It is in another language, or is another version of a side."
    paired = {file for candidate in candidates for file in candidate.files}
    candidates += [
        _alone(own, wanted, decoder) for own in files if own not in paired | alternatives
    ]
    if len(candidates) == 1 and not root.is_dir():  # an archive of one set is like one file
        return {None: candidates}
    paths = [_below(root, candidate.files[0]) for candidate in candidates]
    words = [names.split_word(path, wanted.named) for path in paths]
    stems = {names.other_words(names.stem(PurePath(path).name), wanted.named) for path in paths}
    sure = [word if word and _is_sure(word, words, stems) else None for word in words]
    named = {word.split for word in sure if word}
    splits: Splits = defaultdict(list)
    for candidate, word, sure_word in zip(candidates, words, sure, strict=True):
        if sure_word:
            splits[sure_word.split].append(_as_member(candidate, sure_word, wanted))
        elif word is None or word.split == "train" or "train" not in named:
            splits[None].append(candidate)
        elif word.split in named:
            unread[str(candidate)] = f"Another file is named as the {word.split} set."
        else:
            splits[word.split].append(_as_doubtful(candidate, word))
    return dict(splits)


def _alone(file: File, wanted: Wanted, decoder: Decoder) -> Candidate:
    tag = names.last_language(file.name, wanted.named)
    if tag and not names.promises_pairs(file) and not aligned.holds_pairs(file, decoder):
        problem = NotParallelError(
            f"{file} is in one language, and no other file completes it for {wanted}. Check those, "
            "or name two aligned files as [source_file,target_file]."
        )
        return Candidate((file,), problem=problem)
    return Candidate((file,))


def _is_sure(word: names.SplitWord, words: list[names.SplitWord | None], stems: set[str]) -> bool:
    """A split is named by a whole stem, or by the one word in which two names differ."""
    has_sibling = any(own and own.rest == word.rest and own.split != word.split for own in words)
    return word.is_whole or has_sibling or word.rest in stems


def _as_member(candidate: Candidate, word: names.SplitWord, wanted: Wanted) -> Candidate:
    """A file such as `train.tsv` or `train.en.001` must not be skipped if it cannot be read."""
    file = candidate.files[0]
    tags = [label.tag for label in names.labels(file.name, wanted.named) if label.tag]
    is_other = bool(tags) and not any(wanted.orders([tag, None]) for tag in tags)
    if len(candidate.files) == 2 or word.rest or is_other:
        return candidate
    if not names.split_word(file.name, wanted.named):  # only its folder is named for the split
        return candidate
    return replace(candidate, is_essential=True)


def _as_doubtful(candidate: Candidate, word: names.SplitWord) -> Candidate:
    """Beside `train.tsv`, `test_2016_flickr` is the test set, but `blood-test.tsv` may not be."""
    if word.is_first or not (len(candidate.files) == 2 or names.promises_pairs(candidate.files[0])):
        return candidate
    problem = DataError(
        f"{candidate} may be the {word.split} set, or more training data. Name it in "
        f"data.{word.split} or in data.extra."
    )
    return replace(candidate, problem=problem)


def by_prefix(files: list[File], path: Path, wanted: Wanted, decoder: Decoder) -> list[Candidate]:
    """Return the aligned files among `files` whose names add only a language to `path`."""
    own = [
        file
        for file in files
        if not names.other_words(names.stem(file.name)[len(path.name) :], wanted.named)
        and not file.name[len(path.name) :][:1].isalnum()
    ]
    candidates, _ = _aligned(own, path.parent, wanted, decoder)
    # `train` is `train.en` and `train.fr` if there are such, and otherwise their shards.
    shortest = min((len(own.files[0].name) for own in candidates), default=0)
    if found := [own for own in candidates if len(own.files[0].name) == shortest]:
        return found if found[0].files[0].name[-1].isalpha() else candidates
    source, target = wanted.codes
    listing = f" (there is {', '.join(file.name for file in files[:6])})" if files else ""
    raise DataError(
        f"{path} does not exist, nor do both {path.name}.{source or '<source>'} and "
        f"{path.name}.{target or '<target>'}{listing}. Check the path, data.source and data.target."
    )


def tags_of(files: tuple[File, File], wanted: Wanted) -> tuple[str | None, str | None]:
    """Return the languages in the names of two `files` that were given as aligned."""
    for first in names.labels(str(files[0]), wanted.named):
        for second in names.labels(str(files[1]), wanted.named):
            if first.rest == second.rest and first.tag != second.tag:
                return first.tag, second.tag
    tags = [names.last_language(file.name, wanted.named) for file in files]
    source, target = (
        tag if tag and tags[0] != tags[1] and names.is_surely_language(file.name, tag) else None
        for file, tag in zip(files, tags, strict=True)
    )
    return source, target


def plain_stem(table: Table, wanted: Wanted) -> str:
    """Return the folder of `table`, and its name without languages and numbers."""
    file = table.files[0]
    name = names.other_words(names.stem(file.name), wanted.named)
    return f"{PurePath(str(file)).parent}/{name} "


def _below(root: Path, file: File) -> str:
    return PurePath(str(file)).relative_to(root).as_posix()


def _aligned(
    files: list[File], root: Path, wanted: Wanted, decoder: Decoder
) -> tuple[list[Candidate], set[File]]:
    """Pair the files whose names differ only in a label. Return their other siblings too."""
    groups: dict[str, dict[File, Label]] = defaultdict(dict)
    for file in files:
        for label in names.labels(_below(root, file), wanted.named):
            groups[label.rest][file] = label
    pairs = []
    used: set[File] = set()
    # A language says more than a role, and `news-fr-*` more than `news-*`.
    for rest in sorted(groups, key=lambda rest: (-len(rest), rest)):
        group = {file: label for file, label in groups[rest].items() if file not in used}
        if len(group) > 1 and (pair := _pair_in(group, wanted, decoder)):
            pairs.append(pair)
            used.update(group)
    pairs.sort(key=lambda pair: files.index(pair.files[0]))
    return pairs, used - {file for pair in pairs for file in pair.files}


def _pair_in(group: dict[File, Label], wanted: Wanted, decoder: Decoder) -> Candidate | None:
    """Choose the two sides among files: by language if both are set, and by role."""

    def are_sides(files: Iterable[File]) -> bool:
        doubtful = (own for own in files if names.may_be_corpus(own) or own.name.endswith(".xml"))
        return not any(aligned.holds_pairs(file, decoder) for file in doubtful)

    tags = list(dict.fromkeys(label.tag for label in group.values() if label.tag))
    matching = wanted.matching(tags)
    chosen = []
    for side, code in enumerate(wanted.codes):
        role = code if code in languages.UNNAMED else languages.UNNAMED[side]
        files = [file for file, label in group.items() if label.role == role]
        if tags and len(wanted.named) == 2:
            files = [
                own for own in (*files, *group) if matching and group[own].tag in matching[side]
            ]
        chosen.append(files)
    if all(chosen) and are_sides(chosen[0] + chosen[1]):
        for side, own in enumerate(matching or ()):
            tag = wanted.closest(side, own, chosen[side][0].path.parent)
            chosen[side] = [file for file in chosen[side] if group[file].tag == tag]
        source, target = chosen[0][0], chosen[1][0]
        return Candidate((source, target), (group[source].tag, group[target].tag), bool(matching))
    if len(wanted.named) < 2 and len(tags) > 1 and are_sides(group):
        raise DataError(
            f"{' and '.join(map(str, list(group)[:2]))} look like aligned files. "
            "Say which way to translate with data.source and data.target."
        )
    return None
