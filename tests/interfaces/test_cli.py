import json
import subprocess
import sys

import polars as pl
import pytest

import rlm_frames as rlm
from tests.conftest import ROOT

pytestmark = pytest.mark.system


def run(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "rlm_frames", *map(str, arguments)], cwd=ROOT, capture_output=True, text=True
    )


def test_analyze_prints_the_result_and_writes_a_report(samples, tmp_path):
    done = run("analyze", samples / "metrics.csv", "What stands out?", "-o", tmp_path / "rapport é.html")
    assert done.stdout.startswith("No model read the question")
    assert "latency_ms spiked" in (tmp_path / "rapport é.html").read_text(encoding="utf-8")


def test_json_with_a_model_and_options(standin, saved):
    file = saved("day;n\n01/02/2024;1,5\n01/03/2024;2\n")
    done = run(
        "analyze",
        file,
        "How many?",
        "--json",
        "--date-order",
        "mdy",
        "--partition",
        "time:1d",
        "--types.n",
        "text",
    )
    result = json.loads(done.stdout)
    assert (result["level"], result["value"], result["distributions"]) == ("full", 2, [])
    assert [part["label"] for part in result["partitions"]] == ["2 Jan 2024", "3 Jan 2024"]


def test_plan(samples):
    assert "3 Mar 2026: 2,829 rows" in run("plan", samples / "app.log", "Why?").stdout


@pytest.mark.parametrize(
    ("content", "question", "cause"),
    [
        (None, "Why?", "no file"),
        (b"", "Why?", "no rows"),
        (b"a,b\n", "Why?", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "Why?", "binary"),
        (b"a,b\n1,2\n", " ", "question is empty"),
        (b"a,b\n1,2\n", "Why?", "refused the key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_one_line_that_names_the_cause(standin, saved, tmp_path, content, question, cause):
    standin.key = "another"
    done = run("analyze", tmp_path / "nope.csv" if content is None else saved(content), question)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_the_report_never_replaces_the_data(saved):
    file = saved("a,b\n1,2\n")
    assert run("analyze", file, "Why?", "-o", file).returncode == 1
    assert file.read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (pl.DataFrame(), {}, "no columns"),
        (pl.DataFrame({"a": []}), {}, "no rows"),
        (42, {}, "int"),
        (pl.DataFrame({"a": [1]}), {"budget": -1}, "budget must be"),
        (pl.DataFrame({"a": [1]}), {"budgit": 1}, "budgit"),
        (pl.DataFrame({"a": [1]}), {"client": "key"}, "client takes"),
    ],
)
def test_bad_arguments_in_python(data, options, cause):
    with pytest.raises(rlm.Error, match=cause):
        rlm.analyze(data, "Why?", **options)
