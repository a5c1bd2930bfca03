"""Filling in the untranslated entries of a gettext catalogue (a PO or POT file)."""

import logging
from itertools import groupby
from typing import NamedTuple

import regex

from seq2seq.errors import DataError
from seq2seq.extras.documents import plurals
from seq2seq.extras.documents.access_keys import AccessKey, AccessKeys
from seq2seq.extras.documents.directives import Grammar
from seq2seq.extras.documents.passages import Translate, Translated, translate_blocks
from seq2seq.extras.documents.pieces import Piece
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats.catalogue import language_tag, read_po, stated_languages
from seq2seq.readers.formats.po import Catalogue, Entry
from seq2seq.text import languages
from seq2seq.text.languages import UNNAMED

log = logging.getLogger(__name__)

_MOST_QUOTED = 3  # messages in a warning


class _Gap(NamedTuple):
    """A message, or one plural form of it, that has no translation."""

    entry: Entry
    form: int
    grammar: Grammar
    access_key: AccessKey | None
    pieces: list[Piece]  # of the text to translate

    def filling(self, result: Translated) -> str | None:
        """Return the translation to write, or None if it would break the program."""
        text = self.grammar.message(self.pieces, result.pieces) if result.is_whole else None
        if text and self.access_key:
            return self.access_key.put_into(text, self.grammar.pattern)
        return text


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
    is_free = not (plurals.has_rule(catalogue) or plurals.numbers_of_forms(catalogue))
    if is_free and plurals.has_rule(other) and plurals.numbers_of_forms(other):
        catalogue.set("Plural-Forms", other.get("Plural-Forms"))  # its translations need it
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
            notes = [line for line in own.comments if regex.match(r"#(?![,=|:.])", line)]
            if notes := [line for line in notes if line not in entry.comments]:
                entry.comments[:0] = notes
                entry.text = None
            catalogue.entries[places[entry.key]] = entry


def translate_catalogue(catalogue: Catalogue, name: str, target: str, translate: Translate) -> None:
    """Fill in what `catalogue` lacks, and mark it fuzzy.

    Args:
        catalogue: The catalogue, which is changed.
        name: The file's name, for messages.
        target: The code of the language that `translate` writes.
        translate: Gives a translation for each text.
    """
    entries = [entry for entry in catalogue.entries if not entry.obsolete]
    unfinished = [
        entry
        for entry in entries
        if entry.strings["msgid"] and entry.is_text and not all(entry.translations)
    ]
    has_plurals = any("msgid_plural" in entry.strings for entry in unfinished)
    if not regex.search(r"(?i)charset=utf-8", catalogue.get("Content-Type")):
        catalogue.set("Content-Type", "text/plain; charset=UTF-8")
    if unfinished:
        _name_language(catalogue, target)
    is_template = "INTEGER" in catalogue.get("Plural-Forms") or len(unfinished) == len(entries)
    if has_plurals or (unfinished and is_template):
        plurals.add_rule(catalogue, name, language_tag(catalogue.get("Language")) or target)
    forms = plurals.counts_of_forms(catalogue, name) if has_plurals else []
    keys = AccessKeys(entry.strings["msgid"] for entry in entries)
    gaps = [gap for entry in unfinished for gap in _gaps(entry, forms, keys)]
    results = translate_blocks([gap.pieces for gap in gaps], translate, or_in_parts=False)
    filled, left_empty = _fill(gaps, results)

    summary = f"Entries translated and marked fuzzy: {filled:,}. "
    summary += f"Kept: {len(entries) - filled - len(left_empty):,}."
    log.info(summary)
    if left_empty:
        quoted = ", ".join(repr(entry.key[1][:40]) for entry in left_empty[:_MOST_QUOTED])
        log.warning(
            f"Entries left empty, because the translation did not keep their directives: "
            f"{len(left_empty):,}, such as {quoted}. Translate those yourself."
        )


def _name_language(catalogue: Catalogue, target: str) -> None:
    if not catalogue.get("Language") and target not in UNNAMED and languages.identify(target):
        catalogue.set("Language", target.replace("-", "_"))


def _gaps(entry: Entry, forms: list[set[int]], keys: AccessKeys) -> list[_Gap]:
    grammar = Grammar(entry.flags)
    message = entry.strings["msgid"]
    sources = {0: message}
    if (plural := entry.strings.get("msgid_plural")) is not None:
        if not any(entry.translations):  # a template has two forms, whatever the language
            entry.set_translations([""] * len(forms))
        sources = {
            form: plurals.source_of_form(counts, message, plural or message, grammar)
            for form, counts in enumerate(forms)
            if not entry.strings.get(f"msgstr[{form}]")
        }
    gaps = []
    for form, source in sources.items():
        key = keys.find(source, grammar.pattern)
        gaps.append(_Gap(entry, form, grammar, key, grammar.pieces(key.label if key else source)))
    return gaps


def _fill(gaps: list[_Gap], results: list[Translated]) -> tuple[int, list[Entry]]:
    """Fill all the gaps of an entry, or none. Return how many were filled, and the others."""
    filled = 0
    left_empty = []
    for _, group in groupby(zip(gaps, results, strict=True), lambda pair: id(pair[0].entry)):
        own = list(group)
        entry = own[0][0].entry
        texts = entry.translations
        for gap, result in own:
            texts[gap.form : gap.form + 1] = [gap.filling(result) or ""]
        if all(texts[gap.form] for gap, _ in own):
            entry.set_translations(texts)
            entry.mark_fuzzy()
            filled += 1
        else:
            left_empty.append(entry)
    return filled, left_empty
