"""Run with `pytest -m live`. These ask the hosted API with your own credentials, for under a dollar."""

import polars as pl
import pytest

import rlm_frames as rlm

pytestmark = pytest.mark.live


def answered(*arguments, **options):
    result = rlm.analyze(*arguments, cache=False, budget=0.5, **options)
    if result.level == "offline":
        pytest.skip("There are no credentials.")
    assert result.level == "full", result.notes
    return result


def test_a_closed_question(samples):
    result = answered(
        samples / "tickets.csv", "How many tickets came by each channel?", output=dict[str, int]
    )
    assert result.value == dict(pl.read_csv(samples / "tickets.csv")["channel"].value_counts().iter_rows())
    assert result.partitions["rows_read"].sum() == 0


def test_an_open_question_on_a_log(samples):
    result = answered(samples / "app.log", "Why did errors spike on 3 March?")
    assert any(
        word in result.answer.partition("\n")[0].lower() for word in ("pool", "database", "connection")
    )


def test_counting_by_meaning():
    texts = ["You took my money two times", "The app closes when I open it", "Why is the bill higher?"]
    result = answered(pl.DataFrame({"text": texts * 200}), "How many rows are about payment?", output=int)
    assert result.value == 400


def test_what_the_data_cannot_answer(samples):
    assert answered(samples / "metrics.csv", "How old is the manager?", output=int).value is None
