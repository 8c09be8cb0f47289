"""The views `template_1`, `template_2` and so on: one template's rows, with each <*> as a typed column.

Those are the first table's. Any log of a dict has them under its own name, as in `app_template_1`.
"""

import re
from collections.abc import Sequence

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, TABLE, literal, numbered, quote
from rlm_frames.reading.logs.templates import WILDCARD
from rlm_frames.reading.state import OWN_VALUE

_MOST_PARAMETERS = 50
_WHOLE, _DECIMAL = r"-?(?:0|[1-9]\d{0,17})", r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"
_UNITS: dict[str, dict[str, float]] = {
    "ms": (
        {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "min": 60_000}
        | dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1_000)
    ),
    "bytes": (
        dict.fromkeys(("B", "byte", "bytes"), 1)
        | {"kB": 1_000}
        | {f"{prefix}B": 1_000**power for power, prefix in enumerate("KMGT", 1)}
        | {f"{prefix}iB": 1_024**power for power, prefix in enumerate("KMGT", 1)}
    ),
}


def parameter_view(logs: Sequence[str], database: Database, name: str) -> str | None:
    """Return the query behind `name`, if it names a template of one of the tables in `logs`."""
    prefixes = {f"{log.lower()}_": log for log in logs}
    if any(map(database.is_first, logs)):
        prefixes[""] = TABLE
    match = re.fullmatch(r"(.*)template_([1-9]\d{0,9})", name)
    if not match or match[1] not in prefixes:
        return None
    table, where = quote(numbered(prefixes[match[1]])), f"template_id = {match[2]}"
    templates = database.query(f"SELECT template FROM {table} WHERE {where} LIMIT 1")
    if templates.is_empty():
        return None
    words = templates.item().split(WILDCARD, _MOST_PARAMETERS)
    if WILDCARD in words[-1]:
        words[-1] = ""
    kept = f"{ROW}, timestamp, level, source, line, message"
    if (own := f"{OWN_VALUE}message") in database.column_types(prefixes[match[1]]):
        kept += f", {own}"
    if len(words) == 1:
        return f"SELECT {kept} FROM {table} WHERE {where}"
    pattern = "(.*?)".join(r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in words)
    names = [f"p{i}" for i in range(1, len(words))]
    anchored = literal(rf"^\s*{pattern}\s*$")
    rows = (
        f"SELECT {kept}, unnest(regexp_extract(split_part(message, chr(10), 1), {anchored}, {names})) FROM"
        f" {table} WHERE {where}"
    )
    readings = list(map(_readings, names))
    tests = (f"[{', '.join(f'bool_and({test})' for test in tried)}]" for tried in readings)
    passed = database.query(f"SELECT {', '.join(tests)} FROM ({rows})").row(0)
    typed = (list(tried.values())[holds.index(True)] for tried, holds in zip(readings, passed, strict=True))
    return f"SELECT {kept}, {', '.join(typed)} FROM ({rows})"


def _readings(name: str) -> dict[str, str]:
    """Map what every value must pass to the column that it then makes, the narrowest type first."""
    # A full stop after a value is masked with it.
    value = f"rtrim({name}, '.')"
    readings = {
        f"regexp_full_match({value}, '{_WHOLE}')": f"{value}::BIGINT AS {name}",
        f"regexp_full_match({value}, '{_DECIMAL}')": f"{value}::DOUBLE AS {name}",
    }
    for target, units in _UNITS.items():
        pattern = rf"^({_DECIMAL}) ?({'|'.join(units)})(?: \(.*\))?$"
        factors = " ".join(f"WHEN '{unit}' THEN {literal(float(factor))}" for unit, factor in units.items())
        number, unit = (f"regexp_extract({value}, '{pattern}', {group})" for group in (1, 2))
        readings[f"regexp_matches({value}, '{pattern}')"] = (
            f"{number}::DOUBLE * CASE {unit} {factors} END AS {name}_{target}"
        )
    return readings | {"true": name}
