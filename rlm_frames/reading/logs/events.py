"""Stack traces: the rows that belong to one event, and the exception that it reports."""

from collections.abc import Iterable, Iterator

import polars as pl

from rlm_frames.reading.state import OWN

STARTS_EVENT = f"{OWN}starts_event"
EXCEPTION_FIELDS = {f"{OWN}{name}": name for name in ("exception", "exception_message", "cause")}

_FRAME = r'File ".*", line \d|at [\w.$/<>]+ ?\(.*\)|\.\.\. \d+ (?:more|common frames)'
_LINK = r"Traceback \(most recent|Caused by: |During handling of the above|The above exception was"
_TYPE = r"(?:[A-Za-z_][\w$]*\.)*[\w$]*(?:Exception|Error|Throwable|Timeout|Interrupt|Exit)[\w$]*"
_PYTHON_END = (
    r"(?s)^.*Traceback \(most recent call last\):\n(?:(?:[ \t]|File \")[^\n]*\n)+([\w.$]+)(?:: ([^\n]*))?"
)
_THROWN = rf'(?m)^(?:Exception in thread "[^"]*" )?({_TYPE})(?:: (.*))?$'
_DETAILS = ["DETAIL", "HINT", "STATEMENT", "CONTEXT", "QUERY", "LOCATION"]
_MOST_WAITING = 10_000


def with_events(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Mark the first row of each event. The last event of a batch waits for the next batch."""
    waiting = None
    for batch in batches:
        rows = batch if waiting is None else pl.concat([waiting, batch], how="diagonal")
        if rows.is_empty():
            continue
        starts = ~_continues(rows)
        # Whether a row starts an event can depend on the row after it, so two events wait.
        cut = max(starts.arg_true().tail(2)[0], rows.height - _MOST_WAITING)
        waiting = rows[cut:]
        yield rows[:cut].with_columns(starts[:cut].alias(STARTS_EVENT))
    if waiting is not None:
        yield waiting.with_columns((~_continues(waiting)).alias(STARTS_EVENT))


def _continues(rows: pl.DataFrame) -> pl.Series:
    """Tell which rows carry on the one before, where every line of a trace repeats the prefix."""
    text = pl.col("message").fill_null("").str.strip_chars_start()
    is_trace = text.str.contains(f"^(?:{_FRAME}|{_LINK})")
    follows = pl.col("level").is_in(_DETAILS).fill_null(False)
    if "part" in rows.columns:
        follows |= pl.col("part").shift(1).eq_missing("P")
    if rows.select(is_trace.any()).item():
        writer = [
            name
            for name in ("level", "pid", "logger", "program", "container", "thread")
            if name in rows.columns
        ]
        same_writer = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift(1)) for name in writer)
        is_frame = text.str.contains(f"^(?:{_FRAME})")
        is_code = text.shift(1).str.starts_with('File "') | text.str.contains(r"^[~^]+$")
        is_end = (is_frame | is_code).shift(1) & text.str.contains(r"^[\w.$]+(?:: |$)")
        is_thrown = text.str.contains(f"^{_TYPE}(?:: |$)") & text.shift(-1).str.starts_with("at ")
        inside = (is_trace | is_code | is_end | is_thrown).fill_null(False)
        is_blank = (text == "") & pl.when(text != "").then(inside).forward_fill()
        # A second traceback with no link to the first is another event.
        is_new = text.str.starts_with("Traceback") & is_end.shift(1)
        follows |= same_writer & (inside | is_blank) & ~is_new.fill_null(False)
    return rows.select((follows & (pl.int_range(pl.len()) > 0)).fill_null(False)).to_series()


def with_exceptions(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the first row of each event its exception, and the rows of its details its level."""
    texts = rows.select("message", at=pl.int_range(pl.len()), starts=STARTS_EVENT)
    if not rows[STARTS_EVENT].all():
        level = pl.col("level")
        rows = rows.with_columns(
            level.replace(_DETAILS, None)
            .fill_null(pl.when(STARTS_EVENT).then(level.fill_null("")).forward_fill())
            .replace("", None)
        )
        # Prefixed lines lose their indent with the prefix, and the pattern for Python needs it.
        is_code = pl.col("message").shift(1).str.starts_with('File "') | pl.col("message").str.contains(
            "^[~^]+$"
        )
        indented = pl.when(is_code & ~pl.col("message").str.contains(f"^{_TYPE}(?:: |$)")).then(
            " " + pl.col("message")
        )
        texts = texts.with_columns(message=indented.otherwise("message"))
        texts = texts.group_by(pl.col("starts").cum_sum()).agg(
            pl.col("message").str.join("\n"), pl.col("at").first()
        )
    traces = texts.filter(pl.col("message").str.contains("\n", literal=True)).sort("at")
    message = pl.col("message")
    thrown = (
        pl.coalesce(message.str.extract(_PYTHON_END, i), message.str.extract(_THROWN, i)) for i in (1, 2)
    )
    found = traces.select(
        column.alias(name)
        for column, name in zip(
            [*thrown, message.str.extract(r"(?s)^.*\nCaused by: ([^\n]*)")], EXCEPTION_FIELDS, strict=True
        )
    )
    return rows.with_columns(column.clear(rows.height).scatter(traces["at"], column) for column in found)
