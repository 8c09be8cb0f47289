"""Groups are sampled at different rates, and nothing may count their samples as if they were the table."""

from dataclasses import replace

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, last_told, scripted, sql, supervisor_says
from tests.standin import tool
from tests.standin.player import submit
from tests.standin.rows import rows_of

ESTIMATE = {"using": "estimate", "margin": 0.07}


@pytest.fixture
def shops(standin):
    """Of 5,000 rows 9% are late: none in the large shop, and 90% in the two small ones."""
    notes = [f"note {i}" for i in range(5_000)]
    standin.labels = {note: "late" if i >= 4_500 and i % 10 else "fine" for i, note in enumerate(notes)}
    return pl.DataFrame({"note": notes, "shop": ["large"] * 4_500 + ["small", "tiny"] * 250})


def test_no_road_gives_the_share_in_the_sample(standin, shops, tmp_path):
    uses = [
        label(**ESTIMATE, by=["shop"]),
        sql("SELECT avg(share) AS mean, sum(low) AS least FROM estimated_mood WHERE mood = 'late'"),
        sql("SELECT sum(count) / sum(group_rows) AS part FROM estimated_mood WHERE mood = 'late'"),
    ]
    scripted(standin, uses, data=shops).save(tmp_path / "saved.rlm")
    result = rlm.load(tmp_path / "saved.rlm", shops)
    assert result.partitions["rows_read"].sum() == sum(len(rows_of(request)) for request in standin.requests)

    total = result.frequencies.filter(column="mood", value="late").row(0, named=True)
    assert total["low"] < 450 < total["high"] < 800
    assert total["count"] == result.evidence["q2"].frame.filter(mood="late")["count"].sum()
    assert (result.evidence["q4"].frame.item(), result.evidence["q4"].caveats) == (total["share"], ())
    assert [caveat[:10] for caveat in result.evidence["q3"].caveats] == ["An average", "The bounds"]

    rows = result.labelled
    assert (rows["mood"] == "late").mean() == pytest.approx(0.09, abs=0.02)
    assert rows["mood_weight"].sum() == pytest.approx(5_000)
    assert rows.filter(mood="late")["mood_weight"].sum() == pytest.approx(450, abs=100)

    standin.script = supervisor_says([submit("Done.")])
    result.ask("And over all shops?")
    assert "has_only_estimated_counts" in last_told(standin)
    assert "Estimated rows by mood" in last_told(standin)

    # Before format 3, a result held the groups' samples whole, and no weight.
    result._run = replace(result._run, labels=(replace(result._run.labels[0], weight=None),))
    with pytest.warns(UserWarning, match="Take those from .frequencies"):
        assert result.labelled.columns == ["note", "shop", "mood"]


def test_a_repeated_text_is_not_favoured(standin, shops):
    data = shops.with_columns(
        note=pl.when(pl.col("shop") == "large").then("note").otherwise(pl.lit("note 4501"))
    )
    rows = scripted(standin, [label(**ESTIMATE)], data=data).labelled
    assert (rows["mood"] == "late").mean() == pytest.approx(0.1, abs=0.06)


def test_slices_that_were_sampled_at_different_rates_share_no_column(standin, shops):
    turns = []
    for where, use in (("shop = 'tiny'", label()), ("shop = 'large'", label(**ESTIMATE))):
        turns += [[tool("delegate", slices=[{"question": "Why?", "where": where}])], [use], [submit("Done.")]]
    rows = scripted(standin, *turns, data=shops).labelled
    assert rows.columns[2:] == ["mood", "mood_2", "mood_2_weight"]
    assert (rows["mood"].count(), rows["mood_2_weight"].sum()) == (250, pytest.approx(4_500))


def test_the_total_is_a_frame_of_its_own_from_the_same_sample(standin, shops):
    data = rlm.read(pl.concat([shops, pl.DataFrame({"note": [None], "shop": ["closed"]})]))
    alone = rlm.estimate(data, "note", ["late", "fine"], by="shop", margin=0.07)
    standin.requests.clear()
    counts, totals = rlm.estimate(data, "note", ["late", "fine"], by="shop", margin=0.07, total=True)
    assert counts.equals(alone) and not standin.requests
    assert totals.columns == counts.columns[1:]
    late = totals.row(by_predicate=pl.col("value") == "late", named=True)
    assert late["count"] == counts.filter(value="late")["count"].sum() == round(late["share"] * 5_001)
    assert late["low"] < 450 < late["high"] < 800
    assert totals.filter(basis="exact").select("value", "count").rows() == [(None, 1)]
