"""The ways in which a caller can ask for data to be partitioned."""

from __future__ import annotations

from dataclasses import dataclass

from rlm_frames.core.errors import UsageError
from rlm_frames.core.settings import require_count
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


Scheme = ByRows | ByLines | ByTime | ByColumn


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
