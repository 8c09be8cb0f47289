"""Cut the rows into partitions, so that each row is in exactly one."""

import math
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any

import polars as pl

from rlm_frames.base.errors import QueryError, UsageError, first_line
from rlm_frames.base.formatting import clipped, listed
from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, literal, quote
from rlm_frames.engine.text_search import searching
from rlm_frames.reading.dataset import Dataset, require_columns
from rlm_frames.survey.partitions import boundaries
from rlm_frames.survey.partitions.date_ranges import date_ranges
from rlm_frames.survey.partitions.specs import (
    ByChars,
    ByColumn,
    ByLines,
    ByPattern,
    ByRows,
    BySearch,
    ByTime,
    PartitionSpec,
)
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study

MOST_PARTITIONS = 100_000
_FEWEST_FOR_DATES, _LOG_OVERLAP = 40, 20


@dataclass(frozen=True)
class Partition:
    """`start` and `end` are its first and last time, line or row. `context` selects the overlap."""

    key: Any
    label: str
    rows: int
    start: Any
    end: Any
    where: str
    context: str | None = None
    is_wanted: bool = True


@dataclass(frozen=True)
class Partitioning:
    """`key` is the SQL that gives each row the key of its partition."""

    description: str
    key: str
    parts: tuple[Partition, ...]

    @property
    def wanted(self) -> list[int]:
        """The numbers, from 1, of the partitions that analysts read unless others are chosen."""
        return [number for number, part in enumerate(self.parts, 1) if part.is_wanted]

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {name: [getattr(p, name) for p in self.parts] for name in ("label", "rows", "start", "end")}
        )


def require_partition_spec(spec: object) -> None:
    if not isinstance(spec, PartitionSpec) and spec != "auto":
        raise UsageError(
            f"partition takes 'auto', rlm.by_rows, by_time or another of the by_ functions, not {spec!r}."
        )


def partition(study: Study, spec: PartitionSpec | str) -> Partitioning:
    dataset = study.dataset
    match spec:
        case ByRows(size):
            return _by_rows(dataset, size)
        case ByLines(size, overlap):
            return _by_lines(dataset, size, overlap)
        case ByTime():
            return _by_time(dataset, study.roles.times, spec)
        case ByColumn(name):
            return _by_column(dataset, name)
        case ByChars(size):
            return _by_cuts(dataset, boundaries.at_size(dataset, size), f"runs of up to {size:,} characters")
        case ByPattern(pattern):
            starts = boundaries.at_pattern(dataset, pattern)
            return _by_cuts(dataset, starts, f"runs that start at {pattern}", boundaries.text_of(dataset))
        case BySearch():
            return _by_search(dataset, spec)
    if dataset.kind == "text":
        return _by_cuts(dataset, boundaries.at_headings(dataset), "runs of files and sections", "section")
    height = dataset.height
    axis = study.profile.axis
    if height >= _FEWEST_FOR_DATES and axis and (ranges := date_ranges(study.runner, axis, height)):
        return _by_ranges(dataset, axis.field, ranges)
    # The rows of a slice keep their numbers, which are then far apart.
    if dataset.database.query(f"SELECT max({ROW}) FROM {NUMBERED}").item() != height:
        return _by_cuts(dataset, boundaries.at_even_counts(dataset, "true"), "runs of rows")
    size = _round_up(max(height / boundaries.USUAL_PARTITIONS, boundaries.SHORTEST_RUN))
    if dataset.kind == "log" and study.rows["source"].n_unique() <= boundaries.USUAL_PARTITIONS:
        return _by_lines(dataset, size, _LOG_OVERLAP)
    return _by_rows(dataset, size)


def _round_up(size: float) -> int:
    step = 10 ** int(math.log10(size)) // 2
    return int(math.ceil(size / step) * step)


def _groups(dataset: Dataset, key: str, position: str, order: str = "1") -> list[tuple[Any, ...]]:
    groups = dataset.database.query(
        f"SELECT {key}, count(*), min({position}), max({position})\n"
        f"FROM {NUMBERED} GROUP BY 1 ORDER BY {order} LIMIT {MOST_PARTITIONS + 1}"
    )
    if groups.height > MOST_PARTITIONS:
        raise UsageError(f"That makes more than {MOST_PARTITIONS:,} partitions. Choose larger ones.")
    return groups.rows()


def _by_rows(dataset: Dataset, size: int) -> Partitioning:
    if dataset.members[0].filtered_out and dataset.height <= size * boundaries.MOST_CUTS:
        # Filtered rows keep their numbers, so the numbers have gaps.
        is_start = f"(row_number() OVER (ORDER BY {ROW}) - 1) % {size} = 0"
        starts = dataset.database.query(f"SELECT {ROW} FROM {NUMBERED} QUALIFY {is_start} ORDER BY 1")
        return _by_cuts(dataset, starts[ROW].to_list(), f"runs of {size:,} rows")
    key = f"({ROW} - 1) // {size}"
    parts = (
        Partition(number, f"Rows {start:,} to {end:,}", rows, start, end, f"{ROW} BETWEEN {start} AND {end}")
        for number, rows, start, end in _groups(dataset, key, ROW)
    )
    return Partitioning(f"runs of {size:,} rows", key, tuple(parts))


def _by_lines(dataset: Dataset, size: int, overlap: int) -> Partitioning:
    line, source = ("line", "source") if dataset.kind in ("log", "text") else (ROW, "''")
    key = f"({line} - 1) // {size} || ':' || {source}"
    groups = _groups(dataset, key, line, order=f"min({ROW})")
    has_files = len({group[0].partition(":")[2] for group in groups}) > 1
    parts = []
    for name, rows, start, end in groups:
        file = name.partition(":")[2]
        lines = f"{source} = {literal(file)} AND {line} BETWEEN" if has_files else f"{line} BETWEEN"
        label = f"{f'{file}, lines' if has_files else 'Lines'} {start:,} to {end:,}"
        context = f"{lines} {start - overlap} AND {start - 1}" if overlap and start > 1 else None
        parts.append(Partition(name, label, rows, start, end, f"{lines} {start} AND {end}", context))
    return Partitioning(f"windows of {size:,} lines", key, tuple(parts))


def _by_time(dataset: Dataset, all_times: list[Field], spec: ByTime) -> Partitioning:
    times = [time for time in all_times if spec.column in (None, time.name)]
    if not times:
        names = listed([time.name for time in all_times])
        wanted = f"{spec.column!r} is no column of times" if spec.column else "There is no column of times"
        raise UsageError(f"{wanted}. {f'Choose from {names}' if names else 'Use rlm.by_rows'}.")
    time = times[0]
    key = spec.period.start_of(
        time.sql, dataset.database.query(f"SELECT min({time.sql}) FROM {NUMBERED}").item() or datetime.min
    )
    parts = (
        _dated(time, start and spec.period.label(start), start, *rest)
        for start, *rest in _groups(dataset, key, time.sql)
    )
    return Partitioning(f"{time.name} by {spec.period}", key, tuple(parts))


def _by_ranges(dataset: Dataset, time: Field, ranges: list[tuple[datetime, str]]) -> Partitioning:
    cases = "".join(
        f" WHEN {time.sql} < {literal(start)} THEN {i}" for i, (start, _) in enumerate(ranges[1:])
    )
    key = f"CASE{cases} WHEN {time.sql} IS NOT NULL THEN {len(ranges) - 1} END"
    parts = (
        _dated(time, None if i is None else ranges[i][1], i, *rest)
        for i, *rest in _groups(dataset, key, time.sql)
    )
    return Partitioning(f"ranges of {time.name}", key, tuple(parts))


def _dated(time: Field, label: str | None, key: Any, *group: Any) -> Partition:
    rows, start, end = group
    where = f"{time.sql} IS NULL"
    if label:
        # Times outside Python's years come back as its first or last.
        low = "'-infinity'" if start.year == MINYEAR else literal(start)
        high = "'infinity'" if end.year == MAXYEAR else literal(end)
        where = f"{time.sql} BETWEEN {low} AND {high}"
    return Partition(key, label or f"No {time.name}", rows, start, end, where)


def _by_column(dataset: Dataset, name: str) -> Partitioning:
    require_columns(dataset, name)
    key = f"{quote(name)}::VARCHAR"
    parts = (
        Partition(
            value,
            f"No {name}" if value is None else clipped(value, 200),
            *rest,
            f"{key} IS NOT DISTINCT FROM {literal(value)}",
        )  # type: ignore[call-arg]
        for value, *rest in _groups(dataset, key, ROW, order=f"min({quote(name)})")
    )
    return Partitioning(f"values of {name}", key, tuple(parts))


def _by_cuts(dataset: Dataset, starts: list[int], description: str, title: str = "NULL") -> Partitioning:
    key, in_files = boundaries.key_of_cuts(starts), dataset.kind in ("log", "text")
    groups = _groups(dataset, key, ROW)
    ends = ", ".join(str(row) for group in groups for row in group[2:])
    place = "source, line" if in_files else f"'', {ROW}"
    found = dataset.database.query(
        f"SELECT {ROW}, {place}, {title} FROM {NUMBERED} WHERE {ROW} IN ({ends})"
    ).rows()
    places, noun = {row: rest for row, *rest in found}, "line" if in_files else "row"
    has_files = len({file for file, *_ in places.values()}) > 1

    def label(start: int, end: int) -> str:
        (file, first, heading), (last_file, last, _) = places[start], places[end]
        if file != last_file:
            return f"{file}, line {first:,}, to {last_file}, line {last:,}"
        said = f"{noun}s {first:,} to {last:,}"
        if heading:
            said = f"{noun} {first:,}: {clipped(heading.strip(), 80)}"
        return f"{file}, {said}" if has_files else said[0].upper() + said[1:]

    parts = (
        Partition(start, label(start, end), rows, start, end, f"{ROW} BETWEEN {start} AND {end}")
        for _, rows, start, end in groups
    )
    return Partitioning(description, key, tuple(parts))


def _by_search(dataset: Dataset, spec: BySearch) -> Partitioning:
    found = searching(TABLE, dataset.database.column_types(TABLE), dataset.kind, spec.query, spec.mode).where
    try:
        return _by_condition(dataset, found, f"the rows that hold {spec.query}")
    except QueryError as error:
        raise UsageError(f"Cannot search for {spec.query!r}: {first_line(error)}") from error


def by_condition(study: Study, found: str, description: str) -> Partitioning:
    """Cut the rows that meet a condition into runs. The rest are a partition that analysts do not read."""
    return _by_condition(study.dataset, found, description)


def _by_condition(dataset: Dataset, found: str, description: str) -> Partitioning:
    if not (starts := boundaries.at_even_counts(dataset, found)):
        raise UsageError(f"There are none of {description}. Try other words, or another partitioning.")
    key = f"CASE WHEN {found} THEN {boundaries.key_of_cuts(starts)} END"
    parts = (
        Partition(start, f"Found in rows {start:,} to {end:,}", rows, start, end, f"{key} = {start}")
        if is_found
        else Partition(None, "Not found by the search", rows, start, end, f"{key} IS NULL", is_wanted=False)
        for is_found, rows, start, end in _groups(dataset, key, ROW)
    )
    return Partitioning(f"{description}, and the rest", key, tuple(parts))
