"""Choose the losses and guesses in reading that a reader of one result is told of."""

from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import mentions
from rlm_frames.reading.doubts import Doubt, sentences
from rlm_frames.reading.table import Table
from rlm_frames.results.columns_read import ColumnsRead
from rlm_frames.results.run import Run

_MOST_SAID = 6


def doubts_about(run: Run, read: ColumnsRead, is_survey: bool = False) -> tuple[str, ...]:
    """A survey is about every column, so all doubts bear on it. Otherwise the queries decide."""
    tables = [table for table in read.dataset.members if table.doubts]
    if not tables:
        return ()
    shown = [name for statement in run.statements for name in statement.evidence]
    by_answer, by_all = read.by(run.answer_evidence if run.summary else shown), read.by(shown)

    def bears(table: Table, doubt: Doubt) -> bool:
        if doubt.column is None:
            # An answer that the data holds nothing on the question may be due to what was not read.
            return table.name in by_answer.tables or not by_answer.tables
        # A guess changes values that are shown beside the answer too, such as the dates that the data spans.
        used = by_all if doubt.kind == "guess" else by_answer
        return (table.name, doubt.column) in used.columns or mentions(table.condition or "", doubt.column)

    # An excluded column is not in the schema, and is not spoken of.
    known = [(t, d) for t in tables for d in t.doubts if d.column is None or d.column in t.schema]
    chosen = [pair for pair in known if bears(*pair)]
    chosen += [pair for pair in known if is_survey and not bears(*pair)]
    said = sentences((doubt.sentence, _subject(table, doubt, read)) for table, doubt in chosen)
    if len(said) > _MOST_SAID:
        more = counted(len(said) - _MOST_SAID + 1, "more loss or guess", "more losses or guesses")
        said[_MOST_SAID - 1 :] = [f"The notes on how the data was read list {more}."]
    return tuple(said)


def _subject(table: Table, doubt: Doubt, read: ColumnsRead) -> str:
    is_ambiguous = read.dataset.other_tables and doubt.about == doubt.column
    return f"{table.name}.{doubt.about}" if is_ambiguous else doubt.about
