"""The survey finds what `sample_data/README.md` says was planted."""

import subprocess
import sys
from datetime import datetime

import polars as pl

import rlm_frames as rlm


def test_the_files_are_what_the_script_writes(samples, tmp_path):
    subprocess.run([sys.executable, samples / "generate.py", tmp_path], check=True)
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {
        name: (samples / name).read_bytes() for name in ("app.log", "metrics.csv", "tickets.csv")
    }
    assert sum(map(len, written.values())) < 5_000_000


def test_log(samples):
    result = rlm.analyze(samples / "app.log", "Why did errors spike on 3 March?")
    top = " ".join(result.findings["text"][:3])
    for words in (
        "3 Mar 2026 14:02",
        "Connection is not available",
        "Deployed release 4.12.0",
        "Rolled back",
    ):
        assert words in top
    episode = result.anomalies.filter(kind="episode").row(0, named=True)
    assert episode["observed"] == (samples / "app.log").read_text().count("Could not save order")


def test_metrics(samples):
    result = rlm.analyze(samples / "metrics.csv", "What stands out?")
    spike = result.anomalies.row(0, named=True)
    assert (spike["kind"], spike["column"]) == ("spike", "latency_ms")
    assert datetime(2026, 3, 3, 14) <= spike["at"] <= datetime(2026, 3, 3, 14, 45)
    assert result.trends.filter(kind="level")["column"].to_list() == ["memory_mb"]
    assert "requests" in result.trends.filter(kind="season")["column"]
    assert "between 21 Feb 2026 01:55 and 21 Feb 2026 08:00" in result.answer


def test_tickets(samples):
    result = rlm.analyze(samples / "tickets.csv", "What stands out?")
    assert result.associations.select("left", "right").rows() == [
        ("category", "time from opened_at to closed_at")
    ]
    assert {"billing", "charged twice"} <= set(result.trends.filter(kind="share")["group"])
    assert result.anomalies.select(pl.col("at").dt.strftime("%d %b")).to_series().to_list() == ["03 Mar"]
    assert "had category “login”" in result.answer
