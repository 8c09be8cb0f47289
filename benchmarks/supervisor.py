"""What a question costs and takes, against the stand-in. It says nothing of Claude's answers."""

import json
import tempfile
from pathlib import Path

import anthropic
import duckdb

import rlm_frames as rlm
from benchmarks.inputs import write_log
from benchmarks.measuring import seconds
from tests.standin import StandIn, tool
from tests.standin.player import is_supervisor, submit
from tests.standin.replies import Reply

PLAIN = "SELECT level, count(*) FROM data GROUP BY 1"
JOINED = "SELECT count(*) FROM data JOIN (SELECT level, count(*) FROM data GROUP BY 1) USING (level)"


def sizes(server, folder):
    for lines in (12_000, 120_000, 1_200_000):
        write_log(file := folder / f"{lines}.log", lines)
        server.requests.clear()
        server.reviews.clear()
        data = rlm.read(file)
        expected = rlm.plan(data, "What stands out?").dollars
        usage = rlm.analyze(data, "What stands out?").usage
        sent = len(json.dumps([*server.requests, *server.reviews], ensure_ascii=False))
        planned = expected / usage["dollars"].sum()
        print(
            f"{file.stat().st_size:,} characters of log: {sent:,} sent, ${usage['dollars'].sum():.3f},"
            f" plan over use {planned:.2f}"
        )
    return data


def queries(data):
    own = duckdb.connect()
    own.from_arrow(data.to_polars().to_arrow()).create("data")
    for name, query in (("plain", PLAIN), ("joined", JOINED)):
        first = seconds(lambda q=query: data.sql(q))
        ours, bare = (
            min(seconds(lambda r=run, q=query: r(q)) for _ in range(5))
            for run in (data.sql, lambda q: own.sql(q).pl())
        )
        print(f"A {name} query: first {first:.3f} s, then {ours:.3f} s; DuckDB alone {bare:.3f} s")


def tools(server, data):
    uses = {
        "one query": tool("sql", title="Levels", query=PLAIN),
        "search": tool("search", query="connection timeout", mode="words"),
        "label": tool("label", name="kind", text="template", instruction="Sort.", labels=[], by=["level"]),
        "delegate": tool(
            "delegate", slices=[{"question": "Why?", "where": f"_row % 2 = {i}"} for i in (0, 1)]
        ),
    }
    for name, use in uses.items():

        def script(request, use=use):
            if not is_supervisor(request):
                return None
            return Reply(
                [
                    use
                    if len(request["messages"]) == 1 and "Which?" in str(request["messages"])
                    else submit("Done.")
                ]
            )

        server.script = script
        print(f"An analysis with {name}: {seconds(lambda: rlm.analyze(data, 'Which?')):.2f} s")


if __name__ == "__main__":
    with StandIn() as standin, tempfile.TemporaryDirectory() as scratch:
        rlm.configure(client=anthropic.Anthropic(api_key="dummy", base_url=standin.url), cache=False)
        largest = sizes(standin, Path(scratch))
        queries(largest)
        tools(standin, largest)
