"""A client's findings: checked like the supervisor's, kept with their provenance, and made into a report."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rlm_frames.base.errors import QueryError, UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE
from rlm_frames.evidence.ledger import Statement
from rlm_frames.interfaces.mcp.sources import SourceView
from rlm_frames.interfaces.mcp.tools import StoreFinding
from rlm_frames.results.record import record, with_charts
from rlm_frames.results.run import Run
from rlm_frames.supervisor.synthesis import checked_statement
from rlm_frames.supervisor.tools import Claim


def finding(view: SourceView, use: StoreFinding) -> dict[str, Any]:
    if unknown := [name for name in use.evidence if name not in view.ledger]:
        raise UsageError(f"There is no evidence {unknown[0]} on this source as it is now.")
    cited, rows = list(use.evidence), None
    if use.first_row or use.last_row:
        if not 1 <= use.first_row <= use.last_row <= view.visible.height:
            raise UsageError(f"first_row and last_row run from 1 to {view.visible.height:,}, in that order.")
        rows = f"FROM {NUMBERED} WHERE {ROW} BETWEEN {use.first_row} AND {use.last_row}"
        cited.append(
            view.context.cite_own("The rows of a finding", f"{rows} ORDER BY {ROW} LIMIT 100", rows).id
        )
    statement = checked_statement(Claim(text=use.text, evidence=cited), view.ledger, view.context.given)
    selecting = (query for name in statement.evidence if (query := view.ledger[name].rows_query))
    return {
        "statement": replace(statement, confidence=use.confidence),
        "source": view.source.name,
        "sha256": view.source.sha256,
        "span": _span(view, rows or next(selecting, f"FROM {NUMBERED}")),
        "model": use.model or None,
        "prompt_hash": hashlib.sha256(use.prompt.encode(errors="replace")).hexdigest()
        if use.prompt
        else None,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _span(view: SourceView, rows: str) -> dict[str, Any] | None:
    """Return the first and last of the rows, with their files and lines where they have those."""
    places = {"log": ("source", "line", "end_line"), "text": ("source", "line", "line")}.get(
        view.visible.kind
    )
    cells = [f"min({ROW}) AS first_row, max({ROW}) AS last_row"]
    if places:
        file, line, end = places
        cells.append(f"arg_min({file}, {ROW}) AS first_file, arg_min({line}, {ROW}) AS first_line")
        cells.append(f"arg_max({file}, {ROW}) AS last_file, arg_max({end}, {ROW}) AS last_line")
    try:
        return view.context.frame(
            f"WITH {TABLE} AS (FROM {NUMBERED}) SELECT {', '.join(cells)} FROM ({rows})"
        ).row(0, named=True)
    except QueryError:
        # The rows are another table's.
        return None


def report(view: SourceView, title: str, findings: list[dict[str, Any]], outdated: int) -> Run:
    run = record(title, view.study, *view.surveys, None, [], True, view.exclusions, None)
    statements: list[Statement] = [one["statement"] for one in findings]
    key_findings, others = with_charts(statements, run.survey_findings, [])
    models = listed(list(dict.fromkeys(one["model"] or "a model that gave no name" for one in findings)))
    checked = (
        f"The key findings are by {models}, over MCP. Their figures were checked against their evidence."
    )
    left_out = f"Findings left out, as they are about an earlier state of the data: {outdated:,}."
    return replace(
        run,
        level="supervisor_only" if findings else "offline",
        warnings=() if findings else ("No finding was stored. This is a survey of the data, not an answer.",),
        checks=(checked,) if findings else (),
        remarks=(*run.remarks, *[left_out] * bool(outdated)),
        key_findings=key_findings,
        survey_findings=others,
        coverage=(*run.coverage[:-1], "The client's model saw only the results of its tools."),
    )
