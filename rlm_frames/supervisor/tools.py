"""The supervisor's tools, as the model sees them."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

from pydantic import BaseModel, Field


class Sql(BaseModel):
    """Run one read-only SELECT. The result is kept as evidence."""

    title: str = Field(description="What the result shows, in a few words and without figures.")
    query: str


class AskAnalysts(BaseModel):
    """Have one analyst read each partition and report what recurs and what is odd, which is then counted."""

    question: str = Field(description="What to look for. The analysts see nothing of this conversation.")
    partitions: list[int] = Field(description="Partition numbers, at most 20. Empty means all.")


class Claim(BaseModel):
    """One to three sentences, with figures as references such as {{q1.total}}."""

    text: str
    evidence: list[str] = Field(description="The ids of the evidence that it rests on.")


class KeyFinding(Claim):
    """A claim that supports the answer. Confidence runs from 0 to 1."""

    confidence: float


class Submit(BaseModel):
    """Give the answer and end the analysis."""

    summary: Claim = Field(description="The answer to the question, in up to four sentences.")
    value: str = Field(
        description=(
            "Where the answer is one cell, its reference, such as q1.total. Where it is a whole result, its"
            " id, such as q1. Otherwise empty."
        )
    )
    findings: list[KeyFinding] = Field(description="At most six, the most important first.")
    patterns: list[Claim] = Field(description="What holds or differs across partitions.")
    trends: list[Claim]
    risks: list[Claim]
    recommendations: list[Claim]
    confidence: float = Field(description="In the answer as a whole, from 0 to 1.")


TOOLS: dict[str, type[Sql | AskAnalysts | Submit]] = {
    "sql": Sql,
    "ask_analysts": AskAnalysts,
    "submit": Submit,
}


@cache
def definitions() -> list[dict[str, Any]]:
    import anthropic

    return [
        {
            "name": name,
            "description": inspect.getdoc(model),
            "input_schema": anthropic.transform_schema(model),
            "strict": True,
        }
        for name, model in TOOLS.items()
    ]
