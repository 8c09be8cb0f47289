"""Sentences for facts that can make an exact figure mislead."""

from rlm_frames.base.formatting import listed
from rlm_frames.evidence.facts.quality import (
    MissingValues,
    NegativeDurations,
    OpenRecords,
    PartialGroup,
    PartialPeriod,
    RepeatedRows,
    StrayTimes,
    UnusableValues,
)
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording.captions import unusable_value
from rlm_frames.wording.sentences import wording
from rlm_frames.wording.templates import fill, for_rows

_COLUMN_AND_SHARE = "{name[i]} ({share[i]:percent})"


@wording.register
def _unusable_values(fact: UnusableValues) -> Statement:
    words = "{column} is {value} in {rows} rows ({share:percent})"
    if others := for_rows(fact, _COLUMN_AND_SHARE, start=1):
        words += f", as in {listed(others, 3)}"
    remark = (
        "No mean or quantile includes those."
        if fact.sentinel is None
        else "That seems to stand for a missing value."
        " The other findings leave it out; the distributions count it."
    )
    return fill(fact, f"{words}. {remark}", value=unusable_value(fact.sentinel))


@wording.register
def _missing_values(fact: MissingValues) -> Statement:
    return fill(
        fact, f"Values are most often missing from {', '.join(for_rows(fact, _COLUMN_AND_SHARE, 4))}."
    )


@wording.register
def _stray_times(fact: StrayTimes) -> Statement:
    return fill(
        fact, "{column} is far from all other times in {rows} rows, which the findings over time leave out."
    )


@wording.register
def _negative_durations(fact: NegativeDurations) -> Statement:
    return fill(fact, "{column} is before {start_column} in {rows} rows ({share:percent}).")


@wording.register
def _open_records(fact: OpenRecords) -> Statement:
    return fill(
        fact,
        "{rows} rows ({share:percent}) have no {column} or no {start_column},"
        " so the time between them leaves out whatever is still open.",
    )


@wording.register
def _repeated_rows(fact: RepeatedRows) -> Statement:
    return fill(
        fact, "{repeats} of {rows} rows repeat an earlier row in every column. All counts include them."
    )


@wording.register
def _partial_period(fact: PartialPeriod) -> Statement:
    return fill(
        fact,
        "{label} is a partial {period}: its rows run only {start:span},"
        " so its totals cannot be compared with those of a whole {period}.",
    )


@wording.register
def _partial_group(fact: PartialGroup) -> Statement:
    when = (
        "first appears in {column} only at {first}" if fact.is_late else "last appears in {column} at {last}"
    )
    return fill(
        fact,
        "{value:name} " + when + ", so its {rows} rows cover less time than the others',"
        " and totals over time mix different groups.",
    )
