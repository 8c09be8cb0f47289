"""Everything that can be learnt without a model, ranked."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import polars as pl

from rlm_frames.base.progress import progress
from rlm_frames.evidence.ledger import Finding, Statement
from rlm_frames.survey.candidates import Anomaly, Association, Candidate, Trend, holding
from rlm_frames.survey.detectors.groups.associations import correlations, dependences
from rlm_frames.survey.detectors.groups.extremes import concentrations, outlying_rows
from rlm_frames.survey.detectors.groups.groups import group_effects, groupings, no_difference
from rlm_frames.survey.detectors.groups.phrases import phrases
from rlm_frames.survey.detectors.logs.episodes import episodes
from rlm_frames.survey.detectors.logs.log_contents import is_access_log, log_contents
from rlm_frames.survey.detectors.logs.template_changes import template_changes
from rlm_frames.survey.detectors.quality.changing_coverage import changing_coverage
from rlm_frames.survey.detectors.quality.coverage import coverage
from rlm_frames.survey.detectors.series.anomalies import series_anomalies
from rlm_frames.survey.detectors.series.gaps import gaps
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.detectors.series.timelines import all_series
from rlm_frames.survey.detectors.series.trends import series_trends
from rlm_frames.survey.distributions import distributions
from rlm_frames.survey.frequencies import frequencies
from rlm_frames.survey.overview import descriptions, overview
from rlm_frames.survey.partitions.partitioning import Partitioning, partition
from rlm_frames.survey.partitions.specs import PartitionSpec
from rlm_frames.survey.study import Study

MOST_FINDINGS = 12
_ASKED_BONUS, _REPEAT_PENALTY = 0.5, 0.08


@dataclass(frozen=True)
class Survey:
    """The exact work on one dataset."""

    overview: Statement
    findings: tuple[Finding, ...]
    partitioning: Partitioning
    frequencies: pl.DataFrame
    by_partition: pl.DataFrame
    distributions: pl.DataFrame
    anomalies: tuple[Anomaly, ...]
    trends: pl.DataFrame
    associations: pl.DataFrame


def survey(study: Study, scheme: PartitionSpec | str) -> Survey:
    progress().begin("Surveying the data")
    partitioning, summary = partition(study, scheme), overview(study)
    # DuckDB counts while Python tests.
    with ThreadPoolExecutor(1) as pool:
        spread = distributions(study)
        counting = pool.submit(copy_context().run, frequencies, study, partitioning)
        held = holding(list(_candidates(study, spread, all_series(study))))
    if study.dataset.kind not in ("log", "text"):
        held += no_difference(study, held)
    held.sort(key=lambda candidate: -_rank(study, candidate))
    records = [candidate.record for candidate in held]
    counts, by_partition = counting.result()
    return Survey(
        overview=summary,
        findings=tuple(candidate.tell() for candidate in _best(study, held)),
        partitioning=partitioning,
        frequencies=counts,
        by_partition=by_partition,
        distributions=spread,
        anomalies=tuple(record for record in records if isinstance(record, Anomaly)),
        trends=_frame(records, Trend, [pl.String] * 3 + [pl.Float64] * 2),
        associations=_frame(records, Association, [pl.String] * 2 + [pl.Float64] * 2),
    )


def _candidates(study: Study, spread: pl.DataFrame, series: list[Series]) -> Iterator[Candidate]:
    if study.dataset.kind == "text":
        yield from descriptions(study, spread, series)
        return
    yield from coverage(study, spread)
    for one in series:
        yield from series_anomalies(study, one, len(series))
        if not one.is_detail:
            yield from series_trends(study, one)
        if one.name == series[0].name:
            yield from gaps(study, one)
    if study.dataset.kind == "log":
        yield from log_contents(study)
        if not is_access_log(study):
            yield from (found := list(episodes(study)))
            yield from template_changes(study, {c.effect[0] for c in found if isinstance(c.effect, tuple)})
    else:
        groups = groupings(study)
        for grouping in groups:
            yield from group_effects(study, grouping)
        yield from changing_coverage(study, groups)
        yield from concentrations(study)
        yield from outlying_rows(study)
        yield from correlations(study)
        yield from dependences(study, groups)
        yield from phrases(study)
    yield from descriptions(study, spread, series)


def _rank(study: Study, candidate: Candidate) -> float:
    return round(candidate.weight * (1 + _ASKED_BONUS * study.is_asked_about(candidate.columns)), 6)


def _best(study: Study, held: Sequence[Candidate]) -> Iterator[Candidate]:
    """Take the weightiest, each effect once, and lean towards columns and kinds not yet spoken of."""
    remaining = {i: _rank(study, candidate) for i, candidate in enumerate(held)}
    spoken_of, kinds = Counter[tuple[str, ...]](), Counter[object]()
    while remaining and spoken_of.total() < MOST_FINDINGS:
        repeats = {i: spoken_of[held[i].columns] + kinds[held[i].kind] / 2 for i in remaining}
        chosen = max(remaining, key=lambda i: remaining[i] - _REPEAT_PENALTY * repeats[i])
        best = held[chosen]
        yield best
        spoken_of[best.columns] += 1
        kinds[best.kind] += 1
        remaining = {
            i: rank
            for i, rank in remaining.items()
            if i != chosen and (best.effect is None or held[i].effect != best.effect)
        }


def _frame(records: Sequence[object], kind: Any, dtypes: Sequence[Any]) -> pl.DataFrame:
    schema = dict(zip((field.name for field in dataclasses.fields(kind)), dtypes, strict=True))
    return pl.DataFrame([vars(record) for record in records if isinstance(record, kind)], schema=schema)


def repartitioned(study: Study, surveyed: Survey, partitioning: Partitioning) -> Survey:
    by_partition = frequencies(study, partitioning)[1]
    return dataclasses.replace(surveyed, partitioning=partitioning, by_partition=by_partition)
