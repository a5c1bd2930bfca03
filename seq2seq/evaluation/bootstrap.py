"""Bootstrap resampling of a test set (Koehn, 2004), for any metric.

The resamples are sacreBLEU's, so p-values and the widths of intervals equal its own. Its code is
not used, because it serves only its own metrics and fails when some resamples score zero.
"""

from collections.abc import Callable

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
    resampled = np.sort(_resampled_scores(statistics, score))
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
    differences = np.abs(_resampled_scores(first, score) - _resampled_scores(second, score))
    larger = np.count_nonzero(differences - differences.mean() > observed)
    return (int(larger) + 1) / (RESAMPLES + 1)


def _resampled_scores(statistics: Statistics, score: ScoreFunction) -> NDArray[np.float64]:
    """The seed is fixed, so two systems are scored on the same resamples."""
    generator = np.random.default_rng(SEED)
    scores = []
    for _ in range(RESAMPLES):
        rows = generator.choice(len(statistics), size=len(statistics))
        scores.append(score(statistics[rows].sum(axis=0).tolist()))
    return np.array(scores)
