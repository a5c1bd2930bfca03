"""Choosing the dev and test sets, and keeping their sentences out of the training data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.sentence_keys import exact_key, sentence_key
from seq2seq.errors import DataError
from seq2seq.settings.schema import Config
from seq2seq.text.normalization import normalize

_MAX_DEFAULT_SIZES = {"test": 2000, "dev": 1000}
# Holding out a sentence drops every training pair that has it. A sentence that is in more pairs
# than this is therefore chosen only when there are no others.
_MAX_OCCURRENCES = 20


@dataclass
class HeldOut:
    """The dev and test pairs as they were read, without normalisation."""

    dev: list[Pair]
    test: list[Pair]
    references: list[list[str]]  # any additional reference translations of the test set

    def save(self, folder: Path) -> None:
        """Write both sets into the `folder` of a prepared corpus."""
        store.write_split(folder, "dev", self.dev)
        store.write_split(folder, "test", self.test)
        if self.references:
            storage.write_json(folder / store.REFERENCES, self.references)


def split_held_out(
    cleaned: list[CleanedPairs], corpora: list[Corpus], config: Config, inherited: Inherited
) -> list[HeldOut]:
    """Return each direction's dev and test sets, and drop the pairs that share a sentence with one.

    A sentence that is held out in one direction is dropped from the `cleaned` pairs of all. A set
    that is neither given by the user nor inherited is taken out of the training corpus.
    """
    sets = [_given_sets(corpus, config, inherited) for corpus in corpora]
    references = []
    protected: list[str] = []
    for given, corpus in zip(sets, corpora, strict=True):
        references.append(corpus.read_references(len(given.get("test", ()))))
        protected += _protected_sentences(given, references[-1], corpus, config)
    _drop_overlap(cleaned, protected, config, "overlap")

    taken: dict[str, list[Pair]] = {split: [] for split in _MAX_DEFAULT_SIZES}
    for pairs, given in zip(cleaned, sets, strict=True):
        missing = [split for split in _MAX_DEFAULT_SIZES if split not in given]
        for split, chosen in _take_from_training(pairs, missing, taken, config, inherited).items():
            given[split] = chosen
            taken[split] += chosen
    _drop_overlap(cleaned, chain(*chain(*taken.values())), config, "near_held_out")
    return [HeldOut(s["dev"], s["test"], r) for s, r in zip(sets, references, strict=True)]


def _given_sets(corpus: Corpus, config: Config, inherited: Inherited) -> dict[str, list[Pair]]:
    if inherited.held_out:
        return dict(inherited.held_out)
    return {
        split: corpus.read_held_out(split, config.data.check_alignment) for split in corpus.held_out
    }


def _protected_sentences(
    given: dict[str, list[Pair]], references: list[list[str]], corpus: Corpus, config: Config
) -> Iterable[str]:
    """Return the sentences of the `given` sets that must not be trained on.

    `clean.overlap=false` allows overlap with the user's files, but not with a set that an earlier
    run took out of the training corpus.
    """
    if config.clean.overlap:
        return chain(*chain(*given.values()), *references)
    return chain(
        *(pair for split in given if split not in corpus.held_out for pair in given[split])
    )


def _drop_overlap(
    cleaned: list[CleanedPairs], sentences: Iterable[str], config: Config, reason: str
) -> None:
    """Drop the pairs that have one of `sentences` on either side, ignoring case and punctuation."""
    keys = _keys(sentences, sentence_key, config)
    for pairs in cleaned:
        pairs.drop(np.flatnonzero(np.isin(pairs.keys, keys).any(axis=1)), reason)
        if not pairs.is_kept.any():
            raise pairs.drops.nothing_left()


def _keys(
    sentences: Iterable[str], key: Callable[[str], int], config: Config
) -> NDArray[np.uint64]:
    keys = [key(normalize(text, config.normalize.form)) for text in sentences if text]
    return np.array(keys, dtype=np.uint64)


def _take_from_training(
    cleaned: CleanedPairs,
    splits: list[str],
    taken: dict[str, list[Pair]],
    config: Config,
    inherited: Inherited,
) -> dict[str, list[Pair]]:
    """Move pairs out of the training data to make each of `splits`.

    The pairs come from `data.train` alone, since that is the text that the model is meant for.
    `taken` has the pairs that other directions hold out for each split.
    """
    if not splits:
        return {}
    candidates = np.flatnonzero(cleaned.is_kept[: cleaned.ends[0]])
    requested = {"test": config.data.test_size, "dev": config.data.dev_size}
    sizes = {split: requested[split] or _default_size(split, len(candidates)) for split in splits}
    exact_keys = cleaned.exact_keys[candidates]
    is_seen = np.zeros(len(candidates), dtype=bool)
    if (seen := inherited.seen) is not None:
        is_seen = np.isin(exact_keys[:, 0], seen) | np.isin(cleaned.keys[candidates, 0], seen)
    elsewhere = {split: _keys(chain(*pairs), exact_key, config) for split, pairs in taken.items()}

    sets = {}
    for split, rows in _choose_rows(exact_keys, sizes, is_seen, elsewhere).items():
        sets[split] = [entry.original for entry in cleaned.at(candidates[rows])]
        cleaned.is_kept[candidates[rows]] = False
    return sets


def _default_size(split: str, n_pairs: int) -> int:
    """Return how many of `n_pairs` to hold out for `split`: 5%, up to its maximum."""
    return max(1, min(_MAX_DEFAULT_SIZES[split], n_pairs // 20))


def _choose_rows(
    keys: NDArray[np.uint64],
    sizes: dict[str, int],
    is_seen: NDArray[np.bool_],
    elsewhere: dict[str, NDArray[np.uint64]],
) -> dict[str, list[int]]:
    """Choose the rows of each set, so that no two chosen rows share a sentence.

    The choice depends only on the sentences, and not on a seed, the order of the rows or the
    direction of translation. All runs on one corpus therefore have the same test set.

    Args:
        keys: The `exact_key` of both sides of each row. [N, 2]
        sizes: The number of rows for each set.
        is_seen: Whether the model was already trained on each row. Such rows are chosen last.
        elsewhere: For each set, the keys of the sentences that other directions hold out for it.
    """
    order = np.lexsort((keys.sum(axis=1), _has_frequent_sentence(keys), is_seen))
    taken: set[int] = set()
    chosen: dict[str, list[int]] = {split: [] for split in sizes}
    for split, rows in chosen.items():
        # These rows cannot be trained on anyway, so those with the most such sentences come first.
        in_this_split = np.isin(keys[order], elsewhere[split]).sum(axis=1)
        in_any_split = np.isin(keys[order], np.concatenate(list(elsewhere.values()))).sum(axis=1)
        ranking = np.lexsort((-in_this_split, in_any_split > in_this_split))
        candidates = iter(order[ranking])
        while len(rows) < sizes[split]:
            row = next(candidates, None)
            if row is None:
                wanted = " and ".join(f"{size} for {name}" for name, size in sizes.items())
                raise DataError(
                    f"{len(keys)} pairs are too few, or too alike, to hold out {wanted}. Add "
                    "pairs, lower data.dev_size and data.test_size, or give data.dev and data.test."
                )
            if taken.isdisjoint(keys[row].tolist()):
                taken.update(keys[row].tolist())
                rows.append(int(row))
    return chosen


def _has_frequent_sentence(keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return for each row of `keys` whether a side occurs more than `_MAX_OCCURRENCES` times."""
    # In sorted order, such a key equals the key that is `_MAX_OCCURRENCES` places before it.
    ordered = np.sort(keys, axis=None)
    later, earlier = ordered[_MAX_OCCURRENCES:], ordered[:-_MAX_OCCURRENCES]
    return np.asarray(np.isin(keys, np.unique(later[later == earlier])).any(axis=1))
