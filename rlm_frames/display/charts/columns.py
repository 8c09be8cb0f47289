"""Charts for facts about columns."""

import math

import polars as pl

from rlm_frames.base.formatting import figure
from rlm_frames.display.charts.dispatch import charting
from rlm_frames.display.charts.shapes import commonest_title, ranking_chart
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.columns import (
    CategoryLink,
    CommonIdentifier,
    CommonPhrases,
    CommonValues,
    Correlation,
    Distribution,
    Outliers,
)
from rlm_frames.wording.captions import correlation_title
from rlm_frames.wording.templates import quoted

_SCATTER_POINTS = 500


@charting.register
def _distribution(fact: Distribution) -> Chart:
    title = f"Half of {fact.column} is at most {figure(fact.median, fact.unit)}"
    axis = fact.column + " (the last bar holds all larger values)" * fact.is_clipped
    return Chart("histogram", title, fact.bins, axis, "rows", fact.unit)


@charting.register
def _common_values(fact: CommonValues) -> Chart:
    return ranking_chart(fact, commonest_title(fact, fact.column), fact.column)


@charting.register
def _outliers(fact: Outliers) -> Chart:
    labels = ["the furthest", "furthest of the rest", "mean of the rest"]
    bars = pl.DataFrame({"label": labels, "value": [fact.furthest, fact.furthest_other, fact.mean_of_others]})
    title = f"{fact.column} has values far from all others"
    return Chart("bars", title, bars, fact.column, "", fact.unit, labels[0])


@charting.register
def _correlation(fact: Correlation) -> Chart:
    points = fact.points.gather_every(math.ceil(fact.points.height / _SCATTER_POINTS))
    title = correlation_title(fact.left, fact.right, fact.rank_correlation)
    return Chart("scatter", title, points, fact.left, fact.right, fact.right_unit)


@charting.register
def _category_link(fact: CategoryLink) -> Chart:
    bars = fact.by_group.drop_nulls().sort("value", "label", descending=True)
    axis = f"share with {fact.right} {quoted(fact.right_value, 40)}"
    return Chart("bars", fact.evidence.title, bars, axis, fact.left, "percent", fact.by_group["label"][0])


@charting.register
def _common_phrases(fact: CommonPhrases) -> Chart:
    title = f"{quoted(fact.phrase)} is the commonest telling word in {fact.column}"
    return Chart("bars", title, fact.evidence.frame.select(label="phrase", value="rows"), "rows", "")


@charting.register
def _common_identifier(fact: CommonIdentifier) -> Chart:
    return ranking_chart(fact, commonest_title(fact, f"identifier in {fact.column}"), "identifier")
