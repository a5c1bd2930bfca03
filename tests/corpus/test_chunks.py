from pathlib import Path

import numpy as np
import pytest

from seq2seq.corpus import chunks
from seq2seq.corpus.chunks import Ragged, StoredChunks, chunks_of

pytestmark = pytest.mark.quick


def as_lists(ragged):
    return [row.tolist() for row in np.split(ragged.values, ragged.lengths.cumsum()[:-1])]


def test_ragged_rows_behave_as_lists_do():
    rows, table = [[], [2, 0, 2], [], [1], []], [[7, 8], [], [9]]
    ragged = Ragged.of(rows)
    assert as_lists(ragged.take(np.array([3, 0, 1, 1]))) == [[1], [], [2, 0, 2], [2, 0, 2]]
    assert as_lists(ragged.where(ragged.values > 0)) == [[], [2, 2], [], [1], []]
    assert as_lists(ragged.substitute(Ragged.of(table))) == [[], [9, 7, 8, 9], [], [], []]
    assert ragged.sum(ragged.values).tolist() == list(map(sum, rows))


def test_stored_chunks_give_back_the_pairs_as_often_as_they_are_read(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_PAIRS", 2)
    pairs = [("a b a", "政府"), ("", "é 🦊"), ("", ""), ("", ""), ("b", "a")]
    stored = StoredChunks(chunks_of(pairs), Path("chunks"))

    def texts(side):
        return [" ".join(side.words[index] for index in row) for row in as_lists(side.sentences)]

    for _ in range(2):
        assert [p for chunk in stored for p in zip(*map(texts, chunk.sides), strict=True)] == pairs
