"""The server as a process, driven by the SDK's own client."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.conftest import ROOT

pytestmark = pytest.mark.system


class Refused(Exception):
    pass


@pytest.fixture
def served(tmp_path, samples):
    """Start a server in a folder of samples, and give a function that calls its tools."""
    shutil.copytree(samples, tmp_path / "root")

    @contextlib.asynccontextmanager
    async def server(*folders):
        arguments = ["-m", "rlm_frames", "mcp", *map(str, folders), "--state", str(tmp_path / "state")]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        command = StdioServerParameters(
            command=sys.executable, args=arguments, env=environment, cwd=tmp_path / "root"
        )
        async with Client(command) as client:

            async def call(tool, /, **given):
                result = await client.call_tool(tool, given)
                if result.is_error:
                    raise Refused(result.content[0].text)
                return (
                    json.loads(result.content[0].text)
                    if tool in ("open", "store_finding")
                    else result.content[0].text
                )

            call.tools = [tool.name for tool in (await client.list_tools()).tools]
            yield call

    return server


def test_an_investigation_lasts_across_a_restart_and_follows_its_file(served, tmp_path):
    log = tmp_path / "root/app.log"

    async def work():
        async with served() as call:
            assert "analyze" not in call.tools
            opened = await call("open", path="app.log")
            at = {"session": opened["session"]}
            assert (opened["rows"], opened["sha256"]) == (
                11_995,
                hashlib.sha256(log.read_bytes()).hexdigest(),
            )
            assert "Errors per 15 minutes spiked" in await call("survey", **at)
            assert '"label":"3 Mar 2026","rows":2829' in await call("partition", by="time:1d", **at)
            assert "0 [332]" in await call(
                "sql", query="SELECT count(*) AS n FROM data WHERE level = 'ERROR'", **at
            )
            with pytest.raises(Refused, match="does not hold 999"):
                await call("store_finding", text="There are 999 errors.", evidence=["q1"], **at)
            stored = await call(
                "store_finding",
                text="There are {{q1.n}} <b>errors</b>.",
                model="a-model",
                prompt="Why?",
                **at,
            )
        lines = [i for i, line in enumerate(log.read_text().splitlines(), 1) if " ERROR " in line]
        assert (stored["span"]["first_line"], stored["prompt_hash"]) == (
            lines[0],
            hashlib.sha256(b"Why?").hexdigest(),
        )
        async with served() as call:
            assert at["session"] in await call("list_sessions")
            assert json.loads(await call("list_findings", **at)) == stored | {"is_outdated": False}
            assert (await call("open", path="app.log"))["was_stored_already"]
            assert '<evidence id="q2"' in (found := await call("search", query="zeppelin", **at))
            assert "0 [0," in found
            await call("export_report", path="out.html", **at)
            assert re.search(r">332</button>.*&lt;b&gt;errors", (tmp_path / "root/out.html").read_text())
            with log.open("a") as stream:
                stream.write(log.read_text().splitlines()[0] + " zeppelin\n")
            assert re.search(r"(?s)has changed.*0 \[1,", await call("search", query="zeppelin", **at))
            assert json.loads(await call("list_findings", **at))["is_outdated"]
            await call("export_report", path="out.html", **at)
            assert "&lt;b&gt;errors" not in (tmp_path / "root/out.html").read_text()
            for session in re.findall(r'"session":"(\w+)"', await call("list_sessions")):
                await call("forget", session=session)
        assert [path for path in (tmp_path / "state").rglob("*") if path.is_file()] == []

    asyncio.run(work())


def test_it_stays_under_its_folders(served, saved, tmp_path):
    outside, root = saved("a\n1\n", "outside/private.csv"), tmp_path / "root"
    (root / "link.csv").symlink_to(outside)
    (root / "linked").symlink_to(outside.parent)
    saved("a\n2\n", "root/mixed/own.csv").with_name("other.csv").symlink_to(outside)
    saved("mine", "root/page.html")

    async def work():
        async with served(root, outside.parent) as call:
            wider = (await call("open", path=str(outside)))["session"]
        async with served() as call:
            for path in (
                str(outside),
                "../outside/private.csv",
                "link.csv",
                "linked",
                "linked/*.csv",
                "*/private.csv",
                "mixed",
                "~",
                "/nowhere",
            ):
                with pytest.raises(Refused, match="outside the folders"):
                    await call("open", path=path)
            with pytest.raises(Refused, match="outside the folders"):
                await call("peek", session=wider)
            assert await call("list_sessions") == "There are none."
            at = {"session": (await call("open", path="mixed/own.csv"))["session"]}
            for tool, given in (
                ("sql", {"query": f"FROM '{outside}'"}),
                ("export_report", {"path": "linked/a.html"}),
                ("export_report", {"path": "page.html"}),
                ("export_report", {"path": "tickets.csv"}),
                ("open", {"path": "tickets.csv", "exclud": ["description"]}),
                ("open", {"path": "tickets.csv", "options": {"types": 3}}),
                ("analyze", {"question": "Why?"}),
            ):
                with pytest.raises(Refused):
                    await call(tool, **given, **at)
        assert (os.listdir(outside.parent), (root / "page.html").read_text()) == (["private.csv"], "mine")

    asyncio.run(work())


def test_caps_and_concurrent_calls_on_two_servers(served):
    async def work():
        async with served() as call, served() as other:
            text = "# Title\n" + "token sk-ant-" + "a1" * 20 + "\n" + ("word " * 2_000 + "\n") * 200
            at = {"session": (await call("open", text=text, name="notes.md"))["session"]}
            peeked, selected = await call("peek", rows=300, **at), await call("sql", query="FROM data", **at)
            assert 3_000 < len(peeked) <= 10_000 < len(selected) <= 50_000
            assert "a1a1" not in peeked + selected
            asking = (
                (other if i % 10 == 0 else call)("sql", query=f"SELECT min(line) + {i} AS n FROM data", **at)
                for i in range(500)
            )
            answers = await asyncio.gather(*asking, return_exceptions=True)
            assert ["500 calls" in str(one) for one in answers if isinstance(one, Refused)] == [True] * 3
            served_ones = {i: one for i, one in enumerate(answers) if isinstance(one, str)}
            assert all(f"0 [{i + 1}]" in one for i, one in served_ones.items())
            assert len({re.search(r'id="(\w+)"', one)[1] for one in served_ones.values()}) == 497
            assert await call("list_findings", **at) == "There are none."

    asyncio.run(work())


def test_tables_are_joined_and_analyze_is_offered_with_credentials(served, saved, standin, tmp_path):
    saved("channel,team\nchat,first\n", "root/teams.csv")

    async def work():
        async with served() as call:
            tables = {"tickets": "tickets.csv", "teams": "teams.csv"}
            at = {"session": (await call("open", tables=tables, exclude=["description"]))["session"]}
            assert '["first"]' in await call(
                "sql", query="SELECT DISTINCT team FROM tickets JOIN teams USING (channel)", **at
            )
            await call("store_finding", text="The team is {{q1.team}}.", **at)
            await call("open", tables=tables, exclude=["description", "team"], **at)
            assert "first" not in json.loads(await call("list_findings", **at))["text"]
            assert "from the stand-in" in await call("analyze", question="Why?", report="a.html", **at)

    asyncio.run(work())
    assert (tmp_path / "root/a.html").exists()
    assert '\\"description\\"' not in json.dumps(list(standin.requests))
