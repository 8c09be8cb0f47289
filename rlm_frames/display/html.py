"""The result as HTML. The notebook cell and the file share their templates."""

from __future__ import annotations

import base64
import uuid
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from rlm_frames.core.charts import Chart
from rlm_frames.core.evidence import Figure
from rlm_frames.core.figures import clipped, figure, percent
from rlm_frames.core.secrets import masked
from rlm_frames.display.text import SECTION_TITLES, one_line, survey_title
from rlm_frames.results.run import Run

if TYPE_CHECKING:
    import jinja2

_MOST_COLUMNS, _CELL_CHARS, _QUERY_CHARS = 16, 200, 6_000
_SHARES = ("share", "usual_share", "share_of_others")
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
class _Table:
    columns: list[tuple[str, bool]]
    rows: list[list[str]]
    height: int
    width: int


def _table(frame: pl.DataFrame, most_rows: int) -> _Table:
    filled = [
        column for column in frame.head(most_rows) if column.null_count() < len(column) or frame.is_empty()
    ]
    shown = filled[:_MOST_COLUMNS]
    cells = [[_cell(value, column.name) for value in column] for column in shown]
    columns = [(clipped(column.name, _CELL_CHARS), column.dtype.is_numeric()) for column in shown]
    return _Table(columns, [list(row) for row in zip(*cells, strict=True)], frame.height, len(filled))


def _cell(value: object, column: str) -> str:
    if value is None:
        return ""
    is_share = column in _SHARES and isinstance(value, float) and 0 <= value <= 1
    return clipped(
        one_line(
            figure(
                value.to_list() if isinstance(value, pl.Series) else value, "percent" if is_share else None
            )[:1_000]
        ),
        _CELL_CHARS,
    )


def _image(chart: Chart) -> str:
    """Embed a chart as an image, in which a browser runs no script and fetches nothing."""
    from rlm_frames.display.drawing import draw

    return "data:image/svg+xml;base64," + base64.b64encode(draw(chart)._repr_svg_().encode()).decode()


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
        "table": _table,
        "image": _image,
        "percent": percent,
        "one_line": one_line,
        "masked": masked,
    }
    templates.filters["query"] = lambda query: clipped(masked(query), _QUERY_CHARS)
    templates.tests["figure"] = lambda part: isinstance(part, Figure)
    return templates


def _render(template: str, run: Run, anchor: str) -> str:
    frames = {title: getattr(run.frames, name) for name, title in _FRAME_TITLES.items()}
    frames["Frequencies"] = (
        run.frames.frequencies.group_by("column", maintain_order=True).head(5).drop("low", "high")
    )
    return (
        _templates()
        .get_template(template)
        .render(
            run=run,
            anchor=anchor,
            survey_title=survey_title(run),
            section_titles=SECTION_TITLES,
            frames={title: frame for title, frame in frames.items() if frame.height},
        )
    )


def page(run: Run) -> str:
    return _render("page.html", run, "evidence")


def cell(run: Run) -> str:
    # Several results can share a notebook page, so their anchors must differ.
    return _render("result.html", run, f"evidence-{uuid.uuid4().hex[:8]}")
