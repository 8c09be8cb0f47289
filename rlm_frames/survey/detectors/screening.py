"""Run every detector that suits a table."""

from collections.abc import Iterator

import polars as pl

from rlm_frames.survey.candidates import Candidate, significant
from rlm_frames.survey.detectors.descriptions import descriptions
from rlm_frames.survey.detectors.groups.associations import correlations, dependences
from rlm_frames.survey.detectors.groups.concentrations import concentrations
from rlm_frames.survey.detectors.groups.differences import group_differences, no_differences
from rlm_frames.survey.detectors.groups.groupings import groupings
from rlm_frames.survey.detectors.groups.outliers import outliers
from rlm_frames.survey.detectors.groups.phrases import phrases
from rlm_frames.survey.detectors.logs.episodes import episodes
from rlm_frames.survey.detectors.logs.log_contents import is_access_log, log_contents
from rlm_frames.survey.detectors.logs.template_changes import rare_templates, template_changes
from rlm_frames.survey.detectors.quality.changing_coverage import changing_coverage
from rlm_frames.survey.detectors.quality.coverage import faulty_values, missing_values, repeated_rows
from rlm_frames.survey.detectors.series.anomalies import series_anomalies
from rlm_frames.survey.detectors.series.extraction import all_series
from rlm_frames.survey.detectors.series.gaps import gaps
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.detectors.series.trends import series_trends
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.runner import QueryRunner


def screen(
    profile: Profile, runner: QueryRunner, question: Question, distributions: pl.DataFrame
) -> list[Candidate]:
    """Return the significant candidates. The order of the detectors breaks ties in weight."""
    series, found = all_series(profile, runner, question), list[Candidate]()
    if profile.kind != "text":
        found += faulty_values(profile, distributions)
    if profile.kind == "log":
        found += [*_in_series(profile, series), *_in_log(profile, runner)]
    elif profile.kind != "text":
        found += [*missing_values(profile), *repeated_rows(profile, runner)]
        found += [*_in_series(profile, series), *_in_table(profile, runner)]
    found = significant([*found, *descriptions(profile, distributions, series)])
    if profile.kind in ("log", "text"):
        return found
    return [*found, *no_differences(profile, question, {candidate.effect for candidate in found})]


def _in_series(profile: Profile, series: list[Series]) -> Iterator[Candidate]:
    for one in series:
        yield from series_anomalies(profile, one, len(series))
        if not one.is_detail:
            yield from series_trends(profile, one)
        if one.name == series[0].name:
            yield from gaps(one)


def _in_log(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    yield from log_contents(profile, runner)
    if not is_access_log(profile.schema):
        yield from (bursts := list(episodes(profile, runner)))
        reported = {burst.effect[0] for burst in bursts if isinstance(burst.effect, tuple)}
        yield from template_changes(profile, runner, reported)
        yield from rare_templates(runner, profile.height)


def _in_table(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    groups = groupings(profile)
    for grouping in groups:
        yield from group_differences(profile, grouping)
    yield from changing_coverage(profile, runner, groups)
    yield from concentrations(profile)
    yield from outliers(profile, runner)
    yield from correlations(profile)
    yield from dependences(groups)
    yield from phrases(profile)
