"""Charts for facts about groups."""

import polars as pl

from rlm_frames.base.formatting import figure
from rlm_frames.display.charts.dispatch import charting
from rlm_frames.display.charts.shapes import commonest_title, ranking_chart
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.groups import (
    Concentration,
    GroupGap,
    GroupTrend,
    Imbalance,
    NoDifference,
    ShareTrend,
)
from rlm_frames.wording.captions import column_is, share_title
from rlm_frames.wording.templates import quoted


@charting.register
def _imbalance(fact: Imbalance) -> Chart:
    return ranking_chart(fact, commonest_title(fact, fact.column), fact.column)


@charting.register
def _group_gap(fact: GroupGap) -> Chart:
    direction = "higher" if fact.mean > fact.mean_of_others else "lower"
    title = f"{fact.measure} is {direction} where {column_is(fact.column, fact.value)}"
    highlight = fact.by_group["label"][0]
    if not fact.is_discrete:
        return _boxes(fact, title, fact.by_group, highlight)
    means = fact.by_group.sort("value", "label", descending=True)
    return Chart("bars", title, means, f"mean {fact.measure}", fact.column, fact.unit, highlight)


@charting.register
def _no_difference(fact: NoDifference) -> Chart:
    return _boxes(fact, f"{fact.measure} does not clearly differ by {fact.column}", fact.evidence.frame, None)


def _boxes(fact: GroupGap | NoDifference, title: str, boxes: pl.DataFrame, highlight: str | None) -> Chart:
    boxes = boxes.sort("median", "label", descending=True)
    return Chart("boxes", title, boxes, fact.measure, fact.column, fact.unit, highlight)


@charting.register
def _group_trend(fact: GroupTrend) -> Chart:
    name = quoted(fact.value, 40)
    group = pl.when("is_member").then(pl.lit(name)).otherwise(pl.lit("the others"))
    lines = fact.points.select("x", group.alias("group"), "y")
    title = f"{fact.measure} moves differently where {column_is(fact.column, fact.value)}"
    return Chart("series", title, lines, "", f"mean {fact.measure}", fact.unit, name)


@charting.register
def _share_trend(fact: ShareTrend) -> Chart:
    return Chart("series", share_title(fact), fact.points, "", "share of rows", "percent")


@charting.register
def _concentration(fact: Concentration) -> Chart:
    title = f"{quoted(fact.value, 40)} alone has {figure(fact.share, 'percent')} of all {fact.measure}"
    return ranking_chart(fact, title, fact.column, fact.unit)
