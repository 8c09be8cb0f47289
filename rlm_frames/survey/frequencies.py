"""Exact counts of the commonest values, over all rows and in each partition."""

from __future__ import annotations

import polars as pl

from rlm_frames.survey.partitions import Partitioning
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study

MOST_VALUES, MOST_PER_PARTITION = 100, 10
_COUNTED = {"column": pl.String, "value": pl.String, "count": pl.Int64, "share": pl.Float64}


def frequencies(study: Study, partitioning: Partitioning) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the frame for all rows, and the frame by partition.

    A missing value counts as a value. In a log whose traces span rows, events are counted.
    """
    order = {name: i for i, name in enumerate(study.dataset.schema)}
    fields = sorted([*study.roles.categories, *study.roles.labels], key=lambda field: order[field.name])
    counts = [_counts(study, field, partitioning.key) for field in fields]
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


def _counts(study: Study, field: Field, key: str) -> pl.DataFrame:
    return study.dataset.database.query(
        f"""WITH cells AS MATERIALIZED (
            SELECT {key} AS key, {field.sql} AS v, count(*) AS n FROM {study.source} GROUP BY 1, 2
        )
        SELECT key, v::VARCHAR AS value, n::BIGINT AS count, n / total AS share, is_whole FROM (
            (SELECT NULL AS key, v, sum(n) AS n, true AS is_whole FROM cells
             GROUP BY v ORDER BY 3 DESC, 2 LIMIT {MOST_VALUES})
            UNION ALL
            SELECT *, false FROM cells
            QUALIFY row_number() OVER (PARTITION BY key ORDER BY n DESC, v) <= {MOST_PER_PARTITION}
        ) AS top JOIN (
            SELECT key AS of, sum(n) AS total, grouping(key) = 1 AS is_all FROM cells GROUP BY ROLLUP (key)
        ) ON key IS NOT DISTINCT FROM of AND is_whole = is_all ORDER BY n DESC, v"""
    ).with_columns(column=pl.lit(field.name))


def _finished(counts: pl.DataFrame, *kept: str) -> pl.DataFrame:
    return counts.select(*_COUNTED, *kept, basis=pl.lit("exact"), low="count", high="count")
