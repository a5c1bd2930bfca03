"""The entries of `data.dictionary`, as pairs of one word or phrase and one translation."""

import re
from collections.abc import Iterable, Iterator

from seq2seq.readers.rows import Row

_NOTE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")  # such as (n.), [informal] or {f}
_SEPARATORS = ";|/,；，、،؛"


def dictionary_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield a row for each translation in `rows`, without the notes in brackets.

    Either side may list several, since a dictionary is read in both directions. A mark that both
    sides have is taken to be part of a phrase, as in "yes, please".
    """
    for row in rows:
        sides = [_NOTE.sub("", side) for side in (row.source, row.target)]
        marks = "".join(mark for mark in _SEPARATORS if (mark in sides[0]) != (mark in sides[1]))
        if ";" in sides[0]:
            marks += ";"
        sources, targets = (_alternatives(side, marks) for side in sides)
        yield from (row._replace(source=s, target=t) for s in sources for t in targets)


def _alternatives(side: str, marks: str) -> list[str]:
    parts = re.split(f"[{marks}]", side) if marks else [side]
    return [" ".join(part.split()) for part in parts if part.strip()] or [""]
