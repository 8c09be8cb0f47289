"""One row of `Analysis.anomalies`."""

from dataclasses import dataclass
from datetime import datetime

from rlm_frames.evidence.facts.series import SeriesLabel


@dataclass(frozen=True)
class Anomaly:
    """A stretch or a row that stands out. `at` is its peak, and `where` selects its rows.

    It has no evidence, since every anomaly is listed and only the best are confirmed by a query.
    """

    kind: str
    column: str | None
    group: str | None
    at: datetime | None
    start: datetime | None
    end: datetime | None
    row: int | None = None
    observed: float | None = None
    expected: float | None = None
    score: float | None = None
    explanation: str = ""
    """An analyst's words, or what `wording` makes of the other fields."""
    where: str = "true"
    unit: str | None = None
    series: SeriesLabel | None = None
