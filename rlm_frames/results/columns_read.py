"""Tell which of a Dataset's tables and columns the queries of some evidence read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rlm_frames.base.errors import QueryError
from rlm_frames.engine import guard
from rlm_frames.engine.sql import TABLE, mentions, numbered
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.reading.dataset import Dataset, table_named
from rlm_frames.reading.table import Table

Column = tuple[str, str]
"""The name of a table, and of one of its columns."""


@dataclass(frozen=True)
class Read:
    """The tables that some queries read, and the columns that they name or return."""

    tables: frozenset[str]
    columns: frozenset[Column]


@dataclass(frozen=True)
class ColumnsRead:
    """Looks up evidence by id. Where a query leaves it open whose column it names, each table's counts."""

    dataset: Dataset
    ledger: Mapping[str, Evidence]
    labels: Sequence[Labels] = ()

    def by(self, ids: Iterable[str]) -> Read:
        each = [self._by_one(self.ledger[name]) for name in dict.fromkeys(ids)]
        return Read(
            frozenset(table for one in each for table in one.tables),
            frozenset(column for one in each for column in one.columns),
        )

    def _by_one(self, evidence: Evidence) -> Read:
        try:
            with self.dataset.database.store.cursor() as cursor:
                tree = guard.parse(cursor, evidence.query)
        except QueryError:
            # A query of this package's own can be longer than the guard allows.
            return _columns_in(self.dataset.members, evidence.query)
        nodes, named = list(guard.descendants(tree)), guard.table_names(tree)
        made = {entry["key"].lower() for node in nodes for entry in guard.common_tables(node)}
        labels = [one for one in self.labels if one.table.lower() in named]
        tables = [table for table in self.dataset.members if any(_shows(table, name) for name in named)]
        tables += [table_named(self.dataset, one.source) for one in labels]
        if not tables or (named - made) & {TABLE, numbered(TABLE)}:
            tables.append(self.dataset.members[0])
        names = [name for node in nodes for key in _NAMING_KEYS for name in node.get(key) or ()]
        if any(map(_takes_every_column, nodes)):
            names += [name for table in tables for name in table.schema]
        # A count of labels depends on the condition that chose the rows to label.
        return _columns_in(tables, "\n".join(one.chosen for one in labels), [*names, *evidence.frame.columns])


_NAMING_KEYS = ("column_names", "using_columns")


def _shows(table: Table, view: str) -> bool:
    own = table.name.lower()
    return own != TABLE and (view in (own, numbered(own)) or view.startswith(f"{own}_template_"))


def _takes_every_column(node: guard.Node) -> bool:
    """COLUMNS(...) and SUMMARIZE compute from columns that they do not name."""
    return node.get("type") == "SHOW_REF" or (node.get("class") == "STAR" and bool(node.get("columns")))


def _columns_in(tables: Sequence[Table], sql: str, names: Iterable[str] = ()) -> Read:
    wanted = {name.lower() for name in names}
    columns = (
        (table.name, name)
        for table in tables
        for name in table.schema
        if name.lower() in wanted or (sql and mentions(sql, name))
    )
    return Read(frozenset(table.name for table in tables), frozenset(columns))
