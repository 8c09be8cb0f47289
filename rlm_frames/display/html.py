"""Results, datasets and plans as HTML. The notebook cell and the file share their templates."""

import base64
import os
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from rlm_frames.base.atomic_files import replacing
from rlm_frames.base.formatting import clipped, counted, dollars, figure, percent
from rlm_frames.display import inline_charts
from rlm_frames.display.tables import short, table
from rlm_frames.display.text import SECTION_TITLES, account, key_title, survey_title, without_controls
from rlm_frames.engine.masking import masked_output
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Figure
lazy from rlm_frames.display.drawing import draw

if TYPE_CHECKING:
    import jinja2

    from rlm_frames.results.run import Run

MOST_BYTES = 1_900_000
_FRAME_TITLES = {
    "anomalies": "Anomalies",
    "trends": "Trends",
    "associations": "Associations",
    "distributions": "Distributions",
    "frequencies": "Frequencies",
    "partitions": "Partitions",
    "rejects": "Left out while reading",
    "usage": "Usage",
}


@dataclass(frozen=True)
class _Limits:
    """Limits on how much a page shows, which keep it under `MOST_BYTES`."""

    rows: int
    cell_chars: int
    query_chars: int
    evidence: int
    chart_bytes: int
    parts: int
    """The most parts of one statement, each of up to `query_chars` characters."""


_LIMITS = (
    _Limits(30, 200, 6_000, 120, 1_200_000, 200),
    _Limits(8, 80, 2_000, 80, 800_000, 100),
    _Limits(2, 30, 500, 40, 400_000, 40),
    _Limits(1, 20, 120, 20, 200_000, 12),
)


def image(chart: Chart) -> str:
    """Embed a chart as an image, in which a browser runs no script and fetches nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(draw(chart)._repr_svg_().encode()).decode()


def _quoted(text: str) -> list[str]:
    """Split so that every second piece is a value from the data."""
    return re.split("(“[^“”]*”)", text)


def _with_punctuation(parts: Sequence[str | Figure]) -> list[tuple[str, str | Figure, str]]:
    """Attach to each figure the punctuation around it, so that no line break separates them."""
    pieces: list[str | Figure] = []
    for part in parts:
        if isinstance(part, Figure) and " to " in part.text:
            # A button cannot break across lines, so a period of time gets two buttons.
            start, _, end = part.text.partition(" to ")
            pieces += [replace(part, text=start), " to ", replace(part, text=end)]
        else:
            pieces.append(part)
    before, after = [""] * len(pieces), [""] * len(pieces)
    for i in range(len(pieces)):
        if isinstance(text := pieces[i], str):
            if i and isinstance(pieces[i - 1], Figure):
                after[i - 1], text = text[: len(text) - len(rest := text.lstrip(").,;:”"))], rest
            if text.endswith(("(", "“")) and any(
                isinstance(following, Figure) for following in pieces[i + 1 : i + 2]
            ):
                before[i + 1], text = text[-1], text[:-1]
            pieces[i] = text
    return list(zip(before, pieces, after, strict=True))


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rlm_frames.display"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "table": table,
        "short": short,
        "percent": percent,
        "quoted": _quoted,
        "glued": _with_punctuation,
    }
    templates.filters |= {"figure": figure, "counted": counted, "dollars": dollars}
    templates.filters["verbatim"] = lambda text, most: clipped(
        without_controls(masked_output(text[: most + 2_000])), most
    )
    templates.filters["across"] = lambda share: f"{100 * min(max(share, 0), 1):.1f}%"
    templates.tests["figure"] = lambda part: isinstance(part, Figure)
    return templates


def fragment(template: str, **values: Any) -> str:
    # Several results can share a notebook page, so their ids must differ.
    usual = {"anchor": f"rlm-{uuid.uuid4().hex[:8]}", "room": _LIMITS[0], "image": image, "evidence": {}}
    return _templates().get_template(template).render(usual | values)


def _images_within(most_bytes: int, drawn: dict[int, str]) -> Callable[[Chart], str]:
    def next_image(chart: Chart) -> str:
        nonlocal most_bytes
        if id(chart) not in drawn:
            drawn[id(chart)] = image(chart)
        most_bytes -= len(drawn[id(chart)])
        return drawn[id(chart)] if most_bytes >= 0 else ""

    return next_image


def _old_and_new(changes: pl.DataFrame) -> pl.DataFrame:
    """Put the figures that changed first."""
    shown = changes.select("evidence", "row", "column", before="before_text", after="after_text")
    return shown.sort(pl.col("before") == pl.col("after"), maintain_order=True)


def _result(template: str, run: Run, **values: Any) -> str:
    """Show less of each table and query until the whole fits."""
    frames = {title: getattr(run.frames, name) for name, title in _FRAME_TITLES.items()}
    frames["Frequencies"] = run.frames.frequencies.group_by("column", maintain_order=True).head(5)
    if run.changes is not None:
        frames = {"Old and new figures": _old_and_new(run.changes)} | frames
    cited_first = dict.fromkeys([*(name for said in run.statements for name in said.evidence), *run.evidence])
    drawn: dict[int, str] = {}
    for room in _LIMITS:
        kept = set(list(cited_first)[: room.evidence])
        written = fragment(
            template,
            run=run,
            room=room,
            image=_images_within(room.chart_bytes, drawn),
            evidence={name: item for name, item in run.evidence.items() if name in kept},
            key_title=key_title(run),
            survey_title=survey_title(run),
            account=account(run),
            section_titles=SECTION_TITLES,
            frames={title: frame for title, frame in frames.items() if frame.height},
            columns=inline_charts.columns(run.frames, room.rows),
            timeline=inline_charts.timeline(run.calls),
            **values,
        )
        if len(written.encode(errors="replace")) <= MOST_BYTES:
            break
    return written


def page(run: Run) -> str:
    return _result("page.html", run, anchor="evidence", is_page=True)


def write_page(run: Run, path: str | os.PathLike[str]) -> str:
    written = page(run)
    with replacing(path) as stream:
        stream.write(written.encode(errors="replace"))
    return written


def cell(run: Run) -> str:
    return _result("result.html", run, is_page=False)


def is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        return b'<meta name="generator" content="rlm_frames">' in stream.read(500)
