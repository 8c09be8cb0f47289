"""No figure reaches the reader unless evidence holds it."""

import pytest

import rlm_frames as rlm
from tests.models.scripts import last_told, orders, supervisor_says
from tests.standin import tool
from tests.standin.player import claim, submit

BY_REGION = (
    "SELECT region, count(*) AS n, count(*) / 600 AS share, min(placed) AS first FROM data GROUP BY 1 ORDER"
    " BY 1"
)


def answered(standin, *submits, query=BY_REGION, title="By region", question="Where do orders come from?"):
    standin.script = supervisor_says([tool("sql", title=title, query=query)], *([one] for one in submits))
    return rlm.analyze(orders(days=10), question)


def everything_shown(result):
    return "\n".join(
        [result.answer, result.to_markdown(), repr(result), *result.notes, *result.findings["text"]]
    )


def test_references_are_written_in_with_their_units(standin):
    result = answered(
        standin, submit("{{q1[1].region}} has {{q1[1].n}}, or {{q1[1].share|percent}}, since {{q1.first}}.")
    )
    assert result.answer.startswith("south has 400, or 66.7%, since 1 Mar 2025. (q1)")


def test_an_invented_figure_is_withheld_after_one_repair_round(standin):
    lie = submit(
        "The north has {{q1.n}} orders. Refunds cost 48,213 dollars.",
        findings=[claim("Churn is 71.93%.", "q1") | {"confidence": 1}],
    )
    result = answered(standin, lie)
    assert len(standin.requests) == 3
    assert "48,213" in last_told(standin)
    assert "The north has 200 orders." in result.answer
    assert result.notes[0] == "Withheld: 2 sentences that no evidence supports."
    shown = everything_shown(result) + result.to_html()
    assert "48,213" not in shown
    assert "71.93" not in shown


def test_a_repaired_answer_is_kept_whole(standin):
    result = answered(
        standin, submit("The north has 999 orders.", "q1"), submit("The north has {{q1.n}} orders.")
    )
    assert result.answer.startswith("The north has 200 orders.")
    assert "Withheld" not in result.answer


@pytest.mark.parametrize(
    "sentence",
    [
        "The north has 200 orders.",
        "That is 33% of them.",
        "That is a third of them.",
        "It began on 1 March 2025.",
        "None is over 750.",
    ],
)
def test_a_figure_in_the_cited_evidence_or_the_question_may_be_typed(standin, sentence):
    result = answered(standin, submit(sentence, "q1"), question="Is any order over 750?")
    assert result.answer.startswith(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Zebra has 201 orders.",
        "Zebra is 35% of them.",
        "Zebra has seventeen orders.",
        "Zebra has 1.2k orders.",
        "Zebra has ２０１ orders.",
        "Zebra began on 17 April.",
        "Zebra has zero orders.",
        "Zebra has just one order.",
        "Zebra has thousands of orders.",
        "Zebra has a sixth of them.",
        "Zebra has {{q1.n}}B orders.",
        "Zebra has -{{q1.n}} orders.",
        "Zebra has {{q1.n}}0 orders.",
        "Zebra has {{q1.n}} million orders.",
        "Zebra has {{q1.n}}{{q1.n}} orders.",
        "Zebra has {{q1.n}}% of them.",
        "Zebra has {{q1.share}}% of them.",
        "Zebra has {{q9.n}} orders.",
        "Zebra has {{q1[7].n}} orders.",
        "Zebra has {{q1.nope}} orders.",
        "Zebra has {{q1.n orders.",
    ],
)
def test_each_kind_of_unsupported_figure_is_withheld(standin, sentence):
    result = answered(standin, submit(f"Orders differ. {sentence}", "q1"))
    assert "Orders differ." in result.answer
    assert "Zebra" not in everything_shown(result)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 48213 AS n",
        "SELECT CASE WHEN count(*) > 0 THEN 48213 END AS n FROM data",
        "SELECT coalesce(sum(amount), 48213) AS n FROM data WHERE region = 'west'",
        "SELECT count(*) * 0 + 48213 AS n FROM data",
        "SELECT 48213 AS n, count(*) AS total FROM data",
        "SELECT max(x) AS n FROM (VALUES (48213)) t(x)",
        "WITH t AS (SELECT 48000 + 213 AS x) SELECT x AS n FROM t, data LIMIT 1",
        "SELECT '48213' AS n FROM data LIMIT 1",
    ],
)
def test_a_constant_typed_into_a_query_is_not_evidence(standin, query):
    result = answered(standin, submit("It is {{q1.n}}. I repeat, 48213.", "q1", value="q1.n"), query=query)
    assert result.value is None
    assert "48" not in result.answer.partition("The table has")[0]


def test_a_figure_in_the_title_of_a_query_is_held_to_the_same_rule(standin):
    result = answered(standin, submit("Fine."), title="The 48,213 refunds")
    assert "48,213" not in result.to_html()


def test_a_figure_must_be_in_the_evidence_that_its_statement_cites(standin):
    assert "Zebra" not in answered(standin, submit("Fine. Zebra has 400 orders.", "s1")).answer


def test_a_figure_that_the_query_put_in_percent_takes_the_sign(standin):
    query = "SELECT 100.0 * count_if(region = 'north') / count(*) AS rate FROM data"
    assert answered(standin, submit("It is {{q1.rate|1}}%."), query=query).answer.startswith("It is 33.3%.")


def test_a_name_with_digits_that_the_query_looks_for_is_no_figure(standin):
    query = "SELECT count_if(note ILIKE '%printer546%') AS n FROM data"
    assert answered(standin, submit("Printer546 is in {{q1.n}}."), query=query).answer.startswith(
        "Printer546 is"
    )


def test_a_share_that_happens_to_equal_a_quartile_is_still_evidence(standin):
    query = "SELECT avg((note LIKE '%late')::INT) AS share, quantile_cont(amount, 0.25) AS low FROM data"
    assert answered(standin, submit("It is {{q1.share}}.", value="q1.share"), query=query).value == 0.25
