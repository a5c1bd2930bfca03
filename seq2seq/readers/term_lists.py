"""Finding the direction of a dictionary or glossary from the spelling of its two languages.

A list of terms lacks the common words that identify running text, and many of its terms are not in
the corpus. So each term is classified by naive Bayes, over its words and character trigrams.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from seq2seq.readers.identification import clearly_better
from seq2seq.readers.rows import Columns
from seq2seq.text.words import CONTENT, fold

# An entry counts as evidence for a direction only if its log odds exceed this.
_MIN_LOG_ODDS = 4.0
_MIN_ENTRIES = 2


def order_of_terms(
    entries: Iterable[tuple[str, str]], word_counts: Sequence[Mapping[str, int]]
) -> Columns | None:
    """Return which sides of the `entries` are source and target, or None if that is unclear.

    `word_counts` has the counts of the case-folded words of each language, with the source first.
    """
    if not all(word_counts):
        return None
    word_odds = _log_odds(*word_counts)
    trigram_odds = _log_odds(*(Counter(_trigrams(side)) for side in word_counts))

    def source_log_odds(term: str) -> float:
        words = CONTENT.findall(fold(term))
        return sum(map(word_odds, words)) + sum(map(trigram_odds, _trigrams(words)))

    scores = [source_log_odds(first) - source_log_odds(second) for first, second in entries]
    straight = sum(score > _MIN_LOG_ODDS for score in scores)
    swapped = sum(score < -_MIN_LOG_ODDS for score in scores)
    if swapped >= _MIN_ENTRIES and clearly_better(swapped, straight):
        return 1, 0
    return (0, 1) if straight >= _MIN_ENTRIES and clearly_better(straight, swapped) else None


def _log_odds(source: Mapping[str, int], target: Mapping[str, int]) -> Callable[[str], float]:
    """Return a function that gives a key's smoothed log frequency ratio, `source` to `target`."""
    source_total, target_total = sum(source.values()), sum(target.values())
    smoothing = 1 / min(source_total, target_total)
    return lambda key: math.log(
        (source.get(key, 0) / source_total + smoothing)
        / (target.get(key, 0) / target_total + smoothing)
    )


def _trigrams(words: Iterable[str]) -> list[str]:
    return [f" {word} "[start : start + 3] for word in words for start in range(len(word))]
