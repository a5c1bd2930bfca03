"""Gettext catalogues: PO files, and the MO files that are compiled from them."""

import codecs
import gettext
import re
import struct
from collections.abc import Iterator
from pathlib import PurePath

import polib

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.formats import po
from seq2seq.readers.headers import sides_of_bilingual_file
from seq2seq.readers.lines import decode_lines, one_line
from seq2seq.readers.rows import Reading, Row
from seq2seq.text import languages

_MO_SIGNATURES = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")
_CHARSET = re.compile(rb"Content-Type:[^\n]*charset=([\w.:-]+)", re.I)
_SCRIPT_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl"}
_SEVERAL = 3  # a count that takes the ordinary plural, also in languages that have a dual


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield a row for each message, and a second one for its plural.

    An untranslated message has an empty side. Fuzzy and obsolete ones are counted and left out.

    Args:
        file: The catalogue.
        reading: The languages that are wanted, in either direction.
    """
    catalogue = _load(file, reading)
    tags = _languages(catalogue, file)
    order = sides_of_bilingual_file(("msgid", "msgstr"), tags, file, reading)
    if order is None:
        raise NotParallelError(
            f"{file} translates from {tags[0] or 'an unnamed language'} to "
            f"{tags[1] or 'an unnamed language'}, not between {' and '.join(reading.wanted)}. Set "
            "data.source and data.target, or read it anyway with data.columns=[msgid,msgstr]."
        )
    forms = _plural_forms(catalogue, file, reading)
    for entry in catalogue.entries:
        if entry.obsolete:
            reading.passed_over["obsolete entries"] += 1
        elif "fuzzy" in entry.flags:
            reading.passed_over["fuzzy entries"] += 1
        elif not entry.is_text:
            reading.passed_over["entries with escapes that are not text"] += 1
        else:
            for texts in _pairs(entry, forms, reading):
                yield Row(entry.line, one_line(texts[order[0]]), one_line(texts[order[1]]))


def read_po(file: File, reading: Reading) -> po.Catalogue:
    """Parse the PO `file`, in the encoding of `reading` or else the one that it declares."""
    if file.head().startswith(_MO_SIGNATURES):
        raise DataError(f"{file} is a compiled catalogue. Name the PO file that it was made from.")
    return _load(file, reading)


def stated_languages(catalogue: po.Catalogue, file: File) -> tuple[str | None, str | None]:
    """Return the languages of the messages and translations, as the header or path gives them."""
    target = _tag(catalogue.get("Language")) or _language_in_path(file)
    return _tag(catalogue.get("X-Source-Language")), target


def _load(file: File, reading: Reading) -> po.Catalogue:
    content = file.document()
    try:
        if content.startswith(_MO_SIGNATURES):
            return _from_mo(content, reading.encoding)
        found = _CHARSET.search(content)
        declared = found[1].decode() if found else None
        lines = decode_lines([content], str(file), reading.encoding, reading.note, declared)
        return po.parse("\n".join(lines), _known_charset(declared))
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise DataError(
            f"{file} is not a gettext catalogue that can be read: {error}. "
            "Check it with `msgfmt --check`, or set data.encoding."
        ) from error


def _known_charset(declared: str | None) -> str:
    try:
        return codecs.lookup(declared or "utf-8").name
    except LookupError:  # a template says CHARSET
        return "utf-8"


def _from_mo(content: bytes, encoding: str | None) -> po.Catalogue:
    compiled = polib.mofile(content, encoding=encoding)  # type: ignore[call-overload]
    entries = []
    for number, message in enumerate(compiled, 1):
        entry = po.Entry({"msgid": message.msgid}, line=number)
        if message.msgid_plural:
            entry.strings["msgid_plural"] = message.msgid_plural
        entry.set_translations(list(message.msgstr_plural.values()) or [message.msgstr or ""])
        entries.append(entry)
    header = "".join(f"{name}: {value}\n" for name, value in compiled.metadata.items())
    return po.Catalogue(po.Entry({"msgid": "", "msgstr": header}), entries)


def _languages(catalogue: po.Catalogue, file: File) -> tuple[str | None, str | None]:
    source, target = stated_languages(catalogue, file)
    if source is None and languages.canonical(target or "") != "en":
        source = "en"  # gettext's convention
    return source, target


def _language_in_path(file: File) -> str | None:
    """Find the language in a path such as `fr.po`, `app.fr.po` or `fr/LC_MESSAGES/app.mo`."""
    folder = PurePath(str(file)).parent
    if folder.name == "LC_MESSAGES":
        return _tag(folder.parent.name)
    tag = _tag(PurePath(file.name).stem.rpartition(".")[2])
    return tag if tag and languages.is_major(languages.identify(tag)) else None


def _tag(locale: str) -> str | None:
    """Turn a locale's name, such as `pt_BR.UTF-8` or `sr@latin`, into a language tag."""
    name, _, modifier = locale.strip().partition("@")
    language, *subtags = name.partition(".")[0].split("_")
    if modifier in _SCRIPT_MODIFIERS:
        subtags.insert(0, _SCRIPT_MODIFIERS[modifier])
    tag = "-".join([language, *subtags])
    return tag if languages.is_tag(tag) else languages.identify(name)


def _plural_forms(catalogue: po.Catalogue, file: File, reading: Reading) -> tuple[int, int]:
    """Return the indexes of the forms that translate the singular and the plural."""
    rule = re.search(r"plural\s*=([^;]+)", catalogue.get("Plural-Forms"))
    if rule is None or rule[1].strip() == "EXPRESSION":  # the template's placeholder
        return 0, 1
    try:
        form_for = gettext.c2py(rule[1].strip())
        return form_for(1), form_for(_SEVERAL)
    except (ValueError, ArithmeticError) as error:
        reading.note(f"{file} has a Plural-Forms that is not valid ({error}). English's was used.")
        return 0, 1


def _pairs(entry: po.Entry, forms: tuple[int, int], reading: Reading) -> list[tuple[str, str]]:
    strings = entry.strings
    if "msgid_plural" not in strings:
        return [(strings["msgid"], strings["msgstr"])]
    if unused := [n for n, text in enumerate(entry.translations) if text and n not in forms]:
        reading.passed_over["further plural forms"] += len(unused)
    return [
        (strings["msgid"], strings.get(f"msgstr[{forms[0]}]", "")),
        (strings["msgid_plural"], strings.get(f"msgstr[{forms[1]}]", "")),
    ]
