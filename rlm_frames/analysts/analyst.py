"""One analyst: ask for a report, validate it, and ask once for a repair."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import anthropic
import polars as pl
from pydantic import ValidationError

from rlm_frames.analysts.briefs import Brief
from rlm_frames.analysts.checks import LISTS, MOST_ITEMS, Facts, problems, without
from rlm_frames.analysts.report import Report, Selecting
from rlm_frames.claude.calls import Call
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.models import json_output
from rlm_frames.claude.prompting import as_json, prompt
from rlm_frames.core.errors import BudgetError, ModelError, QueryError
from rlm_frames.core.sql import NUMBERED, ROW, TABLE
from rlm_frames.core.support import Support
from rlm_frames.survey.study import Study

_MAX_TOKENS = 6_000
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
    return anthropic.transform_schema(Report)


def _request(model: str, messages: list[dict[str, Any]]) -> Request:
    return {
        "model": model,
        "max_tokens": _MAX_TOKENS,
        "system": prompt("analysts", "report"),
        "messages": messages,
        "output_config": json_output(model, _report_schema()),
    }


def report_on(brief: Brief, study: Study, gateway: Gateway, question: str) -> Outcome:
    facts = _facts(brief, study, question)
    messages: list[dict[str, Any]] = [{"role": "user", "content": brief.text}]
    best = Outcome(brief)
    for purpose in ("report", "repair"):
        try:
            call = gateway.send(
                f"{purpose}: {brief.digest.partition.label}",
                _request(gateway.settings.analyst, messages),
                keep=_is_report,
            )
            report = _parsed(call)
            faults = problems(report, facts)
        except _Unusable as error:
            best = best if best.report else Outcome(brief, failure=str(error))
            messages = [{"role": "user", "content": f"{brief.text}\n{error.advice}"}]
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
        messages = [
            *messages,
            {"role": "assistant", "content": call.blocks},
            {"role": "user", "content": repair},
        ]
    return best


class _Unusable(Exception):
    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason)
        self.advice = advice


def _is_report(call: Call) -> bool:
    try:
        return bool(_parsed(call))
    except _Unusable:
        return False


def _parsed(call: Call) -> Report:
    advice = _ASK_AGAIN.get(call.stop_reason or "", "Reply with the JSON of the report and nothing else.")
    if call.stop_reason != "end_turn":
        raise _Unusable(f"the reply ended with {call.stop_reason}", advice)
    try:
        report = Report.model_validate_json(call.text)
    except ValidationError as error:
        raise _Unusable("the reply was not a report", advice) from error
    return report.model_copy(update={name: getattr(report, name)[:MOST_ITEMS] for name in LISTS})


def _facts(brief: Brief, study: Study, question: str) -> Facts:
    dataset, part = study.dataset, brief.digest.partition
    types = dataset.database.column_types(TABLE)
    # Among so many numbers any count would find its match, so only the rows that an item names lend theirs.
    general = Support([question, part.label, *dataset.schema])
    general.add_frame(pl.DataFrame([c for c in brief.shown if not c.dtype.is_numeric()]), with_numbers=False)

    def unsupported(text: str, item: Selecting | None) -> list[str]:
        found = general.unsupported(text)
        if found and item:
            own = Support(condition.value for condition in item.conditions)
            own.add_frame(
                brief.shown.filter(pl.col(ROW).cast(pl.String).is_in(list(map(str, item.rows)))).drop(ROW)
            )
            found = [figure for figure in own.unsupported(text) if figure in found]
        return found

    def count(items: list[Selecting]) -> list[int]:
        counts = ", ".join(f"count(*) FILTER ({item.where(dataset.schema, types)})" for item in items)
        return list(dataset.database.query(f"SELECT {counts} FROM {NUMBERED} WHERE {part.where}").row(0))

    return Facts(
        list(dataset.schema), [m.name for m in study.measures], brief.shown[ROW].to_list(), count, unsupported
    )
