"""Separators, quotes, and what stands around a table."""

import pytest

import rlm_frames as rlm

ROWS = [("bolt", 4), ("nut", 17), ("washer", 9)]
BODY = "bolt,4\nnut,17\nwasher,9\n"


@pytest.mark.parametrize(
    "content",
    [
        "item;n\nbolt;4\nnut;17\nwasher;9",
        "item\tn\r\nbolt\t4\r\nnut\t17\r\nwasher\t9\r\n",
        "item|n\rbolt|4\rnut|17\rwasher|9\r",
        "item,n\r\nbolt,4\nnut,17\r\nwasher,9\n",
        "item     n\n  bolt   4  \nnut     17\nwasher   9\n",
        "sep=;\nitem;n\nbolt;4\nnut;17\nwasher;9\n",
        '\ufeff"item","n"\n"bolt","4"\n"nut","17"\n"washer","9"\n',
        "'item','n'\n'bolt',4\n'nut',17\n'washer',9\n",
        'item, n\n"bolt", 4\nnut , 17\nwasher,  9\n',
        "Stock report\nMarch\n\nitem,n\n" + BODY,
        "Stock report,\n,\nitem,n\n" + BODY,
        "# exported by the shop\nitem,n\n" + BODY,
        "Account,12345\n\nitem,n\n" + BODY,
        "item,n\n" + BODY + "Total,30\n",
        "item,n\n" + BODY + ",30\n",
        "item,n\n" + BODY + "\nSource: the shop\n* provisional\n",
        "item,n\n" + BODY + "(3 rows)\n",
        "item,n\nbolt,4\n\n,\nnut,17\nitem,n\nwasher,9\n\n\n",
        ",item,n,,\n,bolt,4,,\n,nut,17,,\n,washer,9,,\n",
        "item,n\n" + BODY + "\nReturns\nreason,count\nbent,2\n",
    ],
)
def test_reads_as_the_clean_table_and_accounts_for_every_line(saved, content):
    data = rlm.read(saved(content))
    assert data.to_polars().columns == ["item", "n"]
    assert data.to_polars().rows() == ROWS
    assert 1 + len(data) + data.rejects.height == len(content.splitlines())


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('"Oak, Ash and Co",1', ("Oak, Ash and Co", 1)),
        ('"say ""hi""",1', ('say "hi"', 1)),
        ('"say \\"hi\\"",1', ('say "hi"', 1)),
        ('"a 2" pipe",1', ('a 2" pipe', 1)),
        ('pipe 2" copper,1', ('pipe 2" copper', 1)),
        ('"never closed,1', ('"never closed', 1)),
        ('"two\nlines",1', ("two\nlines", 1)),
        ('"C:\\dir\\",1', ("C:\\dir\\", 1)),
        ("#5 screw,1", ("#5 screw", 1)),
        ("short", ("short", None)),
        ("Total Recall,1", ("Total Recall", 1)),
    ],
)
def test_an_odd_row_late_in_the_file(saved, line, row):
    rows = rlm.read(saved("item,n\n" + BODY * 9_000 + line + "\n" + BODY)).to_polars()
    assert rows.tail(4).rows() == [row, *ROWS]
    assert rows.height == 27_004


def test_a_row_is_a_total_only_where_its_figures_show_it(saved):
    data = rlm.read(saved("item,n\n" + BODY + "Total,12\n"))
    assert len(data) == 4
    assert "not the sum" in " ".join(data.notes)


def test_subtotals_and_the_grand_total_are_listed_with_their_text(saved):
    data = rlm.read(saved("item,n\na,1\nb,2\nSubtotal,3\nc,10\nd,20\nSubtotal,30\nGrand total,33\n"))
    assert data.to_polars()["n"].sum() == 33
    assert data.rejects.select("line", "text").rows() == [
        (4, "Subtotal,3"),
        (7, "Subtotal,30"),
        (8, "Grand total,33"),
    ]


def test_a_field_added_midway(saved):
    rows = rlm.read(saved("item,n\n" + BODY + "cog,2,red\n" * 9)).to_polars()
    assert (rows.columns[:2], rows.row(0), rows.row(-1)) == (
        ["item", "n"],
        ("bolt", 4, None),
        ("cog", 2, "red"),
    )


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("n\n1\n2\n\n4\n5\n6\n", [1, 2, None, 4, 5, 6]),
        ("address\n12 Elm\n7 Oak\n9 Ash\n4 Yew\n", ["12 Elm", "7 Oak", "9 Ash", "4 Yew"]),
        ("amount\n1 200\n3 400\n5 600\n12 000\n", [1200, 3400, 5600, 12000]),
        ("price\n1,5\n2,25\n3\n", [1.5, 2.25, 3.0]),
        (
            "remark\nGood, thanks\nLate\nFine\nWet, cold, and late\n",
            ["Good, thanks", "Late", "Fine", "Wet, cold, and late"],
        ),
    ],
)
def test_one_column(saved, content, values):
    assert rlm.read(saved(content)).to_polars().to_dict(as_series=False) == {content.split()[0]: values}


@pytest.mark.parametrize(
    ("content", "columns", "height"),
    [
        (BODY, ["column_1", "column_2"], 3),
        ("a,a,A,\n1,2,3,4\n", ["a", "a_2", "A_3", "column_4"], 1),
        ("country,2021,2022,2023\nPeru,5,6,7\nChad,1,9,3\n", ["country", "2021", "2022", "2023"], 2),
        ("name,town\nAnn,Leeds\nBo,York\n", ["name", "town"], 2),
    ],
)
def test_headers(saved, content, columns, height):
    rows = rlm.read(saved(content)).to_polars()
    assert (rows.columns, rows.height) == (columns, height)


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("a:b\n1:2\n", {"separator": ":"}, [(1, 2)]),
        ('a,b\n"x,y"\n', {"quote": ""}, [('"x', 'y"')]),
        ("a,b\nc,d\n", {"header": 0}, [("a", "b"), ("c", "d")]),
        ("1,2\n3,4\n", {"header": 1}, [(3, 4)]),
        ("item,n\n" + BODY + "Total,30\n", {"keep_footer": True}, [*ROWS, ("Total", 30)]),
        ("a,b\n x ,1\n", {"keep_spaces": True}, [(" x ", 1)]),
        ("a,b\nNULL,-999\ny,2\n", {"missing": ["-999"]}, [("NULL", None), ("y", 2)]),
        ("a,b\n1,007\n", {"types": {"a": "text", "b": "number"}}, [("1", 7)]),
    ],
)
def test_each_guess_has_an_override(saved, content, options, rows):
    assert rlm.read(saved(content), **options).to_polars().rows() == rows


def test_notes_reach_the_supervisor_and_the_report(saved, standin):
    result = rlm.analyze(saved("Stock report\nitem,n\n" + BODY + "Total,30\n"), "How many?")
    for shown in (str(standin.requests[0]), result.to_html()):
        assert "1 line above the table" in shown
        assert "left out 1 total" in shown


def test_a_row_of_units_is_not_data(saved):
    data = rlm.read(saved("site,depth,temp\n,(m),°C\na,1,4.5\nb,2,4.1\nc,3,3.9\n"))
    assert data.to_polars().row(0, named=True) == {"site": "a", "depth": 1, "temp": 4.5}
    assert data.rejects["text"].to_list() == [",(m),°C"]


def test_another_separator_inside_every_row_does_not_win(saved):
    rows = rlm.read(saved("film,genres\n" + "Up,comedy|drama\n" * 99)).to_polars()
    assert rows.row(0, named=True) == {"film": "Up", "genres": "comedy|drama"}


@pytest.mark.parametrize(
    "top",
    [",Sales,,Cost,\nRegion,2023,2024,2023,2024\n", "Region,Sales,Sales,Cost,Cost\n,2023,2024,2023,2024\n"],
)
def test_a_second_row_of_names_that_are_years(saved, top):
    rows = rlm.read(saved(top + "north,1,3,2,0\n" * 9)).to_polars()
    assert (rows.columns, rows.height) == (
        ["Region", "Sales 2023", "Sales 2024", "Cost 2023", "Cost 2024"],
        9,
    )


def test_years_above_figures_that_look_like_years(saved):
    assert (
        len(rlm.read(saved("Store,2021,2022,2023\nA,1850,1990,2100\nB,2300,2450,2600\nC,950,1200,1400\n")))
        == 3
    )


@pytest.mark.parametrize("footer", ["Total,61.3\n", "Total,61.2\nAverage,20.4\n", "Mean,20.4\n"])
def test_a_rounded_total_and_a_mean(saved, footer):
    assert len(rlm.read(saved("Region,Sales\nN,10.4\nS,20.4\nE,30.4\n" + footer))) == 3
