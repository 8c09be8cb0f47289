"""Records from any kind of log, as rows: times, levels, events, templates and typed fields."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from rlm_frames.core.figures import counted
from rlm_frames.core.sql import distinct_names
from rlm_frames.reading.job import LINE, OWN, Job, Rows
from rlm_frames.reading.logs.clock import OFFSET, WALL, Calendar, Clock
from rlm_frames.reading.logs.events import EXCEPTION_FIELDS, STARTS_EVENT, with_events, with_exceptions
from rlm_frames.reading.logs.levels import normal_levels
from rlm_frames.reading.logs.shapes import Shapes, rough_shapes
from rlm_frames.reading.logs.templates import templates_of
from rlm_frames.reading.spool import Spool, in_parallel
from rlm_frames.reading.tables.settling import apply_casts, settle_types
from rlm_frames.reading.times import Parsed
from rlm_frames.reading.zones import in_zone, unclear_zone_note, zone_for

END_LINE = f"{OWN}end_line"
COLUMNS = ("timestamp", "level", "message", "template", "template_id", "source", "line", "end_line")
EVENT_ID = "event_id"


@dataclass(frozen=True)
class LogFile:
    """The records of one file, waiting for what must be settled over all files."""

    source: str
    spool: Spool
    field_spool: Spool
    """The same batches' further fields, apart because settling their types reads them twice."""
    clock: Clock
    height: int
    events: int
    fields: Sequence[str]
    """Those that hold a value somewhere."""
    shapes: Sequence[Shapes]
    """One for each batch of the spool."""


def log_file(
    source: str, records: Iterable[pl.DataFrame], time_format: str | None, modified: float, job: Job
) -> LogFile:
    """Take batches of LINE, END_LINE, time, level, message and further fields, all but the lines as text."""
    clock = Clock(source, time_format, modified, job)
    batches: Iterator[pl.DataFrame] = (batch for batch in with_events(records) if batch.height)
    first = list(itertools.islice(batches, 1))
    batches = itertools.chain(first, batches)
    if first and clock.needs_order(first[0]["time"]):
        held = Spool(job.workspace)
        for batch in batches:
            held.append(batch)
        clock.settle_order(batch["time"] for batch in held)
        batches = held.drain()

    def enrich(batch: pl.DataFrame) -> tuple[pl.DataFrame, Shapes]:
        batch = clock.read(
            with_exceptions(batch.with_columns(normal_levels(batch["level"], batch["message"])))
        )
        unused = (c.name for c in batch if c.null_count() == batch.height and _is_field(c.name))
        return batch.drop(unused), rough_shapes(batch["message"])

    spool, field_spool, height, events = Spool(job.workspace), Spool(job.workspace), 0, 0
    fields, shapes = dict[str, None](), list[Shapes]()
    for batch, batch_shapes in in_parallel(enrich, batches):
        own = list(filter(_is_field, batch.columns))
        spool.append(batch.drop(own))
        field_spool.append(batch[[LINE, *own]])
        height, events = height + batch.height, events + int(batch[STARTS_EVENT].sum())
        fields |= dict.fromkeys(own)
        shapes.append(batch_shapes)
    return LogFile(source, spool, field_spool, clock, height, events, list(fields), shapes)


def _is_field(name: str) -> bool:
    return name in EXCEPTION_FIELDS or not (name.startswith(OWN) or name in (LINE, "level", "message"))


def log_rows(logs: Sequence[LogFile], job: Job) -> Rows:
    """Unite the files as one log."""
    templates = templates_of([shapes for log in logs for shapes in log.shapes])
    zone = _zone(logs, job)
    calendars = _calendars(logs)
    height, events = sum(log.height for log in logs), sum(log.events for log in logs)
    has_events = events < height
    if has_events:
        job.note(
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

    def batches() -> Iterator[tuple[str, pl.DataFrame]]:
        return ((log.source, fields_of(batch)) for log in logs for batch in log.field_spool)

    casts = settle_types(names, batches, {log.source: "," for log in logs}, job, is_log=True)

    def numbered() -> Iterator[tuple[LogFile, pl.DataFrame, pl.DataFrame]]:
        before, replay = 0, {lacks: Calendar(lacks) for lacks in calendars}
        for log in logs:
            for batch, more in zip(log.spool.drain(), log.field_spool.drain(), strict=True):
                batch = batch.hstack(more.drop(LINE))
                if lacks := log.clock.lacks:
                    batch = batch.with_columns(
                        calendars[lacks].dated(batch[WALL], replay[lacks].passed(batch[WALL]))
                    )
                event = pl.col(STARTS_EVENT).cast(pl.Int64).cum_sum() + before
                before += int(batch[STARTS_EVENT].sum())
                yield log, batch.with_columns(event.alias(STARTS_EVENT)), next(templates)

    def finish(item: tuple[LogFile, pl.DataFrame, pl.DataFrame]) -> pl.DataFrame:
        log, batch, found = item
        return batch.select(
            in_zone(Parsed(batch[WALL], batch[OFFSET], frozenset()), zone).alias("timestamp"),
            "level",
            "message",
            *found.select("template", "template_id"),
            pl.lit(log.source).alias("source"),
            pl.col(LINE).alias("line"),
            pl.col(END_LINE).alias("end_line"),
            *apply_casts(log.source, fields_of(batch), casts, job),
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
    return Rows(pl.Schema(schema), in_parallel(finish, numbered()), "log")


def _zone(logs: Sequence[LogFile], job: Job) -> str | None:
    zone = job.options.zone or zone_for({offset for log in logs for offset in log.clock.offsets})
    for log in logs:
        if note := unclear_zone_note(log.source, log.clock.traits, bool(zone), job.options.zone):
            job.note(note, log.source)
    for log in logs if zone else ():
        is_stated = log.clock.offsets or any(trait.startswith("zone ") for trait in log.clock.traits)
        said = "shown in" if is_stated else "state no zone and are taken to be in"
        job.note(f"times {said} {zone}; zone= overrides that.", log.source)
    return zone


def _calendars(logs: Sequence[LogFile]) -> dict[str, Calendar]:
    calendars = {}
    for lacks in ("year", "date"):
        if lacking := [log for log in logs if log.clock.lacks == lacks]:
            calendars[lacks] = Calendar(lacks)
            for batch in (batch for log in lacking for batch in log.spool):
                calendars[lacks].passed(batch[WALL])
            calendars[lacks].settle([log.clock for log in lacking])
    return calendars
