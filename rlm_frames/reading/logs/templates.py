"""Templates: the fixed words of messages, with <*> where they vary."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.reading.logs.clustering import generalised
from rlm_frames.reading.logs.shapes import SLOT, fine_shapes, rough_shapes
from rlm_frames.reading.spool import in_parallel

WILDCARD = "<*>"
_AT_ONCE = 250_000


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
    parts = list(
        in_parallel(rough_shapes, (texts[at : at + _AT_ONCE] for at in range(0, len(texts) or 1, _AT_ONCE)))
    )
    found = templates_of([part.counts for part in parts])
    return pl.concat(
        own.select(pl.all().gather(part.positions)) for own, part in zip(found, parts, strict=True)
    )


def templates_of(counts: Sequence[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Mine the templates from all counts of shapes, and yield for each `template_id, template` by shape."""
    if not counts:
        return
    found = pl.concat(counts)
    found = found.with_columns(narrow=generalised(found["shape"]))
    forms = found.group_by("narrow").agg(pl.col("count").sum()).filter(pl.col("count") > 0)
    forms = forms.with_columns(wide=generalised(fine_shapes(forms["narrow"])))
    # A form that the finer masks join to no other keeps its units and its separate values.
    template = pl.when(pl.len().over("wide") > 1).then("wide").otherwise("narrow")
    forms = forms.with_columns(template=template.str.replace_all(SLOT, WILDCARD, literal=True))
    order = pl.struct(rarity=-pl.col("count").sum().over("template"), template="template")
    forms = forms.select("narrow", order.rank("dense").cast(pl.Int64).alias("template_id"), "template")
    found = found.select("narrow").join(forms, on="narrow", how="left", maintain_order="left").drop("narrow")
    start = 0
    for own in counts:
        yield found[start : start + own.height]
        start += own.height
