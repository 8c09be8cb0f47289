"""Decide whether the data that is given again is what a saved result was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import ROW, TABLE, literal, quote
from rlm_frames.reading.dataset import Dataset, with_filters, with_tables
from rlm_frames.reading.exclusion import without
from rlm_frames.reading.filters import are_applied
from rlm_frames.reading.table import Table
from rlm_frames.results.origin.by_figures import match_by_figures
from rlm_frames.results.origin.fingerprints import Fingerprint, fingerprint
from rlm_frames.results.origin.identity import Origin, TableOrigin, file_digests
from rlm_frames.results.origin.match import Match, OtherData
from rlm_frames.results.origin.numbering import (
    ASSIGNED,
    TEMPLATE_ID,
    labels_fit,
    templates_hold,
    unchanged_columns,
)
from rlm_frames.results.origin.saved_queries import check_queries
from rlm_frames.results.run import Run

_OTHER_ROWS = "it does not have the same rows, in the same order and types"


def recognise(dataset: Dataset, origin: Origin, run: Run, exclude: Sequence[str]) -> tuple[Dataset, Match]:
    """Return the data as the run saw it, with its filters and file names, or raise OtherData."""
    if origin.format_1_fingerprint:
        return _from_format_1(dataset, origin, run, exclude)
    if [table.name for table in dataset.members] != [table.name for table in origin.tables]:
        raise OtherData("its tables have other names")
    dataset = _renamed(dataset, {table.name: [file.name for file in table.files] for table in origin.tables})
    dataset = with_filters(dataset, origin.filters)
    fingerprints = {table.name: fingerprint(dataset.database, table) for table in dataset.members}
    pairs = zip(origin.tables, dataset.members, strict=True)
    changed = [
        (saved, table) for saved, table in pairs if saved.fingerprint != fingerprints[table.name].whole
    ]
    if not changed:
        return dataset, Match()
    has_other_filters = not are_applied(origin.filters, dataset.members[0])
    if has_other_filters or dataset.options.get("sheet") != origin.options.get("sheet"):
        raise OtherData("it has other filters, or is another sheet")
    for saved, table in changed:
        if not saved.files or not table.snapshots:
            raise OtherData(_OTHER_ROWS)
        if file_digests(table) != saved.files:
            raise OtherData(f"{table.source} does not have the same bytes")
    return dataset, _match_same_bytes(changed, fingerprints, _visible(dataset, exclude), run)


def _match_same_bytes(
    changed: Sequence[tuple[TableOrigin, Table]],
    fingerprints: Mapping[str, Fingerprint],
    dataset: Dataset,
    run: Run,
) -> Match:
    notes, unconfirmed, tables = [], set[str](), dataset.database.tables
    for saved, table in changed:
        is_as_long = saved.rows == table.height
        size = (
            "other columns, types or values"
            if is_as_long
            else f"{counted(table.height, 'row')} rather than {saved.rows:,}"
        )
        notes.append(
            f"{table.source} has the same bytes as when this result was made, but is now read differently,"
            f" with {size}. The saved figures are from the earlier reading."
        )
        same = unchanged_columns(saved, fingerprints[table.name], dataset.database)
        doubted = {ROW, *(table.schema.keys() & ASSIGNED if table.kind == "log" else ())}
        doubted -= same if ROW in same else set()
        if TEMPLATE_ID in doubted and templates_hold(
            run, check_queries(run, dataset.database, ["first_row"])
        ):
            doubted.remove(TEMPLATE_ID)
        for labels in run.labels if ROW in doubted else ():
            if tables[labels.source] == tables[table.name] and not labels_fit(labels, run, dataset.database):
                doubted.add(labels.table)
        unconfirmed |= doubted
    return Match(tuple(notes), frozenset(unconfirmed))


def _from_format_1(
    dataset: Dataset, origin: Origin, run: Run, exclude: Sequence[str]
) -> tuple[Dataset, Match]:
    renamed = _renamed(dataset, {dataset.members[0].name: [run.source]})
    for candidate in (dataset, renamed):
        if candidate.database.lasting_fingerprint == origin.format_1_fingerprint:
            return candidate, Match()
    # No reader stands between a frame and its rows.
    if run.source == "the frame" or not any(table.snapshots for table in dataset.members) or dataset.filters:
        raise OtherData(_OTHER_ROWS)
    return renamed, match_by_figures(run, _visible(renamed, exclude, masks=False))


def _visible(dataset: Dataset, exclude: Sequence[str], masks: bool = True) -> Dataset:
    try:
        return without(dataset, exclude, masks=masks)[0]
    except UsageError as error:
        raise OtherData(str(error).partition(". There are")[0].rstrip(".")) from error


def _renamed(dataset: Dataset, names: Mapping[str, Sequence[str]]) -> Dataset:
    """Give files the names that they had, since saved queries may select rows by them."""
    database, tables = dataset.database, []
    for table in dataset.members:
        before = names.get(table.name, ())
        column = "source" if table.kind in ("log", "text") else table.source_column
        pairs = list(zip(table.snapshots, before, strict=False))
        if len(before) == len(table.snapshots) and any(one.file.name != name for one, name in pairs):
            table = replace(
                table, snapshots=tuple(replace(s, file=replace(s.file, name=n)) for s, n in pairs)
            )
            if column:
                cases = " ".join(f"WHEN {literal(one.file.name)} THEN {literal(name)}" for one, name in pairs)
                rows = database.tables[table.name]
                query = (
                    f"SELECT * REPLACE (CASE {quote(column)} {cases} END AS {quote(column)}) FROM ({rows})"
                )
                aliases = (name for name in (table.name, TABLE) if database.tables[name] == rows)
                database = database.showing(dict.fromkeys(aliases, query))
        tables.append(table)
    return dataset if tuple(tables) == dataset.members else with_tables(dataset, tables, database)
