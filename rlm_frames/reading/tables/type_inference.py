"""Give each column of text the type that all of its values show, over every file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import counted
from rlm_frames.reading.options import ReadOptions
from rlm_frames.reading.spool import in_parallel
from rlm_frames.reading.state import LINE, ReadState
from rlm_frames.reading.tables import dates, numbers, times_of_day
from rlm_frames.reading.tables.casts import MISSING_TEXT, Cast, Clues, Tally, is_missing
from rlm_frames.reading.tables.type_guessing import BOOLEAN, GuessedType, guess_types, sample_of

_FEW_BAD = 0.05


@dataclass(frozen=True)
class Casts:
    """The type of each column, and for each file how its text becomes that type."""

    schema: dict[str, pl.DataType]
    by_source: Mapping[str, Mapping[str, Cast]]


@dataclass(frozen=True)
class Untyped:
    """Batches of LINE and columns of text from one file, or from a part of one."""

    source: str
    separator: str
    batches: Callable[[], Iterator[pl.DataFrame]]


def infer_types(
    names: Sequence[str], parts: Sequence[Untyped], state: ReadState, *, is_log: bool = False
) -> tuple[Casts, list[int]]:
    """Infer each column's type from all parts. Also return the number of rows in each part."""
    options, having = state.options, parts if names else []
    samples = state.map(lambda part, _: sample_of(part.batches()), having, "Sampling values")
    guesses = guess_types(names, pl.concat([sample_of([]), *samples]), options)
    if is_log:
        # A log has its time already, and a field of doubtful dates should not stop it being read.
        guesses = {
            n: f if f in ("number", "boolean") or n in options.types else "text" for n, f in guesses.items()
        }

    counted_parts = state.map(partial(_tallies, guesses), having, "Settling types")
    return _casts(names, having, guesses, [tallies for tallies, _ in counted_parts], state), [
        n for _, n in counted_parts
    ]


def _tallies(
    guesses: Mapping[str, GuessedType], part: Untyped, state: ReadState
) -> tuple[dict[str, Tally], int]:
    def count(batch: pl.DataFrame) -> tuple[dict[str, Tally], int]:
        columns = (column for column in batch if column.name in guesses)
        return {c.name: _tally(c.drop_nulls(), guesses[c.name], state.options) for c in columns}, batch.height

    tallies, height = defaultdict[str, Tally](Counter), 0
    for counts, rows in in_parallel(count, part.batches()):
        height += rows
        for name, tally in counts.items():
            tallies[name].update(tally)
    return dict(tallies), height


def _casts(
    names: Sequence[str],
    parts: Sequence[Untyped],
    guesses: Mapping[str, GuessedType],
    tallies: Sequence[Mapping[str, Tally]],
    state: ReadState,
) -> Casts:
    options, separators = state.options, {part.source: part.separator for part in parts}
    whole, own = (
        defaultdict[str, Tally](Counter),
        {source: defaultdict[str, Tally](Counter) for source in separators},
    )
    for part, counted_part in zip(parts, tallies, strict=True):
        for name, counts in counted_part.items():
            whole[name].update(counts)
            own[part.source][name].update(counts)
    clues = {
        source: _clues(own[source], guesses, separator, options) for source, separator in separators.items()
    }
    marks, orders = {c.decimal for c in clues.values()}, {c.date_order for c in clues.values()}
    if len(marks - {None}) > 1 or len(orders - {None}) > 1:
        state.note("The files write numbers or dates in different ways, so each was read by its own.")
        return _united(
            {
                s: {
                    n: _noted_cast(n, guesses[n], own[s][n], clues[s], state)
                    for n in names
                    if own[s][n]["values"] or guesses[n] == "text"
                }
                for s in own
            },
            names,
        )
    shared = _clues(whole, guesses, next(iter(separators.values()), ","), options)
    casts = {name: _noted_cast(name, guesses[name], whole[name], shared, state) for name in names}
    return Casts({name: cast.dtype for name, cast in casts.items()}, dict.fromkeys(separators, casts))


def _clues(
    tallies: Mapping[str, Tally], guesses: Mapping[str, GuessedType], separator: str, options: ReadOptions
) -> Clues:
    marks = {numbers.decimal_shown(counts) for n, counts in tallies.items() if guesses[n] == "number"} - {
        None
    }
    orders = {dates.order_shown(counts) for n, counts in tallies.items() if guesses[n] == "date"} - {None}
    return Clues(
        options,
        separator,
        marks.pop() if len(marks) == 1 else None,
        orders.pop() if len(orders) == 1 else None,
    )


def _united(by_source: dict[str, dict[str, Cast]], names: Sequence[str]) -> Casts:
    schema: dict[str, pl.DataType] = {}
    for name in names:
        having = [casts for casts in by_source.values() if name in casts]
        empties = [pl.DataFrame(schema={"c": casts[name].dtype}) for casts in having]
        schema[name] = pl.concat(empties, how="vertical_relaxed").dtypes[0] if having else pl.String()
        for casts in having:
            if schema[name] == pl.String and casts[name].dtype != pl.String:
                casts[name] = replace(casts[name], dtype=pl.String(), convert=lambda values: values)
    return Casts(schema, by_source)


def apply_casts(source: str, batch: pl.DataFrame, casts: Casts, state: ReadState) -> pl.DataFrame:
    """Return the batch's columns typed, listing each cell that could not be read."""
    columns = []
    given = {column.name: column for column in batch}
    for name, dtype in casts.schema.items():
        text, cast = given.get(name), casts.by_source[source].get(name)
        if text is None or cast is None or text.null_count() == batch.height:
            columns.append(pl.repeat(None, batch.height, dtype=dtype, eager=True).alias(name))
            continue
        if cast.dtype != pl.String and state.options.keep_spaces:
            text = text.str.strip_chars()
        if state.options.missing is not None:
            text = text.set(is_missing(text, state.options), None)
        values = cast.convert(text)
        if cast.dtype != pl.String and values.null_count() > text.null_count():
            bad = pl.DataFrame({LINE: batch[LINE], "text": text}).filter(values.is_null()).drop_nulls()
            kind = (
                "date" if cast.dtype.is_temporal() else "number" if cast.dtype.is_numeric() else "truth value"
            )
            reason = f"not a {kind}, so {name} is null in this row"
            state.reject(source, bad.filter(~is_missing(bad["text"], state.options)), reason)
        columns.append(values.cast(dtype).alias(name))
    return pl.DataFrame(columns)


def _tally(values: pl.Series, guess: GuessedType, options: ReadOptions) -> Tally:
    if guess == "text":
        words = values.is_in(MISSING_TEXT)
        if not words.any():
            return Counter()
        # Among codes such as EU and APAC, NA is North America or Namibia.
        codes = values.filter(~words).str.contains("^[A-Z]{2,5}$")
        return Counter(values.filter(words).unique().to_list()) + Counter(
            codes=int(codes.sum()), words=len(codes)
        )
    values = values.str.strip_chars() if options.keep_spaces else values
    present = values.filter(~is_missing(values, options))
    counts = Counter(values=len(present), missing=len(values) - len(present))
    if present.is_empty():
        return counts
    if guess == "number":
        counts.update(numbers.tally(present))
    elif guess == "date":
        counts.update(dates.tally(present, options))
    else:
        counts["readable"] = int(
            present.str.contains(times_of_day.CLOCK if guess == "clock" else BOOLEAN).sum()
        )
    return counts


def _noted_cast(name: str, guess: GuessedType, counts: Tally, clues: Clues, state: ReadState) -> Cast:
    cast = _cast(name, guess, counts, clues)
    for note in cast.notes:
        if kind := cast.doubts.get(note):
            state.doubt(kind, note, name, column=name)
        else:
            state.note(note, name)
    return cast


def _cast(name: str, guess: GuessedType, counts: Tally, clues: Clues) -> Cast:
    if guess == "text" or not counts["values"]:
        return _text_cast(name, counts, clues.options)
    cast: Cast | str
    if guess == "number":
        cast = numbers.infer_cast(name, counts, clues)
    elif guess == "date":
        cast = dates.infer_cast(name, counts, clues)
    elif guess == "clock":
        cast = Cast(pl.Time(), times_of_day.parse_clocks, counts["readable"])
    else:
        cast = Cast(pl.Boolean(), _parse_booleans, counts["readable"])
    if isinstance(cast, str):
        return _text_cast(name, counts, clues.options, cast)
    bad = counts["values"] - cast.readable
    is_few = bad <= _FEW_BAD * counts["values"] or (bad <= 2 and cast.readable >= 4 * bad)
    if name not in clues.options.types and (not is_few or (bad and guess == "clock")):
        why = f"kept as text, because {bad:,} of {counted(counts['values'], 'value')} are no {guess}."
        return _text_cast(name, counts, clues.options, why)
    if not cast.readable:
        raise ReadError(f"No value in {name} is a {guess}. Check types=.")
    if bad:
        lost = f"{counted(bad, 'cell')} could not be read and became null; see the rejects."
        cast = replace(cast, notes=[*cast.notes, lost], doubts={**cast.doubts, lost: "loss"})
    notes = ["words and marks for a missing value became null."] if counts["missing"] else []
    return replace(cast, notes=[*cast.notes, *notes])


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
    return (values.str.len_bytes() == len("true")).set(~values.str.contains(BOOLEAN), None)
