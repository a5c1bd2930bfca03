"""The case that a sentence was typed in, and writing its translation in the same."""

from enum import Enum, auto

import regex

from seq2seq.text.known_words import KnownWords
from seq2seq.text.words import APOSTROPHES, LETTER, MASKS

_MINOR_WORD = 3  # letters; a heading may leave words this short in lower case
_FIRST_LETTER = regex.compile(rf"^[^\p{{L}}\p{{N}}{MASKS}]*\K\p{{L}}")
_WHOLE_WORD = regex.compile(rf"{LETTER}+(?:[-{APOSTROPHES}]{LETTER}+)*", regex.V1)
_DOTTED_I_LANGUAGES = ("tr", "az")


class Case(Enum):
    """How a sentence uses capitals."""

    SENTENCE = auto()  # As the corpus does, as in Paris.
    NO_FIRST_CAPITAL = auto()  # as the corpus does, but for the first letter, as in Paris
    LOWER = auto()  # not even for names, as in paris
    UPPER = auto()  # EVERYWHERE
    TITLE = auto()  # For All but the Short Words
    EVERY_WORD = auto()  # For Each Of The Words


def case_of(sentence: str, lexicon: KnownWords) -> Case:
    """Return the case of `sentence`, judged against the usual spellings in `lexicon`."""
    words = _WHOLE_WORD.findall(sentence)
    if not words or not lexicon.has_lower_case:
        return Case.SENTENCE
    stems = [regex.split(f"[-{APOSTROPHES}]", word)[0] for word in words]
    if sentence.isupper() and sum(map(len, words)) > 1:
        return Case.SENTENCE if all(map(lexicon.is_attested, stems)) else Case.UPPER
    first = _FIRST_LETTER.match(sentence)
    if first and first[0].islower() and words[0].islower():
        usual = [lexicon.usual_spelling(stem) or stem for stem in stems]
        has_lowered_name = sentence.islower() and not "".join(usual).islower()
        return Case.LOWER if has_lowered_name else Case.NO_FIRST_CAPITAL

    lower = [word for word in words if word.islower()]
    odd_capitals = sum(
        stem[0].isupper() and lexicon.count(stem) > 0 and not lexicon.is_attested(stem)
        for stem in stems[1:]
    )
    if odd_capitals and not lower:
        return Case.EVERY_WORD
    enough = 2 if sentence.endswith(".") else 1  # a heading has no full stop
    if odd_capitals >= enough and _are_minor(lower, odd_capitals):
        return Case.TITLE
    return Case.SENTENCE


def _are_minor(lower: list[str], odd_capitals: int) -> bool:
    longest = _MINOR_WORD + 1 if odd_capitals > 2 else _MINOR_WORD  # "with", "from"
    return all(len(word) <= longest for word in lower)


def capitalised(text: str) -> str:
    """Return `text` with its first word starting in a capital, unless a number or mask leads."""
    return _FIRST_LETTER.sub(lambda letter: letter[0].title(), text, count=1)


def upper(text: str, language: str) -> str:
    """Return `text` in the capitals of `language`."""
    if language.lower().replace("_", "-").split("-")[0] in _DOTTED_I_LANGUAGES:
        text = text.replace("i", "İ")
    return text.upper()


def in_case(translation: str, case: Case, language: str, names: frozenset[str]) -> str:
    """Return `translation`, which is in sentence case, in `case`.

    Args:
        translation: What the model wrote.
        case: The case of its source.
        language: The code of its language.
        names: The words of that language that have a capital wherever they stand.
    """
    if case is Case.UPPER:
        return upper(translation, language)
    if case is Case.LOWER:
        return lower(translation)
    if case is Case.NO_FIRST_CAPITAL:
        first = _WHOLE_WORD.search(translation)
        if first and regex.split(f"[-{APOSTROPHES}]", first[0])[0] in names:
            return translation
        return _FIRST_LETTER.sub(lambda letter: lower(letter[0]), translation, count=1)
    if case in (Case.TITLE, Case.EVERY_WORD):
        shortest = _MINOR_WORD + 1 if case is Case.TITLE else 1
        titled = _WHOLE_WORD.sub(
            lambda word: capitalised(word[0]) if len(word[0]) >= shortest else word[0], translation
        )
        return capitalised(titled)
    return translation


def lower(text: str) -> str:
    """Return `text` in small letters. Cherokee has them in Unicode, but is not written in them."""
    return regex.sub(r"\P{Cherokee}+", lambda run: run[0].replace("İ", "i").lower(), text)
