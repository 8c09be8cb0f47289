"""The frames agree with plain polars."""

import math
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

import rlm_frames as rlm


def assert_agrees_with_polars(result, rows):
    for (name,), counts in result.frequencies.group_by("column"):
        truth = dict(rows.get_column(name).cast(pl.String).alias("value").value_counts().iter_rows())
        assert all(truth[value] == count for value, count in counts.select("value", "count").iter_rows())
        assert counts["count"].to_list() == sorted(truth.values(), reverse=True)[:100]
    for found in result.distributions.filter(pl.col("column").is_in(rows.columns)).iter_rows(named=True):
        column = rows[found["column"]].cast(pl.Float64)
        finite = column.filter(column.is_finite())
        expected = {
            "count": len(finite),
            "nulls": column.null_count(),
            "min": finite.min(),
            "max": finite.max(),
        }
        expected |= {
            "mean": finite.mean(),
            "std": finite.std(),
            "median": finite.median(),
            "p95": finite.quantile(0.95, "linear"),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_quantiles(seed):
    rng = random.Random(seed)
    height = rng.choice([30, 3_000, 45_000])
    rows = pl.DataFrame(
        {
            "kind": rng.choices(["a", "A", "", None], [9, 3, 1, 1], k=height),
            "customer": [f"c{int(rng.paretovariate(0.5)) % 400}" for _ in range(height)],
            "flag": rng.choices([True, False], k=height),
            "stars": rng.choices([1, 2, 3, None], k=height),
            "price": [
                rng.choice([rng.lognormvariate(0, 2)] * 9 + [None, math.nan, math.inf]) for _ in range(height)
            ],
        }
    )
    result = rlm.analyze(rows, "What stands out?")
    assert set(result.frequencies["column"]) >= {"kind", "customer", "flag", "stars"}
    assert result.distributions["column"].to_list() == ["stars", "price"]
    assert_agrees_with_polars(result, rows)


@pytest.mark.parametrize(
    "name",
    [
        "logs/elastic/apache_access.log",
        "logs/elastic/kafka_state_change.log",
        "nab/realKnownCause/nyc_taxi.csv",
        "tickets/1.csv",
    ],
)
@pytest.mark.system
def test_real_files_offline_and_through_the_standin(real_data, standin, name):
    data = rlm.read(real_data / name)
    offline = rlm.analyze(data, "What stands out?", offline=True)
    assert_agrees_with_polars(
        offline, pl.read_csv(real_data / name) if name.endswith(".csv") else data.to_polars()
    )
    assert offline.findings.height >= 5
    assert rlm.analyze(data, "What stands out?").level == "full"


def test_offline_says_first_that_no_model_read_the_question(samples):
    result = rlm.analyze(samples / "metrics.csv", "What is the mean latency?")
    assert (result.level, result.value, result.trace) == ("offline", None, [])
    assert "No model read the question" in result.answer.splitlines()[0]
    assert result.usage.is_empty()


def test_columns_that_the_question_names_come_first(samples):
    for column in ("memory", "latency"):
        assert column in rlm.analyze(samples / "metrics.csv", f"What about {column}?").findings["text"][0]


ODD_VALUES = [
    [None],
    [1.5, math.nan, -math.inf, 1e308, -1e308],
    [0],
    [2**63 - 1, -(2**63), 7],
    [Decimal("1.10"), Decimal("-7.25")],
    ["", "{x}", "it's", "a\0b", "$5_$10", "日本語"],
    [b"\xff", b""],
    [[1, 2], []],
    [{"a": 1}, {"a": None}],
    [date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)],
    [datetime(2024, 1, 1)],
    ["2024-01-01", "2024-13-45", "2024-03-01T10:00:00+02:00"],
    [time(1), time(23)],
    [timedelta(0), timedelta(days=400)],
    [True, None],
]
ODD_NAMES = [
    "value",
    "at",
    "rows",
    "count",
    "key",
    "share",
    "x",
    "^a.*$",
    "*",
    'a"b',
    "{0}",
    "group",
    "start",
    "n",
    "label",
    "part",
]


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.system
def test_any_columns_under_any_names_get_a_report(seed, standin):
    rng = random.Random(seed)
    height = rng.choice([1, 2, 60, 400])
    columns = [rng.choices(values, k=height) for values in rng.sample(ODD_VALUES, 3)]
    columns += rng.sample(
        [
            [datetime(2024, 1, 1) + timedelta(hours=i) for i in range(height)],
            [i + rng.random() + 9_000 * (i == 40) for i in range(height)],
            ["ab"[i * 3 > height] for i in range(height)],
            ["xyz"[i * 3 > height + rng.gauss(0, 20)] for i in range(height)],
            [rng.gauss(i, 20) for i in range(height)],
        ],
        rng.randint(0, 5),
    )
    rows = pl.DataFrame(
        [
            pl.Series(name, values)
            for name, values in zip(rng.sample(ODD_NAMES, len(columns)), columns, strict=True)
        ]
    )
    result = rlm.analyze(rows, "What stands out?")
    assert (result.level, result.value) == ("full", height)
    assert "</html>" in result.to_html()
