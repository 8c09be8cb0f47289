"""The rows that a table function is passed, kept on disk until the last has come."""

import json
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from rlm_frames import pipeline
from rlm_frames.base.errors import ReadError
from rlm_frames.base.temp_folders import TempFolder
from rlm_frames.engine.fetching import to_polars
from rlm_frames.evidence.ledger import Statement
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.read import read_data
from rlm_frames.survey.partitions.specs import parse_partition_spec

_ROWS_IN_A_FILE = 100_000


class TableSpool:
    """A temporary folder of Arrow files, deleted with this object."""

    def __init__(self) -> None:
        self._folder = TempFolder()
        self._held: list[pa.Table] = []
        self._files: list[Path] = []
        self.height, self._converter = 0, duckdb.connect()

    def append(self, rows: Any) -> None:
        self._held.append(pa.Table.from_struct_array(rows))
        self.height += len(rows)
        if sum(map(len, self._held)) >= _ROWS_IN_A_FILE:
            self._write()

    def _write(self) -> None:
        self._files.append(self._folder.path / f"{len(self._files)}.arrow")
        # Through DuckDB, for the types that polars lacks.
        to_polars(self._converter.from_arrow(pa.concat_tables(self._held))).write_ipc(self._files[-1])
        self._held = []

    def dataset(self) -> Dataset:
        """Read the rows, and delete their files."""
        try:
            if not self.height:
                raise ReadError("There are no rows in the table.")
            if self._held:
                self._write()
            # The temporary folder's name may hold brackets.
            parts = [pl.scan_ipc(file, glob=False) for file in self._files]
            return read_data(pl.concat(parts, how="vertical_relaxed"))
        finally:
            self._folder.remove()

    def analysed(self, asked: str, row_job: RowJob) -> str:
        """Return the answer with its warnings, the findings and the account of the run, as JSON rows.

        `asked` is the question and the arguments `analysts` and `partition`, as a JSON list.
        """
        question, analysts, partition = json.loads(asked)
        wanted = {"true": True, "false": False, "auto": None}.get(analysts, analysts)
        job = pipeline.Job(
            question,
            None,
            parse_partition_spec(partition or ""),
            row_job.settings.overridden(analysts=wanted),
        )
        run = pipeline.run(self.dataset(), job, row_job.budget)
        for call in run.calls:
            row_job.meter.add(call)
        lines = [("warning", Statement((warning,))) for warning in run.warnings]
        lines += [("answer", run.summary)] if run.summary else []
        lines += [("warning", Statement((caveat,))) for caveat in run.caveats]
        lines.append(("overview", run.overview))
        lines += [("finding", finding.statement) for finding in run.findings if not finding.is_aside]
        lines += [
            (name.removesuffix("s"), said) for name, section in run.sections.items() for said in section
        ]
        lines += [("note", Statement((note,))) for note in run.coverage]
        return json.dumps(
            [
                {
                    "kind": kind,
                    "text": said.text,
                    "confidence": said.confidence,
                    "queries": [run.evidence[name].query for name in said.evidence],
                    "level": run.level,
                }
                for kind, said in lines
            ]
        )
