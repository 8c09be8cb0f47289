import random

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

import rlm_frames as rlm
from tests.models.scripts import label, scripted, sql, supervisor_says
from tests.standin import tool
from tests.standin.player import claim, submit

pytestmark = pytest.mark.system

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
    page.get_by_role("button", name="11,995").click()
    assert page.locator("#evidence-s1 pre").inner_text() == result.evidence["s1"].query
    assert "11,995" in page.locator("#evidence-s1 table").inner_text()


def test_the_report_works_by_keyboard(opened, samples):
    page = opened(rlm.analyze(samples / "metrics.csv", "What stands out?"))
    for key, is_shown in (("Tab", False), ("Enter", True), ("Escape", False)):
        page.keyboard.press(key)
        assert page.locator("#evidence-s1").is_visible() == is_shown
    assert page.evaluate("document.activeElement.innerText") == "7,992"


def test_print_has_every_finding_and_the_evidence(opened, samples):
    result = rlm.analyze(samples / "app.log", "Why?")
    page = opened(result)
    page.emulate_media(media="print")
    assert page.locator("img:visible").count() == len(result.charts)
    assert page.locator("pre:visible").count() == len(result.evidence)


def test_each_basis_looks_different_and_the_calls_are_on_a_timeline(opened, standin):
    uses = [label(), label("guess", using="estimate", margin=0.1)]
    page = opened(scripted(standin, uses, [submit("Of {{s1.rows}}, {{q1.count}} or {{q2.count}}.")]))
    looks = page.locator(".rlm-answer .rlm-figure").evaluate_all(
        "all => all.map(one => getComputedStyle(one).textDecorationStyle)"
    )
    assert looks == ["solid", "dashed", "dotted"]
    assert "supervisor\n2 calls" in page.locator("details", has_text="Timeline").inner_text()


def test_the_report_stays_under_two_megabytes(standin):
    noise = random.Random(0)
    data = pl.DataFrame(
        {f"{'<' * 300}{i}": ["&" * 400 + str(noise.random()) for _ in range(60)] for i in range(20)}
    )
    queries = [sql(f"FROM data /* {'<' * 3_000} */")] * 8
    long = [
        claim("{{q1[*]." + data.columns[i] + "}}. " + "& " * 1_500) | {"confidence": 1} for i in range(12)
    ]
    rlm.configure(budget=100)
    result = scripted(
        standin, *[queries] * 10, [submit("Here.", findings=long)], data=data, question="<" * 19_000
    )
    assert len(result.evidence) > 80
    assert len(result.to_html().encode()) < 2_000_000
    assert len(result._repr_html_().encode()) < 2_000_000


def test_the_style_of_a_cell_stays_inside_it(browser, samples):
    page, probe = (
        browser.new_page(),
        "<h1>a</h1><p>b</p><table><tr><td>c</table><button>d</button><pre>e</pre><img>",
    )
    styles = (
        "all => all.map(one => [...getComputedStyle(one)].map(n =>"
        " getComputedStyle(one).getPropertyValue(n)))"
    )
    found = []
    for cell in ("", rlm.analyze(samples / "metrics.csv", "Why?")._repr_html_()):
        page.set_content(
            f"<div id=other>{probe}</div><div style='position: absolute; overflow: hidden; height:"
            f" 1px'>{cell}</div>"
        )
        found.append(page.locator("#other *").evaluate_all(styles))
    assert found[0] == found[1]


def test_a_dataset_and_a_plan_display_as_text_that_stays_text(browser):
    data = rlm.read(pl.DataFrame({MARKUP: [MARKUP, "b"], "id": [123456, 2]}))
    page = browser.new_page()
    page.set_content(
        data._repr_html_() + rlm.plan(data, "Why?", partition=rlm.by_column(MARKUP))._repr_html_()
    )
    assert page.locator("script, img, a").count() == 0
    assert all(words in page.inner_text("body") for words in ("<script>", "123456", "budget", "2 partitions"))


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


def test_an_anomaly_is_drawn_from_close_up_against_its_usual_range(samples):
    detail, whole = next(iter(rlm.analyze(samples / "metrics.csv", "What stands out?").charts.values())).axes
    assert detail.get_legend().get_texts()[0].get_text().startswith("usual range")
    assert np.ptp(detail.get_xlim()) < np.ptp(whole.get_xlim()) / 2


@pytest.mark.parametrize(
    "name", ["$5_$10 plan", "顧客からの問い合わせ" * 12, "W" * 300, "a long label of words " * 20], ids=len
)
def test_labels_come_out_as_text_inside_the_chart(browser, name):
    data = pl.DataFrame({name[:60]: [name] * 80 + ["b", "c"] * 10})
    page = browser.new_page()
    for chart in rlm.analyze(data, "Why?").charts.values():
        page.set_content(chart._repr_svg_())
        frame, *texts = page.locator("svg, svg text").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect())"
        )
        assert all(frame["left"] <= text["left"] and text["right"] <= frame["right"] for text in texts)
    assert name[:11] in page.locator("svg").text_content()
