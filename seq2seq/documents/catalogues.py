"""Filling in the untranslated entries of a gettext catalogue (a PO or POT file)."""

import gettext
import logging
from collections.abc import Callable
from typing import NamedTuple

import regex
from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats.catalogue import read_po, stated_languages
from seq2seq.readers.formats.po import Catalogue, Entry
from seq2seq.text import languages
from seq2seq.text.languages import UNNAMED

log = logging.getLogger(__name__)

# The letter that a menu underlines: &File, E&xit, Save _As.
_ACCESS_KEY = regex.compile(r"(?<!&)&(?!\w+;)(?=\p{L})|(?<=^|\s)_(?=\p{L}+(?![\w]))")
_UNNUMBERED = regex.compile(r"%%(*SKIP)(*FAIL)|%[-+0#]?\d*(?:\.\d+)?(?:l{1,2}|z)?[a-zA-Z@]")
_FORMATS_WITH_NUMBERS = {"c-format", "objc-format", "php-format", "awk-format"}
_CODE = regex.compile(r"%\S+|\{[^{}]*\}|<[^<>]*>|&\w+;|\$\w+|\S+://\S+")


class _Gap(NamedTuple):
    """A message, or one plural form of it, that has no translation."""

    entry: Entry
    form: int
    source: str


def read_catalogue(file: File, encoding: str | None, source: str, target: str) -> Catalogue:
    """Read the PO `file`, unless it is for other languages than `source` and `target`."""
    catalogue = read_po(file, Decoder(encoding, log.warning))
    own_source, own_target = stated_languages(catalogue, file)
    if not any(any(entry.translations) for entry in catalogue.entries):
        if not catalogue.get("Language"):
            own_target = None  # a template's file name says nothing about its translations
        elif languages.canonical(own_target or "") == languages.canonical(source) == "en":
            own_target = None  # some tools label a template with the language of its messages
            if _differs("en", target):
                catalogue.set("Language", "")
                catalogue.set("Plural-Forms", "")
    if _differs(own_source, source) or _differs(own_target, target):
        direction = f"from {own_source} " if own_source else ""
        direction += f"into {own_target}" if own_target else ""
        raise DataError(
            f"{file} is a catalogue that translates {direction.strip()}, and the model translates "
            f"from {source} into {target}. Use another model, or correct the file's header."
        )
    return catalogue


def _differs(tag: str | None, language: str) -> bool:
    """Regions may differ, as in fr-CA and fr-FR. Scripts may not."""
    if tag is None or language in UNNAMED or languages.matches(tag, language):
        return False
    is_same = languages.canonical(tag) == languages.canonical(language)
    return not (is_same and languages.script(tag) == languages.script(language))


def merge(catalogue: Catalogue, other: Catalogue) -> None:
    """Add to `catalogue` the messages and translations that only `other` has. It loses nothing."""
    places = {entry.key: place for place, entry in enumerate(catalogue.entries)}
    for entry in other.entries:
        if entry.key not in places:
            catalogue.entries.append(entry)
            continue
        own = catalogue.entries[places[entry.key]]
        if own.obsolete and not entry.obsolete:  # gettext refuses to have it twice
            own.obsolete = False
            own.comments = [regex.sub(r"^#~\|", "#|", comment) for comment in own.comments]
            own.text = None
        if not (any(own.translations) or entry.obsolete):
            notes = [line for line in own.comments if regex.match(r"#(?![,|:.])", line)]
            if notes := [line for line in notes if line not in entry.comments]:
                entry.comments[:0] = notes
                entry.text = None
            catalogue.entries[places[entry.key]] = entry


def translate_catalogue(
    catalogue: Catalogue, name: str, target: str, translate: Callable[[list[str]], list[str]]
) -> tuple[list[str], str]:
    """Return the lines of the filled catalogue, and a summary for the user.

    Args:
        catalogue: The catalogue, which is changed. What is new in it is marked fuzzy.
        name: The file's name, for messages.
        target: The code of the language that `translate` writes.
        translate: Gives a translation for each text.
    """
    if not regex.search(r"(?i)charset=utf-8", catalogue.get("Content-Type")):
        catalogue.set("Content-Type", "text/plain; charset=UTF-8")
    entries = [entry for entry in catalogue.entries if not entry.obsolete]
    unfinished = [
        entry
        for entry in entries
        if entry.strings["msgid"] and entry.is_text and not all(entry.translations)
    ]
    has_plurals = any("msgid_plural" in entry.strings for entry in unfinished)
    if unfinished:
        _name_language(catalogue, target)
    if has_plurals or (unfinished and len(unfinished) == len(entries)):
        _add_plural_rule(catalogue, target)
    singular_forms = _singular_forms(catalogue, name) if has_plurals else []
    gaps = [gap for entry in unfinished for gap in _gaps(entry, singular_forms)]
    translations = translate([_without_access_key(gap.source) for gap in gaps])
    for (entry, form, source), translation in zip(gaps, translations, strict=True):
        translation = _with_arguments_in_order(translation, source, entry.flags)
        texts = entry.translations
        texts[form : form + 1] = [_with_access_key(translation, source)]
        entry.set_translations(texts)
        entry.mark_fuzzy()
    filled = len({id(gap.entry) for gap in gaps})
    summary = f"Entries translated and marked fuzzy: {filled:,}. Kept: {len(entries) - filled:,}."
    return str(catalogue).split("\n"), summary


def _name_language(catalogue: Catalogue, target: str) -> None:
    if not catalogue.get("Language") and target not in UNNAMED and languages.identify(target):
        catalogue.set("Language", target.replace("-", "_"))


def _add_plural_rule(catalogue: Catalogue, target: str) -> None:
    """A template has none, or a placeholder."""
    locale = catalogue.get("Language") or target.replace("-", "_")
    if "INTEGER" in (catalogue.get("Plural-Forms") or "INTEGER"):
        try:
            catalogue.set("Plural-Forms", str(get_plural(locale)))
        except (UnknownLocaleError, ValueError):
            catalogue.set("Plural-Forms", "nplurals=2; plural=(n != 1);")
            log.warning(f"The plural rule of {locale} is not known. Check Plural-Forms.")


def _singular_forms(catalogue: Catalogue, name: str) -> list[bool]:
    """For each plural form, whether it translates the singular."""
    rule = catalogue.get("Plural-Forms")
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


def _gaps(entry: Entry, singular_forms: list[bool]) -> list[_Gap]:
    strings = entry.strings
    if "msgid_plural" not in strings:
        return [_Gap(entry, 0, strings["msgid"])]
    if not any(entry.translations):  # a template has two forms, whatever the language
        entry.set_translations([""] * len(singular_forms))
    return [
        _Gap(entry, form, strings["msgid" if is_singular else "msgid_plural"])
        for form, is_singular in enumerate(singular_forms)
        if not entry.strings.get(f"msgstr[{form}]")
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
