"""Splitting the entries of `data.dictionary` into pairs of one term and one translation."""

import re
from collections.abc import Iterable, Iterator

from seq2seq.corpus.cleaning import Row

# A note in brackets that is separate from the words, such as (n.), [informal] or {f}.
_NOTE = re.compile(r"(?<!\w)(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\})(?!\w)")
_SEPARATOR = re.compile("[;|；؛、]")
# Notation that can be read in several ways: a comma, a slash, a bracket that is not a note, an HTML
# escape, a gap as in "ne ... pas", or an ending as in "-euse".
_AMBIGUOUS = re.compile(r"[,，،/()\[\]{}~]|&#?\w+;|(?:\.\.\.|…)\s*\w|(?<![^\s;|])-\w")


def dictionary_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield a row for each translation in `rows`, without the notes in brackets.

    Either side may list several alternatives, since a dictionary can be read in both directions. An
    entry is marked as ambiguous if both sides do, or if it has other notation. Such an entry cannot
    be kept whole either, because word alignment would link each of its fragments.
    """
    for row in rows:
        sides = [_NOTE.sub("", side) for side in (row.source, row.target)]
        sources, targets = map(_alternatives, sides)
        if any(map(_AMBIGUOUS.search, sides)) or min(len(sources), len(targets)) > 1:
            yield row._replace(ambiguous=True)
        else:
            yield from (row._replace(source=s, target=t) for s in sources for t in targets)


def _alternatives(side: str) -> list[str]:
    return [" ".join(part.split()) for part in _SEPARATOR.split(side) if part.strip()] or [""]
