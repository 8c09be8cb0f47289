"""Each table of a dict is treated alike."""

import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.survey import all_tables
from tests.models.scripts import last_told, orders, scripted, sent
from tests.standin import tool
from tests.standin.player import submit

LOG = "".join(
    f"2025-03-01 10:{i:02}:00 {'INFO' if i % 10 else 'ERROR'} shop: served page in {i} ms\n"
    for i in range(60)
)


@pytest.fixture
def sources(saved):
    stock = "item;count\n" + "".join(f"i{i};{i * 7 % 23}\n" for i in range(40)) + "last;many\n"
    return {"orders": orders(2), "App log": saved(LOG, "app.log"), "stock": saved(stock, "stock.csv")}


def test_a_table_of_a_dict_is_what_it_would_be_alone(sources):
    whole = rlm.read(sources)
    assert list(whole.tables) == list(sources)
    for name, table in whole.tables.items():
        alone = rlm.read({name: sources[name]})
        assert (table.kind, table.schema, table.notes) == (alone.kind, alone.schema, alone.notes)
        assert table.rejects.equals(alone.rejects)
        assert table.to_polars().equals(alone.to_polars())
        assert table.sql(f'FROM "{name}"').height == len(table)
        assert table.database.store is whole.database.store
        assert set(table.notes) <= set(whole.notes)
    assert whole.to_polars().equals(orders(2))
    assert "App log" in whole._repr_html_()
    assert whole.rejects["source"].to_list() == ["stock.csv"]
    with pytest.raises(rlm.QueryError, match="no table orders"):
        whole.tables["stock"].sql("FROM orders")


def test_a_single_table_is_called_data():
    assert {name: len(table) for name, table in rlm.read(orders(1)).tables.items()} == {"data": 60}


def test_a_log_that_is_second_has_its_templates(sources):
    whole = rlm.read(sources)
    assert whole.tables["App log"].sql("SELECT max(p1) FROM template_1").item() == 59
    assert whole.sql('SELECT max(p1) FROM "App log_template_1"').item() == 59
    with pytest.raises(rlm.QueryError, match="no table template_1"):
        whole.sql("FROM template_1")


def test_a_dataset_in_a_dict_keeps_its_kind_and_rejects(sources):
    whole = rlm.read({"a": pl.DataFrame({"n": [1]}), **rlm.read(sources).tables})
    assert (whole.tables["App log"].kind, whole.tables["stock"].rejects.height) == ("log", 1)


def test_the_answer_covers_a_log_that_is_second(real_data):
    logs = rlm.read({name: real_data / f"oncall/{name}.log" for name in ("good", "bad")})
    result = rlm.analyze(logs, "What changed?", offline=True)
    assert "The log “bad” has 60 records" in result.answer
    assert "Also surveyed, over all rows: bad (60 records)." in result.notes
    text, (cited,) = result.findings.filter(pl.col("text").str.contains("20 errors")).row(0)[0:3:2]
    assert text.startswith("In “bad”") and "connection lost" in text
    assert logs.sql(result.evidence[cited].query).equals(result.evidence[cited].frame)
    assert set(result.rows(cited)["source"]) == {"bad.log"}
    assert result.frequencies.equals(rlm.analyze(logs.tables["good"], "?", offline=True).frequencies)
    assert result.ask("What changed?").evidence.keys() == result.evidence.keys()


@pytest.mark.parametrize("question", ["Is the stock right?", "Which item is odd?"])
def test_a_table_that_the_question_points_to_is_surveyed_and_comes_first(question, sources, monkeypatch):
    monkeypatch.setattr(all_tables, "MOST_SURVEYED", 2)
    result = rlm.analyze(sources, question, offline=True)
    assert result.findings["text"][0].startswith("In “stock”")
    assert "The survey covers 2 of the 3 tables." in result.answer
    assert any("not surveyed" in note and "App log (60 records)" in note for note in result.notes)


def test_the_supervisor_sees_and_searches_a_log_that_is_second(standin, sources):
    search = tool("search", query="served", table="App log")
    scripted(standin, [search], [submit("Done.")], data=sources, question="Anything?")
    assert "The log “App log” has 60 records" in sent(standin)
    assert "template_id" in last_told(standin)


def test_a_field_excluded_from_a_log_that_is_second_leaves_its_messages(standin, saved):
    lines = (
        f'{{"time": "2025-03-01T10:00:{i:02}", "level": "error", "msg": "no alice", "user": "alice"}}'
        for i in range(30)
    )
    tables = {"orders": orders(1), "app": saved("\n".join(lines), "app.log")}
    result = scripted(standin, data=tables, exclude="app.user")
    assert "The log “app”" in result.answer
    assert "alice" not in sent(standin) + result.answer


def test_a_table_that_a_window_left_empty_is_accounted_for(sources):
    cut = rlm.read(sources).between("2025-03-02")
    assert "Left empty by the filters: App log (0 records)." in rlm.analyze(cut, "?", offline=True).notes
    with pytest.raises(rlm.UsageError, match="0 of 60 records remain"):
        rlm.plan(cut.tables["App log"], "?")
