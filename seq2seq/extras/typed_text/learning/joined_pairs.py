"""Long training pairs that are made by joining short ones.

A model that has seen few long sentences skips clauses and the items of lists, so as to end at the
length that it knows.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.final_marks import split_final_marks
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.text.words import LETTERS, words

# The joined pairs amount to this share of the corpus.
JOINED_SHARE = 0.02
GROUP_SIZES = (2, 3, 4)
# A pair is joined to others only if its shorter side has at most this many words.
MAX_WORDS = 10
# A language with fewer commas per sentence than this does not join its clauses with commas.
MIN_COMMA_SHARE = 0.02
_COMMA = regex.compile(r"(?<=\p{L}\p{M}*) ?[,，、،፣] ?(?=\p{L})")


def joined_pairs(sample: list[Pair], conventions: Conventions, n_pairs: int) -> list[Pair]:
    """Join short pairs of `sample`, from a corpus of `n_pairs` that has these `conventions`."""
    commas = [_usual_comma(side) for side in zip(*sample, strict=True)]
    if not all(commas):
        return []
    final_mark = conventions.final_marks.usual  # Only statements are joined, not questions.
    short = (pair for pair in sample if _is_short_statement(pair, final_mark))
    known_words = (conventions.source_words, conventions.target_words)
    pairs = []
    for size in islice(cycle(GROUP_SIZES), int(JOINED_SHARE * n_pairs)):
        group = list(islice(short, size))
        if len(group) < size:
            break
        source, target = map(_join, zip(*group, strict=True), commas, known_words)
        pairs.append((source, target))
    return pairs


def _usual_comma(sentences: Sequence[str]) -> str:
    """The commonest comma of `sentences`, with the spaces around it; or "" if commas are rare."""
    counts = Counter(_COMMA.findall("\n".join(sentences)))
    return counts.most_common(1)[0][0] if counts.total() > MIN_COMMA_SHARE * len(sentences) else ""


def _is_short_statement(pair: Pair, final_mark: str) -> bool:
    if min(side.count(" ") for side in pair) >= MAX_WORDS:  # a quick test, which most pairs fail
        return False
    is_statement = split_final_marks(pair[0])[1] == final_mark
    return is_statement and min(len(words(side)) for side in pair) <= MAX_WORDS


def _join(sentences: Sequence[str], comma: str, known: KnownWords) -> str:
    """Join `sentences` by `comma`, keeping only the first capital and the last final mark."""
    clauses = [sentences[0], *(_without_capital(text, known) for text in sentences[1:])]
    return comma.join([*(split_final_marks(text)[0] for text in clauses[:-1]), clauses[-1]])


def _without_capital(sentence: str, known: KnownWords) -> str:
    first = LETTERS.match(sentence)
    if not first:
        return sentence
    return (known.usual_spelling(first[0]) or first[0]) + sentence[first.end() :]
