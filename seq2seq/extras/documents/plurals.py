"""A catalogue's plural rule, and the choice of the source text for each plural form."""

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
_PLURAL_COUNT = 5  # A form that is used for this count is not a singular, even if 1 uses it too.
_MIN_SIMILARITY = 0.5  # Above this, a singular and a plural are taken to have the same word order.


def has_rule(catalogue: Catalogue) -> bool:
    """Whether `catalogue` has a real Plural-Forms header, and not a template's placeholder."""
    return "INTEGER" not in (catalogue.get("Plural-Forms") or "INTEGER")


def numbers_of_forms(catalogue: Catalogue) -> set[int]:
    """Return the distinct numbers of forms among the plural entries that are already translated."""
    return {
        len(entry.translations)
        for entry in catalogue.entries
        if "msgid_plural" in entry.strings and any(entry.translations) and not entry.obsolete
    }


def add_rule(catalogue: Catalogue, name: str, language: str) -> None:
    """Add a Plural-Forms header to `catalogue`, the file `name`, if it has none.

    The rule is that of `language`, unless the existing translations need another one.
    """
    if has_rule(catalogue):
        return
    rule = PLURALS.get(language.replace("-", "_")) or PLURALS.get(languages.canonical(language))
    existing = numbers_of_forms(catalogue)
    if existing == {2}:  # gettext has been choosing these by its default rule, so keep that rule.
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
    """For each plural form of `catalogue`, return the counts from 0 to 1,000 that select it."""
    match = regex.search(
        r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", catalogue.get("Plural-Forms")
    )
    try:
        if match is None:
            raise ValueError("it lacks nplurals or plural")
        form_for = gettext.c2py(match[2].strip())
        forms = [form_for(number) for number in range(1001)]
        if max(forms) >= int(match[1]):
            raise ValueError("it has more forms than nplurals says")
    except (ValueError, ArithmeticError) as error:
        raise DataError(
            f"{name} has a Plural-Forms header that is not valid ({error}). Correct or remove it."
        ) from error
    return [{n for n in range(1001) if forms[n] == form} for form in range(int(match[1]))]


def source_of_form(counts: set[int], singular: str, plural: str, grammar: Grammar) -> str:
    """Return the text to translate for the plural form that is used for `counts`.

    The form for 1 is also used for 0 in French, and for 21 in Russian. It then has to show the
    number, even if the `singular` is "one book".
    """
    if 1 not in counts or _PLURAL_COUNT in counts:
        return plural
    if grammar.fits(singular, plural, may_omit=counts == {1}):
        return singular
    numbered = _with_directives_of(plural, singular, grammar)
    return numbered if grammar.fits(numbered, plural, may_omit=False) else plural


def _with_directives_of(plural: str, singular: str, grammar: Grammar) -> str:
    """Copy the directives of `plural` into `singular`: "%d books" and "one book" give "%d book"."""
    words, plural_words = regex.split(r"(\s+)", singular), regex.split(r"(\s+)", plural)
    if (
        len(words) == len(plural_words)
        and SequenceMatcher(None, singular, plural).ratio() > _MIN_SIMILARITY
    ):
        pairs = zip(words, plural_words, strict=True)
        return "".join(other if grammar.directives(other) else word for word, other in pairs)
    return singular
