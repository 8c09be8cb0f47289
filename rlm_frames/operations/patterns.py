"""The `patterns` operation."""

from dataclasses import dataclass

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, TABLE
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Operation, Outcome, Where

_NEEDED = {"timestamp", "level", "message", "template"}


@dataclass(frozen=True)
class CommonestPattern(Fact):
    """The first row of the evidence."""

    kind = "patterns"


class Patterns(Operation):
    """List a log's message templates by level, the commonest first, with their first and last times."""

    sql_columns = (
        *(("template", "VARCHAR"), ("level", "VARCHAR"), ("events", "BIGINT")),
        *(("first", "TIMESTAMP"), ("last", "TIMESTAMP"), ("example", "VARCHAR")),
    )

    where: Where = ""
    table: str = TABLE

    @classmethod
    def suits(cls, database: Database) -> bool:
        return database.view_on_demand is not None

    def run(self, context: Context) -> Outcome:
        columns = context.column_types(self.table)
        if missing := sorted(_NEEDED - columns.keys()):
            raise UsageError(f"patterns needs a log, and this has no column {missing[0]}. Try format='log'.")
        rows = context.rows_of(self.table, self.where)
        # The further rows of a stack trace belong to the event that its first row starts.
        starts = f"\nQUALIFY event_id IS DISTINCT FROM lag(event_id) OVER (ORDER BY {ROW})"
        query = (
            "SELECT template, level, count(*) AS events, min(timestamp) AS first, max(timestamp) AS last,\n"
            f"  arg_min(split_part(message, chr(10), 1), {ROW}) AS example\n"
            f"FROM ({rows}{starts * ('event_id' in columns)})\n"
            "GROUP BY template, level ORDER BY events DESC, template, level"
        )
        evidence = context.cite_own("Events by template", query, rows, is_modest=not self.where.strip())
        return Outcome([evidence], [CommonestPattern(evidence)] * bool(evidence.frame.height))
