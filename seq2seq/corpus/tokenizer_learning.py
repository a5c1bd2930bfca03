"""Choosing a corpus's tokens: learning a tokenizer, or extending that of an existing model."""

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

DEFAULT_VOCAB_SIZE = 30000  # for the tokenizers other than subword
_DISTINCT_WORDS_PER_MERGE = 8
_MAX_MERGES = 4000
# In fine-tuning, pieces for new characters are learnt from this many sentences at most, and a
# piece is added only if it occurs this often in them.
_MAX_EXTENSION_SENTENCES = 5000
_MIN_PIECE_COUNT = 5


class Inherited(NamedTuple):
    """What preparation reuses from an existing model, instead of learning it from the corpus.

    Attributes:
        vocabulary: The model's vocabulary. Its tokens keep their ids.
        tokenizer: A tokenizer from a SentencePiece file, to use when there is no `vocabulary`.
        fine_tunes: Whether the model is fine-tuned. If so, its vocabulary may gain tokens, and its
            lexicon is merged with that of the new corpus.
        min_max_length: The lower limit for a `max_length` that is chosen automatically.
        held_out: The "dev" and "test" pairs to use, instead of reading or choosing them.
        seen: The keys of the sources that the model was trained on.
    """

    vocabulary: Vocabulary | None = None
    tokenizer: SubwordTokenizer | None = None
    fine_tunes: bool = False
    min_max_length: int = 50
    held_out: dict[str, list[Pair]] | None = None
    seen: NDArray[np.uint64] | None = None


def learn_tokenizer(
    sample: list[Pair], n_pairs: int, config: Config, reserved: list[str], inherited: Inherited
) -> Tokenizer:
    """Return the tokenizer for a corpus. `whole_words.py` may add more pieces to it later.

    Args:
        sample: Pairs of the corpus, from which subwords are learnt.
        n_pairs: The size of the corpus, which determines the number of subwords.
        reserved: Strings that must each be a single token.
        inherited: An existing vocabulary or tokenizer, which is used instead of learning one.
    """
    if inherited.vocabulary:
        return inherited.vocabulary.lang.tokenizer
    if config.tokenizer.kind in PLAIN_TOKENIZERS:
        return PLAIN_TOKENIZERS[config.tokenizer.kind]()
    if inherited.tokenizer:
        return inherited.tokenizer
    sentences = _with_word_lists_spelt_out(sample)
    merges = min(max(_merges_for_size(n_pairs), _merges_for_word_forms(sentences)), _MAX_MERGES)
    size = SubwordTokenizer.min_size(sentences) + merges + len(reserved)
    return SubwordTokenizer.learn(sentences, config.tokenizer.vocab_size or size, reserved)


def new_lang(name: str, tokenizer: Tokenizer) -> Lang:
    """Return a `Lang` that has the fixed inventory of `tokenizer`, with all counts zero."""
    lang = Lang(name, tokenizer)
    for piece in tokenizer.inventory():
        lang.add_word(piece, count=0)
    return lang


def min_count(settings: TokenizerConfig) -> int:
    """Return how often a word or character must occur to be a token under `settings`."""
    return settings.min_count or (2 if settings.kind == "word" else 1)


def _with_word_lists_spelt_out(sample: list[Pair]) -> list[str]:
    """Return both sides of each pair. A side that consists of single words is split into letters.

    No subwords are then learnt from that side. In a pronunciation dictionary, for example, each
    word occurs only once, so the model has to learn from its letters.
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


def _merges_for_size(n_pairs: int) -> int:
    """Return the number of BPE merges that a corpus of `n_pairs` has enough examples to train."""
    return max(200, min(n_pairs, 2200), round(24 * n_pairs**0.5))


def _merges_for_word_forms(sentences: list[str]) -> int:
    """Return a number of merges in proportion to the distinct words, for inflected languages."""
    forms = {word for sentence in sentences for word in sentence.lower().split()}
    distinct = {word.strip(string.punctuation) for word in forms}
    return len(distinct) // _DISTINCT_WORDS_PER_MERGE


def extend_lang(
    lang: Lang, sample: list[Pair], dictionary: list[Pair], settings: TokenizerConfig
) -> Lang:
    """Return `lang` with tokens appended for fine-tuning. The existing tokens keep their ids.

    The new tokens cover the characters or words of `sample` that `lang` lacks, and the words of
    the `dictionary`. `lang` itself is not changed.
    """
    sentences = [sentence for pair in sample + dictionary for sentence in pair]
    extended = lang.restricted(lang.word2int)
    if isinstance(lang.tokenizer, SubwordTokenizer):
        tokenizer = lang.tokenizer.with_pieces(_pieces_for_new_characters(lang, sentences))
        extended.tokenizer = with_whole_words(tokenizer, [], dictionary)
        old = set(lang.tokenizer.inventory())
        added = [piece for piece in extended.tokenizer.inventory() if piece not in old]
        if not added:
            return lang
        counts = Counter(token for text in sentences for token in extended.tokenizer.split(text))
    else:
        counts = Counter(token for text in sentences for token in lang.tokenizer.split(text))
        new = [word for word, _ in counts.most_common() if word not in lang.word2int]
        added = [word for word in new[:DEFAULT_VOCAB_SIZE] if counts[word] >= min_count(settings)]
        added.sort(key=lambda word: (-counts[word], word))
    for token in added:
        extended.add_word(token, counts[token])
    return extended


def _pieces_for_new_characters(lang: Lang, sentences: list[str]) -> list[str]:
    """Learn pieces for the characters of `sentences` that `lang` lacks.

    Every such piece contains a new character, so other text is tokenised exactly as before.
    """
    new = set().union(*sentences) - lang.word2int.keys() - {" "}
    if not new:
        return []
    affected = [sentence for sentence in sentences if not new.isdisjoint(sentence)]
    affected = affected[:_MAX_EXTENSION_SENTENCES]
    size = SubwordTokenizer.min_size(affected) + _merges_for_size(len(affected))
    learnt = SubwordTokenizer.learn(affected, size)
    text = " " + " ".join(affected)
    merges = [
        piece
        for piece in learnt.inventory()
        if len(piece) > 1 and piece not in lang.word2int and not new.isdisjoint(piece)
        if text.count(learnt.surface(piece)) >= _MIN_PIECE_COUNT
    ]
    return [*merges, *sorted(new)]
