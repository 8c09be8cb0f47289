"""Charts that several kinds of fact share."""

from datetime import datetime

import polars as pl

from rlm_frames.evidence.charts import Chart, with_peaks
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.facts.series import SeriesFact
from rlm_frames.wording.captions import series_title
from rlm_frames.wording.templates import quoted


def line_chart(fact: SeriesFact, title: str, periods: tuple[tuple[datetime, datetime], ...] = ()) -> Chart:
    """Chart the fact's series, with `periods` shaded."""
    points = with_peaks(fact.points.select("x", "y"))
    return Chart("series", title, points, "", series_title(fact.series), fact.series.unit, periods=periods)


def ranking_chart(fact: Fact, title: str, label: str, unit: str | None = None) -> Chart:
    """Chart the second column of the evidence by its first, with the first row highlighted."""
    ranking = fact.evidence.frame
    frame = ranking.select(label=pl.nth(0).cast(pl.String).fill_null("(missing)"), value=pl.nth(1))
    return Chart("bars", title, frame, ranking.columns[1], label, unit, frame["label"][0])


def commonest_title(fact: Fact, what: str) -> str:
    """Write the title for evidence that lists values and their counts, the commonest first."""
    values, counts = fact.evidence.frame[:, 0], fact.evidence.frame[:, 1]
    if len(counts) > 1 and counts[0] == counts[1]:
        return f"No single {what} is the commonest"
    if values[0] is None:
        return f"{what} is most often missing"
    return f"{quoted(values[0], 60)} is the commonest {what}"
