"""What every part of the survey works from, and how it cites what it finds."""

from __future__ import annotations

import string
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from rlm_frames.base.executors import Executor
from rlm_frames.base.formatting import clipped, decimals_to_tell_apart, during, figure, number
from rlm_frames.engine.masking import masked
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, literal, quote
from rlm_frames.evidence.ledger import Evidence, Figure, Ledger, Statement
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.logs.log_table import EVENT_ID
from rlm_frames.survey.roles import Field, Roles, assign_roles, words_of
from rlm_frames.survey.sample import sample_condition, screening_condition

MOST_COMPARED = 12
IS_ERROR = "level IN ('ERROR', 'FATAL')"
IS_WARNING = "level = 'WARN'"
FIRST_LINE = "split_part(message, chr(10), 1)"
IS_PROBLEM = "level IN ('WARN', 'ERROR', 'FATAL')"
STARTS_EVENT = f"{EVENT_ID} IS DISTINCT FROM lag({EVENT_ID}) OVER ()"
_STEM_LENGTH = 5
# From about the year 1000 to 2900.
_PLAUSIBLE_EPOCHS = (-3.06e10, 2.93e10)
_MOST_FOR_QUANTILES, _SAMPLE_FOR_QUANTILES = 1_000_000, 200_000


@dataclass(frozen=True)
class Extent:
    """The first and last time, and the stretch that holds all but stray rows."""

    first: datetime
    last: datetime
    usual_first: datetime
    usual_last: datetime
    rows: int

    @property
    def seconds(self) -> float:
        return (self.usual_last - self.usual_first).total_seconds()

    @property
    def between_usual(self) -> str:
        """The SQL that, after a time, leaves out the stray rows."""
        return f"BETWEEN {literal(self.usual_first)} AND {literal(self.usual_last)}"


class Study:
    """One dataset under one question."""

    def __init__(
        self, dataset: Dataset, question: str, ledger: Ledger, executor: Executor | None = None
    ) -> None:
        self.dataset, self.ledger, self.executor = dataset, ledger, executor or Executor()
        self._asked = {word[:_STEM_LENGTH].removesuffix("s") for word in words_of(question)}
        self.screened = screening_condition(dataset.height, len(dataset.schema))
        self.rows = dataset.database.query(f"FROM {NUMBERED} WHERE {self.screened}")
        self.roles: Roles = assign_roles(dataset, self.rows)
        self.has_events = dataset.kind == "log" and EVENT_ID in dataset.schema
        self.source = f"(FROM {NUMBERED} QUALIFY {STARTS_EVENT})" if self.has_events else NUMBERED
        self.noun = "event" if dataset.kind == "log" else "row"
        # Quantiles by group need all their values in memory.
        is_sampled = dataset.height > _MOST_FOR_QUANTILES
        self.quantile_rows = (
            f" AND {sample_condition(dataset.height, _SAMPLE_FOR_QUANTILES)}" if is_sampled else ""
        )
        self.quantile_note = f", in a random {_SAMPLE_FOR_QUANTILES:,} rows or so" if is_sampled else ""

    def is_asked_about(self, columns: Iterable[str]) -> bool:
        words = (word for name in columns for word in words_of(name) if len(word) > 2 or word == name.lower())
        return any(word[:_STEM_LENGTH].removesuffix("s") in self._asked for word in words)

    def chosen(self, fields: list[Field]) -> list[Field]:
        """Keep as many as can be compared in pairs, starting with those that the question names."""
        varied = [field for field in fields if self.varies(field)]
        return sorted(varied, key=lambda field: not self.is_asked_about(field.columns))[:MOST_COMPARED]

    def varies(self, field: Field) -> bool:
        return all(self.rows[name].drop_nulls().n_unique() > 1 for name in field.columns)

    @cached_property
    def measures(self) -> list[Field]:
        return self.chosen(self.roles.measures)

    @cached_property
    def categories(self) -> list[Field]:
        return self.chosen(self.roles.categories)

    @cached_property
    def numbers(self) -> pl.DataFrame:
        """The chosen measures, and the time in seconds, for the rows of `rows`."""
        shown = [f"{field.sql} AS {quote(field.name)}" for field in self.measures]
        if time := self.roles.time:
            shown.append(f"epoch({time.sql}) AS {quote(time.name)}")
        return self.dataset.database.query(
            f"SELECT {', '.join([ROW, *shown])} FROM {NUMBERED} WHERE {self.screened}"
        )

    @cached_property
    def extent(self) -> Extent | None:
        if not (time := self.roles.time):
            return None
        seconds = self.numbers[time.name].sort()
        seconds = seconds.filter(seconds.is_between(*_PLAUSIBLE_EPOCHS))
        if seconds.is_empty():
            return None
        # A placeholder such as 1900-01-01 or 9999-12-31 must not squeeze the real times into one period.
        low, high = seconds[len(seconds) // 20], seconds[-1 - len(seconds) // 20]
        reach = max(10 * (high - low), 366 * 86_400)
        low, high = max(low - reach, _PLAUSIBLE_EPOCHS[0]), min(high + reach, _PLAUSIBLE_EPOCHS[1])
        usual = f"FILTER (epoch({time.sql}) BETWEEN {low} AND {high})"
        ends = f"min({time.sql}), max({time.sql}), min({time.sql}) {usual}, max({time.sql}) {usual}"
        return Extent(*self.query(f"SELECT {ends}, count({time.sql}) FROM {self.source}").row(0))

    def query(self, sql: str) -> pl.DataFrame:
        # The last digits of a float sum depend on the number of threads.
        return self.dataset.database.query(sql).with_columns(pl.col(pl.Float64).round_sig_figs(12))

    def cite(self, title: str, sql: str, where: str | None = None) -> Evidence:
        """Run a query and keep it as evidence. `where` selects the rows that it is about."""
        return self.keep(title, sql, self.query(sql), where)

    def keep(
        self, title: str, sql: str, frame: pl.DataFrame, where: str | None = None, method: str | None = None
    ) -> Evidence:
        rows_query = where and f"FROM {TABLE} WHERE {where}"
        # A follow-up question finds much of its survey in the ledger already.
        for known in self.ledger.values():
            if (known.title, known.query, known.rows_query) == (
                title,
                sql,
                rows_query,
            ) and known.frame.equals(frame):
                return known
        return self.ledger.add("s", title, sql, frame, rows_query=rows_query, method=method)


def told(evidence: Evidence, template: str, unit: str | None = None, **words: object) -> Statement:
    """Write a sentence about evidence.

    `{median}` and `{median[1]}` are its cells in the first and second row, and other names come from
    `words`. After a colon comes a unit, `unit` for the one given, `name` for a value in quotes, or
    `span` for the time from this cell to the `end` beside it.
    """
    fields, parts = [], list[str | Figure]()
    for text, field, form, _ in string.Formatter().parse(template):
        name, _, row = (field or "").removesuffix("]").partition("[")
        value = field and (words[name] if name in words else evidence.frame[name][int(row or 0)])
        fields.append((text, field, (unit if form == "unit" else form) or None, row, value))
    more = decimals_to_tell_apart(v for *_, form, _, v in fields if isinstance(v, float) and form is None)
    for text, field, form, row, value in fields:
        parts.append(text)
        if field is None:
            continue
        if form == "span":
            assert isinstance(value, datetime)
            parts.append(Figure(during(value, evidence.frame["end"][int(row or 0)]), evidence.id, "exact"))
        elif form == "name":
            parts.append(named(value))
        elif isinstance(value, str):
            parts.append(value)
        else:
            written = (
                number(value, more) if isinstance(value, float) and form is None else figure(value, form)
            )
            parts.append(Figure(written, evidence.id, "exact"))
    return Statement(tuple(filter(None, parts)), (evidence.id,))


def named(value: object, length: int = 160) -> str:
    """Write a value from the data so that it stands apart from the words around it."""
    return (
        "(missing)"
        if value is None
        else f"“{clipped(' '.join(masked(figure(value, 'plain')[:10_000]).split()), length)}”"
    )


def joined(*statements: Statement | None) -> Statement:
    present = [statement for statement in statements if statement]
    parts = [part for statement in present for part in (" ", *statement.parts)][1:]
    return Statement(tuple(parts), tuple(dict.fromkeys(name for s in present for name in s.evidence)))
