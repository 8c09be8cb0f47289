"""Code stops a true figure under false words, and lets true sentences through."""

import random
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from tests.models.scripts import last_told, orders, scripted, sql
from tests.standin import Fault, Reply, text
from tests.standin.player import claim, said, submit, verdicts

ROWS = orders(days=10).with_columns(
    year=2020,
    agent=pl.when(pl.col("amount") > 30).then(pl.lit("Beth Anglin")).otherwise(pl.lit("Omar Reyes")),
    month=pl.int_range(pl.len()) % 2 + 7,
    humidity=pl.col("amount") / 2,
    is_late=pl.col("note").str.contains("late"),
    message=pl.format("Accepted for deploy from host port {}", pl.int_range(pl.len()) % 3 + 21),
    status=pl.when(pl.int_range(pl.len()) % 10 == 0).then(500).otherwise(200),
)
BY_REGION = "SELECT region, count(*) AS n, sum(amount) AS total FROM data GROUP BY 1 ORDER BY 1"
BY_DAY = "SELECT placed::DATE AS day, sum(amount) AS total FROM data GROUP BY 1 ORDER BY 1"
BY_MONTH = "SELECT year, month, sum(amount) AS total FROM data GROUP BY ALL ORDER BY ALL"
BY_AGENT = "SELECT agent, count(*) AS n FROM data GROUP BY 1 ORDER BY 1"
PIVOTED = "SELECT count_if(region = 'north') north, count_if(region = 'south') south, count(*) n FROM data"
LAGGED = (
    "SELECT placed::DATE AS day, sum(amount) AS n, lag(n) OVER (ORDER BY day) AS before FROM data"
    " GROUP BY 1 ORDER BY 1"
)
BY_STATUS = "SELECT status, count(*) AS n FROM data GROUP BY 1 ORDER BY 1"
IN_PERCENT = "SELECT 100.0 * count_if(region = 'north') / count(*) AS rate FROM data"
UNDER = "SELECT count(*) AS n FROM data WHERE amount < 48213"
TOP = "SELECT amount FROM data ORDER BY amount DESC LIMIT 7"
PORT = "SELECT count(*) AS n FROM data WHERE message LIKE '%port 22%'"
ERRORS = "SELECT count(*) AS n FROM data WHERE status = 500"
BANDS = (
    "SELECT CASE WHEN amount < 10 THEN '0-9' WHEN amount < 50 THEN '10-49' ELSE '50+' END AS band,"
    " count(*) AS n FROM data GROUP BY 1 ORDER BY 1"
)
QUESTION = "Did refunds cost 71,930 in the last 45 days, and are any over 750 dollars?"

FALSE = [
    (BY_REGION, "North has {{q1[1].n}} orders."),
    (BY_REGION, "NORTH has 400 orders."),
    (BY_REGION, "{{q1[0].region}} has {{q1[1].n}} orders."),
    (BY_REGION, "In the north, there were {{q1[1].n}} orders."),
    (BY_REGION, "North has {{q1[1].n}} and South has {{q1[0].n}}."),
    (BY_REGION, "North and South have {{q1[1].n}} and {{q1[0].n}} orders."),
    (BY_REGION, "North has {{q1[0].n}} orders worth {{q1[1].total}}."),
    (BY_REGION, "{{q1[1].n}} orders came from the north."),
    (BY_REGION + " DESC LIMIT 1", "North leads, with {{q1.n}} orders."),
    ("SELECT count(*) AS n FROM data WHERE region = 'south'", "North has {{q1.n}} orders."),
    (BY_REGION, "With {{q1[1].n}} orders, the north comes last."),
    (BY_STATUS, "There were {{q1[0].n}} 500s."),
    (BY_REGION, "The rate is 0.05."),
    (BY_REGION, "It began on 4 March."),
    (PIVOTED, "North has {{q1.south}} orders."),
    (BY_AGENT, "Omar has {{q1[0].n}} orders."),
    (
        "SELECT month - 6 AS quarter, year, avg(amount) n FROM data GROUP BY ALL ORDER BY 1",
        "Q2 2020 had {{q1.n}}.",
    ),
    ("SELECT avg(is_late::INT) AS gap FROM data", "The gap is {{q1.gap}} percentage points."),
    (BY_REGION, "The nine regions differ."),
    (PORT, "They logged in 22 times."),
    ("SELECT sum(amount) / 1000 AS x FROM data", "Sales were {{q1.x}} million."),
    (BY_DAY, "On 3 March sales were {{q1[3].total}}."),
    (BY_MONTH, "August 2020 had {{q1[0].total}}."),
    (BY_MONTH, "September 2020 had the most."),
    (BY_STATUS, "Status 500 has {{q1[0].n}} rows."),
    (BY_REGION, "Orders rose from {{q1[1].n}} to {{q1[0].n}}."),
    (BY_REGION, "Orders fell to {{q1[1].n}} from {{q1[0].n}}."),
    ("SELECT min(amount) - max(amount) AS change FROM data", "It rose by {{q1.change}}."),
    (IN_PERCENT, "The rate is {{q1.rate|percent}}."),
    ("SELECT round(avg(is_late::INT * 100) / 40, 2) AS x FROM data", "The rate is {{q1.x|percent}}."),
    ("SELECT avg(humidity) AS x FROM data", "The mean is {{q1.x|percent}}."),
    ("SELECT count_if(is_late) / count(*) AS late_pct FROM data", "The rate is {{q1.late_pct}}%."),
    (UNDER, "Refunds cost 48,213."),
    (UNDER, "The 48,213 refunds were small."),
    (UNDER, "There are {{q1.n}} orders over 48,213."),
    (TOP, "There were 7 refunds."),
    (PORT, "There were 22 logins."),
    (ERRORS, "There were 500 errors."),
    (BANDS, "The 0-9 band has {{q1[1].n}} orders."),
    (BY_MONTH, "Only 7 months had sales."),
    (BY_REGION, "Orders peak at 750 dollars."),
    (BANDS, "There were 49 refunds."),
    (BY_REGION, "Refunds cost 71,930."),
    (BY_REGION, "The mean is 750."),
    ("SELECT CASE WHEN amount > 5 THEN '48213 refunds' END AS x FROM data LIMIT 2", "It is {{q1[1].x}}."),
    ("SELECT CASE WHEN amount < 48213 THEN 48213 END AS x FROM data LIMIT 1", "Refunds cost {{q1.x}}."),
    ("SELECT DATE '2031-04-05' AS worst, count(*) AS n FROM data", "The worst day was {{q1.worst}}."),
    ("SELECT i, (SELECT count(*) FROM data) AS n FROM range(48213, 48214) t(i)", "Refunds cost {{q1.i}}."),
]
TRUE = [
    (BY_REGION, "South has {{q1[1].n}} orders, against {{q1[0].n}} for North."),
    (BY_REGION, "North and South have {{q1[0].n}} and {{q1[1].n}} orders respectively."),
    (BY_REGION, "South ({{q1[1].n}}) leads North ({{q1[0].n}})."),
    (BY_REGION, "South is ahead of North, with {{q1[1].n}} orders."),
    (BY_REGION, "After South, the next has {{q1[0].n}} orders."),
    (BY_REGION, "North's 200 orders are fewer than the leader's 400."),
    (BY_REGION, "Orders rose from {{q1[0].n}} in North to {{q1[1].n}} in South."),
    (BY_DAY, "Between 1 March and 10 March, one day had {{q1[3].total}}."),
    (BY_DAY, "Sales were {{q1[3].total}} on the 4th."),
    (BY_REGION, "North is the only one with {{q1.n}} orders."),
    (BY_DAY, "The two first days had {{q1[0].total}} and {{q1[1].total}}."),
    ("SELECT max(amount)::INT AS loss_millions FROM data", "The loss was ${{q1.loss_millions}} million."),
    ("SELECT median(amount) AS x FROM data", "The p50 is {{q1.x}}."),
    ("SELECT amount // 40 * 40 AS b, count(*) n FROM data GROUP BY 1 ORDER BY 1", "{{q1[2].n}} are 80-120."),
    (BY_REGION + " LIMIT 1", "North came first, and South began {{q1.n}} orders later."),
    (LAGGED, "On 2 March there were {{q1[1].n}}, against 1 March's {{q1[1].before}}."),
    (PIVOTED, "North has {{q1.north}} of {{q1.n}} orders, and South {{q1.south}}."),
    (BY_AGENT, "Beth has {{q1[0].n}} orders, more than Omar's {{q1[1].n}}."),
    ("SELECT quantile_cont(amount, 0.95) AS x FROM data", "95% of orders are under {{q1.x}}."),
    ("SELECT hour(placed) AS h, count(*) AS n FROM data GROUP BY 1", "{{q1.h}}:00 had {{q1.n}} orders."),
    ("SELECT amount // 25 * 25 + 24 AS hi FROM data GROUP BY 1 ORDER BY 1", "One ends at {{q1[1].hi}}."),
    ("SELECT count(*) AS next_day FROM data", "There were {{q1.next_day}}."),
    (BY_DAY, "Between 2 and 6 March, one day had {{q1[3].total}}."),
    (BY_MONTH, "By mid-2020 sales were {{q1.total}}."),
    (ERRORS, "There were {{q1.n}} 5xx responses."),
    ("SELECT sum(amount) / 1e3 AS x FROM data", "Sales were {{q1.x|1}} thousand dollars."),
    ("SELECT quarter(placed) + 0 AS quarter, count(*) AS n FROM data GROUP BY 1", "Q1 had {{q1.n}} orders."),
    ("SELECT hour(placed) AS h, count(*) AS n FROM data GROUP BY 1", "At 12 am there were {{q1.n}} orders."),
    ("SELECT pearson(amount, humidity).p AS p FROM data", "They are related (p < 0.001)."),
    ("SELECT sum(amount) / 1e3 AS x FROM data", "Sales were ${{q1.x|1}}k."),
    (ERRORS, "The commonest 500 comes {{q1.n}} times."),
    (BY_DAY, "On 4 March sales were {{q1[3].total}}."),
    (BY_MONTH, "August 2020 had {{q1[1].total}}."),
    (BY_MONTH, "August sales went from {{q1[0].total}} in July to {{q1[1].total}}."),
    (BY_STATUS, "Status 500 has {{q1[1].n}} rows."),
    (IN_PERCENT, "The rate is {{q1.rate|1}}%."),
    ("SELECT 100.0 * count_if(amount = 7 AND is_late) / count(*) AS x FROM data", "It is {{q1.x|2}}%."),
    ("SELECT avg(humidity) AS x FROM data", "The mean is {{q1.x|2}}%."),
    ("SELECT avg(is_late::INT) AS late_pct FROM data", "The rate is {{q1.late_pct|percent}}."),
    (UNDER, "There are {{q1.n}} orders under 48,213."),
    (UNDER, "No order is over 48,213."),
    (TOP, "The top 7 reach {{q1.amount}}."),
    (TOP, "The seven largest reach {{q1.amount}}."),
    (PORT, "Port 22 had {{q1.n}} logins."),
    (ERRORS, "There were {{q1.n}} HTTP 500 errors."),
    (ERRORS, "There were {{q1.n}} requests with status 500."),
    ("SELECT count(*) AS n FROM data WHERE amount BETWEEN 17 AND 42", "{{q1.n}} are from 17 to 42."),
    ("SELECT quantile_cont(amount, 0.95) AS x FROM data", "The 95th percentile is {{q1.x}}."),
    (BY_REGION, "In the last 45 days North had {{q1.n}} orders, not 71,930."),
    (BANDS, "The {{q1[1].band}} band has {{q1[1].n}} orders, and 0-9 has {{q1[0].n}}."),
    (
        "SELECT floor(amount / 10) * 10 AS bucket, count(*) AS n FROM data GROUP BY 1 ORDER BY 1",
        "In bands of 10, that from {{q1[1].bucket}} has {{q1[1].n}} orders.",
    ),
    (
        "SELECT d::DATE AS day, count(placed) AS n FROM generate_series(DATE '2025-03-09', DATE '2025-03-12',"
        " INTERVAL 1 DAY) t(d) LEFT JOIN data ON placed::DATE = d GROUP BY 1 ORDER BY 1",
        "On {{q1[2].day}} there were {{q1[2].n}} orders.",
    ),
    (
        "WITH e AS (SELECT regexp_extract(message, 'for (\\S+) from (\\S+)', ['u', 'ip']) x FROM data)"
        " SELECT x.u usr, x.ip ip FROM e LIMIT 1",
        "The user was {{q1.usr}}.",
    ),
]


def submitted_together(standin, cases):
    """Return the cases whose sentences reach the reader. Sharing runs keeps these tests quick."""
    kept = []
    for start in range(0, len(cases), 8):
        batch = cases[start : start + 8]
        claims = [claim(s.replace("{{q1", f"{{{{q{i}"), f"q{i}") for i, (_, s) in enumerate(batch, 1)]
        answer = submit("Done.", "s1", risks=claims)
        result = scripted(
            standin, [sql(q) for q, _ in batch], [answer], data=ROWS, question=QUESTION, cache=False
        )
        assert all(result.evidence[f"q{i}"].basis == "exact" for i in range(1, len(batch) + 1))
        kept += [case for i, case in enumerate(batch, 1) if f"(q{i})" in result.to_markdown()]
    return kept


def test_false_sentences_are_stopped_by_code_alone(standin):
    assert [sentence for _, sentence in submitted_together(standin, FALSE)] == []


def test_true_sentences_stand(standin):
    kept = submitted_together(standin, TRUE)
    assert [case[1] for case in TRUE if case not in kept] == []


def test_a_figure_stands_only_under_its_own_name_whatever_the_names_and_the_order(standin):
    draw, cases, true = random.Random(3), [], []
    names = ["New York", "york", "São Paulo", "db-2", "O'Hare", "Retail & Trade"]
    forms = ["{0} has {1}.", "We saw {1} in {0}.", "For {0}, the total is {1}.", "{0}: {1}."]
    data = pl.DataFrame({"place": [name for i, name in enumerate(names, 1) for _ in range(i * 11)]})
    query = "SELECT place, count(*) AS n FROM data GROUP BY 1 ORDER BY 2"
    for _ in range(12):
        named, row = draw.randrange(6), draw.randrange(6)
        named = row if draw.random() < 0.4 else named
        name = draw.choice([str.upper, str.lower, str])(names[named])
        cases.append(claim(draw.choice(forms).format(name, f"{{{{q1[{row}].n}}}}"), "q1"))
        true += [cases[-1]["text"].replace(f"{{{{q1[{row}].n}}}}", str(11 * row + 11))] * (named == row)
    result = scripted(standin, [sql(query)], [submit("Done.", "s1", risks=cases)], data=data)
    shown = [line for line in result.to_markdown().splitlines() if line.endswith("(q1)")]
    assert 0 < len(true) < 12
    assert {line[2:-5].replace("\\", "").lower() for line in shown} == set(map(str.lower, true))


def test_a_key_of_the_value_must_name_its_own_row(standin):
    def value(written):
        return scripted(standin, [sql(BY_REGION)], [submit("Done.", "q1", value=written)], cache=False).value

    assert value('{"south": "{{q1[1].n}}"}') == {"south": 400}
    assert value('{"north": "{{q1[1].n}}"}') is None


def test_the_reader_is_told_of_samples_fits_and_typed_constants(standin):
    queries = {
        "SELECT count(*) + 47613 AS x FROM data": ("exact", "47,613"),
        "SELECT sum(amount) * 1.37 AS x FROM data": ("exact", "1.37"),
        "SELECT count(*) AS x FROM data USING SAMPLE 50 ROWS": ("estimated", "no interval"),
        "SELECT regr_intercept(amount, epoch(placed)) AS x FROM data": ("modelled", "no interval"),
        "SELECT avg(amount) * 12 AS x, avg(amount) * 7 AS next_week FROM data": ("modelled", "next_week"),
        "SELECT sum(amount) * 1.2 / 1000 / 60 AS x FROM data": ("exact", None),
        "SELECT count_if(is_late) / 600 AS x FROM data": ("exact", None),
        "SELECT amount AS x FROM data USING SAMPLE 5 ROWS": ("exact", None),
    }
    words = " ".join(f"It is {{{{q{i}.x}}}}." for i in range(1, 9)) + " That is in a sample of 50 rows."
    result = scripted(standin, list(map(sql, queries)), [submit(words)], data=ROWS, question="With 20% tax?")
    assert "a sample of 50 rows" in result.answer
    for i, (basis, told) in enumerate(queries.values(), 1):
        evidence = result.evidence[f"q{i}"]
        assert (evidence.basis, len(evidence.caveats)) == (basis, int(bool(told)))
        assert not told or (told in evidence.caveats[0] and evidence.caveats[0] in result.answer)


def test_the_reader_is_told_of_a_join_that_repeats_rows_and_only_then(standin):
    shop = {
        "orders": pl.DataFrame({"order_id": [1, 2], "order_total": [30, 5]}),
        "lines": pl.DataFrame({"order_id": [1, 1, 1, 2], "kind": ["tea"] * 3 + ["cup"], "qty": [1, 2, 3, 4]}),
    }
    joined = "lines JOIN orders USING (order_id)"
    repeats = {
        f"SELECT sum(order_total) AS x FROM {joined} WHERE kind = 'tea'": True,
        f"WITH j AS (SELECT kind, order_total AS t FROM {joined}) SELECT avg(t) AS x FROM j": True,
        "SELECT count(*) AS x FROM lines a JOIN lines b ON a.order_id = b.order_id": True,
        f"SELECT sum(order_total) AS x FROM {joined} WHERE kind = 'cup'": False,
        f"SELECT qty, sum(order_total) AS x, sum(qty * order_total) FROM {joined} GROUP BY 1": False,
        f"SELECT sum(order_total) AS x FROM (SELECT DISTINCT order_id, order_total FROM {joined})": False,
    }
    result = scripted(standin, list(map(sql, repeats)), [submit("Tea orders total {{q1.x}}.")], data=shop)
    assert [bool(result.evidence[f"q{i}"].caveats) for i in range(1, 7)] == list(repeats.values())
    assert "The join repeats rows of orders, so sum(order_total)" in result.answer
    assert "repeats rows" in last_told(standin)


def test_a_decimal_keeps_its_digits(standin):
    data = pl.DataFrame(
        {"day": [date(2025, 1, 1)] * 2, "cost": [Decimal("1234567890123456.00"), Decimal("0.79")]}
    )
    words = "It is {{q1.x}}. So 1,234,567,890,123,456.75."
    result = scripted(
        standin, [sql("SELECT sum(cost) AS x FROM data")], [submit(words, value="q1.x")], data=data
    )
    assert result.answer.startswith("It is 1,234,567,890,123,456.79. (q1)")
    assert result.value == Decimal("1234567890123456.79")


def objecting_to(word):
    def script(request):
        return Reply([text(verdicts(request, lambda words: "It is 98765, a count." * (word in words)))])

    return script


def test_the_second_reader_sends_a_sentence_back_and_then_withholds_it(standin):
    standin.review_script = objecting_to("median")
    answer = submit("North has {{q1.n}} orders. Its median is {{q1.total}}.")
    result = scripted(standin, [sql(BY_REGION)], [answer])
    assert "It is 98765, a count." in last_told(standin)
    assert result.answer.startswith("North has 200 orders. (q1)")
    assert "98765" not in result.to_markdown()
    (review,) = standin.reviews
    assert review["model"] == "claude-haiku-5-5"
    assert all(part in said(review["messages"][0]) for part in (BY_REGION, "200 [q1 row 0, n]"))
    assert result.usage.filter(model="claude-haiku-5-5")["dollars"].item() < 0.01


def test_a_repaired_sentence_is_read_again(standin):
    standin.review_script = objecting_to("median")
    turns = [submit("The median is {{q1.total}}.")], [submit("The sum is {{q1.total}}.")]
    assert scripted(standin, [sql(BY_REGION)], *turns).answer.startswith("The sum is")
    assert len(standin.reviews) == 2


@pytest.mark.parametrize(
    ("reply", "options"), [(Fault(400, "No."), {}), (Reply([text("Fine.")]), {}), (None, {"max_calls": 2})]
)
def test_without_the_second_reader_the_answer_stands_and_says_so(standin, reply, options):
    standin.review_script = lambda request: reply
    result = scripted(standin, [sql(BY_REGION)], [submit("North has {{q1.n}} orders.")], **options)
    assert result.answer.startswith("North has 200 orders.")
    assert "the second model did not check" in result.answer
