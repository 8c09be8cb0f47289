"""What an analyst is told about a partition: its counts, its quantiles and a choice of its rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from rlm_frames.engine.sql import NUMBERED, ROW, literal
from rlm_frames.survey.partitions.partitioning import Partition, Partitioning
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import IS_ERROR, lines
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

WHY = "_why"
MOST_SHOWN = 600
_EACH_KIND, _RARE_VALUES, _MOST_ANOMALIES, _MOST_COUNTS = 4, 40, 10, 80


@dataclass(frozen=True)
class Digest:
    """The figures of one partition. `rows` has the most informative first, with the reason in `WHY`."""

    number: int
    partition: Partition
    counts: pl.DataFrame
    quantiles: pl.DataFrame
    anomalies: tuple[str, ...]
    rows: pl.DataFrame
    context: pl.DataFrame | None


def digests(study: Study, survey: Survey, numbers: Sequence[int]) -> list[Digest]:
    """Digest the partitions with these numbers, counted from 1. Each worker takes a run of them."""
    size = math.ceil(len(numbers) / study.executor.workers)
    runs = [numbers[at : at + size] for at in range(0, len(numbers), size)]
    # Facts hold whole series, which a worker need not be sent.
    digest_run = partial(_digests, study.profile, study.runner, replace(survey, facts=()))
    found = study.executor.map(digest_run, runs, "Digesting partitions")
    return [digest for run in found for digest in run]


def numbering(partitioning: Partitioning, numbers: Sequence[int]) -> tuple[str, str]:
    """Write the SQL for the number of each row's partition, and the condition for the rows of these."""
    parts = {number: partitioning.parts[number - 1] for number in numbers}
    key = partitioning.key
    cases = " ".join(
        f"WHEN {literal(p.key)} THEN {number}" for number, p in parts.items() if p.key is not None
    )
    missing = next((number for number, p in parts.items() if p.key is None), None)
    part = (
        f"CASE {key} {cases or 'WHEN NULL THEN NULL'} ELSE if(({key}) IS NULL, {literal(missing)}, NULL) END"
    )
    # Unlike the key, their own conditions let DuckDB pass over the other rows.
    within = f"({' OR '.join(f'({p.where})' for p in parts.values())})"
    return part, within


def _digests(profile: Profile, runner: QueryRunner, survey: Survey, numbers: Sequence[int]) -> list[Digest]:
    """Digest several partitions together, in a few scans of the table."""
    parts = {number: survey.partitioning.parts[number - 1] for number in numbers}
    part, within = numbering(survey.partitioning, numbers)
    picks = _picks(profile, runner, survey, part, within)
    rows = runner.database.query(
        f"FROM {NUMBERED} WHERE {ROW} IN ({', '.join(map(str, picks[ROW].unique().sort()))})"
    )
    quantiles = _quantiles(runner, profile.measures, part, within)
    whole = survey.frequencies.select("column", "value", share_of_all_rows="share")
    found = []
    for number, partition in parts.items():
        own = picks.filter(pl.col("part") == number)
        counts = survey.by_partition.filter(pl.col("number") == number).select(
            "column", "value", "count", "share"
        )
        counts = counts.join(
            whole, on=["column", "value"], how="left", nulls_equal=True, maintain_order="left"
        )
        anomalies = own["anomaly"].drop_nulls().unique(maintain_order=True)
        chosen = own.unique(ROW, keep="first", maintain_order=True).select(ROW, WHY)
        context = partition.context and f"FROM {NUMBERED} WHERE {partition.context} ORDER BY {ROW}"
        found.append(
            Digest(
                number=number,
                partition=partition,
                counts=_most_different(counts),
                quantiles=quantiles.filter(pl.col("part") == number).drop("part"),
                anomalies=tuple(survey.anomalies[i].explanation for i in anomalies),
                rows=chosen.join(rows, on=ROW, maintain_order="left"),
                context=runner.database.query(context) if context else None,
            )
        )
    return found


def _most_different(counts: pl.DataFrame) -> pl.DataFrame:
    difference = (pl.col("share") - pl.col("share_of_all_rows").fill_null(0)).abs() + pl.col("share") / 10
    return counts.filter(difference.rank("ordinal", descending=True) <= _MOST_COUNTS)


def _picks(profile: Profile, runner: QueryRunner, survey: Survey, part: str, within: str) -> pl.DataFrame:
    """List `part, ROW, WHY, anomaly`: anomalous rows, extremes, rare ones and then random ones."""

    def some(where: str, most: int = _EACH_KIND) -> str:
        return f"arg_min({ROW}, hash({ROW}), {most}) FILTER ({where})"

    kinds: list[tuple[str, int | None, str]] = [
        ("anomalous", i, some(anomaly.where)) for i, anomaly in enumerate(survey.anomalies[:_MOST_ANOMALIES])
    ]
    if profile.kind == "log":
        kinds.append(("error", None, some(IS_ERROR, 3 * _EACH_KIND)))
    for measure, end in itertools.product(profile.measures, ("min", "max")):
        kinds.append(
            (
                "extreme",
                None,
                f"[arg_{end}({ROW}, ({measure.sql}, {ROW})) FILTER ({measure.sql} IS NOT NULL)]",
            )
        )
    cells = ", ".join([part, *(sql for *_, sql in kinds), some("true", MOST_SHOWN)])
    lists = runner.database.query(f"SELECT {cells} FROM {NUMBERED} WHERE {within} GROUP BY 1 ORDER BY 1")
    rare, picks = _rare(profile, runner, part, within), []
    for number, *chosen, random in lists.iter_rows():
        picks += [
            (number, row, why, i)
            for (why, i, _), rows in zip(kinds, chosen, strict=True)
            for row in rows or ()
        ]
        picks += [(number, row, "first of its kind", None) for row in rare.get(number, ())]
        picks += [(number, row, "random", None) for row in random]
    schema = {"part": pl.Int64, ROW: pl.Int64, WHY: pl.String, "anomaly": pl.Int64}
    return pl.DataFrame(picks, schema=schema, orient="row").drop_nulls(["part", ROW])


def _rare(profile: Profile, runner: QueryRunner, part: str, within: str) -> dict[int, list[int]]:
    """Find the first row of each of a partition's rarest templates, or of its rarest mixes of categories."""
    kind = (
        "template_id" if profile.kind == "log" else ", ".join(field.sql for field in profile.categories[:2])
    )
    if not kind:
        return {}
    most = _RARE_VALUES if profile.kind == "log" else _EACH_KIND
    query = lines(
        f"SELECT part, arg_min(first, (n, first), {most}) FROM (",
        f"  SELECT {part} AS part, min({ROW}) AS first, count(*) AS n",
        f"  FROM {runner.relation} WHERE {within} GROUP BY 1, {kind}",
        ") GROUP BY 1",
    )
    return dict(runner.query(query).iter_rows())


def _quantiles(runner: QueryRunner, measures: list[Field], part: str, within: str) -> pl.DataFrame:
    if not measures:
        return pl.DataFrame(schema={"part": pl.Int64})
    shares = [0, 0.25, 0.5, 0.75, 0.95, 1]
    cells = ", ".join(
        f"{{name: {literal(m.name)}, mean: favg({m.sql}), q: quantile_cont({m.sql}, {shares})}}"
        for m in measures
    )
    query = lines(
        'SELECT part, m.name AS "column", m.q[1] AS min, m.q[2] AS p25, m.q[3] AS median,',
        "  m.q[4] AS p75, m.q[5] AS p95, m.q[6] AS max, m.mean",
        "FROM (",
        f"  SELECT {part} AS part, unnest([{cells}]) AS m",
        f"  FROM {NUMBERED} WHERE {within}{runner.quantile_rows} GROUP BY 1",
        ") ORDER BY 1, 2",
    )
    return runner.query(query)
