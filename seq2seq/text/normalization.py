"""Text normalisation. Training text and text to translate are normalised in the same way."""

import re
import unicodedata

from seq2seq.errors import ConfigError
from seq2seq.text.words import without_accents

# Controls, soft hyphens, zero-width spaces, direction marks, word joiners and byte-order marks.
# U+200C and U+200D are not among them: Persian, Indic scripts and emoji are spelt with them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f"
    "\u202a-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]"
)
_ASCII_SPELLINGS = str.maketrans(
    {"œ": "oe", "æ": "ae", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
)
_ASCII_TOKEN = re.compile("[a-z]+|[.!?]")


def normalize(text: str, form: str = "unicode") -> str:
    """Normalise one sentence.

    Args:
        form: `unicode` applies NFC, collapses white space and removes invisible characters. It
            keeps case, accents and scripts. `ascii` lowercases, removes accents, separates `.!?`
            from the words, and drops every other character that is not a letter from a to z.
    """
    if form == "unicode" and text.isprintable() and "  " not in text:  # the common case, made fast
        return unicodedata.normalize("NFC", text.strip())
    text = composed(text)
    if form == "unicode":
        return " ".join(text.split())
    if form == "ascii":
        return " ".join(_ASCII_TOKEN.findall(_unaccented(text)))
    raise ConfigError(f"There is no normal form {form!r}. Use 'unicode' or 'ascii'.")


def composed(text: str) -> str:
    """Return `text` in NFC and without invisible characters. White space is left unchanged."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFC", text)


def fraction_lost_to_ascii(text: str) -> float:
    """Return the fraction of the letters in `text` that the `ascii` form would delete."""
    letters = [character for character in _unaccented(text) if character.isalpha()]
    return sum(not letter.isascii() for letter in letters) / max(len(letters), 1)


def _unaccented(text: str) -> str:
    return without_accents(text.lower()).translate(_ASCII_SPELLINGS)
