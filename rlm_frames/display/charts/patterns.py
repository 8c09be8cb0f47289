"""The sentence and the chart for the `patterns` operation."""

from rlm_frames.display.charts.dispatch import charting
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Statement
from rlm_frames.operations.patterns import CommonestPattern
from rlm_frames.wording.sentences import wording
from rlm_frames.wording.templates import fill

_MOST_BARS = 10


@wording.register
def _sentence(fact: CommonestPattern) -> Statement:
    noun = "event" if fact.evidence.frame["events"][0] == 1 else "events"
    return fill(fact, f"No pattern is commoner than {{template:name}}, with {{events}} {noun}.")


@charting.register
def _chart(fact: CommonestPattern) -> Chart:
    top = fact.evidence.frame.head(_MOST_BARS)
    labels = (top["level"] + " ").fill_null("") + top["template"].fill_null("")
    return Chart(
        "bars", "The commonest patterns", top.select(label=labels, value="events"), "events", "template"
    )
