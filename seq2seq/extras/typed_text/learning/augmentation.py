"""Extra training pairs, which teach a model placeholders, single words and long sentences."""

import random
from itertools import cycle, islice

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.learning.joined_pairs import joined_pairs
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import is_unspaced, is_word_part, words

MIN_CORPUS = 1000  # pairs; a smaller one has too few examples to teach either
_PLACEHOLDER_SHARE = 0.03  # of the corpus's pairs
_FEWEST_WANTED = 1200  # a small corpus gets this many all the same, up to the next share
_LARGEST_SHARE = 0.12
_MOST_DISTINCT = 6000  # a large corpus repeats these, which is quicker than making more
_WORD_SHARE = 0.05
_MOST_WORDS = 2000
# An entry of the lexicon is used if its word is this common, and its translation this likely.
_LEAST_COUNT = 3
_LEAST_PROBABILITY = 0.3
# Words that nearly always become one other word are mostly nouns, names and numbers.
_STEADY = 0.7
_FUNCTION_WORDS = 30  # the commonest entries
# The chance that a word is replaced. Placeholders will mostly stand for numbers and names.
_NUMBER_CHANCE = 1.0
_NAME_CHANCE = 0.4
_WORD_CHANCE = 0.25
_FUNCTION_WORD_CHANCE = 0.01

Stretch = tuple[int, int]


def augment(
    sample: list[Pair], vocabulary: Vocabulary, conventions: Conventions, n_pairs: int
) -> list[Pair]:
    """Return the extra pairs for a corpus. They depend on the corpus alone, and not on a seed.

    Args:
        sample: Some of its pairs, in random order.
        vocabulary: Has its lexicon.
        conventions: Tell whether its lines are sentences.
        n_pairs: Its size, which decides how many are made.
    """
    lexicon = vocabulary.lexicon
    commonest = sorted(lexicon.mutual, key=lambda word: (-lexicon.counts[word], word))
    entries = {
        word: lexicon.mutual[word]
        for word in commonest
        if lexicon.counts[word] >= _LEAST_COUNT
        and lexicon.probability(word, lexicon.mutual[word]) >= _LEAST_PROBABILITY
    }
    pairs = _placeholder_pairs(sample, vocabulary, set(islice(entries, _FUNCTION_WORDS)), n_pairs)
    if conventions.final_marks.usual:
        pairs += _word_pairs(entries, conventions, n_pairs)
        pairs += joined_pairs(sample, conventions, n_pairs)
    return pairs


def _placeholder_pairs(
    sample: list[Pair], vocabulary: Vocabulary, function_words: set[str], n_pairs: int
) -> list[Pair]:
    """Copies of pairs with some words replaced, on both sides, by placeholders."""
    wanted = max(_PLACEHOLDER_SHARE * n_pairs, min(_FEWEST_WANTED, _LARGEST_SHARE * n_pairs))
    distinct = min(int(wanted), _MOST_DISTINCT)
    dice = random.Random(0)
    # Numbers are rare in many corpora, so the pairs that have one go first, for up to a quarter.
    with_numbers = [pair for pair in sample if regex.search("[0-9]", pair[0])][: distinct // 4]
    made = (
        _with_placeholders(pair, vocabulary, function_words, dice) for pair in with_numbers + sample
    )
    pairs = list(islice(filter(None, made), distinct))
    return list(islice(cycle(pairs), int(wanted))) if len(pairs) == _MOST_DISTINCT else pairs


def _word_pairs(entries: dict[str, str], conventions: Conventions, n_pairs: int) -> list[Pair]:
    """The first of `entries` that are no names as pairs, spelt as they are inside a sentence."""
    pairs = [
        (source, conventions.target_words.usual_spelling(target) or target)
        for source, target in entries.items()
        if conventions.source_words.usual_spelling(source) in (source, None)
        and source != target
        and not source.isdigit()
    ]
    return pairs[: min(_MOST_WORDS, int(_WORD_SHARE * n_pairs))]


def _with_placeholders(
    pair: Pair, vocabulary: Vocabulary, function_words: set[str], dice: random.Random
) -> Pair | None:
    source, target = pair
    if len(words(source)) < 3:
        return None
    lexicon = vocabulary.lexicon
    in_target = set(vocabulary.words(target))
    unused = dice.sample(PLACEHOLDERS, len(PLACEHOLDERS))
    for word in sorted(set(vocabulary.words(source)), key=lambda word: (-len(word), word)):
        translation = word if word in in_target else lexicon.mutual.get(word)
        if translation != word and lexicon.probability(word, translation or "") < _STEADY:
            continue
        roll = dice.random()
        if translation is None or translation not in in_target or not unused:
            continue
        here = _only_occurrence(word, source)
        there = _only_occurrence(translation, target)
        if here and there and roll < _chance(word, translation, source, here, function_words):
            placeholder = unused.pop()
            source = source[: here[0]] + placeholder + source[here[1] :]
            target = target[: there[0]] + placeholder + target[there[1] :]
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
    """Where `word` stands in `text`, in any case, if it does so once and not inside another."""
    searched = text.lower() if word.islower() else text
    start = searched.find(word)
    end = start + len(word)
    if start < 0 or len(searched) != len(text) or searched.find(word, end) >= 0:
        return None
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return None if not is_unspaced(word) and any(map(is_word_part, neighbours)) else (start, end)
