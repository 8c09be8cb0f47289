"""Sentences for facts about the whole table and its columns."""

from rlm_frames.base.formatting import counted
from rlm_frames.evidence.facts.columns import (
    CategoryLink,
    CommonIdentifier,
    CommonPhrases,
    CommonValues,
    Correlation,
    Distribution,
    Outliers,
    Overview,
)
from rlm_frames.evidence.ledger import Statement
from rlm_frames.wording.captions import correlation_title
from rlm_frames.wording.sentences import wording
from rlm_frames.wording.templates import fill, for_rows


@wording.register
def _overview(fact: Overview) -> Statement:
    def count(field: str, noun: str) -> str:
        return f"{{{field}}} {noun}{'s' * (getattr(fact, field) != 1)}"

    if fact.data_kind == "text":
        files = " in {files} files" * ((fact.files or 0) > 1)
        return fill(fact, f"The text has {count('rows', 'line')} and {{characters}} characters{files}.")
    if fact.data_kind != "log":
        words = f"The table has {count('rows', 'row')} and {counted(fact.columns, 'column')}"
        return fill(fact, words + (", with {time_column} from {first} to {last}." if fact.first else "."))
    words = f"The log has {count('rows', 'record')}"
    words += " that make {events} events" * (fact.events is not None)
    words += ", from {first} to {last}" * (fact.first is not None)
    words += f", with {count('errors', 'error')} and {count('warnings', 'warning')}" * (
        fact.errors is not None
    )
    return fill(fact, words + ".")


@wording.register
def _distribution(fact: Distribution) -> Statement:
    return fill(
        fact,
        "{column} runs from {min:unit} to {max:unit},"
        " with a median of {median:unit} and a 95th percentile of {p95:unit}.",
    )


@wording.register
def _common_values(fact: CommonValues) -> Statement:
    values = ", ".join(for_rows(fact, "{value[i]:name} ({share[i]:percent})", 3))
    return fill(fact, f"The commonest values of {{column}} are {values}.")


@wording.register
def _outliers(fact: Outliers) -> Statement:
    which = "One row has {column}" if fact.rows == 1 else "{rows} rows have {column} as far out as"
    return fill(
        fact,
        which + " {furthest:unit}, while no other goes past {furthest_other:unit}."
        " The mean is {mean:unit}, or {mean_of_others:unit} for the others.",
    )


@wording.register
def _correlation(fact: Correlation) -> Statement:
    words = "{title}: their rank correlation is {rank_correlation:2} over {random}{rows} rows."
    title = correlation_title(fact.left, fact.right, fact.rank_correlation)
    return fill(fact, words, title=title, random="a random " * fact.is_sampled)


@wording.register
def _category_link(fact: CategoryLink) -> Statement:
    return fill(
        fact,
        "Where {left} is {left_value:name}, {right} is {right_value:name} in {share:percent} of rows,"
        " against {share_of_others:percent} for the other values.",
    )


@wording.register
def _common_phrases(fact: CommonPhrases) -> Statement:
    phrases = ["{phrase:name} ({rows} rows)", *for_rows(fact, "{phrase[i]:name} ({rows[i]})", 3, start=1)]
    return fill(fact, f"Common words in {{column}} are {', '.join(phrases)}.")


@wording.register
def _common_identifier(fact: CommonIdentifier) -> Statement:
    second = "".join(for_rows(fact, "; next is {name[i]:name}, in {rows[i]}", 1, start=1))
    return fill(fact, f"One identifier stands out in {{column}}: {{name:name}}, in {{rows}} rows{second}.")
