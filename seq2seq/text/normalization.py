"""The one normaliser, applied alike to training text and to text to translate."""

import re
import unicodedata

from seq2seq.errors import ConfigError

# Controls, soft hyphens, zero-width spaces, direction marks, word joiners and byte-order marks.
# U+200C and U+200D are not among them: Persian, Indic scripts and emoji are spelt with them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f"
    "\u202a-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]"
)
_MARKS = re.compile("[\u0300-\u036f]")
_UNACCENTED = str.maketrans(
    {"œ": "oe", "æ": "ae", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
)
_ASCII_TOKEN = re.compile("[a-z]+|[.!?]")


def normalize(text: str, form: str = "unicode") -> str:
    """Return one sentence, `text`, in a normal `form`.

    `unicode`: NFC, single plain spaces, no invisible marks; case, accents and scripts stay.
    `ascii`: lower case, no accents, `.!?` split off, everything else but letters dropped.
    """
    if form == "unicode" and text.isprintable() and "  " not in text:  # as nearly all text is
        return unicodedata.normalize("NFC", text.strip())
    text = composed(text)
    if form == "unicode":
        return " ".join(text.split())
    if form == "ascii":
        return " ".join(_ASCII_TOKEN.findall(_unaccented(text)))
    raise ConfigError(f"There is no normal form {form!r}. Use 'unicode' or 'ascii'.")


def composed(text: str) -> str:
    """Return `text` in NFC and without invisible marks. Its spaces stay as they are."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFC", text)


def share_lost_to_ascii(text: str) -> float:
    """Return the share of the letters in `text` that the `ascii` form would delete."""
    letters = [character for character in _unaccented(text) if character.isalpha()]
    return sum(not letter.isascii() for letter in letters) / max(len(letters), 1)


def _unaccented(text: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFD", text.lower())).translate(_UNACCENTED)
