"""Each table of a dict is treated alike."""

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import orders

LOG = "".join(
    f"2025-03-01 10:{i:02}:00 {'INFO' if i % 10 else 'ERROR'} shop: served page in {i} ms\n"
    for i in range(60)
)


@pytest.fixture
def sources(saved):
    stock = "item;count\n" + "".join(f"i{i};{i}\n" for i in range(40)) + "last;many\n"
    return {"orders": orders(2), "App log": saved(LOG, "app.log"), "stock": saved(stock, "stock.csv")}


def test_a_table_of_a_dict_is_what_it_would_be_alone(sources):
    whole = rlm.read(sources)
    assert list(whole.tables) == list(sources)
    for name, table in whole.tables.items():
        alone = rlm.read({name: sources[name]})
        assert (table.kind, table.schema, table.notes) == (alone.kind, alone.schema, alone.notes)
        assert table.rejects.equals(alone.rejects)
        assert table.to_polars().equals(alone.to_polars())
        assert table.sql(f'FROM "{name}"').height == len(table)
        assert table.database.store is whole.database.store
        assert set(table.notes) <= set(whole.notes)
    assert whole.to_polars().equals(orders(2))
    assert whole.rejects["source"].to_list() == ["stock.csv"]
    with pytest.raises(rlm.QueryError, match="no table orders"):
        whole.tables["stock"].sql("FROM orders")


def test_a_single_table_is_called_data():
    assert {name: len(table) for name, table in rlm.read(orders(1)).tables.items()} == {"data": 60}


def test_a_log_that_is_second_has_its_templates(sources):
    whole = rlm.read(sources)
    assert whole.tables["App log"].sql("SELECT max(p1) FROM template_1").item() == 59
    assert whole.sql('SELECT max(p1) FROM "App log_template_1"').item() == 59
    with pytest.raises(rlm.QueryError, match="no table template_1"):
        whole.sql("FROM template_1")


def test_a_dataset_in_a_dict_keeps_its_kind_and_rejects(sources):
    whole = rlm.read({"a": pl.DataFrame({"n": [1]}), **rlm.read(sources).tables})
    assert (whole.tables["App log"].kind, whole.tables["stock"].rejects.height) == ("log", 1)
