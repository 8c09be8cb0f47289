"""The groups that a category divides the rows into."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rlm_frames.evidence.ledger import Evidence
from rlm_frames.stats.contingency import is_renaming
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import MOST_LISTED, lines


@dataclass(frozen=True)
class Grouping:
    """A category's values, and for each row of the sample the position of its value, or -1."""

    field: Field
    values: list[object]
    codes: np.ndarray


def groupings(profile: Profile) -> list[Grouping]:
    """List the categories, less any that only renames an earlier one."""
    found: list[Grouping] = []
    for field in profile.categories:
        column = profile.sample[field.name]
        column = column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String)
        codes = (column.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
        if not any(is_renaming(codes, other.codes) for other in found):
            found.append(Grouping(field, column.drop_nulls().unique().sort().to_list(), codes))
    return found


def value_counts(runner: QueryRunner, field: Field) -> Evidence:
    query = lines(
        f"SELECT {field.sql}::VARCHAR AS value, count(*) AS {runner.noun}s,",
        "  count(*) / sum(count(*)) OVER () AS share",
        f"FROM {runner.relation} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_LISTED}",
    )
    return runner.cite(f"{runner.noun.capitalize()}s by {field.name}", query)
