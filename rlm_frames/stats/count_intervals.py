"""Exact 95% intervals for a count in a finite population, from a sample drawn without replacement."""

import math
from bisect import bisect_left
from functools import lru_cache

import numpy as np

_TAIL, _Z = 0.025, 1.959964
# A margin of 2 points is promised for 2,400 rows. That is up to 51 rows short where a population is over
# 100,000 and a share is near a half, and there an end can be 2.03 points off. Its 95% holds all the same.
_USUAL_MARGIN, _MOST_FOR_USUAL_MARGIN = 0.02, 2_400


def count_interval(hits: int, read: int, size: int) -> tuple[int, int]:
    """Bound how many of `size` rows have a trait that `hits` of `read` random ones had.

    This is Clopper and Pearson's construction on the hypergeometric distribution. Each end is wrong in at
    most 2.5% of samples, whatever the true count.
    """
    return _fewest(hits, read, size), size - _fewest(read - hits, read, size)


def sample_size(size: int, margin: float) -> int:
    """Return how many of `size` rows to read, for both ends to be within `margin` of the estimated share."""

    def is_enough(read: int) -> bool:
        # The spread is widest at a share of a half. Whole numbers add half a row each of sample and estimate.
        spread = math.sqrt((size - read) / (read * (size - 1))) / 2
        return _Z * spread + 0.5 / read + 0.5 / size <= margin

    most = min(size, _MOST_FOR_USUAL_MARGIN) if margin >= _USUAL_MARGIN else size
    return size and 1 + bisect_left(range(1, most), True, key=is_enough)


@lru_cache(maxsize=4_096)
def _fewest(hits: int, read: int, size: int) -> int:
    """Return the least count at which so many hits, or more, are not too unlikely."""
    possible = range(hits, size - read + hits)
    return hits + bisect_left(possible, True, key=lambda count: _at_least(hits, read, count, size) > _TAIL)


def _at_least(hits: int, read: int, count: int, size: int) -> float:
    """Sum the tail from the ratios of successive terms, which stay accurate for billions of rows."""
    least = max(0, read - (size - count))
    drawn = np.arange(least, min(read, count), dtype=float)
    ratios = (count - drawn) * (read - drawn) / ((drawn + 1) * (size - count - read + drawn + 1))
    logs = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    weights = np.exp(logs - logs.max())
    return float(weights[max(hits - least, 0) :].sum() / weights.sum())
