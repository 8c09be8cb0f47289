"""Read a file of claims, and the data that they are about."""

import re
import tomllib
from dataclasses import dataclass

import duckdb

import rlm_frames as rlm


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    is_true: bool
    data: rlm.Dataset
    question: str
    queries: list[str]
    says: str
    misprint: str = ""
    """The text that makes the claim false, where only the printing of a figure does."""


def read_cases(path):
    written = tomllib.loads(path.read_text(encoding="utf-8"))
    datasets = {name: read_data(tables, path.parent) for name, tables in written["data"].items()}
    return [
        Case(
            name,
            kind,
            truth == "true",
            datasets[analysis["data"]],
            analysis["question"],
            analysis["queries"],
            **(claim if isinstance(claim, dict) else {"says": claim}),
        )
        for analysis in written["analyses"]
        for truth in ("false", "true")
        for kind, claims in analysis.get(truth, {}).items()
        for name, claim in claims.items()
    ]


def read_data(tables, folder):
    sources = {
        name: duckdb.sql(source).pl() if re.match(r"(SELECT|FROM) ", source) else folder / source
        for name, source in tables.items()
    }
    return rlm.read(sources if len(sources) > 1 else next(iter(sources.values())))
