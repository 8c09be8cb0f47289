"""The ladder of levels, and the caps."""

import time

import pytest

import rlm_frames as rlm
from tests.models.scripts import last_told, orders, partition_of, supervisor_says
from tests.standin import Fault, RateLimits, Reply, text, tool
from tests.standin.player import is_supervisor, play, submit


def unavailable(status=529):
    return Fault(status, headers={"retry-after": 0})


@pytest.mark.parametrize(
    ("lost", "level"), [(1, "partial"), (3, "partial"), (4, "supervisor_only"), (10, "supervisor_only")]
)
def test_lost_analysts_lower_the_level_and_are_named_first(standin, lost, level):
    rlm.configure(retries=0)
    labels = [f"{day} Mar 2025" for day in range(1, lost + 1)]
    standin.script = lambda request: unavailable() if partition_of(request) in labels else None
    result = rlm.analyze(orders(), "Why?")
    assert result.level == level
    assert all(label in result.answer.splitlines()[0] for label in labels)
    assert result.partitions.filter(status="failed").select("label", "rows_read").rows() == [
        (label, 0) for label in labels
    ]


def test_a_lost_supervisor_leaves_the_survey_and_what_was_gathered(standin):
    rlm.configure(retries=1)
    standin.script = lambda request: (
        unavailable(500) if is_supervisor(request) and request["messages"][1:] else None
    )
    result = rlm.analyze(orders(), "Why?")
    assert (result.level, result.value) == ("best_effort", None)
    assert result.notes[0].startswith("The question was not answered: HTTP 500")
    assert result.anomalies.filter(kind="analyst").height == 10


@pytest.mark.parametrize("status", [408, 429, 500, 529])
def test_a_passing_fault_is_retried(standin, status):
    standin.script = lambda _: unavailable(status) if len(standin.requests) <= 2 else None
    result = rlm.analyze(orders(), "Why?")
    assert (result.level, result.usage["failed"].sum()) == ("full", 2)


def test_a_rate_limit_is_waited_out(standin):
    standin.limits = RateLimits({"requests": 360})
    result = rlm.analyze(orders(), "Why?")
    assert result.level == "full"


def test_a_stalled_analyst_times_out(standin):
    standin.script = lambda request: time.sleep(4) if partition_of(request) == "2 Mar 2025" else None
    rlm.configure(request_timeout=2, retries=0)
    assert rlm.analyze(orders(), "Why?").partitions.filter(status="failed")["label"].to_list() == [
        "2 Mar 2025"
    ]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(401), "refused the key"),
        (Fault(402), "no credit"),
        (Fault(403), "may not use claude-sonnet"),
        (Fault(429, error_code="enforced_spend_limit_reached"), "spending limit"),
        (Fault(400, "Your credit balance is too low"), "spending limit"),
    ],
)
def test_a_refusal_of_the_account_raises_at_once(standin, fault, cause):
    standin.script = lambda _: fault
    with pytest.raises(rlm.AccessError, match=cause):
        rlm.analyze(orders(), "Why?")
    assert len(standin.requests) == 1


def test_an_unknown_model_raises(standin):
    with pytest.raises(rlm.AccessError, match="does not know the model claude-nope"):
        rlm.analyze(orders(), "Why?", analyst="claude-nope")


@pytest.mark.parametrize("budget", [0.001, 0.08, 0.15, 0.3, 1])
def test_the_budget_holds_when_every_reply_is_as_long_as_it_may_be(standin, budget):
    def endless(request):
        is_last = "Call submit now" in last_told(standin)
        asking = [
            tool("ask_analysts", question="More?", partitions=[]),
            tool("sql", title="All", query="FROM data"),
        ]
        content = asking if is_supervisor(request) and not is_last else play(request, {}).content
        return Reply(content, output_tokens=request["max_tokens"])

    standin.script = endless
    result = rlm.analyze(orders(), "Why?", budget=budget)
    assert result.usage["dollars"].sum() <= budget
    assert "budget" in result.notes[0]
    assert (
        (result.value == 600) if budget > 0.001 else (result.level == "best_effort" and not standin.requests)
    )


@pytest.mark.parametrize("max_calls", [1, 2, 5])
def test_the_last_call_is_kept_for_the_answer(standin, max_calls):
    result = rlm.analyze(orders(), "Why?", max_calls=max_calls)
    assert len(standin.requests) + len(standin.reviews) <= max_calls
    assert result.value == 600
    assert "max_calls=" in result.answer


def test_a_supervisor_that_never_submits_is_stopped(standin):
    standin.script = supervisor_says([tool("sql", title="Again", query="SELECT count(*) FROM data")])
    result = rlm.analyze(orders(), "Why?")
    assert (result.level, len(standin.requests)) == ("best_effort", 13)


def test_prose_is_never_taken_for_the_answer(standin):
    standin.script = supervisor_says([text("The answer is 48,213.")])
    result = rlm.analyze(orders(), "Why?")
    assert result.level == "best_effort"
    assert "48,213" not in result.answer


@pytest.mark.parametrize("stop_reason", ["max_tokens", "refusal", "schema_enforcement_failed"])
def test_no_tool_of_a_broken_turn_is_run(standin, stop_reason):
    broken = Reply([tool("sql", title="Half", query="SELECT count(*) FROM data")], stop_reason)
    standin.script = supervisor_says(broken, [tool("nope"), tool("sql", wrong=1)], [submit("Done.")])
    result = rlm.analyze(orders(), "Why?")
    assert result.level == "full"
    assert "q1" not in result.evidence
