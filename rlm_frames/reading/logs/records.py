"""Lines to records: a line that fits the format starts one, and those that do not continue it."""

from collections.abc import Iterable, Iterator

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import clipped
from rlm_frames.reading.files import TextFile
from rlm_frames.reading.logs.events import STARTS_EVENT, with_events
from rlm_frames.reading.logs.formats import LogFormat
from rlm_frames.reading.logs.lines import numbered_lines
from rlm_frames.reading.logs.log_table import END_LINE, LogFile, log_file
from rlm_frames.reading.logs.w3c import W3C, as_declared
from rlm_frames.reading.spool import in_parallel
from rlm_frames.reading.state import LINE, OWN, ReadState

_REST_OF_LINE = "(?P<message>.*)"
_STARTS, _TEXT = f"{OWN}starts", f"{OWN}text"


def text_log(text: TextFile, form: LogFormat, state: ReadState) -> LogFile:
    state.note(f"read as {form.name} in {text.encoding}.", text.name)
    if form.remark:
        state.note(form.remark, text.name)

    def records() -> Iterator[pl.DataFrame]:
        batches = numbered_lines(text, state)
        parts = (
            as_declared(form, batches, text.name, state)
            if form.name == W3C
            else ((form, lines) for lines in batches)
        )
        parsed = in_parallel(lambda part: parse_lines(*part), parts)
        joined = _joined(parsed, text.name, state) if form.is_multiline else _single(parsed, text.name, state)
        return (batch.drop(_STARTS, _TEXT) for batch in joined)

    log = log_file(text.name, records(), form.time_format, text.file.modified, state)
    left_out = state.rejects.filter(pl.col("source") == text.name, pl.col("text") != "")
    if form.is_given and left_out.height > log.height:
        first = left_out.row(0, named=True)
        raise ReadError(
            f"pattern does not fit line {first['line']} of {text.name}: {clipped(first['text'], 200)}"
        )
    return log


def parse_lines(form: LogFormat, lines: pl.DataFrame) -> pl.DataFrame:
    # Capturing is slow for each character, so a message that is the rest of the line is cut off instead.
    head = form.lenient.removesuffix(_REST_OF_LINE)
    groups = lines["text"].str.extract_groups(f"(?P<{_STARTS}>{head})").struct.unnest()
    if head != form.lenient:
        groups = groups.with_columns(message=lines["text"].str.strip_prefix(groups[_STARTS]))
    fields = groups.drop(name for name in groups.columns if name.isdigit()).with_columns(form.derived)
    absent = [pl.lit(None, pl.String).alias(name) for name in ("time", "level") if name not in fields.columns]
    return fields.with_columns(
        pl.exclude(_STARTS, "message").replace("", None),
        pl.col(_STARTS).is_not_null(),
        lines[LINE],
        lines[LINE].alias(END_LINE),
        lines["text"].alias(_TEXT),
        *absent,
    )


def _single(batches: Iterable[pl.DataFrame], source: str, state: ReadState) -> Iterator[pl.DataFrame]:
    for batch in batches:
        _leave_out(batch.remove(_STARTS), "does not fit the format", source, state)
        yield batch.filter(_STARTS)


def _joined(batches: Iterable[pl.DataFrame], source: str, state: ReadState) -> Iterator[pl.DataFrame]:
    """Yield whole records. The last one of a batch waits, since the next batch may continue it."""
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        starts = batch[_STARTS].arg_true()
        first, last = (starts[0], starts[-1]) if len(starts) else (batch.height, batch.height)
        if not waiting:
            _leave_out(batch[:first], "before the first record", source, state)
            batch, last = batch[first:], last - first
        if len(starts):
            yield _join(pl.concat([*waiting, batch[:last]]))
            waiting = [batch[last:]]
        elif waiting:
            waiting.append(batch)
    if waiting:
        lines = pl.concat(waiting)
        start, end = lines[_TEXT][0], lines[_TEXT][-1]
        # A log that is still being written can end inside a header.
        if lines.height > 1 and len(end) > 2 and len(end) < len(start) and start.startswith(end[:4]):
            _leave_out(lines[-1:], "cut off", source, state)
            lines = lines[:-1]
        yield _join(lines)


def _join(lines: pl.DataFrame) -> pl.DataFrame:
    if lines[_STARTS].all():
        return lines
    more = (
        lines.select(_TEXT, END_LINE, _STARTS, record=pl.col(_STARTS).cum_sum() - 1)
        .remove(_STARTS)
        .group_by("record", maintain_order=True)
        .agg(pl.col(_TEXT).str.join("\n"), pl.col(END_LINE).last())
    )
    records = lines.filter(_STARTS)
    whole = (records["message"].gather(more["record"]).fill_null("") + "\n" + more[_TEXT]).str.strip_chars()
    return records.with_columns(
        records["message"].scatter(more["record"], whole),
        records[END_LINE].scatter(more["record"], more[END_LINE]),
    )


def _leave_out(lines: pl.DataFrame, reason: str, source: str, state: ReadState) -> None:
    state.reject_lines(source, lines.select(LINE, text=_TEXT), reason)


def lone_records(form: LogFormat, lines: pl.Series) -> pl.Series:
    """Tell which of these lines are each a whole record and a whole event."""
    parsed = parse_lines(form, lines.to_frame("text").with_row_index(LINE))
    starts = parsed[_STARTS]
    events = [batch[STARTS_EVENT] for batch in with_events([parsed.filter(starts)])]
    begins = starts.clone().scatter(starts.arg_true(), pl.concat(events)) if events else starts
    return begins & begins.shift(-1, fill_value=False)
