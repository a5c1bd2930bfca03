import pytest
import torch
from support import random_pairs
from torch.nn.utils.rnn import pad_packed_sequence
from torch.utils.data import DataLoader

from seq2seq import collate_fn
from seq2seq.text.lang import PAD

pytestmark = pytest.mark.quick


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
