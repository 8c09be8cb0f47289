import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import orders, partition_of
from tests.standin import Reply, text
from tests.standin.player import item, records, report, said


def first_analyst_says(standin, *replies):
    remaining = list(replies)

    def script(request):
        if partition_of(request) != "1 Mar 2025":
            return None
        reply = remaining.pop(0) if remaining[1:] else remaining[0]
        return reply if isinstance(reply, Reply) else Reply([text(reply)])

    standin.script = script
    result = rlm.analyze(orders(), "What goes wrong?")
    return result, [request for request in standin.requests if partition_of(request) == "1 Mar 2025"]


def test_a_filter_is_counted_over_all_rows(standin):
    late = item("Late and dear", [("note", "contains", "LATE"), ("amount", ">", "50.5")])
    result, _ = first_analyst_says(standin, report(frequencies=[late]))
    truth = orders().filter(pl.col("note").str.contains("late"), pl.col("amount") > 50.5).height
    assert result.frequencies.filter(label="Late and dear").select("count", "basis").row(0) == (
        truth,
        "exact",
    )


def test_a_count_of_rows_shown_stays_out_of_the_frequencies(standin):
    result, _ = first_analyst_says(standin, report(frequencies=[item("Unhappy", rows=[1, 5, 5, 9])]))
    assert result.frequencies.filter(label="Unhappy").is_empty()
    evidence = next(e for e in result.evidence.values() if "rows_labelled" in e.frame.columns)
    assert (evidence.basis, evidence.frame["rows_labelled"].to_list()) == ("labelled", [3])
    assert result.rows(evidence.id)["_row"].to_list() == [1, 5, 9]
    assert evidence.provenance[0].model == "claude-haiku-5-5"


def test_an_anomalous_period_gets_its_figures_from_the_data(standin):
    period = [("placed", ">=", "2025-03-01 00:10:00"), ("placed", "<", "2025-03-01 00:20:00")]
    result, _ = first_analyst_says(
        standin, report(anomalies=[item("A lull", period), item("The same lull", period[::-1])])
    )
    found = result.anomalies.filter(pl.col("explanation").str.contains("lull"))
    assert found.select("row", "observed", pl.col("end").dt.minute()).rows() == [(11, 10.0, 19)]


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({"anomalies": [item("Zebra", rows=[61])]}, "not the id of a row shown"),
        ({"anomalies": [item("Zebra", rows=[10**30])]}, "not the id of a row shown"),
        ({"anomalies": [item("Zebra")]}, "either conditions or rows"),
        ({"anomalies": [item("Zebra happened 4,177 times", rows=[1])]}, "write no figure"),
        ({"anomalies": [item("Zebra", rows=[1]) | {"confidence": 7}]}, "from 0 to 1"),
        ({"frequencies": [item("Zebra", [("nope", "=", "x")])]}, "no such column"),
        ({"frequencies": [item("Zebra", [("amount", ">", "lots")])]}, "must select rows"),
        ({"frequencies": [item("Zebra", [("note", "=", "x' OR 1=1 --")])]}, "must select rows"),
        (
            {"distributions": [{"column": "note", "shape": "Skewed", "text": "Zebra", "confidence": 1}]},
            "with quantiles",
        ),
    ],
)
def test_what_fails_validation_gets_one_repair_round_and_is_then_left_out(standin, bad, complaint):
    result, requests = first_analyst_says(standin, report(**bad))
    assert len(requests) == 2
    assert complaint in said(requests[1]["messages"][-1])
    assert "Zebra" not in result.to_html()
    assert "after failing validation: 1 item" in result.answer


def test_a_report_may_repeat_part_of_a_name_that_it_was_shown(standin):
    standin.script = lambda request: (
        partition_of(request) and Reply([text(report(summary="It ran e2scrub."))])
    )
    rlm.analyze(orders(days=2).with_columns(note=pl.lit("ran e2scrub_all")), "Why?")
    assert all(len(request["messages"]) == 1 for request in standin.requests if partition_of(request))


def test_a_repaired_report_is_used(standin):
    result, _ = first_analyst_says(
        standin, report(anomalies=[item("Odd", rows=[61])]), report(anomalies=[item("Odd", rows=[6])])
    )
    assert result.level == "full"
    assert result.anomalies.filter(explanation="Odd")["row"].to_list() == [6]


@pytest.mark.parametrize(
    "reply",
    [
        Reply([text("Sure! Here")]),
        Reply([text("{")], "max_tokens"),
        Reply([], "refusal"),
        Reply([], "schema_enforcement_failed"),
    ],
)
def test_an_unusable_reply_is_asked_for_once_more(standin, reply):
    result, requests = first_analyst_says(standin, reply, report())
    assert (result.level, len(requests)) == ("full", 2)


def test_a_large_partition_shows_its_odd_rows_and_says_that_it_is_a_selection(standin):
    data = orders(days=5, each=1400).with_columns(
        amount=pl.when(pl.int_range(pl.len()) == 700).then(1e6).otherwise("amount")
    )
    result = rlm.analyze(data, "What stands out?")
    prompt = next(said(r["messages"][0]) for r in standin.requests if partition_of(r) == "1 Mar 2025")
    rows = records(prompt, "rows")
    assert 'shown="a selection"' in prompt
    assert [row["_why"] for row in rows if row["_row"] == 701] in (["extreme"], ["anomalous"])
    assert result.partitions["rows_read"][0] == len(rows) < 1400
