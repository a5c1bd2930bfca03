"""What a file's name tells: its languages, its split, and whether it can hold pairs at all."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from seq2seq.readers.files import File
from seq2seq.readers.rows import Reading
from seq2seq.text import languages

SPLITS = {
    "train": r"train(ing)?",
    "dev": r"dev|val|valid|validation|newsdev",
    "test": r"test|testing|tst|newstest|devtest|wmttest",
}
_PAPERWORK = re.compile(r"(_about|readme|licen[cs]e|copying|citation|sha\d+sums)\b|.*\.(md|ids)$")
_PAIRS = re.compile(r"\.(tsv|csv|xlsx|jsonl|ndjson|parquet|tmx|xlf|\w*xliff|po|mo)$")
_TEXT = re.compile(r"\.(txt|json|sgml?)$")
_TOOLS = re.compile(
    r"\.(py|sh|bat|perl|ipynb|ya?ml|toml|ini|cfg|log|html?|vocab|model|codes|pot)$|^makefile$"
)


class Side(NamedTuple):
    """The parts of the name of one of two aligned files."""

    stem: str  # what the two names share
    tag: str
    role: str  # "src" or "ref" in the names that WMT uses, and otherwise empty


def is_paperwork(file: File) -> bool:
    """Tell whether `file` is a README, a licence or the like."""
    return bool(_PAPERWORK.match(file.name))


def is_tooling(file: File) -> bool:
    """Tell whether `file` is a script, a log or a vocabulary, which may look like a table."""
    return bool(_TOOLS.search(file.name))


def is_vocabulary(file: File) -> bool:
    """Tell whether `file` is named as toolkits name the list of one language's tokens."""
    return bool(re.fullmatch(r"vocab(\.\w+)*\.[a-z]{2,3}|dict\.[a-z]{2,3}\.txt", file.name))


def promises_pairs(file: File) -> bool:
    """Tell whether the suffix of `file` is that of a format for tables or translations."""
    return bool(_PAIRS.search(file.name))


def may_be_corpus(file: File) -> bool:
    """Tell whether the suffix of `file` is one that corpora have, so that damage matters."""
    return promises_pairs(file) or bool(_TEXT.search(file.name))


def side_of(file: File, reading: Reading) -> Side | None:
    """Split a name such as `train.en`, `train_pt_BR.txt` or `news-src.en.sgm` at its language.

    Args:
        file: The file whose name it is.
        reading: Gives the wanted languages, which count as tags whatever their form.
    """
    name = re.sub(r"\.(txt|sgml?|xml)$", "", file.name)
    for stem, tag in _endings(name, file, reading):
        if _is_language(tag, reading):
            match = re.fullmatch(r"(.*)[._-](src|ref)", stem)
            return Side(match[1], tag, match[2]) if match else Side(stem, tag, "")
    return None


def language_pair(file: File, reading: Reading) -> tuple[str, str] | None:
    """Return the two languages in a name such as `news.de-fr.tsv`, in the order that it has them.

    Args:
        file: The file whose name it is.
        reading: Gives the wanted languages. At least one of the two must be among them.
    """
    words = re.split(r"[._-]|(?<=[a-z])2(?=[a-z])", file.name)
    words = [word for word in words if word != "to"]
    tags = _joined_with_subtags(words, reading)
    pairs = []
    for first, second in pairwise(tags):
        if _is_language(first, reading) and _is_language(second, reading):
            pairs.append((first, second))
    best = max(pairs, key=lambda pair: _count_wanted(pair, reading), default=None)
    return best if best and _count_wanted(best, reading) else None


def is_for_other_languages(file: File, reading: Reading) -> bool:
    """Tell whether a name such as `eng-deu.txt`, `deu.txt` or `train.de` has an unwanted language.

    Args:
        file: The file whose name it is.
        reading: Gives the wanted languages.
    """
    if len(reading.wanted) < 2:
        return False
    ending = re.search(
        r"(?:^|[._])([a-z]{2,3}(?:[-_][a-z]{2,4})?)(\.[a-z]{3,9}|\.[pm]o)?$", file.name
    )
    if ending is None:
        return False
    tags = _joined_with_subtags(re.split("[-_]", ending[1]), reading)
    if not all(languages.is_major(languages.identify(tag)) for tag in tags):
        return False
    return _count_wanted(tags, reading) < len(tags)


def split_of(file: File, root: Path) -> str:
    """Return the split that `file` is named for, or else the nearest folder below `root` is."""
    for name in reversed(re.split(r"[/\\]", str(file).removeprefix(str(root)).lower())):
        for split, words in SPLITS.items():
            if re.search(rf"(?<![a-z])({words})(?![a-z])", name):
                return split
    return "train"


def _endings(name: str, file: File, reading: Reading) -> list[tuple[str, str]]:
    """List the ways to cut `name` into a stem and a tag, the likeliest first."""
    stem, dot, suffix = name.rpartition(".")
    endings = [(stem, suffix)] if dot else []
    match = re.fullmatch(r"(?:(.*)[_-])?([a-z]{2,3})[_-]([a-z]{2}|[a-z]{4}|\d{3})", name)
    if match and _is_subtag(match[3], match[2]):
        # `news_fr_FR` ends in one tag, but `news-fr-fr` goes with `news-fr-en`.
        in_capitals = re.search(f"{match[2]}[_-]{match[3].upper()}", str(file))
        if in_capitals or match[3] not in reading.wanted:
            endings.append((match[1] or "", f"{match[2]}-{match[3]}"))
    if match := re.fullmatch(r"(.*)[_-]([^_-]+)", name):
        endings.append((match[1], match[2]))
    return [*endings, ("", name)]


def _joined_with_subtags(words: list[str], reading: Reading) -> list[str]:
    """Join `pt` and `br` into one tag, but leave `de` and `fr` as two."""
    tags: list[str] = []
    for word in words:
        is_wanted = any(languages.same(word, code) for code in reading.wanted)
        if tags and not is_wanted and _is_subtag(word, tags[-1]):
            tags[-1] += f"-{word}"
        else:
            tags.append(word)
    return tags


def _is_subtag(word: str, language: str) -> bool:
    if not languages.is_tag(f"{language}-{word}"):
        return False
    return len(word) == 4 or word == "419" or languages.is_official(language, word)


def _is_language(label: str, reading: Reading) -> bool:
    if any(label == code.lower() for code in reading.wanted):
        return True
    if not languages.is_tag(label):
        return False
    return languages.is_major(languages.identify(label)) or bool(_count_wanted([label], reading))


def _count_wanted(tags: Sequence[str], reading: Reading) -> int:
    return sum(any(languages.matches(tag, code) for code in reading.wanted) for tag in tags)
