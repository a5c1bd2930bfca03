"""Extra training pairs, which teach a model placeholders, single words and long sentences."""

import random
from itertools import cycle, islice

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.learning.joined_pairs import joined_pairs
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.spans import Stretch
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import is_unspaced, is_word_part, words

# A corpus with fewer pairs than this has too few examples to be augmented.
MIN_CORPUS = 1000
# The pairs with placeholders amount to this share of the corpus. A small corpus gets the minimum
# number instead, as long as that does not exceed the maximum share.
_PLACEHOLDER_SHARE = 0.03
_MIN_PLACEHOLDER_PAIRS = 1200
_MAX_PLACEHOLDER_SHARE = 0.12
# Beyond this number the same pairs are repeated, which is quicker than making more.
_MAX_DISTINCT_PAIRS = 6000
# The pairs of single words amount to this share of the corpus, up to a maximum number.
_WORD_PAIR_SHARE = 0.05
_MAX_WORD_PAIRS = 2000
# An entry of the lexicon is used if its word is this common, and its translation this likely.
_MIN_ENTRY_COUNT = 3
_MIN_ENTRY_PROBABILITY = 0.3
# A word is replaced by a placeholder only if it is copied, or has one translation that is this
# likely. Such words are mostly nouns, names and numbers.
_MIN_REPLACED_PROBABILITY = 0.7
# This many of the commonest entries of the lexicon are taken to be function words.
_N_FUNCTION_WORDS = 30
# The chance that a word is replaced. Placeholders will mostly stand for numbers and names.
_NUMBER_CHANCE = 1.0
_NAME_CHANCE = 0.4
_WORD_CHANCE = 0.25
_FUNCTION_WORD_CHANCE = 0.01


def augment(
    sample: list[Pair], vocabulary: Vocabulary, conventions: Conventions, n_pairs: int
) -> list[Pair]:
    """Return the extra pairs for a corpus. They depend on the corpus alone, and not on a seed.

    Args:
        sample: Some pairs of the corpus, in random order.
        vocabulary: The vocabulary, with the lexicon of this corpus.
        conventions: The conventions of the corpus, which tell whether its lines are sentences.
        n_pairs: The size of the corpus, which decides how many pairs are made.
    """
    lexicon = vocabulary.lexicon
    commonest = sorted(lexicon.mutual, key=lambda word: (-lexicon.counts[word], word))
    entries = {
        word: lexicon.mutual[word]
        for word in commonest
        if lexicon.counts[word] >= _MIN_ENTRY_COUNT
        and lexicon.probability(word, lexicon.mutual[word]) >= _MIN_ENTRY_PROBABILITY
    }
    pairs = _placeholder_pairs(sample, vocabulary, set(islice(entries, _N_FUNCTION_WORDS)), n_pairs)
    if conventions.final_marks.usual:
        pairs += _word_pairs(entries, conventions, n_pairs)
        pairs += joined_pairs(sample, conventions, n_pairs)
    return pairs


def _placeholder_pairs(
    sample: list[Pair], vocabulary: Vocabulary, function_words: set[str], n_pairs: int
) -> list[Pair]:
    """Copies of pairs with some words replaced, on both sides, by placeholders."""
    wanted = max(
        _PLACEHOLDER_SHARE * n_pairs, min(_MIN_PLACEHOLDER_PAIRS, _MAX_PLACEHOLDER_SHARE * n_pairs)
    )
    distinct = min(int(wanted), _MAX_DISTINCT_PAIRS)
    rng = random.Random(0)
    # Numbers are rare in many corpora, so pairs with a number come first, and may make up a quarter
    # of the result.
    with_numbers = [pair for pair in sample if regex.search("[0-9]", pair[0])][: distinct // 4]
    made = (
        _with_placeholders(pair, vocabulary, function_words, rng) for pair in with_numbers + sample
    )
    pairs = list(islice(filter(None, made), distinct))
    return list(islice(cycle(pairs), int(wanted))) if len(pairs) == _MAX_DISTINCT_PAIRS else pairs


def _word_pairs(entries: dict[str, str], conventions: Conventions, n_pairs: int) -> list[Pair]:
    """Return the first `entries` that are not names as pairs, spelt as inside a sentence."""
    pairs = [
        (source, conventions.target_words.usual_spelling(target) or target)
        for source, target in entries.items()
        if conventions.source_words.usual_spelling(source) in (source, None)
        and source != target
        and not source.isdigit()
    ]
    return pairs[: min(_MAX_WORD_PAIRS, int(_WORD_PAIR_SHARE * n_pairs))]


def _with_placeholders(
    pair: Pair, vocabulary: Vocabulary, function_words: set[str], rng: random.Random
) -> Pair | None:
    source, target = pair
    if len(words(source)) < 3:
        return None
    lexicon = vocabulary.lexicon
    in_target = set(vocabulary.words(target))
    unused = rng.sample(PLACEHOLDERS, len(PLACEHOLDERS))
    for word in sorted(set(vocabulary.words(source)), key=lambda word: (-len(word), word)):
        translation = word if word in in_target else lexicon.mutual.get(word)
        if (
            translation != word
            and lexicon.probability(word, translation or "") < _MIN_REPLACED_PROBABILITY
        ):
            continue
        draw = rng.random()
        if translation is None or translation not in in_target or not unused:
            continue
        source_range = _only_occurrence(word, source)
        target_range = _only_occurrence(translation, target)
        if (
            source_range
            and target_range
            and draw < _chance(word, translation, source, source_range, function_words)
        ):
            placeholder = unused.pop()
            source = source[: source_range[0]] + placeholder + source[source_range[1] :]
            target = target[: target_range[0]] + placeholder + target[target_range[1] :]
    return (source, target) if len(unused) < len(PLACEHOLDERS) else None


def _chance(
    word: str, translation: str, source: str, at: Stretch, function_words: set[str]
) -> float:
    if word.isdigit():
        return _NUMBER_CHANCE
    is_capitalised = source[slice(*at)].istitle()
    if len(word) > 2 and is_capitalised and (word == translation or at[0] > 0):
        return _NAME_CHANCE
    is_short = len(word) <= 2 and not is_unspaced(word)
    return _FUNCTION_WORD_CHANCE if word in function_words or is_short else _WORD_CHANCE


def _only_occurrence(word: str, text: str) -> Stretch | None:
    """Return where `word` is in `text`, if it occurs exactly once and as a whole word."""
    searched = text.lower() if word.islower() else text
    start = searched.find(word)
    end = start + len(word)
    if start < 0 or len(searched) != len(text) or searched.find(word, end) >= 0:
        return None
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return None if not is_unspaced(word) and any(map(is_word_part, neighbours)) else (start, end)
