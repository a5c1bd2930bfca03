"""Intervals and significance tests, for any metric, by bootstrap resampling (Koehn, 2004).

The resamples are sacreBLEU's, so p-values and the widths of intervals equal its own. Its code is
not used, because it serves only its own metrics and fails when some resamples score zero.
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
    """Return the 2.5th and 97.5th percentiles of a resampled score. One sentence has no interval.

    Args:
        statistics: The metric's counts for each sentence.
        score: The metric's formula.
    """
    if len(statistics) < 2:
        return None
    resampled = np.sort(_resampled_scores([statistics], score)[0])
    tail = RESAMPLES // 40
    return float(resampled[tail]), float(resampled[-tail - 1])


def paired_p_value(first: Statistics, second: Statistics, score: ScoreFunction) -> float:
    """Return how often test-set noise alone would put two systems' scores this far apart.

    Args:
        first: The metric's counts for each sentence of one system.
        second: Those of the other system, for the same sentences.
        score: The metric's formula.
    """
    observed = abs(score(first.sum(axis=0).tolist()) - score(second.sum(axis=0).tolist()))
    # sacreBLEU gives its smallest p for a tie, and for one sentence, whose resamples are all alike.
    if observed == 0 or len(first) < 2:
        return 1.0
    differences = np.abs(np.subtract(*_resampled_scores([first, second], score)))
    larger = np.count_nonzero(differences - differences.mean() > observed)
    return (int(larger) + 1) / (RESAMPLES + 1)


def p_value_over_seeds(
    first: Sequence[Statistics], second: Sequence[Statistics], score: ScoreFunction
) -> float:
    """Return how often other seeds and another test set would put two mean scores this far apart.

    Like the Multi-Bootstrap (Sellam et al., 2022), it counts both kinds of noise. But resampling
    two or three seeds understates their spread, so this is a t-test, and only the test set's share
    of the variance comes from the bootstrap.

    Args:
        first: For each seed of one setting, the metric's counts for each sentence. A single entry
            is a fixed system, which has no seed.
        second: Those of the other setting. One of the two must have several seeds.
        score: The metric's formula.
    """
    groups = (first, second)
    scores = [np.array([score(own.sum(axis=0).tolist()) for own in group]) for group in groups]
    resampled = np.split(_resampled_scores([*first, *second], score), [len(first)])
    difference = abs(float(scores[0].mean() - scores[1].mean()))
    if difference == 0 or len(first[0]) < 2:
        return 1.0
    counts = [len(group) for group in groups if len(group) > 1]
    degrees = sum(counts) - len(counts)
    # Pooled, as in Student's test. With so few seeds, Welch's finds too few differences.
    pooled = sum(float(own.var()) * len(own) for own in scores) / degrees
    of_seeds = pooled * sum(1 / count for count in counts)

    of_test_set = float((resampled[0].mean(axis=0) - resampled[1].mean(axis=0)).var())
    # That includes each seed's luck with the sentences, which the seeds' spread has counted too.
    for own in resampled:
        if len(own) > 1:
            of_test_set -= float((own - own.mean(axis=0)).var(axis=1).mean()) / (len(own) - 1)
    variance = of_seeds + max(of_test_set, 0)
    if variance == 0:
        return 0.0
    # Satterthwaite's degrees of freedom. The bootstrap's share is known far better than the seeds'.
    uncertainty = of_seeds**2 / degrees + max(of_test_set, 0) ** 2 / (len(first[0]) - 1)
    return t_test_p_value(difference / math.sqrt(variance), variance**2 / uncertainty)


def t_test_p_value(t: float, degrees: float) -> float:
    """Return both tails beyond `t` of Student's distribution with so many `degrees` of freedom."""

    # With t = sqrt(degrees) * tan(angle), the density is proportional to cos(angle)^(degrees - 1).
    def area_from(start: float) -> float:
        angles = np.linspace(start, math.pi / 2, 10_001)
        return float(np.trapezoid(np.abs(np.cos(angles)) ** max(degrees - 1, 0), angles))

    return area_from(math.atan(abs(t) / math.sqrt(degrees))) / area_from(0)


def _resampled_scores(systems: list[Statistics], score: ScoreFunction) -> NDArray[np.float64]:
    """[systems, resamples]. All systems are scored on the same resamples."""
    generator = np.random.default_rng(SEED)
    counts = np.stack(systems)
    size = len(systems[0])
    scores = []
    for _ in range(RESAMPLES):
        weights = np.bincount(generator.integers(size, size=size), minlength=size)
        scores.append([score(totals) for totals in (weights @ counts).tolist()])
    return np.array(scores).T
