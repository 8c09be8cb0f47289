import numpy as np
import polars as pl
import pytest
from scipy import stats

import rlm_frames as rlm

RANDOM = np.random.default_rng(0)
X, Y, G = RANDOM.normal(size=90), RANDOM.gamma(2, size=90), np.arange(90) % 3
FIRST = G == 0


@pytest.fixture(scope="module")
def data():
    incomplete = pl.DataFrame({"x": [None, float("nan")], "y": [None, None], "g": [None, None]})
    return rlm.read(pl.concat([pl.DataFrame({"x": X, "y": Y, "g": G}), incomplete], how="vertical_relaxed"))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("shapiro(x)", stats.shapiro(X)),
        ("normaltest(y)", stats.normaltest(Y)),
        ("ks_normal(y)", stats.kstest(stats.zscore(Y, ddof=1), "norm")),
        ("pearson(x, y)", stats.pearsonr(X, Y)),
        ("spearman(x, y)", stats.spearmanr(X, Y)),
        ("kendall(x, y)", stats.kendalltau(X, Y)),
        ("paired_t_test(x, 1 + 0 * y)", stats.ttest_1samp(X, 1)),
        ("t_test(y, g = 0)", stats.ttest_ind(Y[~FIRST], Y[FIRST])),
        ("welch_t_test(y, g = 0)", stats.ttest_ind(Y[~FIRST], Y[FIRST], equal_var=False)),
        ("mann_whitney(y, g = 0)", stats.mannwhitneyu(Y[~FIRST], Y[FIRST])),
        ("ks_test(y, g = 0)", stats.ks_2samp(Y[~FIRST], Y[FIRST])),
        ("anova(y, g)", stats.f_oneway(*(Y[g == G] for g in range(3)))),
        ("kruskal(y, g)", stats.kruskal(*(Y[g == G] for g in range(3)))),
        ("chi_square(y > 2, g)", stats.chi2_contingency(stats.contingency.crosstab(Y > 2, G).count)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_agrees_with_scipy_on_the_complete_rows(data, call, expected):
    found = data.sql(f"SELECT unnest({call}) FROM data").row(0)
    assert found == pytest.approx((expected.statistic, expected.pvalue, 90))


def test_works_by_group_and_is_null_where_it_cannot_be_computed(data):
    found = data.sql("SELECT g, shapiro(x).p AS p, shapiro(g).p AS constant FROM data GROUP BY g ORDER BY g")
    assert found["p"].to_list() == pytest.approx([*(stats.shapiro(X[g == G]).pvalue for g in range(3)), None])
    assert found["constant"].null_count() == 4


def test_declines_three_groups_for_a_test_of_two(data):
    with pytest.raises(rlm.QueryError, match=r"two groups, and there are 3\. Use anova or kruskal$"):
        data.sql("SELECT t_test(x, g) FROM data")
