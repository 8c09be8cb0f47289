"""Find where the secrets of a whole column are, with as little work in Python as their forms allow.

A log that has a secret in every line nearly always has a long random value straight after a name. Polars cuts
those out, and the forms judge each distinct lead once. Any text that may hold more goes to the forms whole.
"""

from functools import lru_cache

import polars as pl

from rlm_frames.engine.masking import ANY_HINT, MASK, masked, secrets_among
from rlm_frames.engine.secret_forms import LEAD, OPENING_LINE, WITH_SPACES, Form

SUSPECT = f"{ANY_HINT}|{OPENING_LINE}"
SPANS = pl.Schema({"row": pl.Int64, "start": pl.Int64, "end": pl.Int64})
_RUN = "[A-Za-z0-9][A-Za-z0-9_+/-]{15}(?:[A-Za-z0-9_+/.-]|%2[BFbf]|%3[Dd])*={0,2}"
_ENDS_A_BARE_VALUE = r"""^(?:$|[ \t\r\n]|&[a-zA-Z0-9_.-]{1,60}=|["'](?:$|[ ,}]))"""
_MAY_GO_ON = "|".join(form.hint for form in WITH_SPACES)
# Fewer texts take Python less time than it takes polars to start.
_FEWEST, _MOST_IN_A_TEXT = 1_000, 6


def spans_in(suspects: pl.DataFrame, forms: tuple[Form, ...]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Take `row, text`, and return the SPANS of its secrets, with the rows that were not plain."""
    plain = _plain_spans(suspects) if suspects.height >= _FEWEST else SPANS.to_frame()
    others = suspects.join(plain, on="row", how="anti", maintain_order="left") if plain.height else suspects
    if not others.height:
        return plain, others
    found = secrets_among(others["text"], forms)
    spans = [(row, *span) for row, text in others.iter_rows() for span in found.get(text, ())]
    return pl.concat([plain, pl.DataFrame(spans, SPANS, orient="row")]), others


def _plain_spans(suspects: pl.DataFrame) -> pl.DataFrame:
    """Return the spans of those texts that have no hint left once their plain secrets are cut out."""
    text, lead, value, head, rest = map(pl.col, ("text", "lead", "value", "head", "rest"))
    left = suspects.with_columns(cut=pl.lit(0, pl.Int64))
    spans, done = list[pl.DataFrame](), list[pl.Series]()
    while left.height and len(spans) < _MOST_IN_A_TEXT:
        quote = lead.str.extract(r"""\\*["']$""", 0)
        found = (
            left.with_columns(whole=text.str.extract_all(f"(?:{LEAD}){_RUN}").list.first())
            .with_columns(value=pl.col("whole").str.extract_all(f"{_RUN}$").list.first())
            .with_columns(
                text.str.splitn(pl.col("whole"), 2).struct.rename_fields(["head", "rest"]).struct.unnest(),
                lead=pl.col("whole").str.strip_suffix(value),
            )
            .filter(
                rest.str.starts_with(quote).fill_null(rest.str.contains(_ENDS_A_BARE_VALUE)),
                value.str.contains("[0-9]") & value.str.contains("[A-Za-z]") & ~value.str.starts_with("0x"),
            )
        )
        if (spaced := found.filter(rest.str.starts_with(" "))).height:
            found = found.join(spaced.filter(text.str.contains(_MAY_GO_ON)), on="row", how="anti")
        length = pl.col("whole").str.len_chars()
        end = pl.col("cut") + head.str.len_chars() + length
        found = _judged(found).select(
            "row",
            start=end - value.str.len_chars(),
            end=end,
            cut=pl.col("cut") + length - 1,
            text=pl.concat_str(head, pl.lit("?"), rest),
        )
        has_more = found["text"].str.contains(SUSPECT)
        spans.append(found.select(SPANS.names()))
        done.append(found["row"].filter(~has_more))
        left = found.filter(has_more).select("row", "text", "cut")
    if not spans:
        return SPANS.to_frame()
    return pl.concat(spans).filter(pl.col("row").is_in(pl.concat(done).implode()))


def _judged(found: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows whose `value` is a secret after their `lead`. Not all forms allow dots and escapes."""
    marks = {
        name: pl.col("value").str.contains(mark, literal=True)
        for name, mark in (("dot", "."), ("escape", "%"))
    }
    found = found.with_columns(**marks)
    kinds = found.select("lead", *marks).unique()
    refused = kinds.filter(pl.Series([not _leads_a_secret(*kind) for kind in kinds.rows()], dtype=pl.Boolean))
    return (
        found.join(refused, on=kinds.columns, how="anti", maintain_order="left") if refused.height else found
    )


@lru_cache(maxsize=4_096)
def _leads_a_secret(lead: str, has_dot: bool, has_escape: bool) -> bool:
    quote = lead[len(lead.rstrip("\\\"'")) :]
    return masked(f"{lead}{'a1B2' * 5}{'.c' * has_dot}{'%2B' * has_escape}{quote}") == f"{lead}{MASK}{quote}"
