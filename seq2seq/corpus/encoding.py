"""Writing the training pairs as ids, and counting their tokens."""

import math
from array import array
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.cleaned_pairs import Entry
from seq2seq.corpus.cleaning import Pair, PairFilter
from seq2seq.corpus.vocabularies import DEFAULT_WORDS, min_count
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import UNK, Lang
from seq2seq.text.tokenizers import Tokenizer

_BLOCK_TOKENS = 2**20  # renumbered at a time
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
    entries: Iterator[Entry],
    lang: Lang,
    learn: bool,
    config: Config,
    folder: Path,
    rules: PairFilter,
) -> EncodedCorpus:
    """Write the ids of the pairs that fit `config.max_length`.

    Args:
        entries: The training pairs.
        lang: The vocabulary.
        learn: Whether to add the corpus's tokens to it, and then trim and reorder it.
        config: The length limit and the tokenizer's settings.
        folder: Where the ids go.
        rules: Counts the pairs that are too long, unless augmentation made them.
    """
    assert config.max_length is not None
    quick = copy(lang)  # it has the same words, and adds to them
    quick.tokenizer = _Remembering(lang.tokenizer)
    to_ids = quick.add_sentence if learn else quick.encode
    uncounted = PairFilter(config.clean)
    draft = folder / "draft.bin"  # ids from before the vocabulary is reordered
    lengths = array("i")
    kept = bytearray()
    target_ids: set[int] = set()
    with draft.open("wb") as file:
        for pair, original, name, line in entries:
            source, target = map(to_ids, pair)
            own_lengths = (len(source), len(target))
            lengths.extend(own_lengths)
            own_rules = rules if name else uncounted
            kept.append(own_rules.fits(own_lengths, config.max_length, (original, line, name)))
            if kept[-1]:
                target_ids.update(target)
                file.write(array("I", source + target))
            elif learn:  # the words of a dropped pair do not count
                for word in lang.words(source) + lang.words(target):
                    lang.add_word(word, count=-1)
    final = _final_lang(lang, target_ids, config.tokenizer) if learn else lang
    new_ids = np.array([*range(UNK + 1), *final.ids(lang.word2int)], store.id_type(final.n_words))
    _renumber(draft, new_ids, folder / store.TOKENS)
    return EncodedCorpus(
        lang=final,
        n_outputs=int(new_ids[[UNK, *target_ids]].max()) + 1,
        lengths=np.frombuffer(lengths, dtype=np.int32).reshape(-1, 2),
        kept=np.frombuffer(kept, dtype=bool),
    )


def _renumber(draft: Path, new_ids: NDArray[Any], path: Path) -> None:
    with draft.open("rb") as old, path.open("wb") as new:
        while chunk := old.read(_ID_BYTES * _BLOCK_TOKENS):
            new.write(new_ids[np.frombuffer(chunk, dtype=np.uint32)].tobytes())
    draft.unlink()


class _Remembering(Tokenizer):
    """Cuts normalised text as another tokenizer does, but each distinct word only once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._by_words = tokenizer.works_word_by_word()
        self._split = lru_cache(2**17 if self._by_words else 0)(tokenizer.split)

    def split(self, sentence: str) -> list[str]:
        parts = sentence.split(" ") if self._by_words else [sentence]
        return list(chain.from_iterable(map(self._split, parts)))


def _final_lang(lang: Lang, target_ids: set[int], settings: TokenizerConfig) -> Lang:
    """Trim, and put the target side's tokens first, so that the output layer covers only those."""
    if settings.kind == "subword":  # every piece stays, or some text could not be spelt
        trimmed = lang.trimmed(min_count=0)
    else:
        trimmed = lang.trimmed(min_count(settings), settings.vocab_size or DEFAULT_WORDS)
        trimmed = trimmed.with_ties_sorted()
    ordered = sorted(trimmed.word2int, key=lambda word: lang.word2int[word] not in target_ids)
    return trimmed.restricted(ordered)
