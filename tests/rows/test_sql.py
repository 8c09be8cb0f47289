import gc
from datetime import date

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from tests.conftest import KINDS
from tests.standin import Reply, text
from tests.standin.rows import rows_of


@pytest.fixture
def con(standin):
    connection = duckdb.connect()
    rlm.register(connection)
    return connection


def test_each_operator(con, standin):
    standin.labels = {"a": "bug", "4": "4", "c": '{"day": "2025-03-01", "n": 2, "tags": ["x"]}'}
    query = f"""SELECT rlm_classify('a', {KINDS}),
        rlm_classify({{t: 'a', n: 1}}, {{billing: 'Money', bug: 'Faults'}}),
        rlm_classify(NULL, {KINDS}), rlm_matches('a', 'is a bug'), rlm_score(4, 'From 1 to 5'),
        rlm_extract('c', {{day: 'DATE', n: 'INTEGER', tags: 'VARCHAR[]'}})"""
    assert con.sql(query).fetchall() == [
        ("bug", "bug", None, True, 4.0, {"day": date(2025, 3, 1), "n": 2, "tags": ["x"]})
    ]


def test_a_large_table_of_few_values_takes_few_requests_even_without_the_cache(con, standin, tickets):
    rlm.configure(cache=False)
    con.register("few", tickets(500))
    con.execute("CREATE TABLE t AS SELECT text, kind FROM range(600), few").fetchall()
    query = (
        f"SELECT count(*) FROM (SELECT kind, rlm_classify(text, {KINDS}) AS found FROM t) WHERE found = kind"
    )
    assert con.sql(query).fetchall() == [(300_000,)]
    assert sum(len(rows_of(request)) for request in standin.requests) == 500
    assert con.sql("SELECT model, calls FROM rlm_usage()").fetchall() == [
        ("claude-haiku-5-5", len(standin.requests))
    ]


def test_one_budget_covers_a_whole_query(con, tickets):
    rlm.register(con, budget=0.05)
    con.register("t", tickets(20_000))
    with pytest.raises(duckdb.Error, match=r"budget of \$0\.05"):
        con.sql(f"SELECT rlm_classify(text, {KINDS}) FROM t").fetchall()
    assert 0.02 < con.sql("SELECT dollars FROM rlm_usage()").fetchall()[0][0] <= 0.05
    assert con.sql(
        f"SELECT count(rlm_classify(text, {KINDS})) FROM t WHERE text LIKE 'Ticket 19%'"
    ).fetchall() == [(1_111,)]


def test_explain_spends_nothing(con, standin):
    con.sql(f"EXPLAIN SELECT rlm_classify('a', {KINDS})").fetchall()
    assert not standin.requests


def test_summaries_by_group_read_every_row_of_any_size(con, standin):
    rows = (
        "SELECT i > 0 AS g, if(i < 0, NULL, 'Remark ' || i || repeat(' and so on', 10)) AS x FROM range(3000)"
        " t(i) UNION ALL SELECT NULL, NULL"
    )
    found = con.sql(
        f"SELECT g, rlm_summarize(x, 'What is said?') FROM ({rows}) GROUP BY g ORDER BY g"
    ).fetchall()
    assert found == [
        (False, "This summary is from the stand-in."),
        (True, "This summary is from the stand-in."),
        (None, None),
    ]
    read = [line for request in standin.requests for line in rows_of(request)]
    assert sum(words.startswith("Remark") for _, words in read) == 3_000
    # DuckDB may pass the groups in either order.
    assert max(sum(count for count, _ in rows_of(request)) for request in standin.requests) == 2_999


def test_a_summary_gives_no_invented_figure(con, standin):
    standin.script = lambda _: Reply([text({"summary": "Error 503 is common. It hit 4,177 people."})])
    (summary,) = con.sql("SELECT rlm_summarize('Error 503 again', 'What fails?')").fetchall()[0]
    assert summary == "Error 503 is common. [A sentence with an unsupported figure was withheld.]"


@pytest.mark.parametrize("kind", ["TABLE", "TEMP TABLE", "VIEW", "frame"])
def test_analyze_takes_any_table_by_name(con, kind):
    con.execute("BEGIN").fetchall()
    rows = "SELECT i, DATE '2025-01-01' + (i // 1000)::INT AS day FROM range(150000) t(i)"
    (
        con.register("sales", con.sql(rows).pl())
        if kind == "frame"
        else con.execute(f"CREATE {kind} sales AS {rows}").fetchall()
    )
    found = con.sql("FROM rlm_analyze('sales', 'How many?')").pl()
    answer = found.filter(kind="answer").row(0, named=True)
    assert (answer["level"], answer["queries"]) == ("full", ["SELECT count(*) AS total FROM data"])
    assert "150,000 rows" in answer["text"]
    assert con.sql("SELECT calls FROM rlm_usage() WHERE model LIKE '%sonnet%'").fetchall() == [(2,)]


def test_analyze_without_credentials_says_so():
    connection = duckdb.connect()
    rlm.register(connection)
    connection.register("t", pl.DataFrame({"a": [1]}))
    assert connection.sql("SELECT kind, level FROM rlm_analyze('t', 'Why?')").fetchall()[0] == (
        "warning",
        "offline",
    )


def test_nothing_stays_in_the_database_file_and_registering_twice_is_harmless(standin, tmp_path):
    with duckdb.connect(tmp_path / "own.db") as connection:
        cursor = connection.cursor()
        for one in (connection, connection, cursor):
            rlm.register(one)
        assert cursor.sql("SELECT rlm_matches('a', 'b')").fetchall() == [(False,)]
    with duckdb.connect(tmp_path / "own.db", read_only=True) as connection:
        assert not connection.sql("FROM duckdb_functions() WHERE function_name LIKE '%rlm%'").fetchall()
        rlm.register(connection)
        assert connection.sql("SELECT rlm_matches('a', 'b')").fetchall() == [(False,)]


def test_functions_outlive_the_cursor_that_added_them(standin):
    connection = duckdb.connect()
    for _ in range(3):
        with connection.cursor() as cursor:
            rlm.register(cursor)
            gc.collect()
            assert cursor.sql("SELECT rlm_matches('a', 'b')").fetchall() == [(False,)]


def test_a_large_number_and_a_nested_field_are_extracted(con, standin):
    standin.labels = {"a": '{"phone": 4155550123, "at": {"lat": 51.507351}}'}
    found = con.sql("SELECT rlm_extract('a', {phone: 'INTEGER', \"at\": {lat: 'FLOAT'}})").fetchall()
    assert found == [({"phone": 4_155_550_123, "at": {"lat": 51.507351}},)]


def test_blanks_cost_nothing_and_like_groups_are_paid_for_once(con, standin):
    assert con.sql("SELECT rlm_matches({a: NULL}, 'b'), rlm_summarize(' ', 'q')").fetchall() == [(None, None)]
    con.sql("SELECT rlm_summarize('same', 'q') FROM range(100) t(i) GROUP BY i % 20").fetchall()
    assert len(standin.requests) == 1


def test_two_analyses_in_one_query(con):
    con.execute("CREATE TABLE t AS SELECT i, to_days(i::INT) AS wait FROM range(50) t(i)").fetchall()
    found = con.sql("FROM rlm_analyze('t', 'One?') UNION ALL FROM rlm_analyze('t', 'Two?')").pl()
    assert found.filter(kind="answer")["text"].str.contains("has 50 rows").to_list() == [True, True]
