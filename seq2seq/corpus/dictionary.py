"""Finding words that translate each other, by how often they occur in the same pairs."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Pair
from seq2seq.text.languages import UNSPACED
from seq2seq.text.words import WORD_PART, is_unspaced

_RUN = regex.compile(rf"{WORD_PART}+|[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]+", regex.V1)
_LONGEST_NGRAM = 4  # characters
_MOST_COUNTED = 2_500_000  # source words times target words, summed over the pairs
_MIN_COUNT = 3
_MIN_DICE = 0.4
_STEADY_DICE = 0.7
_ASCII_WORD = regex.compile("[A-Za-z0-9]+")


class Dictionary(NamedTuple):
    """Words that translate each other."""

    translations: dict[str, str]  # in lower case, the commonest first
    # The source words that nearly always become that one word. These are mostly nouns, names and
    # numbers, since the translations of other words vary with their context.
    steady: set[str]


def candidates(text: str) -> set[str]:
    """Return the words of `text` in lower case; in a script without spaces, all short n-grams."""
    runs = _RUN.findall(text)
    found = {run.lower() if not run.isupper() or run.isascii() else run for run in runs}
    for run in [run for run in found if not run.isascii() and is_unspaced(run)]:
        found.remove(run)
        for size in range(1, _LONGEST_NGRAM + 1):
            found.update(run[at : at + size] for at in range(len(run) - size + 1))
    return found


def learn_dictionary(pairs: Iterable[Pair]) -> Dictionary:
    """Return the source and target words of `pairs` that are each other's best match.

    The measure is the Dice coefficient.
    """
    sources = []
    targets = []
    counted = 0
    for source, target in pairs:
        # Interned words in tuples take far less memory than the sets.
        sources.append(tuple(map(sys.intern, candidates(source))))
        targets.append(tuple(map(sys.intern, candidates(target))))
        counted += len(sources[-1]) * len(targets[-1])
        if counted > _MOST_COUNTED:
            break
    source_words, source_counts, source_ids = _numbered(sources)
    target_words, target_counts, target_ids = _numbered(targets)
    width = max(len(target_words), 1)
    cells = np.empty(counted, dtype=np.int64)
    filled = 0
    for source_row, target_row in zip(source_ids, target_ids, strict=True):
        own = (source_row[:, None] * width + target_row).ravel()
        cells[filled : filled + len(own)] = own
        filled += len(own)
    cells_seen, together = np.unique(cells[:filled], return_counts=True)
    rows, columns = np.divmod(cells_seen[together >= _MIN_COUNT], width)
    dice = 2 * together[together >= _MIN_COUNT] / (source_counts[rows] + target_counts[columns])

    ranked = np.argsort(-dice, kind="stable")[: int((dice >= _MIN_DICE).sum())]
    matches = [(source_words[rows[i]], target_words[columns[i]]) for i in ranked]
    frequency = dict(zip(source_words, source_counts.tolist(), strict=True))
    entries = sorted(_mutual_best(matches).items(), key=lambda entry: -frequency[entry[0]])
    steady = {source_words[row] for row in rows[dice >= _STEADY_DICE]}
    return Dictionary(dict(entries), steady)


def _mutual_best(matches: list[Pair]) -> dict[str, str]:
    """Of `matches`, best first, those that are the first of both their words."""
    by_source: dict[str, list[str]] = defaultdict(list)
    by_target: dict[str, list[str]] = defaultdict(list)
    for source, target in matches:
        by_source[source].append(target)
        by_target[target].append(source)
    return {
        _whole_word(by_target[targets[0]]): _whole_word(targets)
        for source, targets in by_source.items()
        if by_target[targets[0]][0] == source
    }


def _whole_word(ranked: list[str]) -> str:
    """The first, unless it is one character of a later one, as 姆 is of both 汤姆 and 湯姆."""
    best = ranked[0]
    if len(best) > 1 or not is_unspaced(best):
        return best
    return next((other for other in ranked[1:] if best in other), best)


def _numbered(
    sentences: list[tuple[str, ...]],
) -> tuple[list[str], NDArray[np.int64], list[NDArray[np.int64]]]:
    """The words that occur often enough, their counts, and each sentence's as indices.

    Among equally frequent words the longer come first, so that a whole word beats its parts.
    """
    counts = Counter(chain.from_iterable(sentences))
    words = [word for word, count in counts.items() if count >= _MIN_COUNT]
    words.sort(key=lambda word: (-counts[word], -len(word), word))
    index = {word: number for number, word in enumerate(words)}
    ids = [np.array([index[w] for w in own if w in index], dtype=np.int64) for own in sentences]
    return words, np.array([counts[word] for word in words], dtype=np.int64), ids


def copied_words(pairs: list[Pair], most: int = 8) -> list[str]:
    """Return up to `most` numbers, then as many words, that `pairs` most reliably copy."""
    seen: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for source, target in pairs:
        words = set(_ASCII_WORD.findall(source))
        seen.update(words)
        copied.update(words.intersection(_ASCII_WORD.findall(target)))
    share = {word: count / (seen[word] + 10) for word, count in copied.items() if count > 2}
    ranked = sorted(share, key=lambda word: (-share[word], word))
    numbers = [word for word in ranked if word.isdigit()]
    names = [word for word in ranked if word.isalpha() and len(word) > 2 and share[word] > 0.3]
    return numbers[:most] + names[:most]
