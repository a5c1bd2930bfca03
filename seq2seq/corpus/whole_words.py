"""Adding whole words to a subword tokenizer: each word that occurs repeatedly becomes one token.

A word that is one token is much easier to learn from a few examples than a word in several pieces.
Only words that occur once are then split, so the number of subword pieces is kept small enough for
those words to train all of them.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, groupby

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.words import LETTER

_MIN_COUNT = 2
_MAX_WORDS = 40_000  # applies separately to the corpus and to the dictionary
_LETTERS = regex.compile(rf"{SubwordTokenizer.space}?{LETTER}*", regex.V1)

Pieces = tuple[str, ...]


def with_whole_words(
    tokenizer: SubwordTokenizer, pairs: Iterable[Pair], dictionary: list[Pair]
) -> SubwordTokenizer:
    """Add a token for each word that is in `dictionary`, or that occurs repeatedly in `pairs`."""
    counts = _count_words(tokenizer, pairs)
    # Ties are sorted, because the order of first occurrence would reveal training sentences.
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    repeated = [word for word in ranked[:_MAX_WORDS] if counts[word] >= _MIN_COUNT]
    entries = sorted(_count_words(tokenizer, dictionary), key=lambda word: (len(word), word))
    return tokenizer.with_words([*repeated, *entries[:_MAX_WORDS]])


def _count_words(tokenizer: SubwordTokenizer, pairs: Iterable[Pair]) -> Counter[Pieces]:
    """Count the runs of letters that `tokenizer` splits into several pieces."""
    between_spaces = Counter(chain.from_iterable(f"{s} {t}".split() for s, t in pairs))
    counts: Counter[Pieces] = Counter()
    for text, count in between_spaces.items():
        for is_word, run in groupby(tokenizer.split(text), lambda p: bool(_LETTERS.fullmatch(p))):
            if is_word and len(pieces := tuple(run)) > 1:
                counts[pieces] += count
    return counts
