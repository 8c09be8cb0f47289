"""One table under one question, as the code around the survey holds it."""

from collections.abc import Iterable

import polars as pl

from rlm_frames.base.executors import Executor
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.reading.dataset import Dataset
from rlm_frames.survey.open_questions import is_open
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.time_axis import Extent


class Study:
    """A `question`, a `runner` and a `profile`. A detector takes only the ones that it uses."""

    def __init__(
        self, dataset: Dataset, question: str, ledger: Ledger, executor: Executor | None = None
    ) -> None:
        self.dataset, self.ledger, self.executor = dataset, ledger, executor or Executor()
        self.question, self.runner = Question(question), QueryRunner(dataset, ledger)
        self.profile = Profile(dataset, self.question, self.runner)
        self.roles, self.rows = self.profile.roles, self.profile.sample
        self.quantile_rows, self.quantile_note = self.runner.quantile_rows, self.runner.quantile_note

    @property
    def measures(self) -> list[Field]:
        return self.profile.measures

    @property
    def extent(self) -> Extent | None:
        return self.profile.axis.extent if self.profile.axis else None

    @property
    def is_open(self) -> bool:
        """Whether the question asks what the data holds or means, and not for a figure."""
        measures = [field.name for field in self.roles.measures if not field.derived_from]
        groups = [field.name for field in self.roles.categories if field not in self.roles.texts]
        return is_open(self.question, measures, groups)

    def is_asked_about(self, columns: Iterable[str]) -> bool:
        return self.question.mentions(columns)

    def query(self, sql: str) -> pl.DataFrame:
        return self.runner.query(sql)
