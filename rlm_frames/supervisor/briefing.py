"""What the supervisor is told: the opening account of the data, and each piece of evidence."""

from __future__ import annotations

from rlm_frames.claude.prompting import as_json, as_text, fitting, row_lines, tagged
from rlm_frames.core.evidence import SHOWN_ROWS, Evidence
from rlm_frames.core.figures import clipped
from rlm_frames.core.secrets import is_secret_column
from rlm_frames.core.sql import TABLE
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

_RESULT_CHARS = 8_000
_SURVEY_CHARS, _SCHEMA_CHARS, _LIST_CHARS, _MOST_COLUMNS, _MOST_VALUES = 1_000, 16_000, 3_000, 40, 6


def opening(study: Study, survey: Survey, question: str, context: str | None) -> str:
    dataset, parts = study.dataset, survey.partitioning.parts
    partitions = fitting(
        (as_json([i, part.label, part.rows]) for i, part in enumerate(parts, 1)), _LIST_CHARS
    )
    others = (as_json({name: dataset.database.column_types(name)}) for name in dataset.other_tables)
    statements = [survey.overview, *(finding.statement for finding in survey.findings)]
    sections = [
        tagged("question", as_text(question)),
        tagged("meaning_of_columns", as_text(context)) if context else "",
        tagged(f'columns table="{TABLE}" kind="{dataset.kind}"', *_columns(study, survey)),
        tagged("other_tables", *fitting(others, _SCHEMA_CHARS)),
        tagged("how_it_was_read", *fitting(map(as_json, dataset.notes), _LIST_CHARS)),
        tagged(f'partitions count="{len(parts)}"', as_json(["number", "label", "rows"]), *partitions),
        tagged("survey", *(as_json([statement.text, *statement.evidence]) for statement in statements)),
        *(shown(evidence, _SURVEY_CHARS) for evidence in study.ledger.values()),
    ]
    return "\n".join(filter(None, sections))


def _columns(study: Study, survey: Survey) -> list[str]:
    types = study.dataset.database.column_types(TABLE)
    common = survey.frequencies.group_by("column").head(_MOST_VALUES).partition_by("column", as_dict=True)
    ranges = {row["column"]: row for row in survey.distributions.iter_rows(named=True)}

    def described(name: str) -> str:
        about: dict[str, object] = {"name": name, "type": types[name]}
        if name in ranges:
            about["range"] = [ranges[name][end] for end in ("min", "max")]
        elif not is_secret_column(name):
            values = common[(name,)]["value"] if (name,) in common else study.rows[name].drop_nulls().head(2)
            about["commonest" if (name,) in common else "examples"] = [
                v if v is None else clipped(str(v), 80) for v in values
            ]
        return as_json(about)

    asked_first = sorted(types, key=lambda name: not study.is_asked_about([name]))
    lines = fitting(map(described, asked_first if len(types) > _MOST_COLUMNS else types), _SCHEMA_CHARS)
    more = len(types) - len(lines)
    return (
        [*lines, f"{more} more columns: SELECT column_name FROM (DESCRIBE {TABLE}) lists them."]
        if more
        else lines
    )


def shown(evidence: Evidence, most_chars: int = _RESULT_CHARS) -> str:
    """Write evidence with numbered rows, saying where it was cut."""
    frame = evidence.frame[:SHOWN_ROWS, :_MOST_COLUMNS]
    cell_chars = min(max(most_chars // max(frame.height * frame.width, 1) * 2, 160), 3_000)
    header, *rows = fitting(row_lines(frame, cell_chars), most_chars)
    lines = [
        as_json(evidence.title),
        header,
        *(f"{i} {clipped(row, 2 * most_chars)}" for i, row in enumerate(rows)),
    ]
    if len(rows) < evidence.frame.height or frame.width < evidence.frame.width:
        total = f"{'over ' * evidence.is_cut}{evidence.frame.height}"
        lines.append(
            f"Cut: {len(rows)} of {total} rows and {frame.width} of {evidence.frame.width} columns are shown."
        )
    if evidence.typed:
        lines.append(
            f"Not computed from the data, so no support for a figure: {as_json(sorted(evidence.typed))}"
        )
    return tagged(f'evidence id="{evidence.id}" basis="{evidence.basis}"', *lines)
