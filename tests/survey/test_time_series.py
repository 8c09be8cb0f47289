from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.evidence.facts.series import Season
from tests.survey.surveying import facts, first

START, POINTS = datetime(2025, 1, 6), 24 * 42
HOURS = np.arange(POINTS)
DAILY = 100 + 30 * np.sin(HOURS / 24 * 2 * np.pi)


def scatter(seed=0):
    return np.random.default_rng(seed).normal(0, 2, POINTS)


def during(start, length):
    return (start <= HOURS) & (start + length > HOURS)


def series(values, **columns):
    return pl.DataFrame({"t": [START + timedelta(hours=int(hour)) for hour in HOURS], "v": values, **columns})


def surveyed(rows):
    return rlm.analyze(rows, "What stands out?")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "make", "length"),
    [
        ("spike", lambda noise: 100 + noise + 40 * during(600, 5), 5),
        # At night, where it stays below every afternoon.
        ("spike", lambda noise: DAILY + noise + 35 * during(594, 1), 1),
        ("dip", lambda noise: DAILY + noise - 30 * during(600, 8), 8),
        ("shift", lambda noise: 100 + noise + 15 * (HOURS >= 600), 1),
        ("spread", lambda noise: 100 + noise + 7 * during(600, 60) * (-1) ** HOURS, 60),
        ("flat", lambda noise: np.where(during(600, 40), 100, 100 + noise), 40),
    ],
)
def test_neighbouring_points_are_one_event_of_the_right_kind(seed, kind, make, length):
    (found,) = surveyed(series(make(scatter(seed)))).anomalies.iter_rows(named=True)
    assert found["kind"] == kind
    assert -7 <= (found["at"] - START) / timedelta(hours=1) - 600 <= length + 1


def test_every_one_of_several_plain_spikes_is_found_and_ranked():
    values = 100 + scatter()
    values[[40, 200, 390, 555, 700, 950]] += [60, 90, 50, 120, 70, 80]
    assert surveyed(series(values)).anomalies["row"].to_list() == [556, 201, 951, 701, 41, 391]


def test_seasons_and_a_trend_are_no_anomalies():
    weekends = np.where(HOURS // 24 % 7 >= 5, -25, 0)
    result = surveyed(series(DAILY + weekends + HOURS / 25 + scatter()))
    assert result.anomalies.is_empty()
    assert sorted(result.trends["kind"]) == ["level", "season", "season"]
    assert "highest for 06:00" in result.answer


@pytest.mark.system
def test_a_random_walk_is_seldom_a_trend():
    walks = (
        surveyed(series(1_000 + scatter(seed).cumsum())).trends.filter(kind="level").height
        for seed in range(20)
    )
    assert sum(walks) <= 4


def test_one_of_many_irregular_series_in_shuffled_rows():
    hosts = [series(10 * i + scatter(i) + 50 * (i == 17) * during(300, 4), host=f"h{i}") for i in range(40)]
    found = surveyed(pl.concat(hosts).sample(fraction=0.8, shuffle=True, seed=1)).anomalies
    assert found.select("kind", "group", pl.col("at").dt.day()).rows() == [("spike", "h17", 18)]


def test_a_stand_in_value_is_named_and_is_no_dip():
    result = surveyed(series(np.where(HOURS % 50 == 7, -200, DAILY + scatter())))
    assert "v is -200 in 21 rows" in result.findings["text"][0]
    assert result.anomalies.is_empty()
    assert result.distributions["min"].item() == -200


def test_one_sharp_hour_is_a_daily_pattern():
    season = first(Season, facts(series(100 + scatter() + 200 * (HOURS % 24 == 9))))
    assert (season.cycle, season.peak, season.highest) == ("daily", "09:00", pytest.approx(300, abs=1))


def test_figures_that_differ_never_look_the_same():
    assert (
        "from 1.084 to 1.08 " in surveyed(series(1.084 - 0.004 * (HOURS >= 600) + scatter() / 50_000)).answer
    )


def test_a_weekly_pattern_counts_days_without_rows():
    days = [START + timedelta(day) for day in range(250) if day % 7 < 5 for _ in range(20)]
    season = first(Season, facts(pl.DataFrame({"day": days, "kind": "sale"})))
    assert (season.peak, season.highest, season.trough, season.lowest) == ("Monday", 20, "Saturday", 0)
