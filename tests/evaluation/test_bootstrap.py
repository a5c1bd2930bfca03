"""The significance test over seeds."""

import numpy as np
import pytest

from seq2seq.evaluation import bootstrap


@pytest.mark.quick
@pytest.mark.parametrize(("t", "degrees"), [(12.706, 1), (4.303, 2), (2.228, 10), (1.962, 1000)])
def test_the_t_distribution_has_the_critical_values_of_the_tables(t, degrees):
    assert bootstrap.t_test_p_value(t, degrees) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(
    ("seeds", "of_seed", "of_sentences", "gain", "min_rate", "max_rate"),
    [
        (2, 0.3, 0, 0, 0.02, 0.09),  # seeds differ far more than the test set's noise
        (3, 0, 0, 0, 0.02, 0.09),  # each seed is lucky only with single sentences
        (5, 0, 2, 0, 0.02, 0.09),  # each setting suits other sentences, and seeds agree
        (3, 0.1, 0.5, 0.7, 0.85, 1),  # a real gain
    ],
)
def test_equal_settings_get_a_verdict_once_in_twenty_times(
    monkeypatch, seeds, of_seed, of_sentences, gain, min_rate, max_rate
):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 150)
    normal = np.random.default_rng(0).normal

    def setting(mean):
        shared = mean + normal(0, of_sentences, (60, 1))
        return [shared + normal(0, of_seed) + normal(0, 1, (60, 1)) for _ in range(seeds)]

    p_values = [bootstrap.p_value_over_seeds(setting(0), setting(gain), sum) for _ in range(400)]
    assert min_rate <= np.mean(np.array(p_values) < 0.05) <= max_rate
