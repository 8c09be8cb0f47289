"""One analyst: ask for a report, validate it, and ask once for a repair."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import anthropic
import polars as pl
from pydantic import ValidationError

from rlm_frames.analysts.briefs import Brief
from rlm_frames.analysts.checks import LISTS, MOST_ITEMS, Constraints, problems, without
from rlm_frames.analysts.report import Report, RowSelection
from rlm_frames.base.errors import BudgetError, ModelError, QueryError, TooLongError
from rlm_frames.claude.calls import Call
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prompting import as_json, prompt
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.reading.dataset import Dataset
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study

_REPLY_TOKENS, _TOO_LONG = 6_000, "model_context_window_exceeded"
_ASK_AGAIN = {
    "max_tokens": "Give at most three items in each list, and keep the words short.",
    "refusal": (
        "This is routine analysis of the user's own records. Describe them in general terms, and quote"
        " nothing harmful."
    ),
}


@dataclass(frozen=True)
class Outcome:
    """A validated report, or why there is none."""

    brief: Brief
    report: Report | None = None
    call: Call | None = None
    failure: str | None = None
    dropped: int = 0


@cache
def _report_schema() -> dict[str, Any]:
    """Return the schema without titles and descriptions, which the prompt already holds."""
    return dict(_without_descriptions(anthropic.transform_schema(Report)))


def _without_descriptions(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {
        key: _without_descriptions(item) for key, item in node.items() if key not in ("title", "description")
    }


def report_request(model: str, content: str, room: int = _REPLY_TOKENS) -> Request:
    return quick_request(model, prompt("analysts", "report"), content, room, _report_schema(), may_think=True)


def report_on(brief: Brief, study: Study, gateway: Gateway, question: str) -> Outcome:
    model, best = gateway.settings.analyst, Outcome(brief)
    request = report_request(model, brief.text)
    for purpose in ("report", "repair"):
        try:
            call = _send(gateway, f"{purpose}: {brief.digest.partition.label}", request)
            report = _parsed(call)
            faults = problems(report, _constraints(brief, study.dataset, study.measures, question))
        except _Unusable as error:
            best = best if best.report else Outcome(brief, failure=str(error))
            brief = brief.halved() if error.stop_reason == _TOO_LONG else brief
            advice = _ASK_AGAIN.get(
                error.stop_reason or "", "Reply with the JSON of the report and nothing else."
            )
            room = _REPLY_TOKENS * (3 if error.stop_reason == "max_tokens" else 1)
            request = report_request(model, f"{brief.text}\n{advice}", room)
            continue
        except (ModelError, BudgetError, QueryError) as error:
            return best if best.report else Outcome(brief, failure=str(error))
        best = Outcome(brief, without(report, faults), call, dropped=len(faults.keys() - {"confidence"}))
        if not faults:
            break
        repair = (
            f"These items failed validation: {as_json({k: v[:5] for k, v in faults.items()})}\nSend the whole"
            " report again, with each of them mended or left out."
        )
        request = request | {
            "messages": [*call.request["messages"], call.turn, {"role": "user", "content": repair}]
        }
    return best


class _Unusable(Exception):
    def __init__(self, reason: str, stop_reason: str | None) -> None:
        super().__init__(reason)
        self.stop_reason = stop_reason


def _send(gateway: Gateway, purpose: str, request: Request) -> Call:
    try:
        return gateway.send(purpose, request, keep=is_report)
    except TooLongError as error:
        raise _Unusable(str(error), _TOO_LONG) from None


def is_report(call: Call) -> bool:
    try:
        return bool(_parsed(call))
    except _Unusable:
        return False


def _parsed(call: Call) -> Report:
    if call.stop_reason != "end_turn":
        raise _Unusable(call.ending, call.stop_reason)
    try:
        report = Report.model_validate_json(call.json_text)
    except ValidationError as error:
        raise _Unusable("the reply was not a report", call.stop_reason) from error
    return report.model_copy(update={name: getattr(report, name)[:MOST_ITEMS] for name in LISTS})


def _constraints(brief: Brief, dataset: Dataset, measures: list[Field], question: str) -> Constraints:
    part = brief.digest.partition
    types = dataset.database.column_types(TABLE)
    # Among so many numbers any count would match one, so only the rows that an item names can support it.
    general = KnownFigures(
        [question, part.label, *dataset.schema], given=[brief.preamble, *brief.digest.anomalies]
    )
    general.add_frame(pl.DataFrame([c for c in brief.shown if not c.dtype.is_numeric()]), with_numbers=False)
    quoted = pl.Series(re.findall("“([^“”]*)”", brief.preamble), dtype=pl.String)
    general.add_frame(quoted.to_frame(), with_numbers=False)

    def unsupported(text: str, item: RowSelection | None) -> list[str]:
        # A part of a name, such as the e2scrub of e2scrub_all, is no figure.
        found = [one for one in general.unsupported(text) if not _is_name_in(one, brief)]
        if found and item:
            own = KnownFigures(condition.value for condition in item.conditions)
            own.add_frame(
                brief.shown.filter(pl.col(ROW).cast(pl.String).is_in(list(map(str, item.rows)))).drop(ROW)
            )
            found = [figure for figure in own.unsupported(text) if figure in found]
        return found

    def count(items: list[RowSelection]) -> list[int]:
        counts = ", ".join(f"count(*) FILTER ({item.where(dataset.schema, types)})" for item in items)
        return list(dataset.database.query(f"SELECT {counts} FROM {NUMBERED} WHERE {part.where}").row(0))

    return Constraints(
        list(dataset.schema), [m.name for m in measures], brief.shown[ROW].to_list(), count, unsupported
    )


def _is_name_in(figure: str, brief: Brief) -> bool:
    return bool(re.match(r"[a-z_]+-?\d", figure)) and figure in brief.text.lower()
