"""Encoding the training pairs as token ids on disk, and counting their tokens.

A new vocabulary is ordered by frequency, which is known only after the whole corpus has been read.
So the pairs are first written with provisional ids, and that file is then renumbered.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.chunks import CACHED_WORDS, Ragged, chunks_of
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.fair_shares import take_turns
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.tokenizer_learning import DEFAULT_VOCAB_SIZE, min_count
from seq2seq.corpus.vocabulary_learning import Learnt
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import EOS, SPECIALS, UNK, Lang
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
    counts: Counter[str]  # of each token in the kept pairs, if tokens are added


def _write_draft(learnt: Learnt, adds_words: bool, max_length: int, folder: Path) -> _Draft:
    """Write the ids of the pairs that fit `max_length`. With `adds_words`, their `Lang` grows."""
    text, vocabulary, augmented = learnt
    lang = vocabulary.lang
    counts_before = dict(lang.word2count)
    to_ids = lang.add_sentence if adds_words else lang.encode
    # Splitting into subwords is slow, so it is done once for each distinct word.
    by_words = lang.tokenizer.kind == "subword" and lang.tokenizer.works_word_by_word()

    @lru_cache(2 * CACHED_WORDS if by_words else 0)
    def without_eos(text: str) -> tuple[int, ...]:
        return tuple(to_ids(text)[:-1])

    parts = []
    counts: list[Counter[int]] = [Counter(), Counter()]  # in the sources and in the targets
    path = folder / "draft.bin"
    with path.open("wb") as file:
        for chunk in chain(text.chunks(by_words), chunks_of(text.dictionary + augmented, by_words)):
            sides = [_ending_with_eos(side.encode(without_eos)) for side in chunk.sides]
            parts.append(np.stack([side.lengths for side in sides], axis=1).astype(np.int32))
            kept = np.flatnonzero(parts[-1].max(axis=1) <= max_length)
            for side, side_counts in zip(sides, counts, strict=True):
                side_counts.update(dict(enumerate(np.bincount(side.take(kept).values).tolist())))
            in_turn = np.stack([kept, kept + len(parts[-1])], axis=1).ravel()
            file.write(Ragged.concatenate(sides).take(in_turn).values.data)

    lengths = np.concatenate(parts)
    is_kept = lengths.max(axis=1) <= max_length
    rows = np.concatenate([text.rows, text.dictionary_rows])  # the augmented pairs have none
    too_long = np.flatnonzero(~is_kept[: len(rows)])
    for entry, sizes in zip(
        text.cleaned.at(rows[too_long]), lengths[too_long].tolist(), strict=True
    ):
        text.cleaned.filter.fits(sizes, max_length, (entry.original, entry.line, entry.file))
    if len(too_long) == len(rows):
        raise text.cleaned.drops.nothing_left()

    total = sorted((counts[0] + counts[1]).items()) if adds_words else []
    added = Counter({lang.int2word[index]: count for index, count in total if index > UNK})
    # `add_sentence` has counted dropped pairs too, and repeated text only once.
    lang.word2count = {word: counts_before.get(word, 0) + added[word] for word in lang.word2count}
    return _Draft(path, lengths, is_kept, np.delete(rows, too_long), set(+counts[1]), added)


def _ending_with_eos(sentences: Ragged) -> Ragged:
    return Ragged(
        np.insert(sentences.values, sentences.lengths.cumsum(), EOS), sentences.lengths + 1
    )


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
