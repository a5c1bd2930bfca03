"""Gettext catalogues: PO files, and the MO files that are compiled from them."""

import gettext
import re
import struct
from collections.abc import Iterator
from pathlib import PurePath

import polib

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.headers import sides_of_bilingual_file
from seq2seq.readers.lines import decode_lines, one_line
from seq2seq.readers.rows import Reading, Row
from seq2seq.text import languages

_MO_SIGNATURES = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")
_CHARSET = re.compile(rb"Content-Type:[^\n]*charset=([\w.:-]+)", re.I)
_OPEN_STRING = re.compile(r'(msg\S+\s+)?"(?:[^"\\]|\\.)*+\\?')
_SCRIPT_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl"}
_SEVERAL = 3  # a count that takes the ordinary plural, also in languages that have a dual

_Catalogue = polib.POFile | polib.MOFile
_Entry = polib.POEntry | polib.MOEntry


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
    entries: list[_Entry] = [*catalogue]
    for number, entry in enumerate(entries, 1):
        if entry.obsolete:
            reading.passed_over["obsolete entries"] += 1
        elif isinstance(entry, polib.POEntry) and entry.fuzzy:
            reading.passed_over["fuzzy entries"] += 1
        else:
            line = getattr(entry, "linenum", None) or number
            for texts in _pairs(entry, forms, reading):
                yield Row(line, one_line(texts[order[0]]), one_line(texts[order[1]]))


def read_po(file: File, reading: Reading) -> polib.POFile:
    """Parse the PO `file`, in the encoding of `reading` or else the one that it declares."""
    catalogue = _load(file, reading)
    if not isinstance(catalogue, polib.POFile):
        raise DataError(f"{file} is a compiled catalogue. Name the PO file that it was made from.")
    return catalogue


def _load(file: File, reading: Reading) -> _Catalogue:
    content = file.document()
    try:
        if content.startswith(_MO_SIGNATURES):
            return polib.mofile(content, encoding=reading.encoding)  # type: ignore[call-overload]
        return polib.pofile(_po_text(content, file, reading))
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise DataError(
            f"{file} is not a gettext catalogue that can be read: {error}. "
            "Check it with `msgfmt --check`, or set data.encoding."
        ) from error


def _po_text(content: bytes, file: File, reading: Reading) -> str:
    charset = _CHARSET.search(content)
    declared = charset[1].decode() if charset else None
    lines = []
    for line in decode_lines([content], str(file), reading.encoding, reading.note, declared):
        keyword, quote, string = line.strip().partition('"')
        if not keyword.startswith("#"):  # a tab in a message is part of its key
            line = keyword + quote + string.replace("\t", "\\t")
        lines.append(one_line(line))  # polib would end a line at U+2028 or a form feed
        if _OPEN_STRING.fullmatch(lines[-1]):  # polib would silently drop its last letter
            raise ValueError(f"line {len(lines)} lacks a closing quotation mark")
    return "\n".join(lines) + "\n"


def _languages(catalogue: _Catalogue, file: File) -> tuple[str | None, str | None]:
    """Return the languages of the messages and of their translations."""
    target = _tag(catalogue.metadata.get("Language", "")) or _language_in_path(file)
    source = _tag(catalogue.metadata.get("X-Source-Language", ""))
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


def _plural_forms(catalogue: _Catalogue, file: File, reading: Reading) -> tuple[int, int]:
    """Return the indexes of the forms that translate the singular and the plural."""
    rule = re.search(r"plural\s*=([^;]+)", catalogue.metadata.get("Plural-Forms", ""))
    if rule is None or rule[1].strip() == "EXPRESSION":  # the template's placeholder
        return 0, 1
    try:
        form_for = gettext.c2py(rule[1].strip())
        return form_for(1), form_for(_SEVERAL)
    except (ValueError, ArithmeticError) as error:
        reading.note(f"{file} has a Plural-Forms that is not valid ({error}). English's was used.")
        return 0, 1


def _pairs(entry: _Entry, forms: tuple[int, int], reading: Reading) -> list[tuple[str, str]]:
    if not entry.msgid_plural:
        return [(entry.msgid, entry.msgstr or "")]
    translations = entry.msgstr_plural
    if unused := [index for index, text in translations.items() if text and index not in forms]:
        reading.passed_over["further plural forms"] += len(unused)
    return [
        (entry.msgid, translations.get(forms[0], "")),
        (entry.msgid_plural, translations.get(forms[1], "")),
    ]
