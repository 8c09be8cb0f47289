"""A table's sample and the roles of its columns, from which detectors pick their candidates."""

from functools import cached_property

import polars as pl

from rlm_frames.engine.sql import NUMBERED, ROW, quote
from rlm_frames.reading.dataset import Dataset
from rlm_frames.survey.question import Question
from rlm_frames.survey.roles import Field, assign_roles
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sample import screening_condition
from rlm_frames.survey.time_axis import TimeAxis, time_axis

MOST_COMPARED = 12


class Profile:
    """The columns of a table by role, and the rows of it that `in_sample` selects."""

    def __init__(self, dataset: Dataset, question: Question, runner: QueryRunner) -> None:
        self._question, self._runner = question, runner
        self.kind, self.schema, self.height = dataset.kind, dataset.schema, dataset.height
        self.in_sample = screening_condition(dataset.height, len(dataset.schema))
        self.sample = dataset.database.query(f"FROM {NUMBERED} WHERE {self.in_sample}")
        self.roles = assign_roles(dataset, self.sample)

    def shortlist(self, fields: list[Field]) -> list[Field]:
        """Keep as many as can be compared in pairs, starting with those that the question names."""
        varied = filter(self.varies, fields)
        return sorted(varied, key=lambda field: not self._question.mentions(field.columns))[:MOST_COMPARED]

    def varies(self, field: Field) -> bool:
        return all(self.sample[name].drop_nulls().n_unique() > 1 for name in field.columns)

    @cached_property
    def measures(self) -> list[Field]:
        return self.shortlist(self.roles.measures)

    @cached_property
    def categories(self) -> list[Field]:
        return self.shortlist(self.roles.categories)

    @cached_property
    def numbers(self) -> pl.DataFrame:
        """The shortlisted measures, and the time in seconds, for the rows of `sample`."""
        cells = [ROW, *(f"{field.sql} AS {quote(field.name)}" for field in self.measures)]
        if time := self.roles.time:
            cells.append(f"epoch({time.sql}) AS {quote(time.name)}")
        return self._runner.database.query(
            f"SELECT {', '.join(cells)} FROM {NUMBERED} WHERE {self.in_sample}"
        )

    @cached_property
    def axis(self) -> TimeAxis | None:
        time = self.roles.time
        return time_axis(self._runner, time, self.numbers[time.name]) if time else None
