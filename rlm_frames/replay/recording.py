"""Complete the steps of a run with what a replay needs to know of its data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rlm_frames.engine import guard
from rlm_frames.engine.sql import mentions
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.evidence.steps import Step
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.filters import condition_for_a_script
from rlm_frames.reading.rejects import rejects_name
from rlm_frames.replay.templates import TEMPLATE_VIEW, LogTemplates
from rlm_frames.supervisor.synthesis import Narrative

READ, SURVEY, SUBMIT = "read", "survey", "submit"


def all_steps(
    dataset: Dataset,
    hides_columns: bool,
    ledger: Mapping[str, Evidence],
    earlier: Sequence[Step],
    performed: Sequence[Step],
) -> tuple[Step, ...]:
    """Evidence that no step made is the survey's. `earlier` are those of a run that this one follows on."""
    earlier = [step for step in earlier if step.operation not in (READ, SUBMIT)]
    made = {name for step in (*earlier, *performed) for name in step.evidence}
    surveyed = tuple(name for name in ledger if name not in made)
    templates = LogTemplates(dataset.database)

    def with_templates(step: Step) -> Step:
        noted = templates.named_by((ledger[name] for name in step.evidence), str(step.arguments))
        return replace(step, arguments={**step.arguments, "templates": noted}) if noted else step

    own = [*([Step(SURVEY, {}, surveyed)] if surveyed else []), *performed]
    return (read_step(dataset, hides_columns, ledger), *earlier, *map(with_templates, own))


def submit_step(narrative: Narrative | None) -> list[Step]:
    has_value = narrative and narrative.value is not None
    return [Step(SUBMIT, {"value": narrative.written_value}, ())] if narrative and has_value else []


def read_step(dataset: Dataset, hides_columns: bool, ledger: Mapping[str, Evidence]) -> Step:
    """Note the tables as the run saw them, so that a script can be written without the data."""
    database = dataset.database
    tables = {
        table.name: {
            "columns": database.column_types(table.name),
            "condition": condition_for_a_script(table, database),
        }
        for table in dataset.members
    }
    named = {view[0].lower() for one in ledger.values() for view in TEMPLATE_VIEW.finditer(one.query)}
    arguments = {"tables": tables, "zone": database.store.zone, "hides_columns": hides_columns}
    if _is_read(rejects := rejects_name(dataset), dataset, ledger):
        arguments["rejects"] = rejects
    return Step(READ, arguments | {"views": database.views_on_demand(named)}, ())


def _is_read(table: str, dataset: Dataset, ledger: Mapping[str, Evidence]) -> bool:
    """A column or a value of that name is not the table."""
    queries = [
        query
        for query in (one.query for one in ledger.values())
        if mentions(query, table) and len(query) <= guard.MAX_QUERY_CHARS
    ]
    with dataset.database.store.cursor() as cursor:
        return any(table in guard.table_names(guard.parse(cursor, query)) for query in queries)
