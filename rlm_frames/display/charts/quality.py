"""Charts for facts that can make an exact figure mislead."""

from rlm_frames.display.charts.dispatch import charting
from rlm_frames.display.charts.shapes import line_chart
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.quality import MissingValues, PartialGroup
from rlm_frames.wording.captions import column_is

_FEWEST_BARS = 3


@charting.register
def _missing_values(fact: MissingValues) -> Chart | None:
    bars = fact.evidence.frame.select(label="name", value="share")
    if bars.height < _FEWEST_BARS:
        return None
    return Chart("bars", f"{fact.column} is missing most often", bars, "share of rows", "column", "percent")


@charting.register
def _partial_group(fact: PartialGroup) -> Chart:
    return line_chart(fact, f"Rows where {column_is(fact.column, fact.value)}")
