"""The survey's own statistics, against scipy's where it has them and against planted effects."""

import numpy as np
import pytest
from scipy import stats

from rlm_frames.stats.contingency import crosstab, dependence, is_renaming
from rlm_frames.stats.group_tests import absence_at_ends, kruskal_wallis, lead_p, rank_sum_scores, slope_gap
from rlm_frames.stats.outliers import tail_gap
from rlm_frames.stats.p_values import benjamini_hochberg
from rlm_frames.stats.rank_tests import concordance, mann_kendall, rank_correlation, ranks
from rlm_frames.stats.series_anomalies import anomalous_stretches
from rlm_frames.stats.trends import season_test, trend_test


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_q_values_are_scipys(rng):
    p_values = (rng.random(200) ** 4).round(3)
    assert benjamini_hochberg(list(p_values)) == pytest.approx(stats.false_discovery_control(p_values))
    assert benjamini_hochberg([]) == []


def test_a_test_without_a_p_value_leaves_the_others_standing():
    assert benjamini_hochberg([0.001, np.nan, 0.002]) == pytest.approx([0.003, 1, 0.003])


def test_spearman_with_ties_is_scipys(rng):
    x = rng.poisson(3, 300).astype(float)
    y = (x + rng.normal(0, 8, 300)).round()
    expected = stats.spearmanr(x, y)
    rho, p = rank_correlation(x, y)
    assert rho == pytest.approx(expected.statistic)
    assert np.log(p) == pytest.approx(np.log(expected.pvalue), rel=0.15)


def test_random_walks_seldom_correlate_in_time_order(rng):
    pairs = rng.normal(size=(100, 2, 300)).cumsum(axis=2)
    assert sum(rank_correlation(x, y)[1] < 0.01 for x, y in pairs) > 50
    assert sum(rank_correlation(x, y, in_time_order=True)[1] < 0.01 for x, y in pairs) <= 2


def test_mann_kendall_has_scipys_tau_and_never_a_smaller_p(rng):
    values = np.arange(40) + rng.normal(0, 5, 43).cumsum()[3:]
    expected = stats.kendalltau(np.arange(40), values, method="asymptotic")
    tau, p = mann_kendall(values)
    assert tau == pytest.approx(expected.statistic)
    assert p > expected.pvalue


def test_concordance_has_friedmans_p(rng):
    cycles = (rng.normal(size=(9, 7)) + np.arange(7) / 4).round(1)
    assert concordance(cycles)[1] == pytest.approx(stats.friedmanchisquare(*cycles.T).pvalue)


def test_kruskal_wallis_has_scipys_statistic_and_names_the_group(rng):
    codes = rng.integers(-1, 4, 600)
    values = rng.poisson(5 - 1.5 * (codes == 2)).astype(float)
    gap = kruskal_wallis(codes, values)
    expected = stats.kruskal(*(values[codes == code] for code in range(4)))
    # scipy scales the statistic by one row fewer.
    rows = (codes >= 0).sum()
    assert stats.chi2.isf(gap.p, 3) == pytest.approx(expected.statistic * rows / (rows - 1))
    own, rest = values[codes == 2], values[(codes >= 0) & (codes != 2)]
    wins = stats.mannwhitneyu(own, rest).statistic / len(own) / len(rest)
    assert (gap.group, gap.lead) == (2, pytest.approx(wins - 0.5))
    assert kruskal_wallis(codes, np.ones(600)) is None


def test_rank_sum_scores_are_scipys(rng):
    values = rng.normal(size=200) + (np.arange(200) < 30)
    mean_rank = ((ranks(values) - 0.5) / 200 - 0.5)[:30].mean()
    _, z = rank_sum_scores(np.array([mean_rank]), np.array([30]), 200)
    assert z[0] == pytest.approx(stats.ranksums(values[:30], values[30:]).statistic, rel=0.005)


def test_a_lead_has_the_binomial_tests_p():
    assert lead_p(70, 40) == pytest.approx(stats.binomtest(70, 110).pvalue)
    assert lead_p(40, 40) == 1


def test_dependence_has_scipys_p_and_names_the_cell(rng):
    left = rng.integers(0, 3, 2_000)
    right = np.where((left == 1) & (rng.random(2_000) < 0.3), 3, rng.integers(0, 4, 2_000))
    table = crosstab(left, right)
    found = dependence(table)
    assert found.p == pytest.approx(stats.chi2_contingency(table).pvalue, abs=0, rel=1e-6)
    assert found.cramers_v == pytest.approx(stats.contingency.association(table), abs=0.01)
    assert (found.row, found.column) == (1, 3)
    assert is_renaming(left, 2 - left)
    assert not is_renaming(left, right)


def test_the_group_with_its_own_slope(rng):
    codes, times = rng.integers(0, 3, 900), np.arange(900.0)
    gap = slope_gap(codes, 100 + rng.normal(0, 5, 900) + (codes == 1) * times / 30, times)
    assert (gap.group, gap.change) == (1, pytest.approx(20 / 105, abs=0.03))
    assert gap.p < 1e-9


def test_absence_from_the_first_half():
    times = np.arange(100.0)
    assert absence_at_ends(times, times[50::7]) == (0.5, 0, 2 * 0.5**8)


def test_a_power_law_seldom_has_outliers_unless_they_are_planted(rng):
    tails = np.sort(rng.pareto(2, (300, 1_000)))[:, :-31:-1]
    assert sum(tail_gap(tail, 0.4, 2).p < 0.01 for tail in tails) <= 6
    gap = tail_gap(np.array([9e5, 8e5, *tails[0]]), 0.4, 2)
    assert (gap.count, gap.is_far, gap.p < 0.001) == (2, True, True)


def test_a_steady_rise_is_a_trend_and_no_season(rng):
    hours = np.arange(24 * 20)
    rising = hours / 4 + rng.normal(0, 1, len(hours))
    trend = trend_test(rising)
    assert (trend.tau, trend.after - trend.before) == pytest.approx((1, 80), rel=0.01)
    assert season_test(hours, rising, 24).p > 0.01
    assert season_test(hours, rising + 5 * np.sin(hours / 24 * 2 * np.pi), 24).p < 1e-9
    assert season_test(hours[:72], rising[:72], 24) is None


def test_a_spike_is_located_and_judged_against_its_own_hour(rng):
    phases = np.arange(24 * 30) % 24
    values = 100 + 30 * np.sin(phases / 24 * 2 * np.pi) + rng.normal(0, 1, len(phases))
    assert anomalous_stretches(values, [phases], is_count=False) == []
    values[24 * 20 + 18] += 35
    (found,) = anomalous_stretches(values, [phases], is_count=False)
    assert (found.kind, found.first, found.last) == ("spike", 498, 498)
    assert found.expected == pytest.approx(70, abs=1)
