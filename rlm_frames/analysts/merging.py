"""Turn analysts' reports into evidence. The analysts select rows, and DuckDB counts them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from rlm_frames.analysts.analyst import Outcome
from rlm_frames.analysts.report import RowSelection
from rlm_frames.analysts.texts import text_source
from rlm_frames.base.formatting import clipped, listed
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, literal
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.ledger import Provenance
from rlm_frames.survey.sql import aggregate_rows, lines
from rlm_frames.survey.study import Study

_MOST_FILTERS, _MOST_PARTITION_COLUMNS, _MOST_ANOMALIES = 25, 25, 30
_QUANTILES = {"min": 0, "median": 0.5, "p95": 0.95, "max": 1}
# What a model wrote supports no figure.
_WORDS = frozenset({"label", "explanation", "summary", "shape", "difference", "confidence", "filter"})


class Merger:
    """The findings of one round of analysts, counted and without repeats.

    In each piece of evidence the query returns the counted columns, under the same names and in the same
    order of rows. `method` names the other columns.
    """

    def __init__(self, study: Study, partition_key: str) -> None:
        self._profile, self._runner, self._key = study.profile, study.runner, partition_key
        self._types, self._source = study.dataset.database.column_types(TABLE), text_source(study)
        self.anomalies: dict[str, Anomaly] = {}
        self.frequencies: dict[str, tuple[str, int]] = {}

    def add(self, outcomes: Sequence[Outcome], *, with_named_rows: bool) -> None:
        """Rows that analysts named by id are listed only where they were not counted as themes."""
        if not outcomes:
            return
        self._summaries(outcomes)
        self._filters(outcomes)
        self._disagreements(outcomes)
        if with_named_rows:
            self._labelled(outcomes)
        self._distributions(outcomes)
        self._anomalies(outcomes)

    def _where(self, item: RowSelection) -> str:
        return item.where(self._profile.schema, self._types)

    def _record(
        self,
        outcomes: Sequence[Outcome],
        title: str,
        query: str,
        frame: pl.DataFrame,
        added: list[str],
        **details: Any,
    ) -> None:
        """`added` lists the columns of the frame that come from the analysts, and not from the query."""
        calls = [outcome.call for outcome in outcomes if outcome.call]
        provenance = tuple(Provenance(call.model, call.prompt_hash, call.started) for call in calls)
        method = f"The query returns every column but {listed(added)}, for which the analysts are the source."
        typed = _WORDS.intersection(frame.columns)
        self._runner.ledger.add(
            "a", title, query, frame, method=method, typed=typed, provenance=provenance, **details
        )

    def _summaries(self, outcomes: Sequence[Outcome]) -> None:
        rows = [
            {
                "partition": o.brief.digest.partition.label,
                "rows": o.brief.digest.partition.rows,
                "rows_read": o.brief.shown.height,
                "summary": o.report.summary,
                "confidence": o.report.confidence,
            }
            for o in outcomes
            if o.report
        ]
        parts = (outcome.brief.digest.partition for outcome in outcomes)
        query = aggregate_rows(
            ({"partition": literal(p.label), "rows": _count(p.where)} for p in parts), NUMBERED
        )
        title, added = "What each analyst made of its partition", ["rows_read", "summary", "confidence"]
        self._record(outcomes, title, query, pl.DataFrame(rows), added, basis="labelled")

    def _filters(self, outcomes: Sequence[Outcome]) -> None:
        proposals: dict[str, list[RowSelection]] = {}
        for _, item in _items(outcomes, "frequencies"):
            if item.conditions:
                proposals.setdefault(self._where(item), []).append(item)
        ranked = sorted(proposals, key=lambda where: -sum(item.confidence for item in proposals[where]))
        chosen = ranked[:_MOST_FILTERS]
        if not chosen:
            return
        cells = ["sum(n) AS rows", "sum(n) / sum(size) AS share"]
        for digest in {
            o.brief.digest.number: o.brief.digest for o in outcomes[:_MOST_PARTITION_COLUMNS]
        }.values():
            is_inside = f"key IS NOT DISTINCT FROM {literal(digest.partition.key)}"
            cells.append(f"sum(n) FILTER ({is_inside}) AS in_partition_{digest.number}")
        query = lines(
            "SELECT " + ",\n  ".join(cells),
            "FROM (",
            f"  SELECT {self._key} AS key, count(*) AS size, [",
            ",\n".join(f"    {_count(where)}" for where in chosen),
            f"  ] AS counts FROM {NUMBERED} GROUP BY 1",
            "), unnest(counts) WITH ORDINALITY AS found(n, i) GROUP BY i ORDER BY i",
        )
        items = [proposals[where][0] for where in chosen]
        words = pl.DataFrame(
            {
                "label": [i.text for i in items],
                "filter": [" and ".join(map(str, i.conditions)) for i in items],
            }
        )
        frame = words.hstack(self._runner.query(query))
        self.frequencies |= {row[1]: (row[0], row[2]) for row in frame.iter_rows()}
        terms = tuple(condition.value for item in items for condition in item.conditions)
        title = "The analysts' filters, counted over all rows"
        self._record(outcomes, title, query, frame, words.columns, terms=terms)

    def _disagreements(self, outcomes: Sequence[Outcome]) -> None:
        """Count how far the filters overlap where analysts mean different rows by the same label."""
        meanings: dict[str, set[str]] = {}
        for _, item in _items(outcomes, "frequencies"):
            if item.conditions:
                meanings.setdefault(" ".join(item.text.lower().split()), set()).add(self._where(item))
        disputed = {label: sorted(wheres) for label, wheres in meanings.items() if len(wheres) > 1}
        if disputed := dict(list(disputed.items())[:_MOST_FILTERS]):
            counts = (
                {
                    "rows_under_every_filter": _count(" AND ".join(wheres)),
                    "rows_under_any_filter": _count(" OR ".join(wheres)),
                }
                for wheres in disputed.values()
            )
            query = aggregate_rows(counts, NUMBERED)
            frame = pl.DataFrame({"label": list(disputed)}).hstack(self._runner.query(query))
            title = "Labels for which analysts gave different filters"
            self._record(outcomes, title, query, frame, ["label"])

    def _labelled(self, outcomes: Sequence[Outcome]) -> None:
        items = [(outcome, item) for outcome, item in _items(outcomes, "frequencies") if item.rows]
        if not items:
            return
        rows = [
            {
                "partition": outcome.brief.digest.partition.label,
                "label": item.text,
                "rows_labelled": len(set(item.rows)),
                "of_rows_read": outcome.brief.shown.height,
                "rows_in_partition": outcome.brief.digest.partition.rows,
            }
            for outcome, item in items
        ]
        counts = (
            {
                "partition": literal(outcome.brief.digest.partition.label),
                "rows_labelled": _count(self._where(item)),
                "rows_in_partition": _count(outcome.brief.digest.partition.where),
            }
            for outcome, item in items
        )
        every = ", ".join(map(str, sorted({row for _, item in items for row in item.rows})))
        title = "Examples that analysts picked from the rows that they read, of which there may be more"
        query, frame = aggregate_rows(counts, NUMBERED), pl.DataFrame(rows)
        source = f"FROM {NUMBERED} WHERE {ROW} IN ({every})"
        added = ["label", "of_rows_read"]
        self._record(outcomes, title, query, frame, added, basis="labelled", rows_query=source)

    def _distributions(self, outcomes: Sequence[Outcome]) -> None:
        measures = {measure.name: measure.sql for measure in self._profile.measures}
        rows, cells = [], []
        for outcome, item in _items(outcomes, "distributions"):
            part, value = outcome.brief.digest.partition, measures[item.column]
            figures = outcome.brief.digest.quantiles.filter(pl.col("column") == item.column)
            for found in figures.select("column", *_QUANTILES).iter_rows(named=True):
                rows.append({"partition": part.label, **found, "shape": item.shape, "difference": item.text})
                within = f"FILTER ({part.where}{self._runner.quantile_rows})"
                quantiles = {name: f"quantile_cont({value}, {q}) {within}" for name, q in _QUANTILES.items()}
                cells.append({"partition": literal(part.label), "column": literal(item.column), **quantiles})
        if rows:
            title = f"Distributions by partition{self._runner.quantile_note}"
            query, frame = aggregate_rows(cells, NUMBERED), pl.DataFrame(rows, infer_schema_length=None)
            self._record(outcomes, title, query, frame, ["shape", "difference"])

    def _anomalies(self, outcomes: Sequence[Outcome]) -> None:
        found: dict[str, tuple[str, RowSelection]] = {}
        for outcome, item in sorted(_items(outcomes, "anomalies"), key=lambda pair: -pair[1].confidence):
            part = outcome.brief.digest.partition
            found.setdefault(
                f"{part.where} AND {self._where(item)}" if item.conditions else self._where(item),
                (part.label, item),
            )
        found = dict(list(found.items())[:_MOST_ANOMALIES])
        if not found:
            return
        time = self._profile.roles.time.sql if self._profile.roles.time else "NULL::TIMESTAMP"
        cells = {
            "rows": "count(*)",
            "first_row": f"min({ROW})",
            "start": f"min({time})",
            "end": f"max({time})",
        }
        if self._source:
            cells["first_text"] = f"arg_min(left({self._source.example}, 500), {ROW})"
        counts = ({name: f"{cell} FILTER ({where})" for name, cell in cells.items()} for where in found)
        query = aggregate_rows(counts, NUMBERED)
        words = [
            {"partition": label, "explanation": item.text, "confidence": item.confidence}
            for label, item in found.values()
        ]
        frame = pl.DataFrame(words).hstack(self._runner.query(query))
        for where, row in zip(found, frame.iter_rows(named=True), strict=True):
            start, said = row["start"], clipped(row["explanation"], 1_000)
            anomaly = Anomaly(
                kind="analyst",
                column=None,
                group=None,
                at=start,
                start=start,
                end=row["end"],
                row=row["first_row"],
                observed=row["rows"],
                explanation=said,
                where=where,
            )
            self.anomalies.setdefault(where, anomaly)
        rows_query = f"FROM {NUMBERED} WHERE " + " OR ".join(f"({where})" for where in found)
        title, added = "Rows that analysts found out of the ordinary", list(words[0])
        self._record(outcomes, title, query, frame, added, basis="labelled", rows_query=rows_query)


def _count(where: str) -> str:
    return f"count(*) FILTER ({where})"


def _items(outcomes: Sequence[Outcome], name: str) -> list[tuple[Outcome, Any]]:
    return [(outcome, item) for outcome in outcomes for item in getattr(outcome.report, name)]
