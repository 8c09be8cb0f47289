"""The process in which queries that could run away are run, on a read-only copy of the rows."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress

import duckdb
import polars as pl
import psutil

from rlm_frames.base.errors import QueryError
from rlm_frames.engine.fetching import fetch_untrusted
from rlm_frames.engine.hypothesis_tests import define_tests
from rlm_frames.engine.isolation import Order
from rlm_frames.engine.store import connect, lock

_LOOK_EVERY = 0.2


def _carried_out(order: Order) -> pl.DataFrame | QueryError:
    try:
        limits = {
            "memory_limit": f"{order.memory_bytes:.0f}B",
            "max_temp_directory_size": f"{order.spill_bytes:.0f}B",
        }
        with connect(order.spill_folder, order.file, limits) as connection:
            lock(connection, order.zone, [order.shared] if order.shared else [])
            order.scope.set_up(connection)
            define_tests(connection, order.sql)
            return fetch_untrusted(connection, order.sql, order.limit)
    except (duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return QueryError(str(error))


def _exit_with(owner_id: int) -> None:
    """End this process once its owner has gone, even in the middle of a query."""
    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(owner_id)
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_LOOK_EVERY)
    os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_exit_with, args=(int(sys.argv[1]),), daemon=True).start()
    reply: object = os.getpid()
    with suppress(EOFError):
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            del reply
            # Only this thread reads stdin. On Windows, importing numpy or scipy hangs while another does.
            reply = _carried_out(pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    main()
