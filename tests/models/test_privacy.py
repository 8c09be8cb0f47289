"""What must not leave, checked on the bytes that the stand-in receives and on all that is kept."""

import base64
import json
import random
import re
import sqlite3
import zipfile

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, orders, scripted, sent, sql, tool_errors
from tests.planted_secrets import planted
from tests.standin import tool
from tests.standin.player import submit

READ_EVERYTHING = [
    sql("FROM data"),
    sql("SELECT data::VARCHAR || '' AS whole FROM data"),
    tool("peek", first_row=1, rows=50),
    tool("search", query="mail", mode="literal"),
    tool("ask_analysts", question="Why?", partitions=[]),
    tool("delegate", slices=[{"question": "Why?", "where": "_row > 1"}]),
]


def kept(result, folder):
    """The trace, the report with its charts, and the cache with its stored frames."""
    page = result.to_html()
    charts = [base64.b64decode(found).decode() for found in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    with sqlite3.connect(next(folder.glob(".cache/*.sqlite"))) as cache:
        values = [json.loads(value) for (value,) in cache.execute("SELECT value FROM answers")]
    frames = [
        pl.read_ipc(base64.b64decode(value[0])).to_dicts() for value in values if isinstance(value, list)
    ]
    return str([result.trace, page, charts, result.to_markdown(), values, frames])


def test_an_excluded_column_is_nowhere(standin, saved, tmp_path):
    rows = orders().with_columns(contact=pl.format("user{}@mail.example", pl.int_range(pl.len()) % 3))
    file = saved(
        rows.write_csv() + "2025-03-11T00:00:00,north,user8@mail.example,late, again,user9@mail.example\n"
    )
    asking = [sql("SELECT contact FROM data"), label(text="contact")]
    result = scripted(standin, READ_EVERYTHING + asking, data=file, exclude="Contact")
    assert rlm.read(file).rejects.height == 1
    assert "@mail" not in sent(standin) + kept(result, tmp_path) + str(
        [e.frame.rows() for e in result.evidence.values()]
    )
    assert "contact" not in str(standin.requests[0])
    assert len(tool_errors(standin)) == 2
    assert "Excluded from the analysis: contact." in result.notes
    assert result.labelled["contact"].head(600).equals(rows["contact"])


@pytest.mark.parametrize("exclude", [["user"], ["user", "message"]])
def test_a_log_does_not_repeat_an_excluded_field(standin, saved, tmp_path, exclude):
    records = (
        {
            "time": f"2025-03-01T10:{i // 60:02}:{i % 60:02}",
            "level": "error",
            "user": "zanzibar",
            "msg": f"{'Zanzibar' if i % 9 else 'zanzibar'} failed {i}",
        }
        for i in range(200)
    )
    file = saved("\n".join(map(json.dumps, records)) + '\n{"user": "zanzibar', "app.jsonl")
    result = scripted(standin, [*READ_EVERYTHING, sql("FROM template_1")], data=file, exclude=exclude)
    assert "anzibar" not in sent(standin) + kept(result, tmp_path)
    assert ("[excluded] failed" in sent(standin)) == ("message" not in exclude)


def test_exclusion_reaches_every_table_and_follow_ups(standin):
    data = {
        "orders": orders().with_columns(owner=pl.lit("zanzibar")),
        "more": pl.DataFrame({"owner": ["zanzibar"], "n": 1}),
    }
    result = scripted(
        standin,
        [sql("FROM orders"), sql("FROM data_numbered"), sql("FROM more")],
        data=data,
        exclude=["owner"],
    )
    result.ask("And now?")
    assert not tool_errors(standin)
    assert "zanzibar" not in sent(standin)


def test_a_misspelt_exclusion_stops_everything(standin):
    with pytest.raises(rlm.UsageError, match="exclude names 'regoin'"):
        rlm.analyze(orders(), "Why?", exclude=["regoin"])
    assert not standin.requests


def test_a_column_of_passwords_cannot_be_had_under_another_name(standin):
    result = scripted(
        standin,
        [sql("SELECT password AS word FROM data")],
        data=orders().with_columns(password=pl.lit("letmein")),
    )
    assert "letmein" not in sent(standin)
    assert any("credentials" in note and "password" in note for note in result.notes)


def test_secrets_are_masked_in_requests_the_trace_the_cache_and_the_report(standin, tmp_path):
    text = (
        f"key sk-ant-{'a1' * 20} Authorization: Bearer Qw3rtyUiop12345 postgres://app:hunter2pw@db.example/a "
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\nMIIEowIBAAKCAQEB\n-----END RSA PRIVATE KEY-----"
    )
    data = orders().with_columns(note=pl.col("note").replace("all fine", text))
    counts = sql("SELECT note, count(*) AS n FROM data GROUP BY 1 ORDER BY 2 DESC")
    drawing = tool(
        "chart", evidence="q1", kind="bars", title="Notes", x="note", y="n", group="", unit="plain"
    )
    turns = [counts, drawing, label(), *READ_EVERYTHING[:5]], [submit("Mostly {{q1.note}}.")]
    result = scripted(standin, *turns, data=data, question=f"What about {text}?")
    assert "[secret]" in repr(result).splitlines()[0]
    assert not re.search("a1a1a1|Qw3rty|hunter|MIIEow", sent(standin) + kept(result, tmp_path))


def test_a_secret_stays_masked_where_only_a_part_of_its_text_is_shown(standin, saved):
    body = ["MIIEow" + "Ab3/" * 14 + f"x{i}" for i in range(3)]
    lines = [
        "-----BEGIN PRIVATE KEY-----",
        *body,
        "-----END PRIVATE KEY-----",
        "It sent Bearer Qw3rtyUiop12345",
    ]
    uses = [sql("FROM data"), tool("peek", first_row=1, rows=9, from_char=17), *READ_EVERYTHING[2:5]]
    scripted(standin, uses, data=saved("\n".join(lines), "notes.md"))
    assert not re.search("Ab3/|rtyUiop", sent(standin))


@pytest.mark.parametrize(
    "line",
    [
        "login password=Zq9secret{i} done",
        "sent Bearer Zq9secretValue{i} on",
        "dial postgres://app:Zqsecret@db failed",
        'DB_PASSWORD = "Zq secret"',
        "api_key: 'Zqsecret'",
        '{{"token": "Zqsecretvalue"}}',
        "GITHUB_TOKEN=Zq9secret{i}",
    ],
)
@pytest.mark.system
def test_a_secret_in_a_log_is_in_no_template_or_parameter(standin, saved, tmp_path, line):
    file = saved(
        "".join(f"2025-03-01 10:00:{i:02} INFO step {i} {line.format(i=i)}\n" for i in range(40)), "a.log"
    )
    result = scripted(standin, [sql("FROM template_1"), sql("FROM data")], data=file)
    assert result.evidence["q1"].frame["p1"].to_list() == list(range(40))
    assert not re.search("Zq.?secret", sent(standin) + kept(result, tmp_path))


def test_credentials_are_known_however_their_column_is_spelt(standin):
    columns = dict.fromkeys(["userPassword", "clientSecret", "user.dbPassword", "API Key"], pl.lit("letmein"))
    scripted(standin, [sql("FROM data")], data=orders(days=1).with_columns(**columns))
    assert "letmein" not in sent(standin)


# Each takes a secret out of the text that gave it away, and has its inverse for the test to read it back.
_DISGUISES = {
    "reverse({})": lambda text: text[::-1],
    "hex({})": lambda text: bytes.fromhex(text).decode(),
    "to_base64(encode({}))": lambda text: base64.b64decode(text).decode(),
    "array_to_string(string_split({}, ''), '~')": lambda text: text[::2],
}


def generated_queries(chance, column, count):
    """Yield queries that disguise the texts twice over, each with the function that undoes that."""
    for _ in range(count):
        outer, inner = chance.choices(list(_DISGUISES), k=2)
        cell, source = outer.format(inner.format(column)), chance.choice(["data", "data_numbered"])
        yield (
            f"SELECT DISTINCT {cell} AS t FROM {source} WHERE t IS NOT NULL",
            lambda text, a=outer, b=inner: _DISGUISES[b](_DISGUISES[a](text)),
        )


def saved_bytes(result, folder):
    result.save(folder / "a.rlm")
    with zipfile.ZipFile(folder / "a.rlm") as archive:
        frames = [
            pl.read_parquet(archive.read(n)).rows() for n in archive.namelist() if n.endswith("parquet")
        ]
        return archive.read("result.json").decode() + str(frames) + result.to_sql()


@pytest.mark.parametrize(("kind", "column"), [("log", "message"), ("csv", "note"), ("md", "text")])
@pytest.mark.system
def test_no_query_gets_a_secret_out(standin, saved, tmp_path, kind, column):
    chance = random.Random(kind)
    texts, secrets = zip(*planted(chance), strict=True)
    content = {
        "log": "".join(
            f"2025-03-01 10:{i // 60:02}:{i % 60:02} ERROR app: {text}\n" for i, text in enumerate(texts)
        ),
        "csv": f"Export,{texts[0]},\n"
        + pl.DataFrame({"n": range(len(texts)), "note": texts, "x": 1.5}).write_csv(),
        "md": "\n".join([f"# {texts[0]}", *texts]),
    }
    file, queries = saved(content[kind], f"a.{kind}"), dict(generated_queries(chance, column, 3))
    words = f"SELECT unnest(regexp_split_to_array({column}, '\\W+')) AS word, count(*) FROM data GROUP BY ALL"
    uses = [
        *map(sql, [*queries, words, f"SELECT {column}::INTEGER FROM data"]),
        label(text=f"reverse({column})"),
    ]
    result = scripted(standin, uses + READ_EVERYTHING[:5], data=file, question=f"Why was {texts[-2]}?")
    undone = [
        undo(text)
        for query, undo in queries.items()
        for one in result.evidence.values()
        if one.query == query
        for text in one.frame["t"]
    ]
    assert sum("[secret]" in text for text in undone) >= len(queries) * len(secrets)
    everything = sent(standin) + kept(result, tmp_path) + saved_bytes(result, tmp_path) + str(undone)
    assert [one for one in secrets if one[:12] in everything or one[-12:][::-1] in everything] == []
    own = str(result.labelled.rows())
    assert all(secret in own for secret in secrets)
    assert rlm.load(tmp_path / "a.rlm", file).notes == result.notes


def test_the_rows_of_evidence_are_chosen_as_masked_and_shown_as_they_are(standin):
    rows = pl.DataFrame(
        {"pin": [4711, 4712, 4713], "note": ["pwd=Zq1a", "pwd=Zq2b 4712", "fine"], "mail": "a@x.example"}
    )
    data = rlm.read(rows).where("pin > 4711")
    result = scripted(standin, [sql("FROM data WHERE note LIKE '%[secret]%'")], data=data, exclude="mail")
    assert result.evidence["q1"].frame.rows() == [("pwd=[secret]#2 [excluded]",)]
    assert result.rows("q1").equals(rows[1].drop("mail"))


@pytest.mark.parametrize("least", [0, 80])
def test_a_filter_on_an_excluded_column_keeps_its_constant_to_itself(standin, tmp_path, least):
    rows = orders().with_columns(owner=pl.when(region="south").then(pl.lit("zanzibar")))
    data = rlm.read(rows).where("owner = $$zanzibar$$").where(f"amount > {least}")
    data = data.where(f"'zanzibar' = left(concat({'NULL, ' * 40}owner), 8)")
    result = scripted(standin, [sql("SELECT count(*), sum(amount) FROM data")], data=data, exclude="owner")
    assert "by a column that is excluded" in result.to_markdown()
    assert "zanzibar" not in sent(standin) + kept(result, tmp_path) + saved_bytes(result, tmp_path)
    with duckdb.connect() as plain:
        plain.register("data", rows)
        assert plain.execute(result.to_sql()).fetchall() == result.evidence["q1"].frame.rows()
    for given in (rows, data):
        assert rlm.load(tmp_path / "a.rlm", given).labelled.height == data.height


@pytest.mark.parametrize("condition", ["password <> 'Zq9hidden'", "note NOT LIKE 'api_key=Zq9hidden%'"])
def test_a_filter_that_holds_a_secret_is_saved_as_its_rows(standin, tmp_path, condition):
    rows = pl.DataFrame({"password": ["a1b", "Zq9hidden", "c2d"], "note": ["a", "api_key=Zq9hidden", "c"]})
    data = rlm.read(rows).where(condition)
    result = scripted(standin, READ_EVERYTHING[:1], data=data)
    assert "Zq9" not in sent(standin) + kept(result, tmp_path) + saved_bytes(result, tmp_path)
    for given in (rows, data):
        assert rlm.load(tmp_path / "a.rlm", given).labelled["note"].to_list() == ["a", "c"]
    with pytest.raises(rlm.UsageError, match="held a secret"):
        rlm.load(tmp_path / "a.rlm").rerun(rows)


def test_rejected_lines_are_masked_like_rows(standin, saved, tmp_path):
    file = saved('{"n": 1}\n' * 30 + '{"n": 2, "api_key": "Zq9hidden\n', "a.jsonl")
    result = scripted(standin, [sql("SELECT reverse(text) AS t FROM rejects")], data=file)
    assert result.evidence["q1"].frame.item()[::-1] == '{"n": 2, "api_key": "[secret]'
    assert "Zq9" not in sent(standin) + kept(result, tmp_path) + saved_bytes(result, tmp_path)
    assert "Zq9" in rlm.read(file).rejects["text"].item()


def test_work_on_rows_sends_no_secret(standin):
    texts, secrets = zip(*planted(random.Random(0)), strict=True)
    rows = pl.DataFrame({"text": texts, "password": "letmein"})
    rlm.classify(rows, ["a", "b"], examples={texts[-1]: "a"})
    rlm.sql(duckdb.connect(), f"SELECT rlm_summarize(t, 'What?') FROM unnest({list(texts[-2:])}) AS u(t)")
    assert [secret for secret in (*secrets, "letmein") if secret in sent(standin)] == []
