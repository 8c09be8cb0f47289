"""Find the group, or the run of periods, in which some rows are far commoner than elsewhere."""

from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.p_values import binomial_p, bonferroni


@dataclass(frozen=True)
class Excess:
    """The bins from `first` to `last`, with their hits and those that an even spread would give them."""

    first: int
    last: int
    hits: int
    expected: float
    ratio: float
    """The rate within them over the rate outside. Half a hit is added outside, so that it is finite."""
    p: float
    """Corrected for all the places that were tried."""


def excess(hits: np.ndarray, sizes: np.ndarray, *, in_runs: bool) -> Excess | None:
    """`hits` and `sizes` count each bin's chosen rows and all its rows. `in_runs` joins neighbours."""
    first, last = np.triu_indices(len(sizes)) if in_runs else (np.arange(len(sizes)),) * 2
    hit_sums, size_sums = (np.concatenate([[0], np.cumsum(counts)]) for counts in (hits, sizes))
    inside, share = (
        hit_sums[last + 1] - hit_sums[first],
        (size_sums[last + 1] - size_sums[first]) / size_sums[-1],
    )
    total = int(hit_sums[-1])
    if not (tried := np.flatnonzero((inside > share * total) & (share < 1))).size:
        return None
    within, expected = inside[tried], share[tried] * total
    outside = total - within
    likelihood = within * np.log(within / expected) + outside * np.log(
        np.maximum(outside, 1) / (total - expected)
    )
    best = tried[likelihood.round(9).argmax()]
    count, part = int(inside[best]), float(share[best])
    ratio = count / part / ((total - count + 0.5) / (1 - part))
    p = bonferroni(binomial_p(count, total, part), len(first))
    return Excess(int(first[best]), int(last[best]), count, part * total, ratio, p)
