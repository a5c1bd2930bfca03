import numpy as np
import pytest
import torch
from support import random_pairs
from torch.nn.utils.rnn import pad_packed_sequence
from torch.utils.data import DataLoader

from seq2seq import collate_fn
from seq2seq.corpus.sampler import BatchSampler
from seq2seq.text.lang import PAD

pytestmark = pytest.mark.quick

LENGTHS = np.random.default_rng(0).integers(5, 30, (3000, 2), dtype=np.int32)


def test_packing_and_its_inverse_order_restore_the_pairs():
    pairs = random_pairs(25, longest=4)  # many tied lengths
    (batch,) = DataLoader(pairs, batch_size=25, collate_fn=collate_fn)
    source, lengths = pad_packed_sequence(batch.packed_source, True, PAD)
    assert torch.equal(source, batch.source) and torch.equal(lengths, batch.source_lengths)
    assert lengths.tolist() == sorted(lengths.tolist(), reverse=True)
    assert source.dtype == batch.target.dtype == torch.int64
    for row, (wanted_source, wanted_target) in zip(batch.restore, pairs, strict=True):
        assert source[row].tolist() == (wanted_source + [PAD] * 5)[:5]
        assert batch.target[row].tolist() == (wanted_target + [PAD] * 5)[:5]
    assert torch.equal(
        batch.target.flatten()[batch.target_slots], batch.target[batch.target != PAD]
    )


def test_lengths_stay_on_the_cpu_when_a_batch_moves():
    batch = collate_fn(random_pairs(4)).to("meta")
    assert batch.packed_source.data.is_meta and batch.target.is_meta and batch.target_slots.is_meta
    assert batch.source_lengths.is_cpu and batch.packed_source.batch_sizes.is_cpu


def test_an_epoch_has_each_pair_once_in_tight_batches_within_the_budget():
    sampler = BatchSampler(LENGTHS, [(3000, 1.0)], 400, seed=1)
    batches = sampler.batches(0)
    assert sorted(np.concatenate(batches)) == list(range(3000))
    assert max(LENGTHS[rows, 1].sum() for rows in batches) <= 400
    assert sum(len(rows) * LENGTHS[rows, 1].max() for rows in batches) < 1.03 * LENGTHS[:, 1].sum()
    assert np.array_equal(sampler.batches(0)[0], batches[0])
    assert not np.array_equal(sampler.batches(1)[0], batches[0])


def test_weights_say_how_often_each_corpus_is_seen():
    sampler = BatchSampler(LENGTHS, [(1000, 2.5), (2000, 0.25)], 400, seed=1)
    first, second = (
        np.bincount(np.concatenate(sampler.batches(n)), minlength=3000) for n in (0, 1)
    )
    assert (first[:1000].sum(), first[1000:].sum(), set(first[:1000])) == (2500, 500, {2, 3})
    assert not np.array_equal(first[1000:], second[1000:])
