"""Survey each table of a Dataset, and choose the findings that matter to the question."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from rlm_frames.base.formatting import clipped, counted, listed
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.ledger import Finding, Ledger, Statement
from rlm_frames.evidence.renaming import adopted
from rlm_frames.reading.table import Table
from rlm_frames.survey.candidates import MOST_FINDINGS
from rlm_frames.survey.question import Question
from rlm_frames.survey.study import Study
from rlm_frames.wording.templates import joined

MOST_SURVEYED = 30
_MOST_INTRODUCED, _SIZES_TO_A_LINE = 8, 30
# Findings of these kinds say what a column looks like, and not that anything stands out.
_PLAIN_KINDS = {"distribution", "frequency", "series", "no difference"}
# A survey ranks only its own findings. Between tables, events come before patterns and descriptions.
_STRENGTH = {"episode": 3, "anomaly": 3, "template": 2, "trend": 2, "group": 2, "coverage": 1}
_NAMED, _ALLUDED_TO = 2, 1


@dataclass(frozen=True)
class TableSurvey:
    """What is said of one table. A table that was not surveyed has no overview."""

    table: Table
    overview: Statement | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class DatasetSurvey:
    """What is said of all tables. With several, each sentence names its table."""

    overview: Statement
    findings: tuple[Finding, ...]
    others: tuple[TableSurvey, ...] = ()
    """The tables after the first, starting with those that matter most to the question."""
    coverage: tuple[str, ...] = ()


def survey_tables(
    study: Study, question: str, first: TableSurvey, survey: Callable[[Study], TableSurvey]
) -> DatasetSurvey:
    """Add to the survey of the first table those of the others. Only cited evidence enters the ledger."""
    assert first.overview
    dataset = study.dataset
    if not dataset.other_tables:
        return DatasetSurvey(first.overview, first.findings)
    relevance = {table.name: _relevance(table, question) for table in dataset.members}
    others = sorted(dataset.members[1:], key=lambda table: (-relevance[table.name], -table.height))
    wanted, alone = [table for table in others if table.height][: MOST_SURVEYED - 1], dataset.tables
    ledgers = {table.name: Ledger() for table in wanted}
    surveys = [first, *(survey(Study(alone[name], question, ledger)) for name, ledger in ledgers.items())]
    places = {table.name: place for place, table in enumerate(dataset.members)}
    introduced = sorted(surveys[:_MOST_INTRODUCED], key=lambda one: places[one.table.name])

    def cited(statement: Statement, table: Table) -> Statement:
        own = ledgers.get(table.name)
        return statement if own is None else adopted(statement, own, table.name, study.ledger)

    def with_table_name(finding: Finding, table: Table) -> Finding:
        chart = finding.chart and replace(finding.chart, title=f"{_label(table)}: {finding.chart.title}")
        return replace(finding, statement=_about(table, cited(finding.statement, table)), chart=chart)

    overviews = {
        one.table.name: _introducing(one.table, cited(one.overview, one.table))
        for one in introduced
        if one.overview
    }
    chosen = [
        (one.table.name, with_table_name(finding, one.table))
        for one, finding in _best_findings(surveys, relevance)
    ]
    # The supervisor hears of the best finding of a table even where the answer has no room for it.
    best = {one.table.name: [with_table_name(f, one.table) for f in one.findings[:1]] for one in introduced}
    said = (
        TableSurvey(
            table,
            overviews.get(table.name),
            tuple([f for name, f in chosen if name == table.name] or best.get(table.name, ())),
        )
        for table in others
    )
    return DatasetSurvey(
        overview=_overview_of_all(list(overviews.values()), len(dataset.members), len(surveys)),
        findings=tuple(finding for _, finding in chosen),
        others=tuple(said),
        coverage=tuple(_coverage(dataset.members, set(ledgers))),
    )


def _relevance(table: Table, question: str) -> int:
    """Rank a table by whether the question holds its name, or only a word of its name or of a column."""
    own = [table.name] * (table.name != TABLE)
    for name in (*own, PurePath(table.source).name):
        words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name.removesuffix("s"))))
        # A table called "a" is not named by every question with that word.
        pattern = (
            rf"(?i)(?<![^\W_]){words}s?(?![^\W_])" if len(name) > 1 else rf"(?i)\b(?:table|log) {words}\b"
        )
        if words and re.search(pattern, question):
            return _NAMED
    return _ALLUDED_TO * Question(question).mentions([*own, *table.schema])


def _best_findings(
    surveys: Sequence[TableSurvey], relevance: dict[str, int]
) -> list[tuple[TableSurvey, Finding]]:
    """Take findings from the tables in turn, and first from those that the question points to."""
    top, ranked = max(relevance.values()), []
    for one in surveys:
        own = relevance[one.table.name]
        for rank, finding in enumerate(one.findings):
            is_plain, is_aside = finding.kind in _PLAIN_KINDS, top > 0 and not own
            if not (is_aside and (is_plain or rank)):
                # A table that is asked about is heard once, even if nothing stands out in it.
                is_filler = is_plain and (rank > 0 or own < max(top, _ALLUDED_TO))
                place = rank + 3 * (top - own) - _STRENGTH.get(finding.kind, 0) / 2
                ranked.append(((is_filler, is_aside, place), one, finding))
    return [(one, finding) for _, one, finding in sorted(ranked, key=lambda entry: entry[0])[:MOST_FINDINGS]]


def _label(table: Table) -> str:
    return clipped(table.name, 60)


def _about(table: Table, statement: Statement) -> Statement:
    return replace(statement, parts=(f"In “{_label(table)}”: ", *statement.parts))


def _introducing(table: Table, overview: Statement) -> Statement:
    """Turn "The log has ..." into "The log “app” has ..."."""
    start, *rest = overview.parts
    if isinstance(start, str) and (subject := re.match(r"The \w+ ", start)):
        return replace(overview, parts=(f"{subject[0]}“{_label(table)}” {start[subject.end() :]}", *rest))
    return _about(table, overview)


def _overview_of_all(overviews: Sequence[Statement], tables: int, surveyed: int) -> Statement:
    together = joined(*overviews)
    parts = list(together.parts)
    if more := tables - len(overviews):
        parts.append(f" The size of {counted(more, 'more table')} is under “How the run went”.")
    if surveyed < tables:
        parts.append(f" The survey covers {surveyed:,} of the {tables:,} tables.")
    return replace(together, parts=tuple(parts))


def _coverage(tables: Sequence[Table], surveyed: set[str]) -> list[str]:
    first, *others = tables
    groups = {
        "Also surveyed, over all rows": [table for table in others if table.name in surveyed],
        f"Open to SQL but not surveyed, as the limit is {MOST_SURVEYED} tables (name one in the question)": [
            table for table in others if table.height and table.name not in surveyed
        ],
        "Left empty by the filters": [table for table in others if not table.height],
    }
    lines = []
    for heading, group in groups.items():
        sizes = [f"{_label(table)} ({counted(table.height, table.row_noun)})" for table in group]
        for at in range(0, len(sizes), _SIZES_TO_A_LINE):
            lines.append(f"{heading}: {listed(sizes[at : at + _SIZES_TO_A_LINE], _SIZES_TO_A_LINE)}.")
    frames = f"Partitions, frequencies, anomalies and the other frames describe {_label(first)} alone."
    return [*lines, f"{frames} For another table's, analyze it by itself."]
