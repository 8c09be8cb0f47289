"""What each of the supervisor's tools does."""

from __future__ import annotations

from collections.abc import Sequence

from rlm_frames.analysts.briefs import MOST_PARTITIONS_AT_ONCE
from rlm_frames.analysts.team import Team
from rlm_frames.claude.prompting import as_json
from rlm_frames.core.errors import UsageError
from rlm_frames.core.figures import clipped
from rlm_frames.core.support import Support
from rlm_frames.supervisor.briefing import shown
from rlm_frames.supervisor.synthesis import Narrative, synthesise
from rlm_frames.supervisor.tools import AskAnalysts, Sql, Submit
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

MOST_RESULT_ROWS, MOST_ROUNDS = 10_000, 3


class Toolbox:
    """`asked` is the user's own words: the question and the context."""

    def __init__(
        self, study: Study, survey: Survey, team: Team, asked: Sequence[str], timeout: float
    ) -> None:
        self._study, self._team, self._timeout = study, team, timeout
        self._partitions, self._rounds = len(survey.partitioning.parts), 0
        dated = [
            part.label
            for part in survey.partitioning.parts[:1_000]
            if part.start and not isinstance(part.start, int)
        ]
        self._given = [*asked, study.dataset.name, *study.dataset.schema, *dated]

    def run(self, arguments: Sql | AskAnalysts) -> str:
        return self._sql(arguments) if isinstance(arguments, Sql) else self._ask_analysts(arguments)

    def submit(self, arguments: Submit) -> Narrative:
        return synthesise(arguments, self._study.ledger, self._given)

    def _sql(self, arguments: Sql) -> str:
        found = self._study.dataset.database.select(
            arguments.query, timeout=self._timeout, limit=MOST_RESULT_ROWS
        )
        # The title reaches the reader too, so it is held to the same rule as the narrative.
        is_plain = not Support([*self._given, *found.terms]).unsupported(arguments.title)
        title = (
            clipped(arguments.title.strip(), 120)
            if is_plain and arguments.title.strip()
            else "A query by the supervisor"
        )
        details = {name: getattr(found, name) for name in ("rows_query", "is_cut", "typed", "terms")}
        return shown(self._study.ledger.add("q", title, arguments.query, found.frame, **details))

    def _ask_analysts(self, arguments: AskAnalysts) -> str:
        numbers = sorted(set(arguments.partitions)) or list(range(1, self._partitions + 1))
        if self._rounds == MOST_ROUNDS:
            raise UsageError(f"Analysts have been sent {MOST_ROUNDS} times, which is the limit.")
        if len(numbers) > MOST_PARTITIONS_AT_ONCE or numbers[0] < 1 or numbers[-1] > self._partitions:
            raise UsageError(
                f"Choose at most {MOST_PARTITIONS_AT_ONCE} partition numbers from 1 to {self._partitions}."
            )
        self._rounds += 1
        evidence = self._team.ask(arguments.question, numbers)
        lost = {number: self._team.failures[number] for number in numbers if number in self._team.failures}
        return "\n".join(
            [
                *map(shown, evidence),
                *([f"No report came from these partitions: {as_json(lost)}"] if lost else []),
            ]
        )
