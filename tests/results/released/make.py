"""Store results and MCP state with a release, and note what that release shows of them.

Copy this folder to tests/results/ in a checkout of the release. There, with no credentials set, run:

    python -m tests.results.released.make OUTPUT.zip
"""

import json
import os
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import rlm_frames as rlm
from rlm_frames.interfaces.mcp.contents import Roots
from rlm_frames.interfaces.mcp.service import Service
from rlm_frames.interfaces.mcp.sessions import Session
from rlm_frames.interfaces.mcp.tools import TOOLS
from tests.models.scripts import label, sql, supervisor_says, tool_errors
from tests.results.released.describing import described, with_data
from tests.results.released.sources import NOTES, orders_csv, source_of, write_sources
from tests.standin import StandIn, tool
from tests.standin.player import claim, submit

TYPED = {
    "DATE '2025-03-01'": date,
    "TIMESTAMPTZ '2025-10-26 01:30:00+00'": datetime,
    "TIME '12:30:01'": time,
    "INTERVAL 90 MINUTE": timedelta,
    "(count(*) * 0.75)::DECIMAL(4, 2)": Decimal,
    "'inf'::DOUBLE": float,
    "'\\xFF\\x00'::BLOB": bytes,
    "list(length(manager))": frozenset[int],
    "list(length(region))": set[int],
}
SPECS = {
    "by-rows": rlm.by_rows(1),
    "by-chars": rlm.by_chars(10),
    "by-pattern": rlm.by_pattern("south"),
    "by-search": rlm.by_search("Ada", "literal"),
}


def results(standin, folder):
    def asked(name, *turns, **options):
        standin.script = supervisor_says(*turns)
        return name, rlm.analyze(source_of(name, folder), "What is going on?", **options)

    notes = [line.split(",")[5] for line in orders_csv().splitlines()[1:]]
    moods = dict(zip(dict.fromkeys(NOTES), ("late", "fine", "damaged"), strict=True))
    standin.labels = {note: moods[note.partition(" (")[0]] for note in notes}
    chart = tool(
        "chart",
        evidence="q1",
        kind="bars",
        title="Most are fine",
        x="mood",
        y="count",
        group="",
        unit="plain",
    )
    uses = [
        label(labels=list(moods.values()), by=["region"]),
        tool("ask_analysts", question="Why?", partitions=[1]),
        tool("peek", first_row=50, rows=5),
        sql("SELECT count(*) AS n FROM data WHERE note LIKE '%dented%'"),
        chart,
    ]
    more = {"findings": [claim("Few are {{q1[2].mood}}.") | {"confidence": 0.7}]}
    more["risks"] = [claim("Some are late.", "q1")]
    name, first = asked(
        "labels",
        uses,
        [submit("A stand-in found {{q1.count}} fine.", value="q1", **more)],
        partition=rlm.by_time("1w", column="placed"),
        context="amount is in euros",
        exclude="owner",
        date_order="dmy",
        missing=("n/a",),
        zone="Europe/Paris",
    )
    yield name, first

    standin.labels = {note: json.dumps({"number": i}) for i, note in enumerate(notes)}
    fields = [{"name": "number", "type": "integer", "description": "The case."}]
    extract = tool("extract", name="cases", text="note", fields=fields, where="amount > 55")
    standin.script = supervisor_says([extract], [submit("Here.", "q5", value='{"{{q4.n}}": "q4.n"}')])
    yield "follow-up", first.ask("Which cases cost most?", output=dict[int, int])

    standin.labels = {note: "late" if "late" in note else "fine" for note in notes}
    joined = sql("SELECT manager, sum(amount) AS total FROM orders JOIN regions USING (region) GROUP BY 1")
    yield asked(
        "tables",
        [label(using="estimate", margin=0.2), joined],
        [tool("delegate", slices=[{"question": "North?", "where": "region = 'north'"}])],
        [sql("SELECT count(*) AS n FROM data WHERE amount > 30")],
        [submit("It has {{q1.n}}.")],
        [submit("The north has {{d1q1.n}}.", value="d1q1.n")],
        partition=rlm.by_column("region"),
        exclude=["orders.owner"],
        types={"zip": "text"},
    )
    yield asked("log", partition=rlm.by_lines(200, overlap=5), offline=True, zone="Europe/Paris")

    cells = ", ".join(f"(SELECT if(count(*) > 0, {v}, NULL) FROM data) AS v{i}" for i, v in enumerate(TYPED))
    value = json.dumps([f"q1.v{i}" for i in range(len(TYPED))])
    turns = [sql(f"SELECT {cells}")], [submit("Here.", "q1", value=value)]
    yield asked("values", *turns, output=tuple[*TYPED.values()], zone="Europe/Paris")
    for name, spec in SPECS.items():
        yield asked(name, partition=spec, offline=True)


def mcp_state(folder):
    """Return calls with their responses. Paths are stored under /data, which is no real folder."""
    service = Service(Roots([folder]), folder / "state")

    def call(name, /, **given):
        return service.call(TOOLS[name](**given))

    session = json.loads(call("open", path="shop.log"))["session"]
    own = {"session": session}
    call("sql", query="SELECT count(*) AS n FROM data WHERE level = 'ERROR'", **own)
    call("store_finding", text="There are {{q1.n}} errors.", model="stand-in", confidence=0.5, **own)
    call("open", tables={"orders": "orders.csv", "regions": "regions.csv"}, exclude=["owner"], **own)
    call("sql", query="SELECT max(amount) AS most FROM orders", **own)
    call("store_finding", text="The most is {{q2.most}}.", first_row=78, last_row=78, prompt="Why?", **own)
    call(
        "open", text="day;sold\n01/02/24;3\n02/02/24;4\n", name="a.csv", options={"date_order": "dmy"}, **own
    )
    calls = [("list_sessions", {}), ("list_findings", own), ("peek", own)]
    calls += [
        ("sql", {"source": source, "query": query, **own})
        for source, query in (
            ("shop.log", "SELECT template, count(*) AS n FROM data GROUP BY 1 ORDER BY 1"),
            ("orders.csv", "FROM orders JOIN regions USING (region) ORDER BY 1 LIMIT 2"),
        )
    ]
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in (folder / "state").rglob("*")
        if path.is_file()
    }
    responses = [(name, given, call(name, **given)) for name, given in calls]
    (copy := folder / "copy.sqlite").write_bytes(files[name := f"state/sessions/{session}.sqlite"])
    with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
        stored = Session(session, connection)
        for source, key in stored.names("source").items():
            record = stored.get("source", source)
            paths = {table: f"/data/{Path(path).name}" for table, path in record["paths"].items()}
            stored.put("source", source, key, record | {"paths": paths})
        connection.execute("VACUUM")
    return files | {name: copy.read_bytes()}, responses


def main(output):
    with tempfile.TemporaryDirectory() as scratch, StandIn() as standin:
        os.environ.update(ANTHROPIC_BASE_URL=standin.url, ANTHROPIC_API_KEY="dummy", RLM_FRAMES_CACHE=scratch)
        write_sources(folder := Path(scratch).resolve())
        files, responses = mcp_state(folder)
        expected = {}
        for name, result in results(standin, folder):
            assert result.level in ("full", "offline") and not tool_errors(standin), tool_errors(standin)
            result.save(file := folder / f"{name}.rlm")
            files[file.name] = file.read_bytes()
            loaded = rlm.load(file, source_of(name, folder))
            expected[name] = {"alone": described(loaded), "with_data": with_data(loaded)}
    files["expected.json"] = json.dumps({"results": expected, "mcp": responses}, indent=1).encode()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_LZMA) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    main(sys.argv[1])
