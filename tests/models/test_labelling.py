"""`label`, `estimate` and `extract` as the supervisor's tools."""

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, orders, scripted, sql, supervisor_says, tool_errors
from tests.standin import Reply, tool
from tests.standin.player import is_supervisor, said, submit
from tests.standin.rows import rows_of

MOODS = {"parcel was late": "late", "all fine": "fine"}


@pytest.fixture(autouse=True)
def moods(standin):
    standin.labels = dict(MOODS)


def test_labels_are_counted_by_sql_and_say_what_they_are(standin):
    uses = [label(by=["region"]), sql("SELECT sum(amount) AS total FROM labelled_mood WHERE mood = 'late'")]
    result = scripted(standin, uses, [submit("Late orders total {{q3.total}}.", value="q3.total")])
    expected = orders().with_columns(mood=pl.col("note").replace(MOODS))
    assert result.labelled.equals(expected)
    assert result.value == expected.filter(mood="late")["amount"].sum()
    assert result.evidence["q2"].frame.row(0) == ("north", "fine", 150, 0.75)
    assert "labelled figures" in result.answer.splitlines()[0]
    assert result.evidence["q3"].provenance[0].model == "claude-haiku-5-5"
    assert result.rows("q3").height == 150
    counts = result.frequencies.filter(column="mood").select("value", "count", "basis")
    assert counts.rows() == [("fine", 450, "labelled"), ("late", 150, "labelled")]
    assert result.by_partition.filter(column="mood", value="late")["count"].to_list() == [15] * 10
    assert result.partitions["rows_read"].sum() == 600
    assert sum(len(rows_of(request)) for request in standin.requests) == 2


def test_labels_for_some_rows_are_never_shown_as_counts_of_all(standin):
    result = scripted(standin, [label(where="region = 'north'", labels=())])
    assert result.labelled["mood"].count() == 200
    assert result.frequencies.filter(basis="labelled")["column"][0] == "mood (where region = 'north')"


def test_rows_without_an_answer_are_null_and_named_first(standin):
    turns = supervisor_says([label()], [submit("Done.")])
    standin.script = lambda r: Reply([], "refusal") if "was late" in str(rows_of(r)) else turns(r)
    result = rlm.analyze(orders(), "Why?")
    assert (result.level, result.labelled["mood"].null_count()) == ("partial", 150)
    assert result.notes[0].startswith("150 rows got no answer for mood")


@pytest.mark.system
def test_over_the_budget_it_estimates_and_says_so(standin):
    texts = [f"note {i} " + "words " * 60 for i in range(40_000)]
    standin.labels = {note.strip(): "late" if i % 4 == 0 else "fine" for i, note in enumerate(texts)}
    data = rlm.read(pl.DataFrame({"note": texts, "region": ["north", "south"] * 20_000}))
    turns = [label(by=["region"]), sql("SELECT sum(count) AS n FROM estimated_mood WHERE mood = 'late'")]
    result = scripted(standin, turns, data=data, budget=0.3, analysts=False)
    assert result.notes[0].startswith("Labelling every row was over the budget")
    late = result.frequencies.filter(column="mood", value="late").row(0, named=True)
    assert late["basis"] == result.evidence["q3"].basis == "estimated"
    assert late["low"] < 10_000 < late["high"]
    assert result.evidence["q2"].frame.filter(region="south", mood="late")["count"].item() == 0
    assert 0 < result.labelled["mood"].count() == result.partitions["rows_read"].sum() < 20_000
    assert result.usage["dollars"].sum() <= 0.3
    standin.requests.clear()
    assert scripted(standin, turns, data=data, budget=0.3, analysts=False).frequencies.equals(
        result.frequencies
    )
    assert not standin.requests


def test_an_estimate_that_was_asked_for(standin):
    data = pl.DataFrame({"note": [f"note {i}" for i in range(5_000)]})
    standin.labels = {f"note {i}": "late" if i % 2 else "fine" for i in range(5_000)}
    result = scripted(standin, [label(using="estimate", margin=0.1)], data=data)
    assert result.labelled["mood"].count() == 105
    assert result.evidence["q1"].frame["count"].sum() == 5_000


def test_extract(standin):
    standin.labels = {"parcel was late": '{"days": 3}', "all fine": '{"days": null}'}
    fields = [{"name": "days", "type": "integer", "description": "The delay."}]
    uses = [
        tool("extract", name="delay", text="note", fields=fields),
        sql("SELECT sum(days) FROM extracted_delay"),
    ]
    result = scripted(standin, uses)
    assert (result.evidence["q2"].frame.item(), result.evidence["q2"].basis) == (450, "labelled")
    assert result.labelled["days"].sum() == 450


@pytest.mark.parametrize(
    "use",
    [label("region"), label("a b"), label(where="false"), label(text="nope"), label(table="nope")],
    ids=str,
)
def test_a_bad_use_costs_nothing(standin, use):
    scripted(standin, [use])
    assert len(tool_errors(standin)) == 1
    assert all(map(is_supervisor, standin.requests))


def test_a_follow_up_reuses_labels_and_evidence_and_leaves_the_first_result_alone(standin):
    first = scripted(standin, [label()], [submit("{{q1.count}} are fine.")], question="How do they feel?")
    before = dict(first.evidence)
    standin.requests.clear()
    counting = sql("SELECT count(*) AS n FROM labelled_mood WHERE mood = 'late' AND region = 'north'")
    standin.script = supervisor_says([counting], [submit("{{q2.n}}, beside {{q1.count}}.", value="q2.n")])
    second = first.ask("And in the north?", output=float)
    assert second.answer.startswith("50, beside 450.")
    assert repr(second.value) == "50.0"
    assert len(standin.requests) == 2
    opening = said(standin.requests[0]["messages"][0])
    assert all(words in opening for words in ("How do they feel?", "450 are fine.", "labelled_mood"))
    assert second.labelled.equals(first.labelled)
    assert first.evidence == before
    assert all(second.evidence[name] is evidence for name, evidence in before.items())


def test_a_label_that_no_row_has_is_counted_as_none(standin):
    result = scripted(
        standin, [label(labels=("late", "fine", "lost"))], [submit("Here.", value="q1[2].count")]
    )
    assert result.value == 0
