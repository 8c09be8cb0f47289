"""Tests that assume nothing about the shape of a distribution."""

from __future__ import annotations

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special  # scipy.stats takes four times as long to import.

Floats = NDArray[np.float64]


def normal_p(z: float) -> float:
    """Return the two-sided p-value of a standard score."""
    return float(2 * special.ndtr(-abs(z)))


def chi_square_p(statistic: float, freedom: int) -> float:
    return float(special.chdtrc(freedom, statistic))


def binomial_p(hits: int, trials: int, share: float) -> float:
    """Return the chance of at least that many hits."""
    return float(special.bdtrc(hits - 1, trials, share))


def ranks(values: Floats) -> Floats:
    return pl.Series(values).rank().to_numpy()


def correlation(left: Floats, right: Floats) -> float:
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float((left * left).sum()) * float((right * right).sum()))
    return round(float((left * right).sum()) / scale, 9) if scale else 0.0


def persistence(values: Floats) -> float:
    """Return how much each value follows the one before, from 0 to just under 1."""
    return min(max(correlation(values[1:], values[:-1]), 0.0), 0.999)


def fisher_z(rho: float) -> float:
    return math.atanh(min(max(rho, -0.999999), 0.999999))


def rank_correlation(left: Floats, right: Floats, in_time_order: bool = False) -> tuple[float, float]:
    """Return Spearman's correlation and its p-value. Two slow series share few independent points."""
    left, right = ranks(left), ranks(right)
    rho = correlation(left, right)
    shared = persistence(left) * persistence(right) if in_time_order else 0.0
    independent = len(left) * (1 - shared) / (1 + shared)
    return rho, normal_p(fisher_z(rho) * math.sqrt(max(independent - 3, 0) / 1.06))


def mann_kendall(values: Floats) -> tuple[float, float]:
    """Return Kendall's tau against time and its p-value, allowing for values that follow one another."""
    count = len(values)
    first, second = np.triu_indices(count, 1)
    steps = values[second] - values[first]
    slope = np.median(steps / (second - first))
    follows = min(persistence(ranks(values - slope * np.arange(count))), 0.9)
    variance = count * (count - 1) * (2 * count + 5) / 18 * (1 + follows) / (1 - follows)
    score = float(np.sign(steps).sum())
    return score / len(steps), normal_p(score / math.sqrt(variance))


def concordance(cycles: Floats) -> tuple[float, float]:
    """Return how alike the rows order their columns (Kendall's W), and Friedman's p-value."""
    count, phases = cycles.shape
    ranked = np.array([ranks(cycle) for cycle in cycles]) - (phases + 1) / 2
    total = float((ranked**2).sum())
    agreement = float((ranked.sum(axis=0) ** 2).sum()) / (count * total) if total else 0.0
    return agreement, chi_square_p(count * (phases - 1) * agreement, phases - 1)
