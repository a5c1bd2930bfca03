"""Extra training pairs, which teach a model to carry placeholders and to translate single words."""

import random
from itertools import cycle, islice

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.dictionary import Dictionary, candidates
from seq2seq.text.conventions import Conventions
from seq2seq.text.words import PLACEHOLDERS, is_unspaced, is_word_part, words

_MIN_CORPUS = 1000  # pairs; a smaller one has too few examples to teach either
_PLACEHOLDER_SHARE = 0.03  # of the corpus's pairs
_FEWEST_WANTED = 1200  # a small corpus gets this many all the same, up to the next share
_LARGEST_SHARE = 0.12
_MOST_DISTINCT = 6000  # a large corpus repeats these, which is quicker than making more
_WORD_SHARE = 0.05
_MOST_WORDS = 2000
_FUNCTION_WORDS = 30  # the commonest entries of a dictionary
# The chance that a word is replaced. Placeholders will mostly stand for numbers and names.
_NUMBER_CHANCE = 1.0
_NAME_CHANCE = 0.4
_WORD_CHANCE = 0.25
_FUNCTION_WORD_CHANCE = 0.01

Stretch = tuple[int, int]


def augment(
    sample: list[Pair], dictionary: Dictionary, conventions: Conventions, n_pairs: int
) -> list[Pair]:
    """Return the extra pairs for a corpus. They depend on the corpus alone, and not on a seed.

    Args:
        sample: Some of its pairs, in random order.
        dictionary: Its words that translate each other.
        conventions: Tell whether its lines are sentences.
        n_pairs: Its size, which decides how many are made.
    """
    if n_pairs < _MIN_CORPUS:
        return []
    pairs = _placeholder_pairs(sample, dictionary, n_pairs)
    if conventions.final_marks.usual:
        pairs += _word_pairs(sample, dictionary, n_pairs)
    return pairs


def _placeholder_pairs(sample: list[Pair], dictionary: Dictionary, n_pairs: int) -> list[Pair]:
    """Copies of pairs with some words replaced, on both sides, by placeholders."""
    wanted = max(_PLACEHOLDER_SHARE * n_pairs, min(_FEWEST_WANTED, _LARGEST_SHARE * n_pairs))
    distinct = min(int(wanted), _MOST_DISTINCT)
    function_words = set(islice(dictionary.translations, _FUNCTION_WORDS))
    dice = random.Random(0)
    # Numbers are rare in many corpora, so the pairs that have one go first, for up to a quarter.
    with_numbers = [pair for pair in sample if regex.search("[0-9]", pair[0])][: distinct // 4]
    made = (
        _with_placeholders(pair, dictionary, function_words, dice) for pair in with_numbers + sample
    )
    pairs = list(islice(filter(None, made), distinct))
    return list(islice(cycle(pairs), int(wanted))) if len(pairs) == _MOST_DISTINCT else pairs


def _word_pairs(sample: list[Pair], dictionary: Dictionary, n_pairs: int) -> list[Pair]:
    """The commonest entries of the dictionary as pairs, spelt as they are inside a sentence."""
    spellings = [_lower_case_words(side) for side in zip(*sample[:20_000], strict=True)]
    pairs = [
        (source, target if target in spellings[1] else target.capitalize())
        for source, target in dictionary.translations.items()
        if source in spellings[0] and source != target and not source.isdigit()
    ]
    return pairs[: min(_MOST_WORDS, int(_WORD_SHARE * n_pairs))]


def _lower_case_words(lines: tuple[str, ...]) -> set[str]:
    """The words that occur somewhere without a capital, or that have no case."""
    text = " ".join(set(" ".join(lines).split()))
    return candidates(regex.sub(r"\b\p{Lu}\p{Ll}+", " ", text))


def _with_placeholders(
    pair: Pair, dictionary: Dictionary, function_words: set[str], dice: random.Random
) -> Pair | None:
    source, target = pair
    if len(words(source)) < 3:
        return None
    in_target = candidates(target)
    unused = dice.sample(PLACEHOLDERS, len(PLACEHOLDERS))
    for word in sorted(candidates(source), key=lambda word: (-len(word), word)):
        translation = dictionary.translations.get(word) if word in dictionary.steady else None
        if word in in_target:
            translation = word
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
