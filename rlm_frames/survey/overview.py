"""The size and reach of the data."""

from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.facts.columns import Overview
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import IS_ERROR, IS_WARNING


def overview(profile: Profile, runner: QueryRunner) -> Overview:
    cells, axis = ["count(*) AS rows"], None if profile.kind == "text" else profile.axis
    count = "count(DISTINCT event_id)" if runner.has_events else "count(*)"
    if profile.kind == "text":
        cells.append("sum(length(text)) AS characters, count(DISTINCT source) AS files")
    if runner.has_events:
        cells.append(f"{count} AS events")
    if axis:
        cells.append(f"min({axis.sql}) AS first, max({axis.sql}) AS last")
    if profile.kind == "log" and profile.sample["level"].count():
        cells.append(f"{count} FILTER ({IS_ERROR}) AS errors, {count} FILTER ({IS_WARNING}) AS warnings")
    evidence = runner.cite("Size and reach", f"SELECT {', '.join(cells)} FROM {TABLE}")
    time_column = axis.field.name if axis else None
    return Overview(evidence, profile.kind, len(profile.schema), time_column, **first_row(evidence))
