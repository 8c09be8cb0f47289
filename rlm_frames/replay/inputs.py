"""The tables that a run read, and whether new data can stand in for them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.engine import guard
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE, numbered
from rlm_frames.replay.recording import READ
from rlm_frames.replay.templates import TEMPLATE_VIEW
from rlm_frames.results.run import Run

# Queries mean the same on any type of one kind.
_KINDS = {
    "numbers": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL.*",
    "times": r"DATE|TIMESTAMP.*",
    "text": r"VARCHAR|ENUM.*",
}
# Format 1 names the first table of a dict only in this note.
_FIRST_TABLE = re.compile(r"The survey covers the first table, (.+), which SQL also knows as data\.")


def read_arguments(run: Run) -> Mapping[str, Any]:
    """Return the arguments of the run's read step. For a result without steps, only tables are known."""
    if step := next((step for step in run.steps if step.operation == READ), None):
        return step.arguments
    first = next((found[1] for note in run.reading if (found := _FIRST_TABLE.fullmatch(note))), TABLE)
    own = {TABLE, first.lower(), *(labels.table for labels in run.labels)}
    named = {
        name.removesuffix(numbered("")) for name in _tables_named(one.query for one in run.evidence.values())
    }
    others = sorted(name for name in named - own if not TEMPLATE_VIEW.fullmatch(name))
    return {"tables": {name: {} for name in (first, *others)}}


def _tables_named(queries: Iterable[str]) -> set[str]:
    named = set()
    with duckdb.connect() as connection:
        for tree in (guard.parse(connection, query) for query in queries):
            made = {
                entry["key"].lower()
                for node in guard.descendants(tree)
                for entry in guard.common_tables(node)
            }
            named |= guard.table_names(tree) - made
    return named


def in_old_order(data: Any, old: Run) -> Any:
    """The first table of a dict is `data` in queries, so it must be the same one as before."""
    first = next(iter(read_arguments(old)["tables"]))
    return {first: data[first], **data} if isinstance(data, Mapping) and first in data else data


def require_portable(filters: Sequence[Mapping[str, Any]]) -> None:
    if any(one["kind"] == "rows" for one in filters):
        raise UsageError(
            "A filter of this result held a secret or an excluded value, so it was not saved. Filter the new"
            " data with rlm.read(...).where(...), and pass that."
        )
    for condition in (one.get("condition", "") for one in filters):
        if "template_id" in condition.lower() or TEMPLATE_VIEW.search(condition):
            raise UsageError(
                f"The filter {condition!r} names a template by its id, and each log numbers its own."
                " Filter the new log with rlm.read(...).where(...), and pass that."
            )


def require_tables(old: Run, database: Database) -> None:
    wanted, known = list(read_arguments(old)["tables"]), {name.lower(): name for name in database.tables}
    if absent := [name for name in wanted if name.lower() not in known]:
        raise UsageError(f"The new data has no table {absent[0]!r}. Give a dict of {listed(wanted, 30)}.")
    if (rejects := read_arguments(old).get("rejects")) in known:
        raise UsageError(f"Queries know what was left out while reading as {rejects}. Rename that new table.")
    if not database.is_first(known[wanted[0].lower()]):
        raise UsageError(f"Queries know the first table as {TABLE}, so read {wanted[0]!r} first, as before.")


class ChangedColumns:
    """The columns that the new data lacks, or holds as another kind of value."""

    def __init__(self, old: Run, database: Database) -> None:
        self._database, self._changes = database, list[tuple[set[str], str, str]]()
        for position, (table, read) in enumerate(read_arguments(old)["tables"].items()):
            aliases = {table, *[TABLE] * (position == 0)}
            views = {
                *aliases,
                *map(numbered, aliases),
                *(one.table for one in old.labels if one.source in aliases),
            }
            types = {name.lower(): kind for name, kind in database.column_types(table).items()}
            for name, kind in read.get("columns", {}).items():
                if change := _change(name, kind, types.get(name.lower())):
                    self._changes.append(({view.lower() for view in views}, name.lower(), change))

    def require_unused_by(self, query: str) -> None:
        """DuckDB would compare numbers as text, or take an alias for a missing column, without a word."""
        if not self._changes:
            return
        with self._database.store.cursor() as cursor:
            tree = guard.parse(cursor, query)
        columns = {
            name.lower() for node in guard.descendants(tree) for name in node.get("column_names") or ()
        }
        for views, column, change in self._changes:
            if column in columns and views & guard.table_names(tree):
                raise UsageError(change)


def _change(name: str, old: str, new: str | None) -> str | None:
    if new is None:
        return f"the new data has no column {name!r}"
    before, after = (
        next((k for k, pattern in _KINDS.items() if re.fullmatch(pattern, t)), t) for t in (old, new)
    )
    return None if before == after else f"the column {name!r} held {before}, and now holds {after}"
