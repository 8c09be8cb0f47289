import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, orders, sql, tool_errors
from tests.standin import Fault, Reply, tool
from tests.standin.player import is_supervisor, said, submit

TOTAL = sql("SELECT count(*) AS n, sum(amount) AS total FROM data WHERE amount >= 0;")


def delegate(**wheres):
    return tool("delegate", slices=[{"question": name, "where": where} for name, where in wheres.items()])


def by_question(**turns):
    def script(request):
        if not is_supervisor(request):
            return None
        own = turns[said(request["messages"][0]).split("\n")[1]]
        turn = own[min(len(request["messages"]) // 2, len(own) - 1)]
        return turn if isinstance(turn, Fault) else Reply(turn)

    return script


def test_slices_run_in_parallel_two_levels_deep_and_their_evidence_holds_on_the_whole(standin):
    counting = [[TOTAL], [submit("It has {{q1.n}}.")]]
    standin.latency = 0.2
    standin.script = by_question(
        all=[
            [delegate(north="region = 'north'", south="region = 'south'")],
            [submit("{{d1d1q1.n}} late in the north, {{d2q1.n}} in the south.", value="d1d1q1.n")],
        ],
        north=[[delegate(late="note LIKE '%late'")], [submit("Late: {{d1q1.n}}.")]],
        south=counting,
        late=[[delegate(deeper="true"), TOTAL], counting[1]],
    )
    data = rlm.read(orders())
    result = rlm.analyze(data, "all")
    assert result.answer.startswith("50 late in the north, 400 in the south.")
    assert standin.most_in_flight == 2
    assert [error[:21] for error in tool_errors(standin)] == ["There is no such tool"]
    for name in ("d1d1q1", "d2q1"):
        assert data.sql(result.evidence[name].query).equals(result.evidence[name].frame)
    assert result.rows("d1d1q1").equals(orders().filter(region="north", note="parcel was late"))
    standin.requests.clear()
    assert rlm.analyze(data, "all").value == 50
    assert not standin.requests


def test_labels_and_analysts_of_slices_reach_the_result(standin):
    standin.labels = {"parcel was late": "late", "all fine": "fine"}
    reading = [[label(), tool("ask_analysts", question="Why?", partitions=[])], [submit("{{q1.count}}.")]]
    standin.script = by_question(
        all=[[delegate(north="region = 'north'", south="region = 'south'")], [submit("{{d2q1.count}}.")]],
        north=reading,
        south=reading,
    )
    result = rlm.analyze(orders(), "all")
    assert result.answer.startswith("300. (d2q1; labelled figures)")
    assert result.labelled["mood"].value_counts(sort=True).rows() == [("fine", 450), ("late", 150)]
    assert result.rows("d2q1").height == 400
    assert "Analysts read 600 rows" in result.answer


def test_a_lost_slice_is_named_first(standin):
    rlm.configure(retries=0)
    standin.script = by_question(
        all=[[delegate(north="region = 'north'")], [submit("Done.")]],
        north=[Fault(500, headers={"retry-after": 0})],
    )
    result = rlm.analyze(orders(), "all")
    assert result.level == "partial"
    assert result.notes[0].startswith("The analysis of the rows where region = 'north' was cut short")


@pytest.mark.parametrize("budget", [0.2, 0.5])
@pytest.mark.system
def test_slices_share_the_budget_and_leave_enough_for_the_answer(standin, budget):
    def script(request):
        is_last = "Call submit now" in said(request["messages"][-1])
        use = submit("Done.") if is_last else delegate(a="amount > 1", b="amount > 2", c="amount > 3")
        return Reply([use], output_tokens=request["max_tokens"])

    standin.script = script
    result = rlm.analyze(orders(days=2), "all", budget=budget)
    assert result.usage["dollars"].sum() <= budget
    assert (result.level, "Done." in result.answer) == ("partial", True)


def test_themes_that_a_slice_had_no_room_for_are_told(standin):
    notes = [f"the parcel came with dent number {i}" for i in range(3_200)]
    standin.labels = {
        note: f"kind {'abcdefgh'[i // 400]}{'abcdefgh'[i // 50 % 8]}" for i, note in enumerate(notes)
    }
    standin.script = by_question(
        all=[[delegate(north="region = 'north'")], [submit("Done.")]],
        north=[[tool("ask_analysts", question="Why?", partitions=[])], [submit("Done.")]],
    )
    result = rlm.analyze(pl.DataFrame({"region": "north", "note": notes}), "all")
    assert "there was room for no more: 4 themes" in result.answer
