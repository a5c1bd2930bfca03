"""Adding whole words to a subword tokenizer: each word that occurs repeatedly becomes one token.

A word that is one token is much easier to learn from a few examples than a word in several pieces.
Only words that occur once are then split, so the number of subword pieces is kept small enough for
those words to train all of them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, groupby

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.fair_shares import take_turns
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.words import LETTER

_MIN_COUNT = 2
_MAX_WORDS = 40_000  # applies separately to the corpora and to the listed words
_LETTERS = regex.compile(rf"{SubwordTokenizer.space}?{LETTER}*", regex.V1)

Pieces = tuple[str, ...]


def with_whole_words(
    tokenizer: SubwordTokenizer, corpora: Iterable[Iterable[Pair]], listed: Iterable[str]
) -> SubwordTokenizer:
    """Add a token for each word that occurs repeatedly in one of `corpora`, and each `listed` one.

    If there are too many, each side of each corpus gets an equal share.
    """
    totals: Counter[Pieces] = Counter()
    rankings = []
    for pairs in corpora:
        texts: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
        for source, target in pairs:
            texts[0].update(source.split())
            texts[1].update(target.split())
        sides = [_count_words(tokenizer, side) for side in texts]
        counts = sides[0] + sides[1]
        totals |= counts
        rankings += [[w for w in _ranked(side) if counts[w] >= _MIN_COUNT] for side in sides]
    repeated = _ranked({word: totals[word] for word in take_turns(rankings, _MAX_WORDS)})
    entries = _count_words(tokenizer, Counter(chain.from_iterable(map(str.split, listed))))
    shortest_first = sorted(entries, key=lambda word: (len(word), word))
    return tokenizer.with_words([*repeated, *shortest_first[:_MAX_WORDS]])


def _ranked(counts: Mapping[Pieces, int]) -> list[Pieces]:
    # Ties are sorted, because the order of first occurrence would reveal training sentences.
    return sorted(counts, key=lambda word: (-counts[word], word))


def _count_words(tokenizer: SubwordTokenizer, between_spaces: Counter[str]) -> Counter[Pieces]:
    """Count the runs of letters that `tokenizer` splits into several pieces."""
    counts: Counter[Pieces] = Counter()
    for text, count in between_spaces.items():
        for is_word, run in groupby(tokenizer.split(text), lambda p: bool(_LETTERS.fullmatch(p))):
            if is_word and len(pieces := tuple(run)) > 1:
                counts[pieces] += count
    return counts
