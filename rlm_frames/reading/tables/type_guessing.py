"""Guess each column's type from a sample. Type inference then checks the guess against all values."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import polars as pl

from rlm_frames.reading.options import ReadOptions
from rlm_frames.reading.state import LINE
from rlm_frames.reading.tables import dates, numbers, times_of_day
from rlm_frames.reading.tables.casts import is_missing
from rlm_frames.reading.times import TIME

GuessedType = Literal["number", "date", "clock", "boolean", "text"]
BOOLEAN = "^(?i:true|false)$"
# 2.10.15 would pass for a date, and 3.10 for 3.1.
_VERSION_NAME = re.compile(r"(?i)(?:version|(?<![a-z])ver|firmware|build|code|icd[ _-]?\d*)$")
_DAY_NAME = re.compile(r"(?i)(?<![a-z])(?<!to[ _])(?:date(?:time)?|timestamp)(?![a-z])|ed_at$")
_SAMPLE = 40


def sample_of(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return some of the values of each column of each batch, as `name, text`."""
    names, texts = [], []
    for batch in batches:
        for column in batch.drop(LINE):
            values = column.drop_nulls()
            picked = values.gather_every(len(values) // _SAMPLE + 1).to_list()
            texts += picked
            names += [column.name] * len(picked)
    return pl.DataFrame({"name": names, "text": texts}, {"name": pl.String, "text": pl.String})


def guess_types(names: Sequence[str], sample: pl.DataFrame, options: ReadOptions) -> dict[str, GuessedType]:
    sample = sample.with_columns(pl.col("text").str.strip_chars().str.head(100))
    patterns = {"number": numbers.NUMBER, "date": TIME, "clock": times_of_day.CLOCK, "boolean": BOOLEAN}
    patterns |= {"epoch": dates.EPOCH, "serial": dates.SERIAL, "dotted": r"^[0-9]+\.[0-9]*[1-9]|^[0-9]+\.00"}
    shares = (
        sample.filter(~is_missing(sample["text"], options))
        .select("name", **{kind: pl.col("text").str.contains(pattern) for kind, pattern in patterns.items()})
        .group_by("name")
        .mean()
    )
    found = {share["name"]: _guess_type(share) for share in shares.iter_rows(named=True)}
    # A column of which the sample shows only missing values is tried as numbers.
    return {name: options.types.get(name) or found.get(name, "number") for name in names}


def _guess_type(share: dict[str, float]) -> GuessedType:
    if _VERSION_NAME.search(str(share["name"])) and share["dotted"]:
        return "text"
    is_named_as_time = dates.TIME_NAME.search(str(share["name"]))
    if share["number"] > 0.99:
        is_day_number = share["serial"] == 1 and _DAY_NAME.search(str(share["name"]))
        is_time_number = is_named_as_time and share["date"] + share["epoch"] == 1
        return "date" if is_day_number or is_time_number else "number"
    if share["clock"] > 0.99 and (share["date"] < 1 or times_of_day.CLOCK_NAME.search(str(share["name"]))):
        return "clock"
    if share["date"] > 0.1 and share["date"] + share["serial"] > max(0.5, share["number"]):
        return "date"
    others: tuple[GuessedType, ...] = ("number", "clock", "boolean")
    return next((guess for guess in others if share[guess] > 0.5), "text")
