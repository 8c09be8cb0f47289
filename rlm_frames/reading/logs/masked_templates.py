"""Take a secret out of a template, which holds it as fixed words where it never varies."""

import re
from collections.abc import Sequence

import polars as pl

from rlm_frames.reading.logs.shapes import BREAK, SLOT
from rlm_frames.reading.logs.templates import WILDCARD

_BREAK = re.compile(BREAK)
# A shorter word of a secret would be found inside other words.
_SHORTEST_INSIDE = 4


def masked_templates(rows: pl.DataFrame, secrets: pl.DataFrame) -> pl.DataFrame:
    """Take `row, template, message` with masked messages, and `row, secret`. Return the new `row, text`."""
    words = secrets.select("row", word=pl.col("secret").str.split(BREAK, literal=False)).explode("word")
    held = (
        words.filter(pl.col("word") != "")
        .join(rows, on="row", maintain_order="left")
        .filter(pl.col("template").str.contains(pl.col("word"), literal=True))
        .group_by("row", maintain_order=True)
        .agg(pl.col("template", "message").first(), pl.col("word").str.join(" "))
    )
    # Rows whose template holds the same words need the same change.
    kinds = held.group_by("template", "word").agg("row", "message", first=pl.col("row").first())
    own = secrets.join(kinds.select(row="first"), on="row", how="semi").rows_by_key("row")
    texts = [
        _template_without(template, [secret for (secret,) in own[row]], message)
        for template, row, message in kinds.select("template", "first", pl.col("message").list.first()).rows()
    ]
    changed = kinds.with_columns(text=pl.Series(texts, dtype=pl.String)).filter(
        pl.col("text") != pl.col("template")
    )
    return changed.select("row", "text").explode("row")


def _template_without(template: str, secrets: Sequence[str], masked_message: str) -> str:
    """Make a wildcard of each word of the secrets, in those parts of the template that masking has broken."""
    words = {word for secret in secrets for word in _BREAK.split(secret) if word and word in template}
    if not words:
        return template
    spelt = (
        re.escape(word) if len(word) >= _SHORTEST_INSIDE else rf"(?<!\w){re.escape(word)}(?!\w)"
        for word in sorted(words, key=len, reverse=True)
    )
    pattern, shown = "|".join(spelt), " ".join(masked_message.split())
    parts = (
        part if " ".join(part.split()) in shown else re.sub(pattern, SLOT, part)
        for part in template.split(WILDCARD)
    )
    # A secret of several words has become one mask.
    inner = "".join({re.escape(mark) for secret in secrets for mark in _BREAK.findall(secret)})
    slot, gap = f"(?:{SLOT}|{re.escape(WILDCARD)})", f"[{inner}]*?" if inner else ""
    return re.sub(
        f"{slot}(?:{gap}{slot})*", lambda run: WILDCARD if SLOT in run[0] else run[0], WILDCARD.join(parts)
    )
