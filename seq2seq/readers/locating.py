"""From what the user named (a file, prefix, folder, archive or two files) to the files to read."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import names
from seq2seq.readers.files import File, members, reading_file
from seq2seq.readers.formats import detection
from seq2seq.readers.rows import Reading
from seq2seq.storage import expanded
from seq2seq.text import languages

Location = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Bitext = tuple[File, ...]  # one file of pairs, or two aligned files


def locate(location: Location, reading: Reading, split: str = "train") -> list[Bitext]:
    """Find the bitexts at a location.

    Args:
        location: A file, a prefix of two files, a folder, an archive, or two aligned files.
        reading: The languages that are wanted. It also collects warnings.
        split: Which files to take from a folder or archive that has named splits.
    """
    if not isinstance(location, str | os.PathLike):
        return [_two_files(location, reading)]
    splits = locate_splits(location, reading)
    return splits.get(split) or next(iter(splits.values()))


def locate_splits(location: str | os.PathLike[str], reading: Reading) -> dict[str, list[Bitext]]:
    """Find the bitexts at a path, by the split that they are named for, or else under `train`.

    Args:
        location: A file, a prefix of two files, a folder or an archive.
        reading: The languages that are wanted. It also collects warnings.
    """
    path = expanded(location)
    with reading_file(path):
        files = _files_at(path)
    if len(files) == 1 and (files[0].path == path or str(files[0]) == str(path)):
        return {"train": [(files[0],)]}
    if not files or not (path.exists() or files[0].member):
        return {"train": [_by_prefix(path, files, reading)]}
    found = defaultdict(list)
    for bitext in _bitexts(files, path, reading):
        found[names.split_of(bitext[0], path)].append(bitext)
    splits = {split: found[split] for split in names.SPLITS if split in found}
    for split in list(splits):
        if len(splits) > 1 and _is_only_stray_files(splits[split], split, reading):
            del splits[split]
    return splits


def separate(location: Any, reading: Reading) -> list[Any]:
    """Return the corpora that `location` lists. Two files of one side each are one corpus.

    Args:
        location: A `Location`, or a list of them.
        reading: Gives the encoding.
    """
    if not isinstance(location, list):
        return [location]

    def is_one_side(path: Any) -> bool:
        files = _files_at(expanded(path)) if isinstance(path, str) else []
        is_file = len(files) == 1 and not expanded(path).is_dir()
        return is_file and not detection.has_both_sides(files[0], reading)

    return [location] if len(location) == 2 and any(map(is_one_side, location)) else location


def single_file(location: str | os.PathLike[str]) -> File:
    """Return the one file at `location`, which may be a pipe or lie inside an archive."""
    path = expanded(location)
    if File(path).is_pipe:
        return File(path)
    files = [file for file in _files_at(path) if not (file.member and names.is_paperwork(file))]
    if len(files) != 1 or path.is_dir() or not (path.exists() or str(files[0]) == str(path)):
        problem = "is not a single file" if path.exists() else "does not exist"
        raise DataError(f"{path} {problem}. Name one file of text, with a sentence on each line.")
    return files[0]


def _two_files(paths: Sequence[str | os.PathLike[str]], reading: Reading) -> Bitext:
    if len(paths) != 2 or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise DataError(
            f"{list(map(str, paths))} is not [source_file,target_file]. "
            "Further training corpora go in data.extra."
        )
    files = (single_file(paths[0]), single_file(paths[1]))
    tables = [file for file in files if detection.has_both_sides(file, reading)]
    if len(tables) == 2 or any(map(names.promises_pairs, tables)):
        raise DataError(
            f"{tables[0]} is a table or a file of pairs, so it cannot be one side of "
            f"[{files[0]},{files[1]}], which means [source_file,target_file]. To use both, name "
            "one in data.train and the other in data.extra, or name a folder that holds them."
        )
    return files


def _files_at(path: Path) -> list[File]:
    """List the files that `path` is, holds, or is a prefix of. It may lead into an archive."""
    if path.is_file() or path.is_dir():
        inside = members(path)
        if inside == []:
            raise DataError(f"{path} holds no files. Name a file of sentence pairs.")
        return inside or [File(path)]
    if path.exists():
        raise DataError(f"{path} is a pipe or device, which cannot be read twice. Name a file.")
    if archive := next((parent for parent in path.parents if parent.is_file()), None):
        name = path.relative_to(archive).as_posix()
        pattern = re.compile(re.escape(name) + "($|[./]|-(src|ref)[.])")
        return [file for file in members(archive) or [] if pattern.match(file.member or "")]
    siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    return [File(item) for item in siblings if item.is_file() and item.name.startswith(path.name)]


def _by_prefix(path: Path, files: list[File], reading: Reading) -> Bitext:
    sides = {file: names.side_of(file, reading) for file in files}
    named = [file for file, side in sides.items() if side and side.stem == path.name.lower()]
    pairs = _aligned(named, reading)
    if len(pairs) == 1:
        return pairs[0]
    found = f" (there is {', '.join(file.name for file in files[:6])})" if files else ""
    raise DataError(
        f"{path} does not exist, nor do both {path.name}.{reading.source or '<source>'} and "
        f"{path.name}.{reading.target or '<target>'}{found}. "
        "Check the path, data.source and data.target."
    )


def _bitexts(files: list[File], path: Path, reading: Reading) -> list[Bitext]:
    files = [file for file in files if not names.is_paperwork(file)]
    bitexts = _aligned(files, reading)
    paired = {file for bitext in bitexts for file in bitext}
    vocabularies = [bitext for bitext in bitexts if names.is_vocabulary(bitext[0])]
    if len(vocabularies) < len(bitexts):
        for source, target in vocabularies:
            reading.note(
                f"Not read: {source} and {target} are vocabularies, judging by their names."
            )
            bitexts.remove((source, target))
    for file in files:
        if file in paired:
            continue
        if names.is_for_other_languages(file, reading):
            reading.note(f"Not read: {file} is named for another language.")
        else:
            bitexts.append((file,))
    if not bitexts:
        raise DataError(
            f"{path} holds nothing in {reading.source} and {reading.target}. "
            "Check data.source and data.target, or name a file in it."
        )
    return bitexts


def _aligned(files: list[File], reading: Reading) -> list[Bitext]:
    """Pair the files whose names differ only in a final language tag."""
    groups: dict[tuple[PurePath, str], dict[File, names.Side]] = defaultdict(dict)
    for file in files:
        side = names.side_of(file, reading)
        if side and not _is_catalogue(file, reading):
            groups[PurePath(str(file)).parent, side.stem][file] = side
    pairs: list[Bitext] = []
    for group in groups.values():
        if len(group) > 1 and (pair := _pair_in(group, reading)):
            pairs.append(pair)
    return pairs


def _is_catalogue(file: File, reading: Reading) -> bool:
    """Tell a compiled gettext catalogue from text in Moldavian, whose old code is also `mo`."""
    return file.name.endswith(".mo") and "mo" not in reading.wanted


def _pair_in(group: dict[File, names.Side], reading: Reading) -> Bitext | None:
    if not (reading.source and reading.target):
        first, second = list(group)[:2]
        raise DataError(
            f"{first} and {second} look like aligned files. "
            "Say which way to translate with data.source and data.target."
        )
    sources = _files_in(group, reading.source, reading.target, "src")
    targets = _files_in(group, reading.target, reading.source, "ref")
    if not sources or not targets or sources[0] == targets[0]:
        return None
    for code, files in ((reading.source, sources), (reading.target, targets)):
        if len({group[file].tag for file in files}) > 1:
            raise reading.ambiguous(code, [file.name for file in files], files[0].path.parent)
        reading.record_tag(code, group[files[0]].tag, files[0])
    return sources[0], targets[0]


def _files_in(group: dict[File, names.Side], code: str, other_code: str, role: str) -> list[File]:
    """List the files in the language `code`, beginning with any that are named for `role`."""
    tags = [side.tag for side in group.values() if not languages.same(side.tag, other_code)]
    closest = languages.closest(tags, code)
    files = [file for file, side in group.items() if side.tag in closest]
    return sorted(files, key=lambda file: group[file].role != role)


def _is_only_stray_files(bitexts: list[Bitext], split: str, reading: Reading) -> bool:
    """Tell whether a split has only files such as `test.log`, and if so warn about them."""
    problems = []
    for file, *other_side in bitexts:
        if other_side or _is_meant_as_corpus(file, split, reading):
            return False
        trial = Reading(
            reading.source, reading.target, reading.columns, reading.encoding, skip_malformed=True
        )
        try:
            next(detection.rows_among_others(file, trial), None)
        except NotParallelError as problem:
            problems.append(problem)
        else:
            return False
    for reason in problems:
        reading.note(f"Not read: {reason}")
    return True


def _is_meant_as_corpus(file: File, split: str, reading: Reading) -> bool:
    """Tell whether a file without pairs is a mistake, rather than a reason to drop its split."""
    if names.promises_pairs(file) or names.side_of(file, reading):
        return True
    if split == "train":  # without this split, the dev or test set would be trained on
        return names.may_be_corpus(file) or not PurePath(file.name).suffix
    return bool(re.fullmatch(rf"({names.SPLITS[split]})(\.txt|\.json)?", file.name))
