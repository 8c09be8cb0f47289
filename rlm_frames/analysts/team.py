"""Send analysts over partitions in parallel, and keep the account of what they read and found."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlm_frames.analysts.analyst import Outcome, report_on
from rlm_frames.analysts.briefs import brief
from rlm_frames.analysts.merging import Merger
from rlm_frames.core.evidence import Evidence
from rlm_frames.core.sql import ROW
from rlm_frames.survey.digests import digests

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway
    from rlm_frames.survey.study import Study
    from rlm_frames.survey.survey import Survey


class Team:
    """The analysts of one run. Partitions are known by their numbers, from 1."""

    def __init__(self, study: Study, survey: Survey, gateway: Gateway, context: str | None) -> None:
        self._study, self._survey, self._gateway, self._context = study, survey, gateway, context
        self.merged = Merger(study, survey)
        self.rows_read: dict[int, set[int]] = {}
        self.failures: dict[int, str] = {}
        """Why the last analyst sent to a partition brought no report."""
        self.dropped = 0

    def ask(self, question: str, numbers: Sequence[int]) -> list[Evidence]:
        study, survey = self._study, self._survey
        briefs = [
            brief(study, survey, digest, question, self._context)
            for digest in digests(study, survey, numbers)
        ]
        outcomes: list[Outcome] = self._gateway.in_parallel(
            lambda one: report_on(one, study, self._gateway, question), briefs
        )
        for number, outcome in zip(numbers, outcomes, strict=True):
            self.failures.pop(number, None)
            if outcome.report:
                self.rows_read.setdefault(number, set()).update(outcome.brief.shown[ROW])
                self.dropped += outcome.dropped
            else:
                self.failures[number] = outcome.failure or "no reply"
        return self.merged.add([outcome for outcome in outcomes if outcome.report])
