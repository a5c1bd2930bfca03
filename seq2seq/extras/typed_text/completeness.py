"""Which words of a sentence have gone missing from its translation, judged by the lexicon."""

from collections import Counter
from collections.abc import Iterator

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import digit_runs
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.words import CONTENT, fold, is_unspaced

STEM_LENGTH = 4  # letters, by which the forms of a word are taken to be one
MAX_STEM_LENGTH = 7
FUNCTION_WORD_SHARE = 0.002  # of running text; such a word is in any sentence, and shows nothing
MIN_NAME_PROBABILITY = 0.1  # a rarer translation, unless spelt alike, is a neighbour such as "Mr"


def must_appear(word: Word) -> bool:
    """Return whether a translation that lacks `word` is wrong, whatever else it has."""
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
    """What `word`, which has a capital in the source, may become. It may be an ordinary word."""
    translation = conventions.names.get(word)
    yield fold(word)
    if translation:
        yield fold(translation)
    for form, probability in lexicon.translations.get(word.lower(), {}).items():
        is_likely = probability >= MIN_NAME_PROBABILITY or form[:2] == fold(word)[:2]
        is_content = conventions.target_words.share(form) < FUNCTION_WORD_SHARE
        if (is_likely and len(form) > 2) if translation else (is_likely or is_content):
            yield fold(form)
