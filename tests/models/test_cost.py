"""Cost follows the question, not the file."""

import itertools
import random

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import orders, scripted, sent, sql
from tests.standin import tool
from tests.standin.player import is_supervisor


def log(lines, step):
    chance = random.Random(0)
    kinds = [
        "INFO served /items/{} in 12 ms to the client",
        "WARN cache miss for key {}",
        "ERROR query {} timed out",
    ]
    times = pl.select(pl.datetime(2025, 3, 1) + pl.duration(seconds=pl.int_range(lines) * step)).to_series()
    said = (kind.format(chance.randrange(10**6)) for kind in chance.choices(kinds, [90, 8, 2], k=lines))
    return "".join(f"{time} {words}\n" for time, words in zip(times, said, strict=True))


@pytest.mark.parametrize("step", [1, 7, 30])
@pytest.mark.system
def test_ten_times_the_log_sends_little_more(standin, saved, step):
    sizes = []
    for lines in (15_000, 150_000):
        standin.requests.clear()
        result = rlm.analyze(saved(log(lines, step), "app.log"), "What stands out?")
        sizes.append(len(sent(standin)))
        assert result.usage["dollars"].sum() <= 0.12
    assert sizes[1] <= 1.25 * sizes[0]


@pytest.mark.parametrize("shape", ["wide", "huge cell"])
@pytest.mark.system
def test_no_prompt_grows_with_columns_or_cells(standin, shape):
    if shape == "wide":
        data = pl.DataFrame(
            {f"column_number_{i}": [i, 2 * i, 1] if i % 2 else ["a", "b", "c"] for i in range(2_000)}
        )
    else:
        data = orders().with_columns(pl.Series("note", ["word " * 2_000_000, *["fine"] * 599]))
    uses = [
        sql("FROM data"),
        tool("peek", first_row=1, rows=5),
        tool("search", query="word a", mode="words"),
        tool("ask_analysts", question="Why?", partitions=[]),
    ]
    result = scripted(standin, uses, data=data)
    assert result.level == "full"
    assert max(len(str(request)) for request in standin.requests) < 120_000


def test_history_is_only_added_to_and_is_read_from_the_prompt_cache(standin):
    scripted(standin, [sql("SELECT count(*) FROM data")], [sql("SELECT sum(amount) FROM data")])
    for earlier, later in itertools.pairwise(filter(is_supervisor, standin.requests)):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert [usage["cache_read_input_tokens"] > 0 for _, usage in standin.usages][:3] == [False, True, True]


def test_a_rerun_makes_no_request_even_where_a_query_is_random(standin):
    uses = [sql("FROM data ORDER BY random() LIMIT 5"), tool("ask_analysts", question="Why?", partitions=[])]
    first = scripted(standin, uses)
    standin.requests.clear()
    second = scripted(standin, uses)
    assert (len(standin.requests), second.usage["dollars"].sum()) == (0, 0)
    assert second.findings.equals(first.findings)
    assert "From the cache, at no cost: 13 replies." in second.notes


def test_changed_data_is_never_answered_from_the_cache(standin):
    changed = orders().with_columns(
        orders()["amount"].scatter([300, 301], orders()["amount"].gather([301, 300]))
    )
    query = sql("SELECT amount FROM data_numbered WHERE _row = 301")
    found = [
        scripted(standin, [query], data=data).evidence["q1"].frame.item() for data in (orders(), changed)
    ]
    assert found == [orders()["amount"][300], orders()["amount"][301]]


def test_the_cache_can_be_turned_off(standin, tmp_path):
    for _ in range(2):
        scripted(standin, [sql("FROM data")], cache=False)
    assert len(standin.requests) == 4
    assert not (tmp_path / ".cache").exists()
