"""The metrics, against sacreBLEU and other independent answers."""

import random
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest
from support import SAMPLE

from seq2seq.evaluation.scoring import Scorer
from seq2seq.settings.schema import EvaluateConfig

TARGETS = [target for _, target in SAMPLE[:81]]


def damaged(texts, share, seed):
    rng = random.Random(seed)
    return [" ".join(word for word in text.split() if rng.random() > share) for text in texts]


@pytest.mark.parametrize(("name", "build"), [("bleu", BLEU), ("chrf", CHRF), ("ter", TER)])
def test_intervals_signatures_and_p_values_equal_sacrebleus(name, build):
    first = damaged(TARGETS, 0.2, seed=1)
    second = damaged(TARGETS, 0.23, seed=2)
    metric = build()
    theirs = metric.corpus_score(first, [TARGETS], n_bootstrap=1000)
    scorer = Scorer(EvaluateConfig(), "fr")
    ours = scorer.measure(name, first, [TARGETS])
    low, high = ours.interval()
    assert low < theirs.score < high and high - low == pytest.approx(2 * theirs._ci, abs=1e-3)
    assert ours.calculator.signature() == str(metric.get_signature())
    _, results = PairedTest([("a", first), ("b", second)], {name: build()}, [TARGETS], "bs")()
    p_value = ours.p_value(scorer.measure(name, second, [TARGETS]))
    assert p_value == pytest.approx(results[theirs.name][1].p_value, abs=0.002)


def test_chrf_plus_plus_equals_sacrebleus():
    hypotheses = damaged(TARGETS, 0.2, seed=1)
    ours = Scorer(EvaluateConfig(), "fr").measure("chrf++", hypotheses, [TARGETS]).score()
    assert ours == pytest.approx(CHRF(word_order=2).corpus_score(hypotheses, [TARGETS]).score)


@given(
    st.lists(st.sampled_from("abc"), max_size=7),
    st.lists(st.sampled_from("abc"), min_size=1, max_size=7),
)
def test_word_error_rate_counts_the_fewest_edits(first, second):
    @cache
    def edits(a, b):
        if not a or not b:
            return len(a + b)
        return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))

    measured = Scorer(EvaluateConfig(), None).measure(
        "wer", [" ".join(first)], [[" ".join(second)]]
    )
    assert measured.score() == 100 * edits("".join(first), "".join(second)) / max(len(second), 1)
