"""Preparing and mixing the pairs of several directions."""

import random
from itertools import chain

import numpy as np
import pytest
from made_up_words import made_up_nouns
from support import SAMPLE, prepare_directions, training_text
from three_languages import ROWS, WORDS, pairs

from seq2seq.corpus import store
from seq2seq.corpus.mixture import Mixture, join
from seq2seq.corpus.sampler import BatchSampler
from seq2seq.training.plan import tagged_pairs

SIZES = ["data.dev_size=10", "data.test_size=20"]
PARALLEL = {codes: pairs(*codes) for codes in (("en", "qaa"), ("en", "qab"), ("qab", "qaa"))}


def held_out_sentences(data, split):
    return set(chain(*chain(*(store.read_split(part.folder, split) for part in data.directions))))


@pytest.mark.parametrize("second", [ROWS, ROWS[300:]], ids=["same rows", "some rows"])
def test_no_sentence_of_any_dev_or_test_set_is_trained_on_in_any_direction(second):
    data = prepare_directions(PARALLEL | {("en", "qab"): pairs("en", "qab", second)}, *SIZES)
    dev, test = (held_out_sentences(data, split) for split in ("dev", "test"))
    trained_on = set(chain(*chain(*map(training_text, data.directions))))
    assert len(trained_on) > 2000
    assert trained_on.isdisjoint(dev | test) and dev.isdisjoint(test)
    for part in data.directions:
        report = part.report
        assert (report.dev.pairs, report.test.pairs) == (10, 20)
        assert report.read == report.kept + sum(report.dropped.values()) + 30


def test_directions_hold_out_the_same_rows_so_that_no_others_are_lost():
    data = prepare_directions(PARALLEL, *SIZES)
    assert [part.report.kept for part in data.directions] == [len(ROWS) - 30] * 3


def test_each_direction_has_a_lexicon_of_its_own_languages():
    for vocabulary in prepare_directions(PARALLEL, *SIZES).vocabularies:
        expected = dict(zip(WORDS[vocabulary.source], WORDS[vocabulary.target], strict=True))
        assert vocabulary.lexicon.mutual == expected


def test_a_small_language_keeps_its_words_beside_a_large_one():
    small = pairs("en", "qab", ROWS[:100])
    nouns = made_up_nouns(300, random.Random(1))
    large = [(f"{a} {n} {a}", f"{b} {n} {b}") for n in range(8) for a, b in nouns]
    words = ["tokenizer.kind=space", "tokenizer.vocab_size=300", *SIZES]
    data = prepare_directions({("en", "qaa"): large, ("en", "qab"): small}, *words)
    assert data.lang.n_words == 300 + 2  # and the tags
    assert len(data.lang.word2int.keys() & WORDS["qab"]) >= 25  # each is rarer than any of qaa


def test_a_small_language_gets_its_share_of_the_subwords():
    def tokens_per_word(data):
        return np.mean([len(data.lang.encode(word)) - 1 for word in WORDS["qab"]])

    small = pairs("en", "qab", ROWS[:200])
    words = ["tokenizer.vocab_size=480", *SIZES]
    pooled = prepare_directions([*SAMPLE, *small], *words, "data.check_alignment=false")
    shared = prepare_directions({("en", "fr"): SAMPLE, ("en", "qab"): small}, *words)
    assert tokens_per_word(shared) < 0.9 * tokens_per_word(pooled)


@pytest.mark.parametrize("temperature", [1, 2, 5])
def test_an_epoch_samples_directions_by_the_temperature_and_tags_each_pair(temperature):
    sizes = {("en", "qaa"): ROWS, ("en", "qab"): ROWS[:130]}
    data = prepare_directions({key: pairs(*key, rows) for key, rows in sizes.items()}, *SIZES)
    mixtures = [Mixture.of(part, None) for part in data.directions]
    mixed = join(tagged_pairs(data.vocabularies, mixtures, temperature))
    drawn = np.concatenate(BatchSampler(mixed.lengths, mixed.corpora, 500, seed=0).batches(0))
    tokens = {vocabulary.tags[0]: 0 for vocabulary in data.vocabularies}
    for source, target in map(mixed.__getitem__, drawn):
        tokens[source[0]] += len(target)
    large, small = (part.train.lengths[:, 1].sum() for part in data.directions)
    first, second = tokens.values()
    assert first / second == pytest.approx((large / small) ** (1 / temperature), rel=0.05)
    assert first + second == pytest.approx(large + small, rel=0.02)
