"""Feed the readers and the SQL guard mangled input, and report whatever comes out that is not rlm.Error.

python -m tests.fuzzing SECONDS [SEED] [FOLDER OF MORE SAMPLES]
"""

import contextlib
import gzip
import io
import itertools
import json
import random
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

import polars as pl

import rlm_frames as rlm

MEMORY_CAP = 4 << 30
SAMPLES = Path(__file__).parent.parent / "sample_data"
PIECES = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\0",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"\xe9",
    b"{",
    b"[",
    b"]}",
    b"\\",
]
PIECES += [
    b"1e999",
    b"-",
    b"9" * 40,
    b"NaN",
    b"0000-00-00",
    b"9999-12-31 23:59:60",
    b"+99:99",
    b"\\ud800",
    b"%s",
    b"'",
]
PIECES += [b"Total", b"_row", b"*", b"^a$", b"\x1b[3", "\u2028٣２".encode(), b" " * 300, b"=", b"#", b"```"]
QUERIES = [
    (
        "SELECT level, count(*) AS n, median(line) FROM data WHERE message LIKE '%a%' GROUP BY ALL ORDER BY 2"
        " DESC LIMIT 3"
    ),
    (
        "WITH t AS (FROM data_numbered) SELECT x.* EXCLUDE (_row), lag(x.line) OVER () FROM t x JOIN t y"
        " USING (_row)"
    ),
    (
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 4) SELECT [n, 2], {a: n},"
        " MAP {1: n} FROM t"
    ),
    "SELECT pearson(line, end_line).p, unnest(t_test(line, level = 'INFO')) FROM data",
    "PIVOT data ON level IN ('INFO', 'WARN') USING count(*) GROUP BY source",
    (
        "SELECT timestamp - INTERVAL 1 DAY, 'infinity'::DATE, 1::HUGEINT << 100, NULL, '1'::BIT, TIME '1:02'"
        " FROM template_1"
    ),
    (
        "SELECT list_transform(range(3), lambda x: x + line), COLUMNS('l.*') FROM (VALUES (1, 2)) v(line,"
        " l2), unnest([1])"
    ),
    (
        "SELECT (SELECT max(line) FROM data), CASE WHEN EXISTS (FROM data) THEN 1 END FROM (DESCRIBE data)"
        " USING SAMPLE 2"
    ),
]
WORDS = (
    "( ) , * ; ' \" -- /* \0 \ud800 ? $1 #1 ::BLOB ::UUID ::VARIANT ::JSON ::TIMETZ ::INTERVAL ::BIGNUM"
    " ::UHUGEINT".split(" ")
)
WORDS += [
    "store.t0",
    "DELETE",
    "repeat('x', 9e9::BIGINT)",
    "range(9999999999)",
    "union_value(a := 1)",
    "row(1, NULL)",
    "[]",
]


def seeds(more=None):
    """Return small files of every kind, by name."""
    rows = pl.read_csv(SAMPLES / "tickets.csv", n_rows=30, try_parse_dates=True)
    rows.write_parquet(parquet := io.BytesIO())
    rows.write_excel(workbook := io.BytesIO())
    events = [
        {"time": f"2025-03-01T10:00:{i:02}Z", "level": "info", "msg": f"took {i}", "a": {"b": [i]}}
        for i in range(30)
    ]
    found = {
        "a.parquet": parquet.getvalue(),
        "a.xlsx": workbook.getvalue(),
        "a.json": json.dumps({"rows": events}).encode(),
        "a.jsonl": "\n".join(map(json.dumps, events)).encode(),
        "b.log": "\n".join(f'time={e["time"]} level=warn msg="{e["msg"]}"' for e in events).encode(),
        "a.csv.gz": gzip.compress(rows.write_csv(separator=";").encode()),
    }
    files = (
        [*SAMPLES.glob("*.*"), *(path for path in Path(more).rglob("*") if path.is_file())]
        if more
        else SAMPLES.glob("*.*")
    )
    return found | {path.name: path.read_bytes()[:5_000] for path in sorted(files)}


def mangled(chance, parts, pieces):
    parts = parts[:]
    for _ in range(chance.choice([1, 1, 2, 5, 20])):
        start = chance.randrange(min(len(parts), chance.choice([100, 10**6])) + 1)
        end = start + chance.choice([0, 0, 1, 1, 3, 40, 10**6])
        parts[start:end] = chance.choice(
            [chance.choice(pieces), chance.choice(pieces), parts[:0], parts[start:end] * 2]
        )
    return parts


def failures(seed, more=None):
    """Yield for each trial None, or the input and its traceback."""
    chance, files = random.Random(seed), seeds(more)
    with tempfile.TemporaryDirectory() as folder:
        (logged := Path(folder) / "base.log").write_bytes(files["app.log"])
        log = rlm.read(logged)
        for turn in itertools.count():
            name = chance.choice(sorted(files))
            given = bytes(mangled(chance, bytearray(files[name]), PIECES))
            if turn % 2:
                given = " ".join(
                    mangled(chance, chance.choice(QUERIES).split(" "), [[word] for word in WORDS])
                )
            try:
                with contextlib.suppress(rlm.Error):
                    if turn % 2:
                        log.sql(given)
                    else:
                        (file := Path(folder) / name).write_bytes(given)
                        (data := rlm.read(file)).to_polars()
                        if turn % 10 == 0:
                            rlm.analyze(data, "Why?", offline=True).to_html()
            except Exception, pl.exceptions.PanicException:
                yield name, given, traceback.format_exc(-4)
            else:
                yield None


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    rlm.configure(memory_limit="200MB", query_timeout=2, progress=False)
    seconds, seed, more = [*sys.argv[1:], None, None][:3]
    deadline, seen = time.monotonic() + float(seconds), set()
    trials = itertools.takewhile(lambda _: time.monotonic() < deadline, failures(int(seed or 0), more))
    count = 0
    for count, failure in enumerate(trials, 1):  # noqa: B007
        if failure and (last := failure[2].splitlines()[-1][:60]) not in seen:
            seen.add(last)
            print(failure[0], ascii(failure[1][:400]), failure[2], sep="\n", flush=True)
    print(f"{count:,} trials, {len(seen)} kinds of failure")
    sys.exit(bool(seen))
