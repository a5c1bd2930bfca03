import numpy as np
import pytest

from seq2seq.corpus.sampler import BatchSampler

pytestmark = pytest.mark.quick

LENGTHS = np.random.default_rng(0).integers(5, 30, (3000, 2), dtype=np.int32)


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
