"""Adding whole words to a subword tokenizer: each word that occurs repeatedly becomes one token.

A word that is one token is much easier to learn from a few examples than a word in several pieces.
Only words that occur once are then split, so the number of subword pieces is kept small enough for
those words to train all of them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import groupby

import regex

from seq2seq.corpus.chunks import CACHED_WORDS, Chunk
from seq2seq.corpus.fair_shares import take_turns
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.words import LETTER, LETTERS

_MIN_COUNT = 2
_MAX_WORDS = 40_000  # applies separately to the corpora and to the listed words
_LETTERS = regex.compile(rf"{SubwordTokenizer.space}?{LETTER}*", regex.V1)

Pieces = tuple[str, ...]


def with_whole_words(
    tokenizer: SubwordTokenizer, corpora: Iterable[Iterable[Chunk]], listed: Iterable[str]
) -> SubwordTokenizer:
    """Add a token for each word that occurs repeatedly in one of `corpora`, and each `listed` one.

    If there are too many, each side of each corpus gets an equal share.
    """
    words_in = lru_cache(2 * CACHED_WORDS)(partial(_split_words, tokenizer))
    totals: Counter[Pieces] = Counter()
    rankings = []
    for chunks in corpora:
        sides: tuple[Counter[Pieces], Counter[Pieces]] = (Counter(), Counter())
        for chunk in chunks:
            for side, side_counts in zip(chunk.sides, sides, strict=True):
                for text, count in side.counts().items():
                    for word in words_in(text):
                        side_counts[word] += count
        counts = sides[0] + sides[1]
        totals |= counts
        rankings += [[w for w in _ranked(side) if counts[w] >= _MIN_COUNT] for side in sides]
    repeated = _ranked({word: totals[word] for word in take_turns(rankings, _MAX_WORDS)})
    entries = {word for entry in listed for text in entry.split() for word in words_in(text)}
    shortest_first = sorted(entries, key=lambda word: (len(word), word))
    return tokenizer.with_words([*repeated, *shortest_first[:_MAX_WORDS]])


def _ranked(counts: Mapping[Pieces, int]) -> list[Pieces]:
    # Ties are sorted, because the order of first occurrence would reveal training sentences.
    return sorted(counts, key=lambda word: (-counts[word], word))


def _split_words(tokenizer: SubwordTokenizer, text: str) -> tuple[Pieces, ...]:
    """Return the runs of letters in `text` that `tokenizer` splits into several pieces."""
    if not LETTERS.search(text):  # as in most text of a script without spaces
        return ()
    runs = (tuple(run) for is_word, run in groupby(tokenizer.split(text), _is_letters) if is_word)
    return tuple([pieces for pieces in runs if len(pieces) > 1])


@lru_cache(2**16)
def _is_letters(piece: str) -> bool:
    return bool(_LETTERS.fullmatch(piece))
