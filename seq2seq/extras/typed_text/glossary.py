"""A user's glossary: source terms, and how they must be translated."""

import os
import re
from collections.abc import Mapping

from seq2seq.errors import DataError
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.readers.inventory import Inventory
from seq2seq.readers.reading import read_wanted_pairs
from seq2seq.readers.wanted import Wanted
from seq2seq.text.normalization import normalize
from seq2seq.text.words import fold

GlossarySource = Mapping[str, str] | str | os.PathLike[str]


class Glossary:
    """Finds a user's terms in a text. They match whole words in any case, the longest first."""

    def __init__(
        self,
        entries: GlossarySource,
        source: str,
        target: str,
        conventions: Conventions | None = None,
    ) -> None:
        """Read `entries`: a mapping, or a file of pairs in the languages `source` and `target`.

        The word counts in the model's `conventions` show which column of a file is the source.
        """
        if isinstance(entries, Mapping):
            pairs = list(entries.items())
        else:
            pairs = _read_terms(entries, source, target, conventions or Conventions())
        self._translations: dict[str, str] = {}
        for term, translation in pairs:
            key = _key(normalize(term))
            translation = normalize(translation)
            if not key or not translation:
                raise DataError(f"The glossary entry {term!r}: {translation!r} has an empty side.")
            if self._translations.setdefault(key, translation) != translation:
                raise DataError(
                    f"The glossary gives {term!r} both as {self._translations[key]!r} and as "
                    f"{translation!r}. Keep one."
                )
        self._prefixes = {key[: end + 1] for key in self._translations for end in range(len(key))}

    def mark(self, words: list[Word]) -> list[Word]:
        """Return `words` with each term merged into one word, whose `output` is its translation."""
        marked = []
        start = 0
        while start < len(words):
            end, translation = self._term_at(words, start)
            word = words[start]
            if translation:
                has_span = any(part.span for part in words[start:end])
                word = Word.joined(words[start:end])
                word.role = Role.HIDDEN if has_span else Role.TERM
                word.output = translation
            marked.append(word)
            start = end
        return marked

    def _term_at(self, words: list[Word], start: int) -> tuple[int, str]:
        """Return the end and the translation of the longest term at `start`, or "" for none."""
        found = (start + 1, "")
        key = ""
        for at in range(start, len(words)):
            key += (" " if key and words[at].space else "") + _key(words[at].typed)
            if key not in self._prefixes:
                break
            if key in self._translations:
                found = (at + 1, self._translations[key])
        return found


def _read_terms(
    path: str | os.PathLike[str], source: str, target: str, conventions: Conventions
) -> list[tuple[str, str]]:
    counts = [conventions.source_words.folded_counts, conventions.target_words.folded_counts]
    wanted = Wanted([source, target], word_counts=list(counts), is_term_list=True)
    try:
        return list(read_wanted_pairs(path, Inventory(wanted)))
    except DataError as error:
        # The settings that a reader recommends are for corpora, and do not apply to a glossary.
        problem, *advice = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        if not re.search(r"\b(data|clean)\.\w", " ".join(advice)):
            raise
        raise DataError(
            f"{problem} A glossary is a UTF-8 table with the {source} terms in its first column "
            "and their translations in the second. If it has further columns, name all of them "
            f"in a first row, such as: {source}, {target}, note."
        ) from error


def _key(text: str) -> str:
    return fold(text).replace("’", "'")
