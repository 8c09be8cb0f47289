"""Sentences for facts about groups."""

from rlm_frames.evidence.facts.groups import (
    Concentration,
    GroupGap,
    GroupTrend,
    Imbalance,
    NoDifference,
    ShareTrend,
)
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording.captions import share_title
from rlm_frames.wording.sentences import wording
from rlm_frames.wording.templates import fill


@wording.register
def _imbalance(fact: Imbalance) -> Statement:
    return fill(
        fact,
        "{value:name} is the commonest {column}, with {rows} rows ({share:percent});"
        " next is {next_value:name} with {next_rows}.",
    )


@wording.register
def _group_gap(fact: GroupGap) -> Statement:
    return fill(
        fact,
        "{measure} averages {mean:unit} where {column} is {value:name} ({rows} rows),"
        " against {mean_of_others:unit} for the other values.",
    )


@wording.register
def _no_difference(fact: NoDifference) -> Statement:
    words = "Tested, no clear difference: {measure} by {column}."
    if fact.lowest_median is not None:
        words += " Medians run from {lowest_median:unit} to {highest_median:unit}."
    return fill(fact, words)


@wording.register
def _group_trend(fact: GroupTrend) -> Statement:
    return fill(
        fact,
        "Where {column} is {value:name}, {measure} went from {earliest_third:unit} on average"
        " in the earliest third of rows to {latest_third:unit} in the latest;"
        " for the other values, from {others_earliest_third:unit} to {others_latest_third:unit}.",
    )


@wording.register
def _share_trend(fact: ShareTrend) -> Statement:
    words = (
        "{title} from {earliest_third:percent} of the earliest third of rows"
        " to {latest_third:percent} of the latest."
    )
    return fill(fact, words, title=share_title(fact))


@wording.register
def _concentration(fact: Concentration) -> Statement:
    words = (
        "The top {top} of {distinct} values of {column} hold {top_share:percent} of all {measure};"
        " {value:name} alone has {total:unit} ({share:percent})."
    )
    # How many were taken is a choice, and no figure of the evidence.
    return fill(fact, words, top=str(fact.top))
