"""Tests that assume nothing about the shape of a distribution."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rlm_frames.stats.p_values import chi_square_p, normal_p

Floats = NDArray[np.float64]
# The variance of Fisher's z is this much larger for ranks than for normal values.
_RANK_VARIANCE = 1.06


def ranks(values: Floats) -> Floats:
    """Rank the values from 1. Ties share their mean rank."""
    return pl.Series(values).rank().to_numpy()


def correlation(left: Floats, right: Floats) -> float:
    """Return Pearson's correlation, or 0 where either side is constant."""
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float((left * left).sum()) * float((right * right).sum()))
    return round(float((left * right).sum()) / scale, 9) if scale else 0.0


def autocorrelation(values: Floats) -> float:
    """Return the correlation of each value with the one before, clipped to run from 0 to just under 1."""
    return min(max(correlation(values[1:], values[:-1]), 0.0), 0.999)


def correlation_gap_z(one: float, size: int, other: float, other_size: int) -> float:
    """Return the standard score of the difference between two independent rank correlations."""
    variance = _RANK_VARIANCE / (size - 3) + _RANK_VARIANCE / (other_size - 3)
    return (fisher_z(one) - fisher_z(other)) / math.sqrt(variance)


def fisher_z(rho: float) -> float:
    return math.atanh(min(max(rho, -0.999999), 0.999999))


def rank_correlation(left: Floats, right: Floats, in_time_order: bool = False) -> tuple[float, float]:
    """Return Spearman's correlation and its p-value.

    Values in time order count as fewer independent points where both are autocorrelated.
    """
    left, right = ranks(left), ranks(right)
    rho = correlation(left, right)
    shared = autocorrelation(left) * autocorrelation(right) if in_time_order else 0.0
    independent = len(left) * (1 - shared) / (1 + shared)
    return rho, normal_p(fisher_z(rho) * math.sqrt(max(independent - 3, 0) / _RANK_VARIANCE))


def mann_kendall(values: Floats) -> tuple[float, float]:
    """Return Kendall's tau against time and its p-value, corrected for autocorrelation."""
    count = len(values)
    first, second = np.triu_indices(count, 1)
    steps = values[second] - values[first]
    slope = np.median(steps / (second - first))
    lagged = min(autocorrelation(ranks(values - slope * np.arange(count))), 0.9)
    variance = count * (count - 1) * (2 * count + 5) / 18 * (1 + lagged) / (1 - lagged)
    score = float(np.sign(steps).sum())
    return score / len(steps), normal_p(score / math.sqrt(variance))


def concordance(cycles: Floats) -> tuple[float, float]:
    """Return how alike the rows order their columns (Kendall's W), and Friedman's p-value."""
    count, phases = cycles.shape
    ranked = np.array([ranks(cycle) for cycle in cycles]) - (phases + 1) / 2
    total = float((ranked**2).sum())
    agreement = float((ranked.sum(axis=0) ** 2).sum()) / (count * total) if total else 0.0
    return agreement, chi_square_p(count * (phases - 1) * agreement, phases - 1)
