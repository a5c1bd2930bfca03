"""Preparing text with the core alone, when a test needs more than `support.prepare_pairs`."""

import hashlib
import json

from support import prepare_pairs

from seq2seq.corpus.cleaning import Row
from seq2seq.corpus.inputs import Corpus, PairFile
from seq2seq.text.directions import Direction

UNRELATED = [("Held out.", "12345")]


def prepare_with_sets(
    pairs, *words, dev=UNRELATED, test=UNRELATED, languages=("en", "fr"), monolingual=None
):
    """Prepare `pairs` with the given dev and test sets, so that no pair is held out."""
    content = json.dumps([languages, pairs, dev, test, monolingual]).encode()
    corpus = Corpus(
        Direction(*languages),
        train=[[_as_file("train", pairs)]],
        held_out={"dev": [_as_file("dev", dev)], "test": [_as_file("test", test)]},
        read_monolingual=monolingual and monolingual.__iter__,
        files=[{"role": "corpus 1", "sha256": hashlib.sha256(content).hexdigest()}],
    )
    return prepare_pairs(corpus, *words)


def _as_file(name, pairs):
    return PairFile(name, name, lambda: (Row(line, *pair) for line, pair in enumerate(pairs, 1)))
