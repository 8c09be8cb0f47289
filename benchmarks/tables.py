"""Reading tables: `python -m benchmarks.tables`."""

import tempfile
from pathlib import Path

import duckdb

import rlm_frames as rlm
from benchmarks.inputs import write_orders, write_wide
from benchmarks.measuring import compare, measure


def imports():
    rlm.read(Path(__file__).parent.parent / "sample_data" / "tickets.csv")


def read(path, memory_limit=None):
    rlm.configure(memory_limit=memory_limit)
    return len(rlm.read(path))


def read_with_duckdb(path):
    duckdb.connect().execute(f"CREATE TABLE t AS FROM read_csv('{path}', sample_size = -1)").fetchall()


def main(folder):
    small, large = (write_orders(folder / f"{rows}.csv", rows) for rows in (230_000, 2_300_000))
    ours = measure(read, large, warm_up=imports)
    compare(
        f"{large.stat().st_size / 1e6:.0f} MB CSV",
        ours,
        measure(read_with_duckdb, large),
        "DuckDB, sample_size=-1",
    )
    compare("Ten times the rows", ours, measure(read, small, warm_up=imports), "a tenth")
    narrow, wide = (write_wide(folder / f"{columns}.csv", 5_000, columns) for columns in (200, 2_000))
    compare(
        "2,000 columns", measure(read, wide, warm_up=imports), measure(read, narrow, warm_up=imports), "200"
    )
    huge = write_orders(folder / "huge.csv", 12_000_000)
    limited = measure(read, huge, "100MB", repeats=1, warm_up=imports)
    print(
        f"{huge.stat().st_size / 1e6:,.0f} MB CSV with memory_limit=100MB: {limited}, {limited.result:,} rows"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
