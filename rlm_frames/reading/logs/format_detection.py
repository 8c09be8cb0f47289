"""Choose a log's format by majority, or infer the layout of its header."""

import dataclasses
import re

import polars as pl

from rlm_frames.base.errors import UsageError, first_line
from rlm_frames.reading.logs.formats import FORMATS, STAMPS, LogFormat, Stamp
from rlm_frames.reading.logs.levels import LEVEL
from rlm_frames.reading.logs.w3c import w3c_format
from rlm_frames.reading.options import ReadOptions

PLAIN_LINES = LogFormat("lines without times", "", rest=r"(?P<message>\S.*)", is_known=False)
# Indented lines and the lines of stack traces continue a record, so they have no vote.
_CONTINUES = r"^(?:\s|Caused by: |Traceback |During handling |The above |[\w.$]+(?:Exception|Error)\b)"
_GAP = r"(?: +- +| *\| *|[ \t]+)"
_TOKEN = r"(?:\[[^\]]*\]|[^ \t|]+)"
_LEVEL_TOKEN = rf"[\[<(]? *(?:[a-z]+\.)?(?P<level>{LEVEL}|[VDIWEF])\b *?[\]>)]?:?"
# What may stand between the level and the message, each with the column that it fills.
_HEADER_PARTS = (
    ("tag", r"\[ *(?P<{}>[^\]]*(?:\][^\] ]*)*?) *\]:?"),
    ("tag", r"<(?P<{}>[^> ]*)>:?"),
    ("pid", r"(?P<{}>\d+)"),
    ("logger", r"(?P<{}>[A-Za-z0-9_][^ \t:]*(?: [^ \t:]+)??) +-"),
    ("logger", r"(?P<{}>[A-Za-z_][A-Za-z0-9_$]*(?:[./:]+[A-Za-z0-9_$<>-]+)+) *:?"),
    ("logger", r"(?P<{}>[A-Za-z_][^ \t:]*) *:"),
)


def detect_format(lines: pl.Series, options: ReadOptions) -> LogFormat | None:
    """Return the format that most of the sampled lines have, if they have one."""
    chosen = _given_format(options.pattern) if options.pattern else _found_format(lines, options.time_format)
    if chosen and options.time_format:
        return dataclasses.replace(chosen, time_format=options.time_format, remark=None)
    return chosen


def _given_format(pattern: str) -> LogFormat:
    pattern = re.sub(r"\(\?P?<(?:timestamp|ts|time)>", "(?P<time>", pattern)
    pattern = re.sub(r"\(\?P?<(?:msg|message)>", "(?P<message>", pattern)
    try:
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError as error:
        reason = next(
            (line for line in str(error).splitlines() if line.startswith("error:")), first_line(error)
        )
        raise UsageError(f"pattern is not a regular expression that polars accepts: {reason}") from error
    if all(name.isdigit() for name in groups):
        raise UsageError(
            "pattern needs named groups, such as (?P<time>...), (?P<level>...) and (?P<message>...)."
        )
    rest = "" if "message" in groups else r"[ \t]*(?P<message>.*)"
    return LogFormat("a log of the given pattern", f"(?:{pattern})", rest=rest, is_given=True)


def _found_format(lines: pl.Series, time_format: str | None) -> LogFormat | None:
    if declared := w3c_format(lines):
        return declared
    voters = lines.filter(~lines.str.contains(_CONTINUES)).str.head(2_000)
    voters = voters if len(voters) > len(lines) / 50 else lines
    fits = (
        voters.to_frame("line")
        .select(pl.col("line").str.contains(k.exact).sum().alias(str(i)) for i, k in enumerate(FORMATS))
        .row(0)
    )
    # No inferred layout could then outvote the known one.
    if (best := max(fits)) > 0.6 * len(voters):
        return FORMATS[fits.index(best)]
    inferred = _infer(voters, (_stamp_of(time_format), *STAMPS) if time_format else STAMPS)
    records = _count(voters, inferred.lenient) if inferred else 0
    if best > max(0.6 * records, 0.2 * len(voters)):
        return FORMATS[fits.index(best)]
    return inferred


def _count(lines: pl.Series, pattern: str) -> int:
    return int(lines.str.contains(pattern).sum())


def _stamp_of(time_format: str) -> Stamp:
    codes = {"Y": r"\d{4}", "z": r"(?:Z|[+-]\d\d:?\d\d)", "j": r"\d{3}", "f": r"\d+", "s": r"\d+"}
    codes |= dict.fromkeys("aAbBpZ", "[A-Za-z]+")
    parts = re.split(r"%(.)", time_format)
    pattern = (
        codes.get(part, r" ?\d\d?") if i % 2 else pl.escape_regex(part) for i, part in enumerate(parts)
    )
    return Stamp("".join(pattern), time_format)


def _infer(lines: pl.Series, stamps: tuple[Stamp, ...]) -> LogFormat | None:
    """Find the time, then the level, then whatever most lines have before their message."""
    placed = [(start, stamp) for stamp in stamps if (start := _start_with(stamp, lines))]
    if not placed:
        return None
    counts = [_count(lines, LogFormat("", start).exact) for start, _ in placed]
    start, stamp = next(
        found for found, count in zip(placed, counts, strict=True) if count >= 0.8 * max(counts)
    )
    draft = LogFormat("a log of inferred layout", start, time_format=stamp.format, is_known=False)
    records = lines.filter(lines.str.contains(draft.exact))
    if len(records) < 0.2 * len(lines):
        return None

    def extended(part: str, share: float, followed_by: str = r"(?:[ \t|]|$)") -> LogFormat | None:
        longer = dataclasses.replace(draft, header=draft.header + part)
        fits = _count(records, dataclasses.replace(longer, rest=followed_by).exact)
        return longer if fits >= share * len(records) else None

    for tokens in range(0 if draft.has_level else 8):
        before = rf"(?P<context>{_TOKEN}(?:{_GAP}{_TOKEN}){{0,{tokens - 1}}}?){_GAP}" if tokens else ""
        if longer := extended(f"{_GAP}?{before}{_LEVEL_TOKEN}", 0.8, r"(?:[ \t|\[/]|$)"):
            draft = longer
            break
    for _ in range(4):
        names = {base: _free_name(base, draft.header) for base, _ in _HEADER_PARTS}
        # Only a bracket can follow the last part without a gap, or a word would be cut in two.
        tried = (
            extended(f"{_GAP}{'?' * (base == 'tag')}{part.replace('{}', names[base])}", 0.9)
            for base, part in _HEADER_PARTS
        )
        if not (longer := next(filter(None, tried), None)):
            break
        draft = longer
        if "(?P<logger>" in draft.header and draft.header.endswith((" *:", " +-")):
            break
    return dataclasses.replace(draft, rest=r"(?: +- +| *\| *|:? +|\t+)?(?P<message>.*)")


def _start_with(stamp: Stamp, lines: pl.Series) -> str | None:
    """Write the pattern of a line up to its time, if enough lines have such a time."""
    found = lines.str.extract(rf"^(.{{0,200}}?)(?-u:\b)(?:{stamp.pattern})(?:(?-u:\b)| )").drop_nulls()
    if len(found) < 0.2 * len(lines):
        return None
    prefixes = found.str.replace(r"[\[(<]? *$", "")
    time = rf"[\[(<]? *{stamp.group}\b{{end-half}}[\])>,]?"
    if (prefixes == "").mean() > 0.8:  # type: ignore[operator]
        return time
    level = rf"[\[<]?(?P<level>{LEVEL}|[VDIWEF])[\]>]?[:,]?"
    if prefixes.str.contains(f"^{level} *$").mean() > 0.8:  # type: ignore[operator]
        return f"{level} *{time}"
    words = prefixes.str.count_matches(r"\S+")
    least, most = (int(words.quantile(q) or 0) for q in (0.02, 0.98))
    if most - least > 2:
        return None
    return rf"(?P<prefix>(?:\S+[ \t]+){{0,{max(most - 1, 0)}}}?\S*?)[ \t|]*{time}"


def _free_name(base: str, header: str) -> str:
    used = header.count(f"(?P<{base}")
    return f"{base}_{used + 1}" if used else base
