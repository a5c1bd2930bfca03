"""A user's glossary: source terms, and how they must be translated."""

import os
from collections.abc import Iterable, Mapping

from seq2seq.errors import DataError
from seq2seq.readers.reading import read_pairs
from seq2seq.text.normalization import normalize
from seq2seq.text.words import units

GlossarySource = Mapping[str, str] | str | os.PathLike[str]


class Glossary:
    """Source terms match whole words in any case, the longest first."""

    def __init__(self, entries: GlossarySource, source: str, target: str) -> None:
        """`entries` is a mapping, or a file of pairs in the languages `source` and `target`."""
        pairs: Iterable[tuple[str, str]] = (
            entries.items() if isinstance(entries, Mapping) else read_pairs(entries, source, target)
        )
        self._translations: dict[tuple[str, ...], str] = {}
        for term, translation in pairs:
            key = tuple(_key(unit[0]) for unit in units(normalize(term)))
            translation = normalize(translation)
            if not key or not translation:
                raise DataError(f"The glossary entry {term!r}: {translation!r} has an empty side.")
            if self._translations.setdefault(key, translation) != translation:
                raise DataError(
                    f"The glossary gives {term!r} both as {self._translations[key]!r} and as "
                    f"{translation!r}. Keep one."
                )
        self._sizes = sorted(set(map(len, self._translations)), reverse=True)

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """Return the start, end and translation of each term in `text`. They may overlap."""
        words = units(text)
        keys = tuple(_key(word[0]) for word in words)
        return [
            (words[at].start(), words[at + size - 1].end(), translation)
            for size in self._sizes
            for at in range(len(words) - size + 1)
            if (translation := self._translations.get(keys[at : at + size]))
        ]


def _key(unit: str) -> str:
    return "'" if unit == "’" else unit.casefold()
