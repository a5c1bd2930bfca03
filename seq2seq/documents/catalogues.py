"""Filling in the untranslated entries of a gettext catalogue (a PO or POT file)."""

import gettext
import logging
from collections.abc import Callable
from typing import NamedTuple

import polib
import regex
from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from seq2seq.errors import DataError
from seq2seq.text import languages

log = logging.getLogger(__name__)

# The letter that a menu underlines: &File, E&xit, Save _As.
_ACCESS_KEY = regex.compile(r"(?<!&)&(?!\w+;)(?=\p{L})|(?<=^|\s)_(?=\p{L}+(?![\w]))")
_UNNUMBERED = regex.compile(r"%%(*SKIP)(*FAIL)|%[-+0#]?\d*(?:\.\d+)?(?:l{1,2}|z)?[a-zA-Z@]")
_FORMATS_WITH_NUMBERS = {"c-format", "objc-format", "php-format", "awk-format"}
_CODE = regex.compile(r"%\S+|\{[^{}]*\}|<[^<>]*>|&\w+;|\$\w+|\S+://\S+")


class _Gap(NamedTuple):
    """A message, or one plural form of it, that has no translation."""

    entry: polib.POEntry
    form: int | None
    source: str


def translate_catalogue(
    catalogue: polib.POFile, name: str, target: str, translate: Callable[[list[str]], list[str]]
) -> tuple[list[str], str]:
    """Return the lines of the filled catalogue, and a summary for the user.

    Args:
        catalogue: The catalogue, which is changed. What is new in it is marked fuzzy.
        name: The file's name, for messages.
        target: The code of the language that `translate` writes.
        translate: Gives a translation for each text.
    """
    _complete_header(catalogue, name, target)
    entries = [entry for entry in catalogue if not entry.obsolete]
    has_plurals = any(entry.msgid_plural for entry in entries)
    singular_forms = _singular_forms(catalogue, name) if has_plurals else []
    gaps = [gap for entry in entries for gap in _gaps(entry, singular_forms)]
    translations = translate([_without_access_key(gap.source) for gap in gaps])
    for (entry, form, source), translation in zip(gaps, translations, strict=True):
        translation = _with_arguments_in_order(translation, source, entry.flags)
        translation = _with_access_key(translation, source)
        if form is None:
            entry.msgstr = translation
        else:
            entry.msgstr_plural[form] = translation
        if "fuzzy" not in entry.flags:
            entry.flags.insert(0, "fuzzy")
    filled = len({id(gap.entry) for gap in gaps})
    summary = f"Entries translated and marked fuzzy: {filled:,}. Kept: {len(entries) - filled:,}."
    return str(catalogue).removesuffix("\n").split("\n"), summary


def _complete_header(catalogue: polib.POFile, name: str, target: str) -> None:
    """Say that the file is UTF-8, and give a template its language and plural rule."""
    header = catalogue.metadata
    header["Content-Type"] = "text/plain; charset=UTF-8"
    named = header.get("Language", "").strip()
    if named and languages.identify(named) not in (None, languages.canonical(target)):
        log.warning(f"{name} is a catalogue for {named}, but the model translates into {target}.")
    locale = named or target.replace("-", "_")
    if not named and languages.identify(target):
        header["Language"] = locale
    if "INTEGER" in header.get("Plural-Forms", "INTEGER"):
        try:
            header["Plural-Forms"] = str(get_plural(locale))
        except (UnknownLocaleError, ValueError):
            header["Plural-Forms"] = "nplurals=2; plural=(n != 1);"
            log.warning(f"The plural rule of {locale} is not known. Check Plural-Forms.")


def _singular_forms(catalogue: polib.POFile, name: str) -> list[bool]:
    """For each plural form, whether it translates the singular."""
    rule = catalogue.metadata["Plural-Forms"]
    found = regex.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", rule)
    try:
        if found is None:
            raise ValueError("it lacks nplurals or plural")
        form_for = gettext.c2py(found[2].strip())
        return [form == form_for(1) != form_for(5) for form in range(int(found[1]))]
    except (ValueError, ArithmeticError) as error:
        raise DataError(
            f"{name} has a Plural-Forms header that is not valid ({error}). Correct or remove it."
        ) from error


def _gaps(entry: polib.POEntry, singular_forms: list[bool]) -> list[_Gap]:
    if not entry.msgid_plural:
        return [] if entry.msgstr or not entry.msgid else [_Gap(entry, None, entry.msgid)]
    if not any(entry.msgstr_plural.values()):  # a template has two forms, whatever the language
        entry.msgstr_plural = {}
    return [
        _Gap(entry, form, entry.msgid if is_singular else entry.msgid_plural)
        for form, is_singular in enumerate(singular_forms)
        if not entry.msgstr_plural.get(form)
    ]


def _access_key(source: str) -> regex.Match[str] | None:
    codes = [code.span() for code in _CODE.finditer(source)]
    keys = [
        key
        for key in _ACCESS_KEY.finditer(source)
        if not any(start <= key.start() < end for start, end in codes)
    ]
    is_ampersand = regex.search(r"\b\p{Lu}+&\p{Lu}+\b", source)  # R&D
    return keys[0] if len(keys) == 1 and not is_ampersand else None


def _without_access_key(source: str) -> str:
    key = _access_key(source)
    return source[: key.start()] + source[key.end() :] if key else source


def _with_access_key(translation: str, source: str) -> str:
    """Mark the same letter if the translation has it, and otherwise its first."""
    key = _access_key(source)
    if key is None:
        return translation
    letter = source[key.end()]
    searched = _CODE.sub(lambda code: " " * len(code[0]), translation)
    same = regex.search(regex.escape(letter), searched, regex.IGNORECASE)
    place = same or regex.search(r"[\p{Lu}\p{Ll}]", searched)
    if place is None:  # the custom in scripts that keyboards do not type letter by letter
        return f"{translation}({key[0]}{letter.upper()})"
    return translation[: place.start()] + key[0] + translation[place.start() :]


def _with_arguments_in_order(translation: str, source: str, flags: list[str]) -> str:
    """A program passes the arguments of %s and %d in the source's order, whatever the text says."""
    wanted = _UNNUMBERED.findall(source)
    written = _UNNUMBERED.findall(translation)
    if written == wanted or sorted(written) != sorted(wanted):
        return translation
    if _FORMATS_WITH_NUMBERS.isdisjoint(flags):
        in_order = iter(wanted)
        return _UNNUMBERED.sub(lambda _: next(in_order), translation)
    unused = dict(enumerate(wanted, 1))

    def numbered(found: regex.Match[str]) -> str:
        number = next(number for number, text in unused.items() if text == found[0])
        return f"%{number}${unused.pop(number)[1:]}"

    return _UNNUMBERED.sub(numbered, translation)
