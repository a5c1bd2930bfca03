"""From what the user named (a file, prefix, folder, zip or two files) to the files to read."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from seq2seq.errors import DataError
from seq2seq.readers.files import File, members, reading_file
from seq2seq.readers.rows import Reading
from seq2seq.storage import expanded
from seq2seq.text import languages

Location = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Bitext = tuple[File, ...]  # one file of pairs, or two aligned files

_SPLITS = {
    "train": r"train(ing)?",
    "dev": r"dev|val|valid|validation|newsdev",
    "test": r"test|testing|tst|newstest|devtest",
}
_PAPERWORK = re.compile(r"(_about|readme|licen[cs]e|copying|citation|sha\d+sums)\b|.*\.(md|ids)$")


def locate(location: Location, reading: Reading, split: str = "train") -> list[Bitext]:
    """The bitexts at `location`. Of a folder or zip with named splits, those of `split`."""
    if not isinstance(location, str | os.PathLike):
        if len(location) != 2 or not all(isinstance(p, str | os.PathLike) for p in location):
            raise DataError(
                f"{list(map(str, location))} is not [source_file,target_file]. "
                "Further training corpora go in data.extra."
            )
        return [(single_file(location[0]), single_file(location[1]))]
    splits = locate_splits(location, reading)
    return splits.get(split) or next(iter(splits.values()))


def locate_splits(location: str | os.PathLike[str], reading: Reading) -> dict[str, list[Bitext]]:
    """The bitexts at a path, by the split that their names tell; `train` if they tell none."""
    path = expanded(location)
    with reading_file(path):
        files = _files_at(path)
    if len(files) == 1 and (files[0].path == path or str(files[0]) == str(path)):
        return {"train": [(files[0],)]}
    if not files or not (path.exists() or files[0].member):
        return {"train": [_by_prefix(path, files, reading)]}
    splits = defaultdict(list)
    for bitext in _bitexts(files, path, reading):
        splits[_split_of(bitext[0], path)].append(bitext)
    return {split: splits[split] for split in _SPLITS if split in splits}


def single_file(location: str | os.PathLike[str]) -> File:
    path = expanded(location)
    if path.exists() and not (path.is_file() or path.is_dir()):
        return File(path)  # a pipe
    files = [file for file in _files_at(path) if not _PAPERWORK.match(file.name) or not file.member]
    if len(files) != 1 or path.is_dir() or not (path.exists() or str(files[0]) == str(path)):
        problem = "is not a single file" if path.exists() else "does not exist"
        raise DataError(f"{path} {problem}. Name one file of text, with a sentence on each line.")
    return files[0]


def _files_at(path: Path) -> list[File]:
    """The files that `path` is, holds, or is a prefix of. It may lead into a zip."""
    if path.is_file() or path.is_dir():
        inside = members(path)
        if inside == []:
            raise DataError(f"{path} holds no files. Name a file of sentence pairs.")
        return inside or [File(path)]
    if path.exists():
        raise DataError(f"{path} is a pipe or device, which cannot be read twice. Name a file.")
    if archive := next((parent for parent in path.parents if parent.is_file()), None):
        name = path.relative_to(archive).as_posix()
        pattern = re.compile(re.escape(name) + "($|[./])")
        return [file for file in members(archive) or [] if pattern.match(file.member or "")]
    siblings = sorted(path.parent.iterdir()) if path.parent.is_dir() else []
    return [File(item) for item in siblings if item.is_file() and item.name.startswith(path.name)]


def _by_prefix(path: Path, files: list[File], reading: Reading) -> Bitext:
    pairs = _aligned([file for file in files if _stem(file, reading) == path.name.lower()], reading)
    if len(pairs) == 1:
        return pairs[0]
    found = f" (there is {', '.join(file.name for file in files[:6])})" if files else ""
    raise DataError(
        f"{path} does not exist, nor do both {path.name}.{reading.source or '<source>'} and "
        f"{path.name}.{reading.target or '<target>'}{found}. "
        "Check the path, data.source and data.target."
    )


def _bitexts(files: list[File], path: Path, reading: Reading) -> list[Bitext]:
    files = [file for file in files if not _PAPERWORK.match(file.name)]
    bitexts = _aligned(files, reading)
    paired = {file for bitext in bitexts for file in bitext}
    for file in files:
        if file not in paired and _in_other_languages(file, reading):
            reading.note(f"Not read: {file} is named for another language.")
        elif file not in paired:
            bitexts.append((file,))
    if not bitexts:
        raise DataError(
            f"{path} holds nothing in {reading.source} and {reading.target}. "
            "Check data.source and data.target, or name a file in it."
        )
    return bitexts


def _aligned(files: list[File], reading: Reading) -> list[Bitext]:
    """Pair the files whose names differ only in a final language code."""
    groups: dict[tuple[str, str], list[tuple[str, File]]] = defaultdict(list)
    for file in files:
        if parts := _stem_and_code(file, reading):
            groups[os.path.dirname(str(file)), parts[0]].append((parts[1], file))  # noqa: PTH120
    pairs: list[Bitext] = []
    for group in (group for group in groups.values() if len(group) > 1):
        if not (reading.source and reading.target):
            raise DataError(
                f"{' and '.join(str(file) for _, file in group[:2])} look like aligned files. "
                "Say which way to translate with data.source and data.target."
            )
        source, target = (_coded(group, code) for code in (reading.source, reading.target))
        if source and target and source != target:
            pairs.append((source, target))
    return pairs


def _coded(group: list[tuple[str, File]], code: str) -> File | None:
    exact = [file for label, file in group if label == code.lower()]
    return next(iter(exact or [f for label, f in group if languages.names(label, code)]), None)


def _stem(file: File, reading: Reading) -> str | None:
    parts = _stem_and_code(file, reading)
    return parts[0] if parts else None


def _stem_and_code(file: File, reading: Reading) -> tuple[str, str] | None:
    """`train.en`, `train_en.txt` and `train.en-us` all have the stem `train`."""
    name = file.name.removesuffix(".txt")
    wanted = [code.lower() for code in (reading.source, reading.target) if code]
    for pattern in (r"(.*)\.([^.]+)", r"(.*)[_-]([^_-]+)", r"()(.+)"):
        if match := re.fullmatch(pattern, name):
            stem, label = match.groups()
            is_code = len(re.split("[-_]", label)[0]) <= 3
            if label in wanted or (is_code and languages.is_major(languages.identify(label))):
                return stem, label
    return None


def _in_other_languages(file: File, reading: Reading) -> bool:
    """Whether a name such as `eng-deu.txt`, `deu.txt` or `train.de` tells of an unwanted one."""
    wanted = {languages.canonical(code) for code in (reading.source, reading.target) if code}
    words = re.search(r"(?:^|[._])([a-z]{2,3})(?:[-_]([a-z]{2,3}))?(\.[a-z]{3,5})?$", file.name)
    named = [languages.identify(word) for word in words.groups()[:2] if word] if words else []
    told = bool(named) and all(map(languages.is_major, named))
    return len(wanted) == 2 and told and not set(named) <= wanted


def _split_of(file: File, root: Path) -> str:
    """What the file's own name tells, or else that of the nearest folder around it."""
    for name in reversed(re.split(r"[/\\]", str(file).removeprefix(str(root)).lower())):
        for split, words in _SPLITS.items():
            if re.search(rf"(?<![a-z])({words})(?![a-z])", name):
                return split
    return "train"
