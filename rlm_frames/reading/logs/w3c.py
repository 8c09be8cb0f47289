"""The W3C extended format, whose `#Fields:` line declares its columns."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.logs.formats import STATUS_REMARK, TIME_OF_DAY, LogFormat, level_of_status
from rlm_frames.reading.state import ReadState

W3C = "a W3C log"
# Under the names of an access log, the same queries and the same survey serve both.
_NAMES = {
    "c-ip": "client",
    "cs-method": "method",
    "cs-uri-stem": "path",
    "cs-uri": "path",
    "cs-username": "user",
    "sc-status": "status",
    "sc-bytes": "bytes",
    "cs(user-agent)": "agent",
    "cs(referer)": "referrer",
    "time": "clock",
}


def w3c_format(lines: pl.Series) -> LogFormat | None:
    """Return the format that the first lines declare, if they do."""
    directives = dict(re.findall(r"(?m)^#([A-Za-z]+): *(.*)$", "\n".join(lines.head(20))))
    declared = directives.get("Fields", "").lower().split()
    if "time" not in declared:
        return None
    words = (_NAMES.get(name) or re.sub(r"[^a-z0-9]+", "_", name).strip("_") for name in declared)
    names = distinct_names(words, ["level", "message"])
    fields = r"[ \t]+".join(rf'(?P<{name}>"[^"]*"|[^# \t]\S*)' for name in names)
    day = re.match(r"\d{4}-\d\d-\d\d", directives.get("Date", ""))
    date = pl.col("date") if "date" in names else pl.lit(day[0]) if day else None
    told = [name for name in ("method", "path", "status") if name in names] or names
    derived = [
        (pl.col("clock") if date is None else pl.concat_str(date, "clock", separator=" ") + "Z").alias(
            "time"
        ),
        pl.concat_str(told, separator=" ").alias("message"),
        *(pl.lit(None, pl.String).alias(name) for name in names if name in ("date", "clock")),
        *(pl.col(name).replace("-", None) for name in names if name not in ("date", "clock")),
        *([level_of_status(pl.col("status"))] if "status" in names else []),
    ]
    return LogFormat(
        W3C,
        fields,
        rest=" *$",
        time_format=TIME_OF_DAY.format if date is None else None,
        is_multiline=False,
        derived=tuple(derived),
        remark=STATUS_REMARK if "status" in names else None,
    )


def as_declared(
    form: LogFormat, batches: Iterable[pl.DataFrame], source: str, state: ReadState
) -> Iterator[tuple[LogFormat, pl.DataFrame]]:
    """Pair each run of records with the fields declared above it, which a restart can change."""
    for lines in batches:
        is_directive = pl.col("text").str.starts_with("#")
        state.reject(source, lines.filter(is_directive), "a directive")
        for _, run in lines.group_by(is_directive.rle_id().alias("run"), maintain_order=True):
            if run["text"][0].startswith("#"):
                form = w3c_format(run["text"]) or form
            else:
                yield form, run
