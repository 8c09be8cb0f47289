"""What each column is for: a time, a measure, a category, free text or an identifier."""

import re
from dataclasses import dataclass, replace

import polars as pl

from rlm_frames.engine.sql import distinct_names, literal, quote
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.time_columns import END_WORDS, LATER_WORDS

MOST_CATEGORIES = 50
_ISO_TIME = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?$"
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "pid", "tid", "port"}
_ID_WORDS |= {"phone", "index", "status", "sku", "isbn", "fips", "ref", "reference", "no", "nr"}
_CALENDAR_WORDS = {"year", "month", "weekday", "quarter"}
_LOG_BOOKKEEPING = {"line", "end_line", "event_id", "template_id", "message"}


@dataclass(frozen=True)
class Field:
    """A column, or a measure derived from columns, and the SQL for its usable values."""

    name: str
    sql: str
    unit: str | None = None
    derived_from: tuple[str, ...] = ()
    sentinel: float | None = None
    """A value such as -999 that stands for a missing one. `sql` leaves it out."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.derived_from or (self.name,)


@dataclass(frozen=True)
class Roles:
    """The columns by role. Whole numbers with few values are both measures and categories."""

    times: list[Field]
    """The one that dates a row comes first."""
    measures: list[Field]
    categories: list[Field]
    labels: list[Field]
    """Values that repeat but are too many to compare, such as customers."""
    texts: list[Field]

    @property
    def time(self) -> Field | None:
        return self.times[0] if self.times else None

    @property
    def ends(self) -> set[str]:
        """The columns that end a duration, where a missing value is a record still open."""
        return {measure.derived_from[1] for measure in self.measures if measure.derived_from}


def equals(field: Field, value: object) -> str:
    return f"{field.sql} IS NULL" if value is None else f"{field.sql} = {literal(value)}"


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def assign_roles(dataset: Dataset, sample: pl.DataFrame) -> Roles:
    roles = Roles([], [], [], [], [])
    for name, dtype in dataset.schema.items():
        values, field = sample[name].drop_nulls(), Field(name, quote(name))
        if dtype.is_nested() or dtype in (pl.Binary, pl.Null, pl.Time):
            continue
        if dataset.kind == "log" and name in _LOG_BOOKKEEPING:
            continue
        if dataset.kind == "text" and name in ("line", "text"):
            continue
        if time := _as_time(field, values):
            roles.times.append(time)
        elif dtype.is_numeric() or dtype == pl.Duration:
            _assign_number(field, values, roles)
        else:
            _assign_text(field, values.cast(pl.String), roles)
    roles.times.sort(
        key=lambda time: (
            sample[time.name].null_count() > sample.height / 2,
            bool(LATER_WORDS.intersection(words_of(time.name))),
        )
    )
    roles.measures.extend(_durations(roles.times, dataset))
    return roles


def _as_time(field: Field, values: pl.Series) -> Field | None:
    if values.is_empty():
        return None
    if values.dtype == pl.Datetime:
        is_plain = isinstance(values.dtype, pl.Datetime) and values.dtype.time_unit == "us"
        return field if is_plain else replace(field, sql=f"{field.sql}::TIMESTAMP")
    if values.dtype == pl.Date:
        return replace(field, sql=f"{field.sql}::TIMESTAMP")
    if values.dtype == pl.String and values.head(20).str.contains(_ISO_TIME).all():
        kind = "TIMESTAMPTZ" if values.str.contains(r":.*[Z+-]").any() else "TIMESTAMP"
        return (
            replace(field, sql=f"TRY_CAST({field.sql} AS {kind})")
            if values.str.contains(_ISO_TIME).all()
            else None
        )
    return None


def _assign_number(field: Field, values: pl.Series, roles: Roles) -> None:
    words, distinct = words_of(field.name) or [""], values.n_unique()
    if values.dtype == pl.Duration:
        roles.measures.append(replace(field, sql=f"epoch({field.sql})", unit="seconds"))
        return
    values = values.cast(pl.Float64)
    is_whole = bool((values == values.round()).all())
    if is_whole and (
        words[-1] in _ID_WORDS or words[0] == "id" or words[1:][-1:] == ["number"] or _is_row_number(values)
    ):
        _assign_text(field, values.cast(pl.String), roles)
        return
    if is_whole and distinct * 2 <= len(values) and (distinct <= 10 or words[-1] in _CALENDAR_WORDS):
        (roles.categories if distinct <= MOST_CATEGORIES else roles.labels).append(field)
    sql = (
        f"if(isfinite({field.sql}), {field.sql}, NULL)"
        if not is_whole or values.is_infinite().any()
        else field.sql
    )
    sentinel = _sentinel(values.filter(values.is_finite()))
    if sentinel is not None:
        sql = f"nullif({sql}, {sentinel:.0f})"
    unit = "bytes" if words[-1] == "bytes" else None
    roles.measures.append(replace(field, sql=f"{sql}::DOUBLE", unit=unit, sentinel=sentinel))


def _is_row_number(values: pl.Series) -> bool:
    """Return whether the values are row numbers, which start at 0 or 1 and only ever rise."""
    return (
        len(values) >= 20
        and bool((values.diff() > 0).all())
        and values[0] in (0, 1)
        and values[-1] < 2 * len(values)
    )


def _sentinel(values: pl.Series) -> float | None:
    """Find a much-repeated end value that is alone in its sign, or a row of nines far from the rest."""
    if values.n_unique() < 10:
        return None
    for extreme in values.sort().gather([0, len(values) - 1]):
        rest = values.filter(values != extreme).sort()
        if len(values) - len(rest) < max(3, len(values) / 200) or extreme != round(extreme):
            continue
        is_far = min(abs(extreme - rest[0]), abs(extreme - rest[-1])) > rest[-1] - rest[0]
        is_nines = re.fullmatch(r"-?9{2,}", f"{extreme:.0f}")
        is_lone_negative = (
            extreme <= -1 and (rest < 0).sum() < len(values) - len(rest) and rest[0] > extreme / 10
        )
        if (is_nines and is_far) or is_lone_negative:
            return float(extreme)
    return None


def _assign_text(field: Field, values: pl.Series, roles: Roles) -> None:
    distinct = values.n_unique()
    if distinct <= MOST_CATEGORIES and distinct * 2 <= len(values):
        roles.categories.append(field)
    elif distinct <= 100 or distinct < 0.9 * len(values):
        roles.labels.append(field)
    if distinct > 20 and (values.head(1_000).str.count_matches(r"\s\S") >= 2).sum() * 2 > min(
        len(values), 1_000
    ):
        roles.texts.append(field)


def _durations(times: list[Field], dataset: Dataset) -> list[Field]:
    ends = [time for time in times[1:] if END_WORDS.intersection(words_of(time.name))]
    names = distinct_names((f"time from {times[0].name} to {end.name}" for end in ends), dataset.schema)
    return [
        Field(name, f"(epoch({end.sql}) - epoch({times[0].sql}))", "seconds", (times[0].name, end.name))
        for name, end in zip(names, ends, strict=True)
    ]
