"""Rounds on the gaps, typed values, charts and joins."""

from datetime import datetime
from typing import Literal

import duckdb
import polars as pl
import pydantic
import pytest

import rlm_frames as rlm
from tests.models.scripts import orders, scripted, sent, sql, tool_errors
from tests.standin import tool
from tests.standin.player import claim, submit

BY_REGION = sql("SELECT region, count(*) AS n, count(*) / 7 AS weekly FROM data GROUP BY 1 ORDER BY 1")


class Region(pydantic.BaseModel):
    region: str
    n: int


def part(asks, *evidence, is_answerable=True):
    return {"asks": asks, "evidence": list(evidence), "is_answerable": is_answerable}


@pytest.mark.parametrize(
    ("output", "written", "expected"),
    [
        (int, "{{q1[1].n}}", 400),
        (float, "q1.weekly|2", 28.57),
        (str, "q1.n", "200"),
        (bool, "false", False),
        (Literal["north", "south"], "south", "south"),
        (list[str], "{{q1[*].region}}", ["north", "south"]),
        (dict[str, int], '{"north": {{q1.n}}}', {"north": 200}),
        (Region, '{"region": "{{q1.region}}", "n": "q1.n"}', Region(region="north", n=200)),
        (list[Region], "q1", [Region(region="north", n=200), Region(region="south", n=400)]),
        (None, '{"n": ["{{q1.n}}"]}', {"n": [200]}),
    ],
)
def test_the_value_has_the_type_asked_for(standin, output, written, expected):
    result = scripted(standin, [BY_REGION], [submit("Here.", "q1", value=written)], output=output)
    assert (result.level, repr(result.value)) == ("full", repr(expected))


@pytest.mark.parametrize(
    "written", ["48213", '"48213"', "200", "q1.weekly", "q1.region", "", "q1", "{{q7.n}}"]
)
def test_a_value_that_is_typed_or_does_not_fit_is_none_and_says_so(standin, written):
    result = scripted(standin, [BY_REGION], [submit("Here.", "q1", value=written)], output=int)
    assert (result.level, result.value) == ("partial", None)
    assert "output=" in result.notes[0]


@pytest.mark.parametrize("output", ["int", 3, object()], ids=["text", "number", "object"])
def test_an_output_that_is_no_type_is_refused_before_any_request(standin, output):
    with pytest.raises(rlm.UsageError, match="output takes a type"):
        rlm.analyze(orders(), "Why?", output=output)
    assert not standin.requests


def test_a_part_without_evidence_gets_another_round(standin):
    early = submit("Some.", "s1", parts=[part("how many", "s1"), part("where from")])
    result = scripted(standin, [early], [BY_REGION], [submit("From the {{q1[1].region}}.")])
    assert "no evidence: where from" in tool_errors(standin)[0]
    assert (result.level, result.answer[:15]) == ("full", "From the south.")


def test_there_are_three_rounds_at_most_and_what_is_open_is_named(standin):
    result = scripted(standin, [BY_REGION, submit("Some.", "s1", parts=[part("where from")], confidence=0.3)])
    assert len(standin.requests) == 3
    assert (result.level, result.notes[0]) == ("partial", "Left without evidence: where from.")


def test_low_confidence_costs_no_further_round(standin):
    assert scripted(standin, [submit("Perhaps.", confidence=0.5)]).level == "full"
    assert len(standin.requests) == 1


def test_no_evidence_means_no_answer(standin):
    guess = submit("It is the weather.", parts=[part("why")], value="weather")
    result = scripted(standin, [guess])
    assert (result.level, result.value) == ("partial", None)
    assert "weather" not in result.answer


def test_it_says_when_the_data_cannot_answer(standin):
    declined = submit(
        "No column holds costs.", parts=[part("the profit", is_answerable=False)], value="s1.rows"
    )
    result = scripted(standin, [declined], output=float)
    assert (result.value, len(standin.requests)) == (None, 1)
    assert result.notes[0].endswith(": the profit.")
    assert "No column holds costs." in result.answer


def test_duplicate_findings_are_merged(standin):
    texts = [
        "The north has {{q1.n}} orders.",
        "The north has only {{q1.n}} orders.",
        "The south has {{q1[1].n}} orders.",
    ]
    findings = [claim(text) | {"confidence": 1} for text in texts]
    result = scripted(standin, [BY_REGION], [submit("Fine.", findings=findings, patterns=[claim(texts[2])])])
    assert result.answer.count(" orders.") == 2


def test_tables_can_be_joined(standin):
    regions = pl.DataFrame({"region": ["north", "south"], "manager": ["first", "second"]})
    joined = sql("SELECT count(*) AS n FROM orders JOIN regions USING (region) WHERE manager = 'first'")
    data = {"orders": orders(), "regions": regions}
    result = scripted(
        standin, [joined], [submit("{{q1.n}}.", value="q1")], data=data, context="amount is in euros"
    )
    assert result.value == 200
    assert all(words in sent(standin) for words in ("amount is in euros", '"is_unique\\":true'))


def chart(kind, x, group="", y="n", title="The south orders most"):
    return tool("chart", evidence="q1", kind=kind, title=title, x=x, y=y, group=group, unit="plain")


@pytest.mark.parametrize(
    ("kind", "x", "group"),
    [
        ("bars", "region", "day"),
        ("series", "day", "region"),
        ("series", "written", "region"),
        ("heatmap", "day", "region"),
        ("series", "total", "region"),
        ("scatter", "total", ""),
    ],
)
def test_each_kind_of_chart_is_drawn_from_evidence(standin, kind, x, group):
    daily = (
        "SELECT placed::DATE AS day, placed::DATE::VARCHAR AS written, region, count(*) AS n, sum(amount) AS"
        " total"
    )
    result = scripted(standin, [sql(f"{daily} FROM data GROUP BY 1, 2, 3"), chart(kind, x, group)])
    assert not tool_errors(standin)
    assert result.charts["The south orders most"].axes[0].has_data()
    assert "The south orders most" in result.to_html()


def test_a_chart_holds_the_figures_of_its_evidence_and_no_invented_one(standin):
    result = scripted(standin, [BY_REGION, chart("bars", "region", title="Up by 48,213")])
    assert [bar.get_width() for bar in result.charts["A result"].axes[0].patches] == [200, 400]


def test_a_long_series_keeps_its_peak(standin):
    data = pl.DataFrame(
        {"at": pl.datetime_range(datetime(2025, 1, 1), datetime(2025, 1, 6), "1m", eager=True)}
    )
    data = data.with_columns(n=pl.when(pl.int_range(pl.len()) == 4_321).then(99).otherwise(1))
    result = scripted(standin, [sql("FROM data"), chart("series", "at")], data=data)
    heights = result.charts["The south orders most"].axes[0].lines[0].get_ydata()
    assert (len(heights) <= 600, max(heights)) == (True, 99)


@pytest.mark.parametrize(
    "use", [chart("bars", "region", y="made_up"), chart("series", "region"), chart("bars", "nope")], ids=str
)
def test_a_chart_that_would_mislead_is_refused(standin, use):
    scripted(standin, [sql("SELECT region, count(*) AS n, 48213 AS made_up FROM data GROUP BY 1"), use])
    assert len(tool_errors(standin)) == 1


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("to_timestamp(epoch_ms(min(placed)))", "57133-"),
        ("[coalesce(max(NULL::DATE + length(note)::INT), 'infinity')]", "[infinity]"),
        ("age(min(placed), TIMESTAMP '2020-03-01')", "5 years"),
        ("min(placed) - TIMESTAMP '2020-03-01'", "1,826 days"),
    ],
)
def test_times_that_python_lacks_and_long_durations_are_written_truly(standin, cell, written):
    result = scripted(standin, [sql(f"SELECT {cell} AS v FROM data")], [submit("{{q1.v}}")])
    assert repr(result).startswith(written)


@pytest.mark.parametrize(
    "last", ["'infinity'::DATE", "'-infinity'::TIMESTAMP", "'9999-12-31 23:59:59+00'::TIMESTAMPTZ"]
)
def test_a_column_with_an_endless_date_is_analysed_and_given_back_as_it_was(standin, last):
    connection = duckdb.connect()
    connection.sql("SET TimeZone = 'Europe/Berlin'")
    rows = connection.sql(
        f"SELECT if(i % 9 = 0, {last}, DATE '2025-01-01' + i::INT) AS until, i % 7 AS n FROM range(99) t(i)"
    )
    data = rlm.read(rows)
    result = rlm.analyze(data, "Why?")
    assert (result.level, result.partitions["rows"].sum()) == ("full", 99)
    assert "<table" in result.to_html() + data._repr_html_()
    assert data.to_polars()["until"].to_physical().equals(rows.pl()["until"].to_physical())


@pytest.mark.parametrize(
    ("rows", "basis"),
    [
        ("WHERE _row IN (/* these */ 1, 5)", "labelled"),
        ("WHERE _row = 1 OR _row = 5", "labelled"),
        ("WHERE _row = ANY([1, 5])", "labelled"),
        ("JOIN (VALUES (1), (5)) v(i) ON _row = i", "labelled"),
        ("WHERE _row BETWEEN 1 AND 5 AND amount IN (1, 5)", "exact"),
    ],
)
def test_rows_that_a_model_picked_by_number_are_its_labels(standin, rows, basis):
    assert (
        scripted(standin, [sql(f"SELECT count(*) FROM data_numbered {rows}")]).evidence["q1"].basis == basis
    )
