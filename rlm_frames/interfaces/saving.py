"""Write a result to a file, and read one back with or without its data."""

import os
from collections.abc import Mapping
from typing import Any

from rlm_frames.base.atomic_files import replacing
from rlm_frames.base.errors import UsageError
from rlm_frames.base.settings import current_settings
from rlm_frames.interfaces.reading import read
from rlm_frames.pipeline import Job
from rlm_frames.reading.dataset import Dataset
from rlm_frames.results import archive, schema
from rlm_frames.results.migrations import RESULT_MIGRATIONS
from rlm_frames.results.origin.identity import Origin, origin_of
from rlm_frames.results.origin.match import Match, OtherData
from rlm_frames.results.origin.recognition import recognise
from rlm_frames.results.run import Run


def write_result(
    path: str | os.PathLike[str],
    run: Run,
    dataset: Dataset | None,
    job: Job,
    origin: Origin | None,
    match: Match,
) -> None:
    """A result that was loaded keeps its `origin`, unless its files can now be known by their bytes."""
    has_exact_files = dataset and not match.notes and all(table.snapshots for table in dataset.members)
    if dataset and (not origin or (origin.format_1_fingerprint and has_exact_files)):
        origin = origin_of(dataset, job.exclude)
    arguments = {"context": job.context, "partition": job.scheme, "exclude": job.exclude, "repl": job.repl}
    with replacing(path) as stream:
        archive.write(stream, schema.Result, {"run": run, "arguments": arguments, "origin": origin})


def read_result(
    path: str | os.PathLike[str], data: Any, options: Mapping[str, Any]
) -> tuple[Run, Dataset | None, Job, Origin, Match]:
    saved = archive.read(os.path.expanduser(path), os.fspath(path), schema.Result, RESULT_MIGRATIONS)
    run, origin, arguments = saved["run"], saved["origin"], saved["arguments"]
    job = Job(run.question, scheme=arguments.pop("partition"), settings=current_settings(), **arguments)
    if data is None:
        return run, None, job, origin, Match()
    dataset = read(data, **{**({} if isinstance(data, Dataset) else origin.options), **options})
    try:
        recognised, match = recognise(dataset, origin, run, job.exclude)
    except OtherData as error:
        raise UsageError(
            f"This is not the data that {os.fspath(path)} was made from ({run.source}): its fingerprint"
            f" differs, and {error}. Give the same files or rows, or load the result without data."
        ) from None
    return run, recognised, job, origin, match
