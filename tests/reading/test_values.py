"""Types come from all rows, and casts lose nothing."""

from datetime import UTC, date, datetime

import pytest

import rlm_frames as rlm


@pytest.fixture
def column(saved):
    def read(*cells, name="v", separator="\t", **options):
        lines = [f"key{separator}{name}", *(f"k{separator}{cell}" for cell in cells)]
        return rlm.read(saved("\n".join(lines)), **options).to_polars()[name].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1,234.50", "12"], [1234.5, 12.0]),
        (["1.234,50", "12"], [1234.5, 12.0]),
        (["1 234,5", "1'000"], [1234.5, 1000.0]),
        (["1,234", "2,500,000"], [1234, 2_500_000]),
        (["12,34,567"], [1_234_567]),
        (["$1,200", "-$5.50", "($30)"], [1200.0, -5.5, -30.0]),
        (["3,50 €", "12 €"], [3.5, 12.0]),
        (["7.1%", "100%"], [0.071, 1.0]),
        (["−4", "5-"], [-4, -5]),
        (["1e-3", "2.5E4"], [0.001, 25_000.0]),
        (["1", "NaN", "N/A", "-", "null", "#DIV/0!", ""], [1, *[None] * 6]),
        (["9007199254740993"], [9_007_199_254_740_993]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_numbers(column, cells, values):
    assert [(value, type(value)) for value in column(*cells)] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001"],
        ["89014103211118510720", "89014103211118510721"],
        ["+447700900123"],
        ["1E5", "12"],
        ["NO", "SE", "NA"],
        ["T", "F"],
        ["$5", "€5"],
        ["1.9.4", "1.10.2"],
        ["2010-11", "2011-12"],
        ["none", "some"],
    ],
)
def test_what_only_looks_like_a_value_stays_text(column, cells):
    assert column(*cells) == cells


@pytest.mark.parametrize(
    ("late", "first", "last"), [("1.7", 5.0, 1.7), ("00123", "5", "00123"), ("A17", "5", "A17")]
)
def test_a_late_value_decides_the_type(column, late, first, last):
    values = column(*["5"] * 40_000, late)
    assert (values[0], values[-1]) == (first, last)


def test_a_few_bad_cells_become_null_and_are_listed(saved):
    data = rlm.read(saved("k,v\n" + "a,1\n" * 50 + "b,ask Sam\n" + "a,1\n"))
    assert data.to_polars()["v"].to_list()[-3:] == [1, None, 1]
    assert data.rejects.select("line", "text").rows() == [(52, "ask Sam")]


def test_an_unclear_decimal_mark_is_asked_for(column):
    with pytest.raises(rlm.ReadError, match="decimal="):
        column("1.250", "3.400", separator=";")
    assert column("1.250", "3.400", separator=";", decimal=",") == [1250, 3400]


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "2024-03-25",
            "2024/3/25",
            "25/03/2024",
            "3/25/2024",
            "25.03.2024",
            "25.3.24",
            "25-Mar-24",
            "25MAR2024",
        ],
        *[
            "March 25, 2024",
            "25th March 2024",
            "Mon, 25 Mar 2024",
            "25. März 2024",
            "2024年3月25日",
            "20240325",
            "45376",
        ],
    ],
)
def test_dates(column, cell):
    assert column(cell, name="date") == [date(2024, 3, 25)]


@pytest.mark.parametrize(
    "cell", ["2024-03-25T17:05", "3/25/2024 5:05 PM", "25.03.2024 17.05.00", "Mon Mar 25 17:05:00 2024"]
)
def test_times(column, cell):
    assert column(cell) == [datetime(2024, 3, 25, 17, 5)]


def test_one_late_date_settles_the_order_of_all(column):
    assert column(*["01/02/2024"] * 30_000, "01/13/2024")[0] == date(2024, 1, 2)


def test_an_unclear_order_is_asked_for(column):
    with pytest.raises(rlm.ReadError, match="date_order="):
        column("01/02/2024", "05/03/2024")
    assert column("01/02/2024", "05/03/2024", date_order="dmy")[0] == date(2024, 2, 1)


def test_two_digit_years(column):
    assert column("25/03/65", "25/03/24") == [date(1965, 3, 25), date(2024, 3, 25)]
    assert column("25/03/65", first_year=2000) == [date(2065, 3, 25)]


def test_a_late_time_of_day_is_not_dropped(column):
    assert column(*["2024-03-25"] * 30_000, "2024-03-25 10:30")[-1] == datetime(2024, 3, 25, 10, 30)


def test_offsets_across_a_clock_change(column):
    instants = [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)]
    assert column("2024-10-27T02:30:00+02:00", "2024-10-27T02:30:00+01:00") == instants


def test_the_repeated_hour_of_a_named_zone_goes_by_file_order(column):
    times = column(
        *(f"2024-10-27 {clock}" for clock in ("02:00", "02:30", "02:00", "02:30", "03:00")),
        zone="Europe/Paris",
    )
    assert [time.astimezone(UTC).strftime("%H:%M") for time in times] == [
        "00:00",
        "00:30",
        "01:00",
        "01:30",
        "02:00",
    ]


def test_epoch_times_need_a_name_that_says_so(column):
    assert column("1711386300", name="timestamp") == [datetime(2024, 3, 25, 17, 5, tzinfo=UTC)]
    assert column("1711386300", name="bytes") == [1_711_386_300]


def test_separate_date_and_time_columns(saved):
    rows = rlm.read(saved("Date;Time;v\n25/03/2024;18.00.00;1\n26/03/2024;09.30.00;2\n")).to_polars()
    assert rows["Date"].to_list() == [datetime(2024, 3, 25, 18), datetime(2024, 3, 26, 9, 30)]


def test_a_zone_that_several_places_share_is_never_guessed(column):
    cells = ["2024-11-03 01:50:00 CDT", "2024-11-03 01:10:00 CST"]
    assert column(cells[1]) == [datetime(2024, 11, 3, 1, 10)]
    with pytest.raises(rlm.ReadError, match="times in CST"):
        column(*cells)
    assert [time.astimezone(UTC).strftime("%H:%M") for time in column(*cells, zone="America/Chicago")] == [
        "06:50",
        "07:10",
    ]


@pytest.mark.parametrize(
    ("name", "cells"), [("python_version", ["3.9", "3.10"]), ("icd9", ["250.00", "250.1"])]
)
def test_versions_and_codes_keep_their_zeros(column, name, cells):
    assert column(*cells, name=name) == cells
