"""The tools that have rows read one by one: `label`, `estimate` and `extract`."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

import polars as pl
import pydantic

from rlm_frames.analysts.rows import packing
from rlm_frames.analysts.rows.discovery import find_labels
from rlm_frames.analysts.rows.extraction import extracting
from rlm_frames.analysts.rows.session import Session, texts_of
from rlm_frames.analysts.rows.tasks import Task, classifying
from rlm_frames.claude.prices import price
from rlm_frames.core.errors import UsageError
from rlm_frames.core.evidence import Evidence, Provenance
from rlm_frames.core.figures import counted, percent
from rlm_frames.core.settings import Settings
from rlm_frames.core.sql import ROW, distinct_names, literal, quote
from rlm_frames.supervisor.labels import Labels
from rlm_frames.supervisor.queries import Queries
from rlm_frames.supervisor.tools import Estimate, Extract, Label

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

_MARGINS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3)
_TYPES = {"text": str, "integer": int, "number": float, "boolean": bool, "date": date}
_TEXT = "_text"


@dataclass
class Allowance:
    """What a supervisor may still spend on rows. It ignores the cache, so that a rerun decides the same."""

    dollars: float
    calls: float

    @classmethod
    def under(cls, settings: Settings, calls: float) -> Allowance:
        """Leave enough for the supervisor's own turns."""
        dollars = max(min(0.6 * settings.budget, settings.budget - 0.15), 0.1 * settings.budget)
        return cls(max(dollars, settings.budget - 1), max(calls - 8, calls / 3))

    def take(self, dollars: float, calls: float) -> bool:
        if fits := dollars <= self.dollars and calls <= self.calls:
            self.dollars, self.calls = self.dollars - dollars, self.calls - calls
        return fits


@dataclass(frozen=True)
class _Chosen:
    """The rows of one use: `query` gives their numbers, their text and then the columns `by`."""

    query: str
    by: list[str]
    condition: str
    distinct: int
    mean_bytes: int


class Labelling:
    """Each method returns its evidence, and a sentence for the supervisor."""

    def __init__(self, queries: Queries, gateway: Gateway, allowance: Allowance) -> None:
        self._queries, self._session, self.allowance = queries, Session.through(gateway), allowance

    def label(self, use: Label) -> tuple[list[Evidence], str]:
        self._require_new(use, [use.name])
        chosen = self._chosen(use, use.by)
        known = {choice.name: choice.description for choice in use.labels}
        if not known:
            some = (
                f"SELECT DISTINCT left({_TEXT}, 2000) AS t FROM {chosen.query} ORDER BY hash(t), t LIMIT 1000"
            )
            texts = texts_of(self._queries.frame(some)["t"])
            known = find_labels(self._session, texts, None, use.instruction)
        task = classifying(known, context=use.instruction.strip() or None)
        if isinstance(use, Estimate) or not self._affords(task, chosen, chosen.distinct):
            return self._estimated(use, chosen, task, list(known))
        labels = self._read_all(f"labelled_{use.name}", use, chosen, task)
        self._queries.add(labels)
        found = [self._totals(labels.table, use.name, list(known))]
        counts = found[0].frame.rename({use.name: "value"})
        counts = counts.with_columns(basis=pl.lit("labelled"), low="count", high="count")
        self._queries.labels[labels.table] = replace(labels, counts=counts)
        found += [self._counted(labels.table, use.name, use.by, chosen.by)] if use.by else []
        return found, self._account(labels, known if not use.labels else None)

    def extract(self, use: Extract) -> tuple[list[Evidence], str]:
        self._require_new(use, [field.name for field in use.fields])
        fields: dict[str, Any] = {
            f"field_{i}": (_TYPES[f.type] | None, pydantic.Field(alias=f.name, description=f.description))
            for i, f in enumerate(use.fields)
        }
        task, chosen = extracting(pydantic.create_model("Fields", **fields)), self._chosen(use, [])
        if not self._affords(task, chosen, chosen.distinct):
            raise UsageError("Reading all these rows is over the budget. Choose fewer, or use estimate.")
        self._queries.add(labels := self._read_all(f"extracted_{use.name}", use, chosen, task))
        names = ", ".join(quote(field.name) for field in use.fields)
        first = f"SELECT {ROW}, {names} FROM {labels.table} ORDER BY 1 LIMIT 10"
        return [self._queries.cite("The first rows' fields", first)], self._account(labels, None)

    def _require_new(self, use: Label | Extract, columns: Sequence[str]) -> None:
        self._queries.rows_of(use.table, "")
        if not columns or not all(
            re.fullmatch(r"[a-z][a-z0-9_]{0,40}", name) for name in (use.name, *columns)
        ):
            raise UsageError("Each name is one word of a to z, digits and _, in lower case.")
        if any(table.partition("_")[2] == use.name for table in self._queries.labels):
            raise UsageError(f"The name {use.name} is in use. Query its table, or choose another name.")
        taken = [*self._queries.database.column_types(use.table), "count", "share", "low", "high", "key"]
        taken += ["share_low", "share_high"]
        if distinct_names(columns, taken) != list(columns):
            raise UsageError("A name is that of a column, or is given twice. Choose another.")

    def _chosen(self, use: Label | Extract, by: Sequence[str]) -> _Chosen:
        queries = self._queries
        cells = ",\n".join([ROW, f"({use.text}\n)::VARCHAR AS {_TEXT}", *(f"{group}\n" for group in by)])
        query = f"(SELECT {cells} {queries.rows_of(use.table, use.where)})"
        names = queries.frame(f"FROM {query} LIMIT 0").columns[2:]
        distinct, size = queries.frame(
            f"SELECT count(t), avg(strlen(t)) FROM (SELECT DISTINCT {_TEXT} AS t FROM {query})"
        ).row(0)
        if not distinct:
            raise UsageError("No row with text meets that condition.")
        is_all = re.fullmatch(rf'(?i)\s*(?:true|"?{re.escape(use.text)}"? IS NOT NULL)?\s*', use.where)
        return _Chosen(query, names, "" if is_all else use.where, distinct, round(size))

    def _affords(self, task: Task, chosen: _Chosen, count: int) -> bool:
        settings = self._session.settings
        pack = next(packing.packs(task, ["x" * chosen.mean_bytes] * min(count, packing.MOST_ROWS)))
        each = price(settings.analyst, packing.expected_tokens(task, pack), settings.client) or 0.0
        return self.allowance.take(each * count / len(pack), math.ceil(count / len(pack)))

    def _rows_by_text(self, chosen: _Chosen) -> pl.DataFrame:
        return self._queries.frame(
            f"SELECT {_TEXT}, list({ROW}) AS {ROW} FROM {chosen.query} GROUP BY 1 ORDER BY 1"
        )

    def _read_all(self, table: str, use: Label | Extract, chosen: _Chosen, task: Task) -> Labels:
        texts = self._rows_by_text(chosen)
        answers = self._session.answers(task, texts_of(texts[_TEXT]))
        return self._labels(table, use, chosen, task, answers.with_columns(texts[ROW]).explode(ROW))

    def _labels(
        self, table: str, use: Label | Extract, chosen: _Chosen, task: Task, answered: pl.DataFrame
    ) -> Labels:
        value = pl.col("value").alias(use.name)
        if isinstance(use, Extract):
            value = pl.col("value").struct.rename_fields([f.name for f in use.fields]).struct.unnest()
        failed = answered["reason"].count()
        remark = ""
        if failed:
            reason = answered["reason"].drop_nulls().mode().min()
            remark = f"{counted(failed, 'row')} got no answer for {use.name}, mostly because {reason!s}."
        digest = hashlib.sha256(task.identity.encode()).hexdigest()[:16]
        return Labels(
            table=table,
            source=use.table,
            chosen=chosen.condition,
            rows=answered.select(ROW, value).sort(ROW),
            read=answered.drop_nulls("value")[ROW],
            provenance=Provenance(self._session.settings.analyst, digest, datetime.now(UTC)),
            failed=failed,
            remark=remark,
        )

    def _totals(self, table: str, name: str, labels: Sequence[str]) -> Evidence:
        """Count each label, even one that no row has."""
        listed, column = ", ".join(map(literal, labels)), quote(name)
        query = (
            f"SELECT {column}, count({ROW}) AS count, count({ROW}) / sum(count({ROW})) OVER () AS share FROM"
            f" {table}\nFULL JOIN (SELECT unnest([{listed}]) AS {column}) USING ({column}) GROUP BY 1 ORDER"
            " BY 2 DESC, 1"
        )
        return self._queries.cite_own(f"Rows by {name}", query, f"FROM {table}")

    def _counted(self, table: str, name: str, by: Sequence[str], names: Sequence[str]) -> Evidence:
        cells = "".join(f"{group}\n, " for group in by)
        groups = ", ".join(map(quote, names))
        query = (
            f"SELECT *, count / sum(count) OVER (PARTITION BY {groups}) AS share FROM (SELECT"
            f" {cells}{quote(name)}, count(*) AS count FROM {table} GROUP BY ALL) ORDER BY {groups}, count"
            f" DESC, {quote(name)}"
        )
        return self._queries.cite(f"Rows by {' and '.join([*names, name])}", query, f"FROM {table}")

    def _account(self, labels: Labels, found: dict[str, str] | None) -> str:
        said = f"The table {labels.table} is ready. A null means that the text was blank or got no answer."
        return " ".join(filter(None, [said, labels.remark, f"The labels found: {found}" if found else ""]))

    def _estimated(
        self, use: Label, chosen: _Chosen, task: Task, names: list[str]
    ) -> tuple[list[Evidence], str]:
        from rlm_frames.analysts.rows.estimates import COLUMNS, draw_sample, estimated

        queries, margin = self._queries, self._margin(use, chosen, task)
        found, frames, samples = [], [], []
        for by in [[], chosen.by][: 1 + bool(chosen.by)]:
            groups, sample = draw_sample(queries.frame, chosen.query, _TEXT, by, margin, 0)
            counts, answered = estimated(self._session, task, names, groups, sample)
            shown = distinct_names(by, [*COLUMNS, use.name, "share_low", "share_high"])
            counts = counts.rename({f"g{i}": name for i, name in enumerate(shown)})
            total = pl.col("count").sum().over(shown or pl.lit(0))
            frames.append(counts)
            samples.append(answered.select("text", "value", "reason"))
            found.append(
                queries.study.ledger.add(
                    "q",
                    f"Estimated rows by {' and '.join([*shown, use.name])}",
                    f"FROM {chosen.query}",
                    counts.drop("basis")
                    .with_columns(share_low=pl.col("low") / total, share_high=pl.col("high") / total)
                    .rename({"value": use.name}),
                    basis="estimated",
                    method=(
                        f"A model labelled a random sample of {counted(int(sample['weight'].sum()), 'row')}"
                        " from this query. low and high bound each count at 95%."
                    ),
                    rows_query=queries.rows_of(use.table, use.where),
                )
            )
        read = pl.concat(samples).unique("text")
        rows = (
            queries.database.with_table("_sampled", read.select(pl.col("text").alias(_TEXT)))
            .select(
                f"SELECT {ROW}, {_TEXT} AS text FROM {chosen.query} JOIN _sampled USING ({_TEXT})",
                timeout=queries.timeout,
            )
            .frame
        )
        labels = self._labels(f"estimated_{use.name}", use, chosen, task, rows.join(read, on="text"))
        why = "" if isinstance(use, Estimate) else "Labelling every row was over the budget. "
        said = (
            f"{why}The counts of {use.name} are estimates from a random sample; each share is within about"
            f" {percent(margin).removesuffix('%')} points at 95% confidence."
        )
        labels = replace(
            labels, counts=frames[0], estimates=found[-1].frame, remark=f"{said} {labels.remark}".strip()
        )
        queries.add(labels)
        for evidence in found:
            queries.study.ledger[evidence.id] = replace(evidence, provenance=(labels.provenance,))
        return found, f"{labels.remark} The table {labels.table} holds the rows of {found[-1].id}."

    def _margin(self, use: Label, chosen: _Chosen, task: Task) -> float:
        """Take from the allowance for the finest margin that it pays for."""
        from rlm_frames.analysts.rows.estimates import sample_size

        groups = "".join(f", {quote(name)}" for name in chosen.by)
        sizes = self._queries.frame(
            f"SELECT count({_TEXT}){groups} FROM {chosen.query} GROUP BY ALL"
        ).to_series()
        strata = [*sizes, *([int(sizes.sum())] if chosen.by else [])]
        wanted = min(max(use.margin, 0.005), _MARGINS[-1]) if isinstance(use, Estimate) else _MARGINS[0]
        for margin in (wanted, *(wider for wider in _MARGINS if wider > wanted)):
            if self._affords(
                task, chosen, min(sum(sample_size(rows, margin) for rows in strata), chosen.distinct)
            ):
                return margin
        raise UsageError("Even a small sample of each group is over the budget. Choose fewer groups.")
