"""Tail probabilities, and their correction for many tests."""

from collections.abc import Sequence

import numpy as np
from scipy import special  # scipy.stats takes several times as long to import.


def normal_p(z: float) -> float:
    """Return the two-sided p-value of a standard score."""
    return float(2 * special.ndtr(-abs(z)))


def chi_square_p(statistic: float, freedom: int) -> float:
    return float(special.chdtrc(freedom, statistic))


def binomial_p(hits: int, trials: int, share: float) -> float:
    """Return the chance of at least that many hits."""
    return float(special.bdtrc(hits - 1, trials, share))


def bonferroni(p: float, tests: int) -> float:
    """Correct the smallest p-value of several tests."""
    return min(float(p) * tests, 1.0)


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """Return each test's q-value: the lowest false discovery rate at which it counts as a discovery."""
    # A test that overflowed gives NaN, which would spread to every other q-value.
    known = np.nan_to_num(np.asarray(p_values, dtype=np.float64), nan=1.0)
    order, q_values = np.argsort(known, kind="stable"), np.empty(len(known))
    scaled = known[order] * len(order) / np.arange(1, len(order) + 1)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return [float(q) for q in q_values]
