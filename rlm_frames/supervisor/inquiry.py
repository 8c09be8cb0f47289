"""Run one supervisor, and the supervisors to which it delegates slices of the data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import clipped
from rlm_frames.claude.prompting import as_json, tagged
from rlm_frames.engine.guard import enclosed
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, numbered, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import BASES, Basis, Evidence, Ledger
from rlm_frames.evidence.steps import Step
from rlm_frames.operations.context import Context
from rlm_frames.operations.registry import operations
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.operations.rows.row_selection import Allowance
from rlm_frames.reading.dataset import only_rows
from rlm_frames.supervisor.briefing import Earlier, given_text, opening, shown_together
from rlm_frames.supervisor.loop import Ending, Supervisor
from rlm_frames.supervisor.toolbox import Assignment, Toolbox
from rlm_frames.supervisor.tools import AskAnalysts, Delegate, Slice
from rlm_frames.survey.all_tables import TableSurvey
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey, survey

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

MOST_SLICES, _MOST_HANDED_BACK = 5, 8


def inquire(
    assignment: Assignment,
    study: Study,
    surveyed: Survey,
    gateway: Gateway,
    allowance: Allowance,
    labels: Sequence[Labels] = (),
    earlier: Sequence[Earlier] = (),
    basis: Basis = "exact",
    others: Sequence[TableSurvey] = (),
) -> tuple[Ending, Toolbox]:
    given = given_text(study, [assignment.question, assignment.context or ""])
    timeout, model = gateway.settings.query_timeout, (RowJob.through(gateway), allowance)
    context = Context(study.dataset, study.ledger, given, timeout, gateway.cache, basis, model=model)
    context.known_roles[TABLE] = study.roles
    for known in labels:
        context.add(known)
    first = opening(
        study, surveyed, assignment.question, assignment.context, assignment.output, labels, earlier, others
    )
    with Toolbox(assignment, context, study, surveyed, gateway, _delegate) as toolbox:
        if assignment.starts_with_analysts:
            first += "\n" + tagged(
                "analysts",
                toolbox.ask_analysts(AskAnalysts.model_validate({"question": assignment.question})),
            )
        return Supervisor(toolbox, first).run(), toolbox


def _delegate(parent: Toolbox, use: Delegate) -> str:
    if not 0 < len(use.slices) <= MOST_SLICES:
        raise UsageError(f"Give from 1 to {MOST_SLICES} slices.")
    assert parent.context.model
    context, allowance = parent.context, parent.context.model[1]
    chosen = [context.select(f"SELECT {ROW} {context.rows_of(TABLE, one.where)}") for one in use.slices]
    if empty := [one.where for one, rows in zip(use.slices, chosen, strict=True) if rows.frame.is_empty()]:
        raise UsageError(f"No row meets {empty[0]}.")
    # A fixed share each, so that what one slice may label does not depend on which ran first.
    shares = [Allowance(allowance.dollars / len(chosen), allowance.calls / len(chosen)) for _ in chosen]

    def analyse(position: int) -> tuple[Ending, Toolbox]:
        one, rows = use.slices[position], chosen[position]
        study = Study(only_rows(context.dataset, rows.frame[ROW]), one.question, Ledger())
        assignment = replace(
            parent.assignment,
            question=one.question,
            output=None,
            depth=parent.assignment.depth + 1,
            starts_with_analysts=False,
        )
        known = [labels for labels in context.labels.values() if labels.estimates is None]
        basis = context.basis_of(rows)
        return inquire(
            assignment, study, survey(study, "auto"), parent.gateway, shares[position], known, (), basis
        )

    endings = parent.gateway.in_parallel(analyse, range(len(chosen)))
    allowance.dollars, allowance.calls = sum(s.dollars for s in shares), sum(s.calls for s in shares)
    return "\n".join(
        _handed_back(parent, one, *ended) for one, ended in zip(use.slices, endings, strict=True)
    )


def _handed_back(parent: Toolbox, one: Slice, ending: Ending, child: Toolbox) -> str:
    """Add a slice's evidence, labels and steps to its parent's, and write what the slice found."""
    ledger, own = parent.context.ledger, child.context.ledger
    name = f"d{1 + max((int(m[1]) for known in ledger if (m := re.match(r'd([0-9]+)', known))), default=0)}"
    made = [labels for table, labels in child.context.labels.items() if table not in parent.context.labels]
    for labels in made:
        wheres = (one.where * parent.context.database.is_first(labels.source), labels.chosen)
        chosen = " AND ".join(f"({where})" for where in wheres if where.strip())
        parent.context.add(replace(labels, table=f"{name}_{labels.table}", chosen=chosen))
    parent.team.absorb(child.team, clipped(one.where, 80))
    parent.remarks += child.remarks
    if trouble := ending.failure or ending.limit:
        parent.remarks.append(
            f"The analysis of the rows where {clipped(one.where, 200)} was cut short: {trouble}."
        )
    said = ending.narrative.statements if ending.narrative else []
    cited = [known for statement in said for known in statement.evidence] or [k for k in own if k[0] != "s"]
    adopted = []
    for evidence in (own[known] for known in dict.fromkeys([next(iter(own)), *cited])):
        adopted.append(_adopted(evidence, name, one.where, parent.context, made, child.context.basis))
        ledger[adopted[-1].id] = adopted[-1]
    parent.context.steps += _label_steps(child.context.steps, name, one.where, parent.context)
    parent.context.steps.append(Step("delegate", one.model_dump(), tuple(e.id for e in adopted)))
    lines = [as_json([statement.text, *(name + known for known in statement.evidence)]) for statement in said]
    return "\n".join(
        [
            tagged("slice", as_json(one.where), *(lines or ["It gave no answer."])),
            *shown_together(adopted[:_MOST_HANDED_BACK]),
            *(f"It made the table {name}_{labels.table}." for labels in made),
        ]
    )


def _label_steps(steps: Sequence[Step], name: str, where: str, parent: Context) -> Iterator[Step]:
    """Write a slice's steps that made tables of labels, so that a rerun can make them on the whole data."""
    for step in steps:
        if (kind := operations().get(step.operation)) and kind.needs_model:
            given = step.arguments
            wheres = (where * parent.database.is_first(given["table"]), given["where"])
            both = " AND ".join(f"({one}\n)" for one in wheres if one.strip())
            prefix = f"{name}_{given.get('table_prefix', '')}"
            yield Step(step.operation, {**given, "where": both, "table_prefix": prefix}, ())


def _adopted(
    evidence: Evidence, name: str, where: str, parent: Context, made: list[Labels], basis: Basis
) -> Evidence:
    """Rewrite the queries, so that on the whole data they give what they gave on the slice."""

    def on_the_slice(query: str) -> str:
        views = {NUMBERED: parent.rows_of(TABLE, where)}
        is_first = parent.database.is_first
        for table in filter(is_first, parent.database.tables):
            views.setdefault(numbered(table), f"FROM {NUMBERED}")
            views[table] = f"SELECT * EXCLUDE ({ROW}) FROM {NUMBERED}"
        beside = [
            table
            for table, labels in parent.labels.items()
            if labels.estimates is None and is_first(labels.source)
        ]
        own = re.escape(parent.dataset.members[0].name.lower())
        for table in (*re.findall(rf"\b(?:{own}_)?template_[0-9]+\b", query.lower()), *beside):
            views[table] = f"FROM {quote(table)} WHERE {ROW} IN (SELECT {ROW} FROM {NUMBERED})"
        views |= {labels.table: f"FROM {name}_{labels.table}" for labels in made}
        used = (
            f"{quote(v)} AS ({sql})"
            for v, sql in views.items()
            if v == NUMBERED or v.lower() in query.lower()
        )
        return f"WITH {', '.join(used)}\nFROM {enclosed(query)}"

    return replace(
        evidence,
        id=name + evidence.id,
        title=f"{evidence.title}, in a slice",
        query=on_the_slice(evidence.query),
        rows_query=evidence.rows_query and on_the_slice(evidence.rows_query),
        basis=max(evidence.basis, basis, key=BASES.index),
    )
