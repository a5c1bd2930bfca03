"""Language tags, names and scripts. Babel knows the names, and langcodes parses BCP 47 tags."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex
from babel import Locale, localedata
from babel.core import get_global
from babel.languages import get_official_languages

if TYPE_CHECKING:
    from langcodes import Language

# The characters of the scripts that have no spaces between words, including their punctuation.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー　-〿！-･"
UNNAMED = ("src", "tgt")  # placeholder codes for a corpus whose languages are not known

_TAG = re.compile(
    r"(?P<language>[a-z]{2,3})"
    r"(-[a-z]{4})?"  # script
    r"(-[a-z]{2}|-[0-9]{3})?"  # region
    r"(-valencia|-tarask|-[0-9]{4})?"  # common variants only; any word could be a variant
    r"(-x(-[a-z0-9]{1,8})+)?"  # private use
)
_UNICODE_SCRIPTS = {
    "Hans": "Han",
    "Hant": "Han",
    "Jpan": "Han Hiragana Katakana",
    "Kore": "Hangul Han",
}
# The distance that langcodes gives between a group of countries and a country outside it, such as
# `es-419` (Latin America) and `es-ES`. A country inside the group, such as `es-MX`, is closer.
_OTHER_REGION_DISTANCE = 5


def identify(label: str) -> str | None:
    """Return the code of the language in `label`: `FR`, `fra`, `fr-CA` and `French` give `fr`."""
    code = _primary_subtag(label)
    if code in _known_codes():
        return code
    tag = _names_in("en").get(_folded(label))
    return tag.split("-")[0] if tag else None


def canonical(code: str) -> str:
    """Return the standard code for the language of `code`. An unknown code is only lowercased."""
    return identify(code) or code.strip().casefold()


def is_major(code: str | None) -> bool:
    """Tell whether `code` has two letters. Many three-letter codes are also plain words."""
    return code is not None and len(code) == 2


def is_tag(label: str) -> bool:
    """Tell whether `label` has the form of a language tag, such as `fr`, `pt_BR` or `zho-Hant`."""
    tag = _hyphenated(label)
    return bool(_TAG.fullmatch(tag)) and ("-" not in tag or _parse(tag) is not None)


def is_official(language: str, region: str) -> bool:
    """Tell whether `language` is official in `region`, as `pt` is in `br`."""
    official = get_official_languages(region.upper(), de_facto=True)
    return canonical(language) in [tag.split("_")[0] for tag in official]


def tag_of_name(name: str, written_in: Iterable[str]) -> str | None:
    """Return the tag for a language's name, such as `Anglais` or `Portuguese (Brazil)`.

    Args:
        name: The name, perhaps with a region, a script or a tag in parentheses.
        written_in: The codes of the languages in which the name may be written.
    """
    language, _, qualifier = _folded(name).removesuffix(")").partition("(")
    for code in map(canonical, written_in):
        if tag := _names_in(code).get(language.strip()):
            return _qualified(tag, qualifier.strip(), code)
    return None


def matching(tags: Iterable[str], wanted: str) -> list[str]:
    """Return the `tags` whose text can be used when the language `wanted` is requested.

    These are the tags that `wanted` covers, as in BCP 47 filtering: `pt` covers `pt-BR`, and
    `zh-Hans` covers `zh-CN`. If there are none, they are the tags that cover `wanted`, as in
    BCP 47 lookup. Another region or script never matches.
    """
    tags = list(tags)
    covered = [tag for tag in tags if _covers(wanted, tag)]
    return covered or [tag for tag in tags if _covers(tag, wanted)]


def closest(tags: Iterable[str], wanted: str) -> list[str]:
    """Return the `tags` that mean exactly `wanted`. If there are none, return all that match it."""
    found = matching(tags, wanted)
    spelt_alike = [tag for tag in found if _hyphenated(tag) == _hyphenated(wanted)]
    return spelt_alike or [tag for tag in found if same(tag, wanted)] or found


def matches(tag: str, wanted: str) -> bool:
    """Tell whether text marked with `tag` can be used when the language `wanted` is requested."""
    return _covers(wanted, tag) or _covers(tag, wanted)


def same(first: str, second: str) -> bool:
    """Tell whether `first` and `second` are spellings of one tag, as `pt_BR` and `por-br` are."""
    return _covers(first, second) and _covers(second, first)


def script(tag: str) -> str | None:
    """Return the script that `tag` states or implies: `zh-TW` gives `Hant`."""
    language = _parse(tag)
    return language.maximize().script if language else None


def stated_script(tag: str) -> str | None:
    """Return the script that `tag` specifies, or None: `sr-Cyrl` and `zh-TW` do, `sr` does not."""
    subtags = _hyphenated(tag).split("-")
    is_stated = is_tag(tag) and len(subtags) > 1 and (len(subtags[1]) == 4 or subtags[0] == "zh")
    return script(tag) if is_stated else None


@cache
def letters_of(tag: str) -> regex.Pattern[str] | None:
    """Return a pattern that matches a letter of any script of `tag`, or None if none is known."""
    code = (tag not in UNNAMED and identify(tag)) or ""
    likely_tag = get_global("likely_subtags").get(code)
    if stated := stated_script(tag):
        scripts = {stated}
    elif likely_tag is None:
        return None
    else:  # a language may have locales in several scripts, as Serbian does
        locales = [name for name in localedata.locale_identifiers() if name.startswith(f"{code}_")]
        scripts = set(
            re.findall(r"_([A-Z][a-z]{3})(?![a-z])", " ".join([str(likely_tag), *locales]))
        )
    names = " ".join(_UNICODE_SCRIPTS.get(name, name) for name in scripts).split()
    try:
        return regex.compile("|".join(rf"\p{{{name}}}" for name in names))
    except regex.error:  # a script that is newer than the `regex` package
        return None


@lru_cache(maxsize=4096)
def _covers(broad_tag: str, narrow_tag: str) -> bool:
    """Tell whether all text in `narrow_tag` is also in `broad_tag`."""
    if _hyphenated(broad_tag) == _hyphenated(narrow_tag):
        return True
    # Most comparisons end here, which avoids loading the 30 MB of tables in langcodes.
    codes = {identify(tag) or _primary_subtag(tag) or tag for tag in (broad_tag, narrow_tag)}
    if len(codes) > 1 and codes != {"no", "nb"}:  # "Norwegian" nearly always means Bokmål
        return False
    narrow = _parse(narrow_tag)
    broad = _parse(broad_tag)
    if narrow is None or broad is None:
        return False
    from langcodes import tag_distance

    if broad.script or broad.territory:
        if not (narrow.script or narrow.territory):
            return False
        if script(broad_tag) != script(narrow_tag):
            return False
    if broad.territory and broad.territory != narrow.territory:
        spans_countries = broad.territory.isdigit()
        if not (spans_countries and tag_distance(narrow, broad) < _OTHER_REGION_DISTANCE):
            return False
    if broad.private and broad.private != narrow.private:
        return False
    return set(broad.variants or ()) <= set(narrow.variants or ())


@lru_cache(maxsize=4096)
def _parse(label: str) -> "Language | None":
    """Parse a tag or the English name of a language."""
    tag = _hyphenated(label)
    if not _TAG.fullmatch(tag):
        tag = _names_in("en").get(_folded(label), "")
    if not tag:
        return None
    from langcodes import Language  # imported here because it is large and often not needed

    language = Language.get(tag).prefer_macrolanguage()
    # A column name such as `fr_note` looks like a tag with a script, so validate the script.
    return language if Language.make(script=language.script).is_valid() else None


def _primary_subtag(label: str) -> str | None:
    """Return the usual code for the language of a tag: `fre` and `cmn-Hans` give `fr` and `zh`."""
    match = _TAG.fullmatch(_hyphenated(label))
    if match is None:
        return None
    code = match["language"]
    return str(get_global("language_aliases").get(code, code)).split("_")[0]


def _qualified(tag: str, qualifier: str, written_in: str) -> str:
    """Add to `tag` the region or script that `qualifier` names, if it names one."""
    if not qualifier:
        return tag
    if identify(qualifier) == tag:
        return qualifier if is_tag(qualifier) else tag
    locale = Locale(written_in)
    subtags = {"simplified": "Hans", "traditional": "Hant", "uk": "GB"}
    for subtag, name in (*locale.territories.items(), *locale.scripts.items()):
        subtags.setdefault(_folded(name), subtag)
        subtags.setdefault(subtag.lower(), subtag)
    if qualifier in subtags and is_tag(f"{tag}-{subtags[qualifier]}"):
        return f"{tag}-{subtags[qualifier]}"
    return tag


@cache
def _names_in(code: str) -> dict[str, str]:
    """Map each language's name, written in the language `code`, to its tag."""
    if not code.isalpha() or not localedata.exists(code):
        return {}
    names = {_folded(name): tag.replace("_", "-") for tag, name in Locale(code).languages.items()}
    if code == "en":
        names["mandarin"] = "zh"
    if code == "zh":  # the written language is called 英文, and the spoken one 英语
        names |= {name.replace("语", "文"): tag for name, tag in names.items()}
    return names


@cache
def _known_codes() -> frozenset[str]:
    return frozenset(_names_in("en").values())


def _hyphenated(tag: str) -> str:
    return tag.strip().casefold().replace("_", "-")


def _folded(name: str) -> str:
    """Drop case and accents, since people type `Francais` for `français`."""
    letters = unicodedata.normalize("NFD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
