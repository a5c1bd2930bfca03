"""Choosing a corpus's tokens: learning a tokenizer, or extending that of an existing model."""

import string
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import regex

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.fair_shares import balanced_sentences
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.directions import Direction
from seq2seq.text.lang import Lang
from seq2seq.text.languages import UNSPACED
from seq2seq.text.tokenizers import PLAIN_TOKENIZERS, SubwordTokenizer, Tokenizer
from seq2seq.text.words import words

DEFAULT_VOCAB_SIZE = 30000  # for the tokenizers other than subword
_DISTINCT_WORDS_PER_MERGE = 8
_MAX_MERGES = 4000  # for two languages
_UNSPACED_MERGES_SCALE = 3.5  # times the square root of the number of characters in the corpus
_MAX_UNSPACED_MERGES = 20_000
_UNSPACED_RUN = regex.compile(rf"[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]+", regex.V1)
# In fine-tuning, pieces for new characters are learnt from this many sentences at most, and a
# piece is added only if it occurs this often in them.
_MAX_EXTENSION_SENTENCES = 5000
_MIN_PIECE_COUNT = 5


class Sample(NamedTuple):
    """Some pairs of one direction's corpus, and the number of pairs in all of it."""

    pairs: list[Pair]
    corpus_size: int


def learn_tokenizer(
    samples: dict[Direction, Sample], config: Config, reserved: list[str], inherited: Inherited
) -> Tokenizer:
    """Return the tokenizer for all directions. `whole_words.py` may add more pieces to it later.

    Args:
        samples: The text from which subwords are learnt.
        reserved: Strings that must each be a single token.
        inherited: An existing vocabulary or tokenizer, which is used instead of learning one.
    """
    if inherited.vocabulary:
        return inherited.vocabulary.lang.tokenizer
    if config.tokenizer.kind in PLAIN_TOKENIZERS:
        return PLAIN_TOKENIZERS[config.tokenizer.kind]()
    if inherited.tokenizer:
        return inherited.tokenizer
    sides = {direction: _sides_to_learn_from(sample.pairs) for direction, sample in samples.items()}
    # More languages need no more merges: their frequent words become whole tokens anyway.
    merges = fmean(
        min(max(_merges_for_size(size), _merges_for_word_forms(chain(*texts))), _MAX_MERGES)
        for (_, size), texts in zip(samples.values(), sides.values(), strict=True)
    )
    sentences = balanced_sentences(sides)
    size = SubwordTokenizer.min_size(sentences) + round(merges) + len(reserved)
    if config.tokenizer.vocab_size:
        return SubwordTokenizer.learn(sentences, config.tokenizer.vocab_size, reserved)
    tokenizer = SubwordTokenizer.learn(sentences, size, reserved)
    unspaced = {
        language: (side, sample.corpus_size)
        for (direction, sample), texts in zip(samples.items(), sides.values(), strict=True)
        for language, side in zip(direction, texts, strict=True)
        if _is_unspaced(side)
    }
    for side, corpus_size in unspaced.values():
        tokenizer = _with_unspaced_words(tokenizer, side, corpus_size)
    return tokenizer


def _is_unspaced(sentences: list[str]) -> bool:
    text = "".join(sentences[:1000])
    return 2 * sum(map(len, _UNSPACED_RUN.findall(text))) > len(text)


def _with_unspaced_words(
    tokenizer: SubwordTokenizer, sentences: list[str], corpus_size: int
) -> SubwordTokenizer:
    """Add the words of a language without spaces, given `sentences` from a corpus of that size.

    Nothing shows where its words end, so further merges of its own take the place of whole words.
    """
    characters = corpus_size * fmean(map(len, sentences))
    merges = min(round(_UNSPACED_MERGES_SCALE * characters**0.5), _MAX_UNSPACED_MERGES)
    runs = [run for sentence in sentences for run in _UNSPACED_RUN.findall(sentence)]
    learnt = SubwordTokenizer.learn(
        runs, SubwordTokenizer.min_size(runs) + merges, dummy_prefix=False
    )
    known = set(tokenizer.inventory())
    return tokenizer.with_pieces([piece for piece in learnt.inventory() if piece not in known])


def new_lang(name: str, tokenizer: Tokenizer) -> Lang:
    """Return a `Lang` that has the fixed inventory of `tokenizer`, with all counts zero."""
    lang = Lang(name, tokenizer)
    for piece in tokenizer.inventory():
        lang.add_word(piece, count=0)
    return lang


def min_count(settings: TokenizerConfig) -> int:
    """Return how often a word or character must occur to be a token under `settings`."""
    return settings.min_count or (2 if settings.kind == "word" else 1)


def _sides_to_learn_from(sample: list[Pair]) -> tuple[list[str], list[str]]:
    """Return the sources and the targets. A side that consists of single words is spelt out.

    No subwords are then learnt from that side. In a pronunciation dictionary, for example, each
    word occurs only once, so the model has to learn from its letters.
    """

    def side(lines: list[str]) -> list[str]:
        some = lines[:: len(lines) // 1000 + 1]
        single_words = sum(" " not in line and len(words(line)) == 1 for line in some)
        return list(map(" ".join, lines)) if single_words > 0.9 * len(some) else lines

    return side([source for source, _ in sample]), side([target for _, target in sample])


def _merges_for_size(n_pairs: int) -> int:
    """Return the number of BPE merges that a corpus of `n_pairs` has enough examples to train."""
    return max(200, min(n_pairs, 2200), round(24 * n_pairs**0.5))


def _merges_for_word_forms(sentences: Iterable[str]) -> int:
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
        extended.tokenizer = with_whole_words(tokenizer, [], chain(*dictionary))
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
