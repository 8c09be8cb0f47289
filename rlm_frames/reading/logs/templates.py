"""Templates: the fixed words of messages, with <*> where they vary."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from rlm_frames.core.errors import UsageError

WILDCARD = "<*>"
_MOST_CHARS = 1_000
_WORD = r"""[^ \t\n=,;:()\[\]{}"'<>|]"""


def mine_templates(messages: pl.Series | Iterable[str | None]) -> pl.DataFrame:
    """Group log messages by the statement that wrote them.

    Returns `template_id, template` with one row for each message. Ids run from 1, the commonest first,
    and do not depend on the order of the messages. A message of several lines is judged by its first.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.mine_templates(["job 1 done", "disk full", "job 22 done"]).rows()
    [(1, 'job <*> done'), (2, 'disk full'), (1, 'job <*> done')]
    """
    try:
        texts = pl.Series(messages).cast(pl.String)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError("mine_templates takes a Series or a list of texts.") from error
    shapes = shapes_of(texts).alias("shape")
    found = shapes.to_frame().join(
        templates_of(shapes.value_counts()), on="shape", how="left", maintain_order="left"
    )
    return found.select("template_id", "template")


def shapes_of(messages: pl.Series) -> pl.Series:
    """Mask each word that holds a digit or a slash. Millions of messages leave thousands of shapes."""
    first_lines = messages.str.head(_MOST_CHARS).str.splitn("\n", 2).struct[0]
    return first_lines.str.replace_all(rf"{_WORD}*[0-9/]{_WORD}*", WILDCARD)


def templates_of(shapes: pl.DataFrame) -> pl.DataFrame:
    """Turn `shape, count` into `shape, template, template_id`."""
    found = shapes.drop_nulls().group_by("shape").sum().with_columns(template="shape")
    ids = (
        found.group_by("template")
        .agg(pl.col("count").sum())
        .sort("count", "template", descending=[True, False])
    )
    ids = ids.select("template", template_id=pl.int_range(1, pl.len() + 1))
    return found.join(ids, on="template").select("shape", "template", "template_id")
