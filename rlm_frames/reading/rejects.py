"""What was left out while reading, as a table that queries can name."""

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.dataset import Dataset


def rejects_name(dataset: Dataset) -> str:
    """Name the table `rejects`, or `rejects_2` where one of the user's has that name."""
    return distinct_names(["rejects"], dataset.database.tables)[0]


def database_with_rejects(dataset: Dataset) -> Database:
    """The table is there even when it is empty, so that a query on it can be repeated on clean data."""
    return dataset.database.with_table(rejects_name(dataset), dataset.rejects)
