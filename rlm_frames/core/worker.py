"""The process in which queries that could run away are run, on a read-only copy of the rows."""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading

import duckdb
import polars as pl

from rlm_frames.core.errors import QueryError
from rlm_frames.core.fetching import fetch_untrusted
from rlm_frames.core.hypothesis_tests import define_tests
from rlm_frames.core.isolation import Order
from rlm_frames.core.store import connect, lock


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


def _listen(orders: queue.SimpleQueue[Order]) -> None:
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        # The kernel has gone, so even a query in progress must end.
        os._exit(0)


def main() -> None:
    orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    reply: object = "ready"
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        del reply
        reply = _carried_out(orders.get())


if __name__ == "__main__":
    main()
