"""scipy's statistical tests as SQL aggregates. Each gives a struct of `statistic`, `p` and `n`."""

import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import duckdb
import polars as pl
lazy from scipy import stats

from rlm_frames.engine.sql import literal

RESULT = "STRUCT(statistic DOUBLE, p DOUBLE, n BIGINT)"
_MOST_CELLS = 1_000_000
Takes = Literal["x", "x, y", "x, two groups", "x, groups", "a, b"]


@dataclass(frozen=True)
class Test:
    """One statistical test. `run` is passed `scipy.stats` and the samples."""

    takes: Takes
    run: Callable[..., Any]
    fewest: int = 2


TESTS = {
    "shapiro": Test("x", lambda stats, x: stats.shapiro(x), 3),
    "normaltest": Test("x", lambda stats, x: stats.normaltest(x), 8),
    "ks_normal": Test("x", lambda stats, x: stats.kstest((x - x.mean()) / x.std(ddof=1), "norm"), 3),
    "pearson": Test("x, y", lambda stats, x, y: stats.pearsonr(x, y), 3),
    "spearman": Test("x, y", lambda stats, x, y: stats.spearmanr(x, y), 3),
    "kendall": Test("x, y", lambda stats, x, y: stats.kendalltau(x, y), 3),
    "paired_t_test": Test("x, y", lambda stats, x, y: stats.ttest_rel(x, y)),
    "t_test": Test("x, two groups", lambda stats, *groups: stats.ttest_ind(*groups)),
    "welch_t_test": Test("x, two groups", lambda stats, *groups: stats.ttest_ind(*groups, equal_var=False)),
    "mann_whitney": Test("x, two groups", lambda stats, *groups: stats.mannwhitneyu(*groups)),
    "ks_test": Test("x, two groups", lambda stats, *groups: stats.ks_2samp(*groups)),
    "anova": Test("x, groups", lambda stats, *groups: stats.f_oneway(*groups)),
    "kruskal": Test("x, groups", lambda stats, *groups: stats.kruskal(*groups)),
    "chi_square": Test("a, b", lambda stats, table: stats.chi2_contingency(table)),
}


def define_tests(cursor: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Define the tests that a query names."""
    if named := TESTS.keys() & set(re.findall(r"\w+", sql.lower())):
        cursor.create_function(
            "scipy_test",
            run_test,
            None,
            RESULT,
            type="arrow",
            null_handling="special",  # type: ignore[call-overload]
        )
        for name in named:
            cursor.execute(macro_for(name, name, "scipy_test")).fetchall()


def macro_for(test: str, name: str, function: str) -> str:
    """Write the macro for a test. DuckDB has no Python aggregates, so it passes a list to `run_test`."""
    kinds = {"x": ["DOUBLE"], "x, y": ["DOUBLE"] * 2, "a, b": ["VARCHAR"] * 2}
    columns = dict(zip("ab", kinds.get(TESTS[test].takes, ["DOUBLE", "VARCHAR"]), strict=False))
    cells = ", ".join(f"{literal(column)}: {column}::{kind}" for column, kind in columns.items())
    call = f"{function}({literal(test)}, list({{{cells}}}))"
    return f"CREATE OR REPLACE TEMP MACRO {name}({', '.join(columns)}) AS {call}"


def run_test(test: Any, lists: Any) -> Any:
    """Take Arrow arrays of the test's name and of each group's rows, and give one of the results."""
    name = test[0].as_py()
    found = [None if rows is None else _result(name, rows.struct.unnest()) for rows in pl.Series(lists)]
    return pl.Series(
        found, dtype=pl.Struct({"statistic": pl.Float64, "p": pl.Float64, "n": pl.Int64})
    ).to_arrow()


def _result(name: str, rows: pl.DataFrame) -> dict[str, Any]:
    """Leave out incomplete rows. The figures are null where the rest cannot be tested."""
    rows = rows.drop_nulls().filter(*(pl.col(c.name).is_finite() for c in rows if c.dtype.is_float()), True)
    samples, figures = _samples(name, rows.sort(rows.columns)), (math.nan, math.nan)
    is_constant = TESTS[name].takes == "x" and rows["a"].n_unique() == 1
    if samples and rows.height >= TESTS[name].fewest and not is_constant:
        with warnings.catch_warnings(action="ignore"):
            found = TESTS[name].run(stats, *samples)
        figures = (float(found.statistic), float(found.pvalue))
    statistic, p = (None if math.isnan(figure) else figure for figure in figures)
    return {"statistic": statistic, "p": p, "n": rows.height}


def _samples(name: str, rows: pl.DataFrame) -> list[Any]:
    takes = TESTS[name].takes
    if takes in ("x", "x, y"):
        return [column.to_numpy() for column in rows]
    groups = rows["b"].n_unique()
    if takes == "a, b":
        if groups * rows["a"].n_unique() > _MOST_CELLS:
            raise ValueError(f"{name} takes at most {_MOST_CELLS:,} pairs of values")
        table = rows.group_by("a", "b").len().with_columns(b="=" + pl.col("b")).sort("a", "b")
        counts = table.pivot("b", index="a", values="len").drop("a").fill_null(0)
        return [counts.to_numpy()] if min(counts.shape) > 1 else []
    if takes == "x, two groups" and groups > 2:
        raise ValueError(f"{name} compares two groups, and there are {groups}. Use anova or kruskal")
    parts = rows.sort("b", maintain_order=True).partition_by("b")
    return [part["a"].to_numpy() for part in parts] if groups > 1 else []
