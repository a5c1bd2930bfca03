"""Learning the vocabulary from the training pairs, and writing them as ids."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.cleaned_pairs import Entry
from seq2seq.corpus.cleaning import Drops, Pair, fits_max_length
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import EOS, UNK, Lang
from seq2seq.text.tokenizers import PLAIN_TOKENIZERS, SubwordTokenizer

_BLOCK_PAIRS = 10_000  # handled at a time
_BLOCK_TOKENS = 2**20  # likewise
_ID_BYTES = 4
_DEFAULT_WORDS = 30000


def new_lang(
    name: str, sample: list[Pair], n_pairs: int, config: Config, reserved: list[str]
) -> Lang:
    """Return a `Lang` called `name`, with the tokenizer that `config` asks for and no counts.

    Subwords are learnt from `sample`. Their number suits a corpus of `n_pairs` pairs. Each of
    `reserved` is a token of its own.
    """
    if config.tokenizer.kind in PLAIN_TOKENIZERS:
        return Lang(name, PLAIN_TOKENIZERS[config.tokenizer.kind]())
    sentences = [sentence for pair in sample for sentence in pair]
    size = config.tokenizer.vocab_size or (
        SubwordTokenizer.least_size(sentences) + min(_merges(n_pairs), most_merges(config))
    )
    if reserved and not config.tokenizer.vocab_size:
        size += len(reserved)
    lang = Lang(name, SubwordTokenizer.learn(sentences, size, reserved))
    for piece in lang.tokenizer.inventory():
        lang.add_word(piece, count=0)
    return lang


def _merges(n_pairs: int) -> int:
    """How many pieces longer than a character a corpus has enough examples for."""
    return max(200, min(n_pairs, 2200), round(24 * n_pairs**0.5))


def most_merges(config: Config) -> int:
    """Return the most subword merges for `config`. Short runs need a narrow output layer."""
    minutes = config.train.max_minutes
    if minutes and minutes <= 15:
        return 4000
    if minutes and minutes <= 120:
        return 8000
    return 16000


@dataclass
class EncodedCorpus:
    """What `encode` found."""

    lang: Lang
    n_outputs: int
    lengths: NDArray[np.int32]  # [N, 2], of every pair given, kept or not
    kept: NDArray[np.bool_]  # [N]


def encode(
    entries: Iterator[Entry], lang: Lang, learn: bool, config: Config, folder: Path, drops: Drops
) -> EncodedCorpus:
    """Write the ids of the pairs that fit `config.max_length`.

    Args:
        entries: The training pairs.
        lang: The vocabulary.
        learn: Whether to add the corpus's tokens to it, and then trim and reorder it.
        config: The length limit and the tokenizer's settings.
        folder: Where the ids go.
        drops: Counts the pairs that are too long, unless augmentation made them.
    """
    draft = folder / "draft.bin"  # ids from before the vocabulary is reordered
    lengths = array("i")
    kept = bytearray()
    augmented_drops = Drops()
    to_ids = _encoder(lang, learn)
    source_counts: Counter[int] = Counter()
    target_counts: Counter[int] = Counter()
    with draft.open("wb") as file:
        while block := list(islice(entries, _BLOCK_PAIRS)):
            sides = []
            for pair, original, name, line in block:
                source = to_ids(pair[0])
                target = to_ids(pair[1])
                own_lengths = (len(source) // _ID_BYTES, len(target) // _ID_BYTES)
                lengths.extend(own_lengths)
                counted_in = drops if name else augmented_drops
                fits = fits_max_length(
                    own_lengths, config.max_length, counted_in, (original, line, name)
                )
                kept.append(fits)
                if fits:
                    sides += [source, target]
            file.writelines(sides)
            source_counts += _count(sides[::2])
            target_counts += _count(sides[1::2])
    final = _final_lang(lang, source_counts, target_counts, config.tokenizer) if learn else lang
    new_ids = np.array([*range(UNK + 1), *final.ids(lang.word2int)], store.id_type(final.n_words))
    _renumber(draft, new_ids, folder / store.TOKENS)
    return EncodedCorpus(
        lang=final,
        n_outputs=int(new_ids[[UNK, *target_counts]].max()) + 1,
        lengths=np.frombuffer(lengths, dtype=np.int32).reshape(-1, 2),
        kept=np.frombuffer(kept, dtype=bool),
    )


def _renumber(draft: Path, new_ids: NDArray[Any], path: Path) -> None:
    with draft.open("rb") as old, path.open("wb") as new:
        while chunk := old.read(_ID_BYTES * _BLOCK_TOKENS):
            new.write(new_ids[np.frombuffer(chunk, dtype=np.uint32)].tobytes())
    draft.unlink()


def _encoder(lang: Lang, learn: bool) -> Callable[[str], bytes]:
    """`lang.encode` of normalised text, as 32-bit ids. Each distinct word is looked up once."""

    def ids(text: str) -> bytes:
        words = lang.tokenizer.split(text)
        found = [lang.add_word(word, count=0) for word in words] if learn else lang.ids(words)
        return array("I", found).tobytes()

    of_word = lru_cache(2**17)(ids)
    end = array("I", [EOS]).tobytes()
    if lang.tokenizer.kind == "char":  # for which the spaces are tokens too
        return lambda sentence: ids(sentence) + end
    return lambda sentence: b"".join(map(of_word, sentence.split(" "))) + end


def _count(sentences: list[bytes]) -> Counter[int]:
    counts = np.bincount(np.frombuffer(b"".join(sentences), dtype=np.uint32))
    return +Counter(dict(enumerate(counts.tolist())))


def _final_lang(
    lang: Lang, source_counts: Counter[int], target_counts: Counter[int], settings: TokenizerConfig
) -> Lang:
    """Trim, and put the target side's tokens first, so that the output layer covers only those."""
    for index, count in (source_counts + target_counts).items():
        if index > UNK:
            lang.add_word(lang.int2word[index], count)
    if settings.kind == "subword":  # every piece stays, or some text could not be spelt
        trimmed = lang.trimmed(min_count=0)
    else:
        min_count = settings.min_count or (2 if settings.kind == "word" else 1)
        trimmed = lang.trimmed(min_count, settings.vocab_size or _DEFAULT_WORDS)
    ordered = sorted(trimmed.word2int, key=lambda word: lang.word2int[word] not in target_counts)
    return trimmed.restricted(ordered)
