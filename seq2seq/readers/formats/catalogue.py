"""Gettext catalogues: PO files, and the MO files that are compiled from them."""

import codecs
import gettext
import re
import struct
from collections.abc import Iterator
from pathlib import PurePath

import polib

from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats import po
from seq2seq.readers.tables import Record, Skipped, Table
from seq2seq.text import languages

_MO_SIGNATURES = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")
_CHARSET = re.compile(rb"Content-Type:[^\n]*charset=([\w.:-]+)", re.I)
_SCRIPT_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl"}
# A count that takes the ordinary plural, even in languages that have a dual.
_PLURAL_COUNT = 3


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return a row for each message of `file`, and a second one for its plural.

    An untranslated message has an empty side. Fuzzy and obsolete ones are counted and left out.
    """
    catalogue = _load(file, decoder)
    forms = _plural_forms(catalogue)
    source, target = stated_languages(catalogue, file)
    if source is None and languages.canonical(target or "") != "en":
        source = "en"  # by gettext's convention, messages are in English

    def records() -> Iterator[Record]:
        return ((entry.line, row) for entry in catalogue.entries for row in _rows(entry, forms))

    return [Table((file,), records, header=["msgid", "msgstr"], tags=[source, target])]


def read_po(file: File, decoder: Decoder) -> po.Catalogue:
    """Parse the PO `file`, in the encoding of `decoder` or else the one that it declares."""
    if file.head.startswith(_MO_SIGNATURES):
        raise DataError(f"{file} is a compiled catalogue. Name the PO file that it was made from.")
    return _load(file, decoder)


def stated_languages(catalogue: po.Catalogue, file: File) -> tuple[str | None, str | None]:
    """Return the languages of the messages and translations, as the header or path gives them."""
    target = language_tag(catalogue.get("Language")) or _language_in_path(file)
    return language_tag(catalogue.get("X-Source-Language")), target


def _load(file: File, decoder: Decoder) -> po.Catalogue:
    content = file.document()
    try:
        if content.startswith(_MO_SIGNATURES):
            return _from_mo(content, decoder.encoding)
        found = _CHARSET.search(content)
        declared = found[1].decode() if found else None
        charset = _known_charset(declared)
        return po.parse("\n".join([*decoder.lines(file, charset), ""]), charset)
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise DataError(
            f"{file} is not a gettext catalogue that can be read: {error}. "
            "Check it with `msgfmt --check`, or set data.encoding."
        ) from error


def _known_charset(declared: str | None) -> str:
    try:
        return codecs.lookup(declared or "utf-8").name
    except LookupError:  # a template has the placeholder CHARSET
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


def _language_in_path(file: File) -> str | None:
    """Find the language in a path such as `fr.po`, `app.fr.po` or `fr/LC_MESSAGES/app.mo`."""
    folder = PurePath(str(file)).parent
    if folder.name == "LC_MESSAGES":
        return language_tag(folder.parent.name)
    tag = language_tag(PurePath(file.name).stem.rpartition(".")[2])
    return tag if tag and languages.is_major(languages.identify(tag)) else None


def language_tag(locale: str) -> str | None:
    """Turn a locale's name, such as `pt_BR.UTF-8` or `sr@latin`, into a language tag."""
    name, _, modifier = locale.strip().partition("@")
    language, *subtags = name.partition(".")[0].split("_")
    if modifier in _SCRIPT_MODIFIERS:
        subtags.insert(0, _SCRIPT_MODIFIERS[modifier])
    tag = "-".join([language, *subtags])
    return tag if languages.is_tag(tag) else languages.identify(name)


def _plural_forms(catalogue: po.Catalogue) -> tuple[int, int] | None:
    """Return the indexes of the forms for the singular and the plural, if the rule is valid."""
    rule = re.search(r"plural\s*=([^;]+)", catalogue.get("Plural-Forms"))
    if rule is None or rule[1].strip() == "EXPRESSION":  # the template's placeholder
        return 0, 1
    try:
        form_for = gettext.c2py(rule[1].strip())
        return form_for(1), form_for(_PLURAL_COUNT)
    except (ValueError, ArithmeticError):
        return None


def _rows(entry: po.Entry, forms: tuple[int, int] | None) -> Iterator[list[str] | Skipped]:
    strings = entry.strings
    if entry.obsolete:
        yield Skipped("obsolete entries")
    elif "fuzzy" in entry.flags:
        yield Skipped("fuzzy entries")
    elif not entry.is_text:
        yield Skipped("entries with escapes that are not text")
    elif "msgid_plural" not in strings:
        yield [strings["msgid"], strings["msgstr"]]
    elif forms is None:
        yield Skipped("plural entries under a Plural-Forms that is not valid")
    else:
        yield [strings["msgid"], strings.get(f"msgstr[{forms[0]}]", "")]
        yield [strings["msgid_plural"], strings.get(f"msgstr[{forms[1]}]", "")]
        for index, text in enumerate(entry.translations):
            if text and index not in forms:
                yield Skipped("further plural forms")
