"""From a file to an offline report: `python -m benchmarks.survey`."""

import tempfile
from pathlib import Path

import duckdb

import rlm_frames as rlm
from benchmarks.inputs import write_orders, write_wide
from benchmarks.measuring import compare, measure


def report(path, memory_limit=None):
    rlm.configure(memory_limit=memory_limit)
    return len(rlm.analyze(path, "What stands out?", offline=True).to_html())


def imports():
    report(Path(__file__).parent.parent / "sample_data" / "tickets.csv")


def summarize(path):
    connection = duckdb.connect()
    connection.execute(f"CREATE TABLE t AS FROM read_csv('{path}')").fetchall()
    connection.execute("SUMMARIZE t").fetchall()


def main(folder):
    print(f"1,000 rows: {measure(report, write_orders(folder / 'small.csv', 1_000), warm_up=imports)}")
    large = write_orders(folder / "large.csv", 2_000_000)
    compare(
        "2M rows",
        measure(report, large, warm_up=imports),
        measure(summarize, large),
        "DuckDB's load and SUMMARIZE",
    )
    narrow, wide = (write_wide(folder / f"{columns}.csv", 20_000, columns) for columns in (50, 500))
    compare(
        "500 columns", measure(report, wide, warm_up=imports), measure(report, narrow, warm_up=imports), "50"
    )
    huge = write_orders(folder / "huge.csv", 20_000_000)
    print(f"20M rows with memory_limit=1GB: {measure(report, huge, '1GB', repeats=1, warm_up=imports)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
