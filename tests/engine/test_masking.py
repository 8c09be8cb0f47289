"""Which texts hold a secret, and what an analysis sees of the rows that hold one."""

import json
import random
import uuid

import polars as pl
import pyarrow as pa
import pytest

import rlm_frames as rlm
from rlm_frames.engine import store
from rlm_frames.engine.masking import masked, masked_texts
from rlm_frames.engine.secret_forms import FORMS
from rlm_frames.engine.secret_spans import spans_in
from rlm_frames.reading import frames
from rlm_frames.reading.exclusion import without
from rlm_frames.reading.masks import cut_at, rejoined
from tests.planted_secrets import card_number, planted, random_text


def seen(data, *exclude):
    return without(rlm.read(data), exclude)[0]


def in_batches_of(rows, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_ROWS", rows)
    monkeypatch.setattr(store, "INSERT_ROWS", rows)


def varied_texts(chance, count):
    """Join leads, values and endings at random, as those decide whether polars may cut a secret out."""
    starts = [
        "",
        "",
        "GET /é?a=1&",
        "x ",
        "  ",
        "a;",
        "{",
        '{"',
        "curl -u ",
        "Cookie: ",
        "a\n  ",
        "--",
        "?a=1",
    ]
    names = [
        "api_key",
        "token",
        "pageToken",
        "password",
        "MAP_KEY",
        "pin",
        "has_secret",
        "cookie",
        "&sig",
        "id",
    ]
    signs = ["=", "=", ": ", ":", '="', '": "', "='", '\\":\\"', " Bearer ", " Authorization: Basic "]
    marks = ["", "", "", ".a", ".", "%2B", "==", "/b-c", "%26", "é", "(a)", "!"]
    ends = ["", " ", " b c", " b;", "&b=1", "&b", '"', '" 200', "'", '\\"}', ' b"', ";", "@db", "\n"]

    def field():
        value = chance.choice([random_text(chance, 24)] * 5 + ["1" * 18, "abcd" * 5, "0x" + "a1" * 8])
        return "".join(map(chance.choice, (starts, names, signs, [value], marks, ends)))

    return [" ".join(field() for _ in range(chance.choice([1, 1, 2]))) for _ in range(count)]


def test_polars_cuts_out_the_secrets_that_the_forms_find():
    texts = pl.Series(varied_texts(random.Random(0), 3_000))
    spans, others = spans_in(pl.DataFrame({"row": range(len(texts)), "text": texts}), FORMS)
    shown = dict(rejoined(cut_at(texts, spans).with_columns(mask=pl.lit("[secret]"))).rows())
    # Some forms take a stray quote along.
    assert [shown.get(i, t).replace("'", "") for i, t in enumerate(texts)] == [
        masked(t).replace("'", "") for t in texts
    ]
    assert len(texts) - others.height > 100


@pytest.mark.parametrize("name", ["^a.*$", "*", "^($"])
def test_a_column_or_a_field_may_be_named_like_a_pattern(name):
    text = "password=Zq9hidden"
    for cell in (text, {name: [{name: text}], "n": 1}):
        assert "Zq9" not in str(seen(pa.table({name: [cell]})).to_polars().rows())
    assert rlm.read(pa.table({name: pa.array([1.5], pa.float16()), "b": ["x"]})).to_polars().row(0) == (
        1.5,
        "x",
    )


@pytest.mark.parametrize("seed", range(2))
def test_every_form_is_masked_once_and_for_all_also_inside_json(seed):
    texts, secrets = zip(*planted(random.Random(seed)), strict=True)
    for written in (texts, [json.dumps({"body": f"saw {text} there"}) for text in texts]):
        shown = masked_texts(pl.Series(written))
        left = [
            text
            for text, secret in zip(shown, secrets, strict=True)
            if secret[:6] in text or secret[-6:] in text
        ]
        assert left == []
        assert list(map(masked, written)) == list(map(masked, shown)) == shown.to_list()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("GET /a?user=bo&password=p&ss;1&page=2 200", "GET /a?user=bo&password=[secret]&page=2 200"),
        ("Server=db;Pwd=letmein;Port=5", "Server=db;Pwd=[secret];Port=5"),
        ('{"password": "a \\" b", "n": 1}', '{"password": "[secret]", "n": 1}'),
        ("login(user=bo, password=letmein) failed", "login(user=bo, password=[secret]) failed"),
        ("db:\n  password: letmein\n  port: 5", "db:\n  password: [secret]\n  port: 5"),
        ("login user: bo, password: letmein, n: 3", "login user: bo, password: [secret], n: 3"),
        ("passphrase: tin can on wheels", "passphrase: [secret]"),
        ("DB_PASSWORD=tin can wheels\nA=1", "DB_PASSWORD=[secret]\nA=1"),
        ("PGPASSWORD=letmein psql -h db", "PGPASSWORD=[secret] psql -h db"),
        ("https://bo:letmein@example.com/a.git@v1", "https://bo:[secret]@example.com/a.git@v1"),
        (
            'form-data; name="password"\r\n\r\nletmein\r\n--',
            'form-data; name="password"\r\n\r\n[secret]\r\n--',
        ),
        ("amqp://bo:p@ss@mq:5672/a", "amqp://bo:[secret]@mq:5672/a"),
        ("Cookie: lang=en; sid=a1b2c3d4e5 took 3 ms", "Cookie: lang=en; sid=[secret] took 3 ms"),
        ("paid by 4111 1111 1111 1111 123.", "paid by [secret]."),
        ("lone \ud800 password=abc1", "lone \ud800 password=[secret]"),
    ],
)
def test_only_the_secret_is_taken(text, shown):
    assert masked(text) == shown


def test_ids_hashes_and_talk_of_passwords_are_no_secrets():
    chance = random.Random(0)
    texts = [
        f"request_id={uuid.UUID(int=chance.getrandbits(128))} commit {chance.getrandbits(160):040x}",
        f"sha256:{chance.getrandbits(256):064x} X-Request-Id: {random_text(chance, 32)}",
        f"trace_id={card_number(chance)} blk_-{card_number(chance)} took 0.{card_number(chance)} s",
        f"GET /items?pageToken={random_text(chance, 30)}&sort_key=name1234",
        "order 4111111111111112, 1111111111111117 and 1700000000000004",
        "Failed password for root from 10.0.0.1 port 22 ssh2",
        "Invalid password: must have 8 characters",
        "Invalid password: mismatch",
        "Bad access_token: has expired",
        "bo : TTY=pts/0 ; PWD=/home/bo ; USER=root",
        "max_tokens=4096 token=12345678 has_password=maybe password=**** api_key=${KEY} secret=null",
        "password = read_password()",
        "docker run -p 8080:80 --user 1000:1000 mysql --password --verbose",
        "ssh://git@example.com:22/a http://example.com:8080/@bo the bearer shareholders",
        f"tracking number {card_number(chance)}, orderNo={card_number(chance)}",
        f"CACHE_KEY={random_text(chance, 20)} fields ['password', 'first_name'] AUTH failed",
        '{"password": ["is too short"], "cookies": [{"name": "consent-v2", "domain": "a1.example.com"}]}',
        "passwd: password updated successfully",
        f"secretId=prod/orders client_secret_id={uuid.UUID(int=chance.getrandbits(128))}",
        "secret registry-credentials-v2 not found, token /var/run/secrets/v1/token",
        "task-sk-learn-pipeline-for-the-weekly-report",
    ]
    assert list(map(masked, texts)) == texts


def test_different_secrets_stay_different_across_tables_and_batches(monkeypatch):
    chance = random.Random(1)
    keys = [random_text(chance, 20) for _ in range(7)]
    calls = pl.DataFrame({side: [f"api_key={chance.choice(keys)}" for _ in range(60)] for side in "ab"})
    data = {"calls": calls, "owners": pl.DataFrame({"a": [f"api_key={key}" for key in keys], "n": range(7)})}
    query = "SELECT n, count(*), count(DISTINCT b) FROM calls JOIN owners USING (a) GROUP BY 1 ORDER BY 1"
    whole = seen(data)
    assert whole.sql(query).equals(rlm.read(data).sql(query))
    assert not whole.to_polars()["a"].str.contains_any(keys).any()
    in_batches_of(11, monkeypatch)
    assert seen(data).to_polars().equals(whole.to_polars())


def test_every_type_that_holds_text_is_masked_and_keeps_its_type():
    text = ["fine", "password=Zq9hidden", None]
    frame = pl.DataFrame(
        {
            "kind": pl.Series(text, dtype=pl.Enum(text[:2])),
            "bytes": [b"\xff", b"\xff password=Zq9hidden", None],
            "list": pl.Series([[one, "x"] for one in text], dtype=pl.List(pl.Categorical)),
            "array": pl.Series([[one] for one in text], dtype=pl.Array(pl.String, 1)),
            "user": [{"name": "bo", "login": {"password": one and "Zq9hidden", "tries": 3}} for one in text],
            "env": [[{"name": "DB_PASSWORD", "value": "Zq9hidden"}, {"name": "HOME", "value": "/a"}]] * 3,
        }
    )
    data = rlm.read(frame)
    visible = without(data, [])[0]
    rows = visible.sql("FROM data")
    assert "Zq9" not in str(rows.rows())
    assert rows.schema == data.sql("FROM data").schema
    assert rows["user"][0] == {"name": "bo", "login": {"password": "[secret]", "tries": 3}}
    assert rows["env"][0][1] == {"name": "HOME", "value": "/a"}
    assert data.to_polars().equals(frame)


@pytest.mark.parametrize("batch_rows", [2, 100])
def test_a_secret_on_the_lines_after_its_name_is_masked(monkeypatch, batch_rows):
    in_batches_of(batch_rows, monkeypatch)
    key = ["-----BEGIN EC PRIVATE KEY-----", *["Zq9" * 10] * 3, "Zq9=", "-----END EC PRIVATE KEY-----"]
    lines = [*key, "- name: DB_PASSWORD", "  value: Zq9a", "api_key: >-", "  Zq9b", "- name: A", "  value: b"]
    shown = seen(pl.DataFrame({"text": lines})).to_polars()["text"]
    assert shown.str.contains("[secret]", literal=True).to_list() == ["Zq9" in line for line in lines]
    assert not shown.str.contains("Zq9").any()


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["fine", "password=Zq9hidden"])])
def test_categories_inside_a_nested_column_are_read_as_their_text(kind):
    texts = ["fine", "password=Zq9hidden"]
    shapes = {
        "array": (pl.Array(kind, 2), texts),
        "list": (pl.List(kind), texts),
        "struct": (pl.Struct({"a": kind, "b": pl.Array(kind, 2)}), {"a": "fine", "b": texts}),
        "map": (pl.Map(pl.String, kind), {"a": texts[1]}),
        "deep": (pl.List(pl.Array(kind, 2)), [texts]),
    }
    frame = pl.DataFrame([pl.Series(name, [cell, None], dtype) for name, (dtype, cell) in shapes.items()])
    data = rlm.read(frame)
    assert data.sql("FROM data").rows() == data.to_polars().rows() == frame.rows()
    assert str(without(data, [])[0].sql("FROM data").rows()) == str(frame.rows()).replace(
        "Zq9hidden", "[secret]"
    )


def test_a_table_of_settings_has_the_values_of_its_credentials_masked():
    settings = pl.DataFrame({"setting": ["smtp.host", "smtp.password"], "value": ["mail", "letmein"]})
    assert seen(settings).to_polars()["value"].to_list() == ["mail", "[secret]"]


def test_templates_change_only_where_they_held_a_secret(saved):
    messages = ["user admin has jobs: 3", "login user=bo password=admin took 3", 'set secret="tin can" on 3']
    lines = (f"2025-03-01 10:00:{i:02} INFO {messages[i % 3]}{i}\n" for i in range(30))
    data = rlm.read(saved("".join(lines), "a.log"))
    visible = without(data, [])[0]
    assert visible.to_polars()["template_id"].equals(data.to_polars()["template_id"])
    assert visible.sql("SELECT DISTINCT template FROM data ORDER BY 1")["template"].to_list() == [
        "login user=bo password=<*> took <*>",
        'set secret="<*>" on <*>',
        "user admin has jobs: <*>",
    ]
    assert visible.sql("SELECT p1, p2 FROM template_2 LIMIT 1").row(0) == ("[secret]#2", 32)


def test_columns_of_credentials_are_known_by_name_and_values():
    chance = random.Random(2)
    generated = [random_text(chance, 24) for _ in range(30)]
    hidden = dict.fromkeys(["token", "Authorization", "cs(Cookie)", "x-api-key", "stripeAPIKey"], generated)
    hidden |= dict.fromkeys(["passphrase", "db_pass", "password2", "user.pwd"], ["letmein"] * 30)
    hidden |= {"pin": range(1_000, 1_030), "paid_with": [int(card_number(chance)) for _ in range(30)]}
    ids = [random_text(chance, 24) for _ in range(30)]
    kept = dict.fromkeys(["request_id", "session_id", "key", "signature", "next_page_token"], ids)
    kept |= {
        "word_token": ["the", "cat", "sat"] * 10,
        "is_secret": [True] * 30,
        "secret": ["yes", "no"] * 15,
        "pwd": ["/home/bo"] * 30,
        "input_tokens": range(1_000, 1_030),
        "serial": [chance.randrange(4 * 10**15, 5 * 10**15) for _ in range(30)],
        "order_id": [card_number(chance) for _ in range(30)],
    }
    assert seen(pl.DataFrame(hidden | kept)).to_polars().equals(pl.DataFrame(kept))


def test_an_excluded_value_is_hidden_wherever_its_row_repeats_it():
    frame = pl.DataFrame(
        {
            "name": ["Ann", 'Bo "B" Lind'],
            "phone": [5550100123, 5550100124],
            "mails": [["a@x.example", "b@x.example"], []],
            "note": ["Annual: ann ann, B@x.example ?to=a%40x.example", "Ann rang 5550100124"],
            "called": [5550100123, 7],
            "extra": [{"by": "Ann", "n": 1}, {"by": 'Mr Bo "B" Lind', "n": 2}],
        }
    )
    assert seen(frame, "name", "phone", "mails").to_polars().rows() == [
        ("Annual: [excluded] [excluded], [excluded] ?to=[excluded]", None, {"by": "[excluded]", "n": 1}),
        ("Ann rang [excluded]", 7, {"by": "Mr [excluded]", "n": 2}),
    ]
