"""Analysts read every text, and their themes are counted and tested like any other column."""

import random
from datetime import datetime, timedelta

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import partition_of, scripted, sent
from tests.standin import Fault, Reply, text, tool
from tests.standin.player import is_supervisor, records, report, said, submit
from tests.standin.rows import rows_of

WORDS = "the my parcel card app was is late broken fine again today box driver screen call price slow".split()
OPEN = "What stands out?"


def tickets(standin, rows=1_800, seed=0, is_planted=True):
    """No word gives a theme away. `damp` starts in May in the north, `restart` spreads, `outage` is brief."""
    draw, made = random.Random(seed), []
    for i in range(rows):
        day, region = i * 180 // rows, draw.choice(["north", "south", "east", "west"])
        themes = [draw.choice(["billing", "delivery", "login"])]
        if is_planted:
            themes += ["damp"] * (day >= 120 and region == "north" and draw.random() < 0.25)
            themes += ["restart"] * (draw.random() < day / 900)
            themes += ["outage"] * (40 <= day < 44 and draw.random() < 0.6)
        note = " ".join(draw.choices(WORDS, k=14))
        standin.labels[note] = ";".join(themes)
        made.append((datetime(2025, 1, 1) + timedelta(days=day, minutes=i % 600), region, note))
    return pl.DataFrame(made, schema=["opened", "region", "note"], orient="row")


def analysts_of(standin):
    return [r for r in standin.requests if not is_supervisor(r) and "<partition>" in said(r["messages"][0])]


def test_themes_are_counted_and_tested(standin, tmp_path):
    data = tickets(standin)
    result = rlm.analyze(data, OPEN, partition=rlm.by_time("1mo"))
    truth = data.with_columns(theme=pl.col("note").replace_strict(standin.labels).str.split(";"))
    counts = dict(truth["theme"].explode().value_counts().rows())
    themes = result.frequencies.filter(column="theme")
    assert (dict(themes.select("value", "count").rows()), set(themes["basis"])) == (counts, {"labelled"})
    assert result.labelled["theme"].list.sort().equals(truth["theme"].list.sort())
    damp = result.by_partition.filter(column="theme", value="damp")
    assert (damp["partition"].to_list(), damp["count"].sum()) == (["May 2025", "June 2025"], counts["damp"])
    assert set(result.trends.filter(column="theme")["group"]) == {"damp", "restart", "outage"}
    found = set(result.anomalies.filter(column="theme").select("kind", "group").rows())
    assert {("new", "damp"), ("concentrated", "damp"), ("burst", "outage")} <= found
    assert not {theme for _, theme in found} & {"billing", "delivery", "login"}
    assert f"“damp” is new: all {counts['damp']} of its rows" in result.answer
    assert "“damp” is concentrated where region is “north”" in result.answer
    assert "100% of the 1,800 distinct texts" in result.answer
    assert any("damp" in title for title in result.charts)
    new = next(e for e in result.evidence.values() if e.title == "When the theme “damp” comes")
    assert (new.basis, result.rows(new.id).height) == ("labelled", counts["damp"])
    stretch = truth.filter(pl.col("opened").is_between(*new.frame.select("start", "end").row(0)))
    assert new.frame["share_within"].item() == pytest.approx(counts["damp"] / stretch.height)
    # They start before the supervisor, which reads what they found in its first turn.
    assert not is_supervisor(standin.requests[0])
    assert "“damp” is new" in said(next(filter(is_supervisor, standin.requests))["messages"][0])
    result.save(tmp_path / "themes.rlm")
    assert rlm.load(tmp_path / "themes.rlm").answer == result.answer
    standin.requests.clear()
    assert rlm.analyze(data, OPEN, partition=rlm.by_time("1mo")).findings.equals(result.findings)
    again = result.rerun(data)
    assert again.evidence[new.id].frame.equals(new.frame)
    assert not standin.requests
    for later in (again, result.ask("How many are there?")):
        assert later.anomalies.filter(column="theme").equals(result.anomalies.filter(column="theme"))
        assert later.trends.equals(result.trends)


def test_themes_of_some_rows_are_not_said_of_all(standin):
    use = tool("ask_analysts", question="Why?", where="region = 'north'")
    result = scripted(
        standin, [use], [submit("Done.", "a1")], data=tickets(standin, 600), question="How many?"
    )
    assert "theme (where region = 'north')" in result.frequencies["column"]
    assert result.findings.filter(kind="theme").is_empty()
    assert "only in the rows that the analysts were sent to" in result.answer


def test_a_share_says_when_it_leaves_out_rows_with_no_text(standin):
    data = tickets(standin, 1_200).with_columns(note=pl.when(pl.int_range(pl.len()) % 2 == 0).then("note"))
    result = rlm.analyze(data, OPEN)
    commonest = result.frequencies.filter(pl.col("column") == "theme", pl.col("value").is_not_null())
    assert f"({commonest['share'][0]:.1%})".replace(".0%", "%") in result.answer
    assert "% of labelled rows" in result.answer


@pytest.mark.parametrize("seed", range(2))
def test_a_theme_that_one_analyst_alone_names_is_not_taken_for_a_change(standin, seed):
    def script(request):
        if request in analysts_of(standin) and partition_of(request) != "March 2025":
            return Reply([text(report())])
        return None

    standin.script = script
    result = rlm.analyze(tickets(standin, 900, seed, is_planted=False), OPEN, partition=rlm.by_time("1mo"))
    assert result.frequencies.filter(column="theme")["count"].sum() == 900
    assert result.trends.filter(column="theme").is_empty()
    tests = next(e.frame for e in result.evidence.values() if "stood_out" in e.frame.columns)
    assert tests.rows() == [("opened", 0, 3), ("region", 0, 3)]
    assert result.anomalies.filter(column="theme").is_empty()


def test_themes_in_different_words_get_one_name(standin):
    data = tickets(standin, 400, is_planted=False)

    def script(request):
        if themes := records(said(request["messages"][0]), "themes"):
            members = [theme["number"] for theme in themes if theme["name"] != "login"]
            return Reply([text({"themes": [{"name": "billing", "meaning": "Money.", "members": members}]})])
        return None

    standin.script = script
    assert set(rlm.analyze(data, OPEN).frequencies.filter(column="theme")["value"]) == {"billing", "login"}


@pytest.mark.parametrize(
    ("question", "has_text", "options", "are_sent"),
    [
        ("Why do customers write in?", True, {}, True),
        ("How many tickets are from the north?", True, {}, False),
        (OPEN, False, {}, False),
        (OPEN, True, {"max_calls": 3}, False),
        (OPEN, True, {"analysts": False}, False),
        ("How many are there?", False, {"analysts": True}, True),
        ("How many are there?", False, {"partition": rlm.by_column("region")}, True),
        (OPEN, True, {"partition": rlm.by_column("region"), "analysts": False}, False),
    ],
)
def test_code_decides_whether_analysts_go_and_the_plan_agrees(standin, question, has_text, options, are_sent):
    data = tickets(standin, 120).drop([] if has_text else "note")
    scripted(standin, [submit("Done.")], data=data, question=question, **options)
    planned = rlm.plan(data, question, **options).steps.filter(step="analysts")["calls"].item()
    assert (bool(planned), planned) == (are_sent, len(analysts_of(standin)))
    tools = [tool["name"] for tool in next(filter(is_supervisor, standin.requests))["tools"]]
    assert ("ask_analysts" in tools) == (options.get("analysts") is not False)


def test_open_questions_are_told_from_closed_ones(standin):
    data = rlm.read(tickets(standin, 60))
    questions = {
        "What are people telling us that we might have missed?": True,
        "Read these and tell me what matters.": True,
        "How many are there, and why did they rise?": True,
        "Is there something we overlooked?": True,
        "Which complaints are new in the north?": True,
        "Is a workaround spreading?": True,
        "List the main pain points.": True,
        "Are there any duplicates?": False,
        "Which region has the most tickets?": False,
        "What regions are there?": False,
        "What was the busiest day?": False,
        "How many complain about delivery?": False,
        "Calculate summary statistics.": False,
        "List the tickets from the north.": False,
    }
    calls = {q: rlm.plan(data, q).steps.filter(step="analysts")["calls"].item() for q in questions}
    assert {question: bool(count) for question, count in calls.items()} == questions


def test_sql_takes_the_same_choice(standin):
    connection = duckdb.connect()
    rlm.register(connection)
    connection.register("tickets", tickets(standin, 120))
    connection.sql(f"FROM rlm_analyze('tickets', '{OPEN}', analysts := false)").fetchall()
    assert not analysts_of(standin)
    connection.sql("FROM rlm_analyze('tickets', 'How many are there?', analysts := true)").fetchall()
    assert analysts_of(standin)
    standin.requests.clear()
    connection.sql("FROM rlm_analyze('tickets', 'How many?', partition := 'column:region')").fetchall()
    assert len(analysts_of(standin)) == 4


def test_a_large_partition_is_split_and_every_text_is_read(standin):
    data = tickets(standin, 3_000, is_planted=False)
    standin.labels = {}
    rlm.analyze(data, OPEN, partition=rlm.by_rows(3_000))
    sizes = [len(said(request["messages"][0])) for request in analysts_of(standin)]
    assert len(sizes) > 2
    assert max(sizes) < 80_000
    everything = sent(standin)
    assert all(note in everything for note in data["note"][::37])


def test_a_long_text_is_read_whole_or_is_said_to_be_cut(standin):
    notes = [
        f"note {i} " + "is late " * (200 if i else 900) + f"middle{i} " + "again " * 99 for i in range(25)
    ]
    result = rlm.analyze(pl.DataFrame({"note": notes}), OPEN, partition=rlm.by_rows(5))
    assert all(f"middle{i} " in str(analysts_of(standin)) for i in range(1, 25))
    assert "25 distinct texts in note" in result.answer
    assert "very long: 1 text." in result.answer


@pytest.mark.system
def test_past_a_quarter_of_the_budget_unusual_texts_come_first_and_themes_are_estimated(standin):
    data = tickets(standin, 30_000).with_row_index()
    odd = "a wombat chewed through the fibre cable"
    data = data.with_columns(note=pl.when(index=17_000).then(pl.lit(odd)).otherwise("note")).drop("index")
    result = rlm.analyze(data, OPEN, budget=0.25)
    assert any(odd in said(request["messages"][0]) for request in analysts_of(standin))
    assert 0 < sum(call.dollars for call in result.trace if call.purpose.startswith("report")) <= 0.25 / 4
    assert "100% of the 30,000" not in result.answer
    assert "of the 30,000 distinct texts" in result.answer
    assert set(result.frequencies.filter(column="theme")["basis"]) == {"estimated"}
    assert (result.level, standin.bill < 0.25) == ("full", True)


def test_where_themes_cannot_be_counted_the_answer_says_so(standin):
    standin.script = lambda request: Fault(400, "No.") if rows_of(request) else None
    result = rlm.analyze(tickets(standin, 200), OPEN)
    assert (result.level, result.frequencies.filter(column="theme").height) == ("partial", 0)
    assert "themes were not counted" in result.answer


@pytest.mark.system
def test_every_template_of_a_log_is_read_whatever_its_length(standin, tmp_path):
    def bytes_read(count):
        start, draw = datetime(2025, 3, 1), random.Random(0)
        lines = [f"{draw.choice(WORDS)} worker handled job {i} in {i % 90} ms" for i in range(count)]
        lines[count // 3] = "Pool size set to 2 by the operator"
        stamped = (f"{start + timedelta(days=i / count):%F %T} INFO {line}\n" for i, line in enumerate(lines))
        (tmp_path / "app.log").write_text("".join(stamped))
        standin.requests.clear()
        result = rlm.analyze(tmp_path / "app.log", "Why was it slow?")
        assert "Pool size set to 2" in str(analysts_of(standin))
        assert "100% of the rows that have text" in result.answer
        return len(str(analysts_of(standin)))

    assert bytes_read(40_000) < 1.25 * bytes_read(4_000)
