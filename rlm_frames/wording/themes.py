"""Sentences about the themes that analysts found."""

from rlm_frames.base.formatting import listed
from rlm_frames.evidence.facts.themes import CommonThemes, ThemeFact, ThemeGroup, ThemePeriod, ThemeTrend
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording.captions import column_is, rose_or_fell
from rlm_frames.wording.sentences import wording
from rlm_frames.wording.templates import fill, for_rows, quoted

_CHANGES = {"new": "is new", "vanished": "stops", "burst": "comes in a burst"}


def theme_title(fact: ThemeFact) -> str:
    """Say what was found, without figures."""
    said = "is the commonest"
    if isinstance(fact, ThemeTrend):
        said = rose_or_fell(fact.earliest_third, fact.latest_third)
    elif isinstance(fact, ThemeGroup):
        said = f"is concentrated where {column_is(fact.column, fact.value)}"
    elif isinstance(fact, ThemePeriod):
        is_partly = fact.rows_within < fact.rows and fact.change != "burst"
        said = (
            {"new": "was rare until lately", "vanished": "becomes rare"}[fact.change]
            if is_partly
            else _CHANGES[fact.change]
        )
    return f"The theme {quoted(fact.theme, 80)} {said}"


def _with_example(fact: ThemeFact, words: str) -> Statement:
    """`words` may use {title}, {noun} for the theme's rows and {whole} for what they are a share of."""
    is_sample = fact.evidence.basis == "estimated"
    return fill(
        fact,
        words + " For example: {example:name}",
        title=theme_title(fact),
        noun="rows in the sample" if is_sample else "rows",
        whole="labelled rows" if fact.has_unlabelled or is_sample else "rows",
    )


@wording.register
def _commonest(fact: CommonThemes) -> Statement:
    each = for_rows(fact, "{theme[i]:name} ({share[i]:percent})", 4)
    start = "The commonest themes are" if each[1:] else "The one theme is"
    return fill(fact, f"{start} {listed(each)}, as shares of all rows.")


@wording.register
def _trend(fact: ThemeTrend) -> Statement:
    words = (
        "{title} from {earliest_third:percent} of the earliest third of {whole}"
        " to {latest_third:percent} of the latest."
    )
    return _with_example(fact, words)


@wording.register
def _period(fact: ThemePeriod) -> Statement:
    which = (
        "all {rows} of its {noun}" if fact.rows_within == fact.rows else "{rows_within} of its {rows} {noun}"
    )
    words = f"{{title}}: {which} come {{start:span}}, when it is {{share_within:percent}} of {{whole}}."
    return _with_example(fact, words)


@wording.register
def _group(fact: ThemeGroup) -> Statement:
    words = (
        "{title}, which has {rows_within} of its {rows} {noun}. It is {share_within:percent} of {whole}"
        " there, against {share_outside:percent} elsewhere."
    )
    return _with_example(fact, words)
