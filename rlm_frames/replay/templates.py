"""Carry templates from one log to another. Each log numbers and words its own, so ids do not carry over."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.database import Database
from rlm_frames.engine.guard import enclosed
from rlm_frames.engine.sql import TABLE, literal, mentions, numbered, quote
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.reading.logs.templates import WILDCARD

Templates = Mapping[str, Mapping[str, str]]
"""For each table, the text of some templates by their id. The ids are text, as in JSON."""
TEMPLATE_VIEW = re.compile(r"\b(?:(\w+)_)?template_([0-9]+)\b", re.IGNORECASE)
RENUMBERED = " END AS template_id,"
"""A query that holds this gives templates the ids that they had in an earlier log."""


class TemplateGone(UsageError):
    """A query reads the parameters of a template that the new log does not have."""


class LogTemplates:
    """The templates of each log in a database, which are read only once a query needs them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, pl.DataFrame | None] = {}

    def _of(self, table: str) -> pl.DataFrame | None:
        if table not in self._known:
            self._known[table] = self._read(table)
        return self._known[table]

    def _read(self, table: str) -> pl.DataFrame | None:
        if (
            table not in self._database.tables
            or not {"template_id", "template", "message"} <= self._database.column_types(table).keys()
        ):
            return None
        query = (
            f"SELECT DISTINCT template_id, template FROM {quote(table)} WHERE template IS NOT NULL ORDER BY 1"
        )
        found = self._database.query(query)
        if not found["template_id"].dtype.is_integer() or found["template"].dtype != pl.String:
            return None
        return found

    def named_by(self, evidence: Iterable[Evidence], arguments: str = "") -> Templates:
        """Return the templates that these queries or their results may name, by id or by text."""
        evidence = list(evidence)
        text = "\n".join([arguments, *(f"{one.query}\n{one.rows_query}" for one in evidence)])
        shown = [one.frame[name] for one in evidence for name in one.frame.columns if name == "template_id"]
        if "template" not in text.lower() and not shown:
            return {}
        ids = {*re.findall(r"[0-9]+", text), *(str(value) for column in shown for value in column)}
        noted = {}
        for table in self._database.tables:
            if (known := self._of(table)) is not None:
                named = ((str(n), t) for n, t in known.iter_rows() if str(n) in ids or literal(t) in text)
                noted[table] = dict(named)
        return {table: named for table, named in noted.items() if named}

    def fitted(self, query: str, noted: Templates, label_tables: Mapping[str, str]) -> str:
        """Make a query mean the same templates here. `label_tables` gives the source of each such table."""
        if "template" not in query.lower():
            return query
        overrides = {}
        for table, templates in noted.items():
            if table in self._database.tables and (replaced := self._renumbering(table, templates)):
                beside = (name for name, source in label_tables.items() if source == table)
                for view in (table, numbered(table), *beside):
                    if mentions(query, view):
                        overrides[view] = (
                            f"{quote(view)} AS (SELECT * REPLACE ({replaced}) FROM {quote(view)})"
                        )
        query = TEMPLATE_VIEW.sub(lambda view: self._view_for(view, noted), query)
        return f"WITH {', '.join(overrides.values())}\nFROM {enclosed(query)}" if overrides else query

    def _view_for(self, view: re.Match[str], noted: Templates) -> str:
        table = next((name for name in noted if name.lower() == (view[1] or TABLE).lower()), None)
        if not table or (text := noted[table].get(view[2])) is None or (known := self._of(table)) is None:
            return view[0]
        if (same := known.filter(template=text)).is_empty():
            raise TemplateGone(f"the log has no template “{text}”")
        return view[0].removesuffix(view[2]) + str(same["template_id"][0])

    def _renumbering(self, table: str, templates: Mapping[str, str]) -> str | None:
        """Return the columns that give each earlier template its old id, or None where all have it."""
        if (known := self._of(table)) is None:
            return None
        ids = {text: number for number, text in known.iter_rows()}
        if all(str(ids.get(text)) == old for old, text in templates.items()):
            return None
        others = known.filter(~pl.col("template").is_in(list(templates.values())))
        conditions = {
            int(old): f"template_id = {ids[text]}" if text in ids else _rows_like(text, others)
            for old, text in templates.items()
        }
        numbers = " ".join(f"WHEN {condition} THEN {old}" for old, condition in conditions.items())
        texts = " ".join(f"WHEN {c} THEN {literal(templates[str(old)])}" for old, c in conditions.items())
        return (
            f"CASE {numbers} ELSE template_id + {max(conditions)}{RENUMBERED}\n"
            f"  CASE {texts} ELSE template END AS template"
        )


def _rows_like(text: str, others: pl.DataFrame) -> str:
    """Select the rows of a template that this log words with more wildcards, or with fewer."""
    own, theirs = _pattern(text), pl.Series(list(map(_pattern, others["template"])), dtype=pl.String)
    narrower = others.filter(pl.col("template").str.contains(own))["template_id"]
    wider = others.filter(pl.repeat(text, pl.len()).str.contains(pl.lit(theirs)))["template_id"]
    conditions = [f"template_id IN {narrower.to_list()}"] * bool(len(narrower))
    is_alike = f"regexp_matches(split_part(message, chr(10), 1), {literal(own)})"
    conditions += [f"(template_id IN {wider.to_list()} AND {is_alike})"] * bool(len(wider))
    return " OR ".join(conditions) or "false"


def _pattern(template: str) -> str:
    words = (r"\s+".join(map(pl.escape_regex, re.split(r"\s+", part))) for part in template.split(WILDCARD))
    return rf"^\s*{'.*'.join(words)}\s*$"
