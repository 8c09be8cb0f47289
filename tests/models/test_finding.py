"""`peek`, `search`, and analysts over other partitionings."""

import math

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import last_told, orders, partition_of, scripted, tool_errors
from tests.standin import Reply, text, tool
from tests.standin.player import is_supervisor, item, records, report, said

TRACED = """2025-03-01 10:00:00 INFO started worker 1
2025-03-01 10:00:01 ERROR request failed
java.net.SocketTimeoutException: no reply
\tat com.shop.Ledger.post(Ledger.java:42)
2025-03-01 10:00:02 WARN read_timeout raised to 30
2025-03-01 10:00:03 INFO timeouts are rare (1+1)
2025-03-01 10:00:04 INFO timeoutless 数据库连接失败
"""


@pytest.mark.parametrize(
    ("query", "mode", "lines"),
    [
        ("timeout", "words", [2, 5, 6]),
        ("the ledger worker", "words", [1, 2]),
        ("连接", "words", [7]),
        ("(1+1)", "literal", [6]),
        ("LEDGER.java:42", "literal", [2]),
        (r"^\tat com\.", "regex", [2]),
        ("warn", "words", [5]),
        ("it's", "literal", []),
    ],
)
def test_search_covers_every_field_and_stack_trace(standin, saved, query, mode, lines):
    result = scripted(standin, [tool("search", query=query, mode=mode)], data=saved(TRACED, "app.log"))
    assert result.evidence["q1"].frame["rows_found"].item() == len(lines)
    assert result.rows("q1")["line"].to_list() == lines


def test_words_are_ranked_by_bm25(standin):
    texts = ["red fish", "red red boat and a long tail", "blue fish", "red", "green", "red car"]
    result = scripted(
        standin, [tool("search", query="red fish", mode="words")], data=pl.DataFrame({"t": texts})
    )
    usual = sum(map(len, texts)) / 6

    def score(words):
        damping = 1.2 * (0.25 + 0.75 * len(words) / usual)
        counts = ((words.count(word), held) for word, held in (("red", 4), ("fish", 2)))
        return sum(math.log(1 + (6.5 - held) / (held + 0.5)) * n * 2.2 / (n + damping) for n, held in counts)

    best, expected = result.evidence["q2"].frame, sorted(texts, key=score, reverse=True)[:5]
    assert best["around_the_match"].to_list() == expected
    assert best["bm25"].to_list() == pytest.approx(list(map(score, expected)), abs=1e-4)


def test_a_match_deep_in_a_long_cell_is_shown_and_can_be_read_on(standin):
    data = pl.DataFrame({"t": ["a b " * 50_000 + "needle in here", "other"]})
    uses = [
        tool("search", query="needle", mode="words"),
        tool("peek", first_row=1, rows=1, from_char=200_001),
    ]
    result = scripted(standin, uses, data=data)
    assert "needle in here" in last_told(standin)
    assert result.evidence["q3"].frame["t"].item() == "needle in here"


def test_spellings(standin):
    cities = ["New York", "new-york", "NEW YORK", "Nwe York", "NY", "New York", "Boston", "Newark"]
    result = scripted(
        standin, [tool("search", query="New York", mode="spellings")], data=pl.DataFrame({"c": cities})
    )
    found = dict(result.evidence["q1"].frame.select("value", "rows").iter_rows())
    assert found == {"New York": 2, "new-york": 1, "NEW YORK": 1, "Nwe York": 1, "NY": 1}


def test_peek_and_a_bad_pattern(standin):
    uses = [
        tool("peek", first_row=5, rows=2, where="region = 'north'"),
        tool("search", query="(", mode="regex"),
    ]
    assert scripted(standin, uses).evidence["q1"].frame["_row"].to_list() == [7, 10]
    assert len(tool_errors(standin)) == 1


@pytest.mark.parametrize("choice", [{"partition": "search:late"}, {"where": "note LIKE '%late' -- why"}])
def test_analysts_can_read_only_the_rows_found(standin, choice):
    result = scripted(standin, [tool("ask_analysts", question="Why?", partitions=[], **choice)])
    shown = [
        row for r in standin.requests if partition_of(r) for row in records(said(r["messages"][0]), "rows")
    ]
    assert sorted(row["_row"] for row in shown) == list(range(1, 601, 4))
    assert result.partitions["rows_read"].to_list() == [15] * 10


def test_analysts_over_the_values_of_a_column(standin):
    scripted(standin, [tool("ask_analysts", question="Why?", partitions=[], partition="column:region")])
    assert set(map(partition_of, standin.requests)) == {None, "north", "south"}


@pytest.mark.parametrize(
    "where", ["length(repeat('x', 9999999999)) > 0", "_row IN (FROM store.t0)", "true; SELECT 1"]
)
def test_a_condition_for_analysts_is_guarded(standin, where):
    scripted(standin, [tool("ask_analysts", question="Why?", partitions=[], where=where)])
    assert len(tool_errors(standin)) == 1
    assert all(map(is_supervisor, standin.requests))


def test_a_disagreement_among_analysts_is_counted(standin):
    def script(request):
        if label := partition_of(request):
            condition = ("region", "=", "north") if label.startswith("1 ") else ("note", "contains", "late")
            return Reply([text(report(frequencies=[item("Trouble", [condition])]))])
        return None

    standin.script = script
    evidence = rlm.analyze(orders(), "Why?").evidence.values()
    assert [e.frame.rows() for e in evidence if "different filters" in e.title] == [[("trouble", 50, 300)]]
