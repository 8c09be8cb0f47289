"""Hide the value of an excluded column where another column of its row repeats it."""

import re
from collections.abc import Collection, Mapping

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import quote

EXCLUDED = "[excluded]"
# A shorter value would be found by chance: anywhere, inside a word, or as an equal number.
_SHORTEST, _SHORTEST_INSIDE, _SHORTEST_NUMBER = 3, 6, 7
_NESTED = re.compile(r"STRUCT.*|MAP.*|.*\]", re.DOTALL)
_WHOLE = re.compile(r"U?(?:INTEGER|BIGINT|HUGEINT)")


def without_repeats(
    database: Database, rows: str, types: Mapping[str, str], gone: Collection[str], others: Collection[str]
) -> tuple[str, bool]:
    """Return the query `rows` with the values of `gone` hidden in `others`, and whether any repeats one."""
    pairs = [
        ((value, kind), other, test)
        for name in sorted(gone)
        for value, kind in _spellings(quote(name), types[name])
        for other in others
        if (test := _repeats(value, kind, quote(other), types[other]))
    ]
    if not pairs:
        return rows, False
    # Every query pays for the columns that are scrubbed, so those that need it are found once.
    tests = ", ".join(f"bool_or({test}) AS t{i}" for i, (*_, test) in enumerate(pairs))
    found = database.fetch(f"SELECT {tests} FROM ({rows})").row(0)
    pairs = [pair for pair, is_found in zip(pairs, found, strict=True) if is_found]
    for spelling in dict.fromkeys(spelling for spelling, *_ in pairs):
        cells = (
            f"CASE WHEN {test} THEN {_scrubbed(*spelling, quote(other), types[other])}"
            f" ELSE {quote(other)} END AS {quote(other)}"
            for own, other, test in pairs
            if own == spelling
        )
        rows = f"SELECT * REPLACE ({', '.join(cells)}) FROM ({rows})"
    return rows, bool(pairs)


def _spellings(column: str, kind: str) -> list[tuple[str, str]]:
    """Pair with its type each way to write a value: as it is, and as in a URL where that differs."""
    encoded = "nullif(url_encode({0}), {0})"
    if _NESTED.fullmatch(kind):
        in_urls = f"list_filter({_leaves(column)}, lambda _u: url_encode(_u) <> _u)"
        return [(column, kind), (f"list_transform({in_urls}, lambda _u: url_encode(_u))", "VARCHAR[]")]
    return [(column, kind), *[(encoded.format(column), kind)] * (kind == "VARCHAR")]


def _text(column: str, kind: str) -> str:
    return f"to_json({column})::VARCHAR" if _NESTED.fullmatch(kind) else f"{column}::VARCHAR"


def _leaves(column: str) -> str:
    return f"list_filter(json_extract_string(to_json({column}), '$..*'), lambda _v: _v[1] NOT IN ('[', '{{'))"


def _repeats(column: str, kind: str, other: str, other_kind: str) -> str | None:
    """Write the condition under which `other` may repeat `column`, or None if its type cannot."""
    if kind == "BOOLEAN":
        return None
    if _WHOLE.fullmatch(other_kind):
        is_same = f"length({column}::VARCHAR) >= {_SHORTEST_NUMBER} AND {column}::VARCHAR = {other}::VARCHAR"
        return is_same if kind == "VARCHAR" or _WHOLE.fullmatch(kind) else None
    if other_kind != "VARCHAR" and not _NESTED.fullmatch(other_kind):
        return None

    def holds(value: str) -> str:
        value = _as_written(value, other_kind)
        return (
            f"length({value}) >= {_SHORTEST} AND contains(lower({_text(other, other_kind)}), lower({value}))"
        )

    if _NESTED.fullmatch(kind):
        return f"len(list_filter({_leaves(column)}, lambda _v: {holds('_v')})) > 0"
    return holds(f"{column}::VARCHAR")


def _as_written(value: str, other_kind: str) -> str:
    """A nested column is searched as JSON, which escapes some characters."""
    return f"(to_json({value})::VARCHAR)[2:-2]" if _NESTED.fullmatch(other_kind) else value


def _scrubbed(column: str, kind: str, other: str, other_kind: str) -> str:
    if _WHOLE.fullmatch(other_kind):
        return "NULL"
    text = _text(other, other_kind)
    if _NESTED.fullmatch(kind):
        step = _replaced("_t", _as_written("_v", other_kind))
        scrubbed = f"list_reduce({_leaves(column)}, lambda _t, _v: {step}, {text})"
    else:
        scrubbed = _replaced(text, _as_written(f"{column}::VARCHAR", other_kind))
    # Where the value was a number in a nested cell, that is JSON no more, and the cell is null.
    return (
        f"TRY_CAST(TRY_CAST({scrubbed} AS JSON) AS {other_kind})"
        if _NESTED.fullmatch(other_kind)
        else scrubbed
    )


def _replaced(text: str, value: str) -> str:
    word = rf"'(^|[^[:alnum:]])' || regexp_escape({value}) || '($|[^[:alnum:]])'"
    # Each match takes the mark after it, so a repeat straight after another needs a second pass.
    once = rf"regexp_replace({text}, {word}, '\1{EXCLUDED}\2', 'gi')"
    return (
        f"CASE WHEN length({value}) < {_SHORTEST} THEN {text}"
        rf" WHEN length({value}) < {_SHORTEST_INSIDE}"
        rf" THEN regexp_replace({once}, {word}, '\1{EXCLUDED}\2', 'gi')"
        # A pattern that differs by row is slow, so it is kept for a value in another case.
        f" WHEN contains(lower(replace({text}, {value}, '')), lower({value}))"
        f" THEN regexp_replace({text}, regexp_escape({value}), '{EXCLUDED}', 'gi')"
        f" ELSE replace({text}, {value}, '{EXCLUDED}') END"
    )
