"""Number the secrets, and write their masks into whole columns."""

import polars as pl

from rlm_frames.engine.masking import MASK

# A shorter secret would be found again by chance.
_SHORTEST_REPEATED = 8


class Masks:
    """Numbers secrets as they first appear, so that different ones stay different in counts and joins.

    Unlike a hash, such a number gives no way to test a guess.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def of(self, secrets: pl.Series) -> pl.Series:
        known = self._numbers
        numbers = pl.Series(
            [known.setdefault(one, len(known) + 1) for one in secrets.to_list()], dtype=pl.Int64
        )
        masks = (
            pl.when(numbers == 1).then(pl.lit(MASK)).otherwise(f"{MASK}#" + pl.lit(numbers).cast(pl.String))
        )
        return pl.select(masks).to_series()


def cut_at(texts: pl.Series, spans: pl.DataFrame) -> pl.DataFrame:
    """Return `row, before, secret, after` for each span, or for spans that overlap.

    `before` starts where the last secret ended, and only the last secret of a text has an `after`.
    """
    row, start, end = map(pl.col, ("row", "start", "end"))
    spans = spans.filter(start < end).sort("row", "start")
    if spans["row"].n_unique() < spans.height:
        is_apart = (row * 2**32 + start >= (row * 2**32 + end).cum_max().shift()).fill_null(True)
        runs = spans.group_by(is_apart.cum_sum().alias("run"), maintain_order=True)
        spans = runs.agg(row.first(), start.first(), end.max())
    text, done = pl.col("text").str, pl.when(row == row.shift()).then(end.shift()).otherwise(0)
    return spans.with_columns(text=texts.gather(spans["row"])).select(
        row,
        before=text.slice(done, start - done),
        secret=text.slice(start, end - start),
        after=pl.when(row == row.shift(-1)).then(pl.lit("")).otherwise(text.slice(end)),
    )


def rejoined(pieces: pl.DataFrame) -> pl.DataFrame:
    """Make `row, text` of what `cut_at` returned, once each secret has its `mask`."""
    texts = pieces.select("row", text=pl.concat_str("before", "mask", "after"))
    if texts["row"].n_unique() == texts.height:
        return texts
    return texts.group_by("row", maintain_order=True).agg(pl.col("text").str.join(""))


def repeats_masked(secrets: pl.DataFrame) -> pl.DataFrame:
    """Take `row, secret, mask, text`, and return the new `row, text` where a text holds its secret."""
    text, secret = pl.col("text"), pl.col("secret")
    held = secrets.filter(
        text.str.contains(secret, literal=True), secret.str.len_chars() >= _SHORTEST_REPEATED
    )
    done = held.select("row", "text").clear()
    while held.height:
        is_first = held["row"].is_first_distinct()
        new = held.filter(is_first).select("row", text.str.split(secret).list.join(pl.col("mask")))
        held = held.filter(~is_first).drop("text").join(new, on="row", maintain_order="left")
        done = pl.concat([done, new.join(held, on="row", how="anti")])
    return done
