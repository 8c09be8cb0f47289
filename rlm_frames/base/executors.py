"""Where independent pieces of work run: here, one after another, or on a Dask cluster."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

lazy import distributed

from rlm_frames.base.errors import ReadError, UsageError, first_line
from rlm_frames.base.progress import progress


class Executor:
    """Runs work in this process. Each piece spreads its own batches over the cores."""

    @property
    def workers(self) -> int:
        return 1

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], step: str
    ) -> Iterator[Result]:
        return map(work, items)


class Cluster(Executor):
    """Runs work on a Dask client, whose scheduler places it and runs again what a lost worker had."""

    def __init__(self, client: Any) -> None:
        if not all(hasattr(client, name) for name in ("submit", "nthreads", "run")) or client.asynchronous:
            raise UsageError("cluster takes a distributed.Client, which is not asynchronous.")
        self._client = client

    @property
    def is_running(self) -> bool:
        return bool(self._client.status == "running")

    @property
    def workers(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def shared_folder(self, storage: str | os.PathLike[str] | None) -> Path:
        """Make a private folder that every worker can see."""
        if not self.is_running or not self._client.nthreads():
            raise UsageError("The cluster is closed, or has no worker yet. Call its wait_for_workers first.")
        try:
            folder = Path(
                tempfile.mkdtemp(prefix="rlm-frames-", dir=storage and Path(storage).expanduser().resolve())
            )
        except OSError as error:
            raise UsageError(f"Cannot write in storage={storage!r}: {error.strerror}.") from error
        if False in self._client.run(os.access, str(folder), os.W_OK, on_error="ignore").values():
            folder.rmdir()
            raise UsageError(
                f"A worker cannot write in {folder.parent}. Pass storage=, a folder that all share."
            )
        return folder

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], step: str
    ) -> Iterator[Result]:
        name = f"{step.split()[0].lower()}-{uuid.uuid4().hex}"
        # Wrapped, so that Dask does not take a tuple or a text among the items for a task of its own.
        futures = [self._client.submit(_Task(work, item), key=(name, i)) for i, item in enumerate(items)]
        progress().begin(step, len(futures), "pieces")
        try:
            for future in futures:
                yield future.result()
                progress().advance(1, "pieces")
        except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
            raise ReadError(
                f"The cluster could not finish a piece of the work: {first_line(error)}"
            ) from error
        finally:
            if self.is_running:
                self._client.cancel([future for future in futures if not future.done()])

    def __reduce__(self) -> tuple[type[Executor], tuple[()]]:
        """Pickle as a local executor, so that a worker does not submit further tasks."""
        return Executor, ()


class _Task:
    def __init__(self, work: Callable[[Any], Any], item: Any) -> None:
        self._work, self._item = work, item

    def __call__(self) -> Any:
        return self._work(self._item)
