"""Wait for what another thread or process does."""

import time

import psutil

ENDLESS_QUERY = "SELECT sum(hash(x.range + y.range)) FROM range(1000000) x, range(1000000) y"
_PATIENCE_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)


def has_ended(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
