"""Build a log's table from its parsed records: times, levels, events, templates and typed fields."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.logs.clock import OFFSET, TIMESTAMP, WALL, Calendar, Clock
from rlm_frames.reading.logs.events import EXCEPTION_FIELDS, STARTS_EVENT, with_events, with_exceptions
from rlm_frames.reading.logs.levels import normal_levels
from rlm_frames.reading.logs.shapes import Shapes, rough_shapes
from rlm_frames.reading.logs.templates import templates_of
from rlm_frames.reading.spool import Spool, in_parallel
from rlm_frames.reading.state import LINE, OWN, Part, ReadState, Rows
from rlm_frames.reading.tables.type_inference import Untyped, apply_casts, infer_types
from rlm_frames.reading.times import Parsed
from rlm_frames.reading.zones import in_zone, unclear_zone_note, zone_for

END_LINE, _SHAPE = f"{OWN}end_line", f"{OWN}shape"
COLUMNS = ("timestamp", "level", "message", "template", "template_id", "source", "line", "end_line")
EVENT_ID = "event_id"


@dataclass(frozen=True)
class LogFile:
    """The parsed records of a file or a byte range, before their types and templates are inferred."""

    source: str
    spool: Spool
    field_spool: Spool
    """The same batches' further fields, apart because settling their types reads them twice."""
    clock: Clock
    height: int
    events: int
    fields: Sequence[str]
    """Those that hold a value somewhere."""
    shapes: Sequence[pl.DataFrame]
    """The counts of shapes in each batch of the spool, whose rows each have the position of theirs."""


def log_file(
    source: str, records: Iterable[pl.DataFrame], time_format: str | None, modified: float, state: ReadState
) -> LogFile:
    """Take batches of LINE, END_LINE, time, level, message and further fields, all but the lines as text."""
    clock = Clock(source, time_format, modified, state)
    batches: Iterator[pl.DataFrame] = (batch for batch in with_events(records) if batch.height)
    first = list(itertools.islice(batches, 1))
    batches = itertools.chain(first, batches)
    if first and clock.needs_order(first[0]["time"]):
        held = Spool(state.workspace)
        for batch in batches:
            held.append(batch)
        clock.infer_order(batch["time"] for batch in held)
        batches = held.drain()

    def enrich(batch: pl.DataFrame) -> tuple[pl.DataFrame, Shapes]:
        batch = clock.read(
            with_exceptions(batch.with_columns(normal_levels(batch["level"], batch["message"])))
        )
        unused = (c.name for c in batch if c.null_count() == batch.height and _is_field(c.name))
        return batch.drop(unused), rough_shapes(batch["message"])

    spool, field_spool, height, events = Spool(state.workspace), Spool(state.workspace), 0, 0
    fields, shapes = dict[str, None](), list[pl.DataFrame]()
    for batch, batch_shapes in in_parallel(enrich, batches):
        own = list(filter(_is_field, batch.columns))
        spool.append(batch.drop(own).with_columns(batch_shapes.positions.alias(_SHAPE)))
        field_spool.append(batch[[LINE, *own]])
        height, events = height + batch.height, events + int(batch[STARTS_EVENT].sum())
        fields |= dict.fromkeys(own)
        shapes.append(batch_shapes.counts)
    return LogFile(source, spool, field_spool, clock, height, events, list(fields), shapes)


def _is_field(name: str) -> bool:
    return name in EXCEPTION_FIELDS or not (name.startswith(OWN) or name in (LINE, "level", "message"))


def log_rows(logs: Sequence[LogFile], state: ReadState) -> Rows:
    """Unite the files as one log."""
    templates = templates_of([shapes for log in logs for shapes in log.shapes])
    zone = _zone(logs, state)
    calendars = _calendars(logs, state)
    height, events = sum(log.height for log in logs), sum(log.events for log in logs)
    has_events = events < height
    if has_events:
        state.note(
            f"{height:,} rows make {counted(events, 'event')}: the rows of one trace share an {EVENT_ID}, and"
            " frequencies and findings count events."
        )
    fields = sorted(
        dict.fromkeys(f for log in logs for f in log.fields), key=lambda name: name in EXCEPTION_FIELDS
    )
    names = distinct_names((EXCEPTION_FIELDS.get(name, name) for name in fields), [LINE, *COLUMNS, EVENT_ID])
    renames = dict(zip(fields, names, strict=True))

    def fields_of(batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([batch[LINE], *(c.alias(renames[c.name]) for c in batch if c.name in renames)])

    def untyped(spool: Spool) -> Iterator[pl.DataFrame]:
        return map(fields_of, spool)

    fields_by_log = [Untyped(log.source, ",", partial(untyped, log.field_spool)) for log in logs]
    casts, _ = infer_types(names, fields_by_log, state, is_log=True)

    def finished(log: LogFile, start: _Start, state: ReadState) -> Iterator[pl.DataFrame]:
        return in_parallel(lambda item: finish(log, *item, state), _continued(log, start))

    def finish(log: LogFile, batch: pl.DataFrame, found: pl.DataFrame, state: ReadState) -> pl.DataFrame:
        return batch.select(
            in_zone(Parsed(batch[WALL], batch[OFFSET], frozenset()), zone).alias("timestamp"),
            "level",
            "message",
            *(found[name].gather(batch[_SHAPE]) for name in ("template", "template_id")),
            pl.lit(log.source).alias("source"),
            pl.col(LINE).alias("line"),
            pl.col(END_LINE).alias("end_line"),
            *apply_casts(log.source, fields_of(batch), casts, state),
            *([pl.col(STARTS_EVENT).alias(EVENT_ID)] if has_events else []),
        )

    types = (
        pl.Datetime("us", zone),
        pl.String,
        pl.String,
        pl.String,
        pl.Int64,
        pl.String,
        pl.Int64,
        pl.Int64,
    )
    schema: dict[str, Any] = dict(zip(COLUMNS, types, strict=True)) | casts.schema
    schema |= {EVENT_ID: pl.Int64} if has_events else {}
    parts, before = [], 0
    for log, calendar in zip(logs, calendars, strict=True):
        start = _Start(before, calendar, list(itertools.islice(templates, len(log.shapes))))
        parts.append(Part(partial(finished, replace(log, shapes=()), start), log.height))
        before += log.events
    return Rows(pl.Schema(schema), parts, "log")


@dataclass(frozen=True)
class _Start:
    """The event count and calendar at the start of a file or a byte range, and its batches' templates."""

    events: int
    calendar: Calendar | None
    templates: Sequence[pl.DataFrame]


def _continued(log: LogFile, start: _Start) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    before, calendar = start.events, copy.deepcopy(start.calendar)
    for batch, more, found in zip(log.spool.drain(), log.field_spool.drain(), start.templates, strict=True):
        batch = batch.hstack(more.drop(LINE))
        if calendar:
            batch = batch.with_columns(calendar.dated(batch[WALL]))
        event = pl.col(STARTS_EVENT).cast(pl.Int64).cum_sum() + before
        before += int(batch[STARTS_EVENT].sum())
        yield batch.with_columns(event.alias(STARTS_EVENT)), found


def _zone(logs: Sequence[LogFile], state: ReadState) -> str | None:
    zone = state.options.zone or zone_for({offset for log in logs for offset in log.clock.offsets})
    for log in logs:
        if note := unclear_zone_note(log.source, log.clock.traits, bool(zone), state.options.zone):
            state.note(note, log.source)
    for log in logs if zone else ():
        is_stated = log.clock.offsets or any(trait.startswith("zone ") for trait in log.clock.traits)
        how = "shown in" if is_stated else "state no zone and are taken to be in"
        said = f"times {how} {zone}; zone= overrides that."
        if is_stated or state.options.zone:
            state.note(said, log.source)
        else:
            state.doubt("guess", said, log.source, TIMESTAMP)
    return zone


def _calendars(logs: Sequence[LogFile], state: ReadState) -> list[Calendar | None]:
    """Return for each log whose times lack a year or a date the calendar as it stands at its start."""
    at_start: dict[int, Calendar] = {}
    for lacks in ("year", "date"):
        if lacking := {i: log for i, log in enumerate(logs) if log.clock.lacks == lacks}:
            calendar = Calendar(lacks)
            for i, log in lacking.items():
                at_start[i] = copy.deepcopy(calendar)
                for batch in log.spool:
                    calendar.passed(batch[WALL])
            calendar.infer_start([log.clock for log in lacking.values()], state)
            for i in lacking:
                at_start[i].start = calendar.start
    return [at_start.get(i) for i in range(len(logs))]
