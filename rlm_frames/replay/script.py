"""The steps of a run as a commented script for plain DuckDB."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from rlm_frames.base.formatting import clipped, listed
from rlm_frames.engine.guard import enclosed, without_semicolon
from rlm_frames.engine.hypothesis_tests import TESTS
from rlm_frames.engine.masking import masked_output
from rlm_frames.engine.sql import ROW, TABLE, literal, mentions, numbered, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.replay.inputs import read_arguments
from rlm_frames.replay.templates import TEMPLATE_VIEW
from rlm_frames.results.run import Run

_CALLS_A_TEST = re.compile(rf"(?i)\b(?:{'|'.join(TESTS)})\s*\(")
_BASES = {
    "labelled": "These are counts of a model's labels.",
    "estimated": "These are estimates from a sample.",
    "modelled": "These come from a fit or a formula, and were not observed.",
}
_SQL_TYPES = {
    pl.Int64: "BIGINT",
    pl.Float64: "DOUBLE",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.String: "VARCHAR",
}


def script(run: Run) -> str:
    read = read_arguments(run)
    tables: Mapping[str, Mapping[str, Any]] = read["tables"]
    queries = "\n".join([*(one.query for one in run.evidence.values()), *read.get("views", {}).values()])
    labels = [one for one in run.labels if _names(queries, one.table)]
    queries += "".join(f"\n{numbered(one.source)}" for one in labels)
    shadows = _shadowing_tables(read)
    blocks = [
        _comment(
            f"The queries behind: {run.question}",
            f"They were run on {run.source}. This script changes no table, and makes only temporary views.",
            *(f"It needs the table {name}{_needs(table)}." for name, table in tables.items()),
            *(
                ["Rows must be in their original order, since they are numbered."]
                if ROW in queries + str(tables) or labels
                else []
            ),
        ),
        *([f"SET TimeZone = {literal(read['zone'])};"] if "TIME ZONE" in str(tables) else []),
        *_table_views(read, queries),
        *(_view(name, query) for name, query in read.get("views", {}).items()),
        *([_rejects_view(read["rejects"], run.frames.rejects)] if "rejects" in read else []),
        *map(_labels_view, labels),
        *(_query(evidence, shadows, "views" in read) for evidence in run.evidence.values()),
    ]
    return "\n\n".join(blocks) + "\n"


def _comment(*lines: str) -> str:
    """Each stays on its own line, so that no text of a user's or of the data can become SQL."""
    return "\n".join(
        "-- " + clipped(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", masked_output(line)), 600) for line in lines
    )


def _names(text: str, table: str) -> bool:
    return mentions(text, quote(table)[1:-1])


def _needs(table: Mapping[str, Any]) -> str:
    columns = f", with the columns {listed(list(table['columns']), 30)}" if table.get("columns") else ""
    return columns + ", and any that its filter reads" * bool(table.get("condition"))


def _view(name: str, query: str) -> str:
    return f"CREATE OR REPLACE TEMP VIEW {quote(name)} AS\n{query};"


def _rows(read: Mapping[str, Any], name: str, is_numbered: bool) -> str:
    """Write the rows of a table as the run saw them: filtered, and without any excluded column."""
    table = read["tables"][name]
    condition, columns = table.get("condition") or "", "*"
    has_numbers = is_numbered or _names(condition, ROW)
    if read.get("hides_columns") or (has_numbers and not is_numbered):
        columns = ", ".join(map(quote, [ROW] * is_numbered + list(table["columns"])))
    source = f"(SELECT row_number() OVER () AS {ROW}, * FROM {quote(name)})" if has_numbers else quote(name)
    return f"SELECT {columns} FROM {source}" + f" WHERE {condition}" * bool(condition)


def _shadowing_tables(read: Mapping[str, Any]) -> dict[str, str]:
    """A view cannot take the name of the table that it reads, so each query gets these in a WITH."""
    return {
        name: _rows(read, name, False)
        for name, table in read["tables"].items()
        if table.get("condition") or read.get("hides_columns")
    }


def _table_views(read: Mapping[str, Any], queries: str) -> Iterator[str]:
    first = next(iter(read["tables"]))
    sources = {name: name for name in read["tables"]} | {TABLE: first}
    if first != TABLE and _names(queries, TABLE):
        yield _view(TABLE, _rows(read, first, False))
    for name, source in sources.items():
        if _names(queries, numbered(name)):
            yield _view(numbered(name), _rows(read, source, True))


def _labels_view(labels: Labels) -> str:
    said = _comment(f"What {labels.provenance.model} said of these very rows. It holds for no other data.")
    if labels.estimates is not None:
        return f"{said}\n{_view(labels.table, _values(labels.estimates))}"
    rows = f"FROM {quote(numbered(labels.source))} JOIN ({_values(labels.rows)}) USING ({ROW})"
    return f"{said}\n{_view(labels.table, rows)}"


def _rejects_view(name: str, rejects: pl.DataFrame) -> str:
    said = _comment("What was left out while reading this very data. It holds for no other.")
    return f"{said}\n{_view(name, _values(rejects))}"


def _values(frame: pl.DataFrame) -> str:
    def column(values: pl.Series) -> str:
        if values.dtype == pl.List:
            lists = (
                "NULL" if one is None else f"[{', '.join(map(literal, one))}]" for one in values.to_list()
            )
            return f"unnest([{', '.join(lists)}]::VARCHAR[][]) AS {quote(values.name)}"
        cast = f"::{kind}[]" if (kind := _SQL_TYPES.get(type(values.dtype))) else ""
        return f"unnest([{', '.join(map(literal, values))}]{cast}) AS {quote(values.name)}"

    return "SELECT\n  " + ",\n  ".join(map(column, frame))


def _query(evidence: Evidence, shadows: Mapping[str, str], has_template_views: bool) -> str:
    said = [
        f"{evidence.id}: {evidence.title}",
        _BASES.get(evidence.basis),
        evidence.method,
        *evidence.caveats,
    ]
    used = [f"{quote(name)} AS ({rows})" for name, rows in shadows.items() if _names(evidence.query, name)]
    query = (
        f"WITH {', '.join(used)}\nFROM {enclosed(evidence.query)}"
        if used
        else without_semicolon(evidence.query)
    )
    # On a line of its own where the query may end in a comment.
    query += "\n;" if "--" in query.rpartition("\n")[2] else ";"
    lacks = "the statistical tests that rlm.register(connection) adds" * bool(_CALLS_A_TEST.search(query))
    if not has_template_views and TEMPLATE_VIEW.search(query):
        lacks = "a view of a template, which results in format 1 do not hold"
    if lacks:
        said.append(f"This needs {lacks}, so it is commented out.")
        query = "\n".join(f"-- {line}" for line in query.splitlines())
    return f"{_comment(*filter(None, said))}\n{query}"
