"""Names and values written into SQL, so that they stay names and values."""

import re
from collections.abc import Iterable
from datetime import date, datetime

TABLE = "data"
ROW = "_row"
READS_THE_CLOCK = re.compile(r"(?i)\b(?:now|today|ago|age)\s*\(|current_|localtime|transaction_timestamp")


def numbered(table: str) -> str:
    """Name the view that shows `table` with each row's number, from 1, in `ROW`."""
    return f"{table}_numbered"


NUMBERED = numbered(TABLE)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def mentions(sql: str, name: str) -> bool:
    """Tell whether the text holds this name as a whole word, in any case."""
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql))


def literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool | int):
        return str(value)
    if isinstance(value, float):
        return f"'{value!r}'::DOUBLE"
    if isinstance(value, datetime):
        return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
    if isinstance(value, date):
        return f"DATE '{value}'"
    text = "'" + str(value).replace("'", "''") + "'"
    # The parser stops at a NUL.
    return "(" + text.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else text


def distinct_names(names: Iterable[str | None], taken: Iterable[str] = ()) -> list[str]:
    """Name blank columns and number repeated ones. SQL takes `a` and `A` for one name."""
    wanted = [(name or "").replace("\0", "") or f"column_{i}" for i, name in enumerate(names, 1)]
    used = {name.lower() for name in taken}
    spoken_for = {name.lower() for name in wanted}
    last_suffix: dict[str, int] = {}
    result = []
    for name in wanted:
        chosen = name
        while (
            chosen.lower() in used or _is_pattern(chosen) or (chosen != name and chosen.lower() in spoken_for)
        ):
            last_suffix[name] = last_suffix.get(name, 1) + 1
            chosen = f"{name}_{last_suffix[name]}"
        used.add(chosen.lower())
        result.append(chosen)
    return result


def _is_pattern(name: str) -> bool:
    """Tell a name that polars takes to select several columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))
