"""The log formats that are known by name, and the ways of writing a time that any log may use."""

import re
from dataclasses import dataclass

import polars as pl

from rlm_frames.reading.logs.levels import LEVEL


@dataclass(frozen=True)
class Stamp:
    """A way of writing a time. Without a format, it is one that tables use too."""

    pattern: str
    format: str | None = None

    @property
    def group(self) -> str:
        return f"(?P<time>{self.pattern})"


MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_ZONE = (
    r"(?:Z| ?(?:UTC|GMT)[+-]\d\d?(?::?\d\d)?\b| ?[+-]\d\d(?::?\d\d)?\b"
    r"| (?:UTC|GMT|[CEW]ES?T|[ECMP][SD]T|[BIJK]ST|AE[SD]T|MSK)\b"
    r"| (?:Africa|America|Asia|Australia|Europe|Pacific)/[A-Za-z_/]+)?"
)
_HALF = r"(?: ?(?:[AP]M|[ap]m\b|[ap]\. ?m\.))?"

ISO = Stamp(
    rf"\d{{4}}[-/.]\d\d[-/.]\d\d(?:[T_-]|,? | - )\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,:]\d{{1,9}})?)?{_HALF}{_ZONE}"
)
DAY_NAMED = Stamp(rf"(?:{WEEKDAY},? )?\d\d?[-/ ]{MONTH}[-/ ]\d{{4}}[: ]{_CLOCK}{_ZONE}")
MONTH_NAMED = Stamp(
    rf"(?:{WEEKDAY},? )?{MONTH} +\d\d?(?:,? \d{{4}},? {_CLOCK}{_HALF}{_ZONE}| {_CLOCK}{_ZONE} \d{{4}})"
)
SYSLOG = Stamp(rf"{MONTH} +\d\d? {_CLOCK}", "%b %e %H:%M:%S%.f")
KLOG = Stamp(rf"[01]\d[0-3]\d {_CLOCK}", "%m%d %H:%M:%S%.f")
TIME_OF_DAY = Stamp(_CLOCK, "%H:%M:%S%.f")
# The more telling first: a later one may match a part of an earlier one.
STAMPS = (
    ISO,
    DAY_NAMED,
    MONTH_NAMED,
    Stamp(rf"\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d),? {_CLOCK}{_HALF}{_ZONE}"),
    Stamp(rf"(?:19|20)\d\d[01]\d[0-3]\d(?:[T _-]?\d{{6}}|[T _-]\d\d?:\d\d?:\d\d?)(?:[.,:]\d{{1,9}})?{_ZONE}"),
    Stamp(r"\d\d[01]\d[0-3]\d [0-2]\d[0-5]\d[0-5]\d", "%y%m%d %H%M%S"),
    Stamp(r"1\d{9}(?:\.\d+|\d{3}|\d{6}|\d{9})?"),
    SYSLOG,
    Stamp(rf"[01]\d-[0-3]\d {_CLOCK}", "%m-%d %H:%M:%S%.f"),
    Stamp(rf"[01]\d/[0-3]\d {_CLOCK}", "%m/%d %H:%M:%S%.f"),
    Stamp(rf"[01]\d\.[0-3]\d {_CLOCK}", "%m.%d %H:%M:%S%.f"),
    TIME_OF_DAY,
)


@dataclass(frozen=True)
class LogFormat:
    """What starts a record, and the header between that and its message. Named groups become columns."""

    name: str
    start: str
    header: str = ""
    """A record that starts rightly but has another header is still a record, without those fields."""
    rest: str = r"[ \t]*(?P<message>.*)"
    time_format: str | None = None
    is_multiline: bool = True
    derived: tuple[pl.Expr, ...] = ()
    remark: str | None = None
    is_known: bool = True
    is_given: bool = False

    @property
    def exact(self) -> str:
        return _ascii(f"^{self.start}{self.header}{self.rest}")

    @property
    def lenient(self) -> str:
        pattern = f"^{self.start}(?:{self.header})?{self.rest}"
        return pattern if self.is_given else _ascii(pattern)

    @property
    def has_level(self) -> bool:
        return "(?P<level>" in self.exact


def _ascii(pattern: str) -> str:
    """Narrow the classes to ASCII, which makes the regex engine's automata far smaller."""
    narrowed = pattern.replace(r"\d", "[0-9]").replace(r"\S", r"[^ \t]")
    return re.sub(r"\\b(\{end-half\})?", r"(?-u:\g<0>)", narrowed)


def _without_dash(*names: str) -> pl.Expr:
    return pl.col(*names).replace("-", None)


def level_of_status(status: pl.Expr) -> pl.Expr:
    return status.str.head(1).replace_strict({"4": "WARN", "5": "ERROR"}, default="INFO").alias("level")


STATUS_REMARK = "the level follows the status: 5xx is ERROR, 4xx is WARN and the rest INFO."
_LEVEL = rf"(?P<level>{LEVEL})\b"
_THREAD = r"\[ *(?P<thread>[^\]]*(?:\][^\] ]*)*?)\]"
_LOGGER = r"(?P<logger>[A-Za-z_][^ :]*(?::\d+)?)"
_QUOTED = r'(?:[^"\\]|\\.)*'
_PRIORITY = r"(?:<(?P<priority>\d{1,3})>)?"
_FROM_PRIORITY = (pl.col("priority").cast(pl.Int64).mod(8).cast(pl.String).alias("level"),)
_SYSLOG_HEADER = r" (?P<host>[^ \[\]]*[^ :\[\]]) (?P<program>[^ :\[]+)(?:\[(?P<pid>\d+)\])?:(?: |$)"

# Of formats that fit equally many lines, the first wins.
FORMATS = (
    LogFormat(
        "an access log",
        rf"(?:(?P<host>[^ ,]*[^ ,]) )?(?P<client>[^ ,]+(?:, [^ ,]+)*) - (?P<user>\S+) \[{DAY_NAMED.group}\] "
        rf'"(?P<request>(?P<method>[A-Z]+) (?P<path>{_QUOTED}?)(?: (?P<protocol>HTTP/[0-9.]+))?|{_QUOTED})" '
        r"(?P<status>\d{3}|-) (?P<bytes>\d+|-)",
        rf'(?: "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED})"?)?',
        rest=" *(?P<extra>.*)",
        is_multiline=False,
        derived=(
            level_of_status(pl.col("status")),
            pl.concat_str("request", "status", separator=" ").alias("message"),
            pl.lit(None, pl.String).alias("request"),
            _without_dash("user", "status", "bytes", "referrer", "agent"),
        ),
        remark=STATUS_REMARK,
    ),
    LogFormat(
        "a container runtime's log",
        rf"{ISO.group} (?P<stream>stdout|stderr) (?P<part>[FP])\b",
    ),
    LogFormat(
        "a Docker Compose log",
        rf"(?P<container>[A-Za-z0-9][A-Za-z0-9_.-]*[-_]\d+) +\|(?: {ISO.group})?",
    ),
    LogFormat(
        "a PostgreSQL log",
        ISO.group,
        r"[ :](?:[^\[]*?\[(?P<pid>\d+)\]:? ?)?(?P<context>.*?)"
        r" ?\b(?P<level>DEBUG\d?|INFO|NOTICE|WARNING|ERROR|LOG"
        r"|FATAL|PANIC|DETAIL|HINT|STATEMENT|CONTEXT|QUERY|LOCATION):  ",
    ),
    LogFormat(
        "an OpenStack log",
        ISO.group,
        rf" (?P<pid>\d+) {_LEVEL} (?P<logger>[A-Za-z_][A-Za-z0-9_.-]*)(?: \[(?P<context>-|(?:None"
        r" )?req-[^\]]*)\]| |$)",
    ),
    LogFormat(
        "a Spring Boot log",
        ISO.group,
        rf" +{_LEVEL} (?P<pid>\d+) --- (?:\[(?P<application>[^\]]*)\] )?{_THREAD} (?P<logger>\S+) +: ",
    ),
    LogFormat("a log4j log", ISO.group, rf" +{_LEVEL} +{_THREAD} +{_LOGGER}(?: +-|:) "),
    LogFormat("a log4j log", ISO.group, rf" +{_THREAD} +{_LEVEL} +{_LOGGER}(?: +-|:) "),
    LogFormat(
        "a log4j log",
        rf"\[{ISO.group}\]",
        rf" +{_LEVEL} ",
        rest=r" *(?P<message>.*?)(?: \((?P<logger>[a-z][A-Za-z0-9_]*(?:\.[A-Za-z0-9_$]+)+)\))?$",
    ),
    LogFormat(
        "a log4j log",
        r"(?P<time>\d\d/[01]\d/[0-3]\d \d\d:\d\d:\d\d)",
        rf" {_LEVEL} {_LOGGER}: ",
        time_format="%y/%m/%d %H:%M:%S",
        remark="dates read year first, as in log4j's short pattern; time_format= overrides that.",
    ),
    LogFormat(
        "a java.util.logging log", MONTH_NAMED.group, r" (?P<logger>[a-z][^ ]*\.[^ ]+) (?P<method>[^ ]+)$"
    ),
    LogFormat(
        "a .NET log",
        rf"(?:{ISO.group} ?)?(?P<level>trce|dbug|info|warn|fail|crit): (?P<logger>[^ \[]+)\[(?P<code>\d+)\]",
    ),
    LogFormat(
        "a Gin log",
        rf"\[GIN\] {ISO.group} \| (?P<status>\d{{3}}) \| +(?P<latency>\S+) \| +(?P<client>\S+) \| +"
        r'(?P<method>[A-Z]+) +"?(?P<path>[^" ]*)"?',
        rest=" *(?P<extra>.*)",
        is_multiline=False,
        derived=(
            level_of_status(pl.col("status")),
            pl.concat_str("method", "path", "status", separator=" ").alias("message"),
        ),
        remark=STATUS_REMARK,
    ),
    LogFormat("a Python log", ISO.group, rf" - (?P<logger>\S+) - {_LEVEL} - "),
    LogFormat("a Python log", rf"(?:{ISO.group}[ :])?{_LEVEL}:(?P<logger>[A-Za-z_][A-Za-z0-9_.]*):"),
    LogFormat(
        "an nginx error log",
        ISO.group,
        rf" \[{_LEVEL}\] (?P<pid>\d+)#(?P<thread>\d+): (?:\*(?P<connection>\d+) )?",
    ),
    LogFormat(
        "an Apache error log",
        rf"\[{MONTH_NAMED.group}\]",
        rf" \[(?:(?P<module>[a-z0-9_]*):)?{_LEVEL}\](?: \[pid (?P<pid>\d+)[^\]]*\])?(?: \[client"
        r" (?P<client>\S+)\])?",
    ),
    LogFormat(
        "a klog log",
        f"(?P<level>[IWEF]){KLOG.group}",
        r" +(?P<thread>\d+) (?P<location>[^ \]]+)\]",
        time_format=KLOG.format,
    ),
    LogFormat(
        "syslog", _PRIORITY + SYSLOG.group, _SYSLOG_HEADER, time_format=SYSLOG.format, derived=_FROM_PRIORITY
    ),
    LogFormat(
        "syslog",
        rf"{_PRIORITY}(?:1 )?{ISO.group}",
        r" (?P<host>\S+) (?P<program>\S+) (?P<pid>\d+|-) (?P<message_id>\S+) "
        r'(?P<data>-|(?:\[[^ \]]+(?: [^ =]+="' + _QUOTED + r'")*\])+)(?: |$)',
        derived=(*_FROM_PRIORITY, _without_dash("host", "program", "pid", "message_id", "data")),
    ),
    LogFormat(
        "syslog",
        _PRIORITY + r"(?P<time>\d{4}-\d\d-\d\dT\S+)",
        _SYSLOG_HEADER.replace(r"[^ \[\]]*[^ :\[\]]", r"[^ \[\]]*[a-z0-9]"),
        derived=_FROM_PRIORITY,
    ),
)
