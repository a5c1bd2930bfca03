import random

import pytest
from support import SAMPLE, prepare_pairs, training_text

from seq2seq import Seq2SeqError
from seq2seq.corpus import store


@pytest.mark.quick
def test_held_out_sentences_are_never_trained_on():
    rng = random.Random(0)
    pairs = [(f"Source {rng.randrange(400)}", f"Cible {rng.randrange(400)}") for _ in range(800)]
    data = prepare_pairs(pairs, "data.dev_size=20", "data.test_size=30")
    test, report = store.read_split(data.folder, "test"), data.report
    sets = [
        {side for pair in part for side in pair} for part in (training_text(data), data.dev, test)
    ]
    assert (len(data.dev), len(test)) == (20, 30)
    assert sum(map(len, sets)) == len(set.union(*sets))
    assert set(training_text(data)) <= set(pairs)
    assert report.read == report.kept + sum(report.dropped.values()) + 50


def test_the_test_set_is_untouched_and_the_same_whatever_the_settings_and_direction():
    pairs = [(source, target.replace(" ", "\u00a0", 1)) for source, target in SAMPLE[:300]]
    test = store.read_split(prepare_pairs(pairs).folder, "test")
    settings = ["seed=9", "max_length=7", "tokenizer.kind=word"]
    other = prepare_pairs([pair[::-1] for pair in pairs], *settings, languages=("fr", "en"))
    assert set(test) <= set(pairs)
    assert store.read_split(other.folder, "test") == [pair[::-1] for pair in test]
    assert other.train.lengths.max() == 7


@pytest.mark.quick
def test_smaller_training_sets_lie_within_larger_ones_and_share_their_dev_set():
    results = []
    for size in ("50", "0.5", "1"):
        sizes = ["data.dev_size=8", "data.test_size=8", f"data.train_size={size}"]
        data = prepare_pairs(SAMPLE[:400], *sizes)
        report = data.report
        assert report.read == report.kept + sum(report.dropped.values()) + 16
        results.append((set(training_text(data)), data.dev))
    (small, dev), (half, same_dev), (whole, _) = results
    assert len(small) == 50 and len(half) == round(len(whole) / 2)
    assert small < half < whole and dev == same_dev
    with pytest.raises(Seq2SeqError, match=r"more than the \d+ training pairs"):
        prepare_pairs(SAMPLE[:40], "data.train_size=41")
