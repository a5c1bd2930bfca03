"""The lexicon in terms of tokens, which is how a network holds it."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from seq2seq.text.known_words import KnownWords
from seq2seq.text.lang import PAD, UNK, Lang
from seq2seq.text.lexicon import lexicon_words
from seq2seq.text.vocabulary import Vocabulary


def token_translations(
    vocabulary: Vocabulary, count: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return the `count` likeliest translations of each token, and their probabilities.

    A token that is part of several words takes its translations from all of them.
    """
    lexicon = vocabulary.lexicon
    lang = vocabulary.lang
    whole = _whole_word_tokens(lang)

    def tokens_of(word: str, side: KnownWords, limit: int) -> dict[int, float]:
        """The ids below `limit` that spell `word`, each with the share of its uses."""
        if forms := {index: n for index, n in whole.get(word, {}).items() if index < limit}:
            return {index: n / sum(forms.values()) for index, n in forms.items()}
        pieces = lang.encode(side.usual_spelling(word) or word)
        return {index: 1.0 for index in pieces if UNK < index < limit}

    @cache
    def target_tokens(word: str) -> dict[int, float]:
        return tokens_of(word, vocabulary.conventions.target_words, vocabulary.n_outputs)

    links: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    uses: dict[int, float] = defaultdict(float)
    for word, translations in lexicon.translations.items():
        for source, share in tokens_of(
            word, vocabulary.conventions.source_words, lang.n_words
        ).items():
            weight = lexicon.counts[word] * share
            uses[source] += weight
            for translation, probability in translations.items():
                for target, target_share in target_tokens(translation).items():
                    # The root keeps a rarer form, such as one with a capital, among the best.
                    links[source][target] += weight * probability * target_share**0.5

    targets = np.full((lang.n_words, count), PAD, np.int64)
    probabilities = np.zeros((lang.n_words, count), np.float32)
    for source, weights in links.items():
        for rank, (target, weight) in enumerate(Counter(weights).most_common(count)):
            targets[source, rank] = target
            probabilities[source, rank] = weight / uses[source]
    return targets, probabilities


def _whole_word_tokens(lang: Lang) -> dict[str, dict[int, int]]:
    """For each word, the tokens in use that spell it alone, in any case, with their counts."""
    whole: dict[str, dict[int, int]] = defaultdict(dict)
    for token, index in lang.word2int.items():
        words = lexicon_words(lang.tokenizer.surface(token), lang.tokenizer)
        if len(words) == 1 and lang.word2count[token]:
            whole[words[0]][index] = lang.word2count[token]
    return whole
