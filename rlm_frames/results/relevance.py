"""Decide which of the survey's findings bear on a question that a model has answered."""

import re
from dataclasses import dataclass, replace

from rlm_frames.evidence.ledger import Finding
from rlm_frames.reading.dataset import table_named
from rlm_frames.reading.logs.log_table import EVENT_ID
from rlm_frames.results.columns_read import Column, ColumnsRead
from rlm_frames.results.run import Run
from rlm_frames.survey.open_questions import ASKS_FOR_ANYTHING
from rlm_frames.survey.question import Question
from rlm_frames.survey.roles import words_of

# A column such as a log's level is in most findings, and a narrow question should still get few.
_MOST_RELATED = 5
# A question and a value can share one of these and have nothing to do with each other.
_FUNCTION_WORDS = set(
    "a about after all an and any are as at be been before but by can could did do does each for from had has"
    " have how i if in into is it its many me more most much my no not of off on or our out over per than"
    " that the their them then there these they this to too under up was we were what when where which while"
    " who why will with would you your".split()
)
# Nearly every query on a log reads one of these, so they do not say what it is about. Its values do.
_LOG_STRUCTURE = {"message", "template", "template_id", "line", "end_line", EVENT_ID}


@dataclass(frozen=True)
class _Subject:
    """What a finding is about."""

    columns: frozenset[Column]
    measured: frozenset[Column]
    """The columns of its figures, if it has any. The others then only say which rows those are for."""
    words: frozenset[str]
    """The words of the values that it quotes."""

    @property
    def main_columns(self) -> frozenset[Column]:
        return self.measured or self.columns


def with_asides(run: Run, read: ColumnsRead) -> Run:
    """Mark as asides the findings that are not cited, and are about other columns and values."""
    if not run.summary:
        return run
    subjects = [_subject(finding, read) for finding in run.survey_findings]
    rest, is_open = ASKS_FOR_ANYTHING.subn(" ", run.question)
    question, cited = Question(rest), run.answer_evidence

    def is_named(subject: _Subject) -> bool:
        # "Anything odd by region?" asks for all that involves the column, and "How many by region?" does not.
        columns = subject.columns if is_open else subject.main_columns
        return question.mentions([*(name for _, name in columns), *subject.words])

    if is_open and not any(map(is_named, subjects)):
        return run
    queried = read.by(cited).columns
    # The constants of the answer's conditions are what it looked for, in the data's own words.
    sought = Question(" ".join(term for name in cited for term in run.evidence[name].terms))

    def bears(subject: _Subject) -> bool:
        is_queried = sought.mentions(subject.words) or not queried.isdisjoint(subject.main_columns)
        return is_queried or is_named(subject)

    related = [place for place, subject in enumerate(subjects) if bears(subject)]
    shown = related if is_open else related[:_MOST_RELATED]
    marked = (
        replace(finding, is_aside=place not in shown and set(cited).isdisjoint(finding.statement.evidence))
        for place, finding in enumerate(run.survey_findings)
    )
    return replace(run, survey_findings=tuple(marked))


def _subject(finding: Finding, read: ColumnsRead) -> _Subject:
    times, numbers, others = set[Column](), set[Column](), set[Column]()
    for column in read.by(finding.statement.evidence).columns:
        table, name = table_named(read.dataset, column[0]), column[1]
        dtype = table.schema[name]
        if table.kind != "log" or name not in _LOG_STRUCTURE:
            (times if dtype.is_temporal() else numbers if dtype.is_numeric() else others).add(column)
    # Two times make a duration. One is the axis that the rest runs along, and a subject only when alone.
    measured = numbers | times if len(times) > 1 else numbers
    values = set(re.findall("“([^“”]*)”", finding.statement.text)) - read.dataset.database.tables.keys()
    words = {word for value in values for word in words_of(value)} - _FUNCTION_WORDS
    return _Subject(frozenset(measured | others or times), frozenset(measured), frozenset(words))
