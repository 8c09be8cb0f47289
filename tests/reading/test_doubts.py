"""Readers mark the losses and guesses that could change an answer, and no other decisions."""

import json

import pytest
import xlsxwriter

import rlm_frames as rlm

NUMBERS = "n,word\n" + "".join(f"{i},a\n" for i in range(40))
MONTHS = "day,n\n" + "".join(f"01/{i % 12 + 1:02}/{2022 + i // 12},{i}\n" for i in range(24))
SYSLOG = "".join(f"Jun 14 15:16:{i:02} host sshd[1]: Opened {i}\n" for i in range(9))
JSON_LINES = '{"a": 1}\n' * 9


def doubts(path, **options):
    return [(one.kind, one.about, one.column) for one in rlm.read(path, **options).members[0].doubts]


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.csv", NUMBERS + "oops,a\n", {}, [("loss", "n", "n")]),
        ("a.csv", "A title\n\n" + NUMBERS + "N/A,a\n", {}, []),
        ("a.csv", NUMBERS + "\nname,age,town\nAda,3,Ely\nBo,4,Rye\n", {}, [("loss", "a.csv", None)]),
        ("a.csv", MONTHS, {}, [("guess", "day", "day")]),
        ("a.csv", MONTHS, {"date_order": "dmy"}, []),
        ("a.csv", MONTHS + "25/09/2024,9\n", {}, []),
        ("a.csv", "day,n\n25/09/24,1\n26/09/24,2\n", {}, [("guess", "day", "day")]),
        ("a.csv", "day,n\n25/09/24,1\n26/09/24,2\n", {"first_year": 1900}, []),
        ("a.log", SYSLOG, {}, [("guess", "a.log", "timestamp")]),
        ("a.log", SYSLOG, {"year": 2020}, []),
        ("a.jsonl", JSON_LINES + '{"a": \n', {}, [("loss", "a.jsonl", None)]),
        ("a.jsonl", JSON_LINES + "\n" + JSON_LINES, {}, []),
        ("a.json", json.dumps({"x": [{"a": 1}] * 2, "y": [{"b": 2}]}), {}, [("loss", "a.json", None)]),
        ("a.json", json.dumps({"x": [{"a": 1}] * 2, "next": None}), {}, []),
    ],
    ids=lambda one: str(one)[:12],
)
def test_what_is_a_doubt(saved, name, text, options, expected):
    assert doubts(saved(text, name), **options) == expected


def test_a_file_that_is_not_read_is_a_loss(saved):
    saved(NUMBERS, "in/a.csv"), saved(NUMBERS, "in/b.csv")
    assert doubts(saved("# About\n\nSome words.\n", "in/README.md").parent) == [("loss", "README.md", None)]


@pytest.mark.parametrize(
    ("other", "sheet", "is_lost"), [(["b", 2], None, True), ([], None, False), (["b", 2], "Sheet1", False)]
)
def test_a_sheet_is_lost_if_it_has_cells_and_none_was_chosen(tmp_path, other, sheet, is_lost):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["a", 1])
        book.add_worksheet().write_column("A1", other)
    assert doubts(tmp_path / "a.xlsx", sheet=sheet) == [("loss", "a.xlsx", None)] * is_lost
