"""Test whether each theme is new, rising or confined to a group, as the survey tests what it finds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from rlm_frames.analysts.counting import THEME_TABLE
from rlm_frames.analysts.texts import text_source
from rlm_frames.analysts.theme_queries import ThemeQueries, between
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.labels import Labels
from rlm_frames.stats.concentration import Excess, excess
from rlm_frames.stats.group_tests import rank_sum_scores
from rlm_frames.stats.p_values import normal_p
from rlm_frames.survey.candidates import Candidate, Trend, best, priority, significant
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import Study
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.captions import column_is
from rlm_frames.wording.templates import quoted

_FEWEST_ROWS, _SMALLEST_LEAD, _SMALLEST_RATIO, _MOST_PERIODS, _MOST_FACTS = 5, 0.15, 3.0, 130, 6
# A label is now and then wrong, so a theme is new where nearly all of its rows are late.
_NEARLY_ALL, _MOST, _SHORTEST_ABSENCE = 0.9, 0.5, 0.2
_LONGEST_BURST, _MOST_OTHER_COLUMNS = 0.3, 4


@dataclass(frozen=True)
class ThemeFindings:
    """What the tests found."""

    facts: tuple[Fact, ...]
    trends: tuple[Trend, ...]
    anomalies: tuple[Anomaly, ...]


def tested_again(study: Study, labels: Iterable[Labels]) -> list[ThemeFindings]:
    """Test the themes of an earlier run, for a follow-up or a rerun."""
    own = [one for one in labels if one.has_several and one.source == TABLE and not one.chosen]
    own = [one for one in own if THEME_TABLE.fullmatch(one.table)]
    source = text_source(study) if own else None
    return [tested_themes(study, ThemeQueries(study, one, source)) for one in own if source]


def tested_themes(study: Study, queries: ThemeQueries) -> ThemeFindings:
    profile, axis = study.profile, study.profile.axis
    # A log's columns mostly follow from the message, so only its times can surprise.
    others = [field for field in profile.roles.labels if field not in profile.roles.texts]
    fields = [] if profile.kind == "log" else [*profile.categories, *others[:_MOST_OTHER_COLUMNS]]
    fields = [field for field in fields if field.name not in queries.source.columns]
    candidates = [
        *(_in_time(axis, queries) if axis else ()),
        *(c for f in fields for c in _in_groups(f, queries)),
    ]
    found = _less_where_usual(significant(candidates))
    found.sort(key=lambda candidate: -priority(candidate, study.question))
    chosen = list(best(found, study.question))[:_MOST_FACTS]
    records = [candidate.record for candidate in found]
    facts = (*(candidate.confirm(study.runner) for candidate in chosen), *queries.commonest())
    tested = {(): axis.field.name} if axis else dict[tuple[str, ...], str]()
    tested |= {field.columns: field.name for field in fields}
    queries.note_tests(
        {name: len({c.effect for c in found if c.columns == columns}) for columns, name in tested.items()}
    )
    return ThemeFindings(
        facts=facts,
        trends=tuple(record for record in records if isinstance(record, Trend)),
        anomalies=tuple(map(queries.described, (r for r in records if isinstance(r, Anomaly)))),
    )


def _less_where_usual(found: list[Candidate]) -> list[Candidate]:
    """Where many themes follow a column, it says what the texts are about, and that is no news."""
    counts = Counter(candidate.columns for candidate in found)
    return [
        replace(c, weight=c.weight / max(counts[c.columns] - 2, 1) ** 0.5) if c.columns else c for c in found
    ]


def _by_theme(counts: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each theme with its rows in every bin. `counts` is what `ThemeQueries.counts` returns."""
    each = counts.with_row_index("place").explode("themes").drop_nulls("themes").unnest("themes")
    for (theme,), own in sorted(each.partition_by("theme", as_dict=True).items()):
        hits = np.zeros(counts.height, dtype=np.int64)
        hits[own["place"].to_numpy()] = own["rows"].to_numpy()
        if hits.sum() >= _FEWEST_ROWS:
            yield str(theme), hits


def _in_time(axis: TimeAxis, queries: ThemeQueries) -> Iterator[Candidate]:
    counts = queries.counts(axis.start_of(axis.counting_period(_MOST_PERIODS)), axis.is_usual)
    sizes = counts["size"].to_numpy()
    passed = np.cumsum(sizes) / max(sizes.sum(), 1)
    for theme, hits in _by_theme(counts):
        total = int(hits.sum())
        yield _trend(axis, queries, theme, hits, sizes)
        if peak := excess(hits, sizes, in_runs=True):
            yield _period(axis, queries, theme, peak, counts["bin"].to_list(), passed, total)


def _trend(
    axis: TimeAxis, queries: ThemeQueries, theme: str, hits: np.ndarray, sizes: np.ndarray
) -> Candidate:
    """Test whether its rows come later than the others, by the ranks of their periods."""
    ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum() - 0.5
    (lead,), (z,) = rank_sum_scores(
        np.array([ranks @ hits / hits.sum()]), np.array([hits.sum()]), sizes.sum()
    )
    early, late = (hits[end].sum() / max(sizes[end].sum(), 1) for end in (ranks <= -1 / 6, ranks >= 1 / 6))
    is_clear = abs(lead) >= _SMALLEST_LEAD and lead * (late - early) > 0
    return Candidate(
        weight=(0.6 + min(abs(lead), 0.3) / 2) * (1 if lead > 0 else 0.8) * is_clear,
        columns=(),
        confirm=lambda _: queries.trend(axis, theme),
        p=normal_p(z),
        record=Trend(queries.column, theme, "share", round(float(late - early), 6)),
        effect=(theme, "time"),
    )


def _period(
    axis: TimeAxis,
    queries: ThemeQueries,
    theme: str,
    peak: Excess,
    starts: list[datetime],
    passed: np.ndarray,
    total: int,
) -> Candidate:
    before, after = passed[peak.first - 1] if peak.first else 0.0, 1 - passed[peak.last]
    # It lasts to an end of the data unless several of its rows are missing there.
    wait = max(5 * (1 - before - after) / peak.hits, 0.01)
    is_nearly_all = peak.hits >= _NEARLY_ALL * total
    is_new, is_gone = (
        after <= wait and before > _SHORTEST_ABSENCE,
        before <= wait and after > _SHORTEST_ABSENCE,
    )
    change = "new" if is_new else "vanished" if is_gone else "burst"
    bounds = [] if is_gone else [(">=", starts[peak.first])]
    bounds += [] if is_new or peak.last + 1 == len(starts) else [("<", starts[peak.last + 1])]
    period = between(axis, bounds)
    is_burst = peak.hits >= _MOST * total and 1 - before - after <= _LONGEST_BURST
    is_clear = is_nearly_all if is_new or is_gone else is_burst
    return Candidate(
        weight=(0.7 if is_gone else 0.9 if is_nearly_all else 0.65)
        * (is_clear and peak.ratio >= _SMALLEST_RATIO),
        columns=(),
        confirm=lambda _: queries.period(axis, theme, change, period),
        p=peak.p,
        record=_anomaly(change, queries, theme, peak, period, "in this period"),
        effect=(theme, "time"),
    )


def _in_groups(field: Field, queries: ThemeQueries) -> Iterator[Candidate]:
    counts = queries.counts(field.sql, f"{field.sql} IS NOT NULL")
    for theme, hits in _by_theme(counts):
        if peak := excess(hits, counts["size"].to_numpy(), in_runs=False):
            yield _group(field, queries, theme, counts["bin"][peak.first], peak, int(hits.sum()))


def _group(
    field: Field, queries: ThemeQueries, theme: str, value: object, peak: Excess, total: int
) -> Candidate:
    where = equals(field, value)
    return Candidate(
        weight=(0.5 + 0.35 * peak.hits / total)
        * (peak.ratio >= _SMALLEST_RATIO and peak.hits >= _FEWEST_ROWS),
        columns=field.columns,
        confirm=lambda _: queries.group(field, theme, value),
        p=peak.p,
        record=_anomaly("concentrated", queries, theme, peak, where, f"where {column_is(field.name, value)}"),
        effect=(theme, field.name),
    )


def _anomaly(kind: str, queries: ThemeQueries, theme: str, peak: Excess, where: str, place: str) -> Anomaly:
    said = f"The theme {quoted(theme)} is far commoner {place} than elsewhere, by a model's labels."
    return Anomaly(
        kind, queries.column, theme, None, None, None, expected=peak.expected, explanation=said, where=where
    )
