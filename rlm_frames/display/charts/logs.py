"""Charts for facts about a log."""

from rlm_frames.base.formatting import counted, percent
from rlm_frames.display.charts.dispatch import charting
from rlm_frames.display.charts.shapes import line_chart, ranking_chart
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.logs import (
    CommonMessages,
    CommonProblems,
    Episodes,
    TemplateChange,
    TopTraffic,
)
from rlm_frames.wording.templates import quoted


@charting.register
def _common_problems(fact: CommonProblems) -> Chart | None:
    if fact.kinds == 1:
        return None
    title = f"One kind makes {percent(fact.share)} of the {fact.severity}s"
    return ranking_chart(fact, title, "request" if fact.is_requests else "message")


@charting.register
def _common_messages(fact: CommonMessages) -> Chart:
    shares, title = fact.evidence.frame["share"], "All messages are of one kind"
    if len(shares) > 1:
        kinds = counted(len(shares), "commonest kind")
        title = f"The {kinds} of message make {percent(float(shares.sum()))} of events"
    if fact.counts is None:
        return ranking_chart(fact, title, "message")
    return Chart("heatmap", title, fact.counts, "", f"events per {fact.period}")


@charting.register
def _top_traffic(fact: TopTraffic) -> Chart:
    title = f"{quoted(fact.value, 40)} is the {fact.column} with the most {fact.measure}"
    return ranking_chart(fact, title, fact.column, fact.unit)


@charting.register
def _episodes(fact: Episodes) -> Chart:
    bursts = counted(fact.episodes, "burst") if fact.episodes > 1 else "a burst"
    return line_chart(fact, f"{quoted(fact.message, 60)} came in {bursts}", fact.periods)


@charting.register
def _template_change(fact: TemplateChange) -> Chart:
    return line_chart(fact, f"{fact.change.capitalize()}: {quoted(fact.template, 60)}")
