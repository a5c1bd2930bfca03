"""Confidence intervals and significance tests by bootstrap resampling (Koehn, 2004).

The resamples are the same as sacreBLEU's, so the p-values and the widths of the intervals match.
sacreBLEU's code is not used, because it supports only its built-in metrics and fails when some
resamples score zero.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
SEED = 12345

Statistics = NDArray[np.float64]  # [sentences, counts]
ScoreFunction = Callable[[list[float]], float]  # from the sums of the counts to a score


def confidence_interval(statistics: Statistics, score: ScoreFunction) -> tuple[float, float] | None:
    """Return the 2.5th and 97.5th percentiles of a resampled score, or None for one sentence."""
    if len(statistics) < 2:
        return None
    resampled = np.sort(_resampled_scores([statistics], score)[0])
    tail = RESAMPLES // 40
    return float(resampled[tail]), float(resampled[-tail - 1])


def paired_p_value(first: Statistics, second: Statistics, score: ScoreFunction) -> float:
    """Return the p-value of the difference between two systems, by paired bootstrap."""
    observed = abs(score(first.sum(axis=0).tolist()) - score(second.sum(axis=0).tolist()))
    # sacreBLEU would report its smallest p-value for a tie, and for a single sentence, whose
    # resamples are all identical. Neither is evidence of a difference.
    if observed == 0 or len(first) < 2:
        return 1.0
    differences = np.abs(np.subtract(*_resampled_scores([first, second], score)))
    larger = np.count_nonzero(differences - differences.mean() > observed)
    return (int(larger) + 1) / (RESAMPLES + 1)


def p_value_over_seeds(
    first: Sequence[Statistics], second: Sequence[Statistics], score: ScoreFunction
) -> float:
    """Return the p-value of the difference between the mean scores of two groups of seeds.

    Like the Multi-Bootstrap (Sellam et al., 2022), it accounts for the variance from both the seeds
    and the test set. But resampling two or three seeds understates their variance, so this is a
    t-test, in which only the test set's variance comes from the bootstrap.

    Args:
        first: For each seed of one setting, the metric's counts for each sentence. A single entry
            is a fixed system, which has no seed.
        second: The counts of the other setting. One of the two must have several seeds.
    """
    groups = (first, second)
    scores = [np.array([score(seed.sum(axis=0).tolist()) for seed in group]) for group in groups]
    resampled = np.split(_resampled_scores([*first, *second], score), [len(first)])
    difference = abs(float(scores[0].mean() - scores[1].mean()))
    if difference == 0 or len(first[0]) < 2:
        return 1.0
    counts = [len(group) for group in groups if len(group) > 1]
    degrees = sum(counts) - len(counts)
    # The variance is pooled, as in Student's test. With so few seeds, Welch's test has little
    # power.
    pooled = sum(float(group.var()) * len(group) for group in scores) / degrees
    seed_variance = pooled * sum(1 / count for count in counts)

    test_variance = float((resampled[0].mean(axis=0) - resampled[1].mean(axis=0)).var())
    # That includes the noise of individual seeds on individual sentences. The variance between
    # seeds has counted it already, so it is subtracted.
    for group in resampled:
        if len(group) > 1:
            deviations = group - group.mean(axis=0)
            test_variance -= float(deviations.var(axis=1).mean()) / (len(group) - 1)
    variance = seed_variance + max(test_variance, 0)
    if variance == 0:
        return 0.0
    # Satterthwaite's approximation of the degrees of freedom. The test set's variance is estimated
    # far more precisely than that of the seeds.
    uncertainty = seed_variance**2 / degrees + max(test_variance, 0) ** 2 / (len(first[0]) - 1)
    return t_test_p_value(difference / math.sqrt(variance), variance**2 / uncertainty)


def t_test_p_value(t: float, degrees: float) -> float:
    """Return the two-sided p-value of `t` under Student's distribution with these `degrees`."""

    # With t = sqrt(degrees) * tan(angle), the density is proportional to cos(angle)^(degrees - 1).
    def area_from(start: float) -> float:
        angles = np.linspace(start, math.pi / 2, 10_001)
        return float(np.trapezoid(np.abs(np.cos(angles)) ** max(degrees - 1, 0), angles))

    return area_from(math.atan(abs(t) / math.sqrt(degrees))) / area_from(0)


def _resampled_scores(systems: list[Statistics], score: ScoreFunction) -> NDArray[np.float64]:
    """Score all `systems` on the same resamples. Returns [systems, resamples]."""
    generator = np.random.default_rng(SEED)
    counts = np.stack(systems)
    size = len(systems[0])
    scores = []
    for _ in range(RESAMPLES):
        weights = np.bincount(generator.integers(size, size=size), minlength=size)
        scores.append([score(totals) for totals in (weights @ counts).tolist()])
    return np.array(scores).T
