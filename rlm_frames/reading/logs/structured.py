"""Structured logs, whose lines name their fields: JSON Lines and logfmt."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from rlm_frames.base.formatting import listed
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.files import TextFile
from rlm_frames.reading.logs.lines import numbered_lines
from rlm_frames.reading.logs.log_table import END_LINE, LogFile, log_file
from rlm_frames.reading.spool import Spool, in_parallel
from rlm_frames.reading.state import LINE, ReadState, require_width
from rlm_frames.reading.tables.columns import TextTable

# For each role, the usual keys, the likeliest first.
_KEYS = {
    "time": "@timestamp timestamp time ts @t t datetime asctime date __realtime_timestamp t.$date time_local",
    "level": (
        "levelname level_name severity_text level severity lvl log.level loglevel log_level @l priority s"
    ),
    "message": "message msg @m @mt log event body",
}
_LOG_ONLY_KEYS = {"level", "lvl", "levelname", "log.level", "loglevel", "log_level", "@l", "msg", "log"}
_PAIR = r'[A-Za-z_@][A-Za-z0-9_.@/-]*=(?:"(?:[^"\\]|\\.)*"|[^ "]*)'
_PAIRS = rf"^ *{_PAIR}(?: +{_PAIR})+ *$"


def is_logfmt(lines: pl.Series) -> bool:
    return bool(lines.str.contains(_PAIRS).sum() > len(lines) / 2)


def read_logfmt(text: TextFile, state: ReadState) -> TextTable:
    state.note(f"read as logfmt in {text.encoding}.", text.name)

    def fields(lines: pl.DataFrame) -> pl.DataFrame:
        fits = pl.col("text").str.contains(_PAIRS)
        state.reject_lines(text.name, lines.remove(fits), "not key=value pairs")
        pairs = lines.filter(fits).select(LINE, pair=pl.col("text").str.extract_all(_PAIR)).explode("pair")
        pairs = pairs.select(
            LINE, pl.col("pair").str.splitn("=", 2).struct.rename_fields(["key", "value"])
        ).unnest("pair")
        require_width(text.name, pairs["key"].n_unique())
        key, value = pl.col("key"), pl.col("value")
        unquoted = value.str.strip_prefix('"').str.strip_suffix('"')
        unquoted = unquoted.str.replace_many(['\\"', "\\\\", "\\n", "\\t"], ['"', "\\", "\n", "\t"])
        # A key that stands twice in a line keeps both values.
        turn = pl.int_range(1, pl.len() + 1).over(LINE, "key")
        key = pl.when(turn > 1).then(pl.format("{}_{}", key, turn)).otherwise(key)
        value = pl.when(value.str.starts_with('"')).then(unquoted).otherwise(value).replace("", None)
        return pairs.select(LINE, key="=" + key, value=value).pivot("key", index=LINE, values="value")

    spool, keys = Spool(state.workspace), dict[str, None]()
    for batch in in_parallel(fields, numbered_lines(text, state)):
        spool.append(batch)
        keys |= dict.fromkeys(batch.columns[1:])
    return TextTable.of_spool(text.name, spool, {key: key[1:] for key in keys})


def structured_log(table: TextTable, modified: float, state: ReadState, is_log: bool) -> LogFile | None:
    """Read the table as a log, if it is one: it has a time, and a level or a message under a logger's key."""
    roles = {role: _present(keys.split(), table.names) for role, keys in _KEYS.items()}
    found = {name.lower() for names in roles.values() for name in names}
    is_logged = found & _LOG_ONLY_KEYS or "__realtime_timestamp" in found or {"severity", "message"} <= found
    if not is_log and not (roles["time"] and roles["message"] and (is_logged or "@timestamp" in found)):
        return None
    used = {role: names[0] for role, names in roles.items() if names}
    others = [name for name in table.names if name not in used.values()]
    renamed = dict(zip(others, distinct_names(others, _KEYS), strict=True))
    if used:
        state.note(
            f"took {listed([f'the {role} from the key {name}' for role, name in used.items()])}.",
            table.source,
        )

    def records() -> Iterator[pl.DataFrame]:
        for batch in table.batches(True):
            nothing = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
            given = {column.name: column for column in batch}
            fields = {new: given.get(old, nothing) for old, new in renamed.items()}
            # Where writers that use different keys share a file, each line has one of them.
            for role, names in roles.items():
                fields[role] = pl.select(
                    pl.coalesce(nothing, *(given[n] for n in names if n in given))
                ).to_series()
            fields["message"] = fields["message"].str.strip_chars_end()
            yield pl.DataFrame({LINE: batch[LINE], END_LINE: batch[LINE], **fields})

    return log_file(table.source, records(), state.options.time_format, modified, state)


def _present(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    spelled = {name.lower(): name for name in names}
    found = [spelled[key] for key in keys if key in spelled]
    # A key of one letter is only believed where there is no better one.
    return [
        name for name in found if not re.fullmatch(r"\w|event|date|body|priority", name.lower())
    ] or found[:1]
