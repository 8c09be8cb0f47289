"""No row and no dollar is lost."""

import _thread
import json
import os
import random
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import anthropic
import pytest

import rlm_frames as rlm
from tests.conftest import KINDS, ROOT
from tests.standin import Fault, RateLimits, Reply, StandIn, text
from tests.standin.rows import answer_rows, rows_of


def rows_sent(standin):
    return sum(len(rows_of(request)) for request in standin.requests)


def spent():
    return rlm.usage()["dollars"].sum()


@pytest.mark.parametrize("seed", range(4))
def test_with_a_quarter_of_replies_bad_every_row_is_still_right(standin, tickets, seed):
    rows, rng = tickets(2_000), random.Random(seed)

    def script(request):
        right = answer_rows(request, standin.labels)["answers"]
        wrong = [answer | {"answer": "billing" if answer["answer"] == "bug" else "bug"} for answer in right]
        lists = [
            right[5:],
            [answer | {"id": answer["id"] - 1} for answer in right],
            right[::-1],
            wrong[:3] + right,
            [a | {"answer": "Sure!"} for a in right],
            [a | {"id": -a["id"]} for a in wrong],
        ]
        bad = [Reply([text({"answers": answers})]) for answers in lists] + [
            Fault(529, headers={"retry-after": 0})
        ]
        bad += [
            Reply([text("bug")]),
            Reply([text({"answers": wrong})], "max_tokens"),
            Reply([], "schema_enforcement_failed"),
        ]
        return rng.choice(bad) if rng.random() < 0.25 else None

    standin.script = script
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])


@pytest.mark.parametrize("spoilt", [Reply([], "refusal"), Fault(400, "Bad content")])
def test_a_row_that_spoils_its_pack_is_isolated(standin, tickets, spoilt):
    rows = tickets(300)
    standin.script = lambda request: spoilt if "Ticket 123 " in str(request) else None
    with pytest.warns(rlm.FailedRowsWarning, match="1 of 300") as warned:
        found = rlm.classify(rows["text"], KINDS)
    assert found.equals(rows["kind"].scatter(123, None))
    assert len(warned) == 1
    assert len(standin.requests) < 30


def test_a_model_that_only_talks_is_given_up_on(standin, tickets):
    standin.script = lambda _: Reply([text("billing")])
    assert rlm.classify(tickets(2_000)["text"], KINDS, details=True)["reason"].count() == 2_000
    assert len(standin.requests) < 250


def test_a_spend_limit_is_final(standin, tickets):
    standin.script = lambda _: Fault(429, error_code="contract_spend_limit_reached")
    rlm.configure(concurrency=2)
    with pytest.raises(rlm.AccessError, match="spending limit"):
        rlm.classify(tickets(2_000)["text"], KINDS)
    assert len(standin.requests) <= 2


@pytest.mark.parametrize("limit", [{"requests": 1_200}, {"input-tokens": 1_500_000}])
@pytest.mark.system
def test_limits_are_learnt_from_the_headers(standin, tickets, limit):
    rows, standin.limits = tickets(5_000), RateLimits(limit)
    rlm.configure(concurrency=8)
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert standin.limits.refusals <= 8


def test_a_job_over_the_cap_raises_before_it_spends(standin, tickets):
    with pytest.raises(
        rlm.BudgetError, match=r"5,000 distinct values .* 50 requests and about \$0\.0.*rlm\.estimate"
    ):
        rlm.classify(tickets(5_000)["text"], KINDS, budget=0.01)
    assert not standin.requests


def test_a_cap_is_never_passed_and_a_rerun_pays_only_for_the_rest(standin, tickets):
    rows, before = tickets(3_000), spent()
    standin.script = lambda r: Reply([text(answer_rows(r, standin.labels))], output_tokens=r["max_tokens"])
    with pytest.raises(rlm.BudgetError, match="Stopped after"):
        rlm.classify(rows["text"], KINDS, budget=0.04)
    assert 0.03 < spent() - before <= 0.04
    assert rlm.classify(rows["text"].reverse(), KINDS).equals(rows["kind"].reverse())
    assert rows_sent(standin) == 3_000


def test_an_interrupt_stops_the_spending_and_keeps_what_was_paid_for(standin, tickets):
    rows, standin.latency, once = tickets(4_000), 0.1, threading.Lock()
    rlm.configure(concurrency=2)
    standin.script = lambda _: (
        _thread.interrupt_main() if len(standin.requests) >= 6 and once.acquire(False) else None
    )
    with pytest.raises(KeyboardInterrupt):
        rlm.classify(rows["text"], KINDS)
    while any(thread.name.startswith("rlm-frames") for thread in threading.enumerate()):
        time.sleep(0.02)
    assert len(standin.requests) <= 12
    standin.latency = 0
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert rows_sent(standin) == 4_000


def test_the_cache_is_by_task_model_and_server_and_can_be_cleared_or_turned_off(standin, tickets):
    texts, counts = tickets(10)["text"], []
    for options in ({}, {}, {"context": "Shop"}, {"analyst": "claude-haiku-4-5"}, {"cache": False}):
        rlm.classify(texts, KINDS, **options)
        counts.append(len(standin.requests))
    rlm.clear_cache()
    rlm.classify(texts, KINDS)
    assert [*counts, len(standin.requests)] == [1, 1, 2, 3, 4, 5]
    with StandIn() as other:
        rlm.classify(texts, KINDS, client=anthropic.Anthropic(base_url=other.url))
    assert len(other.requests) == 1


def test_the_cache_is_private_holds_no_text_and_keeps_to_its_size(standin, tickets):
    rlm.configure(cache_megabytes=0.1)
    rlm.classify(tickets(6_000)["text"], KINDS)
    (file,) = Path(os.environ["RLM_FRAMES_CACHE"]).glob("*.sqlite")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert 20_000 < file.stat().st_size <= 100_000
    assert b"Ticket" not in file.read_bytes()


def test_a_damaged_cache_costs_only_a_warning(standin, tickets):
    rows = tickets(10)
    rlm.classify(rows["text"], KINDS)
    next(Path(os.environ["RLM_FRAMES_CACHE"]).glob("*.sqlite")).write_bytes(b"junk" * 999)
    with pytest.warns(UserWarning, match="clear_cache"):
        assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])


@pytest.mark.system
def test_processes_share_the_cache(standin, tickets):
    rows = tickets(2_000)
    script = (
        "import sys, rlm_frames as rlm; rlm.classify([f'Ticket {i} needs a look' for i in"
        " range(int(sys.argv[1]), 2000, 2)], sys.argv[2:])"
    )
    kernels = [
        subprocess.Popen([sys.executable, "-W", "error::UserWarning", "-c", script, half, *KINDS], cwd=ROOT)
        for half in "01"
    ]
    assert [kernel.wait() for kernel in kernels] == [0, 0]
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert rows_sent(standin) == 2_000


def test_a_long_prefix_is_written_to_the_prompt_cache_once(standin, tickets):
    rlm.classify(tickets(800)["text"], dict.fromkeys(KINDS, "A long description. " * 50))
    assert [usage["cache_read_input_tokens"] > 0 for _, usage in standin.usages] == [False] + [True] * 7


def test_a_batch_costs_half_and_asks_again_for_what_failed(standin, tickets):
    rows, start = tickets(500), spent()
    rlm.classify(rows["text"], KINDS, cache=False)
    full, failures = spent() - start, [Fault(500)]
    standin.script = lambda _: failures.pop() if failures else None
    assert rlm.classify(rows["text"], KINDS, batch=True).equals(rows["kind"])
    assert len(standin.batches.results) == 2
    assert spent() - start - full == pytest.approx(full / 2, rel=0.05)


@pytest.mark.system
def test_a_batch_is_picked_up_after_a_crash(standin, tickets):
    rows, standin.batches.is_held = tickets(300), True
    script = (
        f"import rlm_frames as rlm; rlm.classify({json.dumps(rows['text'].to_list())}, {KINDS}, batch=True)"
    )
    kernel = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT)
    while standin.batches.polls < 2 and kernel.poll() is None:
        time.sleep(0.05)
    kernel.kill()
    kernel.wait()
    standin.batches.is_held = False
    assert rlm.classify(rows["text"].reverse(), KINDS, batch=True).equals(rows["kind"].reverse())
    assert (len(standin.batches.results), rows_sent(standin)) == (1, 300)


@pytest.mark.system
def test_a_large_job_in_which_every_pack_is_spoilt_loses_only_the_bad_rows(standin, tickets):
    rows = tickets(8_000)
    standin.script = lambda request: Fault(400) if "50 needs" in str(request) else None
    found = rlm.classify(rows["text"], KINDS, details=True)
    assert found["value"].equals(rows["kind"].scatter(range(50, 8_000, 100), None))


def test_a_finished_batch_also_serves_a_plain_rerun(standin, tickets):
    rows, standin.batches.is_held = tickets(200), True
    threading.Timer(0.2, interrupt_when_polled, [standin]).start()
    with pytest.raises(KeyboardInterrupt):
        rlm.classify(rows["text"], KINDS, batch=True)
    standin.batches.is_held = False
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert rows_sent(standin) == 200


def interrupt_when_polled(standin):
    for _ in range(600):
        if standin.batches.polls >= 2:
            return _thread.interrupt_main()
        time.sleep(0.05)
    return None
