"""Data for the small charts that a page draws in HTML: column summaries and the timeline of calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from rlm_frames.base.formatting import counted, dollars, duration, figure, percent

if TYPE_CHECKING:
    from rlm_frames.claude.calls import Call
    from rlm_frames.results.run import Frames

_MOST_VALUES, _MOST_SPANS, _ROUNDING = 5, 150, 0.005
_LANES = {
    "answer": "supervisor",
    "slice": "delegated slices",
    "report": "analysts",
    "repair": "analysts' repairs",
}
_LANES |= {"rows": "reading rows", "labels": "finding labels", "llm_query": "prompts from code"}


@dataclass(frozen=True)
class Column:
    """A summary of one column: its commonest `values` (name, share, basis), or its `spread` and box plot."""

    name: str
    values: list[tuple[str, float, str]]
    spread: list[tuple[str, str]]
    box: tuple[float, ...]
    """Where the quartiles lie between the least and the greatest, from 0 to 1."""
    remark: str


def columns(frames: Frames, most: int) -> list[Column]:
    counts = frames.frequencies.filter(pl.col("label").is_null()).partition_by("column", as_dict=True)
    spreads = {row["column"]: row for row in frames.distributions.iter_rows(named=True)}
    labelled_first = sorted(counts, key=lambda key: (counts[key]["basis"] == "exact").all())
    found = []
    for name in list(dict.fromkeys([*(name for (name,) in labelled_first), *spreads]))[:most]:
        if (name,) in counts:
            top = counts[(name,)].head(_MOST_VALUES).select("value", "share", "basis")
            values = [(figure(value), share, basis) for value, share, basis in top.iter_rows()]
            found.append(Column(name, values, [], (), _others(counts[(name,)])))
        elif (row := spreads[name])["min"] is not None:
            reach = (row["max"] - row["min"]) or 1
            box = tuple((row[part] - row["min"]) / reach for part in ("p25", "median", "p75"))
            spread = [(part, figure(row[part])) for part in ("min", "median", "max")]
            found.append(Column(name, [], spread, box, f"missing: {row['nulls']:,}" if row["nulls"] else ""))
    return found


def _others(counts: pl.DataFrame) -> str:
    """Say what the values that are not shown hold. Rows with several labels would be counted twice."""
    if (counts["basis"] != "exact").any() and abs(float(counts["share"].sum()) - 1) > _ROUNDING:
        more = int((counts["count"][_MOST_VALUES:] > 0).sum())
        return counted(more, "more label") if more else ""
    rest = 1 - float(counts["share"].head(_MOST_VALUES).sum())
    return f"others: {percent(rest)}" if rest > 1e-6 else ""


@dataclass(frozen=True)
class Lane:
    """One row of the timeline. A span is a call's start and length as shares of the run, and if it failed."""

    name: str
    summary: str
    spans: list[tuple[float, float, bool]]


def timeline(calls: Sequence[Call]) -> tuple[list[Lane], str]:
    """Return a lane for each kind of call that was sent, and the time that they span."""
    if not (sent := [call for call in calls if not call.is_cached]):
        return [], ""
    first = min(call.started for call in sent)
    whole = max((call.started - first).total_seconds() + call.seconds for call in sent) or 1.0
    kinds: dict[str, list[Call]] = {}
    for call in sent:
        kind = call.purpose.partition(":")[0]
        kinds.setdefault(_LANES.get(kind, kind), []).append(call)
    lanes = []
    for name, own in kinds.items():
        costs, failed = [call.dollars for call in own], sum(call.reply is None for call in own)
        said = [counted(len(own), "call"), f"{failed:,} failed" * bool(failed)]
        said.append("" if None in costs else dollars(sum(filter(None, costs))))
        spans = [
            ((call.started - first).total_seconds() / whole, call.seconds / whole, call.reply is None)
            for call in own[:: len(own) // _MOST_SPANS + 1]
        ]
        lanes.append(Lane(name, ", ".join(filter(None, said)), spans))
    return lanes, duration(whole)
