"""Long calls to one server: their progress, and what is left when the SDK's client cancels them."""

import itertools
import json
import os
import sys
import threading
from functools import partial

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.conftest import ROOT
from tests.models.scripts import orders
from tests.standin import Reply, StandIn, text
from tests.waiting import ENDLESS_QUERY, has_ended, wait_until

pytestmark = pytest.mark.system

# No timeout may end a query in place of the cancellation. Python's orderly exit would only add a second.
PROGRAM = """
import os, rlm_frames as rlm, rlm_frames.interfaces.cli as cli
rlm.configure(query_timeout=600)
cli.main()
os._exit(0)
"""


class Served:
    """A client whose calls can be cancelled from the test's own thread."""

    def __init__(self, portal, client, folder, standin):
        self._portal, self._client, self.folder, self.standin = portal, client, folder, standin

    def start(self, tool, **given):
        """Return the call's future, and the list in which its progress gathers."""
        reports = []

        async def note(value, total, message):
            reports.append((value, message))

        asking = partial(self._client.call_tool, tool, given, progress_callback=note)
        return self._portal.start_task_soon(asking), reports

    def call(self, tool, **given):
        result = self.start(tool, **given)[0].result(timeout=60)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    def session(self):
        return json.loads(self.call("open", path="orders.csv"))["session"]

    def stored(self):
        return set((self.folder / "state").rglob("*"))

    def workers(self):
        processes = psutil.process_iter(["cmdline"])
        (server,) = (one for one in processes if str(self.folder) in (one.info["cmdline"] or ()))
        return server.children()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    orders(days=1).write_csv(folder / "orders.csv")
    (folder / "program.py").write_text(PROGRAM)
    arguments = [folder / "program.py", "mcp", folder, "--state", folder / "state"]
    with StandIn() as standin, start_blocking_portal() as portal:
        variables = {
            "PYTHONPATH": str(ROOT),
            "TMPDIR": str(folder),
            "ANTHROPIC_BASE_URL": standin.url,
            "ANTHROPIC_API_KEY": "dummy",
            "RLM_FRAMES_CACHE": str(folder / "cache"),
        }
        command = StdioServerParameters(
            command=sys.executable, args=list(map(str, arguments)), env=os.environ | variables
        )
        with portal.wrap_async_context_manager(Client(command)) as client:
            yield Served(portal, client, folder, standin)


def test_cancelling_ends_a_query_and_a_wait_for_its_session(served):
    session = served.session()
    query, _ = served.start("sql", query=ENDLESS_QUERY, session=session)
    wait_until(served.workers)
    (worker,) = served.workers()
    forgetting, reports = served.start("forget", session=session)
    wait_until(lambda: reports)
    assert reports[0][1] == "Waiting for another call on this session"
    forgetting.cancel()
    # Messages are handled in order, so after this the server has seen the cancellation.
    assert session in served.call("list_sessions")
    query.cancel()
    assert "0 [60]" in served.call("sql", query="SELECT count(*) FROM data", session=session)
    assert has_ended(worker.pid)


def test_an_open_reports_masked_progress_and_leaves_nothing_if_cancelled(served):
    # A sparse file takes no room, and far longer to read than the test waits.
    with (file := served.folder / "two\nlines password=hunter22.log").open("wb") as stream:
        stream.truncate(1 << 38)
    before, listed = served.stored(), served.call("list_sessions")
    opening, reports = served.start("open", path=file.name)
    wait_until(lambda: len(reports) >= 2)
    opening.cancel()
    file.unlink()
    values, messages = zip(*reports, strict=True)
    assert all(earlier < later for earlier, later in itertools.pairwise(values))
    assert messages[-1].startswith("Hashing two lines password=[secret] · ")
    assert served.call("list_sessions") == listed
    wait_until(lambda: served.stored() == before)


def test_cancelling_analyze_stops_its_spending(served):
    session, released = served.session(), threading.Event()
    # With no tool to run, nothing but the gateway stands between this reply and the next request.
    served.standin.script = lambda _: released.wait(60) and Reply([text("Let me think.")])
    analysis, reports = served.start("analyze", question="Why?", session=session)
    wait_until(lambda: served.standin.requests and reports and "thinking" in reports[-1][1])
    analysis.cancel()
    served.call("list_sessions")
    released.set()
    # This takes its turn only once the analysis has ended.
    assert served.call("list_findings", session=session) == "There are none."
    assert len(served.standin.requests) == 1
