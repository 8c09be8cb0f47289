"""What stands above an answer, what follows it, and which of the survey's findings are shown with it."""

import json
import re
from dataclasses import replace

import duckdb
import pytest

import rlm_frames as rlm
from tests.models.scripts import orders, scripted, sent, sql, supervisor_says
from tests.standin.player import submit

NORTH = [sql("SELECT count(*) AS n FROM data WHERE region = 'north'")], [submit("It has {{q1.n}}.")]
TOTAL = [sql("SELECT sum(AMOUNT) AS n FROM data")], [submit("It has {{q1.n}}.")]
REJECTED = [sql("SELECT count(*) AS n FROM rejects WHERE text = 'oops'")], [submit("It has {{q1.n}}.")]
CLEAN = orders(3).write_csv()
DAMAGED = CLEAN.replace(",37.0,", ",oops,")
NULLED = "amount: 2 cells could not be read and became null"
SIDE_PART = {"asks": "the weather", "evidence": [], "is_answerable": False}


def in_order(text, *pieces):
    return bool(re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL))


def test_the_answer_is_first_in_every_form_and_its_caveats_follow(standin, saved, tmp_path):
    ending = submit("It has {{q1.n}}.")
    ending["input"]["parts"].append(SIDE_PART)
    data = rlm.read(saved(DAMAGED)).where("note <> ''")
    result = scripted(standin, TOTAL[0], [sql("SELECT max(amount) AS n FROM data")], [ending], data=data)
    run = result._run
    evidence = {name: replace(one, caveats=("Rows repeat.",)) for name, one in run.evidence.items()}
    evidence["q2"] = replace(evidence["q2"], caveats=("Nothing cites this.",))
    result._run = replace(run, evidence=evidence, checks=("Only code checked it.",))
    result.save(tmp_path / "a.rlm")
    loaded = rlm.load(tmp_path / "a.rlm")
    assert loaded.answer.startswith("It has") and str(loaded).startswith("It has")
    assert str(loaded).count("Rows repeat.") == 1 and "Nothing cites this." not in str(loaded)
    caveats = "Rows repeat.", NULLED, "Rows were filtered", "the weather", "Only code checked it."
    for form in (str(loaded), loaded.to_markdown(), loaded.to_html(), loaded._repr_html_()):
        before, _, after = form.partition("It has")
        assert in_order(after.partition("The table has")[0], *caveats)
        assert not any(caveat in before for caveat in caveats)
    assert loaded.level == "full"


def test_in_sql_the_answer_is_the_first_row(standin):
    ending = submit("It has {{q1.n}}.")
    ending["input"]["parts"].append(SIDE_PART)
    standin.script = supervisor_says(NORTH[0], [ending])
    (connection := duckdb.connect()).register("orders", orders(3))
    rows = rlm.sql(connection, "FROM rlm_analyze('orders', 'How many are there up north?')")
    assert rows["kind"][:3].to_list() == ["answer", "warning", "overview"]
    assert not rows["text"].str.contains("amount").any()


def test_a_nulled_column_is_told_only_where_it_could_matter(standin, saved):
    data = rlm.read(saved(DAMAGED))
    assert NULLED not in scripted(standin, *NORTH, data=data).answer
    assert NULLED in scripted(standin, *NORTH, data=data.where("amount > 1")).answer
    assert NULLED in str(rlm.analyze(data, "Why?", offline=True)).split("\n\n")[2]
    assert "amount:" not in rlm.analyze(data, "Why?", offline=True, exclude="amount").answer


def test_lost_lines_are_told_for_the_tables_that_the_answer_reads(standin, saved):
    data = rlm.read({"orders": orders(3), "rates": saved('{"amount": 1}\n' * 9 + '{"amo\n', "rates.jsonl")})
    lost = "rates.jsonl: left out 1 line (not a whole JSON object)"
    assert lost not in scripted(standin, *TOTAL, data=data).answer
    turns = [sql("SELECT count(*) AS n FROM rates")], TOTAL[1]
    assert lost in scripted(standin, *turns, data=data, question="How many?").answer


@pytest.mark.parametrize(
    ("question", "turns", "shown", "hidden"),
    [
        ("How many are there up there?", NORTH, ["commonest region"], ["amount", "commonest note"]),
        ("How much in all?", TOTAL, ["amount"], ["commonest region", "commonest note"]),
        ("How much for the south?", TOTAL, ["amount", "commonest region"], ["commonest note"]),
        ("Is any note unusual?", TOTAL, ["amount", "commonest note"], ["commonest region"]),
        ("What stands out?", TOTAL, ["amount", "commonest region", "commonest note"], []),
    ],
)
def test_only_findings_that_bear_on_the_question_are_shown(standin, question, turns, shown, hidden):
    result = scripted(standin, *turns, data=orders(3), question=question)
    assert [words for words in shown + hidden if words in result.answer] == shown
    assert all(result.findings["text"].str.contains(words).any() for words in shown + hidden)
    assert ("only in .findings" in result.answer) == bool(hidden)
    listed = sum(text in str(result) for text in result.findings["text"])
    assert listed <= 5 or not question.startswith("How")


def test_the_rejects_are_a_table_that_can_be_replayed(standin, saved):
    result = scripted(standin, *REJECTED, data=saved(DAMAGED))
    assert result.answer.startswith("It has 2.") and result.rows("q1")["line"].to_list() == [3, 104]
    assert json.dumps('<rejects table="rejects" rows="2">')[1:-1] in sent(standin)
    (connection := duckdb.connect()).register("data", orders(3))
    assert connection.execute(result.to_sql()).fetchall() == [(2,)]
    assert result.rerun(saved(CLEAN, "clean.csv")).changes.filter(evidence="q1")["after"].item() == 0
    with pytest.raises(rlm.UsageError, match="Rename that new table"):
        result.rerun({"data": orders(3), "rejects": orders(1)})


def test_the_rejects_hide_what_is_excluded_and_give_way_to_a_table_of_their_name(standin, saved):
    data = {"orders": saved(DAMAGED), "Rejects": orders(1)}
    turns = [sql("FROM rejects_2"), sql("SELECT count(*) AS n FROM rejects")]
    result = scripted(standin, turns, data=data, exclude="orders.amount")
    assert (result.evidence["q1"].frame.height, result.evidence["q2"].frame.item()) == (2, 60)
    assert "oops" not in sent(standin) + result.to_sql()


def test_clean_data_has_no_word_of_rejects(standin):
    assert "rejects" not in scripted(standin, data=orders(3)).to_sql() + sent(standin)
