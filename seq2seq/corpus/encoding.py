"""Writing the training pairs as ids, and counting their tokens."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.cleaned_pairs import Entry
from seq2seq.corpus.cleaning import Drops, Pair, fits_max_length
from seq2seq.corpus.vocabularies import DEFAULT_WORDS, min_count
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import EOS, UNK, Lang

_BLOCK_PAIRS = 10_000  # handled at a time
_BLOCK_TOKENS = 2**20  # likewise
_ID_BYTES = 4

# A fitted `max_length` keeps this share of the pairs, unless that would take more than the most.
_KEPT_PERCENTILE = 99
_MOST_FITTED_LENGTH = 300
LENGTH_SAMPLE = 5000  # pairs


def fitted_max_length(samples: list[list[Pair]], lang: Lang, least: int) -> int:
    """Return a `max_length` of at least `least` that nearly all of each of `samples` fits."""

    def needed_for(sample: list[Pair]) -> int:
        lengths = [max(len(lang.encode(side)) for side in pair) for pair in sample[:LENGTH_SAMPLE]]
        return int(np.percentile(lengths, _KEPT_PERCENTILE, method="higher"))

    needed = max(map(needed_for, samples))
    return max(least, min(10 * math.ceil(needed / 10), _MOST_FITTED_LENGTH))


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
    assert config.max_length is not None
    draft = folder / "draft.bin"  # ids from before the vocabulary is reordered
    lengths = array("i")
    kept = bytearray()
    augmented_drops = Drops()
    to_ids = _encoder(lang, learn)
    source_counts: Counter[int] = Counter()
    target_counts: Counter[int] = Counter()
    with draft.open("wb") as file:
        for first in entries:
            sides = []
            for pair, original, name, line in chain([first], islice(entries, _BLOCK_PAIRS)):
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
    if not lang.tokenizer.works_word_by_word():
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
        trimmed = lang.trimmed(min_count(settings), settings.vocab_size or DEFAULT_WORDS)
        trimmed = trimmed.with_ties_sorted()
    ordered = sorted(trimmed.word2int, key=lambda word: lang.word2int[word] not in target_counts)
    return trimmed.restricted(ordered)
