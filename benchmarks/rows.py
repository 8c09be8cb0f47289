"""Row operators, against the stand-in: `python -m benchmarks.rows [REAL_DATA]`."""

import contextlib
import http.client
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars as pl

import rlm_frames as rlm
from benchmarks.inputs import messages
from tests.standin import RateLimits, StandIn
from tests.standin.rows import plain, rows_of
from tests.standin.rules import tokens

LABELS = ["network", "storage", "security", "scheduling", "cache", "other"]


def use(url):
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        del os.environ[name]
    os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy")
    rlm.clear_cache()


def lines(count):
    """Distinct log lines of 128 characters."""
    return messages(count, "distinct").select("rpad(i || ' ' || message, 128, ' more') AS text").pl()


def in_python(rows):
    return rlm.classify(rows["text"], LABELS)


def in_polars(rows):
    return rows.select(pl.col("text").rlm.classify(LABELS))


def in_sql(rows):
    connection = duckdb.connect()
    connection.sql("SET enable_progress_bar = false")
    rlm.register(connection)
    return connection.from_arrow(rows.to_arrow()).select(f"rlm_classify(text, {LABELS})").pl()


def bare_client(rows):
    def post(pack):
        content = "\n".join(f"{i}|{text}" for i, text in enumerate(pack["text"], 1))
        answer = {"type": "object", "properties": {"answer": {"enum": LABELS}}, "additionalProperties": False}
        schema = {
            "type": "object",
            "properties": {"answers": {"type": "array", "items": answer}},
            "additionalProperties": False,
        }
        body = {
            "model": "claude-haiku-5-5",
            "max_tokens": 4_000,
            "messages": [{"role": "user", "content": content}],
        }
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        with contextlib.closing(
            http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
        ) as server:
            server.request("POST", "/v1/messages", json.dumps(body), {"x-api-key": "dummy"})
            return json.loads(json.load(server.getresponse())["content"][-1]["text"])

    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(post, rows.iter_slices(100)))


def speed():
    """The server has a process of its own, so that the processor time is the client's alone."""
    command = [sys.executable, "-m", "tests.standin", "--port", "0", "--latency", "0.2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            use(server.stdout.readline().strip().partition("=")[2])
            for work in (bare_client, in_python, in_polars, in_sql):
                work(lines(1))
                runs = []
                for rows in [lines(2_000)] * 3:
                    rlm.clear_cache()
                    wall, processor = time.perf_counter(), time.process_time()
                    work(rows)
                    runs.append((time.perf_counter() - wall, (time.process_time() - processor) / 2))
                print(
                    f"2,000 rows at 200 ms, {work.__name__}: {min(runs)[0]:.2f} s, {min(runs)[1]:.3f} ms of"
                    " CPU a row"
                )
            after_a_filter()
        finally:
            server.kill()


def after_a_filter():
    """One row in a hundred is wanted, so DuckDB hands a function about twenty at a time."""
    rows, connection = lines(200_000).with_row_index(), duckdb.connect()
    connection.sql("SET enable_progress_bar = false")
    connection.execute("CREATE TABLE t AS FROM rows").fetchall()
    rlm.register(connection)
    query = f"SELECT rlm_classify(text, {LABELS}) FROM t WHERE index % 100 = 0"
    ways = {
        "Python": (5, lambda: in_python(rows.filter(pl.col("index") % 100 == 0))),
        "rlm.sql": (5, lambda: rlm.sql(connection, query)),
        "con.sql": (1, lambda: connection.sql(query).pl()),
    }
    best = {}
    for name, (repeats, work) in ways.items():
        for _ in range(repeats):
            rlm.clear_cache()
            calls, start = rlm.usage()["calls"].sum(), time.perf_counter()
            work()
            best[name] = min(best.get(name, math.inf), time.perf_counter() - start)
        print(
            f"2,000 of 200,000 rows at 200 ms, {name}: {rlm.usage()['calls'].sum() - calls} requests,"
            f" {best[name]:.2f} s, {best[name] / best['Python']:.1f} times Python's"
        )


def requests(server):
    for work in (in_python, in_polars, in_sql):
        for title, rows in (
            ("2,000 rows", lines(2_000)),
            ("1M rows of 500 values", pl.concat([lines(500)] * 2_000, rechunk=True)),
        ):
            use(server.url)
            server.requests.clear()
            start = time.perf_counter()
            work(rows)
            size = sum(len(json.dumps(request, separators=(",", ":"))) for request in server.requests) / (
                128 * rows.n_unique()
            )
            print(
                f"{title}, {work.__name__}: {len(server.requests)} requests, {size:.2f} times their size,"
                f" {time.perf_counter() - start:.1f} s"
            )


def permitted_rate(server):
    for name, per_minute in (("requests", 1_000), ("input-tokens", 2_000_000)):
        use(server.url)
        rlm.configure(analyst="claude-haiku-5-5" if name == "requests" else "claude-haiku-4-5", budget=10)
        server.limits, server.latency, rows = (
            RateLimits({name: per_minute}, burst_seconds=2),
            0.2,
            lines(30_000),
        )
        server.requests.clear()
        start = time.perf_counter()
        in_python(rows)
        seconds = time.perf_counter() - start
        used = len(server.requests) if name == "requests" else sum(map(tokens, server.requests))
        print(
            f"At {per_minute:,} {name} a minute: {used / (per_minute / 60 * (seconds + 2)):.0%} of what was"
            f" permitted, {server.limits.refusals} refused"
        )
    server.limits, server.latency = None, 0
    rlm.configure(analyst=None, budget=None)


def interval_coverage(server):
    kind = pl.sum_horizontal(pl.col("i") >= edge for edge in (5, 60, 1_000, 14_000)).replace_strict(
        dict(enumerate(LABELS))
    )
    rows = pl.select(i=pl.int_range(30_000)).with_columns(
        text=pl.format("row {}", "i"), kind=kind, small=pl.col("i") % 100 == 0
    )
    server.labels, data, held = dict(rows.select("text", "kind").iter_rows()), rlm.read(rows), []
    truth = rows.group_by("small", value="kind").len()
    for seed in range(200):
        found = rlm.estimate(data, "text", LABELS[:5], by="small", margin=0.05, seed=seed).join(
            truth, on=["small", "value"]
        )
        held.append(found.select("small", "value", holds=pl.col("len").is_between("low", "high")))
    coverage = pl.concat(held).group_by("small", "value").mean()["holds"]
    print(
        f"Intervals over 200 seeds hold {coverage.mean():.1%} of the time, and {coverage.min():.1%} for the"
        " worst count"
    )


def cascade(server, folder):
    shares = []
    for path in sorted(folder.glob("*.csv")):
        rows = pl.read_csv(path, infer_schema=False)
        server.labels = {plain(text): label for text, label in rows.select("text", "label").iter_rows()}
        server.requests.clear()
        start = time.perf_counter()
        found = rlm.classify(rows["text"], rows["label"].unique().sort().to_list(), accuracy=0.95)
        shares.append(sum(len(rows_of(request)) for request in server.requests) / rows.height)
        agreement = (found == rows["label"]).mean()
        print(
            f"Cascade on {path.name}: read {shares[-1]:.0%}, agreed on {agreement:.1%},"
            f" {time.perf_counter() - start:.0f} s"
        )
    print(f"Cascade: read {sum(shares) / len(shares):.0%} on average")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, StandIn() as standin:
        os.environ["RLM_FRAMES_CACHE"] = scratch
        speed()
        requests(standin)
        permitted_rate(standin)
        interval_coverage(standin)
        if sys.argv[1:]:
            cascade(standin, Path(sys.argv[1]) / "text")
