"""Ask a question of a large table or log: DuckDB counts, Claude explains."""

from rlm_frames.interfaces import polars_namespace as _polars_namespace  # noqa: F401
lazy from rlm_frames.base.errors import (
    AccessError,
    BudgetError,
    Error,
    FailedRowsWarning,
    ModelError,
    QueryError,
    ReadError,
    UsageError,
)
lazy from rlm_frames.base.settings import configure
lazy from rlm_frames.claude.cache import clear_cache
lazy from rlm_frames.claude.calls import usage
lazy from rlm_frames.interfaces.analysis import Analysis
lazy from rlm_frames.interfaces.api import Plan, analyze, load, plan
lazy from rlm_frames.interfaces.checkup.checks import doctor
lazy from rlm_frames.interfaces.operations import patterns
lazy from rlm_frames.interfaces.operators import classify, estimate, extract, matches, score
lazy from rlm_frames.interfaces.reading import Dataset, read
lazy from rlm_frames.interfaces.sql.query import sql
lazy from rlm_frames.interfaces.sql.registration import register
lazy from rlm_frames.reading.logs.templates import mine_templates
lazy from rlm_frames.survey.partitions.specs import (
    by_chars,
    by_column,
    by_lines,
    by_pattern,
    by_rows,
    by_search,
    by_time,
)

__all__ = [
    "AccessError",
    "Analysis",
    "BudgetError",
    "Dataset",
    "Error",
    "FailedRowsWarning",
    "ModelError",
    "Plan",
    "QueryError",
    "ReadError",
    "UsageError",
    "analyze",
    "by_chars",
    "by_column",
    "by_lines",
    "by_pattern",
    "by_rows",
    "by_search",
    "by_time",
    "classify",
    "clear_cache",
    "configure",
    "doctor",
    "estimate",
    "extract",
    "load",
    "matches",
    "mine_templates",
    "patterns",
    "plan",
    "read",
    "register",
    "score",
    "sql",
    "usage",
]


def __dir__() -> list[str]:
    return __all__
