"""Give each column of text the type that all of its values show, over every file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from typing import Literal

import polars as pl

from rlm_frames.core.errors import ReadError
from rlm_frames.core.figures import counted
from rlm_frames.core.sql import distinct_names
from rlm_frames.reading.job import LINE, Job, Rows, require_width
from rlm_frames.reading.options import ReadOptions
from rlm_frames.reading.spool import Spool, in_parallel
from rlm_frames.reading.tables import clocks, dates, numbers
from rlm_frames.reading.tables.casts import MISSING, MISSING_TEXT, Cast, Clues, Tally
from rlm_frames.reading.times import TIME, Parsed, in_zone

Family = Literal["number", "date", "clock", "boolean", "text"]
_BOOLEAN = "^(?i:true|false)$"
_SAMPLE = 40
_FEW_BAD = 0.05


@dataclass(frozen=True)
class TextTable:
    """One file's rows under their column names, with LINE, still as text."""

    source: str
    names: Sequence[str]
    batches: Callable[[bool], Iterator[pl.DataFrame]]
    """Reads the rows; for the last time, if given True."""
    separator: str = ","

    @classmethod
    def of_spool(cls, source: str, spool: Spool, keys: Mapping[str, str]) -> TextTable:
        """Show the spool's columns, not all of which are in every batch, under the keys that they hold."""
        names = dict(zip(keys, distinct_names(keys.values(), [LINE]), strict=True))
        return cls(
            source,
            list(names.values()),
            lambda drain: (
                batch.rename(names, strict=False) for batch in (spool.drain() if drain else spool)
            ),
        )


def typed_rows(tables: Sequence[TextTable], job: Job) -> Rows:
    """Unite the tables by column name, and type the columns."""
    spelled: dict[str, str] = {}
    for table in tables:
        for name in table.names:
            spelled.setdefault(name.lower(), name)
    names = list(spelled.values())
    require_width(tables[0].source, len(names))

    def batches(drain: bool = False) -> Iterator[tuple[str, pl.DataFrame]]:
        for table in tables:
            renames = {name: spelled[name.lower()] for name in table.names if spelled[name.lower()] != name}
            yield from ((table.source, b.rename(renames)) for b in table.batches(drain) if b.height)

    casts = settle_types(names, lambda: (batch for _, batch in batches()), job, separator=tables[0].separator)
    schema = {name: cast.dtype for name, cast in casts.items()}
    pairs = clocks.clock_of_each_date({n: t for n, t in schema.items() if n not in job.options.types})
    for day, clock in pairs.items():
        schema[day] = pl.Datetime("us", job.options.zone)
        job.note(f"holds the time of day from {clock} as well.", day)
    source_column = distinct_names(["source"], names)[0] if len(tables) > 1 else None

    def convert(item: tuple[str, pl.DataFrame]) -> pl.DataFrame:
        source, batch = item
        typed = apply_casts(source, batch, casts, job)
        for day, clock in pairs.items():
            wall = typed.select(
                pl.lit(typed[day]).dt.combine(pl.lit(typed[clock].fill_null(time())))
            ).to_series()
            typed = typed.with_columns(in_zone(Parsed.naive(wall), job.options.zone).alias(day))
        return typed.with_columns(pl.lit(source).alias(source_column)) if source_column else typed

    schema |= {source_column: pl.String()} if source_column else {}
    return Rows(pl.Schema(schema), in_parallel(convert, batches(drain=True)), source_column=source_column)


def settle_types(
    names: Sequence[str],
    batches: Callable[[], Iterator[pl.DataFrame]],
    job: Job,
    *,
    separator: str = ",",
    is_log: bool = False,
) -> dict[str, Cast]:
    """Choose each column's family from a sample of every batch, and its type from all of its values."""
    options = job.options
    families = _families(names, batches(), options)
    if is_log:
        # A log has its time already, and a field of doubtful dates should not stop it being read.
        families = {
            n: f if f in ("number", "boolean") or n in options.types else "text" for n, f in families.items()
        }
    tallies: dict[str, Tally] = {name: Counter() for name in names}

    def count(batch: pl.DataFrame) -> list[tuple[str, Tally]]:
        return [
            (c.name, _tally(c.drop_nulls(), families[c.name], options)) for c in batch if c.name in families
        ]

    for counted_batch in in_parallel(count, batches()):
        for name, counts in counted_batch:
            tallies[name].update(counts)
    marks = {numbers.decimal_shown(tallies[n]) for n in names if families[n] == "number"} - {None}
    orders = {dates.order_shown(tallies[n]) for n in names if families[n] == "date"} - {None}
    clues = Clues(
        options,
        separator,
        marks.pop() if len(marks) == 1 else None,
        orders.pop() if len(orders) == 1 else None,
    )
    casts = {name: _settle(name, families[name], tallies[name], clues, job) for name in names}
    for name, cast in casts.items():
        for note in cast.notes:
            job.note(note, name)
    return casts


def apply_casts(source: str, batch: pl.DataFrame, casts: dict[str, Cast], job: Job) -> pl.DataFrame:
    """Return the batch's columns typed, listing each cell that could not be read."""
    columns = []
    given = {column.name: column for column in batch}
    for name, cast in casts.items():
        text = given.get(name)
        if text is None or text.null_count() == batch.height:
            columns.append(pl.repeat(None, batch.height, dtype=cast.dtype, eager=True).alias(name))
            continue
        if cast.dtype != pl.String and job.options.keep_spaces:
            text = text.str.strip_chars()
        if job.options.missing is not None:
            text = text.set(_is_missing(text, job.options), None)
        values = cast.convert(text)
        if cast.dtype != pl.String and values.null_count() > text.null_count():
            bad = pl.DataFrame({LINE: batch[LINE], "text": text}).filter(values.is_null()).drop_nulls()
            kind = (
                "date" if cast.dtype.is_temporal() else "number" if cast.dtype.is_numeric() else "truth value"
            )
            reason = f"not a {kind}, so {name} is null in this row"
            job.reject(source, bad.filter(~_is_missing(bad["text"], job.options)), reason)
        columns.append(values.alias(name))
    return pl.DataFrame(columns)


def _is_missing(values: pl.Series, options: ReadOptions) -> pl.Series:
    return values.str.contains(MISSING) if options.missing is None else values.is_in(list(options.missing))


def _families(
    names: Sequence[str], batches: Iterator[pl.DataFrame], options: ReadOptions
) -> dict[str, Family]:
    wanted, sampled_names, sampled = set(names), [], []
    for batch in batches:
        for column in batch:
            if column.name in wanted:
                values = column.drop_nulls()
                picked = values.gather_every(len(values) // _SAMPLE + 1).to_list()
                sampled += picked
                sampled_names += [column.name] * len(picked)
    sample = pl.DataFrame({"name": sampled_names, "text": sampled}, {"name": pl.String, "text": pl.String})
    sample = sample.with_columns(pl.col("text").str.strip_chars().str.head(100))
    patterns = {"number": numbers.NUMBER, "date": TIME, "clock": clocks.CLOCK, "boolean": _BOOLEAN}
    patterns |= {"epoch": dates.EPOCH, "serial": dates.SERIAL}
    shares = (
        sample.filter(~_is_missing(sample["text"], options))
        .select("name", **{kind: pl.col("text").str.contains(pattern) for kind, pattern in patterns.items()})
        .group_by("name")
        .mean()
    )
    found = {share["name"]: _family(share) for share in shares.iter_rows(named=True)}
    # A column of which the sample shows only missing values is tried as numbers.
    return {name: options.types.get(name) or found.get(name, "number") for name in names}


def _family(share: dict[str, float]) -> Family:
    is_named_as_time = dates.TIME_NAME.search(str(share["name"]))
    if share["number"] > 0.99:
        is_day_number = (
            share["serial"] == 1 and "date" in str(share["name"]).lower().replace("_", " ").split()
        )
        return (
            "date"
            if is_day_number or (is_named_as_time and share["date"] + share["epoch"] == 1)
            else "number"
        )
    if share["clock"] > 0.99 and (share["date"] < 1 or clocks.CLOCK_NAME.search(str(share["name"]))):
        return "clock"
    if share["date"] > 0.1 and share["date"] + share["serial"] > max(0.5, share["number"]):
        return "date"
    others: tuple[Family, ...] = ("number", "clock", "boolean")
    return next((family for family in others if share[family] > 0.5), "text")


def _tally(values: pl.Series, family: Family, options: ReadOptions) -> Tally:
    if family == "text":
        words = values.is_in(MISSING_TEXT)
        if not words.any():
            return Counter()
        # Among codes such as EU and APAC, NA is North America or Namibia.
        codes = values.filter(~words).str.contains("^[A-Z]{2,5}$")
        return Counter(values.filter(words).unique().to_list()) + Counter(
            codes=int(codes.sum()), words=len(codes)
        )
    values = values.str.strip_chars() if options.keep_spaces else values
    is_missing = _is_missing(values, options)
    present = values.filter(~is_missing)
    counts = Counter(values=len(present), missing=len(values) - len(present))
    if present.is_empty():
        return counts
    if family == "number":
        counts.update(numbers.tally(present))
    elif family == "date":
        counts.update(dates.tally(present, options))
    else:
        counts["readable"] = int(present.str.contains(clocks.CLOCK if family == "clock" else _BOOLEAN).sum())
    return counts


def _settle(name: str, family: Family, counts: Tally, clues: Clues, job: Job) -> Cast:
    if family == "text" or not counts["values"]:
        return _text_cast(name, counts, clues.options)
    cast: Cast | str
    if family == "number":
        cast = numbers.settle(name, counts, clues)
    elif family == "date":
        cast = dates.settle(name, counts, clues)
    elif family == "clock":
        cast = Cast(pl.Time(), clocks.parse_clocks, counts["readable"])
    else:
        cast = Cast(pl.Boolean(), _parse_booleans, counts["readable"])
    if isinstance(cast, str):
        return _text_cast(name, counts, clues.options, cast)
    bad = counts["values"] - cast.readable
    is_few = bad <= _FEW_BAD * counts["values"] or (bad <= 2 and cast.readable >= 4 * bad)
    if name not in clues.options.types and (not is_few or (bad and family == "clock")):
        why = f"kept as text, because {bad:,} of {counted(counts['values'], 'value')} are no {family}."
        return _text_cast(name, counts, clues.options, why)
    if not cast.readable:
        raise ReadError(f"No value in {name} is a {family}. Check types=.")
    if bad:
        job.note(f"{counted(bad, 'cell')} could not be read and became null; see the rejects.", name)
    if counts["missing"]:
        job.note("words and marks for a missing value became null.", name)
    return cast


def _text_cast(name: str, counts: Tally, options: ReadOptions, why: str | None = None) -> Cast:
    is_code = counts["codes"] > counts["words"] / 2
    words = [
        word
        for word in MISSING_TEXT
        if (counts[word] or counts["missing"]) and not (word == "NA" and is_code)
    ]
    notes = [why] if why else []
    if not words or options.missing is not None or name in options.types:
        return Cast(pl.String(), lambda values: values, 0, notes)
    notes.append("words and marks for a missing value became null.")
    return Cast(pl.String(), lambda values: values.set(values.is_in(words), None), 0, notes)


def _parse_booleans(values: pl.Series) -> pl.Series:
    return values.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
