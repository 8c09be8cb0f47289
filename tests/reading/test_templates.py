import random
import re
import string

import polars as pl
import pytest

import rlm_frames as rlm


def templates(*messages):
    return rlm.mine_templates(messages)["template"].unique(maintain_order=True).to_list()


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (["Read /a/b in 12 ms", "Read c\\d in 7 ms"], ["Read <*> in <*> ms"]),
        ([f"Session closed for {name}" for name in ("ann", "bo", "cy", "di")], ["Session closed for <*>"]),
        (["Login refused for user7", "Login refused for root"], ["Login refused for <*>"]),
        (["Deleting blocks 1, 2, 3 now", "Deleting blocks 9 now"], ["Deleting blocks <*> now"]),
        (["Stored 12 KB in memory", "Stored 3.5 MB in memory"], ["Stored <*> in memory"]),
        (["Seen at Mon Mar 25 17:05:09 2024", "Seen at Tue Apr  2 01:00:00 2024"], ["Seen at <*>"]),
        (["Failed 1\n\tat a", "Failed 2\n\tat b"], ["Failed <*>"]),
        (["Link 1 is up", "Link 2 is down"], ["Link <*> is up", "Link <*> is down"]),
        ([f"{verb} the main index" for verb in ("Opened", "Closed", "Lost", "Rebuilt")], None),
        (["", None, "日本語 12 件"], ["", None, "日本語 <*> 件"]),
    ],
)
def test_what_is_grouped_and_what_is_kept_apart(messages, expected):
    assert templates(*messages) == (expected or messages)


@pytest.mark.parametrize("count", [60, 30_000])
def test_two_names_in_a_message(count):
    rng = random.Random(count)
    forms = ["User {} shared the folder with {} today", "Queue {} was drained by {}"]
    messages = [
        forms[i % 3 == 0].format(*("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in "ab"))
        for i in range(count)
    ]
    found = rlm.mine_templates(messages)
    assert found.unique().sort("template_id").rows() == [
        (i, form.replace("{}", "<*>")) for i, form in enumerate(forms, 1)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_lone_message_has_exactly_its_values_masked(seed):
    rng = random.Random(seed)
    message = "".join(rng.choices("gké7/ =(,", [9, 9, 2, 1, 1, 4, 1, 1, 1], k=rng.randint(1, 300))).strip()
    assert templates(message) == [re.sub(r"[^ =(,]*[7/][^ =(,]*", "<*>", message)]


@pytest.mark.parametrize("seed", range(5))
def test_ids_do_not_depend_on_the_order_of_rows(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("ghijk", k=rng.randint(1, 6))) for _ in range(rng.choice([8, 3_000]))] + [
        "7"
    ]
    rows = pl.DataFrame(
        {"m": [" ".join(["job", "is", *rng.choices(words, k=rng.randint(1, 4))]) for _ in range(9_000)]}
    )
    first, second = (
        f.hstack(rlm.mine_templates(f["m"])).sort("m")
        for f in (rows, rows.sample(fraction=1, shuffle=True, seed=seed))
    )
    assert first.equals(second)


def test_parameters_are_typed_columns(saved):
    lines = [
        "Sent [orders,3] to 007 as 1.5 KB in 20ms, load 0.5, try 1.",
        "Sent [orders,12] to 010 as 2 MiB in 1.5s, load 2, try 2.",
        "Idle",
    ]
    data = rlm.read(saved("".join(f"2024-03-25 17:05:09 INFO {line}\n" for line in lines), "app.log"))
    assert data.sql(
        "SELECT * EXCLUDE (timestamp, level, source, line, message) FROM template_1"
    ).to_dicts() == [
        {"_row": 1, "p1": 3, "p2": "007", "p3_bytes": 1_500.0, "p4_ms": 20.0, "p5": 0.5, "p6": 1},
        {"_row": 2, "p1": 12, "p2": "010", "p3_bytes": 2_097_152.0, "p4_ms": 1_500.0, "p5": 2.0, "p6": 2},
    ]
    assert data.sql("SELECT message FROM Template_2").item() == "Idle"
    with pytest.raises(rlm.QueryError, match="no table template_3"):
        data.sql("FROM template_3")


def test_every_real_message_fits_its_template(real_data):
    for path in [*(real_data / "loghub").glob("*.log"), real_data / "logs/elastic/kafka_state_change.log"]:
        for message, template in (
            rlm.read(path).sql("SELECT DISTINCT message, template FROM data").iter_rows()
        ):
            pattern = ".*".join(map(re.escape, " ".join(template.split()).split("<*>")))
            assert (
                re.fullmatch(pattern, " ".join(message.partition("\n")[0].split()))
                if len(message) < 400
                else template
            )
