"""Minimum Bayes risk decoding."""

import random
from statistics import fmean

from sacrebleu import CHRF

from seq2seq.search.mbr import consensus


def test_the_choice_has_the_best_mean_chrf_against_the_other_samples():
    dice = random.Random(0)
    for _ in range(10):  # of one length, for which the two ways of averaging are the same
        samples = ["".join(dice.choices("aaab", k=30)) for _ in range(6)]
        means = [
            fmean(CHRF(beta=1).sentence_score(sample, [other]).score for other in samples)
            for sample in samples
        ]
        assert means[consensus(samples)] > max(means) - 1e-6


def test_neither_the_longest_nor_the_shortest_sample_wins():
    samples = ["a", "", "the cat sat " * 5, "the cat sat", "the cat sits", "a cat sat"]
    assert samples[consensus(samples)] == "the cat sat"
