"""Replies are streamed, and what goes wrong on their way is retried, bounded and paid for."""

import random
import types
import warnings
from contextlib import suppress

import pytest

import rlm_frames as rlm
from rlm_frames.base.progress import watched
from rlm_frames.claude import patience
from tests.conftest import KINDS
from tests.models.scripts import orders
from tests.standin import Break, Fault, Reply
from tests.standin.player import play

BREAKS = ["cut", "end", Fault(529, "Overloaded"), Fault(500)]


@pytest.fixture
def clock(monkeypatch):
    """Waits between attempts take no time, and move this clock instead."""
    now = [1.0]
    monkeypatch.setattr(patience, "pause", lambda seconds: now.append(now[-1] + seconds))
    monkeypatch.setattr(patience, "time", types.SimpleNamespace(monotonic=lambda: now[-1]))
    return now


def reason():
    return rlm.matches(["Charged twice"], "is about money", details=True)["reason"].item()


@pytest.mark.parametrize("events", [0, 1, 5])
@pytest.mark.parametrize("how", BREAKS, ids=str)
def test_a_stream_that_breaks_is_retried(standin, tickets, clock, how, events):
    rows = tickets(20)
    standin.script = lambda _: Break(how, events) if len(standin.requests) == 1 else None
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert len(standin.requests) == 2


def test_a_refusal_of_the_account_inside_a_stream_is_final(standin):
    standin.script = lambda _: Break(Fault(402), 1)
    with pytest.raises(rlm.AccessError, match="no credit"):
        reason()
    assert len(standin.requests) == 1


def test_a_server_that_cannot_stream_serves_too(standin, tickets, clock):
    rows, standin.can_stream = tickets(20), False
    standin.script = lambda _: Break("cut") if len(standin.requests) == 1 else None
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])


def test_a_slow_reply_is_no_silent_one(standin):
    standin.seconds_an_event = 0.2
    rlm.configure(silence_timeout=1, retries=0)
    assert reason() is None
    assert len(standin.requests) == 1


@pytest.mark.parametrize(("how", "limit"), [("silence", "silence_timeout"), ("pings", "request_timeout")])
def test_a_reply_that_never_ends_meets_a_limit_that_is_named(standin, how, limit):
    standin.script = lambda _: Break(how)
    rlm.configure(retries=0, **{limit: 0.2})
    assert limit in reason()


@pytest.mark.parametrize(
    "fault", [Fault(529, headers={"retry-after": 0}), Fault(503), Fault(429), Break(Fault(529), 1)], ids=str
)
def test_a_minute_of_pushback_is_ridden_out(standin, clock, monkeypatch, fault):
    monkeypatch.setattr("rlm_frames.claude.gateway._pushback", lambda _: None)
    standin.script = lambda _: fault if clock[-1] < 62 else None
    assert reason() is None
    assert len(standin.requests) < 16


def test_a_lasting_overload_is_waited_for_once_and_named(standin, tickets, clock):
    standin.script = lambda _: Fault(529, "Overloaded")
    rlm.configure(concurrency=1)
    found = rlm.classify(tickets(2_000)["text"], KINDS, details=True)
    assert found["reason"].str.contains("Overloaded").all()
    assert 70 < clock[-1] < 120


def test_the_wait_is_shown(standin):
    shown = []
    view = types.SimpleNamespace(show=lambda progress: shown.append(progress.status()), close=lambda: None)
    standin.script = lambda _: Fault(529) if len(standin.requests) == 1 else None
    with watched(lambda: view):
        reason()
    assert any("the API is overloaded, trying again in 1 s" in status for status in shown)


def test_replies_that_are_cut_short_count_against_the_cap(standin, tickets, clock):
    before, chance = rlm.usage()["dollars"].sum(), random.Random(0)
    standin.script = lambda _: Break("cut") if chance.random() < 0.6 else None
    with pytest.raises(rlm.BudgetError):
        rlm.classify(tickets(3_500)["text"], KINDS, budget=0.04)
    assert 0.01 < standin.bill <= rlm.usage()["dollars"].sum() - before <= 0.04


def test_a_result_says_that_the_cost_of_a_lost_reply_is_a_bound(standin, clock):
    standin.script = lambda _: Break("cut") if len(standin.requests) == 1 else None
    result = rlm.analyze(orders(), "Why?")
    assert result.level == "full"
    assert any(note.startswith("claude-sonnet-5-6: 2 calls, at most $") for note in result.notes)


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.system
def test_under_any_mix_of_faults_the_bill_is_never_over_the_cap(standin, tickets, clock, seed):
    chance, rows = random.Random(seed), tickets(1_200)
    share, budget = (
        chance.uniform(0.2, 0.8),
        chance.uniform(*((0.09, 0.6) if seed % 3 == 0 else (0.01, 0.03))),
    )
    standin.bytes_per_token, standin.can_stream = chance.choice([1, 2.5]), chance.random() < 0.8
    standin.inference_geo = chance.choice(["us", "global"])

    def script(request):
        longest = Reply(play(request, standin.labels).content, output_tokens=request["max_tokens"])
        endings = ["max_tokens", "refusal", "schema_enforcement_failed", "pause_turn"]
        faults = [Fault(status) for status in (400, 500, 529)]
        faults += [
            Break(how, chance.randrange(6), longest) for how in BREAKS if standin.can_stream or how == "cut"
        ]
        faults += [Reply([], ending, request["max_tokens"]) for ending in endings]
        return chance.choice(faults) if chance.random() < share else longest

    standin.script = script
    with suppress(rlm.BudgetError, rlm.ModelError), warnings.catch_warnings(action="ignore"):
        if seed % 3 == 0:
            rlm.analyze(orders(days=2), "Why?", budget=budget)
        else:
            rlm.classify(rows["text"], KINDS, budget=budget, batch=seed % 6 == 1)
    assert 0 < standin.bill <= budget


def test_a_stream_without_its_final_count_is_taken_at_its_worst(standin, tickets):
    standin.on_the_way = lambda events: (
        e | {"usage": None} if e["type"] == "message_delta" else e for e in events
    )
    before = rlm.usage()["dollars"].sum()
    rlm.classify(tickets(300)["text"], KINDS)
    assert rlm.usage()["dollars"].sum() - before >= standin.bill


def test_a_budget_that_went_on_failures_names_them(standin, clock):
    standin.script = lambda _: Fault(504, "upstream timed out")
    result = rlm.analyze(orders(days=1), "Why?", budget=0.2)
    assert "counted as billed in full (the last: HTTP 504, upstream timed out)" in result.notes[0]
