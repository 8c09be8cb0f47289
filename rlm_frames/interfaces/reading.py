"""`read`, and a Dataset that a notebook can show."""

import os
from typing import Any

import polars as pl

from rlm_frames.display import html
from rlm_frames.display.progress import shown_progress
from rlm_frames.reading import dataset
from rlm_frames.reading.read import read_data


class Dataset(dataset.Dataset):
    __doc__ = dataset.Dataset.__doc__

    def _repr_html_(self) -> str:
        types = pl.DataFrame({"column": self.schema.names(), "type": list(map(str, self.schema.dtypes()))})
        tables = pl.DataFrame([{"table": t.name, "kind": t.kind, "rows": t.height} for t in self.members])
        first = self.sql("FROM data LIMIT 8")
        return html.fragment("dataset.html", dataset=self, first=first, types=types, tables=tables)


def read(
    data: Any, *, cluster: Any = None, storage: str | os.PathLike[str] | None = None, **options: Any
) -> Dataset:
    """Read a table or a log once, to ask several questions of it.

    Parameters
    ----------
    data
        A polars, pandas or Arrow frame, a DuckDB relation, a path, a folder, a glob, a list of paths,
        or a dict of those by table name.
    cluster : distributed.Client
        Have its workers read the files. Needs the ``dask`` extra.
    storage
        A folder that this machine and all workers share, for the rows as Parquet. Default: the temporary one.
    **options
        Overrides for what is guessed about a file, such as ``encoding=``, ``header=`` or ``date_order=``.
        The manual's page on reading lists them.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.read("sample_data/app.log").kind
    'log'
    """
    with shown_progress():
        found = read_data(data, cluster, storage, **options)
    return found if isinstance(found, Dataset) else Dataset(**vars(found))
