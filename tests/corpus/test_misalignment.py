import random
import re

import numpy as np
import pytest
from in_memory_corpora import prepare_with_sets
from support import SAMPLE, training_text

from seq2seq import Seq2SeqError
from seq2seq.corpus.misalignment import find_misaligned


def sentences_of_varied_length(count):
    rng = random.Random(0)
    sizes = [rng.randint(2, 25) for _ in range(count)]
    return [(f"s{n} {'ab ' * k}c", f"t{n} {'de ' * k}f") for n, k in enumerate(sizes)]


def test_a_misaligned_span_is_dropped_from_training_but_is_an_error_in_a_dev_set():
    sources, targets = map(list, zip(*sentences_of_varied_length(2000), strict=True))
    for start, end in ((300, 400), (1200, 1500)):
        targets.insert(end, targets.pop(start))
    pairs = list(zip(sources, targets, strict=True))
    data = prepare_with_sets(pairs, "clean.max_ratio=null", "tokenizer.kind=space")
    assert all(s.split()[0][1:] == t.split()[0][1:] for s, t in training_text(data))
    assert 400 <= data.report.dropped["slipped"] < 470
    named = list(map(int, re.findall(r"\d+", data.report.warnings[0].partition("about lines")[2])))
    np.testing.assert_allclose(named, [300, 400, 1200, 1500], atol=20)
    with pytest.raises(Seq2SeqError, match=r"dev are misaligned from about line (29|30)"):
        prepare_with_sets(SAMPLE[:50], dev=pairs)


def test_a_short_scrambled_stretch_is_found_though_its_lengths_still_correlate():
    source = np.random.default_rng(0).integers(20, 300, size=3000)
    scrambled, abbreviated, edited = source.copy(), source.copy(), source.copy()
    scrambled[1000:1060:4] *= 2
    scrambled[1002:1060:4] //= 2
    ((start, end),) = find_misaligned(source.tolist(), scrambled.tolist())
    assert abs(start - 1000) < 10 and abs(end - 1060) < 10
    abbreviated[1000:1060:2] //= 2
    edited[1000:1060:4] += 3
    edited[1002:1060:4] -= 3
    assert not find_misaligned(source.tolist(), abbreviated.tolist())
    assert not find_misaligned(source.tolist(), edited.tolist())


def test_a_lost_line_misaligns_the_file_up_to_its_end():
    lengths = [len(source) for source, _ in sentences_of_varied_length(5000)]
    ((start, end),) = find_misaligned(lengths[:-1], lengths[:700] + lengths[701:])
    assert abs(start - 700) < 8 and end == 4999


@pytest.mark.parametrize("order", [1, -1])
def test_a_small_file_may_be_misaligned_from_its_start(order):
    lengths = ([len(a) for a, _ in SAMPLE[:50]], [len(b) for _, b in SAMPLE[1:51]])
    assert find_misaligned(*lengths[::order])[0][0] < 10


def test_short_labels_whose_lengths_do_not_correlate_are_not_misaligned():
    lengths = np.random.default_rng(0).integers(2, 15, size=(2, 20_000)).tolist()
    assert not find_misaligned(*lengths)


def test_a_file_sorted_by_length_is_not_misaligned():
    lengths = np.array(sorted((len(source), n, len(t)) for n, (source, t) in enumerate(SAMPLE)))
    assert not find_misaligned(lengths[:, 0].tolist(), lengths[:, 2].tolist())
