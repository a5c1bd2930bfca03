"""Converting the lexicon from words to token ids, which is the form that a network uses."""

from collections import Counter, defaultdict
from functools import cache

from seq2seq.text.lang import UNK, Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words


def token_translations(
    lexicon: Lexicon, lang: Lang, n_outputs: int
) -> dict[int, list[tuple[int, float]]]:
    """Return the translations of each token id with their probabilities, the likeliest first.

    A token that is part of several words takes its translations from all of them. Only ids below
    `n_outputs` can be translations.
    """
    source_spellings, target_spellings = lexicon.spellings
    whole = _whole_word_tokens(lang)

    def tokens_of(word: str, spellings: dict[str, str], limit: int) -> dict[int, float]:
        """Map each id below `limit` that encodes `word` to the fraction of uses that have it."""
        if forms := {index: n for index, n in whole.get(word, {}).items() if index < limit}:
            return {index: n / sum(forms.values()) for index, n in forms.items()}
        pieces = lang.encode(spellings.get(word, word))
        return {index: 1.0 for index in pieces if UNK < index < limit}

    @cache
    def target_tokens(word: str) -> dict[int, float]:
        return tokens_of(word, target_spellings, n_outputs)

    links: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    totals: dict[int, float] = defaultdict(float)
    for word, translations in lexicon.translations.items():
        for source, source_fraction in tokens_of(word, source_spellings, lang.n_words).items():
            weight = lexicon.counts[word] * source_fraction
            totals[source] += weight
            for translation, probability in translations.items():
                for target, target_fraction in target_tokens(translation).items():
                    # The square root keeps a rarer form, such as a capitalised one, highly ranked.
                    links[source][target] += weight * probability * target_fraction**0.5

    return {
        source: [(target, n / totals[source]) for target, n in Counter(weights).most_common()]
        for source, weights in links.items()
    }


def _whole_word_tokens(lang: Lang) -> dict[str, dict[int, int]]:
    """Map each word to the ids and counts of the single tokens that spell it, ignoring case."""
    whole: dict[str, dict[int, int]] = defaultdict(dict)
    for token, index in lang.word2int.items():
        words = lexicon_words(lang.tokenizer.surface(token), lang.tokenizer)
        if len(words) == 1 and lang.word2count[token]:
            whole[words[0]][index] = lang.word2count[token]
    return whole
