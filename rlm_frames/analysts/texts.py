"""The texts of a table that only reading can judge, and the choice of those that analysts are shown."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import NUMBERED, ROW, quote
from rlm_frames.survey.detectors.logs.log_contents import is_access_log
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.sql import lines
from rlm_frames.survey.study import Study

TEXT_CHARS = 4_000
"""A longer text is shown by its start and its end."""
_MOST_COLUMNS, _FEWEST_DISTINCT, _MOST_CANDIDATES, _CHARS_FOR_VARIETY = 3, 21, 200_000, 400
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{8}"
# A sentence has a word in lower case, or is all capitals. A name or an address is neither.
_SENTENCE = rf"\s[^\s\p{{Lu}}\d]{{2}}|^\P{{Ll}}*(?:\s\p{{Lu}}+){{5}}|{_UNSPACED}"
# The columns that say who wrote a line of a log, the most telling first.
_WRITERS = ("service", "program", "logger", "component", "source")
_ROOM_FOR_REPEATS = 64_000
_BYTES_AROUND_A_TEXT, _BYTES_AROUND_A_TEMPLATE, _EXAMPLES = 14, 110, 3


@dataclass(frozen=True)
class TextSource:
    """`sql` gives each row's text. In a log that is its template, which is shown by examples."""

    sql: str
    columns: tuple[str, ...]
    noun: str

    @property
    def is_log(self) -> bool:
        return self.noun == "template"

    @property
    def example(self) -> str:
        """The SQL for a row's text as a reader would quote it."""
        return "message" if self.is_log else self.sql


def text_source(study: Study) -> TextSource | None:
    profile = study.profile
    if profile.kind == "text":
        return TextSource("text", ("text",), "line")
    if profile.kind == "log":
        has_templates = {"template", "message"} <= profile.schema.keys() and not is_access_log(profile.schema)
        return TextSource("template", ("message",), "template") if has_templates else None
    names = sorted(_prose_columns(profile), key=lambda name: not study.is_asked_about([name]))[:_MOST_COLUMNS]
    if not (columns := tuple(name for name in profile.schema if name in names)):
        return None
    cells = ", ".join(map(quote, columns))
    return TextSource(f"nullif(concat_ws(' | ', {cells}), '')" if columns[1:] else cells, columns, "text")


def _prose_columns(profile: Profile) -> list[str]:
    """Return the columns of sentences, those with the most different text first."""
    spaced, sizes = {field.name for field in profile.roles.texts}, dict[str, float]()
    for name in (name for name, dtype in profile.schema.items() if dtype in (pl.String, pl.Categorical)):
        values = profile.sample[name].drop_nulls().cast(pl.String).head(5_000).unique()
        is_prose = values.str.contains(_SENTENCE if name in spaced else _UNSPACED)
        if len(values) >= _FEWEST_DISTINCT and is_prose.sum() * 3 > len(values):
            sizes[name] = int(values.str.len_bytes().sum())
    return sorted(sizes, key=lambda name: -sizes[name])


def chosen_texts(database: Database, source: TextSource, part: str, within: str, room: float) -> pl.DataFrame:
    """List `part, ROW, copies, total, size` for texts of about `room` bytes in all, in the order of rows.

    Each text is shown in the partition where it first comes. The rarest are shown again in later ones, in a
    fixed room, so that more rows of the same texts cost no more. `part` and `within` are SQL.
    """
    around = _BYTES_AROUND_A_TEMPLATE if source.is_log else _BYTES_AROUND_A_TEXT
    size = f"least(strlen({source.sql}), {TEXT_CHARS}) * {_EXAMPLES if source.is_log else 1} + {around}"
    query = lines(
        f"SELECT part, {ROW}, copies, (sum(copies) OVER same)::BIGINT AS total, size,",
        f"  {ROW} = min({ROW}) OVER same AS is_first",
        "FROM (",
        f"  SELECT {part} AS part, hash({source.sql}) AS key, min({ROW}) AS {ROW}, count(*) AS copies,",
        f"    min({size}) AS size",
        f"  FROM {NUMBERED} WHERE {within} AND trim({source.sql}) <> '' GROUP BY 1, 2",
        ") WINDOW same AS (PARTITION BY key)",
        f"ORDER BY is_first DESC, hash({ROW}) LIMIT {_MOST_CANDIDATES}",
    )
    texts = database.query(query)
    first, repeats = texts.filter("is_first"), texts.filter(~pl.col("is_first"))
    if (left := room - int(first["size"].sum())) < 0:
        first = _most_varied_first(database, source, first).filter(pl.col("size").cum_sum() <= room)
    repeats = repeats.sort("total", ROW).filter(pl.col("size").cum_sum() <= min(left, _ROOM_FOR_REPEATS))
    return pl.concat([first, repeats]).drop("is_first").sort(ROW)


def _most_varied_first(database: Database, source: TextSource, texts: pl.DataFrame) -> pl.DataFrame:
    """Take turns between the texts that bring the most unusual words, and those that most rows hold.

    `texts` is in random order, which breaks ties, so the second turn is a random choice where none repeats.
    """
    words = f"regexp_extract_all(lower(left({source.sql}, {_CHARS_FOR_VARIETY})), '\\pL{{3,}}')"
    query = lines(
        f"SELECT holder AS {ROW}, count(*) AS novelty FROM (",
        f"  SELECT arg_min({ROW}, hash({ROW})) AS holder",
        f"  FROM (SELECT {ROW}, unnest(list_distinct({words})) AS word FROM {NUMBERED})",
        "  GROUP BY word",
        ") GROUP BY 1",
    )
    texts = texts.join(database.only(texts[ROW]).query(query), on=ROW, how="left", maintain_order="left")
    by_novelty = (-pl.col("novelty") / pl.col("size").sqrt()).rank("ordinal")
    turn = pl.min_horizontal(by_novelty, (-pl.col("total")).rank("ordinal"))
    return texts.sort(turn, ROW).drop("novelty")


def shown_texts(
    study: Study, source: TextSource, texts: pl.DataFrame, part: str, within: str
) -> pl.DataFrame:
    """Fetch chosen texts with their `part`, in the columns that an analyst sees."""
    database = study.dataset.database
    if not source.is_log:
        cells = ", ".join(map(quote, source.columns))
        rows = database.only(texts[ROW]).query(f"SELECT {ROW}, {cells} FROM {NUMBERED}")
        return texts.select(_part="part", _row=ROW).join(rows, on=ROW, maintain_order="left")
    # By the hash of the message, a rare value is as likely to be shown as a common one.
    picks = (
        f"arg_{end}(message, {by})"
        for by in ("(strlen(message), hash(message))", "hash(message)")
        for end in ("min", "max")
    )
    writers = [name for name in _WRITERS if name in study.profile.schema and study.rows[name].n_unique() > 1]
    about = ", ".join(f"arg_min({name}, {ROW}) AS {name}" for name in ("level", *writers[:1]))
    query = lines(
        f"SELECT {part} AS _part, min({ROW}) AS {ROW}, {about},",
        f"  min(timestamp) AS first, max(timestamp) AS last, arg_min(message, {ROW}) AS message,",
        f"  [{', '.join(picks)}] AS other_examples",
        f"FROM {NUMBERED} WHERE {within} GROUP BY 1, template",
    )
    others = pl.col("other_examples").list.set_difference(pl.concat_list("message")).list.head(_EXAMPLES - 1)
    counts = texts.select(ROW, lines_here="copies", lines_in_all="total")
    return counts.join(database.query(query), on=ROW, maintain_order="left").with_columns(others)


class TextCoverage(NamedTuple):
    """The distinct texts that were read and that there are, and the rows that hold each."""

    texts_read: int
    texts: int
    rows_read: int
    rows: int
    texts_cut: int


def text_coverage(database: Database, source: TextSource, rows_shown: pl.Series) -> TextCoverage:
    seen = database.only(rows_shown).query(f"SELECT DISTINCT hash({source.sql}) AS key FROM {NUMBERED}")
    query = lines(
        "SELECT count(seen.key), count(*), sum(n) FILTER (seen.key IS NOT NULL), sum(n),",
        f"  count(seen.key) FILTER (size > {TEXT_CHARS})",
        "FROM (",
        f"  SELECT hash({source.sql}) AS key, count(*) AS n, max(length({source.sql})) AS size",
        f"  FROM {NUMBERED} WHERE trim({source.sql}) <> '' GROUP BY 1",
        ")",
        "LEFT JOIN _texts_seen AS seen USING (key)",
    )
    return TextCoverage(*database.with_table("_texts_seen", seen).query(query).fill_null(0).row(0))
