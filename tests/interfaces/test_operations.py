"""An operation is declared once, and gives the same result through every interface."""

import json

import duckdb
import pytest
from scipy import stats

import rlm_frames as rlm
from rlm_frames.interfaces.command_list import operation_commands
from rlm_frames.operations.registry import operations_without_model
from tests.interfaces.test_cli import run
from tests.models.scripts import orders, scripted
from tests.standin import tool

LOG = """2025-03-01 10:00:00 INFO served item 1
2025-03-01 10:00:01 ERROR query 7 failed
2025-03-01 10:00:02 INFO served item 22
2025-03-01 10:00:03 INFO served item 3
"""
PATTERNS = [
    ("served item <*>", "INFO", 3, "served item 1"),
    ("query <*> failed", "ERROR", 1, "query 7 failed"),
]


@pytest.fixture
def log(saved):
    return saved(LOG, "app.log")


def counted(frame):
    return frame.select("template", "level", "events", "example").rows()


def test_in_python_it_gives_a_whole_analysis(log, saved, tmp_path):
    result = rlm.patterns(log)
    assert counted(result.value) == PATTERNS
    assert "“served item <*>”, with 3 events" in str(result)
    assert "query &lt;*&gt; failed" in result.to_html()
    surveyed = rlm.analyze(log, "Why?", offline=True)
    for name in (
        "frequencies",
        "by_partition",
        "distributions",
        "anomalies",
        "trends",
        "associations",
        "partitions",
    ):
        assert getattr(result, name).columns == getattr(surveyed, name).columns
    result.save(tmp_path / "result.rlm")
    again = rlm.load(tmp_path / "result.rlm").rerun(saved(LOG + LOG, "twice.log"))
    assert again.value["events"].to_list() == [6, 2]
    assert again.changes.filter(column="events")["change"].to_list() == [3, 1]


def test_as_a_tool_of_the_supervisor_only_for_logs(standin, log):
    assert counted(scripted(standin, [tool("patterns")], data=log).evidence["q1"].frame) == PATTERNS
    scripted(standin, data=orders(days=1))
    assert "patterns" not in [offered["name"] for offered in standin.requests[-1]["tools"]]


@pytest.mark.system
def test_as_a_command(log):
    found = json.loads(run("patterns", log, "--where", "level = 'ERROR'", "--json").stdout)["value"]
    assert [row["template"] for row in found] == ["query <*> failed"]
    assert run("sql", "SELECT count(*) AS n FROM data", log).stdout.split() == ["n", "4"]


def test_the_overview_of_commands_lists_the_registry():
    assert dict(operation_commands()).keys() == operations_without_model().keys()


def test_as_a_table_function(log):
    rows = rlm.read(log).to_polars()  # noqa: F841
    assert counted(rlm.sql(duckdb.connect(), "FROM rlm_patterns('rows')")) == PATTERNS


def test_it_says_what_it_needs():
    with pytest.raises(rlm.UsageError, match="needs a log"):
        rlm.patterns(orders(days=1))


def test_register_gives_the_statistical_tests_and_leaves_the_users_functions_alone():
    rows, connection = orders(days=1), duckdb.connect()
    connection.execute("CREATE MACRO anova(x, g) AS 'mine'").fetchall()
    rlm.register(connection)
    found = connection.sql(
        "SELECT t_test(amount, region).p, anova(1, 2), rlm_anova(amount, region).n FROM rows"
    )
    expected = stats.ttest_ind(*(part["amount"] for part in rows.partition_by("region"))).pvalue
    assert found.fetchall() == [(pytest.approx(expected), "mine", 60)]
