"""Capitals and small letters, as a language writes them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex

_FIRST_LETTER = regex.compile(r"^[\p{P}\s]*+\K\p{L}")
_GREEK_ACCENT = regex.compile("(?<=\\p{Greek}\u0308?)\u0301")
_NOT_CHEROKEE = regex.compile(r"\P{Cherokee}+")


@dataclass(frozen=True)
class Casing:
    """Python's case conversion, with the exceptions in Unicode's SpecialCasing and CLDR."""

    has_dotless_i: bool = False  # as in Turkish, where i goes with İ and ı with I

    @classmethod
    def learn(cls, lines: Sequence[str]) -> "Casing":
        """Return the casing of the language of `lines`."""
        text = "".join(lines)
        return cls(has_dotless_i=10 * text.count("ı") > text.count("i"))

    def upper(self, text: str) -> str:
        """Return `text` in capitals. Greek capitals lose their accents."""
        capitals = unicodedata.normalize("NFD", self._with_dots(text).upper())
        return unicodedata.normalize("NFC", _GREEK_ACCENT.sub("", capitals))

    def lower(self, text: str) -> str:
        """Return `text` in lower case, except for Cherokee, which is written only in capitals."""
        text = text.replace("I", "ı") if self.has_dotless_i else text
        return _NOT_CHEROKEE.sub(lambda run: run[0].replace("İ", "i").lower(), text)

    def capitalised(self, text: str) -> str:
        """Return `text` with a capital, if it starts with a letter after any punctuation."""
        return _FIRST_LETTER.sub(lambda letter: self._with_dots(letter[0]).title(), text)

    def uncapitalised(self, text: str) -> str:
        """Return `text` with a small letter, if it starts with a letter after any punctuation."""
        return _FIRST_LETTER.sub(lambda letter: self.lower(letter[0]), text)

    def _with_dots(self, text: str) -> str:
        return text.replace("i", "İ") if self.has_dotless_i else text
