"""The same steps on new data."""

import random

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, orders, scripted, sql, supervisor_says
from tests.standin import tool
from tests.standin.player import submit
from tests.standin.rows import rows_of

BY_REGION = sql("SELECT count(*) AS n, region FROM data GROUP BY ALL ORDER BY n DESC")
MOODS = {"parcel was late": "late", "all fine": "fine", "very late again": "late"}


def figures(result, evidence):
    rows = result.changes.filter(evidence=evidence).select("row", "column", "before", "after")
    return {(row, column): (before, after) for row, column, before, after in rows.iter_rows()}


def reloaded(result, tmp_path):
    result.save(tmp_path / "result.rlm")
    rlm.clear_cache()
    return rlm.load(tmp_path / "result.rlm")


@pytest.mark.parametrize("is_saved", [False, True])
def test_figures_are_matched_by_group_and_no_sentence_is_repeated(standin, tmp_path, is_saved):
    answer = submit("The south leads by far, with {{q1.n}} orders.", "q1", value="q1")
    old = scripted(standin, [BY_REGION], [answer], data=orders(days=2))
    old = reloaded(old, tmp_path) if is_saved else old
    standin.requests.clear()
    new = old.rerun(
        orders(days=3).with_columns(pl.col("region").replace({"north": "east", "south": "north"}))
    )
    assert figures(new, "q1") == {
        ("region = south", "n"): (80, None),
        ("region = north", "n"): (40, 120),
        ("region = east", "n"): (None, 60),
    }
    assert "for “region = north”, n was 40 and is now 120" in new.answer
    assert "leads by far" not in new.to_html() + new.to_markdown()
    assert (new.level, new.value.rows(), len(standin.requests)) == (
        "rerun",
        [(120, "north"), (60, "east")],
        0,
    )


@pytest.mark.parametrize(
    ("query", "value", "repeated"),
    [
        ("SELECT count(*) AS n FROM data", '{"orders": "{{q1.n}}"}', {"orders": 180}),
        ("SELECT region, count(*) AS n FROM data GROUP BY 1 ORDER BY 2", "q1[1].n", None),
        (
            "SELECT region, count(*) AS n FROM data GROUP BY 1 ORDER BY 2 LIMIT 1",
            '{"north": "{{q1.n}}"}',
            None,
        ),
        ("SELECT count(*) AS n FROM data", '{"n": "{{q1.n}}", "verdict": "many", "is_up": true}', None),
    ],
)
def test_the_value_is_repeated_only_where_it_does_not_rest_on_the_old_result(standin, query, value, repeated):
    old = scripted(standin, [sql(query)], [submit("Done.", "q1", value=value)], data=orders(days=2))
    new = old.rerun(orders(days=3))
    assert old.value is not None
    assert new.value == repeated
    assert any("The value is None" in note for note in new.notes) == (repeated is None)


def test_only_texts_that_were_not_seen_before_are_labelled(standin, tmp_path):
    standin.labels = MOODS
    old = reloaded(scripted(standin, [label(labels=())], data=orders(days=2)), tmp_path)
    standin.requests.clear()
    assert figures(old.rerun(orders(days=4)), "q1")["mood = late", "count"] == (30, 60)
    assert not standin.requests
    more = orders(days=2).with_columns(pl.col("note").replace("all fine", "very late again"))
    new = old.rerun(more)
    assert [text for request in standin.requests for _, text in rows_of(request)] == ["very late again"]
    assert figures(new, "q1")["mood = late", "count"] == (30, 120)
    assert (new.labelled["mood"].unique().to_list(), new.usage["calls"].sum()) == (["late"], 1)


def test_the_labels_and_queries_of_a_slice_are_repeated(standin):
    standin.labels = MOODS
    slices = [{"question": "Why?", "where": "region = 'north'"}]
    turns = [
        [tool("delegate", slices=slices)],
        [label()],
        [submit("Counted.", "q1")],
        [submit("Done.", "d1q1")],
    ]
    standin.script = supervisor_says(*turns)
    new = rlm.analyze(orders(days=2), "Why?").rerun(orders(days=4))
    assert figures(new, "d1q1")["mood = late", "count"] == (10, 20)


def test_a_join_in_a_slice_is_tested_again_for_repeated_rows(standin):
    def tables(*regions):
        return {"orders": orders(days=1), "areas": pl.DataFrame({"region": regions})}

    joined = sql("SELECT sum(amount) * 1.19 AS total FROM orders JOIN areas USING (region)")
    slices = [{"question": "Why?", "where": "amount > 5"}]
    turns = [[tool("delegate", slices=slices)], [joined], [submit("Sum.", "q1")], [submit("Done.", "d1q1")]]
    standin.script = supervisor_says(*turns)
    old = rlm.analyze(tables("north", "south"), "Why?")
    (about_the_constant,) = old.evidence["d1q1"].caveats
    doubled = old.rerun(tables("north", "north", "south"))
    assert "The join repeats rows" in doubled.answer
    assert doubled.rerun(tables("north")).evidence["d1q1"].caveats == (about_the_constant,)


def test_what_analysts_read_is_not_repeated_but_their_filters_are_counted(standin):
    new = rlm.analyze(orders(days=2), "Why?").rerun(orders(days=4))
    (counted,) = (one for one in new.evidence.values() if one.id.startswith("a"))
    rows = new.changes.filter(evidence=counted.id, column="rows")
    assert (rows["after"] == 2 * rows["before"]).to_list() == [True] * counted.frame.height


@pytest.mark.parametrize(
    "change", [lambda rows: rows.drop("region"), lambda rows: rows.rename({"region": "area"})]
)
def test_a_missing_column_is_named(standin, change):
    old = scripted(standin, [BY_REGION], data=orders(days=1))
    with pytest.raises(rlm.UsageError, match="has no column 'region'"):
        old.rerun(change(orders(days=1)))


def test_a_missing_table_is_named():
    old = rlm.analyze({"orders": orders(days=1), "other": orders(days=1)}, "Why?", offline=True)
    with pytest.raises(rlm.UsageError, match="has no table 'orders'"):
        old.rerun(orders(days=1))


def log_of(counts, users):
    """The kinds of message appear in the order given, and so get their ids."""
    chance = random.Random(0)
    said = [
        kind.format(user=chance.choice(users), n=n + 10)
        for kind, count in counts.items()
        for n in range(count)
    ]
    return "".join(f"2025-03-01 10:{i // 60:02}:{i % 60:02} INFO {words}\n" for i, words in enumerate(said))


def test_templates_keep_their_meaning_in_another_log(standin, saved):
    slow, denied, full = (
        "query took {n} ms to finish",
        "access for {user} was denied by rule {n}",
        "disk {n} is full",
    )
    users = "ann bob carl dora emil finn gus hana ivo jana kurt lena".split()
    first = saved(log_of({slow: 50, denied: 30, full: 20}, ["ann"]), "first.log")
    ids = dict(
        rlm.read(first).sql("SELECT DISTINCT split_part(template, ' ', 1), template_id FROM data").rows()
    )
    uses = [
        sql("SELECT template_id, count(*) AS n FROM data GROUP BY 1"),
        sql(f"SELECT max(p1) AS longest FROM template_{ids['query']};"),
    ]
    old = scripted(standin, uses, data=first)
    second = saved(log_of({denied: 240, slow: 70}, users), "second.log")
    denials = second.read_text().count("for ann was")
    for new in (old.rerun(second), old.rerun(first).rerun(second)):
        found = figures(new, "q1")
        assert found[f"template_id = {ids['query']}", "n"] == (50, 70)
        assert found[f"template_id = {ids['access']}", "n"] == (30, denials)
        assert found[f"template_id = {ids['disk']}", "n"] == (20, None)
        assert figures(new, "q2") == {("", "longest"): (59, 79)}


@pytest.mark.parametrize("name", ["app.log", "metrics.csv", "tickets.csv"])
def test_on_the_same_data_nothing_changes(samples, name):
    data = rlm.read(samples / name)
    changes = rlm.analyze(data, "What stands out?", offline=True).rerun(data).changes
    assert changes.height > 50
    assert changes.filter(pl.col("before_text") != pl.col("after_text")).rows() == []


def test_options_and_filters_carry_over_to_a_file(saved):
    old = rlm.read(saved("a|b\n1|x\n2|y\n", "old.csv"), separator="|").where("b = 'x'")
    new = rlm.analyze(old, "Why?", offline=True).rerun(saved("a|b\n1|x\n2|x\n3|y\n", "new.csv"))
    assert figures(new, "s1")["", "rows"] == (1, 2)


def test_a_column_that_turned_into_text_is_not_compared_as_text(standin):
    old = scripted(standin, [sql("SELECT max(amount) AS most FROM data")], data=orders(days=1))
    with pytest.raises(rlm.UsageError, match="'amount' held numbers, and now holds text"):
        old.rerun(orders(days=1).cast({"amount": pl.String}))
    assert (
        old.rerun(orders(days=1).cast({"amount": pl.Int32})).changes.filter(evidence="q1")["change"].item()
        == 0
    )


def test_a_column_that_the_answer_did_not_use_may_be_missing(standin):
    old = scripted(standin, [BY_REGION], [submit("Done.", "q1")], data=orders(days=1))
    assert figures(old.rerun(orders(days=2).drop("note")), "q1")["region = north", "n"] == (20, 40)


def test_the_order_of_a_dict_does_not_matter():
    tables = {"few": orders(days=1), "many": orders(days=2)}
    old, swapped = rlm.analyze(tables, "Why?", offline=True), dict(reversed(tables.items()))
    assert old.rerun(swapped).changes["change"].abs().max() == 0
    with pytest.raises(rlm.UsageError, match="read 'few' first"):
        old.rerun(rlm.read(swapped))


def test_a_filter_by_template_id_is_not_applied_to_another_log(saved):
    log = saved(log_of({"disk {n} is full": 20}, ["ann"]), "app.log")
    with pytest.raises(rlm.UsageError, match="each log numbers its own"):
        rlm.analyze(rlm.read(log).where("template_id = 1"), "Why?", offline=True).rerun(log)


def test_hundreds_of_templates_keep_their_meaning(standin, saved):
    chance = random.Random(0)
    words = ["".join(chance.choices("ghijklmnopqrstuvwxyz", k=7)) for _ in range(720)]
    counts = {" ".join(words[at : at + 3]): 1 + at % 7 for at in range(0, len(words), 3)}
    query = sql("SELECT template_id, count(*) AS n FROM data GROUP BY 1")
    old = scripted(standin, [query], data=saved(log_of(counts, ["ann"]), "first.log"))
    new = old.rerun(saved(log_of(dict(reversed(counts.items())), ["ann"]), "second.log"))
    assert new.changes.filter(evidence="q1")["change"].to_list() == [0] * len(counts)
