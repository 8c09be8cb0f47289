"""Estimates from a sample, and the cascade."""

import random

import polars as pl
import pytest

import rlm_frames as rlm
from tests.conftest import KINDS
from tests.standin import Reply, text
from tests.standin.rows import answer_rows, rows_of


def rows_sent(standin):
    return sum(len(rows_of(request)) for request in standin.requests)


def test_two_points_take_at_most_2400_rows(standin, tickets):
    rows = tickets(200_000)
    found = rlm.estimate(rows, "text", KINDS, seed=1)
    assert 2_300 < rows_sent(standin) <= 2_400
    assert found["basis"].unique().to_list() == ["estimated"]
    assert (found["high"] - found["low"]).max() <= 0.04 * rows.height
    for kind, count in rows["kind"].value_counts().iter_rows():
        assert found.filter(value=kind)["count"].item() == pytest.approx(count, abs=0.03 * rows.height)


def test_a_small_group_and_blank_rows_are_counted_whole(tickets):
    rows = tickets(3_000).with_columns(
        shop=pl.when(pl.int_range(pl.len()) < 6).then(None).otherwise(pl.lit("big"))
    )
    rows = pl.concat([rows, pl.DataFrame({"text": [None], "kind": [None], "shop": ["big"]})])
    found = rlm.estimate(rows, "text", KINDS, by="shop", margin=0.1)
    small = found.filter(pl.col("shop").is_null())
    assert dict(small.select("value", "count").iter_rows()) == dict(
        rows["kind"][:6].value_counts().iter_rows()
    )
    assert (small["basis"][0], small["low"].equals(small["high"])) == ("labelled", True)
    assert found.filter(basis="exact").select("shop", "value", "count").rows() == [("big", None, 1)]


def test_few_distinct_values_are_all_labelled(tickets):
    rows = pl.concat([tickets(30)] * 500)
    found = rlm.estimate(rows, "text", KINDS)
    assert (
        found.select("value", "count")
        .sort("value")
        .equals(rows["kind"].alias("value").value_counts().sort("value").cast({"count": pl.Int64}))
    )
    assert found["basis"].unique().to_list() == ["labelled"]


def test_intervals_hold_for_a_rare_label_and_for_rows_that_fail(standin):
    rows = pl.DataFrame({"text": [f"row {i}" for i in range(4_000)]})
    standin.labels = {f"row {i}": "rare" if i < 8 else "hard" if i < 400 else "usual" for i in range(4_000)}

    def fails_on_half_the_hard_rows(request):
        numbers = {number: int(words[4:]) for number, words in rows_of(request)}
        answers = answer_rows(request, standin.labels)["answers"]
        return Reply([text({"answers": [a for a in answers if not 200 <= numbers[a["id"]] < 400]})])

    standin.script, truth, covered = fails_on_half_the_hard_rows, {"rare": 8, "hard": 392, "usual": 3_600}, []
    data = rlm.read(rows)
    for seed in range(15):
        with pytest.warns(rlm.FailedRowsWarning):
            found = rlm.estimate(data, "text", list(truth), margin=0.08, seed=seed)
        covered += [
            low <= truth[value] <= high
            for value, low, high in found.select("value", "low", "high").iter_rows()
        ]
    assert sum(covered) >= 0.93 * len(covered)


def remarks(standin, label_of):
    rng = random.Random(0)
    topics = {
        "billing": ["invoice", "refund", "card"],
        "bug": ["crash", "blank", "error"],
        "delivery": ["parcel", "late", "courier"],
    }
    kinds = rng.choices(KINDS, k=4_000)
    texts = [
        f"About my {rng.choice(topics[kind])} and the {rng.choice(topics[kind])}, case {i}"
        for i, kind in enumerate(kinds)
    ]
    standin.labels = {words: label_of(kind, rng) for words, kind in zip(texts, kinds, strict=True)}
    return pl.Series(texts), pl.Series(list(standin.labels.values()))


def test_the_cascade_reads_few_rows_where_labels_can_be_learnt(standin):
    texts, truth = remarks(standin, lambda kind, _: kind)
    found = rlm.classify(texts, KINDS, accuracy=0.95, details=True)
    assert (found["value"] == truth).mean() >= 0.95
    assert found.filter(by="claude").height == rows_sent(standin) < 1_000
    assert (rlm.matches(texts, "is a bug", accuracy=0.95) == (truth == "bug")).mean() >= 0.95


def test_the_cascade_keeps_its_promise_where_they_cannot(standin):
    texts, truth = remarks(standin, lambda kind, rng: kind if rng.random() < 0.7 else rng.choice(KINDS))
    assert (rlm.classify(texts, KINDS, accuracy=0.95) == truth).mean() >= 0.95
