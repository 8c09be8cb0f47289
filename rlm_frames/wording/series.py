"""Sentences for facts about a series."""

from rlm_frames.base.formatting import listed, moment
from rlm_frames.evidence.facts.series import (
    FlatLine,
    Gap,
    LeadingGroup,
    LevelTrend,
    MixShift,
    Peak,
    Season,
    Segment,
    SeriesAnomaly,
    Shift,
    Swing,
)
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording import captions
from rlm_frames.wording.sentences import sentence_of, wording
from rlm_frames.wording.templates import fill, for_rows, joined


@wording.register
def _anomaly(fact: SeriesAnomaly) -> Statement:
    match fact:
        case Shift():
            words = "{subject} moved from {before:unit} to {after:unit} around {at}."
        case FlatLine():
            words = "{subject} stuck at {observed:unit} {start:span}."
        case Swing():
            words = "{subject} {verb} {start:span}, staying between {lowest:unit} and {highest:unit}."
        case _:
            words = "{subject} {verb} to {observed:unit} at {at}, against a usual {expected:unit}"
            words += "; it stood out {start:span}." if fact.last > fact.first else "."
    if others := for_rows(fact, "{at[i]}", start=1):
        words += f" It also {{verb}} at {listed(others, 4)}."
    subject, verb = captions.series_subject(fact.series), captions.ANOMALY_VERBS[fact.shape]
    statement = fill(fact, words, unit=fact.series.unit, subject=subject, verb=verb)
    return joined(statement, sentence_of(fact.segment) if fact.segment else None)


@wording.register
def _segment(fact: Segment) -> Statement:
    words = (
        "In {anomaly}, {share:percent} had {column} {value:name},"
        " against {usual_share:percent} at other times."
        if fact.is_count
        else "Rows whose {column} is {value:name} make {share:percent} of the difference in {anomaly},"
        " from {usual_share:percent} of its rows."
    )
    return fill(fact, words, anomaly=captions.anomaly_reference(fact.shape, fact.has_repeats))


@wording.register
def _gap(fact: Gap) -> Statement:
    series = fact.series
    absent = captions.series_name(series) if series.is_count else f"values of {captions.series_title(series)}"
    words = "There are no {absent} for {length}, between {last_before} and {first_after}."
    return fill(fact, words, absent=absent)


@wording.register
def _level_trend(fact: LevelTrend) -> Statement:
    words = (
        "{subject} {verb} from {first_third:unit} on average in the first third of the time"
        " to {last_third:unit} in the last."
    )
    if fact.cutoff:
        words += f" Rows that start after {moment(fact.cutoff)} are left out,"
        words += " since slow ones may not have ended."
    verb = captions.rose_or_fell(fact.first_third, fact.last_third)
    statement = fill(
        fact, words, unit=fact.series.unit, subject=captions.trend_subject(fact.series), verb=verb
    )
    return joined(statement, sentence_of(fact.cause) if fact.cause else None)


@wording.register
def _mix_shift(fact: MixShift) -> Statement:
    within = "the change goes the other way" if fact.remaining < -0.1 else "little of it remains"
    return fill(fact, f"That comes from a shift in the mix of {{column}}: within its groups {within}.")


@wording.register
def _leading_group(fact: LeadingGroup) -> Statement:
    moved = "from {early} rows to {late}" if fact.is_count else "from {early:unit} to {late:unit}"
    return fill(fact, f"Most of that is where {{column}} is {{value:name}}, which went {moved}.")


@wording.register
def _season(fact: Season) -> Statement:
    words = (
        "There is a {cycle} pattern in {subject}: the {measure} is highest for {peak} ({highest:unit})"
        " and lowest for {trough} ({lowest:unit})."
    )
    subject = captions.series_name(fact.series)
    return fill(fact, words, unit=fact.series.unit, subject=subject, measure=captions.season_measure(fact))


@wording.register
def _peak(fact: Peak) -> Statement:
    words = "The highest figure for {subject} is {value:unit}, at {at}."
    return fill(fact, words, unit=fact.series.unit, subject=captions.series_title(fact.series))
