"""What the supervisor is told: the opening account of the data, and each piece of evidence."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlm_frames.analysts.team import Round
from rlm_frames.base.formatting import clipped
from rlm_frames.claude.prompting import as_json, as_text, fitting, prompt, row_lines, tagged
from rlm_frames.engine.sql import TABLE, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import SHOWN_ROWS, Evidence, Statement
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.rejects import rejects_name
from rlm_frames.reading.table import REJECTS
from rlm_frames.supervisor.values import Output
from rlm_frames.survey.all_tables import TableSurvey
from rlm_frames.survey.partitions.partitioning import Partitioning
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey
from rlm_frames.wording.sentences import sentence_of

_RESULT_CHARS, _RESULTS_CHARS = 8_000, 20_000
_SURVEY_CHARS, _SCHEMA_CHARS, _LIST_CHARS, _MOST_COLUMNS, _MOST_VALUES = 1_000, 16_000, 3_000, 40, 6
_MOST_EARLIER, _MOST_TABLES, _MOST_GATHERED = 3, 30, 20


@dataclass(frozen=True)
class Earlier:
    """A question that was asked before this one, and what was said to it."""

    question: str
    said: tuple[Statement, ...]


def system_prompt(has_repl: bool) -> str:
    return "\n".join(
        prompt("supervisor", name) for name in ("system", "sql", "writing", *["repl"] * has_repl)
    )


def given_text(study: Study, asked: Sequence[str]) -> list[str]:
    """Return the text whose figures need no evidence."""
    names = (
        name for table in study.dataset.database.tables for name in study.dataset.database.column_types(table)
    )
    return [*asked, study.dataset.name, *study.dataset.database.tables, *names]


def partition_list(partitioning: Partitioning) -> list[str]:
    return fitting((as_json([i, p.label, p.rows]) for i, p in enumerate(partitioning.parts, 1)), _LIST_CHARS)


def opening(
    study: Study,
    survey: Survey,
    question: str,
    context: str | None,
    output: Output | None = None,
    labels: Sequence[Labels] = (),
    earlier: Sequence[Earlier] = (),
    others: Sequence[TableSurvey] = (),
) -> str:
    dataset, earlier = study.dataset, earlier[-_MOST_EARLIER:]
    statements = [survey.overview, *map(sentence_of, survey.facts)]
    surveyed = dict.fromkeys(name for statement in statements for name in statement.evidence)
    others = others or [TableSurvey(table) for table in dataset.members[1:]]
    elsewhere = dict.fromkeys(n for one in others[:_MOST_TABLES] for s in _said_of(one) for n in s.evidence)
    before = dict.fromkeys(
        n for one in reversed(earlier) for s in one.said for n in s.evidence if n not in surveyed | elsewhere
    )
    made = (as_json(one.description) for one in labels)
    totals = [name for one in labels if (name := one.total_in(study.ledger))]
    sections = [
        tagged("question", as_text(question)) if question else "",
        tagged("meaning_of_columns", as_text(context)) if context else "",
        tagged("output", as_text(output.schema)) if output else "",
        tagged(f'columns table="{TABLE}" kind="{dataset.kind}"', *_columns(study, survey)),
        *(_other_table(study, one) for one in others[:_MOST_TABLES]),
        _more_tables(others[_MOST_TABLES:]),
        tagged(
            "how_it_was_read", *fitting((as_json(clipped(note, 500)) for note in dataset.notes), _LIST_CHARS)
        ),
        _rejects(dataset),
        tagged(
            f'partitions count="{len(survey.partitioning.parts)}"',
            as_json(["number", "label", "rows"]),
            *partition_list(survey.partitioning),
        ),
        tagged("survey", *map(_cited, statements)),
        *(shown(study.ledger[name], _SURVEY_CHARS) for name in surveyed),
        *(
            shown(study.ledger[name], min(_SURVEY_CHARS, _SCHEMA_CHARS // len(elsewhere)))
            for name in elsewhere
        ),
        *(
            tagged("earlier_question", as_json(one.question), *fitting(map(_cited, one.said), _LIST_CHARS))
            for one in earlier
        ),
        tagged("tables_made_earlier", *fitting(made, _LIST_CHARS)),
        *shown_together(
            [study.ledger[name] for name in dict.fromkeys([*totals, *itertools.islice(before, 10)])]
        ),
    ]
    return "\n".join(filter(None, sections))


def _rejects(dataset: Dataset) -> str:
    rejects = dataset.rejects
    if rejects.is_empty():
        return ""
    reasons = rejects.group_by("reason").len().sort("len", "reason", descending=[True, False])
    return tagged(
        f'rejects table="{rejects_name(dataset)}" rows="{rejects.height}"',
        f"SQL can read this table ({', '.join(REJECTS)}) of the lines and cells that were left out while"
        " reading. It covers the whole input, whatever was filtered. Its rows by reason:",
        *fitting((as_json([clipped(reason, 200), count]) for reason, count in reasons.rows()), _SURVEY_CHARS),
    )


def _cited(statement: Statement) -> str:
    return as_json([clipped(statement.text, 1_500), *statement.evidence])


def _example(value: object) -> str | None:
    return None if value is None else clipped(str(value), 80)


def _columns(study: Study, survey: Survey) -> list[str]:
    types = study.dataset.database.column_types(TABLE)
    common = survey.frequencies.partition_by("column", as_dict=True)
    ranges = {row["column"]: row for row in survey.distributions.iter_rows(named=True)}

    def described(name: str) -> str:
        about: dict[str, object] = {"name": name, "type": types[name]}
        if name in ranges:
            about["range"] = [
                end and float(f"{end:.9g}") for end in (ranges[name]["min"], ranges[name]["max"])
            ]
        elif (name,) in common:
            about["commonest"] = list(map(_example, common[(name,)]["value"].head(_MOST_VALUES)))
            about |= {"has_more": True} if common[(name,)].height > _MOST_VALUES else {}
        else:
            about["examples"] = list(map(_example, study.rows[name].drop_nulls().head(2)))
        return as_json(about | ({"has_nulls": True} if study.rows[name].has_nulls() else {}))

    asked_first = sorted(types, key=lambda name: not study.is_asked_about([name]))
    return _with_the_rest(
        fitting(map(described, asked_first if len(types) > _MOST_COLUMNS else types), _SCHEMA_CHARS),
        len(types),
        TABLE,
    )


def _with_the_rest(lines: list[str], columns: int, table: str) -> list[str]:
    more = (
        f"{columns - len(lines)} more columns: SELECT column_name FROM (DESCRIBE {quote(table)}) lists them."
    )
    return [*lines, as_text(more)] if columns > len(lines) else lines


def _said_of(surveyed: TableSurvey) -> list[Statement]:
    return [*filter(None, [surveyed.overview]), *(finding.statement for finding in surveyed.findings)]


def _more_tables(others: Sequence[TableSurvey]) -> str:
    lines = fitting(
        (as_json([one.table.name, one.table.kind, one.table.height]) for one in others), _LIST_CHARS
    )
    return tagged(f'more_tables count="{len(others)}"', *lines) if others else ""


def _other_table(study: Study, surveyed: TableSurvey) -> str:
    """Describe a further table, and say which columns are keys, since a join on any other repeats rows."""
    database, table = study.dataset.database, surveyed.table.name
    types = database.column_types(table)
    names = list(types)[:_MOST_COLUMNS]
    keys = "".join(f", count(DISTINCT {quote(name)}) = count(*)" for name in names)
    rows, *are_unique = database.query(f"SELECT count(*){keys} FROM {quote(table)}").row(0)
    first = database.query(f"FROM {quote(table)} LIMIT 2")
    described = (
        as_json(
            {
                "name": name,
                "type": types[name],
                "examples": list(map(_example, first[name])),
                "is_unique": is_unique,
            }
        )
        for name, is_unique in zip(names, are_unique, strict=True)
    )
    lines = _with_the_rest(
        fitting(described, _SCHEMA_CHARS // min(len(study.dataset.other_tables), _MOST_TABLES)),
        len(types),
        table,
    )
    about = as_json({"table": table, "kind": surveyed.table.kind, "rows": rows})
    return tagged("other_table", about, *lines, *map(_cited, _said_of(surveyed)))


def shown_together(evidence: Sequence[Evidence]) -> list[str]:
    return [shown(one, min(_RESULT_CHARS, _RESULTS_CHARS // len(evidence))) for one in evidence]


def analysts_round(found: Round, lost: Mapping[int, str]) -> str:
    """Write what analysts brought: what the tests of their themes found, and then the evidence."""
    remarks = [*found.remarks, f"No report came from these partitions: {as_json(lost)}" if lost else ""]
    tested = {fact.evidence.id for fact in found.facts}
    return "\n".join(
        filter(
            None,
            [
                tagged("found_in_themes", *(_cited(sentence_of(fact)) for fact in found.facts)),
                *(shown(one, _LIST_CHARS // 2) for one in found.evidence if one.id in tested),
                *shown_together([one for one in found.evidence if one.id not in tested]),
                *map(as_text, remarks),
            ],
        )
    )


def gathered(evidence: Sequence[Evidence]) -> str:
    """Write what an earlier conversation found, in little room."""
    latest = evidence[-_MOST_GATHERED:]
    return "\n".join(
        [
            "You began this work in a conversation that grew too long. Keep results small, and submit soon."
            " This is the start of the evidence that you gathered, which you can cite:",
            *(shown(one, _LIST_CHARS * 2 // len(latest)) for one in latest),
        ]
    )


def shown_whole(evidence: Evidence) -> str:
    """Write evidence with whole cells and fewer rows, as suits the lines of a document."""
    return shown(evidence, 2 * _RESULT_CHARS, _RESULT_CHARS)


def shown(evidence: Evidence, most_chars: int = _RESULT_CHARS, cell_chars: int = 0) -> str:
    """Write evidence with numbered rows, saying where it was cut."""
    frame = evidence.frame[:SHOWN_ROWS, :_MOST_COLUMNS]
    cell_chars = cell_chars or min(max(most_chars // max(frame.height * frame.width, 1) * 2, 160), 3_000)
    header, *rows = fitting(row_lines(frame, cell_chars), most_chars)
    lines = [
        as_json(evidence.title),
        clipped(header, most_chars),
        *(f"{i} {clipped(row, 2 * most_chars)}" for i, row in enumerate(rows)),
    ]
    if len(rows) < evidence.frame.height or frame.width < evidence.frame.width:
        total = f"{'over ' * evidence.is_cut}{evidence.frame.height}"
        lines.append(
            f"Cut: {len(rows)} of {total} rows and {frame.width} of {evidence.frame.width} columns are shown."
        )
    lines += [f"Whoever reads a figure from this is told: {as_json(one)}" for one in evidence.caveats]
    if evidence.typed:
        lines.append(
            f"Not computed from the data, so no support for a figure: {as_json(sorted(evidence.typed))}"
        )
    return tagged(f'evidence id="{evidence.id}" basis="{evidence.basis}"', *lines)
