"""The rows that a model is to read, and what may be spent on them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted
from rlm_frames.base.settings import Settings
from rlm_frames.claude.density import USUAL_BYTES_PER_TOKEN
from rlm_frames.claude.prices import price
from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Provenance
from rlm_frames.operations.context import Context
from rlm_frames.operations.label import Extract, Label
from rlm_frames.operations.rows import packing
from rlm_frames.operations.rows.job import texts_of
from rlm_frames.operations.rows.tasks import Task

TEXT = "_text"


@dataclass
class Allowance:
    """What a supervisor may still spend on rows.

    It ignores the cache and what replies have taught about tokens, so that a rerun decides the same.
    """

    dollars: float
    calls: float

    @classmethod
    def under(cls, settings: Settings, calls: float) -> Allowance:
        """Make the allowance of an analysis, leaving enough for the supervisor's own turns."""
        dollars = max(min(0.6 * settings.budget, settings.budget - 0.15), 0.1 * settings.budget)
        return cls(max(dollars, settings.budget - 1), max(calls - 8, calls / 3))

    def take(self, dollars: float, calls: float) -> bool:
        if fits := dollars <= self.dollars and calls <= self.calls:
            self.spend(dollars, calls)
        return fits

    def spend(self, dollars: float, calls: float) -> None:
        self.dollars, self.calls = max(self.dollars - dollars, 0), max(self.calls - calls, 0)


class RowSelection:
    """The rows that an operation chose.

    `query` gives the numbers of the rows, their text and then the columns `by`.
    """

    def __init__(self, use: Label | Extract, by: Sequence[str], context: Context) -> None:
        assert context.model
        self.context, self._use, (self.job, self._allowance) = context, use, context.model
        cells = ",\n".join([ROW, f"({use.text}\n)::VARCHAR AS {TEXT}", *(f"{group}\n" for group in by)])
        self.query = f"(SELECT {cells} {context.rows_of(use.table, use.where)})"
        self.by = context.frame(f"FROM {self.query} LIMIT 0").columns[2:]
        sizes = f"SELECT count(t), avg(strlen(t)) FROM (SELECT DISTINCT {TEXT} AS t FROM {self.query})"
        self.distinct, self._mean_bytes = context.frame(sizes).row(0)
        if not self.distinct:
            raise UsageError("No row with text meets that condition.")

    def pay_for(self, task: Task, count: int) -> bool:
        """Take the price of reading `count` texts from the allowance, if it is there."""
        settings = self.job.settings
        pack = next(
            packing.packs(task, ["x" * round(self._mean_bytes)] * min(count, packing.most_rows(task)))
        )
        tokens = packing.expected_tokens(task, pack, USUAL_BYTES_PER_TOKEN)
        each = price(settings.analyst, tokens, settings.client) or 0.0
        return self._allowance.take(each * count / len(pack), math.ceil(count / len(pack)))

    def read_all(self, table: str, task: Task) -> Labels:
        texts = self.context.frame(
            f"SELECT {TEXT}, list({ROW}) AS {ROW} FROM {self.query} GROUP BY 1 ORDER BY 1"
        )
        answers = self.job.answers(task, texts_of(texts[TEXT]), is_shuffled=True)
        return self.labels(table, task, answers.with_columns(texts[ROW]).explode(ROW))

    def labels(self, table: str, task: Task, answered: pl.DataFrame) -> Labels:
        """Make the table of labels. `answered` has each row's number, `value` and `reason`."""
        use = self._use
        is_all = re.fullmatch(rf'(?i)\s*(?:true|"?{re.escape(use.text)}"? IS NOT NULL)?\s*', use.where)
        value = pl.col("value").alias(use.name)
        if isinstance(use, Extract):
            value = pl.col("value").struct.rename_fields([f.name for f in use.fields]).struct.unnest()
        failed = answered["reason"].count()
        remark = ""
        if failed:
            reason = answered["reason"].drop_nulls().mode().min()
            remark = f"{counted(failed, 'row')} got no answer for {use.name}, mostly because {reason!s}."
        return Labels(
            table=self.context.table_prefix + table,
            source=use.table,
            chosen="" if is_all else use.where,
            rows=answered.select(ROW, value).sort(ROW),
            read=answered.drop_nulls("value")[ROW],
            provenance=Provenance(self.job.settings.analyst, task.digest, datetime.now(UTC)),
            failed=failed,
            remark=remark,
            answers=self.job.answers_by_hash(task),
        )
