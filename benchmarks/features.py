"""Each feature through each interface, and its floor.

A case takes the inputs, prepares what is not timed, and yields the work. A feature starts with its floor.
"""

import contextlib
import gc
import json
import os
import subprocess
import sys
import uuid

import duckdb
import polars as pl
import psutil

import rlm_frames as rlm
from benchmarks import rows
from benchmarks.measuring import peak_of_all_processes, seconds

QUESTION, LABELS = "What stands out?", rows.LABELS
GROUPED = "SELECT origin, count(*), median(km) FROM data GROUP BY 1 ORDER BY 2 DESC, 1"
FRAMES = {
    "polars": lambda given: pl.read_parquet(given.parquet),
    "lazy polars": lambda given: pl.scan_parquet(given.parquet),
    "pandas": lambda given: pl.read_parquet(given.parquet).to_pandas(),
    "Arrow": lambda given: pl.read_parquet(given.parquet).to_arrow(),
    "DuckDB relation": lambda given: duckdb.connect().read_parquet(str(given.parquet)),
}
LINES = r"""SELECT unnest(regexp_extract(text, '^(.{{15}}) (\S+) (\w+)\[(\d+)\]: (.*)',
    ['time', 'host', 'program', 'pid', 'message']))
FROM read_csv('{}', columns = {{text: 'VARCHAR'}}, delim = '~', quote = '', header = false)"""


def timing(work, prepare=lambda given: given):
    def case(given):
        prepared = prepare(given)
        yield lambda: work(prepared)

    return case


def loaded(query):
    connection = duckdb.connect()
    connection.execute(f"SET enable_progress_bar = false; CREATE TABLE data AS {query}").fetchall()
    return connection


def from_csv(given):
    return loaded(f"FROM read_csv('{given.csv}', sample_size = -1)")


def from_parquet(given):
    return loaded(f"FROM '{given.parquet}'")


def from_log(given):
    return loaded(LINES.format(given.log))


def summarized(load):
    return timing(lambda given: load(given).sql("SUMMARIZE data").fetchall())


def surveyed(data):
    return rlm.analyze(data, QUESTION, offline=True)


def command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "rlm_frames", *map(str, arguments)], check=True, capture_output=True
    )


def in_sql(connection, query):
    rlm.register(connection)
    return connection.sql(query).fetchall()


def over_mcp(name, tool, *, is_open, **arguments):
    """Time one tool on the input of this name. Unless `is_open`, opening the content afresh is timed too."""

    def case(given):
        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters

        file, state = getattr(given, name), given.csv.parent / uuid.uuid4().hex
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "rlm_frames", "mcp", str(file.parent), "--state", str(state)],
            env=dict(os.environ),
        )
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:

            def call(tool, **named):
                result = portal.call(client.call_tool, tool, named)
                assert not result.is_error, result
                return result.content[0].text

            def opened():
                return json.loads(call("open", path=str(file)))["session"]

            def work():
                own = session or opened()
                call(tool, session=own, **arguments)
                if not is_open:
                    call("forget", session=own)

            session = opened() if is_open else None
            yield work

    return case


def remarks(given):
    return pl.read_parquet(given.parquet).select(text="remark")


def with_models(data):
    result = rlm.analyze(data, QUESTION)
    assert result.level == "full"


def saving(given):
    data, file = rlm.read(given.csv), given.csv.with_suffix(".rlm")
    result = surveyed(data)

    def work():
        # A first save has to take the hash of the file.
        vars(data.members[0].snapshots[0]).pop("sha256", None)
        result.save(file)
        rlm.load(file)

    yield work


def surveys_of_a_file(name, load):
    return {
        "DuckDB's load and SUMMARIZE": summarized(load),
        "Python": timing(lambda given: surveyed(getattr(given, name))),
        "command line": timing(lambda given: command("analyze", getattr(given, name), QUESTION, "--offline")),
        "MCP": over_mcp(name, "survey", is_open=False),
    }


FEATURES = {
    "read a CSV": {"DuckDB": timing(from_csv), "Python": timing(lambda given: rlm.read(given.csv))},
    "read a log": {
        "DuckDB with one regex": timing(from_log),
        "Python": timing(lambda given: rlm.read(given.log)),
    },
    "survey a CSV": surveys_of_a_file("csv", from_csv),
    "survey a frame": {
        "DuckDB's load and SUMMARIZE": summarized(from_parquet),
        **{name: timing(surveyed, prepare) for name, prepare in FRAMES.items()},
        "SQL": timing(
            lambda own: in_sql(own, f"FROM rlm_analyze('data', '{QUESTION}')"),
            lambda given: rlm.configure(offline=True) and from_parquet(given),
        ),
    },
    "survey a log": surveys_of_a_file("log", from_log),
    "ask, with the stand-in": {
        "the survey alone": timing(surveyed, lambda given: rlm.read(given.csv)),
        "Python": timing(with_models, lambda given: rlm.read(given.csv)),
        "plan": timing(lambda data: rlm.plan(data, QUESTION), lambda given: rlm.read(given.csv)),
    },
    "query": {
        "DuckDB": timing(lambda own: own.sql(GROUPED).pl(), from_parquet),
        "Python": timing(lambda data: data.sql(GROUPED), lambda given: rlm.read(given.parquet)),
        "MCP": over_mcp("parquet", "sql", is_open=True, query=GROUPED),
    },
    "search a log": {
        "DuckDB's count of one regex": timing(
            lambda own: own.sql(
                "SELECT count(*) FROM data WHERE regexp_matches(message, '(?i)failed|timeout')"
            ).fetchall(),
            from_log,
        ),
        "MCP": over_mcp("log", "search", is_open=True, query="failed timeout"),
    },
    "classify 300 values, with the stand-in": {
        "distinct values and a bare client": timing(lambda own: rows.bare_client(own.unique()), remarks),
        "Python": timing(rows.in_python, remarks),
        "polars": timing(rows.in_polars, remarks),
        "SQL": timing(rows.in_sql, remarks),
    },
    "report and save": {
        "the survey alone": timing(surveyed, lambda given: rlm.read(given.csv)),
        "to_html": timing(lambda result: result.to_html(), lambda given: surveyed(given.csv)),
        "save and load": saving,
    },
}


def at_each_size(feature, interface, inputs):
    """Return the best time at each size, and the peak megabytes. The first run does the imports."""
    rlm.configure(cache=False, progress=False)
    times = []
    with peak_of_all_processes() as peak:
        for given, repeats in zip(inputs, (3, 2, 2), strict=True):
            with contextlib.contextmanager(FEATURES[feature][interface])(given) as work:
                times.append(min(seconds(work) for _ in range(repeats)))
    return times, peak[0] / 1e6


def fifty_analyses(given):
    """Return the megabytes, threads and open files of the process after 10 analyses and after 50."""
    rlm.configure(cache=False, progress=False)
    own, seen = psutil.Process(), []
    for count in range(1, 51):
        rlm.analyze(given.csv if count % 2 else given.log, QUESTION).to_html()
        gc.collect()
        if count in (10, 50):
            seen.append(
                f"{own.memory_info().rss / 1e6:.0f} MB, {own.num_threads()} threads, {own.num_fds()} files"
            )
    return seen
