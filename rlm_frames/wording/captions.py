"""Phrases that sentences, chart titles and the titles of evidence share."""

from datetime import datetime

from rlm_frames.base.formatting import figure, span
from rlm_frames.evidence.facts.groups import MissingTrend, PhraseTrend, ShareTrend
from rlm_frames.evidence.facts.series import Season, SeriesLabel
from rlm_frames.wording.templates import quoted

ANOMALY_VERBS = {
    "spike": "spiked",
    "dip": "dipped",
    "shift": "shifted in level",
    "spread": "swung more than usual",
    "flat": "went flat",
}
SLOT_NAMES = {"daily": "hour of the day", "weekly": "day of the week"}


def series_name(series: SeriesLabel) -> str:
    """Name a series without its period, as in "latency for db-2"."""
    return f"{series.name} for {series.group}" if series.group else series.name


def series_title(series: SeriesLabel) -> str:
    """Name a series in full, as in "mean latency per hour for db-2"."""
    mean = "mean " if series.period and not series.is_count else ""
    per = f" per {series.period}" if series.period else ""
    return f"{mean}{series.name}{per}" + (f" for {series.group}" if series.group else "")


def series_subject(series: SeriesLabel) -> str:
    """Name a series at the start of a sentence, where a column's name keeps its spelling."""
    title = series_title(series)
    return title[0].upper() + title[1:] if series.period else title


def trend_subject(series: SeriesLabel) -> str:
    return series_subject(series) if series.is_count else series_name(series)


def rose_or_fell(before: float, after: float) -> str:
    return "rose" if after > before else "fell"


def anomaly_title(series: SeriesLabel, shape: str, start: datetime, end: datetime) -> str:
    return f"{series_subject(series)} {ANOMALY_VERBS[shape]}, {span(start, end)}"


def anomaly_reference(shape: str, has_repeats: bool) -> str:
    """Refer back to the anomaly that the sentence before is about."""
    return f"the largest {shape}" if has_repeats else f"that {shape}"


def season_measure(fact: Season) -> str:
    return f"mean per {SLOT_NAMES[fact.cycle].split()[0]}" if fact.series.is_count else "mean"


def column_is(column: str, value: object) -> str:
    return f"{column} is {quoted(value, 40)}"


def share_members(kind: type[ShareTrend], column: str, value: object) -> str:
    """Say which rows a share counts, in words that follow "rows"."""
    if kind is MissingTrend:
        return f"that have no {column}"
    if kind is PhraseTrend:
        return f"whose {column} mentions {quoted(value)}"
    return f"where {column_is(column, value)}"


def share_title(fact: ShareTrend) -> str:
    members = share_members(type(fact), fact.column, fact.value)
    return f"The share of rows {members} {rose_or_fell(fact.earliest_third, fact.latest_third)}"


def link_title(left: str, left_value: object, right: str, right_value: object) -> str:
    return f"{right} is more often {quoted(right_value, 40)} where {column_is(left, left_value)}"


def correlation_title(left: str, right: str, correlation: float) -> str:
    return f"{right} {'rises' if correlation > 0 else 'falls'} as {left} rises"


def unusable_value(sentinel: float | None) -> str:
    return "NaN or infinite" if sentinel is None else figure(sentinel)
