import hashlib
import os
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.evidence.facts.columns import CommonIdentifier
from rlm_frames.evidence.facts.groups import Concentration, GroupGap, GroupTrend, MissingTrend
from rlm_frames.evidence.facts.quality import NegativeDurations, OpenRecords, PartialGroup, RepeatedRows
from rlm_frames.evidence.facts.series import LevelTrend, MixShift, Spike
from tests.conftest import ROOT
from tests.survey.noise import noise
from tests.survey.surveying import facts, first

ROWS = 6_000
DAY = pl.col("placed").dt.ordinal_day()
NORTH = pl.col("region") == "north"


@pytest.fixture
def orders():
    """January to June 2025, with nothing to find."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "order_id": np.arange(ROWS) + 70_000,
            "placed": np.datetime64("2025-01-01", "us")
            + np.sort(rng.integers(0, 181 * 86_400, ROWS)).astype("timedelta64[s]"),
            "region": rng.choice(["north", "south", "east", "west"], ROWS),
            "channel": rng.choice(["shop", "web"], ROWS),
            "plan": rng.choice(["free", "paid"], ROWS),
            "amount": rng.normal(100, 10, ROWS),
        }
    )


def chance(seed):
    return pl.lit(pl.Series(np.random.default_rng(seed).random(ROWS)))


def amount_if(condition, value):
    return pl.when(condition).then(value).otherwise("amount").alias("amount")


def top(rows, question="What stands out?", count=3):
    return " ".join(rlm.analyze(rows, question).findings["text"][:count])


def test_an_id_is_no_measure(orders):
    result = rlm.analyze(orders, "What stands out?")
    assert result.distributions["column"].to_list() == ["amount"]
    assert result.trends.is_empty()


def test_no_difference_is_a_finding(orders):
    assert top(orders, "Does amount differ by region?").startswith(
        "Tested, no clear difference: amount by region."
    )


def test_a_difference_too_small_to_matter_is_not_reported(orders):
    assert rlm.analyze(
        orders.with_columns(amount_if(NORTH, pl.col("amount") + 1.5)), "Why?"
    ).associations.is_empty()


def test_a_groups_level_is_stated_over_all_rows(orders):
    rows = orders.with_columns(amount_if(NORTH, pl.col("amount") + 20))
    gap = first(GroupGap, facts(rows)[:1])
    assert (gap.column, gap.value, gap.rows) == ("region", "north", rows.filter(NORTH).height)
    means = (rows.filter(NORTH)["amount"].mean(), rows.remove(NORTH)["amount"].mean())
    assert (gap.mean, gap.mean_of_others) == pytest.approx(means)


def test_a_groups_slope(orders):
    trend = first(GroupTrend, facts(orders.with_columns(amount_if(NORTH, pl.col("amount") + DAY - 90)))[:3])
    assert trend.value == "north"
    assert (trend.earliest_third, trend.latest_third) == pytest.approx((40, 160), abs=4)
    assert (trend.others_earliest_third, trend.others_latest_third) == pytest.approx((100, 100), abs=1)


def test_a_pooled_trend_that_no_group_shows(orders):
    channel = pl.when(chance(1) < DAY / 181).then(pl.lit("web")).otherwise(pl.lit("shop"))
    rows = orders.with_columns(channel=channel).with_columns(
        pl.col("amount") + 100 * (pl.col("channel") == "web") - DAY / 10
    )
    cause = first(LevelTrend, facts(rows)).cause
    assert (type(cause), cause.column) == (MixShift, "channel")
    assert cause.remaining < -0.1


def test_the_segment_behind_a_spike_in_a_measure(orders):
    rows = orders.with_columns(amount_if(NORTH & (DAY == 100), pl.col("amount") + 150))
    segment = first(Spike, facts(rows)[:3]).segment
    assert (segment.column, segment.value, segment.share) == ("region", "north", pytest.approx(1, abs=0.1))


def test_a_partial_last_month_is_said_and_is_no_dip(orders):
    result = rlm.analyze(orders.filter(pl.col("placed") < datetime(2025, 6, 9, 5)), "What stands out?")
    assert result.findings["text"][0].startswith("June 2025 is a partial month")
    assert result.anomalies.is_empty()


def test_a_group_that_enters_late(orders):
    group = first(PartialGroup, facts(orders.remove(NORTH & (DAY < 91)))[:3])
    assert (group.value, group.is_late, group.first.date()) == ("north", True, date(2025, 4, 1))


def test_values_that_go_missing(orders):
    trend = first(MissingTrend, facts(orders.with_columns(amount_if((DAY > 120) & NORTH, None)))[:3])
    assert (trend.column, trend.earliest_third) == ("amount", 0)
    assert trend.latest_third == pytest.approx(0.25, abs=0.03)


def test_repeated_rows(orders):
    found = first(RepeatedRows, facts(pl.concat([orders, orders.gather_every(20)]))[:3])
    assert (found.repeats, found.rows) == (300, 6_300)


def test_ends_before_starts_and_records_still_open(orders):
    hours = pl.when(pl.int_range(ROWS) < 7).then(-5).when(pl.int_range(ROWS) % 100 != 99).then(chance(2) * 50)
    closed = pl.col("placed") + pl.duration(minutes=(hours * 60 + 1).cast(pl.Int64))
    found = facts(orders.with_columns(closed=closed))[:3]
    assert (first(NegativeDurations, found).rows, first(OpenRecords, found).rows) == (7, 60)


def test_the_few_values_that_hold_most_of_a_measure(orders):
    rows = orders.with_columns(customer="c" + (chance(3) * 300).cast(pl.Int64).cast(pl.String))
    rows = rows.with_columns(amount_if(pl.col("customer").is_in(["c1", "c2"]), pl.col("amount") * 400))
    found = first(Concentration, facts(rows)[:3])
    assert (found.column, found.top, found.distinct) == ("customer", 5, 300)
    assert found.top_share > 0.6


def test_an_outlying_row_is_found_among_many(orders):
    rows = pl.concat([orders.drop("placed", "order_id")] * 9).with_columns(
        amount_if(pl.int_range(pl.len()) == 31_336, 9_999.5)
    )
    result = rlm.analyze(rows, "What stands out?")
    assert result.anomalies.select("kind", "row", "observed").rows() == [("outlier", 31_337, 9_999.5)]


def test_associations_of_each_kind_are_reported_once(orders):
    gift = pl.when(NORTH & (chance(4) < 0.7)).then(pl.lit("yes")).otherwise(pl.lit("no"))
    rows = orders.with_columns(
        tax=-pl.col("amount") + chance(5) * 20, gift=gift, area=pl.col("region").str.to_uppercase()
    )
    found = rlm.analyze(rows, "What stands out?").associations
    assert sorted(found.select("left", "right", pl.col("strength") > 0).rows()) == [
        ("amount", "tax", False),
        ("region", "gift", True),
    ]


def test_an_identifier_in_text(orders):
    machine = pl.when(chance(6) < 0.2).then(546).otherwise((chance(7) * 500).cast(pl.Int64))
    rows = orders.with_columns(note=pl.format("Paper is stuck in Printer{} again", machine))
    found = first(CommonIdentifier, facts(rows)[:3])
    assert (found.name, found.rows) == ("Printer546", rows["note"].str.contains("Printer546").sum())


@pytest.mark.system
def test_noise_seldom_gives_a_discovery():
    results = [rlm.analyze(noise(seed), "What stands out?") for seed in range(60)]
    assert sum(bool(r.anomalies.height or r.trends.height or r.associations.height) for r in results) <= 6


@pytest.mark.parametrize(
    ("name", "planted"),
    [("1", "“Hardware”"), ("2", "closed_at rose"), ("6", "“Fred Luddy”"), ("8", "“David Loo”")],
)
def test_planted_insights_in_real_tickets(real_data, name, planted):
    assert planted in top(real_data / "tickets" / f"{name}.csv")


@pytest.mark.skipif(
    not hasattr(os, "sched_setaffinity"), reason="The number of threads follows the processors allowed."
)
@pytest.mark.system
def test_the_report_is_the_same_bytes_on_any_number_of_threads(orders, tmp_path):
    many = pl.concat([orders] * 60).with_columns(
        pl.col("amount") * (1 + DAY / 300 + NORTH) + pl.int_range(pl.len()) % 977 / 7
    )
    many.write_parquet(tmp_path / "orders.parquet")
    script = (
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import hashlib, rlm_frames"
        " as rlm;r = rlm.analyze(sys.argv[1], 'Why?'); print(hashlib.sha256((r.to_html() +"
        " r.distributions.write_csv()).encode()).hexdigest())"
    )
    alone = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "orders.parquet"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    result = rlm.analyze(tmp_path / "orders.parquet", "Why?")
    assert (
        alone.stdout.strip()
        == hashlib.sha256((result.to_html() + result.distributions.write_csv()).encode()).hexdigest()
    )


@pytest.mark.parametrize("keeps_open_rows", [True, False])
def test_records_still_open_do_not_pass_for_a_speeding_up(orders, keeps_open_rows):
    end = pl.col("placed") + pl.duration(seconds=(-chance(8).log() * 25 * 86_400).cast(pl.Int64))
    rows = orders.with_columns(closed=pl.when(end < pl.col("placed").max()).then(end))
    trends = rlm.analyze(rows if keeps_open_rows else rows.drop_nulls(), "Are we faster?").trends
    assert trends.filter(pl.col("column").str.starts_with("time from")).is_empty()
