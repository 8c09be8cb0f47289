"""Words in free text: those that are common, those that come into use, and identifiers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.engine.masking import masked_texts
from rlm_frames.engine.sql import literal
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.stats.rank_tests import normal_p
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.detectors.groups.group_findings import bars, commonest, share_over_time
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study, named, told

_MOST_TEXTS, _MOST_CHARS, _MOST_COLUMNS, _FEWEST_ROWS, _SHOWN = 5_000, 1_000, 3, 10, 8
_SMALLEST_LEAD = 0.15
_IDENTIFIER = r"\b(?:[A-Za-z]+[-_]?[0-9]+(?:[-_]?[A-Za-z0-9]+)*|[0-9]{1,3}(?:\.[0-9]{1,3}){3})\b"
_FILLERS = """
a about after again all also am an and any are as at be because been before being but by can cannot could
did do does don for from get got had has have he hello her hi him his how i if in into is it its just me
more my no not of on once one or our out please re she since so some still than thank thanks that the their
them then there these they this to too up us ve very was we were what when where which while who why will
with would you your january february march april may june july august september october november december
""".split()


def phrases(study: Study) -> Iterator[Candidate]:
    for field in study.chosen(study.roles.texts)[:_MOST_COLUMNS]:
        step = math.ceil(study.rows.height / _MOST_TEXTS)
        texts = masked_texts(
            study.rows[field.name].cast(pl.String).gather_every(step).str.head(2 * _MOST_CHARS)
        )
        uses = _uses(texts)
        common = _distinct_phrases(uses.sort("rows", "length", "phrase", descending=[True, True, False]))
        if common:
            yield Candidate(0.3, field.columns, partial(_common_finding, study, field, common))
        yield from _identifier(study, field, texts)
        if study.roles.time and study.extent:
            yield from _rising(study, field, uses, study.numbers[study.roles.time.name].gather_every(step))


def _uses(texts: pl.Series) -> pl.DataFrame:
    """List each word and pair of words with the positions of the texts that hold it."""
    tokens = texts.str.head(_MOST_CHARS).str.to_lowercase().str.extract_all(r"[A-Za-z0-9_\p{L}]+ ?|[^\w\s]")
    words = tokens.alias("token").to_frame().with_row_index("text").explode("token")
    word = pl.col("token").str.strip_chars_end()
    words = words.with_columns(
        word=pl.when(word.str.contains(r"^[a-z]\w*[a-z0-9]$") & ~word.is_in(_FILLERS)).then(word)
    )
    is_joined = pl.col("token").str.ends_with(" ") & (pl.col("text") == pl.col("text").shift(-1))
    pairs = words.select(
        "text", phrase=pl.when(is_joined).then(pl.col("word") + " " + pl.col("word").shift(-1))
    )
    uses = (
        pl.concat([words.select("text", phrase="word"), pairs])
        .drop_nulls()
        .unique()
        .group_by("phrase")
        .agg("text")
    )
    uses = uses.with_columns(rows=pl.col("text").list.len(), length=pl.col("phrase").str.len_chars())
    return uses.filter(pl.col("rows").is_between(_FEWEST_ROWS, 0.8 * len(texts)))


def _distinct_phrases(ranked: pl.DataFrame, most: int = _SHOWN) -> list[str]:
    """Take phrases in order, passing over any whose texts are mostly those of one already taken."""
    taken: dict[str, set[int]] = {}
    for phrase, texts in ranked.head(200).select("phrase", "text").iter_rows():
        if len(taken) < most and all(
            len(other.intersection(texts)) < 0.7 * len(texts) for other in taken.values()
        ):
            taken[phrase] = set(texts)
    return list(taken)


def _mentions(field: Field, phrase: str) -> str:
    pattern = rf"(?i)(^|[^\pL\d_]){phrase}($|[^\pL\d_])"
    return f"regexp_matches({field.sql}, {literal(pattern)})"


def _common_finding(study: Study, field: Field, common: list[str]) -> Finding:
    cells = ",\n  ".join(
        f"{{phrase: {literal(p)}, rows: count(*) FILTER ({_mentions(field, p)})}}" for p in common
    )
    query = f"FROM (SELECT unnest([\n  {cells}\n], recursive := true) FROM {study.source}) ORDER BY 2 DESC, 1"
    evidence = study.cite(f"Rows whose {field.name} holds each common phrase", query)
    shown = ", ".join(
        f"{{phrase[{i}]:name}} ({{rows[{i}]}}{'' if i else ' rows'})" for i in range(min(len(common), 4))
    )
    chart = Chart(
        "bars",
        f"{named(evidence.frame['phrase'][0])} is the commonest telling word in {field.name}",
        evidence.frame.select(label="phrase", value="rows"),
        "rows",
        "",
    )
    return Finding(
        "text", told(evidence, f"Common words in {{column}} are {shown}.", column=field.name), chart
    )


def _identifier(study: Study, field: Field, texts: pl.Series) -> Iterator[Candidate]:
    """Find one name of a machine, an order or an error that stands in far more texts than any other."""
    names = texts.str.head(_MOST_CHARS).str.extract_all(_IDENTIFIER).list.unique().explode().drop_nulls()
    counts = names.alias("name").value_counts().sort("count", "name", descending=True)["count"].to_list()
    first, second = [*counts, 0, 0][:2]
    if first >= max(_FEWEST_ROWS, 0.03 * len(texts), 3 * second) and first < 0.9 * len(texts):
        yield Candidate(
            0.45 + min(first / len(texts), 0.3), field.columns, partial(_identifier_finding, study, field)
        )


def _identifier_finding(study: Study, field: Field) -> Finding:
    names = f"unnest(list_distinct(regexp_extract_all({field.sql}, {literal(_IDENTIFIER)})))"
    query = (
        f"SELECT name, count(*) AS rows FROM (SELECT {names} AS name FROM {study.source})\nGROUP BY 1 ORDER"
        f" BY 2 DESC, 1 LIMIT {_SHOWN}"
    )
    evidence = study.cite(f"Identifiers in {field.name}", query)
    words = "One identifier stands out in {column}: {name:name}, in {rows} rows"
    words += "; next is {name[1]:name}, in {rows[1]}." if evidence.frame.height > 1 else "."
    return Finding(
        "text",
        told(evidence, words, column=field.name),
        bars(evidence, commonest(evidence, f"identifier in {field.name}"), "identifier"),
    )


def _rising(study: Study, field: Field, uses: pl.DataFrame, seconds: pl.Series) -> Iterator[Candidate]:
    total = seconds.count()
    position = ((seconds.rank() - 0.5) / total - 0.5).alias("position").to_frame().with_row_index("text")
    leads = uses.select("phrase", "text").explode("text").join(position, on="text").drop_nulls().sort("text")
    leads = leads.group_by("phrase").agg(dated=pl.len(), mean=pl.col("position").mean().round(9))
    rest = (total - pl.col("dated")).clip(1)
    ranked = uses.join(leads, on="phrase").with_columns(
        lead=pl.col("mean") * total / rest, z=pl.col("mean") * (12 * pl.col("dated") * total / rest).sqrt()
    )
    ranked = ranked.sort("z", "length", "phrase", descending=[True, True, False])
    for phrase in _distinct_phrases(ranked, 2):
        lead, z, rows = ranked.filter(pl.col("phrase") == phrase).select("lead", "z", "dated").row(0)
        subject = f"whose {field.name} mentions {named(phrase)}"
        yield Candidate(
            weight=(0.3 + min(lead, 0.4) * min(5 * rows / total, 1)) * (lead >= _SMALLEST_LEAD),
            columns=field.columns,
            tell=partial(share_over_time, study, _mentions(field, phrase), subject),
            p=min(normal_p(z) * ranked.height, 1.0),
            record=Trend(field.name, phrase, "share", None),
        )
