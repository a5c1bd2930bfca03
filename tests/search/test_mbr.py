"""Minimum Bayes risk decoding."""

import json
import random
from statistics import fmean

from sacrebleu import CHRF
from seq2seq.translation.mbr import most_agreed

from seq2seq import Translator

TEXTS = ["Where is the station?", "Paul is sad.", "I like the big red house."]


def test_the_choice_has_the_best_mean_chrf_against_the_other_samples():
    dice = random.Random(0)
    for _ in range(10):  # of one length, for which the two ways of averaging are the same
        samples = ["".join(dice.choices("aaab", k=30)) for _ in range(6)]
        means = [
            fmean(CHRF(beta=1).sentence_score(own, [other]).score for other in samples)
            for own in samples
        ]
        assert means[most_agreed(samples)] > max(means) - 1e-6


def test_neither_the_longest_nor_the_shortest_sample_wins():
    samples = ["a", "", "the cat sat " * 5, "the cat sat", "the cat sits", "a cat sat"]
    assert samples[most_agreed(samples)] == "the cat sat"


def test_mbr_depends_on_the_seed_and_not_on_the_batch_or_on_n_best(weak_translator):
    together = weak_translator.translate(TEXTS, mbr=5)
    assert together == [weak_translator.translate([text], mbr=5)[0] for text in TEXTS]
    assert together == [first.text for first, *_ in weak_translator.n_best(TEXTS, 3, mbr=5)]
    assert together != weak_translator.translate(TEXTS, mbr=5, seed=2)


def test_a_setting_of_beam_search_overrides_a_default_of_mbr(own_run, translator):
    path = own_run / "model/model.json"
    stored = json.loads(path.read_text())
    stored["search"]["mbr"] = 3
    path.write_text(json.dumps(stored))
    texts = [f"Zebras {word} quietly under purple skies." for word in ("hum", "wait", "dig", "go")]
    tuned = Translator.load(own_run)
    by_mbr = translator.translate(texts, verbatim=True, mbr=3)
    by_beam = translator.translate(texts, verbatim=True)
    assert tuned.translate(texts, verbatim=True) == by_mbr != by_beam
    assert tuned.translate(texts, verbatim=True, beam_size=5) == by_beam
