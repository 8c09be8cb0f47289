"""Count the rows of a theme by time and by group, and keep the counts as evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from rlm_frames.analysts.texts import TextSource
from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, literal, quote
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.themes import CommonThemes, ThemeGroup, ThemePeriod, ThemeTrend
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.survey.detectors.groups.shares import share_by_period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import first_row
from rlm_frames.survey.sql import MOST_LISTED, lines
from rlm_frames.survey.study import Study
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.templates import quoted

_EXAMPLES, _EXAMPLE_CHARS = 3, 300


class ThemeQueries:
    """Queries on the rows that were labelled with themes, which are all rows or else a random sample."""

    def __init__(self, study: Study, labels: Labels, source: TextSource) -> None:
        self.source, self.column, self._study, self._labels = source, labels.rows.columns[1], study, labels
        self._is_sample = labels.estimates is not None
        self._table = f"{labels.table}_sample" if self._is_sample else labels.table
        self._database = study.dataset.database.with_table(self._table, labels.rows, beside=TABLE)
        # A row that got no answer may have any theme, so it is no part of a share.
        self._answered = f"{self._table} WHERE {quote(self.column)} IS NOT NULL"

    def counts(self, key: str, where: str) -> pl.DataFrame:
        """Return each `bin` in order with its `size`, and its `themes` as a list of `theme, rows`."""
        query = lines(
            "WITH binned AS (",
            f"  SELECT {key} AS bin, {quote(self.column)} AS themes FROM {self._answered} AND {where}",
            "), spread AS (SELECT bin, unnest(themes) AS theme FROM binned)",
            "SELECT bin, size, themes FROM (SELECT bin, count(*) AS size FROM binned GROUP BY 1)",
            "LEFT JOIN (",
            "  SELECT bin, list({theme: theme, rows: n}) AS themes",
            "  FROM (SELECT bin, theme, count(*) AS n FROM spread GROUP BY ALL)",
            "  GROUP BY 1",
            ") USING (bin) ORDER BY bin",
        )
        return self._database.query(query)

    def commonest(self) -> Iterator[CommonThemes]:
        """A sample's themes are estimated with intervals elsewhere."""
        texts = ", ".join(map(quote, (ROW, *self.source.columns)))
        query = lines(
            f"SELECT theme, count(*) AS rows, count(*) / (SELECT count(*) FROM {self._table}) AS share,",
            f"  {self._examples('true')}",
            f"FROM (SELECT {texts}, unnest({quote(self.column)}) AS theme FROM {self._table})",
            f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_LISTED}",
        )
        has_any = f"len({quote(self.column)}) > 0"
        if not self._is_sample and self._labels.rows[self.column].list.len().sum():
            evidence = self._cite("The commonest themes, with examples", query, has_any)
            yield CommonThemes(evidence, **self._fields(evidence, "theme"))

    def trend(self, axis: TimeAxis, theme: str) -> ThemeTrend:
        (early, late), member = axis.thirds(), self._member(theme)
        query = lines(
            f"SELECT count_if({member}) AS rows,",
            f"  avg({member}::INT) FILTER ({early}) AS earliest_third,",
            f"  avg({member}::INT) FILTER ({late}) AS latest_third,",
            f"  {self._examples(member)}",
            f"FROM {self._answered}",
        )
        evidence = self._cite(f"The share of the theme {quoted(theme)}, early and late", query, member)
        figures = self._fields(evidence, "earliest_third", "latest_third")
        return ThemeTrend(evidence, theme, points=self._points(axis, theme), **figures)

    def period(self, axis: TimeAxis, theme: str, change: str, periods: str) -> ThemePeriod:
        member = self._member(theme)
        # The share is of the very stretch that the sentence names, and not of the whole periods around it.
        ends = f"SELECT min({axis.sql}), max({axis.sql}) FROM {self._table} WHERE {member} AND {periods}"
        first, last = self._database.query(ends).row(0)
        within = between(axis, [(">=", first), ("<=", last)])
        query = lines(
            f"SELECT count_if({member}) AS rows, count_if({member} AND {within}) AS rows_within,",
            f"  min({axis.sql}) FILTER ({member} AND {within}) AS start,",
            f'  max({axis.sql}) FILTER ({member} AND {within}) AS "end",',
            f"  avg({member}::INT) FILTER ({within}) AS share_within,",
            f"  avg({member}::INT) FILTER (NOT ({within})) AS share_outside,",
            f"  {self._examples(f'{member} AND {within}')}",
            f"FROM {self._answered}",
        )
        evidence = self._cite(f"When the theme {quoted(theme)} comes", query, member)
        figures = self._fields(evidence, "rows_within", "start", "end", "share_within", "share_outside")
        points = self._points(axis, theme)
        return ThemePeriod(evidence, theme, change=change, points=points, **figures)

    def group(self, field: Field, theme: str, value: object) -> ThemeGroup:
        member = self._member(theme)
        query = lines(
            "SELECT value, rows_within, rows_within / size AS share_within,",
            "  sum(rows_within) OVER () AS rows,",
            "  (rows - rows_within) / (sum(size) OVER () - size) AS share_outside, examples",
            "FROM (",
            f"  SELECT {field.sql} AS value, count(*) AS size, count_if({member}) AS rows_within,",
            f"    {self._examples(member)}",
            f"  FROM {self._answered} GROUP BY 1",
            f") ORDER BY value = {literal(value)} DESC NULLS LAST, share_within DESC, value",
            f"LIMIT {MOST_LISTED}",
        )
        evidence = self._cite(f"The theme {quoted(theme)} by {field.name}", query, member)
        figures = self._fields(evidence, "value", "rows_within", "share_within", "share_outside")
        return ThemeGroup(evidence, theme, column=field.name, **figures)

    def note_tests(self, standing_out: Mapping[str, int]) -> None:
        """Keep how many themes stood out against each column, since "nothing changed" needs evidence too."""
        if not standing_out:
            return
        query = lines(
            "SELECT count(DISTINCT theme) AS themes",
            f"FROM (SELECT unnest({quote(self.column)}) AS theme FROM {self._table})",
        )
        frame = pl.DataFrame({"against": list(standing_out), "stood_out": list(standing_out.values())})
        self._study.ledger.add_once(
            "a",
            "Themes that are new, rising, falling or concentrated, by what they were tested against",
            query,
            frame.with_columns(themes=self._database.query(query).item()),
            basis=self._labels.basis,
            method=(
                "The query returns themes. Each theme with enough rows was tested against each column,"
                " and stood_out counts those with a large and significant change or concentration."
            ),
            provenance=(self._labels.provenance,),
        )

    def described(self, anomaly: Anomaly) -> Anomaly:
        """Fill in an anomaly whose `where` selects a period or a group, and narrow that to its theme."""
        time, member = self._study.roles.time, self._member(str(anomaly.group))
        when = time.sql if time else "NULL::TIMESTAMP"
        query = f"SELECT list({ROW} ORDER BY {ROW}), min({when}), max({when}) FROM {self._table}"
        rows, start, end = self._database.query(f"{query} WHERE {member} AND {anomaly.where}").row(0)
        return replace(
            anomaly, at=start, start=start, end=end, row=rows[0], observed=len(rows), where=_listed(rows)
        )

    def _points(self, axis: TimeAxis, theme: str) -> pl.DataFrame:
        share = f"avg({self._member(theme)}::INT)"
        return self._database.query(share_by_period(axis, share, f"(FROM {self._answered})"))

    def _member(self, theme: str) -> str:
        return f"list_contains({quote(self.column)}, {literal(theme)})"

    def _examples(self, where: str) -> str:
        text = f"left({self.source.example}, {_EXAMPLE_CHARS})"
        return f"arg_min({text}, hash({ROW}), {_EXAMPLES}) FILTER ({where}) AS examples"

    def _cite(self, title: str, query: str, where: str) -> Evidence:
        labels, rows_query = self._labels, f"FROM {self._table} WHERE {where}"
        details: dict[str, object] = {"rows_query": rows_query}
        if self._is_sample:
            sample = f"a random sample of {counted(labels.rows.height, 'row')}"
            rows = self._database.query(f"SELECT {ROW} {rows_query}")[ROW].sort().to_list()
            details = {
                "method": f"{self._table} stands for {sample}, which a model labelled.",
                "rows_query": f"FROM {NUMBERED} WHERE {_listed(rows)}",
                "caveats": (
                    f"Themes by time and group are counted in {sample} alone, and have no interval.",
                ),
            }
        frame, provenance = self._database.query(query), (labels.provenance,)
        return self._study.ledger.add_once(
            "a", title, query, frame, basis=labels.basis, provenance=provenance, **details
        )

    def _fields(self, evidence: Evidence, *columns: str) -> dict[str, Any]:
        """Return the fields that every fact has, and these columns of the first row."""
        example, has_gaps = str(evidence.frame["examples"][0][0]), self._labels.rows[self.column].has_nulls()
        return first_row(evidence, "rows", *columns) | {"example": example, "has_unlabelled": has_gaps}


def between(axis: TimeAxis, bounds: Sequence[tuple[str, datetime]]) -> str:
    return " AND ".join(f"{axis.sql} {sign} {literal(time)}" for sign, time in bounds)


def _listed(rows: Sequence[int]) -> str:
    return f"{ROW} IN ({', '.join(map(str, rows))})"
