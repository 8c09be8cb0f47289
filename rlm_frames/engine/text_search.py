"""The SQL that finds text in any field: by words (BM25), as it is, by pattern, or in other spellings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.sql import ROW, literal, numbered, quote

Mode = Literal["words", "literal", "regex"]
MOST_WORDS, MOST_CHARS = 12, 1_000
_K1, _B = 1.2, 0.75
_BEFORE, _SNIPPET = 120, 400
_STOP_WORDS = set("a an and are at be by for from in is it of on or that the this to was were with".split())
_WORDLESS = re.compile(r"(?:U?(?:TINY|SMALL|BIG|HUGE)?INT|DOUBLE|FLOAT|DECIMAL|DATE|TIME)")
_BOOKKEEPING = {"template", "template_id", "line", "end_line", "event_id", "section"}


@dataclass(frozen=True)
class Search:
    """The queries for one search. `patterns` has a regular expression for each word, or one for all."""

    table: str
    columns: tuple[str, ...]
    patterns: tuple[str, ...]

    @property
    def text(self) -> str:
        return f"concat_ws(chr(10), {', '.join(map(quote, self.columns))})"

    @property
    def any_pattern(self) -> str:
        return literal("|".join(self.patterns))

    @property
    def where(self) -> str:
        return f"regexp_matches({self.text}, {self.any_pattern})"

    def counts(self, time: str | None) -> str:
        cells = ["count(*) AS rows_found", f"min({ROW}) AS first_row"]
        cells += [f"min({time}) AS first, max({time}) AS last"] if time else []
        if self.patterns[1:]:
            every = " AND ".join(f"regexp_matches({self.text}, {literal(p)})" for p in self.patterns)
            cells.append(f"count(*) FILTER ({every}) AS with_all_words")
        return f"SELECT {', '.join(cells)} FROM {quote(numbered(self.table))} WHERE {self.where}"

    def best(self, alike: str | None, beside: list[str], most: int) -> str:
        """Rank the rows found by BM25, with lengths in characters. Rows that are `alike` are shown once."""
        table, positions = quote(numbered(self.table)), range(len(self.patterns))
        counted = ", ".join(
            f"len(regexp_extract_all(_text, {literal(pattern)})) AS _f{i}"
            for i, pattern in enumerate(self.patterns)
        )
        weights = ", ".join(
            f"ln(1 + (any_value(_n) - count_if(_f{i} > 0) + 0.5) / (count_if(_f{i} > 0) + 0.5)) AS _w{i}"
            for i in positions
        )
        damping = f"{_K1} * (1 - {_B} + {_B} * length(_text) / _usual)"
        score = " + ".join(f"_w{i} * _f{i} * {_K1 + 1} / (_f{i} + {damping})" for i in positions)
        at = f"length(regexp_split_to_array(_text, {self.any_pattern})[1])"
        kept = "".join(f"{quote(name)}, " for name in beside)
        return f"""WITH _whole AS (SELECT count(*) AS _n, avg(length({self.text})) AS _usual FROM {table}),
_found AS (
  SELECT {ROW}, {kept}{self.text} AS _text, hash({alike or "_text"}) AS _kind, {counted}
  FROM {table} WHERE {self.where}
),
_weights AS (SELECT {weights} FROM _found, _whole),
_scored AS (SELECT {ROW}, _kind, round({score}, 4) AS _score FROM _found, _whole, _weights),
_best AS (
  SELECT arg_min({ROW}, (-_score, {ROW})) AS {ROW}, max(_score) AS _score, count(*) AS _alike
  FROM _scored GROUP BY _kind ORDER BY 2 DESC, 1 LIMIT {most}
)
SELECT {ROW}, {kept}_score AS bm25, _alike AS rows_alike,
  {excerpt("_text", "_start", _SNIPPET)} AS around_the_match
FROM (SELECT *, greatest({at} - {_BEFORE}, 0) + 1 AS _start FROM _best JOIN _found USING ({ROW}))
ORDER BY _score DESC, {ROW}"""


def excerpt(text: str, start: str, length: int) -> str:
    """Cut out whole words."""
    before = f"substr({text}, greatest({start} - 200, 1), least({start} - 1, 200))"
    lead = rf"regexp_extract({before}, '\S*$')"
    tail = rf"regexp_extract(substr({text}, {start} + {length}, 200), '^\S*')"
    return f"{lead} || substr({text}, {start}, {length}) || {tail}"


def searching(table: str, types: Mapping[str, str], kind: str, query: str, mode: Mode) -> Search:
    _require_query(query)
    unsought = {"log": _BOOKKEEPING, "text": {*_BOOKKEEPING, "source"}}.get(kind, set())
    columns = tuple(name for name, sql_type in types.items() if name not in unsought and sql_type != "BLOB")
    if mode != "regex" and not re.search(r"[\d.:+-]", query):
        # Writing out numbers and times takes longer than the search, and they hold no word.
        columns = tuple(name for name in columns if not _WORDLESS.match(types[name])) or columns
    if mode != "words":
        return Search(table, columns, (f"(?m:{query})" if mode == "regex" else f"(?i:{_escaped(query)})",))
    words = list(dict.fromkeys(re.findall(r"[^\W_]+(?:[.:/-]\d[^\W_]*)*", query.lower())))
    if not words:
        return searching(table, types, kind, query, "literal")
    telling = [word for word in words if word not in _STOP_WORDS] or words
    if len(telling) > MOST_WORDS:
        raise UsageError(f"A search takes at most {MOST_WORDS} words.")
    return Search(table, columns, tuple(map(_word, telling)))


def _require_query(query: object) -> None:
    if not isinstance(query, str) or not query.strip() or len(query) > MOST_CHARS:
        raise UsageError(f"A search takes text of 1 to {MOST_CHARS:,} characters.")


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _word(word: str) -> str:
    """Match a word with a plain ending, also as part of `read_timeout` or `ReadTimeoutError`."""
    if re.search(r"[\u0e00-\u0eff\u2e80-\ud7ff]", word):
        # These scripts have no spaces between words, or join endings on.
        return f"(?i:{_escaped(word)})"
    stem = _escaped(re.sub(r"(?<=[a-z]{3}[^su])s$", "", word))
    # Classes of all the world's letters take the regex engine longer to build than a small table to search.
    other, not_lower = (
        (r"[^a-zA-Z0-9À-ɏ]", r"\b|[^a-z0-9ß-ɏ]") if word.isascii() else (r"[^\pL\pN]", r"[^\p{Ll}\pN]")
    )
    start = rf"(?:^|{other})(?i:{stem})" + (f"|{stem.capitalize()}" if word[0].isalpha() else "")
    return rf"(?:{start})(?i:s|es|d|ed|ing)?(?:$|{not_lower})"


def spellings(table: str, types: Mapping[str, str], value: str, most: int) -> str:
    """List the short values that are like `value` once case, accents and punctuation are set aside."""
    _require_query(value)
    if not (texts := [quote(name) for name, sql_type in types.items() if sql_type == "VARCHAR"]):
        raise UsageError(f"{table} has no column of text.")

    def plain(text: str) -> str:
        return rf"regexp_replace(lower(strip_accents({text})), '[^\pL\pN]+', '', 'g')"

    def initials(text: str) -> str:
        return rf"lower(array_to_string(regexp_extract_all({text}, '(\pL)[\pL\pN]*', 1), ''))"

    return f"""SELECT "column", value, rows FROM (
  SELECT "column", value, count(*) AS rows, {plain("value")} AS plain, {plain(literal(value))} AS sought,
    jaro_winkler_similarity(plain, sought) AS likeness
  FROM (SELECT {", ".join(texts)} FROM {quote(table)}) UNPIVOT (value FOR "column" IN ({", ".join(texts)}))
  WHERE length(value) <= {3 * len(value) + 40} GROUP BY 1, 2
)
WHERE likeness >= 0.93 OR (length(sought) >= 5 AND damerau_levenshtein(plain, sought) <= 1)
  OR (length(sought) >= 3 AND contains(plain, sought))
  OR (length(plain) >= 2 AND plain = {initials(literal(value))})
  OR (length(sought) >= 2 AND sought = {initials("value")})
ORDER BY likeness DESC, rows DESC, 1, 2 LIMIT {most}"""
