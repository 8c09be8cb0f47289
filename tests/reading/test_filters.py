"""`where`, `between` and `last`, and all that works on their result."""

import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.interfaces.cli import app
from rlm_frames.reading.dataset import with_filters
from tests.models.scripts import label, orders, scripted, sent, sql
from tests.models.test_delegation import TOTAL, by_question, delegate
from tests.standin.player import submit

START = datetime(2025, 3, 1)
NORTH = "region = 'north'"


@pytest.fixture(scope="module")
def data():
    return rlm.read(orders(3))


def random_filter(chance, dataset, frame):
    """Apply one filter both ways."""
    at, n, zone = pl.col("at"), pl.col("n"), frame.schema["at"].time_zone
    limit, hours = chance.randrange(20, 80), chance.randrange(300, 900)
    since = START + timedelta(hours=chance.randrange(200))
    day = date(2025, 3, 25) + timedelta(chance.randrange(10))
    start, end = (
        moment.replace(tzinfo=zone and ZoneInfo(zone))
        for moment in (since, datetime.combine(day + timedelta(1), time()))
    )
    method, arguments, kept = chance.choice(
        [
            ("where", [f"data.n < {limit} OR n > 90 -- both ends"], (n < limit) | (n > 90)),
            ("where", ["n >= (SELECT avg(n) FROM data)"], n >= n.mean()),
            ("between", [str(since), str(day)], at.is_between(start, end, closed="left")),
            ("between", [None, day], at < end),
            ("between", [since, None], at >= start),
            ("last", [f"{hours}h"], at > at.max() - timedelta(hours=hours)),
        ]
    )
    return getattr(dataset, method)(*arguments), frame.filter(kept)


@pytest.mark.parametrize("seed", range(6))
def test_chained_filters_agree_with_polars_and_with_their_own_sql(seed):
    chance, zone = random.Random(seed), [None, "Europe/Paris"][seed % 2]
    times = [chance.choice([None, *[START + timedelta(hours=chance.randrange(900))] * 9]) for _ in range(500)]
    at = pl.Series(times).dt.replace_time_zone(zone, non_existent="null")
    whole = pl.DataFrame({"at": at, "n": [chance.choice([None, *range(100)]) for _ in times]})
    unfiltered = rlm.read(whole)
    dataset, frame = unfiltered, whole
    for _ in range(3):
        dataset, frame = random_filter(chance, dataset, frame)
        assert dataset.to_polars().equals(frame)
    assert f"{len(frame)} of 500 rows remain" in dataset.notes[0]
    assert with_filters(unfiltered, json.loads(json.dumps(dataset.filters))).to_polars().equals(frame)
    plain = duckdb.connect().register("data", whole)
    assert (
        plain.sql(f"SELECT n FROM data AS other WHERE {dataset.members[0].condition}")
        .pl()
        .equals(frame[["n"]])
    )
    assert len(unfiltered) == 500


def test_a_filtered_log_is_a_log(real_data):
    recent = rlm.read(real_data / "oncall/window.log").last("2h")
    assert recent.sql("SELECT count(p1) FROM template_1").item() == 345
    result = rlm.analyze(recent, "What failed?", offline=True)
    assert result.notes[1].startswith("Rows were filtered, and 360 of 720 records remain")
    assert "The log has 360 records" in result.answer and "15 errors" in result.answer
    assert result.partitions["rows"].sum() == 360
    assert result.rows(result.findings["evidence"][0][0]).height == 15


def test_a_random_sample_is_fixed_and_is_drawn_again_only_on_other_data(data):
    sample = data.where(f"random() < 0.5 AND {NORTH}")
    filters = json.loads(json.dumps(sample.filters))
    assert sample.sql("FROM data").equals(sample.to_polars())
    assert with_filters(data, filters).to_polars().equals(sample.to_polars())
    assert with_filters(sample, filters).filters == sample.filters
    other = with_filters(rlm.read(orders(3).reverse()), filters)
    assert set(other.to_polars()["region"]) == {"north"}


@pytest.mark.parametrize(
    ("since", "until", "rows"),
    [
        ("2025-03", "2025-03", 180),
        ("2025", "2 Mar 2025", 120),
        (date(2025, 3, 2), date(2025, 3, 2), 60),
        ("2025-03-02 00:10", datetime(2025, 3, 3), 50),
        (None, None, 180),
    ],
)
def test_until_takes_in_a_bare_day_or_month_and_no_exact_time(data, since, until, rows):
    assert len(data.between(since, until)) == rows


def test_times_are_read_in_the_zone_of_the_data():
    tokyo = rlm.read(orders(1).with_columns(pl.col("placed").dt.replace_time_zone("Asia/Tokyo")))
    assert len(tokyo.between("0:10", time(0, 30))) == 20
    assert len(tokyo.between(datetime(2025, 2, 28, 15, 45, tzinfo=UTC))) == 15


def test_the_time_column_is_chosen_or_asked_for_and_rows_without_a_time_are_counted():
    frame = pl.DataFrame({"closed_at": [START, None, None], "opened_at": [START] * 3})
    assert len(rlm.read(frame).last("1d")) == 3
    assert "leaves out 2 rows with no closed_at" in rlm.read(frame).last("1d", column="closed_at").notes[0]
    with pytest.raises(rlm.UsageError, match="several columns of times: seen and opened_at"):
        rlm.read(frame.rename({"closed_at": "seen"})).last("1d")
    with pytest.raises(rlm.UsageError, match="no column of dates or times"):
        rlm.read(pl.DataFrame({"a": ["x"]})).last("1d")


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("where", ["regin = 1"], 'column "regin" not found'),
        ("where", ["true LIMIT 1"], "only the condition"),
        ("where", ["true) OR (true"], "Syntax error"),
        ("where", ["note IN (FROM read_text('x'))"], "not allowed"),
        ("where", [pl.col("amount") > 1], "as text"),
        ("where", ["amount < 0"], "No row is left"),
        ("between", ["2026"], "The data runs from 1 Mar 2025 to 3 Mar 2025 00:59"),
        ("between", ["10:00"], "names no day"),
        ("between", ["2025-03-03", "2025-03-01"], "must come before"),
        ("between", ["2025-03-02T00:00Z"], "placed has none"),
        ("between", ["03/02/2025"], "is no time"),
        ("last", ["1M"], "no length of time"),
    ],
)
def test_a_filter_that_cannot_be_used_names_the_cause(data, method, arguments, cause):
    with pytest.raises(rlm.Error, match=re.escape(cause)):
        getattr(data, method)(*arguments)


def test_a_window_reaches_other_time_series_and_spares_tables_that_are_joined_to():
    days = [START + timedelta(i) for i in range(3)]
    load = pl.DataFrame({"at": days, "cpu": [0.1, 0.2, 0.3]})
    whole = rlm.read(
        {
            "orders": orders(3),
            "load": load.with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo")),
            "old": load.with_columns(pl.col("at") - timedelta(99)),
            "customers": pl.DataFrame({"customer_id": [1, 2, 3], "joined": days}),
        }
    )
    cut = whole.between("2025-03-02")
    assert [len(table) for table in cut.tables.values()] == [120, 2, 0, 3]
    assert cut.sql("SELECT (SELECT count(*) FROM orders), count(*) FROM load").row(0) == (120, 2)
    assert any(note.startswith("customers keeps all its rows") for note in cut.notes)
    assert len(with_filters(whole.tables["load"], cut.tables["load"].filters)) == 2
    joined = whole.where("orders.amount IN (SELECT customer_id FROM customers)")
    assert joined.to_polars().equals(orders(3).filter(pl.col("amount").is_between(1, 3)))


def test_labels_stay_beside_their_rows(standin, data):
    standin.labels = {"parcel was late": "late", "all fine": "fine"}
    result = scripted(standin, [label()], data=data.where(NORTH))
    expected = orders(3).filter(region="north").with_columns(mood=pl.col("note").replace(standin.labels))
    assert result.labelled.cast({"mood": pl.String}).equals(expected)
    assert "60 of 180 rows remain" in sent(standin)


def test_a_slice_of_filtered_rows_stays_inside_them(standin, data):
    standin.script = by_question(
        all=[[delegate(late="note LIKE '%late'")], [submit("{{d1q1.n}}.", value="d1q1.n")]],
        late=[[TOTAL], [submit("It has {{q1.n}}.")]],
    )
    result = rlm.analyze(data.where(NORTH), "all")
    assert result.value == result.rows("d1q1").height == 15


def test_the_query_cache_tells_filters_apart(standin, data):
    turns = [sql("SELECT count(*) AS n FROM data")], [submit("{{q1.n}}.", value="q1.n")]
    counts = [scripted(standin, *turns, data=data.where(c)).value for c in (NORTH, f"NOT {NORTH}")]
    assert counts == [60, 120]


def test_a_condition_on_an_excluded_column_reaches_no_model(standin, data):
    result = scripted(standin, data=data.where("REGION = 'north'"), exclude="region")
    assert "north" not in sent(standin)
    assert "60 of 180 rows remain" in result.notes[0]


@pytest.mark.parametrize("command", ["analyze", "plan"])
def test_the_command_line_filters_by_time_and_then_by_condition(command, saved, capsys):
    file = str(saved(orders(3).write_csv()))
    app([command, file, "Why?", "--offline", "--where", NORTH, "--until", "2025-03-02", "--last", "30m"])
    assert "Rows were filtered, and 10 of 180 rows remain" in capsys.readouterr().out[:400]


def test_runs_of_rows_are_full_after_a_filter():
    rows = rlm.read(pl.DataFrame({"n": range(1_000)})).where("n % 10 = 0")
    assert rlm.plan(rows, "Why?", partition=rlm.by_rows(40)).partitions["rows"].to_list() == [40, 40, 20]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_the_last_stretch_of_zoned_times_in_any_unit(unit):
    times = pl.select(at=pl.datetime(2025, 3, 1, pl.int_range(10), time_unit=unit, time_zone="Asia/Tokyo"))
    assert rlm.read(times).last("2h").to_polars()["at"].dt.hour().to_list() == [8, 9]
