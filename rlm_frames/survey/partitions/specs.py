"""The ways in which a caller can ask for data to be partitioned."""

from collections.abc import Callable
from dataclasses import dataclass

from rlm_frames.base.errors import UsageError
from rlm_frames.base.settings import require_count
from rlm_frames.engine.text_search import Mode
from rlm_frames.survey.periods import Period


@dataclass(frozen=True)
class ByRows:
    """Runs of rows."""

    size: int


@dataclass(frozen=True)
class ByLines:
    """Windows of lines in each file."""

    size: int
    overlap: int


@dataclass(frozen=True)
class ByTime:
    """Calendar periods."""

    period: Period
    column: str | None


@dataclass(frozen=True)
class ByColumn:
    """The values of a column."""

    column: str


@dataclass(frozen=True)
class ByChars:
    """Runs of whole rows, up to a length of text."""

    size: int


@dataclass(frozen=True)
class ByPattern:
    """Runs that each start at a matching row."""

    pattern: str


@dataclass(frozen=True)
class BySearch:
    """The rows that a search finds, in runs, and the rest."""

    query: str
    mode: Mode


PartitionSpec = ByRows | ByLines | ByTime | ByColumn | ByChars | ByPattern | BySearch
WRITTEN_FORMS = (
    "auto, time:1mo, time:1d:COLUMN, column:NAME, rows:5000, lines:200:20 (with overlap), chars:20000,"
    " pattern:REGEX or search:WORDS"
)


def by_rows(size: int) -> ByRows:
    """Partition into runs of `size` rows.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/tickets.csv", "What changed?", partition=rlm.by_rows(1000))
    >>> plan.partitions["label"][0]
    'Rows 1 to 1,000'
    """
    require_count("The size of a partition", size)
    return ByRows(size)


def by_lines(size: int, overlap: int = 0) -> ByLines:
    """Partition each file into windows of `size` lines. A record belongs to the window of its first line.

    An analyst also sees the `overlap` lines before its window, as context that is never counted.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/app.log", "What failed?", partition=rlm.by_lines(2000, overlap=20))
    >>> plan.partitions["label"][0]
    'Lines 1 to 2,000'
    """
    require_count("The size of a window", size)
    require_count("overlap", overlap, 0)
    if overlap >= size:
        raise UsageError(f"overlap must be less than the window of {size:,} lines.")
    return ByLines(size, overlap)


def by_time(every: str, column: str | None = None) -> ByTime:
    """Partition into periods such as ``"15m"``, ``"1h"``, ``"1d"``, ``"1w"``, ``"1mo"`` or ``"1y"``.

    `column` defaults to the time that dates a row. Rows without a time get a partition of their own.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/tickets.csv", "What changed?", partition=rlm.by_time("1mo"))
    >>> plan.partitions["label"][0]
    'January 2026'
    """
    return ByTime(Period.parse(every), column)


def by_column(name: str) -> ByColumn:
    """Make one partition for each value of a column.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/tickets.csv", "What changed?", partition=rlm.by_column("channel"))
    >>> plan.partitions["label"].to_list()
    ['chat', 'email', 'phone']
    """
    return ByColumn(name)


def by_chars(size: int) -> ByChars:
    """Partition into runs of at most `size` characters. A longer row stands alone, and is never split.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.plan("README.md", "What is this?", partition=rlm.by_chars(1_000_000)).partitions.height
    1
    """
    require_count("The size of a partition", size)
    return ByChars(size)


def by_pattern(regex: str) -> ByPattern:
    """Start a partition at each file, and at each row whose text matches `regex` (in RE2's syntax).

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.plan("README.md", "What is this?", partition=rlm.by_pattern("^#+ ")).partitions["label"][0]
    'Line 1: # rlm_frames'
    """
    if not isinstance(regex, str) or not regex:
        raise UsageError("by_pattern takes a regular expression, as text.")
    return ByPattern(regex)


def by_search(query: str, mode: Mode = "words") -> BySearch:
    """Partition the rows that hold any word of `query` in any field. Analysts do not read the rest.

    `mode` may be ``"literal"`` or ``"regex"`` instead.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> plan = rlm.plan("sample_data/app.log", "Why?", partition=rlm.by_search("timeout"))
    >>> plan.partitions["label"][-1]
    'Not found by the search'
    """
    if mode not in ("words", "literal", "regex"):
        raise UsageError(f"mode is 'words', 'literal' or 'regex', not {mode!r}.")
    return BySearch(query, mode)


def parse_partition_spec(text: str) -> PartitionSpec | str:
    """Read one of `WRITTEN_FORMS`."""
    kind, _, rest = text.partition(":")
    first, _, second = rest.partition(":")
    if kind in ("rows", "chars") and rest.isdecimal():
        return by_rows(int(rest)) if kind == "rows" else by_chars(int(rest))
    if kind == "lines" and first.isdecimal() and (second or "0").isdecimal():
        return by_lines(int(first), overlap=int(second or 0))
    if kind == "time":
        return by_time(first, column=second or None)
    if kind in _TAKING_TEXT:
        return _TAKING_TEXT[kind](rest)
    if text != "auto":
        raise UsageError(f"partition takes {WRITTEN_FORMS}, not {text!r}.")
    return text


_TAKING_TEXT: dict[str, Callable[[str], PartitionSpec]] = {
    "column": by_column,
    "pattern": by_pattern,
    "search": by_search,
}
