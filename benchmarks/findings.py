"""What the survey finds, and what it finds in noise: `python -m benchmarks.findings REAL_DATA`."""

import json
import sys
from datetime import datetime
from pathlib import Path

import polars as pl

import rlm_frames as rlm
from tests.survey.noise import noise

PLANTED = {
    "1": "“Hardware” is the commonest category",
    "2": "closed_at rose",
    "6": "“Fred Luddy”",
    "8": "“David Loo”",
}


def event_counts(path, windows):
    """Count the windows, those that hold an anomaly's peak, and the anomalies in none."""
    peaks = rlm.analyze(path, "What stands out?", offline=True).anomalies["at"].to_list()
    inside = [
        [datetime.fromisoformat(start) <= at <= datetime.fromisoformat(end) for at in peaks]
        for start, end in windows
    ]
    return (
        len(windows),
        sum(map(any, inside)),
        sum(not any(row[i] for row in inside) for i in range(len(peaks))),
    )


def event_f1(folder):
    labelled = json.loads((folder / "windows.json").read_text())
    windows, hits, false = map(
        sum, zip(*(event_counts(folder / name, spans) for name, spans in labelled.items()), strict=True)
    )
    print(
        f"Event F1 {2 * hits / (windows + hits + false):.3f}: {hits} of {windows} windows, {false} false"
        " alarms"
    )


def tickets(folder):
    for truth in json.loads((folder / "truth.json").read_text()):
        findings = rlm.analyze(folder / truth["file"], truth["goal"], offline=True).findings.with_row_index(
            "rank", 1
        )
        if planted := PLANTED.get(Path(truth["file"]).stem):
            ranks = findings.filter(pl.col("text").str.contains(planted, literal=True))["rank"]
            print(f"Tickets {truth['file']}: the planted insight is finding {ranks.min()}")
        else:
            print(
                f"Control {truth['file']}:"
                f" {findings.filter(pl.col('kind').is_in(['group', 'association'])).height} group effects"
            )


def false_discoveries(tables=300):
    # The tests use the seeds below 1,000.
    results = (
        rlm.analyze(noise(seed), "What stands out?", offline=True) for seed in range(1_000, 1_000 + tables)
    )
    found = sum(bool(r.anomalies.height or r.trends.height or r.associations.height) for r in results)
    print(f"Tables of noise with any anomaly, trend or association: {found} of {tables}")


if __name__ == "__main__":
    event_f1(Path(sys.argv[1]) / "nab")
    tickets(Path(sys.argv[1]) / "tickets")
    false_discoveries()
