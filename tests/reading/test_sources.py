"""Kinds of file, and several at once."""

import bz2
import gzip
import json
from datetime import date, datetime

import pyarrow as pa
import pytest
import xlsxwriter

import rlm_frames as rlm

TOWNS = (
    "ville,remarque\n" + "Orléans,très bon café à côté de l’hôtel – 2 €\nBesançon,déjà fermé cet été\n" * 9
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(saved, encoding):
    rows = rlm.read(saved(TOWNS.encode(encoding))).to_polars()
    assert rows.row(0, named=True) == {
        "ville": "Orléans",
        "remarque": "très bon café à côté de l’hôtel – 2 €",
    }


def test_the_only_accents_come_megabytes_into_the_file(saved):
    content = "ville,remarque\n" + "Paris,rien du tout\n" * 200_000 + TOWNS.partition("\n")[2]
    assert rlm.read(saved(content.encode("cp1252"))).to_polars()["ville"][-1] == "Besançon"


def test_a_given_encoding_is_used_or_refused(saved):
    file = saved("a,b\nПривет,1\n".encode("koi8-r"))
    assert rlm.read(file, encoding="koi8-r").to_polars()["a"][0] == "Привет"
    with pytest.raises(rlm.ReadError, match="not utf-8 throughout"):
        rlm.read(file, encoding="utf-8")


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
)
def test_compressed_files_are_known_by_their_content(saved, compress):
    packed = compress(TOWNS.encode())
    assert len(rlm.read(saved(packed, "export"))) == 18
    with pytest.raises(rlm.ReadError, match="Cannot read cut"):
        rlm.read(saved(packed[:-12], "cut"))


def test_a_folder_a_glob_and_a_list_are_united_by_name(saved, tmp_path):
    files = [
        saved("id,amount\n1,5\n", "m/2.csv"),
        saved("id,amount\n", "m/9.csv"),
        saved("Amount;id;tip\n7,5;2;1\n", "m/10.csv"),
    ]
    saved("junk", "m/.DS_Store")
    for given in (tmp_path / "m", f"{tmp_path}/m/*.csv", files):
        assert rlm.read(given).to_polars(source=True).rows() == [
            (1, 5.0, None, "2.csv"),
            (2, 7.5, 1, "10.csv"),
        ]


def test_each_file_keeps_its_own_decimal_mark(saved):
    files = [saved("id,amount\n" + "1,5.25\n" * 60, "a.csv"), saved("id;amount\n2;7,5\n", "b.csv")]
    assert rlm.read(files).to_polars()["amount"].to_list()[-2:] == [5.25, 7.5]


def test_a_name_with_brackets_is_that_file(saved):
    saved("a\nwrong\n", "g1.csv")
    assert rlm.read(saved("a\nright\n", "g[1].csv")).to_polars().item() == "right"


RECORDS = [{"id": 1, "user": {"name": "Ann", "tags": ["a", 2]}}, {"id": 2, "paid": 1.5}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"page": 1, "result": {"items": RECORDS}}),
        "\n".join(map(json.dumps, RECORDS)),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    ],
)
def test_json_is_flattened(saved, content):
    rows = rlm.read(saved(content, "data.json")).to_polars()
    assert rows.columns == ["id", "user.name", "user.tags", "paid"]
    assert rows.rows() == [(1, "Ann", '["a", 2]', None), (2, None, None, 1.5)]


def test_json_keeps_long_ids_and_lists_broken_lines(saved):
    data = rlm.read(saved('{"id": 89014103211118510721}\n{"id": 7}\n{"id": 8}\n{"id": \n', "data.jsonl"))
    assert data.to_polars()["id"].to_list() == ["89014103211118510721", "7", "8"]
    assert data.rejects["line"].to_list() == [4]


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sales = book.add_worksheet("Sales")
        sales.write("A1", "Quarterly sales")
        rows = [
            ["day", "zip", "amount"],
            [datetime(2024, 2, 1), "02134", 1.125],
            [datetime(2024, 3, 2), "10001", 1 / 3],
            [datetime(2024, 4, 3), "10002", 2],
        ]
        for number, row in enumerate([*rows, ["Total", None, 3.125 + 1 / 3]], 2):
            sales.write_row(number, 1, row)
        book.add_worksheet("Staff").write_column("A1", ["name", "Ann"])
    return tmp_path / "book.xlsx"


def test_a_workbook(workbook):
    data = rlm.read(workbook)
    assert data.to_polars().rows()[:2] == [
        (date(2024, 2, 1), "02134", 1.125),
        (date(2024, 3, 2), "10001", 1 / 3),
    ]
    assert data.rejects["line"].to_list() == [1, 2, 7]
    assert "sheet= reads Staff" in data.notes[0]
    assert rlm.read(workbook, sheet="Staff").to_polars().item() == "Ann"
    with pytest.raises(rlm.ReadError, match="It has Sales and Staff"):
        rlm.read(workbook, sheet="Nope")


@pytest.mark.parametrize(
    ("make", "name", "limit"),
    [
        (lambda: ",".join(["1"] * 20_001), "wide.csv", "20,000 columns"),
        (lambda: '{"a":' * 100 + "1" + "}" * 100, "deep.json", "64 levels"),
        (lambda: "[" * 100_000 + "]" * 100_000, "deeper.json", "64 levels"),
        (lambda: "a\n" + "x" * 80_000_000, "long.csv", "line of over"),
    ],
)
def test_limits_are_named(saved, make, name, limit):
    with pytest.raises(rlm.ReadError, match=limit):
        rlm.read(saved(make(), name))


@pytest.mark.system
def test_a_file_larger_than_the_memory_limit(saved):
    rlm.configure(memory_limit="48MB")
    file = saved("n,text\n" + "".join(f"{i},row {i * 7919:040x} of the file\n" for i in range(1_200_000)))
    assert file.stat().st_size > 70e6
    result = rlm.analyze(file, "What stands out?", types={"n": "number"})
    assert result.partitions["rows"].sum() == 1_200_000


def test_each_file_keeps_its_own_order_of_day_and_month(saved):
    files = [
        saved("day,n\n25/03/2024,1\n01/02/2024,2\n", "a.csv"),
        saved("day,n\n03/25/2024,1\n01/02/2024,2.5\n", "b.csv"),
    ]
    assert rlm.read(files).to_polars().rows()[1::2] == [(date(2024, 2, 1), 2.0), (date(2024, 1, 2), 2.5)]


def test_a_json_file_that_is_not_json_says_so(saved):
    with pytest.raises(rlm.ReadError, match="not valid JSON"):
        rlm.read(saved('// exported\n[{"a": 1}]', "data.json"))


def test_a_duration_in_a_workbook_does_not_become_a_date(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "hours.xlsx") as book:
        book.add_worksheet().write_column(
            "A1", ["worked", 8 / 24, 26.5 / 24], book.add_format({"num_format": "[h]:mm"})
        )
    assert rlm.read(tmp_path / "hours.xlsx").to_polars()["worked"].to_list() == ["08:00:00", "26:30:00"]


@pytest.mark.parametrize(("top", "left"), [(0, 0), (2, 1)])
def test_a_merged_label_goes_to_each_row_and_a_merged_number_is_counted_once(tmp_path, top, left):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate([("region", "sales", "rent"), (None, 1), (None, 2), ("south", 4, 70)]):
            sheet.write_row(top + i, left, row)
        sheet.merge_range(top + 1, left, top + 2, left, "north")
        sheet.merge_range(top + 1, left + 2, top + 2, left + 2, 50)
    assert rlm.read(tmp_path / "a.xlsx").to_polars().rows() == [
        ("north", 1, 50),
        ("north", 2, None),
        ("south", 4, 70),
    ]
