"""Ask a question of a large table or log: DuckDB counts, Claude explains."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from rlm_frames.interfaces import polars_namespace as _polars_namespace  # noqa: F401

if TYPE_CHECKING:
    from rlm_frames.base.errors import AccessError as AccessError
    from rlm_frames.base.errors import BudgetError as BudgetError
    from rlm_frames.base.errors import Error as Error
    from rlm_frames.base.errors import FailedRowsWarning as FailedRowsWarning
    from rlm_frames.base.errors import ModelError as ModelError
    from rlm_frames.base.errors import QueryError as QueryError
    from rlm_frames.base.errors import ReadError as ReadError
    from rlm_frames.base.errors import UsageError as UsageError
    from rlm_frames.base.settings import configure as configure
    from rlm_frames.claude.cache import clear_cache as clear_cache
    from rlm_frames.claude.calls import usage as usage
    from rlm_frames.interfaces.analysis import Analysis as Analysis
    from rlm_frames.interfaces.api import Plan as Plan
    from rlm_frames.interfaces.api import analyze as analyze
    from rlm_frames.interfaces.api import load as load
    from rlm_frames.interfaces.api import plan as plan
    from rlm_frames.interfaces.checkup.checks import doctor as doctor
    from rlm_frames.interfaces.operations import patterns as patterns
    from rlm_frames.interfaces.operators import classify as classify
    from rlm_frames.interfaces.operators import estimate as estimate
    from rlm_frames.interfaces.operators import extract as extract
    from rlm_frames.interfaces.operators import matches as matches
    from rlm_frames.interfaces.operators import score as score
    from rlm_frames.interfaces.reading import Dataset as Dataset
    from rlm_frames.interfaces.reading import read as read
    from rlm_frames.interfaces.sql.query import sql as sql
    from rlm_frames.interfaces.sql.registration import register as register
    from rlm_frames.reading.logs.templates import mine_templates as mine_templates
    from rlm_frames.survey.partitions.specs import by_chars as by_chars
    from rlm_frames.survey.partitions.specs import by_column as by_column
    from rlm_frames.survey.partitions.specs import by_lines as by_lines
    from rlm_frames.survey.partitions.specs import by_pattern as by_pattern
    from rlm_frames.survey.partitions.specs import by_rows as by_rows
    from rlm_frames.survey.partitions.specs import by_search as by_search
    from rlm_frames.survey.partitions.specs import by_time as by_time

_MODULES = {
    "claude.cache": ("clear_cache",),
    "claude.calls": ("usage",),
    "interfaces.operators": ("classify", "estimate", "extract", "matches", "score"),
    "interfaces.sql.query": ("sql",),
    "interfaces.sql.registration": ("register",),
    "base.errors": (
        "AccessError",
        "BudgetError",
        "Error",
        "FailedRowsWarning",
        "ModelError",
        "QueryError",
        "ReadError",
        "UsageError",
    ),
    "base.settings": ("configure",),
    "interfaces.checkup.checks": ("doctor",),
    "interfaces.analysis": ("Analysis",),
    "interfaces.api": ("Plan", "analyze", "load", "plan"),
    "interfaces.operations": ("patterns",),
    "interfaces.reading": ("Dataset", "read"),
    "reading.logs.templates": ("mine_templates",),
    "survey.partitions.specs": (
        "by_chars",
        "by_column",
        "by_lines",
        "by_pattern",
        "by_rows",
        "by_search",
        "by_time",
    ),
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
