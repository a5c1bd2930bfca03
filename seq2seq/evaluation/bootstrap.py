"""Bootstrap resampling of a test set (Koehn, 2004), for any metric.

The resamples and formulas are sacreBLEU's, so the figures equal its own. Its code is not used,
because it serves only its own metrics and raises a `TypeError` when some resamples score zero.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
SEED = 12345

Statistics = NDArray[np.float64]  # [sentences, counts]
ScoreFunction = Callable[[list[float]], float]  # from the sums of the counts to a score


def confidence_interval(statistics: Statistics, score: ScoreFunction) -> tuple[float, float]:
    """Return the 95% interval of a score, centred on the score of the whole test set.

    Args:
        statistics: The metric's counts for each sentence.
        score: The metric's formula.
    """
    resampled = np.sort(_resampled_scores(statistics, score))
    tail = RESAMPLES // 40
    half_width = float(resampled[-tail - 1] - resampled[tail]) / 2
    centre = score(statistics.sum(axis=0).tolist())
    return max(centre - half_width, 0.0), centre + half_width


def paired_p_value(first: Statistics, second: Statistics, score: ScoreFunction) -> float:
    """Return how often test-set noise alone would put two systems' scores this far apart.

    Args:
        first: The metric's counts for each sentence of one system.
        second: Those of the other system, for the same sentences.
        score: The metric's formula.
    """
    observed = abs(score(first.sum(axis=0).tolist()) - score(second.sum(axis=0).tolist()))
    if observed == 0:  # sacreBLEU gives its smallest p here, as if a tie were significant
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
