"""Tests for the group that differs most from the rest. `codes` gives each row's group from 0, or -1."""

import math
from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.p_values import binomial_p, bonferroni, chi_square_p, normal_p
from rlm_frames.stats.rank_tests import Floats, correlation, correlation_gap_z, ranks
from rlm_frames.stats.trends import relative_change

_FEWEST_ROWS, _FEWEST_FOR_SLOPE = 8, 20


@dataclass(frozen=True)
class RankGap:
    """The result of a Kruskal-Wallis test, and the group that differs most clearly."""

    group: int
    lead: float
    """The difference in mean rank: at 0.1, a row of the group exceeds one of the rest 60% of the time."""
    p: float
    epsilon: float


@dataclass(frozen=True)
class SlopeGap:
    """A group's rank correlation with time, against that of the other rows."""

    group: int
    correlation: float
    correlation_of_others: float
    p: float
    change: float | None
    """The group's relative change from the earliest third of its rows to the latest."""


def kruskal_wallis(codes: np.ndarray, values: Floats) -> RankGap | None:
    """Compare the groups' ranks. Return None unless the values vary and two groups are large enough."""
    known = (codes >= 0) & np.isfinite(values)
    codes, total = codes[known], int(known.sum())
    sizes = np.bincount(codes)
    if (sizes >= _FEWEST_ROWS).sum() < 2 or np.ptp(values[known]) == 0:
        return None
    centred = ranks(values[known]) / total
    centred = centred - centred.mean()
    sums = np.bincount(codes, centred)
    statistic = float((sums**2 / np.maximum(sizes, 1)).sum() / centred.var())
    leads = sums / np.maximum(sizes, 1) * total / np.maximum(total - sizes, 1)
    # Of two groups, name the higher.
    clarity = (np.abs(leads) * np.sqrt(sizes * (total - sizes))).round(6) + 1e-7 * np.sign(leads)
    best = int(np.where(sizes >= _FEWEST_ROWS, clarity, -1).argmax())
    p = chi_square_p(statistic, int((sizes > 0).sum()) - 1)
    return RankGap(best, float(leads[best]), p, math.sqrt(statistic / total))


def slope_gap(codes: np.ndarray, values: Floats, times: Floats) -> SlopeGap | None:
    """Find the group whose course over time differs most, preferring one that is steeper than the rest."""
    known = (codes >= 0) & np.isfinite(values) & np.isfinite(times)
    codes, values = codes[known], values[known]
    levels, times, tests = ranks(values), ranks(times[known]), []
    for code, size in enumerate(np.bincount(codes).tolist()):
        if min(size, len(codes) - size) >= _FEWEST_FOR_SLOPE:
            own, rest = (correlation(levels[rows], times[rows]) for rows in (codes == code, codes != code))
            z = correlation_gap_z(own, size, rest, len(codes) - size)
            tests.append((abs(own) > abs(rest), abs(z), code, own, rest))
    if not tests:
        return None
    _, z, best, own, rest = max(tests)
    change = relative_change(*early_and_late_means(values[codes == best], times[codes == best]), 4)
    return SlopeGap(best, own, rest, bonferroni(normal_p(z), len(tests)), change)


def early_and_late_means(values: np.ndarray, times: Floats) -> tuple[float, float]:
    """Return the means of the earliest and the latest third of the rows."""
    early, late = np.nanquantile(times, [1 / 3, 2 / 3])
    return float(values[times <= early].mean()), float(values[times >= late].mean())


def lead_p(larger: int, smaller: int) -> float:
    """Return the two-sided p-value for two groups being equally common."""
    return bonferroni(binomial_p(larger, larger + smaller, 0.5), 2)


def rank_sum_scores(mean_ranks: Floats, sizes: np.ndarray, total: int) -> tuple[Floats, Floats]:
    """Return each subset's lead in mean rank over the other rows, and the standard score of that lead.

    `mean_ranks` are on a scale from -0.5 to 0.5. The subsets may overlap.
    """
    others = np.maximum(total - sizes, 1)
    return mean_ranks * total / others, mean_ranks * np.sqrt(12 * sizes * total / others)


def absence_at_ends(times: Floats, own: Floats) -> tuple[float, float, float]:
    """Return the shares of `times` before and after all of `own`, and the p-value of the larger share."""
    before, after = float((times < own.min()).mean()), float((times > own.max()).mean())
    return before, after, bonferroni((1 - max(before, after)) ** len(own), 2)


def clustering_p(count: int, share: float) -> float:
    """Bound the chance that `count` evenly random times all fall within that share of the whole."""
    return bonferroni(share ** (count - 1), count)
