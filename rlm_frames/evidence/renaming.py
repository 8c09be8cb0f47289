"""Move evidence that was gathered on one table alone, as `data`, into the ledger of its whole Dataset."""

import re
from dataclasses import replace

from rlm_frames.engine.sql import NUMBERED, TABLE, numbered, quote
from rlm_frames.evidence.ledger import Evidence, Figure, Ledger, Statement

_QUOTED_OR_TABLE = re.compile(rf"""'[^']*'|"[^"]*"|\b(?:{NUMBERED}|{TABLE})\b""")


def adopted(statement: Statement, own: Ledger, table: str, ledger: Ledger) -> Statement:
    """Copy a statement's evidence from `own` to `ledger`, and cite it under its ids there."""
    ids = {name: _kept(_on_table(own[name], table), ledger) for name in statement.evidence}
    parts = (replace(p, evidence=ids[p.evidence]) if isinstance(p, Figure) else p for p in statement.parts)
    return replace(statement, parts=tuple(parts), evidence=tuple(ids.values()))


def _on_table(evidence: Evidence, table: str) -> Evidence:
    return replace(
        evidence,
        title=f"{evidence.title}, in {table}",
        query=_naming(table, evidence.query),
        # Evidence that selects no rows would otherwise be taken to be about all rows of the first table.
        rows_query=_naming(table, evidence.rows_query or f"FROM {TABLE}"),
    )


def _naming(table: str, query: str) -> str:
    """Make a query of this package's read `table` in place of `data`."""
    names = {TABLE: quote(table), NUMBERED: quote(numbered(table))}
    if re.search(rf'(?i)(?<!\w){re.escape(table)}"?\s+AS\s+(?:\w+\s+)*\(', query):
        # The query has a common table expression of that name, which would hide the table.
        views = ", ".join(f"{old} AS NOT MATERIALIZED (FROM {new})" for old, new in names.items())
        return f"WITH {views}\nFROM (\n{query}\n)"
    return _QUOTED_OR_TABLE.sub(lambda match: names.get(match[0], match[0]), query)


def _kept(evidence: Evidence, ledger: Ledger) -> str:
    """Return the id of the same evidence in the ledger, adding it unless an earlier question has."""
    wanted = (evidence.title, evidence.query, evidence.rows_query)
    for known in ledger.values():
        if (known.title, known.query, known.rows_query) == wanted and known.frame.equals(evidence.frame):
            return known.id
    name = ledger.add("s", evidence.title, evidence.query, evidence.frame).id
    ledger[name] = replace(evidence, id=name)
    return name
