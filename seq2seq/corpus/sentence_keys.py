"""Sentence keys: 64-bit hashes for finding the same sentence in training, dev and test data."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from seq2seq.text.words import letters_only


def sentence_key(sentence: str) -> int:
    """Return a hash of a normalised `sentence` that ignores case, spaces and punctuation."""
    return _hash(letters_only(sentence))


def exact_key(sentence: str) -> int:
    """Return a hash of a normalised `sentence` that ignores only case."""
    return _hash(sentence.casefold())


def are_among(sentences: list[str], keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return for each normalised sentence whether `keys` has its `sentence_key` or `exact_key`."""
    both_keys = [(sentence_key(text), exact_key(text)) for text in sentences]
    return np.asarray(np.isin(np.array(both_keys, dtype=np.uint64), keys).any(axis=1))


def _hash(text: str) -> int:
    """Return a hash that, unlike Python's `hash`, is the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
