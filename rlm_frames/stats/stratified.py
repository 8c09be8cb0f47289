"""Combine random samples that were drawn from groups of a population at different rates."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor

from rlm_frames.stats.count_intervals import count_interval


@dataclass(frozen=True)
class Stratum:
    """A group of `size` rows, in which `hits` of `read` random ones had a trait."""

    hits: int
    read: int
    size: int


def total_interval(strata: Sequence[Stratum]) -> tuple[int, int]:
    """Bound how many rows of all groups have the trait, at 95% or better.

    The weighted total varies no more than that of one simple sample of all rows at the lowest of the groups'
    rates, so it gets that sample's exact interval. An interval from the observed variance would be too narrow
    whenever a rare trait was missed in a large group.
    """
    sampled = [one for one in strata if one.read < one.size]
    certain = sum(one.hits for one in strata if one.read == one.size)
    if not sampled:
        return certain, certain
    size = sum(one.size for one in sampled)
    read = floor(size * min(Fraction(one.read, one.size) for one in sampled))
    hits = sum(Fraction(one.hits * one.size, one.read) for one in sampled) * read / size
    low, high = count_interval(floor(hits), read, size)[0], count_interval(ceil(hits), read, size)[1]
    seen, seen_without = sum(one.hits for one in sampled), sum(one.read - one.hits for one in sampled)
    return certain + max(low, seen), certain + min(high, size - seen_without)


def even_sample_sizes(read: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """Return how many of each group's `read` rows to keep, so that all groups are sampled at one rate."""
    rate = min(Fraction(some, size) for some, size in zip(read, sizes, strict=True) if size)
    # Rounding the running total gives tiny groups their share between them, where each alone would get none.
    ends = [floor(rate * rows + Fraction(1, 2)) for rows in itertools.accumulate(sizes, initial=0)]
    return [end - start for start, end in itertools.pairwise(ends)]
