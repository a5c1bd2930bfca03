"""Language codes, names and scripts, from the Unicode CLDR by way of Babel."""

import re
from functools import cache

import regex
from babel import Locale, localedata
from babel.core import get_global

# Scripts written without spaces between words, with their own punctuation.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー　-〿！-･"

_CODE = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|\d{3}|[a-z]{4}(?:[-_][a-z]{2})?))?")
_SCRIPTS_OF = {"Hans": "Han", "Hant": "Han", "Jpan": "Han Hiragana Katakana", "Kore": "Hangul Han"}
_ENGLISH = re.compile(r"\b(?:the|you|and|that|this|with|what|have|are|it|of|she|they|his)\b", re.I)


def identify(label: str) -> str | None:
    """The code of the language that `label` names: `FR`, `fra`, `fr-CA` and `French` give `fr`."""
    label = label.strip().casefold()
    if match := _CODE.fullmatch(label):
        code = str(get_global("language_aliases").get(match[1], match[1])).split("_")[0]
        if code in _english_names().values():
            return code
    return _english_names().get(label)


def canonical(code: str) -> str:
    """One spelling for each language. A code of the user's own, such as `src`, stands."""
    return identify(code) or code.strip().casefold()


def names(label: str, code: str) -> bool:
    """Whether `label` names the language `code`: by code, in English or in the language itself."""
    code = canonical(code)
    return canonical(label) == code or label.strip().casefold() == _own_name(code)


def is_major(code: str | None) -> bool:
    """Whether a language has a two-letter code. Many three-letter codes are also plain words."""
    return code is not None and len(code) == 2


def resemblance(text: str, code: str) -> float:
    """How far `text` looks like the language, from 0 to 1: by script, and for English by words."""
    code = canonical(code)
    likely = get_global("likely_subtags").get(code)
    if likely is None:
        return 0.0
    script = str(likely).split("_")[1]
    if code == "en":
        return min(1.0, 5 * len(_ENGLISH.findall(text)) / max(len(text.split()), 1))
    if script == "Latn":
        return 0.0  # too many languages share it
    try:
        letters = regex.compile(
            "|".join(rf"\p{{{s}}}" for s in _SCRIPTS_OF.get(script, script).split())
        )
    except regex.error:  # a script that is newer than the `regex` package
        return 0.0
    return min(1.0, len(letters.findall(text)) / max(sum(map(str.isalpha, text)), 1))


@cache
def _english_names() -> dict[str, str]:
    known = Locale("en").languages.items()
    return {name.casefold(): code.split("_")[0] for code, name in known} | {"mandarin": "zh"}


@cache
def _own_name(code: str) -> str | None:
    if not code.isalpha() or not localedata.exists(code):
        return None
    return (Locale(code).get_language_name() or code).casefold()
