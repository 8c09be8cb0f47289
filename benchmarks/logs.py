"""Logs, beside Drain3: `python -m benchmarks.logs [REAL_DATA]`."""

import re
import sys
import tempfile
from pathlib import Path

import polars as pl
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

import rlm_frames as rlm
from benchmarks.inputs import messages, write_log
from benchmarks.measuring import compare, measure

HEADER = re.compile(r"(\S+ \S+) (\w+) +\[([^\]]*)\] (\S+) - (.*)")


def imports():
    rlm.read(Path(__file__).parent.parent / "sample_data" / "app.log")


def drain(texts):
    miner = TemplateMiner(config=TemplateMinerConfig())
    return [miner.add_log_message(text)["cluster_id"] for text in texts]


def grouping_accuracy(groups, events):
    lines = pl.DataFrame({"group": groups, "event": events})
    is_whole = (pl.col("group").n_unique().over("event") == 1) & (
        pl.col("event").n_unique().over("group") == 1
    )
    return lines.select(is_whole.mean()).item()


def accuracy(folder):
    scores = []
    for path in sorted(folder.glob("*.truth.csv")):
        truth, system = pl.read_csv(path, infer_schema=False), path.name.partition(".")[0]
        found = {
            "messages": rlm.mine_templates(truth["message"])["template_id"],
            "file": rlm.read(folder / f"{system}.log").to_polars()["template_id"],
            "Drain3": drain(truth["message"]),
        }
        scores.append(
            {"system": system} | {name: grouping_accuracy(ids, truth["event"]) for name, ids in found.items()}
        )
    for row in [*scores, pl.DataFrame(scores).mean().row(0, named=True) | {"system": "mean"}]:
        print(
            f"Grouping accuracy, {row.pop('system')}:",
            ", ".join(f"{name} {score:.3f}" for name, score in row.items()),
        )


def mine(path):
    return rlm.mine_templates(pl.read_ipc(path).to_series())["template_id"].n_unique()


def mine_with_drain(path):
    return len(set(drain(pl.read_ipc(path).to_series())))


def read(path):
    return len(rlm.read(path))


def read_with_drain(path):
    with open(path) as lines:
        records = [HEADER.match(line).groups() for line in lines]
    return len(drain(record[-1] for record in records))


def speed(folder):
    for vocabulary in ("few", "distinct"):
        messages(1_000_000, vocabulary).select("message").pl().write_ipc(path := folder / "messages.arrow")
        ours, theirs = measure(mine, path, warm_up=imports), measure(mine_with_drain, path, repeats=1)
        compare(
            f"1M messages, {vocabulary} names, {ours.result} templates",
            ours,
            theirs,
            f"Drain3, {theirs.result} templates",
        )
    small = write_log(folder / "small.log", 1_000_000)
    ours = measure(read, small, warm_up=imports)
    compare(
        "1M lines to a Dataset", ours, measure(read_with_drain, small, repeats=1), "a regex loop with Drain3"
    )
    compare(
        "10M lines",
        measure(read, write_log(folder / "large.log", 10_000_000), repeats=1, warm_up=imports),
        ours,
        "1M",
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        accuracy(Path(sys.argv[1]) / "loghub")
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
