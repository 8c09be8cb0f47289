"""A chart from a piece of evidence, by the supervisor's description."""

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import figure
from rlm_frames.evidence.charts import MOST_POINTS, Chart, with_peaks
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.supervisor.tools import Draw

_MOST_BARS, _MOST_LINES, _MOST_STRIPS, _MOST_CELLS = 24, 6, 16, 200
_BASIS_REMARKS = {"exact": "", "labelled": " (from a model's labels)"}


def charted(use: Draw, evidence: Evidence, title: str) -> Chart:
    frame = _columns(use, evidence)
    if use.kind != "bars" and frame["x"].dtype == pl.String:
        # Months and days are often written as text.
        days = (
            frame["x"]
            + pl.select(
                pl.when(frame["x"].str.len_chars() == 7).then(pl.lit("-01")).otherwise(pl.lit(""))
            ).to_series()
        )
        try:
            frame = frame.with_columns(x=days.str.to_datetime())
        except pl.exceptions.PolarsError as error:
            raise UsageError(f"{use.x} holds neither times nor numbers. Use bars.") from error
    if use.kind != "bars":
        is_time = frame["x"].dtype in (pl.Date, pl.Datetime)
        if not (is_time and use.kind != "scatter") and not (
            frame["x"].dtype.is_numeric() and use.kind != "heatmap"
        ):
            raise UsageError(f"{use.x} is not of a type that suits {use.kind}.")
        x = pl.col("x").cast(
            pl.Datetime("us") if frame["x"].dtype == pl.Date else frame["x"].dtype if is_time else pl.Float64
        )
        frame = frame.with_columns(x).drop_nulls("x")
    if frame.is_empty():
        raise UsageError(f"{use.x} has no values.")
    keys = frame.select(pl.col("^(x|group)$"))
    if use.kind != "scatter" and keys.is_duplicated().any():
        raise UsageError(
            f"{evidence.id} has several rows for one {use.x}. Name the column that tells them apart as group."
        )
    shaped = {"bars": _bars, "series": _series, "heatmap": _heatmap, "scatter": _scatter}[use.kind](frame)
    whole, drawn = (frame.height, shaped.height) if use.kind in ("bars", "scatter") else (0, 0)
    if "group" in frame.columns and use.kind in ("series", "heatmap"):
        whole, drawn = frame["group"].n_unique(), shaped.select(pl.col("^(label|group)$")).n_unique()
    measured = use.y + _BASIS_REMARKS.get(evidence.basis, f" ({evidence.basis})")
    measured += f", {drawn:,} of {whole:,} shown" if drawn < whole else ""
    band = "95% interval" if evidence.basis == "estimated" else "from low to high"
    x_label, y_label = (measured, use.x) if use.kind == "bars" else (use.x, measured)
    return Chart(
        use.kind, title, shaped, x_label, y_label, None if use.unit == "plain" else use.unit, band=band
    )


def _columns(use: Draw, evidence: Evidence) -> pl.DataFrame:
    frame = evidence.frame
    if missing := [name for name in (use.x, use.y, use.group or use.x) if name not in frame.columns]:
        raise UsageError(f"{evidence.id} has no column {missing[0]}. It has {frame.columns[:40]}.")
    if not frame[use.y].dtype.is_numeric() or use.y in evidence.typed or evidence.is_cut or frame.is_empty():
        raise UsageError("y must be numbers that were computed from the data, in a result that was not cut.")
    if use.kind == "heatmap" and not use.group:
        raise UsageError("A heat map needs group.")
    ends = {
        end: end if use.y == "count" or "count" not in frame.columns else f"{use.y}_{end}"
        for end in ("low", "high")
    }
    numbers = {"y": use.y} | (ends if set(ends.values()) <= {*frame.columns} - evidence.typed else {})
    columns = {name: frame[source].cast(pl.Float64, strict=False) for name, source in numbers.items()}
    columns = {name: values.set(~values.is_finite(), None) for name, values in columns.items()}
    if frame[use.y].dtype.is_integer():
        columns["y"] = frame[use.y]
    return pl.DataFrame(
        {"x": frame[use.x], **columns} | ({"group": _words(frame[use.group])} if use.group else {})
    )


def _words(values: pl.Series) -> pl.Series:
    return pl.Series([figure(value, "plain") for value in values.to_list()], dtype=pl.String)


def _largest_groups(frame: pl.DataFrame, most: int) -> pl.DataFrame:
    totals = frame.group_by("group").agg(pl.col("y").abs().sum()).sort("y", "group", descending=[True, False])
    return totals.head(most).select("group").join(frame, on="group", maintain_order="left_right")


def _bars(frame: pl.DataFrame) -> pl.DataFrame:
    label = _words(frame["x"]) + (": " + frame["group"] if "group" in frame.columns else "")
    bars = frame.with_columns(label=label).rename({"y": "value"}).select(pl.col("^(label|value|low|high)$"))
    return bars.filter(pl.col("value").abs().fill_null(0).rank("ordinal", descending=True) <= _MOST_BARS)


def _series(frame: pl.DataFrame) -> pl.DataFrame:
    lines = _largest_groups(frame, _MOST_LINES).partition_by("group") if "group" in frame.columns else [frame]
    return pl.concat(with_peaks(line.sort("x")) for line in lines)


def _heatmap(frame: pl.DataFrame) -> pl.DataFrame:
    frame, times = _largest_groups(frame, _MOST_STRIPS), frame.select("x").unique().sort("x")
    if times.height > _MOST_CELLS:
        raise UsageError(f"A heat map takes at most {_MOST_CELLS} periods. Choose longer ones.")
    grid = (
        frame.select("group")
        .unique(maintain_order=True)
        .join(times, how="cross", maintain_order="left_right")
    )
    cells = grid.join(frame, on=["group", "x"], how="left", maintain_order="left")
    return cells.select("x", label="group", value=pl.col("y").fill_null(0))


def _scatter(frame: pl.DataFrame) -> pl.DataFrame:
    is_end = pl.any_horizontal(
        pl.col("x", "y") == pl.col("x", "y").max(), pl.col("x", "y") == pl.col("x", "y").min()
    )
    step = frame.height // MOST_POINTS + 1
    ends = frame.with_row_index().filter(is_end).head(20)["index"]
    return frame.filter(
        (pl.int_range(pl.len()) % step == 0) | pl.int_range(pl.len()).is_in(ends.to_list())
    ).select("x", "y")
