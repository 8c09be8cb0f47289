"""Tests for a lasting change in a series, and for a pattern that repeats."""

from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.rank_tests import Floats, concordance, mann_kendall

_MOST_POINTS, _FEWEST_CYCLES = 40, 4


@dataclass(frozen=True)
class TrendTest:
    """The result of a Mann-Kendall test, with the means of the first and last third of the points."""

    tau: float
    p: float
    before: float
    after: float


@dataclass(frozen=True)
class SeasonTest:
    """How alike the cycles are, from 0 to 1, with the means of the lowest and the highest slot."""

    agreement: float
    p: float
    low: float
    high: float


def relative_change(before: float, after: float, decimals: int) -> float | None:
    return round((after - before) / abs(before), decimals) if before else None


def trend_test(values: Floats) -> TrendTest:
    """Test the means of runs of points, since the test's cost is quadratic."""
    means = np.array([run.mean() for run in np.array_split(values, min(len(values), _MOST_POINTS))])
    third = len(values) // 3
    return TrendTest(*mann_kendall(means), float(values[:third].mean()), float(values[-third:].mean()))


def season_test(slots: np.ndarray, values: Floats, length: int) -> SeasonTest | None:
    """Test for a cycle of `length` slots. `slots` numbers the hour or day in which each value falls."""
    cycles = _full_cycles(slots, values, length)
    if len(cycles) < _FEWEST_CYCLES:
        return None
    # Without each cycle's own slope, a steady rise would pass for a pattern.
    drift = np.median(np.diff(cycles.mean(axis=1))) * np.linspace(0, 1, length, endpoint=False)
    agreement, p = concordance(cycles - drift)
    # One sharp hour hardly moves the ranks, but explains much of the spread.
    levelled = cycles - drift - np.median(cycles - drift, axis=1, keepdims=True)
    if levelled.var():
        agreement = max(agreement, 1 - float((levelled - np.median(levelled, axis=0)).var() / levelled.var()))
    low, high = np.sort(cycles.mean(axis=0))[[0, -1]]
    return SeasonTest(agreement, p, float(low), float(high))


def _full_cycles(slots: np.ndarray, values: Floats, length: int) -> Floats:
    """Return the mean in each slot, one row for each cycle that has a value in every slot."""
    numbers, rows = np.unique(slots // length, return_inverse=True)
    cells, size = rows * length + slots % length, len(numbers) * length
    counts = np.bincount(cells, minlength=size).reshape(-1, length)
    sums = np.bincount(cells, values, size).reshape(-1, length)
    is_full = (counts > 0).all(axis=1)
    return np.asarray(sums[is_full] / counts[is_full])
