"""Giving a token of its own to each word that a corpus can teach.

A word in one token is far easier to learn from a few examples than one in several pieces. The
pieces stay few, so that the words that occur only once give every piece some training.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, groupby

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.words import LETTER

_LEAST_COUNT = 2
_MOST_WORDS = 40_000  # of the corpus, and as many again of a dictionary
_LETTERS = regex.compile(rf"{SubwordTokenizer.space}?{LETTER}*", regex.V1)

Pieces = tuple[str, ...]


def with_whole_words(
    tokenizer: SubwordTokenizer, pairs: Iterable[Pair], dictionary: list[Pair]
) -> SubwordTokenizer:
    """Return `tokenizer` with the words that `pairs` repeat, and all those of the `dictionary`."""
    counts = _count_words(tokenizer, pairs)
    # Words in the order of their first occurrence would spell out training sentences.
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    repeated = [word for word in ranked[:_MOST_WORDS] if counts[word] >= _LEAST_COUNT]
    given = sorted(_count_words(tokenizer, dictionary), key=lambda word: (len(word), word))
    return tokenizer.with_words([*repeated, *given[:_MOST_WORDS]])


def _count_words(tokenizer: SubwordTokenizer, pairs: Iterable[Pair]) -> Counter[Pieces]:
    """Count the runs of letters that `tokenizer` cuts into several pieces."""
    between_spaces = Counter(chain.from_iterable(f"{s} {t}".split() for s, t in pairs))
    counts: Counter[Pieces] = Counter()
    for text, count in between_spaces.items():
        for is_word, run in groupby(tokenizer.split(text), lambda p: bool(_LETTERS.fullmatch(p))):
            if is_word and len(pieces := tuple(run)) > 1:
                counts[pieces] += count
    return counts
