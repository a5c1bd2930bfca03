"""Signs that a translation is not to be trusted. docs/benchmarks.md shows what each is worth."""

import math
from collections import Counter
from itertools import pairwise

from seq2seq.corpus.cleaning import letters
from seq2seq.text.conventions import Conventions
from seq2seq.text.words import LETTERS, fold
from seq2seq.typed_text.alignment import Aligned

DROPPED = "dropped"  # it is much shorter than the corpus's translations of such a source
INVENTED = "invented"  # it is much longer, says something twice, or has a number of its own
UNFAMILIAR = "unfamiliar"  # much of the source is unlike anything in the corpus
UNSURE = "unsure"  # the model gave its own words a low probability

# Standard deviations from the corpus's ratio of lengths.
_TOO_SHORT = -2.0
_TOO_LONG = 3.0
_LEAST_DEVIATION = 0.15  # the lengths of a synthetic corpus vary less than any real text's
_LOW_LOG_PROB = -0.9  # for each token
_UNKNOWN_SHARE = 0.3  # of a sentence's words, beyond twice what is usual for the corpus
_CONTENT_WORD = 4  # letters


def doubts_about(
    sentence: Aligned, unknown_share: float, is_lone_word: bool, conventions: Conventions
) -> set[str]:
    """Return the reasons to distrust the translation of one sentence.

    Args:
        sentence: Its masked source and translation.
        unknown_share: Of its words, those that the corpus lacks and that are no names.
        is_lone_word: Whether it is a single word, whose length says little.
        conventions: Those of the model's corpus.
    """
    doubts = set()
    if unknown_share > min(0.9, _UNKNOWN_SHARE + 2 * conventions.lexicon.unknown_rate):
        doubts.add(UNFAMILIAR)
    if not sentence.token_count:  # it was only copied
        return doubts
    source = sentence.source_text
    target = sentence.target_text
    mean, deviation = conventions.length_ratio
    ratio = math.log((letters(target) + 5) / (letters(source) + 5))
    distance = 0.0 if is_lone_word else (ratio - mean) / max(deviation, _LEAST_DEVIATION)
    if distance < _TOO_SHORT:
        doubts.add(DROPPED)
    is_unsure = sentence.log_prob / sentence.token_count < _LOW_LOG_PROB
    if is_unsure:
        doubts.add(UNSURE)
    has_new_number = any(map(str.isdigit, target)) and not any(map(str.isdigit, source))
    if distance > _TOO_LONG or _repeats(target, source) or (has_new_number and is_unsure):
        doubts.add(INVENTED)
    return doubts


def _repeats(target: str, source: str) -> bool:
    """Whether two words in a row stand twice in the translation, where the source repeats none."""
    source_words = [fold(word) for word in LETTERS.findall(source) if len(word) > 2]
    if len(set(source_words)) < len(source_words):
        return False
    words = [fold(word) for word in LETTERS.findall(target)]
    pairs = Counter(pair for pair in pairwise(words) if max(map(len, pair)) >= _CONTENT_WORD)
    return any(count > 1 for count in pairs.values())
