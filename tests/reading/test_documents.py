import random

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import partition_of, scripted
from tests.standin import tool
from tests.standin.player import records, said

GUIDE = "Intro, first\n\n# Install\n\n```sh\n# not a heading\n```\n\nUsage\n-----\nRun it.\n"
PROSE = (
    "It was late in the day, and the rain had not let up at all.\nWe went on\n\nCHAPTER II\nBy noon, it was"
    " dry, and we were glad of it.\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_markdown_is_a_table_of_lines_with_their_sections(saved, encoding, end):
    data = rlm.read(saved(GUIDE.replace("\n", end).encode(encoding), "guide.md"))
    rows = data.to_polars()
    assert (data.kind, rows.columns) == ("text", ["source", "line", "section", "text"])
    assert rows["text"].to_list() == GUIDE.splitlines()
    assert rows["section"].to_list() == [None] * 2 + ["Install"] * 6 + ["Usage"] * 3


def test_a_txt_is_text_only_where_it_is_prose(saved):
    assert rlm.read(saved(PROSE, "a.txt")).to_polars()["section"][-1] == "CHAPTER II"
    assert rlm.read(saved("n\n1\n2\n", "b.txt")).kind == "table"
    assert rlm.read(saved("n\n1\n2\n", "c.txt"), format="text").height == 3


def test_a_source_folder_lists_what_it_leaves_out(saved):
    folder = saved("import os\n\n\nclass Cart:\n    def add(self): ...\n", "shop/cart.py").parent
    saved("func (c *Cart) Total() int {\n}\n", "shop/total.go")
    saved(GUIDE, "shop/README.md")
    saved(random.Random(0).randbytes(4_000), "shop/logo.png")
    for number in range(9):
        saved("{}", f"shop/node_modules/x/{number}.json")
    data = rlm.read(folder)
    sections = data.to_polars().group_by("source").agg(pl.col("section").last())
    assert dict(sections.iter_rows()) == {"README.md": "Usage", "cart.py": "Cart", "total.go": "Total"}
    assert (data.rejects.height, data.rejects["source"][0]) == (10, "logo.png")


def test_a_readme_beside_tables_is_left_out_and_listed(saved):
    saved(GUIDE, "set/README.md")
    data = rlm.read(saved("a,b\n1,2\n", "set/rows.csv").parent)
    assert (data.to_polars().rows(), data.rejects["source"].to_list()) == ([(1, 2)], ["README.md"])


def book(seed):
    chance = random.Random(seed)
    return "".join(
        f"## Part {i}\n"
        + "".join("some words " * chance.randrange(30) + "\n" for _ in range(chance.randrange(60)))
        for i in range(40)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.system
def test_every_way_to_partition_holds_each_line_once(saved, seed):
    data = rlm.read(saved(book(seed), "book.md"))
    schemes = [
        "auto",
        rlm.by_chars(5_000),
        rlm.by_pattern("^## "),
        rlm.by_column("section"),
        rlm.by_search("part"),
    ]
    auto, sized, headed, sections, found = (rlm.plan(data, "Why?", partition=s).partitions for s in schemes)
    assert {parts["rows"].sum() for parts in (auto, sized, headed, sections, found)} == {data.height}
    lines = book(seed).splitlines(keepends=True)
    assert all(lines[start - 1].startswith("## ") for start in auto["start"])
    assert max(len("".join(lines[a - 1 : b])) for a, b in sized.select("start", "end").iter_rows()) <= 5_000
    assert (headed.height, sections.height, found["rows"][0]) == (40, 40, 40)


def test_the_same_loop_reads_every_line_of_a_document(standin, saved):
    result = scripted(standin, [tool("peek", first_row=1, rows=25)], data=saved(book(0), "book.md"))
    shown = [
        row for r in standin.requests if partition_of(r) for row in records(said(r["messages"][0]), "rows")
    ]
    assert [row["text"] for row in sorted(shown, key=lambda row: row["_row"])] == book(0).splitlines()
    assert result.evidence["q1"].frame["text"].str.join("\n").item().split("\n") == [
        f"{i}| {line}" for i, line in enumerate(book(0).splitlines()[:25], 1)
    ]


@pytest.mark.parametrize(
    "scheme", [rlm.by_pattern("("), rlm.by_search("(", "regex"), rlm.by_search("absent")], ids=str
)
def test_a_bad_pattern_or_an_empty_search_is_named(saved, scheme):
    with pytest.raises(rlm.UsageError, match=r"\(|absent"):
        rlm.plan(saved(GUIDE, "guide.md"), "Why?", partition=scheme)


LOGGED, TABLE = "2025-03-01 10:00:00 INFO up\n" * 5, "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("files", "kind", "left_out"),
    [
        ({"1.txt": LOGGED, "2.txt": LOGGED, "README.md": GUIDE}, "log", 1),
        ({"a.csv": TABLE, "README.md": GUIDE, "LICENSE": PROSE}, "table", 2),
        ({"a.log": LOGGED, "app.conf": "a = 1", "run.sh": "ls"}, "log", 2),
        ({"log.example.org": LOGGED, "www.example.pl": LOGGED}, "log", 0),
        ({"1.txt": PROSE, "2.txt": PROSE, "notes.md": GUIDE}, "text", 0),
        ({"a.py": "x = 1", "requirements.txt": "polars", "README.md": GUIDE}, "text", 0),
        ({"a.yaml": "x: 1"}, "text", 0),
    ],
)
def test_what_a_mixed_folder_is_read_as(saved, files, kind, left_out):
    data = rlm.read([saved(content, name) for name, content in files.items()])
    assert (data.kind, data.rejects.height) == (kind, left_out)
