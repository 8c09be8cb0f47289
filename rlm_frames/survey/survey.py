"""Everything that can be learnt without a model, ranked."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from rlm_frames.base.progress import progress
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Statement
from rlm_frames.survey.candidates import Association, Trend, best, priority
from rlm_frames.survey.detectors.screening import screen
from rlm_frames.survey.distributions import distributions
from rlm_frames.survey.frequencies import frequencies
from rlm_frames.survey.overview import overview
from rlm_frames.survey.partitions.partitioning import Partitioning, partition
from rlm_frames.survey.partitions.specs import PartitionSpec
from rlm_frames.survey.study import Study
from rlm_frames.wording.anomalies import explanation_of
from rlm_frames.wording.sentences import sentence_of


@dataclass(frozen=True)
class Survey:
    """The exact work on one table. `facts` has the most important first."""

    overview: Statement
    facts: tuple[Fact, ...]
    partitioning: Partitioning
    frequencies: pl.DataFrame
    by_partition: pl.DataFrame
    distributions: pl.DataFrame
    anomalies: tuple[Anomaly, ...]
    trends: pl.DataFrame
    associations: pl.DataFrame


def survey(study: Study, spec: PartitionSpec | str) -> Survey:
    profile, runner, question = study.profile, study.runner, study.question
    progress().begin("Surveying the data")
    partitioning, size = partition(study, spec), overview(profile, runner)
    # DuckDB counts while Python tests.
    with ThreadPoolExecutor(1) as pool:
        summaries = distributions(study.dataset, profile.roles.measures)
        counting = pool.submit(copy_context().run, frequencies, profile, runner, partitioning)
        candidates = screen(profile, runner, question, summaries)
    candidates.sort(key=lambda candidate: -priority(candidate, question))
    records = [candidate.record for candidate in candidates]
    counts, by_partition = counting.result()
    return Survey(
        overview=sentence_of(size),
        facts=tuple(candidate.confirm(runner) for candidate in best(candidates, question)),
        partitioning=partitioning,
        frequencies=counts,
        by_partition=by_partition,
        distributions=summaries,
        anomalies=tuple(replace(r, explanation=explanation_of(r)) for r in records if isinstance(r, Anomaly)),
        trends=_frame(records, Trend, [pl.String] * 3 + [pl.Float64] * 2),
        associations=_frame(records, Association, [pl.String] * 2 + [pl.Float64] * 2),
    )


def _frame(records: Sequence[object], kind: Any, dtypes: Sequence[Any]) -> pl.DataFrame:
    schema = dict(zip((field.name for field in dataclasses.fields(kind)), dtypes, strict=True))
    return pl.DataFrame([vars(record) for record in records if isinstance(record, kind)], schema=schema)


def repartitioned(study: Study, surveyed: Survey, partitioning: Partitioning) -> Survey:
    by_partition = frequencies(study.profile, study.runner, partitioning)[1]
    return replace(surveyed, partitioning=partitioning, by_partition=by_partition)
