import random
from datetime import date, datetime, timedelta

import polars as pl
import pytest

import rlm_frames as rlm


def partitions(data, **options):
    return rlm.analyze(data, "What stands out?", **options).partitions


def test_months_are_named_and_undated_rows_get_their_own():
    days = [date(2024, 1, 1) + timedelta(days=i) for i in range(182)]
    found = partitions(pl.DataFrame({"day": [*days, None, None], "x": "a"}))
    assert found.select("label", "rows").rows() == [
        ("January 2024", 31),
        ("February 2024", 29),
        ("March 2024", 31),
        ("April 2024", 30),
        ("May 2024", 31),
        ("June 2024", 30),
        ("No day", 2),
    ]


def test_bursts_are_cut_at_their_silences():
    starts = [datetime(2024, 5, 1, 9) + timedelta(minutes=m) for m in (0, 7, 19, 31, 60 * 24 * 40)]
    found = partitions(
        pl.DataFrame({"t": [s + timedelta(seconds=i) for s in starts for i in range(100)], "x": "a"})
    )
    assert found.select("start", "rows").rows() == [(start, 100) for start in starts]


def test_days_begin_in_the_columns_own_zone():
    times = pl.datetime_range(
        datetime(2024, 3, 9), datetime(2024, 3, 11, 23), "1h", time_zone="America/New_York", eager=True
    )
    found = partitions(times.alias("t").to_frame(), partition=rlm.by_time("1d"))
    assert found.select("label", "rows").rows() == [
        ("9 Mar 2024", 24),
        ("10 Mar 2024", 23),
        ("11 Mar 2024", 24),
    ]


def test_rows_without_times_are_cut_into_round_runs():
    found = partitions(pl.DataFrame({"x": [1.5] * 7_300}))
    assert found["rows"].to_list() == [950] * 7 + [650]


def test_a_log_without_times_gets_line_windows(saved):
    found = partitions(saved("".join(f"INFO step {i} done\n" for i in range(800)), "app.log"))
    assert found["label"][:2].to_list() == ["Lines 1 to 100", "Lines 101 to 200"]


@pytest.mark.parametrize("seed", range(25))
def test_every_row_is_in_exactly_one_partition(seed):
    rng = random.Random(seed)
    height, reach = rng.choice([1, 50, 700]), 10 ** rng.uniform(0, 9)
    times = [
        datetime(2020, 1, 1) + timedelta(seconds=rng.random() ** rng.choice([1, 8]) * reach)
        for _ in range(height)
    ]
    times += rng.choice([[], [None], [datetime(1900, 1, 1), datetime(9999, 12, 31)]])
    data = pl.DataFrame(
        {"t": times, "kind": rng.choices(["a", "b'", None], k=len(times))},
        schema_overrides={"kind": pl.String},
    )
    data = (
        data.with_columns(pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata"))
        if seed % 3 == 0
        else data
    )
    scheme = rng.choice(
        ["auto", "auto", rlm.by_rows(33), rlm.by_lines(40, 9), rlm.by_time("2mo"), rlm.by_column("kind")]
    )
    result = rlm.analyze(data, "What stands out?", partition=scheme)
    assert result.partitions["rows"].sum() == data.height
    assert result.partitions["rows"].min() > 0
    assert result.partitions["label"].is_unique().all()
    assert result.by_partition.filter(column="kind")["count"].sum() == data.height


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [
        (lambda: rlm.by_rows(0), "at least 1"),
        (lambda: rlm.by_lines(10, overlap=10), "less than the window"),
        (lambda: rlm.by_time("fortnightly"), "no period"),
        (lambda: rlm.by_time("1d"), "no column of times"),
        (lambda: rlm.by_column("nope"), "no column 'nope'"),
        (lambda: "monthly", "partition takes"),
    ],
)
def test_a_bad_scheme_names_the_cause(scheme, cause):
    with pytest.raises(rlm.UsageError, match=cause):
        partitions(pl.DataFrame({"x": [1]}), partition=scheme())
