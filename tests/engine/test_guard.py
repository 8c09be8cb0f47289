import resource
from datetime import timedelta

import polars as pl
import pytest

import rlm_frames as rlm

ROWS = pl.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "x"]})


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW data",
        "SELECT 1; SELECT 2",
        "WITH d AS (DELETE FROM store.t0) SELECT 1",
        "WITH d AS (COPY data TO '{file}') SELECT 1",
        "EXPLAIN ANALYZE DELETE FROM store.t0",
        "ATTACH ':memory:' AS other",
        "SET memory_limit = '1TB'",
        "CREATE MACRO f() AS 1",
        "FROM '{file}'",
        "FROM read_text('{file}')",
        "SELECT (SELECT count(*) FROM glob('*'))",
        "FROM store.t0",
        "FROM duckdb_settings()",
        "FROM duckdb_tables",
        "WITH RECURSIVE duckdb_tables AS (FROM duckdb_tables UNION FROM duckdb_tables) FROM duckdb_tables",
        "FROM query('FROM store.t0')",
        "SELECT current_setting('temp_directory')",
        "SELECT sleep_ms(10)",
        "SELECT current_database(), version()",
        "SHOW ALL TABLES",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "",
    ],
    ids=lambda query: query[:40],
)
def test_refuses_all_but_reading_the_data(query, saved):
    file, data = saved("secret\n1\n"), rlm.read(ROWS)
    with pytest.raises(rlm.QueryError):
        data.sql(query.format(file=file))
    assert file.read_text() == "secret\n1\n"
    assert data.to_polars().equals(ROWS)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT sum(a) FROM data;", 6),
        ("WITH t AS (FROM data WHERE b = 'x') SELECT count(*) FROM t", 2),
        ("WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 4) SELECT max(n) FROM t", 4),
        ("SELECT _row FROM data_numbered WHERE b = 'y'", 2),
        ("SELECT count(*) FROM (SUMMARIZE data)", 2),
        ("SELECT TIMESTAMP '2025-01-02' - TIMESTAMP '2025-01-01'", timedelta(days=1)),
    ],
)
def test_allows_reading(query, expected):
    assert rlm.read(ROWS).sql(query).item() == expected


def test_a_runaway_query_is_stopped():
    rlm.configure(query_timeout=0.2)
    data = rlm.read(ROWS)
    with pytest.raises(rlm.QueryError, match="stopped after"):
        data.sql("SELECT sum(hash(x.range + y.range)) FROM range(1000000) x, range(1000000) y")
    assert data.sql("SELECT count(*) FROM data").item() == 3


@pytest.mark.parametrize(
    "query",
    [
        "SELECT range(400000000)",
        "SELECT repeat('x', 3000000000)",
        "SELECT string_agg(b || x.range) FROM data, range(2000000000) x",
        "FROM range(100000) x, range(100000) y",
        "WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT max(length(s)) FROM t",
        "SELECT max(a" + "::VARCHAR::BLOB::BIT" * 12 + ") FROM data",
    ],
    ids=lambda query: query[:30],
)
@pytest.mark.system
def test_a_huge_value_or_result_ends_in_an_error_outside_the_kernel(query):
    rlm.configure(memory_limit="100MB", query_timeout=20)
    data, before = rlm.read(ROWS), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(rlm.QueryError, match=r"(?i)memory|size|large"):
        data.sql(query)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 200_000
    assert data.sql("SELECT count(*) FROM data x, data y").item() == 9


def test_a_query_gives_the_same_in_the_kernel_and_apart_from_it(samples):
    data = rlm.read(samples / "app.log", zone="Asia/Tokyo")
    query = "SELECT *, date_trunc('day', timestamp) AS day FROM data_numbered"
    assert data.sql(f"{query} WHERE 'a' || 'b' = 'ab'").equals(data.sql(query))
