"""Every kind of fact has a sentence, and evidence whose query returns its frame."""

import dataclasses
import subprocess
import sys
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rlm_frames as rlm
from rlm_frames.display.charts.dispatch import finding_of
from rlm_frames.engine import guard
from rlm_frames.engine.fetching import to_polars
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.survey.overview import overview
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import survey
from tests.conftest import ROOT
from tests.models.scripts import orders, partition_of
from tests.standin import Reply, text
from tests.standin.player import item, report

START = datetime(2025, 3, 3)


def sensors(rng):
    """Hourly readings across a change of the clocks, with an anomaly of each shape and a gap."""
    hours = np.arange(24 * 42)
    noise = rng.normal(0, 2, (5, len(hours)))

    def during(first, length):
        return (first <= hours) & (hours < first + length)

    times = pl.Series(np.datetime64(START, "us") + hours.astype("timedelta64[h]"))
    return pl.DataFrame(
        {
            "at": times.dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York"),
            "value": 100 + noise[0] + 30 * np.sin(hours / 12 * np.pi) + 35 * np.isin(hours, [306, 594]),
            "start": 100 + noise[1] - 30 * during(600, 8),
            "peak": 100 + noise[2] + 15 * (hours >= 600),
            "cycle": 100 + noise[3] + 7 * during(600, 60) * (-1) ** hours,
            "rows": np.where(during(600, 40), 100, 100 + noise[4]),
        }
    ).filter(~during(100, 12))


def sales(rng, height=3_000):
    days = np.sort(rng.uniform(0, 160, height))
    placed = np.datetime64(START, "us") + (days * 86_400).astype("timedelta64[s]")
    return days, pl.DataFrame({"placed": placed, "region": rng.choice(["north", "south", "east"], height)})


def changing_mix(rng):
    """Prices rise as sales move to the web, and one region's costs rise."""
    days, rows = sales(rng)
    is_web, is_north = rng.random(len(days)) < days / 160, (rows["region"] == "north").to_numpy()
    return rows.with_columns(
        channel=np.where(is_web, "web", "shop"),
        price=rng.normal(100, 10, len(days)) + 100 * is_web,
        cost=rng.normal(100, 10, len(days)) + days * is_north,
    )


def faulty(rng):
    days, rows = sales(rng)
    row = pl.int_range(pl.len())
    rows = rows.with_columns(
        pl.when(row == 9).then(datetime(1900, 1, 1)).otherwise("placed").alias("placed"),
        closed=pl.when(row % 50 > 0).then(pl.col("placed") + pl.duration(minutes=row * 7 % 500 - 3)),
        weight=np.where(rng.random(len(days)) < 0.02, -999, rng.normal(50, 5, len(days))),
        grade=pl.when(pl.Series((days < 100) | (rng.random(len(days)) < 0.5))).then(pl.lit("a")),
    )
    return pl.concat([rows, rows[100::50]]).filter(
        (pl.col("region") != "east") | (pl.col("placed") > datetime(2025, 4, 25))
    )


def related(rng, height=600):
    """No times: columns that vary together, one customer who buys most, and a word in the notes."""
    size, region = (
        rng.normal(100, 10, height),
        rng.choice(["north", "south", "east"], height, p=[0.6, 0.2, 0.2]),
    )
    return pl.DataFrame(
        {
            "region": region,
            "gift": np.where((region == "east") & (rng.random(height) < 0.6), "yes", "no"),
            "customer": [f"c{i}" for i in rng.integers(0, 60, height)],
            "size": size.round(),
            "spend": np.where(np.arange(height) == 7, 1e6, size + rng.normal(0, 9, height)),
        }
    )


def notes(rng):
    """Weekday notes, with a word that comes into use and a burst from one region."""
    days, rows = sales(rng)
    words = np.where(rng.random(len(days)) < (days > 100) / 2, "Toner", "Paper")
    machines = np.where(rng.random(len(days)) < 0.2, 546, rng.integers(0, 500, len(days)))
    rows = rows.with_columns(
        note=pl.Series([f"{w} in Printer{m}" for w, m in zip(words, machines, strict=True)])
    )
    burst = rows[:150].with_columns(pl.col("placed").dt.replace(month=5, day=14), region=pl.lit("north"))
    return pl.concat([rows, burst]).filter(pl.col("placed").dt.weekday() < 6)


def app_log():
    events = [(minute, f"INFO Served request {minute}") for minute in range(1_440)]
    events += [
        (minute, "ERROR Broker refused the connection\n  at a.B.c(B.java:1)") for minute in range(600, 630)
    ]
    events += [(minute, "INFO Cache refreshed") for minute in range(900, 1_440, 10)]
    events += [(631, "INFO Reconnected to the broker")]
    return "".join(f"{START + timedelta(minutes=minute)} {line}\n" for minute, line in sorted(events))


def access_log():
    line = '10.0.0.1 - - [25/Mar/2024:17:05:{:02} +0000] "GET /{} HTTP/1.1" 200 100\n'
    return "".join(line.format(int(i**0.8), "ab"[i > 20]) for i in (0, 0, *range(30)))


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    """Each input's study, and its facts together with those inside them."""
    inputs = [make(np.random.default_rng(0)) for make in (sensors, changing_mix, faulty, related, notes)]
    for make in (app_log, access_log):
        inputs.append(tmp_path_factory.mktemp("logs") / "server.log")
        inputs[-1].write_text(make())
    studies = [Study(rlm.read(data), "Does size differ by region?", Ledger()) for data in inputs]
    return [(s, [*nested(survey(s, "auto").facts), overview(s.profile, s.runner)]) for s in studies]


def nested(values):
    for value in values:
        if isinstance(value, tuple):
            yield from nested(value)
        elif isinstance(value, Fact):
            yield value
            yield from nested(getattr(value, field.name) for field in dataclasses.fields(value))


def assert_same(found, frame):
    assert_frame_equal(found, frame, rel_tol=1e-9, abs_tol=0)


def test_the_inputs_reach_every_kind_of_fact(surveys):
    modules = [module for name, module in sys.modules.items() if name.startswith("rlm_frames.survey.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    kinds = {kind for kind in classes if issubclass(kind, Fact)}
    reached = {base for _, facts in surveys for fact in facts for base in type(fact).__mro__}
    assert len(kinds) > 30
    assert kinds - reached == set()


def test_every_fact_has_a_sentence_that_cites_it(surveys):
    for fact in (fact for _, facts in surveys for fact in facts):
        statement = finding_of(fact).statement
        assert statement.evidence[0] == fact.evidence.id
        assert statement.text.endswith(".")


def test_every_query_passes_the_guard_and_returns_its_frame_in_plain_duckdb(surveys):
    for study, _ in surveys:
        with duckdb.connect() as con:
            con.execute(f"SET TimeZone = '{study.dataset.database.store.zone}'")
            con.register("given", study.dataset.to_polars().to_arrow())
            con.execute("CREATE TABLE data AS FROM given")
            con.execute("CREATE VIEW data_numbered AS SELECT rowid + 1 AS _row, * FROM data")
            for evidence in study.ledger.values():
                guard.check(guard.parse(con, evidence.query), {"data", "data_numbered"})
                assert_same(to_polars(con.sql(evidence.query)), evidence.frame)
                assert evidence.method is None


def test_a_seasons_query_runs_on_later_data(surveys):
    _, facts = surveys[4]
    season = next(fact for fact in facts if fact.kind == "season")
    later = notes(np.random.default_rng(0)).with_columns(pl.col("placed") + timedelta(weeks=52))
    found = rlm.read(later).database.query(season.evidence.query)
    assert_same(found, season.evidence.frame)


def test_a_stray_time_in_other_data_is_not_bridged_with_empty_periods(surveys):
    study, facts = surveys[6]
    peak = next(fact for fact in facts if fact.kind == "series")
    stray = (
        pl.when(pl.col("line") == 1).then(pl.col("timestamp").dt.replace(year=1970)).otherwise("timestamp")
    )
    found = rlm.read(study.dataset.to_polars().with_columns(timestamp=stray)).database.query(
        peak.evidence.query
    )
    assert found["value"].max() == peak.value


def test_analysts_evidence_returns_its_counted_columns_and_names_the_others(standin):
    def script(request):
        if not (label := partition_of(request)):
            return None
        is_first = label == "1 Mar 2025"
        shape = {"column": "amount", "shape": "uniform", "text": "As elsewhere", "confidence": 0.5}
        dear = item("Dear", [("amount", ">", "20" if is_first else "30")])
        kinds = [dear, *[item("Unhappy", rows=[1, 5, 5])] * is_first]
        return Reply([text(report(frequencies=kinds, distributions=[shape], anomalies=[dear]))])

    standin.script, data = script, rlm.read(orders())
    made = [one for name, one in rlm.analyze(data, "What goes wrong?").evidence.items() if name[0] == "a"]
    assert len({evidence.title for evidence in made}) == 6
    for evidence in made:
        found = data.database.select(evidence.query, timeout=60, is_modest=True).frame
        assert_same(found, evidence.frame.select(found.columns))
        added = set(evidence.frame.columns) - set(found.columns)
        assert added >= evidence.typed
        assert all(name in evidence.method for name in added)


def test_a_run_that_draws_nothing_imports_neither_matplotlib_nor_scipy_stats():
    program = (
        "import sys, rlm_frames as rlm\n"
        "assert rlm.analyze('sample_data/metrics.csv', 'Why?', offline=True).answer\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert not {"matplotlib", "scipy.stats"} & set(loaded)
