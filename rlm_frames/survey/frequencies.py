"""Exact counts of the commonest values, over all rows and in each partition."""

from collections.abc import Sequence

import polars as pl

from rlm_frames.survey.partitions.partitioning import Partitioning
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner

MOST_VALUES, MOST_PER_PARTITION = 100, 10
_CELLS_AT_ONCE, _FIELDS_AT_ONCE = 5_000_000, 30
_COUNTED = {"column": pl.String, "value": pl.String, "count": pl.Int64, "share": pl.Float64}


def frequencies(
    profile: Profile, runner: QueryRunner, partitioning: Partitioning
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the frame for all rows, and the frame by partition.

    A missing value counts as a value. In a log whose traces span rows, events are counted.
    """
    order = {name: i for i, name in enumerate(profile.schema)}
    fields = sorted([*profile.roles.categories, *profile.roles.labels], key=lambda field: order[field.name])
    # Each query costs time for every column of the table, and each column in a query costs memory.
    step = min(max(_CELLS_AT_ONCE // profile.height, 1), _FIELDS_AT_ONCE)
    counts = [_counts(runner, fields[at : at + step], partitioning.key) for at in range(0, len(fields), step)]
    if not counts:
        whole = _finished(pl.DataFrame(schema=_COUNTED))
        return whole, whole.select(pl.col("column").alias("partition"), pl.all(), number=pl.col("count"))
    found = pl.concat(counts)
    parts = pl.DataFrame(
        {
            "key": pl.Series([part.key for part in partitioning.parts], dtype=found["key"].dtype),
            "partition": [part.label for part in partitioning.parts],
        }
    ).with_columns(number=pl.int_range(1, pl.len() + 1))
    each = found.filter(~pl.col("is_whole")).join(parts, on="key", nulls_equal=True, maintain_order="left")
    each = _finished(each.sort("number", maintain_order=True), "partition", "number")
    whole = _finished(found.filter("is_whole"))
    return whole, each.select("partition", *whole.columns, "number")


def _counts(runner: QueryRunner, fields: Sequence[Field], key: str) -> pl.DataFrame:
    names = [f"v{i}" for i in range(len(fields))]
    values = ", ".join(f"{field.sql} AS {name}" for field, name in zip(fields, names, strict=True))
    texts = ", ".join(f"{name}::VARCHAR" for name in names)
    which = " ".join(f"WHEN grouping({name}) = 0 THEN {i}" for i, name in enumerate(names))
    found = runner.database.query(f"""WITH cells AS MATERIALIZED (
            SELECT CASE {which} END AS field, key, coalesce({texts}) AS value, count(*) AS n
            FROM (SELECT {key} AS key, {values} FROM {runner.relation})
            GROUP BY GROUPING SETS ({", ".join(f"(key, {name})" for name in names)})
        )
        SELECT top.field, key, value, n::BIGINT AS count, n / total AS share, is_whole FROM (
            (SELECT field, NULL AS key, value, sum(n) AS n, true AS is_whole FROM cells GROUP BY field, value
             QUALIFY row_number() OVER (PARTITION BY field ORDER BY sum(n) DESC, value) <= {MOST_VALUES})
            UNION ALL
            SELECT *, false FROM cells
            QUALIFY row_number() OVER (PARTITION BY field, key ORDER BY n DESC, value) <= {MOST_PER_PARTITION}
        ) AS top JOIN (
            SELECT key AS of, sum(n) AS total, grouping(key) = 1 AS is_all FROM cells WHERE field = 0
            GROUP BY ROLLUP (key)
        ) ON key IS NOT DISTINCT FROM of AND is_whole = is_all ORDER BY 1, n DESC, value""")
    return found.with_columns(column=pl.Series([field.name for field in fields]).gather(found["field"]))


def _finished(counts: pl.DataFrame, *kept: str) -> pl.DataFrame:
    return counts.select(*_COUNTED, *kept, basis=pl.lit("exact"), low="count", high="count")
