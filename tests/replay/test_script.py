"""`to_sql` gives a script that plain DuckDB runs to the same frames."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rlm_frames as rlm
from tests.models.scripts import label, orders, scripted, sql
from tests.standin import tool


def assert_reproduces(result, **tables):
    connection = duckdb.connect()
    for name, frame in tables.items():
        connection.from_arrow(frame.to_arrow()).create(name)
    statements = connection.extract_statements(result.to_sql())
    frames = []
    for one in statements:
        if one.type == duckdb.StatementType.SELECT:
            frames.append(connection.sql(one.query).to_arrow_table())
        else:
            connection.execute(one.query).fetchall()
    assert len(frames) == len(result.evidence)
    for evidence, found in zip(result.evidence.values(), frames, strict=True):
        if not evidence.method:
            assert found.column_names == evidence.frame.columns
            numbers = [name for name, kind in evidence.frame.schema.items() if kind.is_numeric()]
            ours, theirs = (pl.DataFrame(f.select(numbers)).cast(pl.Float64) for f in (evidence.frame, found))
            assert len(found) == evidence.frame.height
            if numbers:
                assert_frame_equal(theirs, ours)
    assert {name for (name,) in connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()} == set(
        tables
    )


@pytest.mark.parametrize("name", ["app.log", "metrics.csv", "tickets.csv"])
def test_a_survey(samples, name):
    data = rlm.read(samples / name)
    assert_reproduces(rlm.analyze(data, "What stands out?", offline=True), data=data.to_polars())


def test_labels_filters_excluded_columns_and_several_tables_also_after_loading(standin, tmp_path):
    standin.labels = {"parcel was late": "late", "all fine": "fine"}
    tables = {
        "orders": orders(days=2).with_columns(fee=7),
        "areas": pl.DataFrame({"region": ["north"], "staff": [3]}),
    }
    uses = [
        label(by=["region"]),
        sql("SELECT sum(staff) AS staff FROM labelled_mood JOIN areas USING (region); -- all; of them"),
        sql("FROM orders ORDER BY placed LIMIT 3 -- the first"),
        tool("search", query="late"),
    ]
    question = "Why?\nDROP TABLE orders; --\rDROP TABLE areas;"
    result = scripted(
        standin,
        uses,
        data=rlm.read(tables).where("amount > 20 AND _row > 2"),
        question=question,
        exclude="fee",
    )
    result.save(tmp_path / "result.rlm")
    assert_reproduces(rlm.load(tmp_path / "result.rlm"), **tables)
    assert "counts of a model's labels" in result.to_sql()


def test_the_parameters_of_a_template(standin, saved):
    log = rlm.read(saved("".join(f"2025-03-01 10:00:{n:02} INFO took {n} ms\n" for n in range(40)), "a.log"))
    result = scripted(standin, [sql("SELECT sum(p1) AS ms FROM template_1")], data=log)
    assert result.evidence["q1"].frame.item() == 780
    assert_reproduces(result, data=log.to_polars())


def test_a_statistical_test_is_left_as_a_comment(standin):
    result = scripted(standin, [sql("SELECT t_test(amount, region).p AS p\nFROM data")], data=orders(days=1))
    connection = duckdb.connect()
    connection.register("data", orders(days=1))
    connection.execute(result.to_sql()).fetchall()
    assert "rlm.register(connection)" in result.to_sql()
