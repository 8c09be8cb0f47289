from datetime import datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import rlm_frames as rlm

ROWS = pl.DataFrame(
    {
        "n": [3, None, 1],
        "x": [0.5, 1.5, None],
        "s": ["b", None, "007"],
        "t": [datetime(2024, 1, d) for d in (3, 2, 1)],
    }
)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        ROWS.lazy,
        ROWS.to_arrow,
        lambda: pa.RecordBatchReader.from_stream(ROWS.to_arrow()),
        lambda: ROWS.to_pandas(use_pyarrow_extension_array=True),
        lambda: duckdb.connect().from_arrow(ROWS.to_arrow()),
    ],
)
def test_each_kind_of_frame_reads_back_equal(make):
    assert_frame_equal(rlm.read(make()).to_polars(), ROWS)


def test_parquet_files_are_united_by_column_name(tmp_path):
    ROWS.write_parquet(tmp_path / "a[1].parquet")
    ROWS.select("s", "n").write_parquet(tmp_path / "b.parquet")
    assert_frame_equal(rlm.read(tmp_path / "a[1].parquet").to_polars(), ROWS)
    united = rlm.read(tmp_path).to_polars(source=True)
    assert united["n"].to_list() == [3, None, 1] * 2
    assert united["source"].to_list() == ["a[1].parquet"] * 3 + ["b.parquet"] * 3


def test_rarer_types_survive():
    rows = pl.DataFrame(
        {
            "zoned": pl.Series([datetime(2024, 6, 1, 12)]).dt.replace_time_zone("Europe/Paris"),
            "nanos": pl.Series([1_700_000_000_123_456_789]).cast(pl.Datetime("ns")),
            "money": [Decimal("12345678901234567890.12")],
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "nested": [{"a": [1, 2]}],
            "wide": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "rowid": [41],
        }
    )
    assert_frame_equal(rlm.read(rows).to_polars(), rows)


def test_a_pandas_index_and_mixed_objects_are_kept():
    frame = pd.DataFrame(
        {0: [1, "x"], "v": [1.0, None]}, index=pd.to_datetime(["2024-01-01", "2024-01-02"]).rename("day")
    )
    assert rlm.read(frame).to_polars().rows() == [
        (datetime(2024, 1, 1), "1", 1.0),
        (datetime(2024, 1, 2), "x", None),
    ]


def test_names_that_would_be_mistaken_are_changed_and_noted():
    data = rlm.read(pl.DataFrame({"a": [1], "A": [2], "_row": [3], "*": [4]}))
    assert data.to_polars().to_dicts() == [{"a": 1, "A_2": 2, "_row_2": 3, "*_2": 4}]
    assert "A_2" in data.notes[0]


def test_several_named_tables(saved):
    data = rlm.read({"orders": pl.DataFrame({"who": [1, 1, 2]}), "people": saved("id,name\n1,Ann\n2,Bo\n")})
    assert data.sql(
        "SELECT name, count(*) FROM orders JOIN people ON who = id GROUP BY 1 ORDER BY 1"
    ).rows() == [("Ann", 2), ("Bo", 1)]


@pytest.mark.parametrize(
    ("rows", "kind"),
    [(ROWS.select("t", "x"), "timeseries"), (ROWS.select("n", "s"), "table")],
)
def test_kind(rows, kind):
    assert rlm.read(rows).kind == kind
