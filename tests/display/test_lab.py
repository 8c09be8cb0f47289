"""A real JupyterLab in a real browser."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import nbformat
import pytest
from playwright.sync_api import expect

from tests.models.scripts import partition_of

pytestmark = pytest.mark.system

CELLS = [
    "import rlm_frames as rlm\nresult = rlm.analyze(LOG, 'Did it cost $5 or $10 <b>more</b>?')\nresult",
    "result.explore()",
    "rlm.analyze(LOG, 'Will this be interrupted?')",
    "rlm.analyze(LOG, 'And afterwards?').level",
]
QUIET = {"@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False}}


@pytest.fixture
def lab(standin, samples, tmp_path):
    """The address of a notebook of `CELLS`."""
    cells = [nbformat.v4.new_code_cell(cell.replace("LOG", repr(str(samples / "app.log")))) for cell in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "trial.ipynb")
    settings = QUIET | {"@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"}}
    for plugin, values in settings.items():
        file = tmp_path / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    folders = {
        "JUPYTER_RUNTIME_DIR": "run",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "spaces",
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | {name: str(tmp_path / folder) for name, folder in folders.items()},
        stderr=subprocess.DEVNULL,
    )
    try:
        while not (opened := list(tmp_path.glob("run/jpserver-*-open.html"))):
            assert server.poll() is None
            time.sleep(0.1)
        about = json.loads(next(opened[0].parent.glob("jpserver-*.json")).read_text())
        yield f"{about['url']}lab/tree/trial.ipynb?token={about['token']}"
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait()


def test_progress_the_result_explore_and_an_interrupt(browser, standin, lab):
    expect.set_options(timeout=60_000)
    page, outside, errors = browser.new_page(viewport={"width": 1300, "height": 1000}), [], []
    own = (lab.partition("lab/tree")[0], "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or outside.append(request.url))
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    cells, progress, may_end = page.locator(".jp-CodeCell"), page.locator(".rlm-progress"), threading.Event()
    standin.script = lambda request: partition_of(request) == "3 Mar 2026" and may_end.wait(60) and None

    def run(number):
        cells.nth(number).locator(".cm-content").click()
        page.keyboard.press("Control+Enter")

    run(0)
    expect(progress).to_contain_text("4 of 5 partitions")
    expect(progress).to_contain_text("of $1.00")
    expect(progress).to_contain_text("Rows that the stand-in picked")
    may_end.set()
    expect(cells.nth(0).locator(".rlm-result h1")).to_have_text("Did it cost $5 or $10 <b>more</b>?")
    expect(progress).to_have_count(0)
    cells.nth(0).locator(".rlm-answer .rlm-figure").click()
    expect(page.locator(".rlm-evidence:popover-open")).to_contain_text("SELECT count(*) AS total FROM data")
    page.locator(".rlm-evidence:popover-open .rlm-close").click()

    run(1)
    explorer = page.locator(".rlm-explorer")
    explorer.get_by_role("button", name="Partitions").click()
    explorer.locator("select").select_option(label="3. 3 Mar 2026: 2,829 rows, analysed")
    expect(explorer).to_contain_text("Shown: 30 of 2,829 rows")
    expect(explorer.locator("img")).to_be_visible()
    outer, chart = explorer.bounding_box(), explorer.locator("img").bounding_box()
    assert 300 < chart["width"] <= outer["x"] + outer["width"] - chart["x"]
    explorer.get_by_placeholder("Ask a follow-up").fill("And on the day after?")
    page.keyboard.press("Enter")
    expect(explorer.locator("h1")).to_have_text("And on the day after?")
    assert page.locator("mjx-container").count() == 0

    may_end.clear()
    standin.script = lambda _: may_end.wait(60) and None
    run(2)
    expect(progress).to_contain_text("The supervisor is thinking")
    page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(cells.nth(2)).to_contain_text("KeyboardInterrupt")
    may_end.set()
    run(3)
    expect(cells.nth(3)).to_contain_text("'full'")
    assert (outside, errors) == ([], [])
