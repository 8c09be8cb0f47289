"""Which rows `rlm.sql` and polars expressions send, and that sending fewer changes no result."""

import re

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from tests.rows.queries import LABELS, PLAIN_FUNCTIONS, TABLES, Queries
from tests.standin.rows import rows_of

ENDS_IN_7 = "regexp_matches(u, '7$')"
# In `t`, 1,000 rows fall into 100 groups by `k`, and one in seven matches. `few` joins to 20 of them.
NEEDS = {
    f"FROM t WHERE matches(u) AND {ENDS_IN_7}": 100,
    "FROM t WHERE matches(u) OR k > 0": 10,
    "FROM t JOIN few USING (id) WHERE matches(u)": 20,
    "FROM few LEFT JOIN t ON t.id = few.id AND matches(u)": 20,
    "FROM (FROM t WHERE matches(u) ORDER BY k) JOIN few USING (id)": 20,
    "FROM (FROM t JOIN few USING (id) WHERE matches(u) ORDER BY id)": 20,
    "WITH t AS (SELECT *, matches(u) AS m FROM t) FROM t JOIN few USING (id) WHERE m": 20,
    f"SELECT matches(u) AS m FROM t WHERE m AND {ENDS_IN_7}": 100,
    "SELECT matches(u) FROM t ORDER BY k, id LIMIT 5 OFFSET 300": 5,
    "SELECT u FROM t GROUP BY u HAVING matches(u) AND sum(k) = 3": 10,
    "FROM t QUALIFY matches(u) AND rank() OVER (ORDER BY k) = 1": 10,
    "SELECT count(matches(u)) FILTER (k = 1) FROM t": 10,
    "FROM t WHERE matches(u) ORDER BY id DESC LIMIT 5": 100,
    "FROM (SELECT *, matches(u) AS m FROM t) WHERE m LIMIT 20": 200,
    "SELECT rlm_score(u, 'How good?') FROM t WHERE matches(u) AND id < 70": 70 + 10,
    "SELECT CASE WHEN matches(u) THEN 0 ELSE rlm_score(u, 'How good?') END FROM t WHERE id < 70": 70 + 60,
    "SELECT k, rlm_summarize(u, 'What is said?') FROM t GROUP BY ALL ORDER BY k LIMIT 2": 20,
}


def sent(standin):
    return sum(len(rows_of(request)) for request in standin.requests)


def written_out(query):
    return re.sub(r"\bmatches\(u\)", "rlm_matches(u, 'is good')", query)


@pytest.fixture
def con(standin):
    rlm.configure(cache=False)
    standin.labels = {f"text {i}": "yes" for i in range(0, 1_000, 7)}
    connection = duckdb.connect()
    connection.execute(
        "CREATE TABLE t AS SELECT i AS id, i % 100 AS k, 'text ' || i AS u FROM range(1000) t(i);"
        "CREATE TABLE few AS SELECT i * 51 AS id FROM range(20) t(i)"
    ).fetchall()
    return connection


def test_a_query_sends_only_the_rows_that_it_needs(con, standin):
    found = {}
    for query in NEEDS:
        standin.requests.clear()
        rlm.sql(con, written_out(query))
        found[query] = sent(standin)
    assert found == NEEDS


@pytest.mark.parametrize(
    "rows",
    ["t USING SAMPLE 9% (bernoulli)", "t WHERE random() < 0.09", "sampled", "(FROM t GROUP BY ALL LIMIT 9)"],
)
def test_a_query_that_picks_rows_by_chance_pays_only_for_those_that_it_returns(con, standin, rows):
    con.execute("CREATE VIEW sampled AS FROM t USING SAMPLE 9% (bernoulli)").fetchall()
    found = rlm.sql(con, f"SELECT id, rlm_matches({{u: u, t: now()}}, 'is good') AS m FROM {rows}")
    assert found["m"].equals(found["id"] % 7 == 0)
    assert 0 < found.height == sent(standin)


def test_generated_queries_give_what_plain_duckdb_does(standin):
    standin.labels = LABELS
    con, reference = duckdb.connect(), duckdb.connect()
    con.execute(TABLES).fetchall()
    reference.execute(TABLES + PLAIN_FUNCTIONS).fetchall()
    for query in (Queries(seed).query() for seed in range(16)):
        found, expected = rlm.sql(con, query), reference.sql(query)
        assert found.rows() == expected.fetchall(), query
        assert [re.sub(r"_\d$", "", name) for name in found.columns] == [
            re.sub(r"_\d$", "", name) for name in expected.columns
        ], query


def test_the_polars_plans_that_the_docs_name_send_what_they_say(standin):
    rlm.configure(cache=False)
    rows = pl.LazyFrame({"id": range(50), "u": [f"text {i}" for i in range(50)]})
    text, is_early = pl.col("u"), pl.col("id") < 5
    matches = text.rlm.matches("is good")
    plans = [
        (rows.with_columns(m=matches).head(5), 50),
        (rows.head(5).with_columns(m=matches), 5),
        (rows.with_columns(m=matches).filter(is_early), 50),
        (rows.filter(is_early).with_columns(m=matches), 5),
        (rows.with_columns(m=matches).join(rows.select("id").head(5), on="id"), 50),
        (rows.filter(is_early & matches), 50),
        (rows.filter(is_early, matches), 50),
        (rows.filter(is_early).filter(matches), 5),
        (rows.select(pl.when(is_early).then(matches)), 50),
        (rows.select(pl.when(is_early).then(text).rlm.matches("is good")), 5),
    ]
    found = []
    for plan, _ in plans:
        standin.requests.clear()
        plan.collect()
        found.append(sent(standin))
    assert found == [count for _, count in plans]
