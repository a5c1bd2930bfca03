"""Patterns and functions for finding and comparing words in any script."""

import unicodedata
from functools import lru_cache

import regex

from seq2seq.text.languages import UNSPACED

APOSTROPHES = "'’´`‘"

# A letter of a script that has spaces between words.
LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]"
# A letter or a digit of such a script.
WORD_PART = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"

# Anything between spaces. In a script without spaces, one character.
WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
# A run of letters in a script that has spaces. An apostrophe or a hyphen ends it.
LETTERS = regex.compile(rf"(?=\p{{L}}){LETTER}+", regex.V1)
# A run of letters and digits, or one letter of a script without spaces.
CONTENT = regex.compile(rf"(?=[\p{{L}}\p{{N}}]){WORD_PART}+|\p{{L}}\p{{M}}*", regex.V1)
# A word that is immediately repeated, as in "the the".
DOUBLED_WORD = regex.compile(r"(?i)\b(\p{L}++)(?: \1\b)++")
_WORD_PART = regex.compile(WORD_PART, regex.V1)
_LETTER = regex.compile(r"\p{L}")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_ESCAPES_AND_ACCESS_KEYS = regex.compile(r"&#?\w+;|\([_~&]\w\)")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_ASCII_NON_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_ACCENTS = regex.compile("[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """Return the words of `text`. In a script without spaces, each character counts as a word."""
    return WORD.findall(text)


def has_letters(text: str) -> bool:
    """Return whether `text` has a letter of any script."""
    return _LETTER.search(text) is not None


def is_word_part(character: str) -> bool:
    """Return whether `character` is a letter or a digit of a script that has spaces."""
    return _WORD_PART.fullmatch(character) is not None


def is_unspaced(text: str) -> bool:
    """Return whether `text` starts in a script that is written without spaces."""
    return _UNSPACED.match(text) is not None


def fold(word: str) -> str:
    """Case-fold `word`. The Turkish dotted and dotless i both become a plain i."""
    if word.isascii():
        return word.lower()
    return word.casefold().replace("i\u0307", "i").replace("ı", "i")


def letters_only(text: str) -> str:
    """Return the case-folded letters and digits of `text`, for finding near-identical sentences.

    This removes spaces, punctuation, access keys such as `(~A)` and escapes such as `&apos;`. A
    text that has no letters or digits is returned unchanged.
    """
    rest = _ESCAPES_AND_ACCESS_KEYS.sub("", text) if "&" in text or "(" in text else text
    # Deleting ASCII punctuation from the bytes is much faster than a regex, and is usually enough.
    rest = rest.encode(errors="ignore").translate(None, _ASCII_NON_ALPHANUMERIC).decode()
    return fold(rest if rest.isalnum() else _NOT_LETTERS.sub("", rest)) or text


def without_accents(word: str) -> str:
    """Return `word` as it is typed on a keyboard that has no accents."""
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


@lru_cache(4096)
def script_of(letter: str) -> str:
    """Return the first word of the Unicode name of `letter`, such as LATIN or CHEROKEE."""
    return unicodedata.name(letter, "UNKNOWN").split()[0]
