"""Words in free text: those that are common, those that come into use, and identifiers."""

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.columns import CommonIdentifier, CommonPhrases
from rlm_frames.evidence.facts.groups import PhraseTrend
from rlm_frames.stats.group_tests import rank_sum_scores
from rlm_frames.stats.p_values import bonferroni, normal_p
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.detectors.groups.shares import share_trend
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import aggregate_rows, lines
from rlm_frames.survey.time_axis import TimeAxis

_MOST_TEXTS, _MOST_CHARS, _MOST_COLUMNS, _FEWEST_ROWS, _SHOWN = 5_000, 1_000, 3, 10, 8
_SMALLEST_LEAD = 0.15
_IDENTIFIER = r"\b(?:[A-Za-z]+[-_]?[0-9]+(?:[-_]?[A-Za-z0-9]+)*|[0-9]{1,3}(?:\.[0-9]{1,3}){3})\b"
_STOP_WORDS = """
a about after again all also am an and any are as at be because been before being but by can cannot could
did do does don for from get got had has have he hello her hi him his how i if in into is it its just me
more my no not of on once one or our out please re she since so some still than thank thanks that the their
them then there these they this to too up us ve very was we were what when where which while who why will
with would you your january february march april may june july august september october november december
""".split()


def phrases(profile: Profile) -> Iterator[Candidate]:
    step = math.ceil(profile.sample.height / _MOST_TEXTS)
    for field in profile.shortlist(profile.roles.texts)[:_MOST_COLUMNS]:
        texts = profile.sample[field.name].cast(pl.String).gather_every(step)
        texts = texts.str.head(2 * _MOST_CHARS)
        uses = _uses(texts)
        common = _distinct_phrases(uses.sort("rows", "length", "phrase", descending=[True, True, False]))
        if common:
            yield Candidate(0.3, field.columns, partial(_common_phrases, field, common))
        yield from _identifier(field, texts)
        if axis := profile.axis:
            yield from _rising(field, uses, axis, axis.epochs.gather_every(step))


def _uses(texts: pl.Series) -> pl.DataFrame:
    """List each word and pair of words with the positions of the texts that hold it."""
    tokens = texts.str.head(_MOST_CHARS).str.to_lowercase().str.extract_all(r"[A-Za-z0-9_\p{L}]+ ?|[^\w\s]")
    words = tokens.alias("token").to_frame().with_row_index("text").explode("token")
    word = pl.col("token").str.strip_chars_end()
    words = words.with_columns(
        word=pl.when(word.str.contains(r"^[a-z]\w*[a-z0-9]$") & ~word.is_in(_STOP_WORDS)).then(word)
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


def _common_phrases(field: Field, common: list[str], runner: QueryRunner) -> CommonPhrases:
    counts = ({"phrase": literal(p), "rows": f"count(*) FILTER ({_mentions(field, p)})"} for p in common)
    query = lines("FROM (", aggregate_rows(counts, runner.relation), ") ORDER BY 2 DESC, 1")
    evidence = runner.cite(f"Rows whose {field.name} holds each common phrase", query)
    return CommonPhrases(evidence, field.name, **first_row(evidence))


def _identifier(field: Field, texts: pl.Series) -> Iterator[Candidate]:
    """Find one name of a machine, an order or an error that stands in far more texts than any other."""
    names = texts.str.head(_MOST_CHARS).str.extract_all(_IDENTIFIER).list.unique().explode().drop_nulls()
    counts = names.alias("name").value_counts().sort("count", "name", descending=True)["count"].to_list()
    first, second = [*counts, 0, 0][:2]
    if first >= max(_FEWEST_ROWS, 0.03 * len(texts), 3 * second) and first < 0.9 * len(texts):
        yield Candidate(
            0.45 + min(first / len(texts), 0.3), field.columns, partial(_common_identifier, field)
        )


def _common_identifier(field: Field, runner: QueryRunner) -> CommonIdentifier:
    query = lines(
        "SELECT name, count(*) AS rows FROM (",
        f"  SELECT unnest(list_distinct(regexp_extract_all({field.sql}, {literal(_IDENTIFIER)}))) AS name",
        f"  FROM {runner.relation}",
        f") GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_SHOWN}",
    )
    evidence = runner.cite(f"Identifiers in {field.name}", query)
    return CommonIdentifier(evidence, field.name, **first_row(evidence))


def _rising(field: Field, uses: pl.DataFrame, axis: TimeAxis, seconds: pl.Series) -> Iterator[Candidate]:
    """Test the phrases whose texts are latest in time. `seconds` dates each text."""
    total = seconds.count()
    position = ((seconds.rank() - 0.5) / total - 0.5).alias("position").to_frame().with_row_index("text")
    leads = uses.select("phrase", "text").explode("text").join(position, on="text").drop_nulls().sort("text")
    leads = leads.group_by("phrase").agg(dated=pl.len(), mean=pl.col("position").mean().round(9))
    ranked = uses.join(leads, on="phrase")
    in_rank, scores = rank_sum_scores(
        ranked["mean"].to_numpy(), ranked["dated"].cast(pl.Int64).to_numpy(), total
    )
    ranked = ranked.with_columns(lead=in_rank, z=scores).sort(
        "z", "length", "phrase", descending=[True, True, False]
    )
    for phrase in _distinct_phrases(ranked, 2):
        lead, z, rows = ranked.filter(pl.col("phrase") == phrase).select("lead", "z", "dated").row(0)
        yield Candidate(
            weight=(0.3 + min(lead, 0.4) * min(5 * rows / total, 1)) * (lead >= _SMALLEST_LEAD),
            columns=field.columns,
            confirm=partial(share_trend, PhraseTrend, axis, field.name, phrase, _mentions(field, phrase)),
            p=bonferroni(normal_p(z), ranked.height),
            record=Trend(field.name, phrase, "share", None),
        )
