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

_MAX_EXAMPLES_IN_WARNING = 3


class _MissingTranslation(NamedTuple):
    """A message, or one plural form of it, that has no translation."""

    entry: Entry
    form: int
    grammar: Grammar
    access_key: AccessKey | None
    pieces: list[Piece]  # the source text, split into text and directives

    def translation(self, result: Translated) -> str | None:
        """Return the translation to write, or None if it would break the program."""
        text = self.grammar.message(self.pieces, result.pieces) if result.is_complete else None
        if text and self.access_key:
            return self.access_key.put_into(text, self.grammar.pattern)
        return text


def read_catalogue(file: File, encoding: str | None, source: str, target: str) -> Catalogue:
    """Read the PO `file`. Raise DataError if its languages are not `source` and `target`."""
    catalogue = read_po(file, Decoder(encoding, log.warning))
    stated_source, stated_target = stated_languages(catalogue, file)
    if not any(any(entry.translations) for entry in catalogue.entries):
        if not catalogue.get("Language"):
            stated_target = None  # a template's file name says nothing about its translations
        elif languages.canonical(stated_target or "") == languages.canonical(source) == "en":
            stated_target = None  # some tools label a template with the language of its messages
            if _differs("en", target):
                catalogue.set("Language", "")
                catalogue.set("Plural-Forms", "")
    if _differs(stated_source, source) or _differs(stated_target, target):
        direction = f"from {stated_source} " if stated_source else ""
        direction += f"into {stated_target}" if stated_target else ""
        raise DataError(
            f"{file} is a catalogue that translates {direction.strip()}, and the model translates "
            f"from {source} into {target}. Use another model, or correct the file's header."
        )
    return catalogue


def _differs(tag: str | None, language: str) -> bool:
    """Whether `tag` names another language or script. Regions, as in fr-CA, are ignored."""
    if tag is None or language in UNNAMED or languages.matches(tag, language):
        return False
    is_same = languages.canonical(tag) == languages.canonical(language)
    return not (is_same and languages.script(tag) == languages.script(language))


def merge(catalogue: Catalogue, other: Catalogue) -> None:
    """Add to `catalogue` the messages and translations that only `other` has. Nothing is lost."""
    can_take_rule = not (plurals.has_rule(catalogue) or plurals.numbers_of_forms(catalogue))
    if can_take_rule and plurals.has_rule(other) and plurals.numbers_of_forms(other):
        catalogue.set("Plural-Forms", other.get("Plural-Forms"))  # The merged plurals need it.
    indexes = {entry.key: index for index, entry in enumerate(catalogue.entries)}
    for entry in other.entries:
        if entry.key not in indexes:
            catalogue.entries.append(entry)
            continue
        existing = catalogue.entries[indexes[entry.key]]
        # Revive an obsolete entry that is in use again, because gettext rejects duplicates.
        if existing.obsolete and not entry.obsolete:
            existing.obsolete = False
            existing.comments = [
                regex.sub(r"^#~\|", "#|", comment) for comment in existing.comments
            ]
            existing.text = None
        if not (any(existing.translations) or entry.obsolete):
            notes = [line for line in existing.comments if regex.match(r"#(?![,=|:.])", line)]
            if notes := [line for line in notes if line not in entry.comments]:
                entry.comments[:0] = notes
                entry.text = None
            catalogue.entries[indexes[entry.key]] = entry


def translate_catalogue(catalogue: Catalogue, name: str, target: str, translate: Translate) -> None:
    """Translate the untranslated entries of `catalogue`, and mark them as fuzzy.

    Args:
        catalogue: The catalogue, which is modified in place.
        name: The file's name, for messages.
        target: The code of the language that `translate` writes.
        translate: Returns a translation for each text in a list.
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
        _set_language_header(catalogue, target)
    is_template = "INTEGER" in catalogue.get("Plural-Forms") or len(unfinished) == len(entries)
    if has_plurals or (unfinished and is_template):
        plurals.add_rule(catalogue, name, language_tag(catalogue.get("Language")) or target)
    forms = plurals.counts_of_forms(catalogue, name) if has_plurals else []
    keys = AccessKeys(entry.strings["msgid"] for entry in entries)
    missing = [item for entry in unfinished for item in _missing_translations(entry, forms, keys)]
    results = translate_blocks([item.pieces for item in missing], translate, retry_in_parts=False)
    filled, left_empty = _fill(missing, results)

    summary = f"Entries translated and marked fuzzy: {filled:,}. "
    summary += f"Kept: {len(entries) - filled - len(left_empty):,}."
    log.info(summary)
    if left_empty:
        quoted = ", ".join(
            repr(entry.key[1][:40]) for entry in left_empty[:_MAX_EXAMPLES_IN_WARNING]
        )
        log.warning(
            f"Entries left empty, because the translation did not keep their directives: "
            f"{len(left_empty):,}, such as {quoted}. Translate those yourself."
        )


def _set_language_header(catalogue: Catalogue, target: str) -> None:
    if not catalogue.get("Language") and target not in UNNAMED and languages.identify(target):
        catalogue.set("Language", target.replace("-", "_"))


def _missing_translations(
    entry: Entry, forms: list[set[int]], keys: AccessKeys
) -> list[_MissingTranslation]:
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
    missing = []
    for form, source in sources.items():
        key = keys.find(source, grammar.pattern)
        pieces = grammar.pieces(key.label if key else source)
        missing.append(_MissingTranslation(entry, form, grammar, key, pieces))
    return missing


def _fill(missing: list[_MissingTranslation], results: list[Translated]) -> tuple[int, list[Entry]]:
    """Write the translations into their entries. An entry gets all of its forms, or none.

    Returns the number of entries that were filled, and the entries that were left empty.
    """
    filled = 0
    left_empty = []
    for _, group in groupby(zip(missing, results, strict=True), lambda pair: id(pair[0].entry)):
        entry_results = list(group)
        entry = entry_results[0][0].entry
        texts = entry.translations
        for item, result in entry_results:
            texts[item.form : item.form + 1] = [item.translation(result) or ""]
        if all(texts[item.form] for item, _ in entry_results):
            entry.set_translations(texts)
            entry.mark_fuzzy()
            filled += 1
        else:
            left_empty.append(entry)
    return filled, left_empty
