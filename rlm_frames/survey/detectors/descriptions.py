"""Plain descriptions of columns, which are reported where little else stands out."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.engine.sql import TABLE, literal
from rlm_frames.evidence.facts.columns import CommonValues, Distribution
from rlm_frames.evidence.facts.series import Peak
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.groups.groupings import value_counts
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.distributions import stored_value
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines
from rlm_frames.wording.captions import series_title

_BINS, _MOST_DESCRIBED, _HIGHEST_POINTS = 30, 3, 5


def descriptions(profile: Profile, distributions: pl.DataFrame, series: list[Series]) -> Iterator[Candidate]:
    for measure in profile.measures[:_MOST_DESCRIBED]:
        if measure.sentinel is None and measure.name not in {field.name for field in profile.categories}:
            summary = distributions.filter(pl.col("column") == measure.name)
            if summary["count"][0] > 1 and summary["std"][0] is not None:
                yield Candidate(0.12, measure.columns, partial(_distribution, measure, summary))
    for field in profile.categories[:_MOST_DESCRIBED]:
        yield Candidate(0.1, field.columns, partial(_common_values, field), effect=("counts", field.name))
    if series and (main := series[0]).frame["value"].n_unique() > 2:
        yield Candidate(0.14, main.columns, partial(_peak, main), effect=("trend", main.name, main.group))


def _distribution(measure: Field, summary: pl.DataFrame, runner: QueryRunner) -> Distribution:
    query = lines(
        "SELECT min(x) AS min, median(x) AS median, quantile_cont(x, 0.95) AS p95, max(x) AS max",
        f"FROM (SELECT {stored_value(measure)} AS x FROM {TABLE})",
        "WHERE isfinite(x)",
    )
    figures = summary.select("min", "median", "p95", "max")
    evidence = runner.record(f"The spread of {measure.name}", query, figures)
    low, median, p95, high = figures.row(0)
    # A long tail would leave all other values in the first bar.
    top = high if high - p95 <= 3 * (p95 - low) or p95 == low else p95 + (p95 - median)
    width = (top - low) / _BINS or 1.0
    histogram = lines(
        f"SELECT least(floor(({measure.sql} - {literal(low)}) / {literal(width)}), {_BINS - 1}) AS bin,",
        "  count(*) AS value",
        f"FROM {TABLE} WHERE {measure.sql} IS NOT NULL GROUP BY 1 ORDER BY 1",
    )
    bins = runner.query(histogram).select(
        start=low + pl.col("bin") * width, end=low + (pl.col("bin") + 1) * width, value="value"
    )
    return Distribution(evidence, measure.name, measure.unit, low, median, p95, high, bins, top < high)


def _common_values(field: Field, runner: QueryRunner) -> CommonValues:
    evidence = value_counts(runner, field)
    return CommonValues(evidence, field.name, **first_row(evidence, "value", "share"))


def _peak(series: Series, runner: QueryRunner) -> Peak:
    query = lines(
        series.with_clause(runner.relation),
        "FROM series",
        "-- Means that agree to twelve digits are tied.",
        f"""ORDER BY printf('%.11e', value)::DOUBLE DESC, "at" LIMIT {_HIGHEST_POINTS}""",
    )
    highest = series.frame.select("at", "value").sort("value", "at", descending=[True, False])
    evidence = runner.record(f"The highest {series_title(series.label)}", query, highest[:_HIGHEST_POINTS])
    return Peak(evidence, series.label, series.points, **first_row(evidence))
