"""A cancellation ends the work in hand, wherever it has got to."""

import threading

import pytest

import rlm_frames as rlm
from rlm_frames.base.cancellation import Cancelled, cancelled_by
from rlm_frames.base.progress import progress, watched
from rlm_frames.base.waiting import acquired
from tests.waiting import ENDLESS_QUERY


class SetInStep(threading.Event):
    def __init__(self, step):
        super().__init__()
        self._step = step

    def is_set(self):
        return progress().step.startswith(self._step)


@pytest.mark.parametrize("step", ["Reading", "Storing"])
def test_reading_stops_in_the_step_in_which_it_is_cancelled(saved, step):
    with watched(None), cancelled_by(SetInStep(step)), pytest.raises(Cancelled):
        rlm.read(saved("a,b\n1,x\n2,y\n"))


def test_a_query_in_this_process_is_interrupted(saved):
    data, signal = rlm.read(saved("a\n1\n")), threading.Event()
    threading.Timer(0.05, signal.set).start()
    with cancelled_by(signal), pytest.raises(Cancelled):
        data.database.query(ENDLESS_QUERY)
    assert data.sql("SELECT a FROM data").item() == 1


def test_a_wait_for_a_lock_ends_and_leaves_the_lock_to_its_holder():
    lock, signal = threading.Lock(), threading.Event()
    signal.set()
    with lock:
        with cancelled_by(signal), pytest.raises(Cancelled), acquired(lock):
            pass
        assert lock.locked()
