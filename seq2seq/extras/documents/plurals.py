"""A catalogue's plural rule, and which text each of its forms should translate."""

import gettext
import logging
from difflib import SequenceMatcher

import regex
from babel.messages.plurals import PLURALS

from seq2seq.errors import DataError
from seq2seq.extras.documents.directives import Grammar
from seq2seq.readers.formats.po import Catalogue
from seq2seq.text import languages

log = logging.getLogger(__name__)

_DEFAULT_RULE = (2, "(n != 1)")
_SEVERAL = 5  # a form that serves this count too is no singular
_ALIKE = 0.5  # the share of characters that shows two texts to have the same order of words


def has_rule(catalogue: Catalogue) -> bool:
    """Whether `catalogue` states its rule. A template has only a placeholder."""
    return "INTEGER" not in (catalogue.get("Plural-Forms") or "INTEGER")


def numbers_of_forms(catalogue: Catalogue) -> set[int]:
    """How many forms the plural entries have that are already translated."""
    return {
        len(entry.translations)
        for entry in catalogue.entries
        if "msgid_plural" in entry.strings and any(entry.translations) and not entry.obsolete
    }


def add_rule(catalogue: Catalogue, name: str, language: str) -> None:
    """Give the file `name` a rule if it has none: that of `language`, if its translations fit."""
    if has_rule(catalogue):
        return
    rule = PLURALS.get(language.replace("-", "_")) or PLURALS.get(languages.canonical(language))
    existing = numbers_of_forms(catalogue)
    if existing == {2}:  # they have been chosen by gettext's default, and still must be
        rule = _DEFAULT_RULE
    elif existing == {1}:
        rule = (1, "0")
    elif existing and not (rule and existing == {rule[0]}):
        raise DataError(
            f"{name} has plural entries with {' and '.join(map(str, sorted(existing)))} forms, and "
            "no Plural-Forms header to choose among them. Add the rule that they were written for."
        )
    elif rule is None:
        log.warning(f"The plural rule of {language} is not known. Check Plural-Forms.")
    count, expression = rule or _DEFAULT_RULE
    catalogue.set("Plural-Forms", f"nplurals={count}; plural={expression};")


def counts_of_forms(catalogue: Catalogue, name: str) -> list[set[int]]:
    """For each plural form of the file `name`, the numbers up to 1,000 that it serves."""
    found = regex.search(
        r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", catalogue.get("Plural-Forms")
    )
    try:
        if found is None:
            raise ValueError("it lacks nplurals or plural")
        form_for = gettext.c2py(found[2].strip())
        forms = [form_for(number) for number in range(1001)]
        if max(forms) >= int(found[1]):
            raise ValueError("it has more forms than nplurals says")
    except (ValueError, ArithmeticError) as error:
        raise DataError(
            f"{name} has a Plural-Forms header that is not valid ({error}). Correct or remove it."
        ) from error
    return [{n for n in range(1001) if forms[n] == form} for form in range(int(found[1]))]


def source_of_form(counts: set[int], singular: str, plural: str, grammar: Grammar) -> str:
    """Return the text to translate for the form that serves `counts`.

    The form for 1 also serves 0 in French and 21 in Russian. It then has to show the number, even
    if the `singular` is "one book".
    """
    if 1 not in counts or _SEVERAL in counts:
        return plural
    if grammar.fits(singular, plural, may_omit=counts == {1}):
        return singular
    numbered = _with_directives_of(plural, singular, grammar)
    return numbered if grammar.fits(numbered, plural, may_omit=False) else plural


def _with_directives_of(plural: str, singular: str, grammar: Grammar) -> str:
    """From "%d books" and "one book", make "%d book"."""
    words, others = regex.split(r"(\s+)", singular), regex.split(r"(\s+)", plural)
    if len(words) == len(others) and SequenceMatcher(None, singular, plural).ratio() > _ALIKE:
        pairs = zip(words, others, strict=True)
        return "".join(other if grammar.directives(other) else word for word, other in pairs)
    return singular
