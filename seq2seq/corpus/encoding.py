"""Encoding the training pairs as token ids on disk, and counting their tokens.

A new vocabulary is ordered by frequency, which is known only after the whole corpus has been read.
So the pairs are first written with provisional ids, and that file is then renumbered.
"""

import math
from array import array
from collections import Counter
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.cleaned_pairs import Entry
from seq2seq.corpus.cleaning import Pair, PairFilter
from seq2seq.corpus.fair_shares import take_turns
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.tokenizer_learning import DEFAULT_VOCAB_SIZE, min_count
from seq2seq.corpus.vocabulary_learning import Learnt
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import SPECIALS, UNK, Lang
from seq2seq.text.tokenizers import Tokenizer
from seq2seq.text.vocabulary import Vocabulary

_CHUNK_BYTES = 2**22  # of provisional ids, renumbered at a time
_KEPT_PERCENTILE = 99
_MAX_CHOSEN_LENGTH = 300
_LENGTH_SAMPLE_SIZE = 5000  # pairs


def choose_max_length(learnt: list[Learnt], inherited: Inherited) -> int:
    """Return a `max_length` that keeps 99% of each training corpus, within fixed limits."""
    lang = learnt[0].vocabulary.lang

    def needed_for(sample: list[Pair]) -> int:
        lengths = [max(len(lang.encode(side)) for side in pair) for pair in sample]
        return int(np.percentile(lengths, _KEPT_PERCENTILE, method="higher"))

    samples = (part.text.sample_each_corpus(_LENGTH_SAMPLE_SIZE) for part in learnt)
    rounded_up = 10 * math.ceil(max(map(needed_for, chain(*samples))) / 10)
    return max(inherited.min_max_length, min(rounded_up, _MAX_CHOSEN_LENGTH))


@dataclass
class EncodedCorpus:
    """The result of `encode`, apart from the ids that it wrote."""

    vocabulary: Vocabulary  # with its final ids and counts
    max_length: int
    kept_rows: NDArray[np.intp]  # the rows of `CleanedPairs` that fit `max_length`
    lengths: NDArray[np.int32]  # [N, 2]: tokens in each sentence pair, including those too long
    n_augmented: int  # the number of augmented pairs that fit `max_length`


def encode(
    learnt: list[Learnt], max_length: int, config: Config, inherited: Inherited, folders: list[Path]
) -> list[EncodedCorpus]:
    """Write the ids of each direction's pairs into its folder, except those over `max_length`.

    The sentence pairs come first, then the dictionary, then the augmented pairs. Unless the
    vocabulary is `inherited`, it gains their tokens, and is trimmed and reordered.
    """
    is_new = inherited.vocabulary is None
    lang = learnt[0].vocabulary.lang
    drafts = [
        _write_draft(part, is_new, max_length, folder)
        for part, folder in zip(learnt, folders, strict=True)
    ]
    target_ids = set().union(*(draft.target_ids for draft in drafts))
    if is_new:
        known = inherited.words_to_keep([part.text.direction for part in learnt], sides=[1])
        target_ids.update(chain.from_iterable(map(lang.encode, known)))
    final = _final_lang(lang, drafts, target_ids, config.tokenizer) if is_new else lang
    if len(learnt) > 1:
        final = final.restricted(final.word2int)
        for part in learnt:
            final.add_word(part.vocabulary.direction.tag, count=0)
    new_ids = np.array([*range(UNK + 1), *final.ids(lang.word2int)], store.id_type(final.n_words))
    n_outputs = max(learnt[0].vocabulary.n_outputs, int(new_ids[[UNK, *target_ids]].max()) + 1)

    encoded = []
    for (text, vocabulary, _), draft, folder in zip(learnt, drafts, folders, strict=True):
        _renumber(draft.path, new_ids, folder / store.TOKENS)
        np.save(folder / store.LENGTHS, draft.lengths[draft.is_kept])
        result = EncodedCorpus(
            vocabulary=replace(vocabulary, lang=final, n_outputs=n_outputs),
            max_length=max_length,
            kept_rows=draft.kept_rows,
            lengths=draft.lengths[: len(text.rows)],
            n_augmented=int(draft.is_kept.sum()) - len(draft.kept_rows),
        )
        encoded.append(result)
    return encoded


class _Draft(NamedTuple):
    """A file of provisional ids, which has those of the N given pairs that fit `max_length`."""

    path: Path
    lengths: NDArray[np.int32]  # [N, 2]
    is_kept: NDArray[np.bool_]  # [N]
    kept_rows: NDArray[np.intp]  # their rows in `CleanedPairs`, which lacks the augmented pairs
    target_ids: set[int]  # the ids that occur in the kept targets
    counts: Counter[str]  # how much these pairs added to the count of each token


def _write_draft(learnt: Learnt, adds_words: bool, max_length: int, folder: Path) -> _Draft:
    """Write the ids of the pairs that fit `max_length`. With `adds_words`, their `Lang` grows."""
    text, vocabulary, augmented = learnt
    rows = np.concatenate([text.rows, text.dictionary_rows])
    entries = chain(text.cleaned.at(rows), (Entry(pair, pair, "", 0) for pair in augmented))
    lang = vocabulary.lang
    counts_before = Counter(lang.word2count)
    caching_lang = copy(lang)  # a shallow copy, so the words that it adds are added to `lang`
    caching_lang.tokenizer = _CachingTokenizer(lang.tokenizer)
    to_ids = caching_lang.add_sentence if adds_words else caching_lang.encode
    pair_filter = text.cleaned.filter
    augmented_filter = PairFilter(pair_filter.rules)  # its drops are not in the data report
    lengths = array("i")
    is_kept = bytearray()
    target_ids: set[int] = set()
    path = folder / "draft.bin"
    with path.open("wb") as file:
        for pair, original, file_name, line in entries:
            source, target = map(to_ids, pair)
            pair_lengths = (len(source), len(target))
            rules = pair_filter if file_name else augmented_filter
            fits = rules.fits(pair_lengths, max_length, (original, line, file_name))
            lengths.extend(pair_lengths)
            is_kept.append(fits)
            if fits:
                target_ids.update(target)
                file.write(array("I", source + target))
            elif adds_words:  # take back the counts of a dropped pair
                for word in lang.words(source) + lang.words(target):
                    lang.add_word(word, count=-1)
    mask = np.frombuffer(is_kept, dtype=bool)
    if not mask[: len(rows)].any():
        raise text.cleaned.drops.nothing_left()
    return _Draft(
        path=path,
        lengths=np.frombuffer(lengths, dtype=np.int32).reshape(-1, 2),
        is_kept=mask,
        kept_rows=rows[mask[: len(rows)]],
        target_ids=target_ids,
        counts=Counter(lang.word2count) - counts_before,
    )


class _CachingTokenizer(Tokenizer):
    """Wraps a tokenizer, and caches the tokens of each word. The text must be normalised."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._by_words = tokenizer.works_word_by_word()
        self._split = lru_cache(2**17 if self._by_words else 0)(tokenizer.split)

    def split(self, sentence: str) -> list[str]:
        parts = sentence.split(" ") if self._by_words else [sentence]
        return list(chain.from_iterable(map(self._split, parts)))


def _final_lang(
    lang: Lang, drafts: list[_Draft], target_ids: set[int], settings: TokenizerConfig
) -> Lang:
    """Trim `lang`, and put the target tokens first, so that the output layer covers only those."""
    if settings.kind == "subword":  # every piece is kept, so that any text can be encoded
        trimmed = lang.trimmed(min_count=0)
    else:
        rankings = [
            [word for word, count in draft.counts.most_common() if count >= min_count(settings)]
            for draft in drafts
        ]
        size = (settings.vocab_size or DEFAULT_VOCAB_SIZE) - len(SPECIALS)
        trimmed = lang.restricted(take_turns(rankings, size)).trimmed().with_ties_sorted()
    ordered = sorted(trimmed.word2int, key=lambda word: lang.word2int[word] not in target_ids)
    return trimmed.restricted(ordered)


def _renumber(draft: Path, new_ids: NDArray[Any], path: Path) -> None:
    """Copy the file `draft` to `path` with each id `i` replaced by `new_ids[i]`, and delete it."""
    with draft.open("rb") as old, path.open("wb") as new:
        while chunk := old.read(_CHUNK_BYTES):
            new.write(new_ids[np.frombuffer(chunk, dtype=np.uint32)].tobytes())
    draft.unlink()
