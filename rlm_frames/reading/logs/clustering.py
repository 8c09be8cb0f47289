"""Find the words that vary among shapes that are otherwise the same, and mask them too."""

import polars as pl

from rlm_frames.reading.logs.shapes import BREAK, SLOT, WORD

# Two or three words in one place are more often kinds of event (opened, closed) than values.
_FEWEST_VALUES, _MANY_VALUES, _FEWEST_FIXED_WORDS = 4, 12, 2
_MOST_ROUNDS, _MOST_CLUSTERED = 6, 100_000
_SAMPLE, _MOST_SWEEPS, _FEWEST_IN_SAMPLE, _MOST_A_SWEEP = 4_000, 10, 20, 60
_IS_FIXED = pl.col("word") != SLOT


def generalised(shapes: pl.Series) -> pl.Series:
    """Return a shape for each of these. The result depends neither on their order nor on repeats."""
    swept = _swept(shapes)
    distinct = swept.unique()
    # What is still that varied is prose, which no clustering would shorten.
    chosen = (
        distinct.filter(distinct.hash().rank("ordinal") <= _MOST_CLUSTERED)
        if len(distinct) > _MOST_CLUSTERED
        else distinct
    )
    return swept.replace(chosen, _clustered(chosen))


def _swept(shapes: pl.Series) -> pl.Series:
    """Cluster a very large number of shapes, by learning templates from a sample and matching the rest."""
    left, done = pl.DataFrame({"shape": shapes, "hash": shapes.hash()}).with_row_index(), []
    for _ in range(_MOST_SWEEPS):
        lowest = left["hash"].unique().bottom_k(_SAMPLE + 1)
        if len(lowest) <= _SAMPLE:
            break
        sample = left.filter(pl.col("hash") <= lowest.max())["shape"].unique()
        found = _clustered(sample).alias("template").value_counts().sort("count", "template", descending=True)
        common = found.filter(pl.col("count") >= _FEWEST_IN_SAMPLE)["template"].head(_MOST_A_SWEEP)
        for template in common:
            pattern = f"{WORD}+".join(pl.escape_regex(part) for part in template.split(SLOT))
            fits = left["shape"].str.contains(f"^{pattern}$")
            done.append(left.select("index").filter(fits).with_columns(shape=pl.lit(template)))
            left = left.filter(~fits)
        if common.is_empty():
            break
    return pl.concat([*done, left.drop("hash")]).sort("index")["shape"] if done else shapes


def _clustered(shapes: pl.Series) -> pl.Series:
    padded = " " + shapes + " "
    breaks = padded.str.extract_all(f"{BREAK}+")
    words = pl.DataFrame(
        {
            "word": padded.str.extract_all(f"{WORD}+"),
            "after": breaks.list.slice(1),
            "frame": breaks.list.join("w").hash(),
        }
    ).with_row_index("shape")
    words = words.explode("word", "after").with_columns(
        position=pl.int_range(pl.len(), dtype=pl.UInt64).over("shape")
    )
    written = words["word"]
    words = _masked(words, _rare_in_a_crowd(words))
    for _ in range(_MOST_ROUNDS):
        varying = _only_difference(words, written.filter(written != words["word"]))
        if not varying.any():
            break
        words = _masked(words, varying)
    joined = words.group_by("shape").agg(text=(pl.col("word") + pl.col("after")).str.join())
    texts = pl.repeat("", len(shapes), eager=True).scatter(joined["shape"], joined["text"])
    return (breaks.list.first() + texts).str.strip_prefix(" ").str.strip_suffix(" ")


def _masked(words: pl.DataFrame, where: pl.Series) -> pl.DataFrame:
    return words.with_columns(words["word"].set(where, SLOT))


def _cell() -> pl.Expr:
    """Hash a word together with its position. The sum of these hashes identifies a shape."""
    return (pl.col("word").hash() + pl.col("position")).hash()


def _only_difference(words: pl.DataFrame, known_values: pl.Series) -> pl.Series:
    """Find in each shape the one word, if any, by which it differs from several others or from a wildcard."""
    keyed = words.with_columns(
        rest=_cell().sum().over("shape") - _cell() + pl.col("frame") + pl.col("position").hash(1),
        fixed=_IS_FIXED.sum().over("shape").cast(pl.Int64) - 1,
        hashed=pl.col("word").hash(),
    ).with_columns(values=pl.col("hashed").n_unique().over("rest"), has_slot=(~_IS_FIXED).any().over("rest"))
    values, fixed = pl.col("values"), pl.col("fixed")
    # The first word mostly names the event.
    are_known = (values > 1) & pl.col("word").is_in(known_values.unique().implode()).all().over("rest")
    is_several = ((values >= _FEWEST_VALUES) | are_known) & (pl.col("position") > 0)
    is_value = ((is_several | pl.col("has_slot")) & (fixed >= _FEWEST_FIXED_WORDS)) | (
        (values >= _MANY_VALUES) & (fixed > 0)
    )
    score = pl.when(_IS_FIXED & is_value).then(values * 2_000 + pl.col("position"))
    return keyed.select((score == score.max().over("shape")).fill_null(False)).to_series()


def _rare_in_a_crowd(words: pl.DataFrame) -> pl.Series:
    """Find the rare words in shapes that share their common words, as in a message with two names."""
    counted = words.with_columns(uses=pl.len().over(_cell() + pl.col("frame")))
    is_rare = _IS_FIXED & (pl.col("uses") * _MANY_VALUES <= pl.col("uses").max().over("shape"))
    marked = counted.with_columns(is_rare=is_rare).with_columns(
        crowd=pl.when("is_rare").then(pl.col("position").hash(1)).otherwise(_cell()).sum().over("shape")
        + pl.col("frame"),
        is_mostly_common=((_IS_FIXED & ~pl.col("is_rare")).sum() >= pl.col("is_rare").sum()).over("shape"),
    )
    values = pl.col("word").n_unique().over("crowd", "position")
    return marked.select(
        pl.col("is_rare") & pl.col("is_mostly_common") & (values >= _MANY_VALUES)
    ).to_series()
