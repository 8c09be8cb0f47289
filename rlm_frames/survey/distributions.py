"""Exact summaries of each measure."""

import math

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE, quote
from rlm_frames.reading.dataset import Dataset
from rlm_frames.survey.roles import Field
from rlm_frames.survey.sql import lines

QUANTILES = {"p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_SCHEMA = {"column": pl.String, "count": pl.Int64, "nulls": pl.Int64}
_SCHEMA |= dict.fromkeys(("min", *QUANTILES, "max", "mean", "std"), pl.Float64) | {"not_finite": pl.Int64}
# DuckDB holds a quantile's values in memory, at about this many bytes each.
_BYTES_PER_VALUE = 32
_MOST_AT_ONCE = 64


def distributions(dataset: Dataset, fields: list[Field]) -> pl.DataFrame:
    """Summarise the finite values, with durations in seconds. NaN and infinity are counted apart."""
    database = dataset.database
    fitting = int(database.store.memory_bytes / 2 // (dataset.height * _BYTES_PER_VALUE))
    step, rows = min(max(fitting, 1), _MOST_AT_ONCE), []
    for start in range(0, len(fields), step):
        batch = fields[start : start + step]
        values = ", ".join(f"{stored_value(field)} AS v{i}" for i, field in enumerate(batch))
        summaries = ", ".join(_summary(f"v{i}", with_quantiles=fitting > 0) for i in range(len(batch)))
        found = database.query(f"SELECT {summaries} FROM (SELECT {values} FROM {TABLE})").row(0)
        for field, summary in zip(batch, found, strict=True):
            quantiles = summary.pop("quantiles") or _sorted_quantiles(database, field, summary["count"])
            rows.append({"column": field.name, **summary, **dict(zip(QUANTILES, quantiles, strict=True))})
    # The last digits of a float sum depend on the number of threads.
    return pl.DataFrame(rows, schema=_SCHEMA).with_columns(pl.col("mean", "std").round_sig_figs(11))


def stored_value(field: Field) -> str:
    """Write a measure's SQL with its sentinel left in, so that a summary agrees with any other tool's."""
    return field.sql if field.unit == "seconds" else f"{quote(field.name)}::DOUBLE"


def _summary(value: str, with_quantiles: bool) -> str:
    finite = f"if(isfinite({value}), {value}, NULL)"
    quantiles = f"quantile_cont({finite}, {list(QUANTILES.values())})" if with_quantiles else "NULL"
    # Squares overflow past 1e150, and DuckDB then raises.
    std = f"if(max(abs({finite})) < 1e150, stddev_samp(if(abs({value}) < 1e150, {value}, NULL)), NULL)"
    return lines(
        f"{{count: count({finite}), nulls: count(*) - count({value}),",
        f"  min: min({finite}), max: max({finite}), mean: favg({finite}), std: {std},",
        f"  not_finite: count({value}) - count({finite}), quantiles: {quantiles}}}",
    )


def _sorted_quantiles(database: Database, field: Field, count: int) -> list[float | None]:
    """Find the same quantiles by a sort, which can spill to disk."""
    if not count:
        return [None] * len(QUANTILES)
    positions = [share * (count - 1) for share in QUANTILES.values()]
    wanted = ", ".join(
        str(rounded(position)) for position in positions for rounded in (math.floor, math.ceil)
    )
    value = stored_value(field)
    ranked = (
        f"SELECT row_number() OVER (ORDER BY {value}) - 1 AS i, {value} FROM {TABLE} WHERE isfinite({value})"
    )
    found = dict(database.query(f"FROM ({ranked}) WHERE i IN ({wanted})").iter_rows())
    return [found[int(at)] + (at % 1) * (found[math.ceil(at)] - found[int(at)]) for at in positions]
