"""The command line's options for filtering rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

from rlm_frames.base.errors import UsageError

if TYPE_CHECKING:
    from rlm_frames.reading.dataset import Dataset


@Parameter(name="*", group=Group("Filtering", sort_key=2.5))
@dataclass(frozen=True, kw_only=True)
class Filtering:
    """The rows that a command works on."""

    where: list[str] | None = None
    """An SQL condition that rows must meet, such as "level = 'ERROR'". Repeat it for several."""
    since: str | None = None
    """Keep rows from this time on: "2025-03-03 14:00", 2025-03-03, 2025-03, or 14:00 in one day's data."""
    until: str | None = None
    """Keep rows before this time. A bare day, month or year is included whole."""
    last: str | None = None
    """Keep this long a stretch up to the newest record, such as 15m, 2h or 7d."""
    time_column: str | None = None
    """The column for --since, --until and --last, where there are several."""

    def apply(self, dataset: Dataset) -> Dataset:
        """Filter by time first, so that --last counts back from the newest record, whatever --where keeps."""
        if self.time_column and (self.since, self.until, self.last) == (None, None, None):
            raise UsageError("--time-column needs --since, --until or --last.")
        dataset = dataset.between(self.since, self.until, column=self.time_column)
        if self.last is not None:
            dataset = dataset.last(self.last, column=self.time_column)
        for condition in self.where or ():
            dataset = dataset.where(condition)
        return dataset
