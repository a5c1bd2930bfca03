"""The `Lang` that a corpus is encoded with: learnt from it, taken over, or taken over and grown."""

import string
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import Lang
from seq2seq.text.tokenizers import PLAIN_TOKENIZERS, SubwordTokenizer, Tokenizer
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import words

DEFAULT_WORDS = 30000
_WORDS_FOR_A_MERGE = 8
_MOST_MERGES = 4000
_GROWTH_SENTENCES = 5000  # from which pieces are learnt for new characters
_LEAST_PIECE_COUNT = 5  # in those


class Inherited(NamedTuple):
    """What a corpus takes over from an existing model, instead of learning it."""

    vocabulary: Vocabulary | None = None  # its tokens keep their ids
    tokenizer: SubwordTokenizer | None = None  # only the pieces, from a SentencePiece file
    fine_tunes: bool = False  # if so, the vocabulary may grow, and keeps its lexicon
    least_max_length: int = 50
    held_out: dict[str, list[Pair]] | None = None  # the dev and test sets
    seen: NDArray[np.uint64] | None = None  # the keys of the sources that it was trained on


def learn_tokenizer(
    sample: list[Pair], n_pairs: int, config: Config, reserved: list[str], inherited: Inherited
) -> Tokenizer:
    """Return the tokenizer that a corpus begins with, before it is given whole words.

    Args:
        sample: Pairs of the corpus, from which subwords are learnt.
        n_pairs: The size of the corpus, which decides how many.
        config: Has the tokenizer's settings.
        reserved: Each of these becomes a token of its own.
        inherited: What is given already.
    """
    if inherited.vocabulary:
        return inherited.vocabulary.lang.tokenizer
    if config.tokenizer.kind in PLAIN_TOKENIZERS:
        return PLAIN_TOKENIZERS[config.tokenizer.kind]()
    if inherited.tokenizer:
        return inherited.tokenizer
    sentences = _with_word_lists_spelt_out(sample)
    merges = min(max(_merges(n_pairs), _merges_for_word_forms(sentences)), _MOST_MERGES)
    size = SubwordTokenizer.least_size(sentences) + merges + len(reserved)
    return SubwordTokenizer.learn(sentences, config.tokenizer.vocab_size or size, reserved)


def lang_of(name: str, tokenizer: Tokenizer) -> Lang:
    """Return a `Lang` of that `name` with the tokens that `tokenizer` needs, and no counts."""
    lang = Lang(name, tokenizer)
    for piece in tokenizer.inventory():
        lang.add_word(piece, count=0)
    return lang


def min_count(settings: TokenizerConfig) -> int:
    """Return how often a word or character must occur to be a token under `settings`."""
    return settings.min_count or (2 if settings.kind == "word" else 1)


def _with_word_lists_spelt_out(sample: list[Pair]) -> list[str]:
    """Both sides of each pair, with spaces between the letters of a side that is single words.

    No subwords are then learnt from that side. In a list of words and their pronunciations, say,
    each word occurs once, and what there is to learn is in its letters.
    """
    is_word_list = [
        sum(" " not in line and len(words(line)) == 1 for line in side) > 0.9 * len(side)
        for side in zip(*sample[:: len(sample) // 1000 + 1], strict=True)
    ]
    return [
        " ".join(line) if spell_out else line
        for pair in sample
        for line, spell_out in zip(pair, is_word_list, strict=True)
    ]


def _merges(n_pairs: int) -> int:
    """How many pieces longer than a character a corpus has enough examples for."""
    return max(200, min(n_pairs, 2200), round(24 * n_pairs**0.5))


def _merges_for_word_forms(sentences: list[str]) -> int:
    """A language that inflects a lot has many distinct words, and needs more pieces for them."""
    forms = {word for sentence in sentences for word in sentence.lower().split()}
    distinct = {word.strip(string.punctuation) for word in forms}
    return len(distinct) // _WORDS_FOR_A_MERGE


def grown_lang(
    lang: Lang, sample: list[Pair], dictionary: list[Pair], settings: TokenizerConfig
) -> Lang:
    """Return a copy of `lang` with new tokens at its end, as `settings` allow.

    They are for what it cannot write of `sample`, and for the words of the `dictionary`.
    """
    sentences = [sentence for pair in sample + dictionary for sentence in pair]
    grown = lang.restricted(lang.word2int)
    if isinstance(lang.tokenizer, SubwordTokenizer):
        tokenizer = lang.tokenizer.with_pieces(_pieces_for_new_characters(lang, sentences))
        grown.tokenizer = with_whole_words(tokenizer, [], dictionary)
        old = set(lang.tokenizer.inventory())
        added = [piece for piece in grown.tokenizer.inventory() if piece not in old]
        if not added:
            return lang
        counts = Counter(token for text in sentences for token in grown.tokenizer.split(text))
    else:
        counts = Counter(token for text in sentences for token in lang.tokenizer.split(text))
        new = [word for word, _ in counts.most_common() if word not in lang.word2int]
        added = [word for word in new[:DEFAULT_WORDS] if counts[word] >= min_count(settings)]
        added.sort(key=lambda word: (-counts[word], word))
    for token in added:
        grown.add_word(token, counts[token])
    return grown


def _pieces_for_new_characters(lang: Lang, sentences: list[str]) -> list[str]:
    """Each piece has a new character, so text without one is cut as it was before."""
    new = set().union(*sentences) - lang.word2int.keys() - {" "}
    if not new:
        return []
    affected = [sentence for sentence in sentences if not new.isdisjoint(sentence)]
    affected = affected[:_GROWTH_SENTENCES]
    size = SubwordTokenizer.least_size(affected) + _merges(len(affected))
    learnt = SubwordTokenizer.learn(affected, size)
    text = " " + " ".join(affected)
    merges = [
        piece
        for piece in learnt.inventory()
        if len(piece) > 1 and piece not in lang.word2int and not new.isdisjoint(piece)
        if text.count(learnt.surface(piece)) >= _LEAST_PIECE_COUNT
    ]
    return [*merges, *sorted(new)]
