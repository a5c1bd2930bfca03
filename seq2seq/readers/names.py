"""Reading languages, sides and splits from the name of a file or sheet."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from seq2seq.readers.files import File
from seq2seq.text import languages

SPLITS = {
    "train": "train|training",
    "dev": "dev|val|valid|validation|newsdev",
    "test": "test|testing|tst|newstest|devtest|wmttest",
}
ROLES = {"src": "src", "source": "src"} | dict.fromkeys(
    ["tgt", "trg", "target", "ref", "reference"], "tgt"
)
_SPLIT_WORD = re.compile(
    "(?<![a-z])(?:{})(?![a-z])".format("|".join(f"(?P<{k}>{v})" for k, v in SPLITS.items()))
)
_PAIRS = r"tsv|csv|xlsx|jsonl|ndjson|parquet|tmx|xlf|\w*xliff|po|mo"
_TEXT = "txt|text|json|sgml?"
_TOOLS = re.compile(
    r"\.(py|sh|bat|perl|ipynb|ya?ml|toml|ini|cfg|log|html?|vocab|model|codes|pot|srt|vtt)$"
    r"|^makefile$|^vocab(\.\w+)*\.[a-z]{2,3}$|^dict\.[a-z]{2,3}\.txt$"
)
_SUFFIX = re.compile(rf"\.({_PAIRS}|{_TEXT}|xml)$")
_WORD = re.compile(r"[^\W_]+")


class Label(NamedTuple):
    """A language or role in a file's name, which may mark the file as one side of a corpus."""

    rest: str  # the name without the label, which the other side shares
    tag: str | None
    role: str | None  # "src" or "tgt"


def is_tool_file(file: File) -> bool:
    """Return whether `file` is a script, a log or a vocabulary, which may look like a corpus."""
    return bool(_TOOLS.search(file.name))


def has_pair_suffix(file: File) -> bool:
    """Return whether the suffix of `file` is that of a format for tables or translations."""
    return bool(re.search(rf"\.({_PAIRS})$", file.name))


def has_corpus_suffix(file: File) -> bool:
    """Return whether `file` has a suffix that corpora have. Damage to such a file is an error."""
    return bool(re.search(rf"\.({_PAIRS}|{_TEXT})$", file.name))


def stem(name: str) -> str:
    """Return `name` in lower case, without the suffixes of its format and its compression."""
    return _SUFFIX.sub("", re.sub(r"\.(gz|bz2|xz)$", "", name.lower()))


def labels(path: str, wanted: list[str]) -> list[Label]:
    """List the languages and roles in a `path` such as `train.en.000` or `src-train.txt`."""
    path = stem(path)
    found = []
    for start, end, tag in _tags(path, wanted):
        is_whole_name = PurePath(path).name == tag
        if is_whole_name and not languages.is_tag(tag) and tag not in map(str.lower, wanted):
            continue  # English.txt and French.txt may be lists of names
        # WMT's `news-src.en` goes with `news-ref.fr`.
        role = re.search(r"(?<![a-z])(src|ref|tgt|trg)[._-]$", path[:start])
        rest = f"{path[: role.start() if role else start]}*{path[end:]}"
        found.append(Label(rest, tag, ROLES[role[1]] if role else None))
    if not any(label.role for label in found):
        for word in _WORD.finditer(path):
            if word[0] in ROLES:
                rest = f"{path[: word.start()]}*{path[word.end() :]}"
                found.append(Label(rest, None, ROLES[word[0]]))
    return found


def last_language(name: str, wanted: list[str]) -> str | None:
    """Return the language that a `name` such as `news.de` or `app_pt_BR.tsv` ends in."""
    name = stem(name)
    return next((tag for _, end, tag in _tags(name, wanted) if end == len(name)), None)


def is_surely_language(name: str, tag: str) -> bool:
    """Return whether `tag` in the file `name` is certainly a language and not a topic.

    It is in `news.it.tsv`, `ita.txt` and `Italian`, but `it.tsv` may be about computers.
    """
    is_anki_name = len(tag) == 3 and name == f"{tag}.txt"
    return is_anki_name or len(tag) > 3 or stem(name).endswith(f".{tag}")


def language_pair(name: str, wanted: list[str]) -> tuple[str, str] | None:
    """Return the two languages in a `name` such as `news.de-fr.tsv`, in the order that it has."""
    name = re.sub(r"[ _-]to[ _-]|(?<=[a-z])2(?=[a-z])", "-", stem(name))
    tags = list(_tags(name, wanted))
    # `fr-CA` is one language, and not French and Catalan, unless those two are wanted.
    subtags = {end for _, end, tag in tags if "-" in tag}
    pairs = [
        (first, second)
        for _, end, first in tags
        for start, second_end, second in tags
        if start >= end and re.fullmatch(r"[\W_]+", name[end:start])
        if "-" in second or second_end not in subtags or _is_wanted(second, wanted)
    ]

    def score(pair: tuple[str, str]) -> tuple[int, int]:
        return sum(_is_wanted(tag, wanted) for tag in pair), "".join(pair).count("-")

    return max(pairs, key=score, default=None)


class SplitWord(NamedTuple):
    """A word such as `test` in a file's name, which may name a split."""

    split: str
    rest: str  # the other words of the name, apart from languages, roles and numbers
    is_whole: bool  # whether it is all of a stem, as in `test2016.en` and `news.test.tsv`
    is_first: bool  # whether no other word comes before it


def split_word(path: str, wanted: list[str]) -> SplitWord | None:
    """Find a split in the name at the end of `path`, or else in the nearest folder's."""
    found = []
    for name in reversed(PurePath(stem(path)).parts):
        if match := _SPLIT_WORD.search(name):
            before, after = name[: match.start()], name[match.end() :]
            word_stem = f"{before.rpartition('.')[2]} {after.partition('.')[0]}"
            is_whole = not other_words(word_stem, wanted)
            rest = other_words(f"{before} {after}", wanted)
            is_first = not other_words(before, wanted)
            found.append(SplitWord(str(match.lastgroup), rest, is_whole, is_first))
    return max(found, key=lambda word: word.is_whole, default=None)


def other_words(name: str, wanted: list[str]) -> str:
    """Return the words of `name` that are not languages, roles, or the numbers of shards."""
    words = re.findall(r"[^\W\d_]+", without_languages(name, wanted))
    fillers = {"of", "part", "shard", "set", "split", *ROLES}
    return " ".join(word for word in words if word not in fillers and not _is_two_codes(word))


def without_languages(name: str, wanted: list[str]) -> str:
    """Return `name` with spaces in place of its languages."""
    for start, end, _ in list(_tags(name, wanted)):
        name = name[:start] + " " * (end - start) + name[end:]
    return name


def _tags(name: str, wanted: list[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and text of each language in `name`. `pt_br` comes before `pt`."""
    words = list(_WORD.finditer(name))
    for word, following in zip(words, [*words[1:], None], strict=False):
        if not _is_language(word[0], wanted):
            continue
        if following and name[word.end()] in "_-" and _is_subtag(following[0], word[0], wanted):
            yield word.start(), following.end(), f"{word[0]}-{following[0]}"
        yield word.start(), word.end(), word[0]
    for code in wanted:  # a label that the user made up, such as `old_spelling`
        if not languages.is_tag(code) and not code.isalnum() and code.lower() in name:
            start = name.rindex(code.lower())
            yield start, start + len(code), code


def _is_language(word: str, wanted: list[str]) -> bool:
    if _is_wanted(word, wanted):
        return True
    is_plain_word = word in ROLES or _SPLIT_WORD.fullmatch(word)
    return not is_plain_word and languages.is_major(languages.identify(word))


def _is_subtag(word: str, language: str, wanted: list[str]) -> bool:
    tag = f"{language}-{word}"
    if not languages.is_tag(tag):
        return False
    is_named = any(languages.same(tag, code) for code in wanted)
    return is_named or len(word) == 4 or word == "419" or languages.is_official(language, word)


def _is_two_codes(word: str) -> bool:
    """Return whether `word` is a language pair as WMT writes it, such as `enfi`."""
    return (
        len(word) == 4
        and "en" in (word[:2], word[2:])
        and all(languages.is_major(languages.identify(code)) for code in (word[:2], word[2:]))
    )


def _is_wanted(tag: str, wanted: list[str]) -> bool:
    return any(languages.matches(tag, code) for code in wanted)
