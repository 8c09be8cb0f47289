import matplotlib as mpl
import nbformat
import polars as pl
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient

import rlm_frames as rlm
from tests.conftest import ROOT
from tests.models.scripts import supervisor_says
from tests.standin import tool
from tests.standin.player import submit

MARKUP = (
    "<script>window.hit=true</script><img src=x onerror=window.hit=true> ![a](http://127.0.0.1/a.png) $x_y$"
    " \x1b[m"
)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report, and require that it fetches nothing and logs no error."""
    complaints = []

    def open_report(result, width=1100):
        result.to_html(tmp_path / "report.html")
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url),
        )
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    assert not complaints


@pytest.fixture
def hostile(standin):
    words = f"See {MARKUP.replace('127.0.0.1', 'localhost')} and {{{{q1.v}}}}."
    standin.script = supervisor_says(
        [tool("sql", title="<b>x</b>", query="SELECT #1 AS v FROM data /* </pre><script> */")],
        [submit(words)],
    )
    return rlm.analyze(pl.DataFrame({MARKUP: [MARKUP] * 40 + ["b", "c", "d"] * 3}), MARKUP)


def test_the_report_shows_its_charts_and_leads_from_a_figure_to_its_query(opened, samples):
    result = rlm.analyze(samples / "app.log", "Why did errors spike on 3 March?")
    page = opened(result)
    assert "No model read the question" in page.get_by_role("note").inner_text()
    assert (
        page.locator("img").evaluate_all("images => images.filter(i => i.naturalWidth).length")
        == len(result.charts)
        > 5
    )
    assert not page.locator("#evidence-s1 pre").is_visible()
    page.get_by_role("link", name="11,995").click()
    assert page.locator("#evidence-s1 pre").inner_text() == result.evidence["s1"].query


def test_the_report_fits_a_phone(opened, samples):
    page = opened(rlm.analyze(samples / "tickets.csv", "What stands out?"), width=375)
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_text_stays_text_in_the_page(opened, hostile):
    page = opened(hostile)
    assert page.locator("script, b, img:not([src^='data:']), a:not([href^='#'])").count() == 0
    assert page.locator(".rlm-answer").inner_text().count("<script>window.hit=true</script>") == 2


def test_text_stays_text_in_markdown_and_in_a_terminal(hostile):
    tokens = MarkdownIt().parse(hostile.to_markdown())
    kinds = {token.type for block in tokens for token in [block, *(block.children or [])]}
    assert not kinds & {"html_inline", "html_block", "image", "link_open", "em_open"}
    assert "$" not in hostile.answer.replace("\\$", "")
    assert "\x1b" not in repr(hostile) + hostile.answer


def test_charts_are_figures_and_leave_matplotlib_alone(samples):
    before = dict(dict.items(mpl.rcParams))
    charts = rlm.analyze(samples / "metrics.csv", "What stands out?").charts
    title = next(iter(charts))
    assert title.startswith("latency_ms spiked")
    assert (
        charts[title].axes[0].lines[0].get_ydata().max()
        == pl.read_csv(samples / "metrics.csv")["latency_ms"].max()
    )
    assert dict(dict.items(mpl.rcParams)) == before


def test_a_notebook_cell_shows_the_result(standin):
    cells = [
        "import rlm_frames as rlm",
        "result = rlm.analyze('sample_data/app.log', 'Why?')\nresult",
        "next(iter(result.charts.values()))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": ROOT}}).execute()
    (shown,), (chart,) = (cell.outputs for cell in notebook.cells[1:])
    assert "level: full" in shown.data["text/html"]
    assert "<svg" in chart.data["image/svg+xml"]
