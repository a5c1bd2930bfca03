"""Uses the lexicon to find the names, values and terms that a translation has left out."""

from collections import Counter
from collections.abc import Iterator

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import digit_runs
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.words import CONTENT, fold, is_unspaced

# Two words that start with the same letters, this many or more, count as forms of one word.
STEM_LENGTH = 4
MAX_STEM_LENGTH = 7
# A word that makes up this share of running text is a function word. Such a word may be in any
# sentence, so it is no evidence that a particular source word was translated.
MIN_FUNCTION_WORD_SHARE = 0.002
# A less likely entry of the lexicon, unless it is spelt like the name, is usually just a word that
# often stands next to the name, such as "Mr".
MIN_NAME_PROBABILITY = 0.1


def must_appear(word: Word) -> bool:
    """Return whether `word` is a value, a term or a possible name, which must not be left out."""
    return word.role is not Role.PLAIN or word.may_be_name


def missing_words(
    words: list[Word], translation: str, lexicon: Lexicon, conventions: Conventions
) -> list[Word]:
    """Return the values, terms and names among `words` that the model's `translation` lacks."""
    folded = fold(translation)
    written = CONTENT.findall(folded)
    numbers = Counter(digit_runs(translation))

    def is_written(form: str) -> bool:
        if is_unspaced(form):
            return form in folded
        if len(form) < STEM_LENGTH - 1:
            return form in written
        stem = form[: min(max(STEM_LENGTH, len(form) - 2), MAX_STEM_LENGTH)]
        return any(word.startswith(stem) for word in written)

    def is_present(word: Word) -> bool:
        if word.role is Role.PLAIN:
            return any(map(is_written, _forms_of_name(word.shown, lexicon, conventions)))
        if word.role is Role.TERM:
            return all(map(is_written, CONTENT.findall(fold(word.output))))
        if word.shown.isdecimal():
            (number,) = digit_runs(word.shown)
            numbers[number] -= 1
            return numbers[number] >= 0
        return fold(word.shown) in folded

    return [word for word in words if must_appear(word) and not is_present(word)]


def _forms_of_name(word: str, lexicon: Lexicon, conventions: Conventions) -> Iterator[str]:
    """Yield the folded forms that a possible name may have in a translation.

    These include the lexicon's translations, since a capitalised `word` may be an ordinary word.
    """
    translation = conventions.names.get(word)
    yield fold(word)
    if translation:
        yield fold(translation)
    for form, probability in lexicon.translations.get(word.lower(), {}).items():
        is_likely = probability >= MIN_NAME_PROBABILITY or form[:2] == fold(word)[:2]
        is_content = conventions.target_words.share(form) < MIN_FUNCTION_WORD_SHARE
        if (is_likely and len(form) > 2) if translation else (is_likely or is_content):
            yield fold(form)
