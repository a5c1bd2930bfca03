"""What counts as a word, in any script."""

import unicodedata
from functools import lru_cache

import regex

from seq2seq.text.languages import UNSPACED

APOSTROPHES = "'’´`‘"

LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]"  # of a script that has spaces
WORD_PART = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"  # a letter or digit of such a script

# Anything between spaces. In a script without spaces, one character.
WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
# A run of letters in a script that has spaces. An apostrophe or a hyphen ends it.
LETTERS = regex.compile(rf"(?=\p{{L}}){LETTER}+", regex.V1)
# A run of letters and digits, or one letter of a script without spaces.
CONTENT = regex.compile(rf"(?=[\p{{L}}\p{{N}}]){WORD_PART}+|\p{{L}}\p{{M}}*", regex.V1)
DOUBLED_WORD = regex.compile(r"(?i)\b(\p{L}++)(?: \1\b)++")
_WORD_PART = regex.compile(WORD_PART, regex.V1)
_LETTER = regex.compile(r"\p{L}")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_ESCAPES_AND_KEYS = regex.compile(r"&#?\w+;|\([_~&]\w\)")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_ACCENTS = regex.compile("[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """Return the words of `text`; in scripts that have no spaces, its characters."""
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
    """Return one spelling for every case of `word`, the Turkish i's included."""
    if word.isascii():
        return word.lower()
    return word.casefold().replace("i\u0307", "i").replace("ı", "i")


def letters_only(text: str) -> str:
    """Return the letters and digits of `text`, folded, by which two sentences count as the same.

    Case, spaces, punctuation, access keys such as `~` and escapes such as `&apos;` go. A text
    that has nothing else stays as it is.
    """
    rest = _ESCAPES_AND_KEYS.sub("", text) if "&" in text or "(" in text else text
    # Deleting the marks of ASCII as bytes is much faster than a pattern, and mostly enough.
    rest = rest.encode(errors="ignore").translate(None, _ASCII_MARKS).decode()
    return fold(rest if rest.isalnum() else _NOT_LETTERS.sub("", rest)) or text


def without_accents(word: str) -> str:
    """Return `word` as it is typed on a keyboard that has no accents."""
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


@lru_cache(4096)
def script_of(letter: str) -> str:
    """Return the first word of the Unicode name of `letter`, such as LATIN or CHEROKEE."""
    return unicodedata.name(letter, "UNKNOWN").split()[0]
