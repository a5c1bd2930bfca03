"""Choosing the source and the target by what the columns hold, where no header names them."""

import re
from collections import Counter

from seq2seq.errors import NotParallelError
from seq2seq.readers import names
from seq2seq.readers.files import File
from seq2seq.readers.rows import Columns, Reading, Record
from seq2seq.text import languages

CREDIT = "CC-BY"  # the start of the last cell in Anki's exports of Tatoeba
_NOT_TEXT = re.compile(rf"[\d\s.,:/+TZ-]*|{CREDIT}.*|https?://\S+")
_CLEAR_EVIDENCE = 0.15  # a difference in `languages.resemblance` that chance does not give
_LEAST_TEXT = 200  # characters needed to judge a language


def text_columns(sample: list[Record], width: int, file: File) -> Columns:
    """Find the only two columns that hold text.

    Args:
        sample: The first rows of the table.
        width: The number of columns.
        file: The file that holds the table.
    """
    texts = [i for i in range(width) if is_text(column(sample, i))]
    is_numbered_list = len(texts) == 1 and len(sample) > 2
    if width == 2 and not is_numbered_list:
        return 0, 1
    if len(texts) < 2:
        raise NotParallelError(
            f"{file} has no second column of text (see line {sample[0][0]}). Put a tab between "
            "each sentence and its translation, or name two aligned files as [source,target]."
        )
    if len(texts) > 2:
        raise NotParallelError(
            f"{file} has {len(texts)} columns of text and no header that names two languages "
            f"(see line {sample[0][0]}). Choose two, as in "
            f"data.columns=[{texts[0] + 1},{texts[1] + 1}]."
        )
    return texts[0], texts[1]


def tag_columns(sample: list[Record], width: int) -> list[int]:
    """Find the columns, among the first `width` of `sample`, that give each row's languages."""
    return [i for i in range(width) if _holds_tags(column(sample, i))]


def in_order(columns: Columns, sample: list[Record], file: File, reading: Reading) -> Columns:
    """Put the source first. The text decides if it can, and otherwise the file's name.

    Args:
        columns: The two columns of text, from left to right.
        sample: The first rows of the table.
        file: The file that holds the table.
        reading: The languages that are wanted.
    """
    if not (reading.source and reading.target):
        return columns
    left, right = columns
    evidence = _evidence_for_swap(
        " ".join(column(sample, left)), " ".join(column(sample, right)), reading
    )
    named = names.language_pair(file, reading)
    if named and not all(_is_wanted(tag, reading) for tag in named):
        reading.note(
            f"{file} is named for {' and '.join(named)}, but was read as {reading.source} and "
            f"{reading.target}. Check data.source and data.target."
        )
    if evidence > _CLEAR_EVIDENCE:
        reason = (
            f"column {right + 1} looks like {reading.source} and column {left + 1} like "
            f"{reading.target}"
        )
    elif evidence > -_CLEAR_EVIDENCE and named and reading.order(named, file) == (1, 0):
        reason = f"its name puts {reading.source} in column {right + 1}"
    else:
        return columns
    reading.note(
        f"{file}: {reason}, so the columns were read that way round. data.columns overrides this."
    )
    return right, left


def column(sample: list[Record], index: int) -> list[str]:
    """Return the cells of `sample` in the column at `index`, without the empty ones."""
    return [cells[index] for _, cells in sample if index < len(cells) and cells[index]]


def is_text(cells: list[str]) -> bool:
    """Tell whether `cells` hold text, and not ids, dates, credits, links or language tags."""
    if _holds_tags(cells):
        return False
    return sum(not _NOT_TEXT.fullmatch(cell) for cell in cells) > len(cells) / 4


def _holds_tags(cells: list[str]) -> bool:
    """Tell whether most cells name a language. Unlike the words of a word list, tags repeat."""
    counts = Counter(map(str.casefold, cells))
    tags = sum(count for cell, count in counts.items() if count > 1 and languages.identify(cell))
    return tags > len(cells) / 2


def _is_wanted(tag: str, reading: Reading) -> bool:
    return any(languages.matches(tag, code) for code in reading.wanted)


def _evidence_for_swap(left: str, right: str, reading: Reading) -> float:
    """Measure how much more `right` looks like the source, and `left` like the target."""
    if len(left) + len(right) < _LEAST_TEXT:
        return 0.0
    source, target = reading.wanted
    swapped = languages.resemblance(right, source) + languages.resemblance(left, target)
    return swapped - languages.resemblance(left, source) - languages.resemblance(right, target)
