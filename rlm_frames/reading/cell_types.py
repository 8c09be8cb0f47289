"""The types in which polars holds text, seen as plain text."""

from typing import Any

import polars as pl

TEXTS = (pl.String, pl.Categorical, pl.Enum, pl.Binary)


def with_free_text(dtype: Any) -> Any:
    """Put text in the place of categories, at any depth. DuckDB holds them as text anyway."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: with_free_text(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(with_free_text(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(with_free_text(dtype.inner), dtype.size)
    if isinstance(dtype, pl.Map):
        return pl.Map(with_free_text(dtype.key), with_free_text(dtype.value))
    return pl.String if isinstance(dtype, pl.Enum | pl.Categorical) else dtype


def beneath(column: pl.Series) -> pl.Series:
    """Show a column of an Arrow extension type, such as JSON, as the values beneath it.

    It also loses its name, since polars takes one such as ^a$ for a pattern.
    """
    column = column.alias("cell")
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype != pl.Binary:
        return values.cast(pl.String)
    # Any bytes are Latin-1, and come back from it as they were.
    return pl.Series([None if one is None else one.decode("latin-1") for one in values], dtype=pl.String)


def from_text(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Undo `as_text`, except that categories stay text: an Enum has no room for a mask."""
    if dtype != pl.Binary:
        return texts
    return pl.Series([None if one is None else one.encode("latin-1") for one in texts], dtype=pl.Binary)
