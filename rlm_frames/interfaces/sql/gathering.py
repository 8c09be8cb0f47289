"""Answer a dry run of a query from what is known, and note the rest, to be priced and paid for together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rlm_frames.interfaces.sql.answers import Group, QueryAnswers, Question, TableQuestion
from rlm_frames.interfaces.sql.table_spool import TableSpool
from rlm_frames.operations.rows import summaries
from rlm_frames.operations.rows.job import RowJob, texts_of

Site = int | TableQuestion
_FIRST_PRICE_CHECK = 100_000
_WAYS_OUT = "Raise budget=, narrow the rows first, or count from a sample with rlm.estimate."


@dataclass
class Wanted:
    """What one call in the query asked for and did not get. The dicts are sets that keep their order."""

    texts: dict[Question, dict[str, None]] = field(default_factory=dict)
    groups: dict[Group, None] = field(default_factory=dict)
    tables: dict[TableQuestion, TableSpool] = field(default_factory=dict, compare=False)

    @property
    def was_missed(self) -> bool:
        """The call was told NULL, even if the cache has since given all its texts."""
        return bool(self.texts or self.groups or self.tables)

    @property
    def needs_model(self) -> bool:
        return bool(any(self.texts.values()) or self.groups or self.tables)


@dataclass
class Tally:
    """The rows that a filter under a LIMIT saw and kept."""

    seen: int = 0
    kept: int = 0
    is_certain: bool = True
    """No answer was missing when they were judged."""


class Gathering(QueryAnswers):
    """An unknown answer is NULL for the time being, unless `pays_at_once`."""

    def __init__(self, row_job: RowJob) -> None:
        super().__init__(row_job)
        self.pays_at_once = self.spares_transaction = False
        self._analyses: dict[TableQuestion, str] = {}
        self._reasons = [pl.Series(dtype=pl.String)]
        self.begin_pass()

    def begin_pass(self) -> None:
        self._wanted: dict[Site, Wanted] = defaultdict(Wanted)
        self.tallies: dict[int, Tally] = defaultdict(Tally)
        self._spools.clear()
        self._gathered, self._next_price_check = 0, _FIRST_PRICE_CHECK

    @property
    def wanted(self) -> dict[Site, Wanted]:
        """What this pass lacked, in the order in which DuckDB first made each call."""
        return {site: wanted for site, wanted in self._wanted.items() if wanted.was_missed}

    @property
    def reasons(self) -> pl.Series:
        """For each text so far, why it got no answer, or null."""
        return pl.concat(self._reasons)

    def rows(self, site: int, question: Question, texts: list[str]) -> list[str | None]:
        if self.pays_at_once:
            return super().rows(site, question, texts)
        known, wanted = self._known_for(question).cells, self._wanted[site]
        if new := [text for text in texts if text not in known]:
            noted = wanted.texts.setdefault(question, {})
            before = len(noted)
            noted.update(dict.fromkeys(new))
            self._count_gathered(len(noted) - before)
        return [known.get(text) for text in texts]

    def summaries(self, site: int, groups: Sequence[Group]) -> list[str | None]:
        if self.pays_at_once:
            return super().summaries(site, groups)
        self._wanted[site].groups.update({group: None for group in groups if group not in self._summaries})
        return [self._summaries.get(group) for group in groups]

    def spool(self, asked: TableQuestion, rows: Any) -> None:
        if asked not in self._analyses:
            super().spool(asked, rows)

    def analysis(self, asked: TableQuestion, height: int) -> str | None:
        if asked not in self._analyses:
            wanted = Wanted(tables={asked: self._whole_spool(asked, height)})
            if self.pays_at_once:
                self.pay(wanted)
            else:
                self._wanted[asked] = wanted
        return self._analyses.get(asked)

    def tally(self, wave: int, seen: int, kept: int) -> None:
        tally = self.tallies[wave]
        tally.seen += seen
        tally.kept += kept
        tally.is_certain = not self.wanted

    def recall(self) -> None:
        """Answer blanks and what the cache holds. For a few rows at a time, that would be far slower."""
        for wanted in self.wanted.values():
            for question, texts in wanted.texts.items():
                known = self._known[question]
                worded = texts_of(pl.Series(list(texts), dtype=pl.String)).drop_nulls().to_list()
                unanswered = dict.fromkeys(self.row_job.labeller(known.task).unanswered(worded))
                self._label(known, [t for t in texts if t not in unanswered and t not in known.cells])
                wanted.texts[question] = unanswered

    def require_room(self, job: str, calls: Iterable[Wanted]) -> None:
        """Refuse unless the budget covers all that these calls lack."""
        texts: dict[Question, dict[str, None]] = defaultdict(dict)
        groups: dict[Group, None] = {}
        for wanted in calls:
            groups |= wanted.groups
            for question, own in wanted.texts.items():
                texts[question] |= own
        costs = [
            self.row_job.labeller(self._known[question].task).expected_cost(list(own))
            for question, own in texts.items()
        ]
        if groups:
            costs.append(summaries.expected_cost(self.row_job, [(dict(c), asked) for c, asked in groups]))
        if costs:
            dollars, requests = zip(*costs, strict=True)
            self.row_job.budget.require_room(job, sum(dollars), sum(requests), _WAYS_OUT)

    def pay(self, wanted: Wanted) -> None:
        jobs = [(self._known[question], list(texts)) for question, texts in wanted.texts.items()]
        if len(jobs) == 1:
            self._label(*jobs[0])
        elif jobs:
            # The condition or the labels come from a column.
            self.row_job.gateway.in_parallel(lambda job: self._label(*job), jobs)
        if wanted.groups:
            self._summarize(list(wanted.groups))
        for asked, spool in wanted.tables.items():
            self._analyses[asked] = spool.analysed(asked[1], self.row_job)

    def _report(self, reasons: pl.Series) -> None:
        self._reasons.append(reasons)

    def _count_gathered(self, count: int) -> None:
        """Give up on a huge table once it is too dear, before its texts fill the memory."""
        self._gathered += count
        if self._gathered >= self._next_price_check:
            self._next_price_check *= 2
            self.recall()
            first = next(iter(self.wanted.values()))
            self.require_room(f"Just the first {self._gathered:,} values of this query", [first])
