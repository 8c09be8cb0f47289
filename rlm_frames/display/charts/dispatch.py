"""The chart for a fact. Each kind of fact that has one registers the function that makes it."""

from functools import singledispatch

from rlm_frames.base.discovery import import_modules
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Finding
from rlm_frames.wording.sentences import sentence_of


@singledispatch
def charting(fact: Fact) -> Chart | None:
    return None


def finding_of(fact: Fact) -> Finding:
    """Put a fact into words and a chart."""
    import_modules("rlm_frames.display.charts")
    return Finding(fact.kind, sentence_of(fact), charting(fact))
