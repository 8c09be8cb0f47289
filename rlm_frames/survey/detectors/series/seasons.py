"""Daily and weekly patterns in each series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.series import Season
from rlm_frames.stats.trends import season_test
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import Period
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import lines
from rlm_frames.wording.captions import SLOT_NAMES, series_name

SMALLEST_CHANGE, _SMALLEST_AGREEMENT = 0.1, 0.3
# Means are rounded, since their last digits depend on the order in which they were summed.
_DIGITS = 10


@dataclass(frozen=True)
class _Cycle:
    """A run of `length` slots. The two formats write a slot's name and its number."""

    name: str
    slot: Period
    length: int
    name_format: str
    number_format: str


_CYCLES = (
    _Cycle("daily", Period(1, "hour"), 24, "%H:00", "%H"),
    _Cycle("weekly", Period(1, "day"), 7, "%A", "%u"),
)


def seasons(series: Series, frame: pl.DataFrame) -> Iterator[Candidate]:
    """`frame` is the series less its first and last count, or less the recent points of a duration."""
    for cycle in (cycle for cycle in _CYCLES if 0 < series.step <= cycle.slot.seconds):
        seconds = frame["at"].dt.replace_time_zone(None).dt.epoch("s").to_numpy()
        if not (test := season_test(seconds // cycle.slot.seconds, frame["value"].to_numpy(), cycle.length)):
            continue
        low, high = test.low, test.high
        is_large = high - low >= SMALLEST_CHANGE * max(abs(high), abs(low))
        yield Candidate(
            weight=(0.15 + 0.25 * test.agreement) * (is_large and test.agreement >= _SMALLEST_AGREEMENT),
            columns=series.columns,
            confirm=partial(_season, series, frame, cycle),
            p=test.p,
            record=Trend(series.name, series.group, "season", round(high / low, 6) if low > 0 else None),
            effect=(cycle.name, series.name),
        )


def _season(series: Series, frame: pl.DataFrame, cycle: _Cycle, runner: QueryRunner) -> Season:
    means = _means(series, frame, cycle)
    title = f"{series_name(series.label)} by {SLOT_NAMES[cycle.name]}"
    evidence = runner.record(title, _query(series, frame, cycle, runner.relation), means.drop("number"))
    peak, trough = (evidence.frame.row(i or 0) for i in (means["value"].arg_max(), means["value"].arg_min()))
    return Season(evidence, series.label, means.select(x="number", y="value"), cycle.name, *peak, *trough)


def _means(series: Series, frame: pl.DataFrame, cycle: _Cycle) -> pl.DataFrame:
    """Return what `_query` does and each slot's `number`, from the points at hand."""
    at, value = pl.col("at").dt.replace_time_zone(None), pl.col("value")
    slots = frame.group_by(at.dt.truncate(cycle.slot.in_polars)).agg(
        value.mean() if series.measure else value.sum(), points=pl.len()
    )
    slots = slots if series.measure else slots.filter(pl.col("points") >= pl.col("points").median())
    number, label = at.dt.strftime(cycle.number_format).cast(pl.Int8), at.dt.strftime(cycle.name_format)
    return (
        slots.sort("at")
        .group_by(number=number, label=label)
        .agg(value.mean().round_sig_figs(_DIGITS))
        .sort("number")
    )


def _query(series: Series, frame: pl.DataFrame, cycle: _Cycle, relation: str) -> str:
    slot = f"""date_trunc('{cycle.slot.unit}', "at"::TIMESTAMP) AS slot"""
    if series.measure:
        is_cut = frame.height < series.frame.height
        slots = lines(
            f"  SELECT {slot}, avg(value) AS value FROM series",
            f'  WHERE "at" <= {literal(frame["at"][-1])}' * is_cut,
            "  GROUP BY 1",
        )
    else:
        slots = lines(
            f"  SELECT {slot}, sum(value) AS value FROM series",
            f"  -- The first and last period, and any partial {cycle.slot.unit}, are left out.",
            '  WHERE "at" > (SELECT min("at") FROM series) AND "at" < (SELECT max("at") FROM series)',
            "  GROUP BY 1 QUALIFY count(*) >= median(count(*)) OVER ()",
        )
    return lines(
        series.with_clause(relation) + ", slots AS (",
        slots,
        ")",
        f"SELECT strftime(slot, '{cycle.name_format}') AS label,",
        f"  printf('%.{_DIGITS - 1}e', avg(value))::DOUBLE AS value",
        f"FROM slots GROUP BY 1 ORDER BY min(strftime(slot, '{cycle.number_format}'))",
    )
