"""Pieces of SQL that the survey's queries share."""

from collections.abc import Iterable, Mapping

from rlm_frames.engine.sql import quote

IS_ERROR = "level IN ('ERROR', 'FATAL')"
IS_WARNING = "level = 'WARN'"
IS_PROBLEM = "level IN ('WARN', 'ERROR', 'FATAL')"
MOST_LISTED = 12
"""The most values that a query ranks, and so the most bars in its chart."""
FIRST_LINE = "split_part(message, chr(10), 1)"


def lines(*clauses: str) -> str:
    """Join the lines of a query, leaving out empty ones."""
    return "\n".join(filter(None, clauses))


def all_of(*conditions: str) -> str:
    return " AND ".join(condition for condition in conditions if condition != "true") or "true"


def aggregate_rows(rows: Iterable[Mapping[str, str]], relation: str) -> str:
    """Write a query that makes several rows in one scan. Each maps its columns to aggregates or literals."""
    structs = (", ".join(f"{quote(name)}: {value}" for name, value in row.items()) for row in rows)
    return lines(
        "SELECT unnest([",
        ",\n".join(f"  {{{struct}}}" for struct in structs),
        "], recursive := true)",
        f"FROM {relation}",
    )
