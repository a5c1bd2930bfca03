"""Detecting targets that are written in two scripts. A model trained on both would mix them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.errors import DataError
from seq2seq.text import languages
from seq2seq.text.words import CONTENT, script_of

MIN_SECOND_SCRIPT_FRACTION = 0.05  # of the targets; a rarer script is ignored
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]")
# Simplified and traditional Chinese share most characters. The others can be told apart by which
# of these two encodings contains them.
_CHINESE_ENCODINGS = {"Hans": "gb2312", "Hant": "big5"}


def check_one_script(pairs: Sequence[Pair], language: str) -> None:
    """Raise a `DataError` if the targets of `pairs`, which are in `language`, use two scripts."""
    examples: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for pair in pairs:
        if script := _main_script(pair, language)[0]:
            counts[script] += 1
            examples.setdefault(script, pair[1])
    ranked = counts.most_common(2)
    if len(ranked) < 2 or ranked[1][1] < max(MIN_SECOND_SCRIPT_FRACTION * len(pairs), 3):
        return
    found = " and ".join(
        f"{count / len(pairs):.0%} in {script} ({examples[script][:30]!r})"
        for script, count in ranked
    )
    raise DataError(
        f"The {language} targets are in two scripts: {found}. Name the one to train on in "
        "data.target, as in sr-Cyrl, sr-Latn or zh-Hans. To train on both, set "
        "data.check_languages=false."
    )


def is_in_other_script(pair: Pair, language: str) -> bool:
    """Return whether the target of `pair` is not in the script that the tag `language` names."""
    script, letter = _main_script(pair, language)
    if script in _CHINESE_ENCODINGS:
        return script != languages.script(language)
    wanted = languages.letters_of(language)
    return bool(script and wanted and not wanted.match(letter))


def _main_script(pair: Pair, language: str) -> tuple[str, str]:
    """Return the script of most words in the target, and an example letter in that script.

    Both are empty if the script is unclear. Words that are copied from the source, such as product
    names, are ignored.
    """
    source, target = pair
    if _EAST_ASIAN.search(target):
        return _east_asian_script(target, language)
    letters = [word[0] for word in CONTENT.findall(target) if word not in source]
    scripts = {letter: script_of(letter).title() for letter in letters if _has_script(letter)}
    counts = Counter(scripts[letter] for letter in letters if letter in scripts)
    if not counts:
        return "", ""
    script = counts.most_common(1)[0][0]
    return script, next(letter for letter in scripts if scripts[letter] == script)


@lru_cache(4096)
def _has_script(letter: str) -> bool:
    """Return whether `letter` belongs to one script, unlike a digit or a modifier such as ʼ."""
    return bool(regex.match(r"(?![\p{Common}\p{Inherited}\p{Lm}])\p{L}", letter))


def _east_asian_script(target: str, language: str) -> tuple[str, str]:
    """Return the script of an East Asian `target`, and an example letter.

    Chinese is simplified or traditional. Japanese and Korean normally mix several scripts in one
    line, so those count as one script.
    """
    letters = "".join(_EAST_ASIAN.findall(target))
    if languages.canonical(language) != "zh":
        return "East Asian characters", letters[0]
    simplified, traditional = (
        len(letters.encode(encoding, "ignore")) for encoding in _CHINESE_ENCODINGS.values()
    )
    if simplified == traditional:
        return "", ""
    return "Hans" if simplified > traditional else "Hant", letters[0]
