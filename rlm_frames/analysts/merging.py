"""Turn analysts' reports into evidence. They say which rows, and DuckDB says how many."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from rlm_frames.analysts.analyst import Outcome
from rlm_frames.analysts.report import Selecting
from rlm_frames.base.formatting import clipped
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, literal
from rlm_frames.evidence.ledger import Evidence, Provenance
from rlm_frames.survey.candidates import Anomaly
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

_MOST_FILTERS, _MOST_ANOMALIES = 25, 30
# What a model wrote supports no figure.
_WORDS = frozenset({"label", "explanation", "summary", "shape", "difference", "confidence", "filter"})


class Merger:
    """The counted findings of one round of analysts, each once."""

    def __init__(self, study: Study, survey: Survey) -> None:
        self._study, self._survey = study, survey
        self._types = study.dataset.database.column_types(TABLE)
        self.anomalies: dict[str, Anomaly] = {}
        self.frequencies: dict[str, tuple[str, int]] = {}

    def add(self, outcomes: Sequence[Outcome]) -> list[Evidence]:
        if not outcomes:
            return []
        steps = (
            self._summaries,
            self._filters,
            self._disagreements,
            self._labelled,
            self._distributions,
            self._anomalies,
        )
        return [evidence for step in steps for evidence in step(outcomes)]

    def _where(self, item: Selecting) -> str:
        return item.where(self._study.dataset.schema, self._types)

    def _keep(
        self, outcomes: Sequence[Outcome], title: str, query: str, frame: pl.DataFrame, **details: Any
    ) -> Evidence:
        calls = [outcome.call for outcome in outcomes if outcome.call]
        provenance = tuple(Provenance(call.model, call.prompt_hash, call.started) for call in calls)
        typed = _WORDS.intersection(frame.columns)
        return self._study.ledger.add("a", title, query, frame, typed=typed, provenance=provenance, **details)

    def _summaries(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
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
        query = (
            f"SELECT {self._survey.partitioning.key} AS partition, count(*) AS rows FROM {NUMBERED} GROUP BY"
            " 1 ORDER BY 1"
        )
        yield self._keep(
            outcomes,
            "What each analyst made of its partition",
            query,
            pl.DataFrame(rows),
            method="The words are the analysts'.",
        )

    def _filters(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
        proposals: dict[str, list[Selecting]] = {}
        for _, item in _items(outcomes, "frequencies"):
            if item.conditions:
                proposals.setdefault(self._where(item), []).append(item)
        chosen = sorted(proposals, key=lambda where: -sum(item.confidence for item in proposals[where]))[
            :_MOST_FILTERS
        ]
        if not chosen:
            return
        key = self._survey.partitioning.key
        counts = ",\n    ".join(f"count(*) FILTER ({where})" for where in chosen)
        each = "".join(
            f",\n  sum(n) FILTER (key IS NOT DISTINCT FROM {literal(o.brief.digest.partition.key)}) AS"
            f" in_partition_{o.brief.digest.number}"
            for o in outcomes
        )
        query = (
            f"SELECT sum(n) AS rows, sum(n) / sum(size) AS share{each}\nFROM (\n  SELECT {key} AS key,"
            f" count(*) AS size, [\n    {counts}\n  ] AS counts FROM {NUMBERED} GROUP BY 1\n), unnest(counts)"
            " WITH ORDINALITY AS found(n, i) GROUP BY i ORDER BY i"
        )
        items = [proposals[where][0] for where in chosen]
        words = pl.DataFrame(
            {
                "label": [i.text for i in items],
                "filter": [" and ".join(map(str, i.conditions)) for i in items],
            }
        )
        frame = words.hstack(self._study.query(query))
        self.frequencies |= {row[1]: (row[0], row[2]) for row in frame.iter_rows()}
        terms = tuple(condition.value for item in items for condition in item.conditions)
        yield self._keep(outcomes, "The analysts' filters, counted over all rows", query, frame, terms=terms)

    def _disagreements(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
        """Count how far the filters overlap where analysts mean different rows by the same label."""
        meanings: dict[str, set[str]] = {}
        for _, item in _items(outcomes, "frequencies"):
            if item.conditions:
                meanings.setdefault(" ".join(item.text.lower().split()), set()).add(self._where(item))
        disputed = {label: sorted(wheres) for label, wheres in meanings.items() if len(wheres) > 1}
        if disputed := dict(list(disputed.items())[:_MOST_FILTERS]):
            cells = ",\n  ".join(
                f"{{rows_under_every_filter: count(*) FILTER ({' AND '.join(wheres)}),"
                f" rows_under_any_filter: count(*) FILTER ({' OR '.join(wheres)})}}"
                for wheres in disputed.values()
            )
            query = f"SELECT unnest([\n  {cells}\n], recursive := true) FROM {NUMBERED}"
            frame = pl.DataFrame({"label": list(disputed)}).hstack(self._study.query(query))
            yield self._keep(outcomes, "Labels for which analysts gave different filters", query, frame)

    def _labelled(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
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
        query = "\nUNION ALL ".join(
            f"SELECT count(*) FROM {NUMBERED} WHERE {self._where(item)}" for _, item in items
        )
        every = ", ".join(map(str, sorted({row for _, item in items for row in item.rows})))
        title = "Rows that analysts labelled, counted only among those that they read"
        yield self._keep(
            outcomes,
            title,
            query,
            pl.DataFrame(rows),
            basis="labelled",
            rows_query=f"FROM {NUMBERED} WHERE {ROW} IN ({every})",
        )

    def _distributions(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
        measures = {measure.name: measure.sql for measure in self._study.measures}
        rows, queries = [], []
        for outcome, item in _items(outcomes, "distributions"):
            digest = outcome.brief.digest
            figures = digest.quantiles.filter(pl.col("column") == item.column)
            for found in figures.select("column", "min", "median", "p95", "max").iter_rows(named=True):
                rows.append(
                    {
                        "partition": digest.partition.label,
                        **found,
                        "shape": item.shape,
                        "difference": item.text,
                    }
                )
                where = digest.partition.where + self._study.quantile_rows
                queries.append(
                    f"SELECT quantile_cont({measures[item.column]}, [0, 0.5, 0.95, 1]) FROM {NUMBERED} WHERE"
                    f" {where}"
                )
        if rows:
            title = f"Distributions by partition{self._study.quantile_note}"
            yield self._keep(
                outcomes, title, "\nUNION ALL ".join(queries), pl.DataFrame(rows, infer_schema_length=None)
            )

    def _anomalies(self, outcomes: Sequence[Outcome]) -> Iterator[Evidence]:
        found: dict[str, tuple[str, Selecting]] = {}
        for outcome, item in sorted(_items(outcomes, "anomalies"), key=lambda pair: -pair[1].confidence):
            part = outcome.brief.digest.partition
            found.setdefault(
                f"{part.where} AND {self._where(item)}" if item.conditions else self._where(item),
                (part.label, item),
            )
        found = dict(list(found.items())[:_MOST_ANOMALIES])
        if not found:
            return
        time = self._study.roles.time.sql if self._study.roles.time else "NULL::TIMESTAMP"
        cells = ",\n  ".join(
            f"{{rows: count(*) FILTER ({w}), first_row: min({ROW}) FILTER ({w}), start: min({time}) FILTER"
            f' ({w}), "end": max({time}) FILTER ({w})}}'
            for w in found
        )
        query = f"SELECT unnest([\n  {cells}\n], recursive := true) FROM {NUMBERED}"
        words = [
            {"partition": label, "explanation": item.text, "confidence": item.confidence}
            for label, item in found.values()
        ]
        frame = pl.DataFrame(words).hstack(self._study.query(query))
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
        yield self._keep(
            outcomes,
            "Rows that analysts found out of the ordinary",
            query,
            frame,
            basis="labelled",
            rows_query=rows_query,
        )


def _items(outcomes: Sequence[Outcome], name: str) -> list[tuple[Outcome, Any]]:
    return [(outcome, item) for outcome in outcomes for item in getattr(outcome.report, name)]
