"""The intervals of an estimate hold 95% of the time whatever the true count, and keep to the margin."""

import itertools

import numpy as np
import pytest
from scipy.stats import hypergeom

from rlm_frames.stats.count_intervals import count_interval, sample_size
from rlm_frames.stats.stratified import Stratum, even_sample_sizes, total_interval


def intervals(read, size):
    return np.array([count_interval(hits, read, size) for hits in range(read + 1)]).T


@pytest.mark.parametrize(("size", "margin"), [(12, 0.3), (40, 0.1), (300, 0.05), (1_500, 0.1), (400, 0.2)])
def test_every_true_count_is_covered_and_no_end_passes_the_margin(size, margin):
    read = sample_size(size, margin)
    (low, high), hits, truth = intervals(read, size), np.arange(read + 1), np.arange(size + 1)[:, None]
    chances = np.exp(hypergeom.logpmf(hits, size, truth, read))
    coverage = (chances * ((low <= truth) & (truth <= high))).sum(axis=1)
    assert 0.95 <= coverage.min() < 0.995
    count = np.round(size * hits / read)
    assert 0 <= min(*(count - low), *(high - count)) <= max(*(count - low), *(high - count)) <= margin * size


def test_coverage_by_simulation_in_a_large_population():
    size, rng = 500_000_000, np.random.default_rng(0)
    low, high = intervals(read := sample_size(size, 0.08), size)
    for truth in (round(share * size) for share in (0.001, 0.02, 0.17, 0.5, 0.9)):
        hits = rng.hypergeometric(truth, size - truth, read, 20_000)
        assert np.mean((low[hits] <= truth) & (truth <= high[hits])) >= 0.95


@pytest.mark.parametrize(("size", "reach"), [(100_000, 0.02), (10**10, 0.0203)])
def test_two_points_at_the_widest(size, reach):
    read = sample_size(size, 0.02)
    widest = max(count_interval(hits, read, size)[1] / size - hits / read for hits in range(1_130, 1_201, 5))
    assert read <= 2_400 and 0.0195 < widest <= reach


@pytest.mark.parametrize("sizes", [(1_000_000, 400), (50_000, 3_000), (130, 400), (2_000, 20)])
def test_the_total_of_unequal_groups_is_covered(sizes):
    reads = [sample_size(size, 0.2) for size in sizes]
    outcomes = np.indices([read + 1 for read in reads]).reshape(2, -1).T
    low, high = np.array(
        [total_interval(list(map(Stratum, o, reads, sizes, strict=True))) for o in outcomes.tolist()]
    ).T
    coverages = []
    for shares in itertools.product((0, 0.002, 0.05, 0.3, 0.5, 0.97), repeat=2):
        truths = np.round(np.multiply(shares, sizes))
        chances = np.exp(hypergeom.logpmf(outcomes, sizes, truths, reads).sum(axis=1))
        coverages.append(chances[(low <= truths.sum()) & (truths.sum() <= high)].sum())
    assert 0.95 <= min(coverages) < 0.995


def test_tiny_groups_get_their_share_of_an_even_sample_between_them():
    big, *tiny = even_sample_sizes([100, 0, *[4] * 250], [10_000, 0, *[4] * 250])
    assert (big, sum(tiny), max(tiny)) == (100, 10, 1)
