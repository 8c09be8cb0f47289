"""`rlm.sql`: its requests, its budget, its errors, and the connection that it leaves behind."""

import _thread
import threading

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from tests.conftest import KINDS
from tests.standin.rows import rows_of

KIND = f"rlm_classify(text, {KINDS})"


@pytest.fixture
def con(standin):
    return duckdb.connect(config={"threads": 2})


def assert_as_registered(con):
    """A pass that only gathers would give NULL, and a transaction left open would refuse BEGIN."""
    con.execute("BEGIN; COMMIT").fetchall()
    assert con.sql("SELECT rlm_matches('new', 'b'), current_setting('threads')").fetchall() == [(False, 2)]


def test_scattered_rows_of_a_callers_frame_go_in_full_requests_and_only_once(con, standin, tickets):
    frame = tickets(12_000).with_row_index()
    query = f"SELECT kind, {KIND} AS found FROM frame WHERE hash(index) % 40 = 0"
    found = rlm.sql(con, query)
    assert found["found"].equals(found["kind"])
    assert rlm.sql(con, query, budget=1e-9).equals(found)
    assert len(standin.requests) == -(-found.height // 100)
    assert rlm.sql(con, "SELECT calls FROM rlm_usage()").item() == len(standin.requests)
    assert frame.height > found.height > 200


def test_all_calls_are_priced_together_before_anything_is_spent(con, standin, tickets):
    con.register("t", tickets(1_000))
    rlm.register(con, budget=0.0001)
    con.execute("BEGIN").fetchall()
    with pytest.raises(rlm.BudgetError, match=r"21 requests .* budget of \$0\.0001"):
        rlm.sql(con, f"SELECT max({KIND}), max(rlm_score(text, 'a')), rlm_summarize(text, 'b') FROM t")
    with pytest.raises(rlm.BudgetError, match="Just the first"):
        rlm.sql(con, "SELECT count(rlm_matches(i, 'a')) FROM range(110000) t(i)")
    assert not standin.requests
    con.execute("COMMIT").fetchall()
    assert rlm.sql(con, f"SELECT {KIND} FROM t LIMIT 1", budget=1).item() == "billing"


def test_summaries_and_analyses_are_paid_for_once(con, standin, tickets):
    rlm.configure(cache=False)
    con.register("t", tickets(30))
    con.register("numbers", pl.DataFrame({"n": range(30)}))
    summaries = f"SELECT {KIND}, rlm_summarize(text, 'What is said?') FROM t GROUP BY 1"
    found = rlm.sql(con, f"SELECT kind, text FROM rlm_analyze('numbers', 'How many?') UNION ALL {summaries}")
    assert "30 rows" in found.filter(kind="answer")["text"].item()
    assert found.filter(text="This summary is from the stand-in.")["kind"].sort().to_list() == KINDS
    assert rlm.sql(con, "SELECT calls FROM rlm_usage() WHERE model LIKE '%sonnet%'").item() == 2
    assert sum(words.startswith("Ticket") for r in standin.requests for _, words in rows_of(r)) == 60


@pytest.mark.parametrize(
    ("query", "error", "words"),
    [
        ("SELECT 1; SELECT 2", rlm.UsageError, "one SELECT"),
        ("WITH d AS (DELETE FROM t RETURNING *) FROM d", rlm.UsageError, "one SELECT"),
        ("SELECT rlm_classify(text, ['a', 'A']) FROM t LIMIT 1", rlm.UsageError, "differ by more than case"),
        ("SELECT rlm_matches(txt, 'a') FROM t", rlm.QueryError, '"txt" not found'),
        ("SELECT text::INT FROM t WHERE NOT rlm_matches(text, 'a') LIMIT 1", rlm.QueryError, "convert"),
        ("SELECT rlm_matches(text, 'a') FROM reader", rlm.QueryError, "read only once"),
    ],
)
def test_an_error_is_clear_and_leaves_the_connection_as_it_was(con, standin, query, error, words):
    rlm.register(con)
    con.execute("CREATE TABLE t AS SELECT 'a' AS text").fetchall()
    con.register("reader", pl.DataFrame({"text": ["a"]}).to_arrow().to_reader())
    with pytest.raises(error, match=words):
        rlm.sql(con, query)
    assert_as_registered(con)
    assert con.sql("FROM t").fetchall() == [("a",)]


def test_ctrl_c_leaves_the_connection_as_it_was(con, standin):
    interrupted = threading.Event()

    def interrupt(number: int) -> int:
        if not interrupted.is_set():
            interrupted.set()
            _thread.interrupt_main()
        return number

    con.create_function("interrupt", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rlm.sql(con, "SELECT rlm_matches(max(interrupt(i)), 'a') FROM range(1000000000) t(i) LIMIT 1")
    assert_as_registered(con)


def test_it_works_inside_a_transaction_and_after_its_rollback(con, standin):
    con.execute("BEGIN; CREATE TEMP TABLE t AS SELECT 'a' AS text").fetchall()
    assert rlm.sql(con, f"SELECT {KIND} FROM t").item() == "billing"
    con.execute("ROLLBACK").fetchall()
    with pytest.raises(rlm.QueryError, match="does not exist"):
        rlm.sql(con, "FROM t")
    assert_as_registered(con)


def test_neither_a_missing_answer_nor_a_rewrite_makes_a_sound_query_fail(con, standin):
    standin.labels = {"12": "yes"}
    numbers = "SELECT x::INT FROM (VALUES ('a'), ('12')) t(x) WHERE rlm_matches(x, 'is a number') LIMIT 1"
    assert rlm.sql(con, numbers).item() == 12
    assert rlm.sql(con, "SELECT coalesce(rlm_matches('12', 'is even'), error('No answer'))").item() is True


def test_a_sequence_moves_once_and_a_seed_decides_the_sample(con):
    con.execute("CREATE SEQUENCE ids").fetchall()
    found = rlm.sql(con, "SELECT nextval('ids'), rlm_matches(i, 'a') FROM range(2) t(i)")
    assert found.rows() == [(1, False), (2, False)]
    query, samples = "SELECT i, rlm_matches(i, 'a') FROM range(10000) t(i) USING SAMPLE 5", []
    for before in ("SELECT setseed(0.5)", "SELECT setseed(0.5)", "SELECT 1"):
        con.execute(before).fetchall()
        samples.append(rlm.sql(con, query).rows())
    assert samples[0] == samples[1] != samples[2]


def test_failed_rows_are_null_with_one_warning_at_the_callers_line(con):
    query = "SELECT rlm_matches(repeat('a', n), 'b') FROM (VALUES (1), (200001)) t(n)"
    with pytest.warns(rlm.FailedRowsWarning, match="1 of 2 rows") as caught:
        assert rlm.sql(con, query).to_series().to_list() == [False, None]
    assert [warning.filename for warning in caught] == [__file__]
