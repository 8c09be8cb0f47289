"""What an analyst is told about a partition: its counts, its quantiles and a choice of its rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from rlm_frames.engine.sql import NUMBERED, ROW, literal
from rlm_frames.survey.partitions.partitioning import Partition
from rlm_frames.survey.study import IS_ERROR, Study
from rlm_frames.survey.survey import Survey

WHY = "_why"
MOST_SHOWN = 600
_EACH_KIND, _RARE_VALUES, _MOST_ANOMALIES, _MOST_COUNTS = 4, 40, 10, 80


@dataclass(frozen=True)
class Digest:
    """`rows` has the most telling first, and says in `WHY` why each was chosen."""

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
    found = study.executor.map(partial(_digests, study, survey), runs, "Digesting partitions")
    return [digest for run in found for digest in run]


def _digests(study: Study, survey: Survey, numbers: Sequence[int]) -> list[Digest]:
    """Take a few passes for all of them."""
    parts = {number: survey.partitioning.parts[number - 1] for number in numbers}
    key = survey.partitioning.key
    cases = " ".join(
        f"WHEN {literal(p.key)} THEN {number}" for number, p in parts.items() if p.key is not None
    )
    missing = next((number for number, p in parts.items() if p.key is None), None)
    part = (
        f"CASE {key} {cases or 'WHEN NULL THEN NULL'} ELSE if(({key}) IS NULL, {literal(missing)}, NULL) END"
    )
    # Unlike the key, their own conditions let DuckDB pass over the other rows.
    within = f"({' OR '.join(f'({p.where})' for p in parts.values())})"
    picks = _picks(study, survey, part, within)
    rows = study.dataset.database.query(
        f"FROM {NUMBERED} WHERE {ROW} IN ({', '.join(map(str, picks[ROW].unique().sort()))})"
    )
    quantiles = _quantiles(study, part, within)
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
                context=study.dataset.database.query(context) if context else None,
            )
        )
    return found


def _most_different(counts: pl.DataFrame) -> pl.DataFrame:
    difference = (pl.col("share") - pl.col("share_of_all_rows").fill_null(0)).abs() + pl.col("share") / 10
    return counts.filter(difference.rank("ordinal", descending=True) <= _MOST_COUNTS)


def _picks(study: Study, survey: Survey, part: str, within: str) -> pl.DataFrame:
    """List `part, ROW, WHY, anomaly`: anomalous rows, extremes, rare ones and then random ones."""

    def some(where: str, most: int = _EACH_KIND) -> str:
        return f"arg_min({ROW}, hash({ROW}), {most}) FILTER ({where})"

    kinds: list[tuple[str, int | None, str]] = [
        ("anomalous", i, some(anomaly.where)) for i, anomaly in enumerate(survey.anomalies[:_MOST_ANOMALIES])
    ]
    if study.dataset.kind == "log":
        kinds.append(("error", None, some(IS_ERROR, 3 * _EACH_KIND)))
    for measure, end in itertools.product(study.measures, ("min", "max")):
        kinds.append(
            (
                "extreme",
                None,
                f"[arg_{end}({ROW}, ({measure.sql}, {ROW})) FILTER ({measure.sql} IS NOT NULL)]",
            )
        )
    lists = study.dataset.database.query(
        f"SELECT {part}, {', '.join(sql for *_, sql in kinds)}{', ' * bool(kinds)}{some('true', MOST_SHOWN)}"
        f" FROM {NUMBERED} WHERE {within} GROUP BY 1 ORDER BY 1"
    )
    rare, picks = _rare(study, part, within), []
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


def _rare(study: Study, part: str, within: str) -> dict[int, list[int]]:
    """Find the first row of each of a partition's rarest templates, or of its rarest mixes of categories."""
    kind = (
        "template_id"
        if study.dataset.kind == "log"
        else ", ".join(field.sql for field in study.categories[:2])
    )
    if not kind:
        return {}
    firsts = (
        f"SELECT {part} AS part, min({ROW}) AS first, count(*) AS n FROM {study.source} WHERE {within} GROUP"
        f" BY 1, {kind}"
    )
    most = _RARE_VALUES if study.dataset.kind == "log" else _EACH_KIND
    return dict(
        study.query(f"SELECT part, arg_min(first, (n, first), {most}) FROM ({firsts}) GROUP BY 1").iter_rows()
    )


def _quantiles(study: Study, part: str, within: str) -> pl.DataFrame:
    cells = ", ".join(
        f"{{name: {literal(m.name)}, mean: favg({m.sql}), q: quantile_cont({m.sql}, [0, 0.25, 0.5, 0.75,"
        " 0.95, 1])}"
        for m in study.measures
    )
    if not cells:
        return pl.DataFrame(schema={"part": pl.Int64})
    names = ", ".join(
        f"m.q[{i}] AS {name}" for i, name in enumerate(("min", "p25", "median", "p75", "p95", "max"), 1)
    )
    return study.query(
        f'SELECT part, m.name AS "column", {names}, m.mean FROM (SELECT {part} AS part, unnest([{cells}]) AS'
        f" m FROM {NUMBERED} WHERE {within}{study.quantile_rows} GROUP BY 1) ORDER BY 1, 2"
    )
