"""Effort and room, each way in which a reply can stop, and tools whose arguments no grammar holds."""

import json

import pytest

import rlm_frames as rlm
from tests.conftest import KINDS
from tests.models.scripts import label, orders, partition_of, scripted, sql, supervisor_says, tool_errors
from tests.standin import Fault, Reply, text, tool
from tests.standin.player import is_supervisor, said, submit
from tests.standin.rows import answer_rows

COUNT = sql("SELECT count(*) AS n FROM data")
TOO_LONG = [
    Reply([], "model_context_window_exceeded"),
    Fault(400, "prompt is too long: 9 tokens > 8 maximum"),
]


@pytest.mark.parametrize(("budget", "effort"), [(0.25, "low"), (1, "medium")])
def test_long_thinking_leaves_room_for_the_answer(standin, samples, budget, effort):
    standin.thinking = 9_000
    result = rlm.analyze(samples / "metrics.csv", "What stands out?", budget=budget)
    turns = list(filter(is_supervisor, standin.requests))
    assert (result.level, len(turns), turns[0]["output_config"]) == ("full", 2, {"effort": effort})
    assert standin.bill <= budget


def test_thinking_that_fills_the_room_lowers_the_effort(standin):
    standin.thinking = 34_000
    result = rlm.analyze(orders(days=2), "Why?")
    efforts = [request["output_config"]["effort"] for request in filter(is_supervisor, standin.requests)]
    assert (result.level, efforts) == ("full", ["medium", "low", "low"])


def test_rows_get_more_room_where_thinking_took_it(standin, tickets):
    rows, standin.thinking = tickets(20), 24_000
    assert rlm.classify(rows["text"], KINDS, analyst="claude-sonnet-5-6").equals(rows["kind"])
    assert len(standin.requests) <= 5


@pytest.mark.parametrize("stop_reason", ["end_turn", "pause_turn", "tool_use"])
@pytest.mark.parametrize("content", [[], [text(" ")]])
def test_a_turn_that_holds_only_thinking_is_never_replayed(standin, stop_reason, content):
    standin.script = supervisor_says(Reply(content, stop_reason), [submit("Done.")])
    assert rlm.analyze(orders(days=1), "Why?").level == "full"


def test_a_paused_turn_is_sent_back_unchanged(standin):
    standin.script = supervisor_says(Reply([text("So far")], "pause_turn"), [COUNT], [submit("Done.")])
    assert rlm.analyze(orders(days=1), "Why?").level == "full"
    assert said(standin.requests[1]["messages"][-1]).strip() == "So far"


def test_a_turn_that_failed_its_schema_is_sent_again_as_it_was(standin, tickets):
    rows, failed = tickets(50), [Reply([], "schema_enforcement_failed")]
    standin.script = lambda _: failed.pop() if failed else None
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert list(standin.requests) == [standin.requests[0]] * 2


def test_a_refusal_names_its_category_and_the_way_out(standin):
    standin.script = lambda _: Reply([], "refusal", stop_details={"type": "refusal", "category": "cyber"})
    result = rlm.analyze(orders(days=1), "Why?")
    assert "refusal (cyber); a model other than claude-sonnet-5-6" in result.notes[0]


@pytest.mark.parametrize("too_long", TOO_LONG, ids=["stop", "400"])
def test_a_conversation_that_grew_too_long_starts_again_with_its_evidence(standin, too_long):
    standin.script = supervisor_says([COUNT], too_long, [submit("There are {{q1.n}} orders.", "q1")])
    result = rlm.analyze(orders(days=1), "How many?")
    assert (result.level, result.answer.splitlines()[0]) == ("full", "There are 60 orders. (q1)")
    (only,) = standin.requests[-1]["messages"]
    assert 'evidence id="q1"' in said(only)


@pytest.mark.parametrize("too_long", TOO_LONG, ids=["stop", "400"])
def test_an_analyst_is_sent_fewer_rows_where_they_were_too_many(standin, too_long):
    failures = [too_long]
    standin.script = lambda request: failures.pop() if partition_of(request) and failures else None
    result = rlm.analyze(orders(days=1), "Why?", partition=rlm.by_time("1d"))
    assert result.level == "full"
    assert 0 < result.partitions["rows_read"].sum() <= 35


def test_a_cap_on_labelling_ends_that_step_and_not_the_answer(standin, tickets):
    rows = tickets(5_000)
    script = supervisor_says([label(text="text", labels=KINDS), COUNT], [submit("There are {{q1.n}}.", "q1")])

    def costly(request):
        return script(request) or Reply(
            [text(answer_rows(request, {}) | {"answers": []})], None, request["max_tokens"]
        )

    standin.script = costly
    result = rlm.analyze(rows.drop("kind"), "How many?", budget=0.25)
    assert (result.level, "There are 5,000." in result.answer) == ("partial", True)
    assert any("The step label was cut short" in note for note in result.notes)
    assert standin.bill <= 0.25


def test_arguments_are_taken_as_a_model_may_write_them(standin):
    answer = submit("There are {{q1.n}} orders.", "q1", value="q1.n", trends=None)
    answer["input"] |= {name: json.dumps(answer["input"][name]) for name in ("summary", "parts")}
    result = scripted(standin, [COUNT, tool("peek", where=None, rows="3")], [answer])
    assert (result.level, result.value, tool_errors(standin)) == ("full", 600, [])


def test_a_misspelt_argument_is_not_passed_over(standin):
    scripted(standin, [tool("peek", filter="region = 'north'")])
    assert "filter" in tool_errors(standin)[0]
