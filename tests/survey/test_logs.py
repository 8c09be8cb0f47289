import random
from datetime import datetime, timedelta

import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.evidence.facts.logs import TopTraffic
from tests.survey.surveying import facts

START = datetime(2024, 3, 25)


@pytest.fixture
def surveyed(saved):
    """Survey a day with a request each minute, unless `silent`, and the given (minute, line) pairs."""

    def survey(*extra, silent=()):
        steady = [
            (minute, f"INFO Served request {minute}") for minute in range(1_440) if minute not in silent
        ]
        lines = (
            f"{START + timedelta(minutes=minute)} {line}\n" for minute, line in sorted([*steady, *extra])
        )
        return rlm.analyze(saved("".join(lines), "app.log"), "What happened?")

    return survey


def test_an_episode_its_recovery_and_its_relapse(surveyed):
    failures = [
        (minute, "ERROR Broker refused the connection") for minute in [*range(600, 630), *range(700, 710)]
    ]
    result = surveyed(*failures, (631, "INFO Reconnected to the broker"))
    assert result.anomalies.filter(kind="episode").select(
        pl.col("start", "end").dt.strftime("%H:%M"), "observed"
    ).rows() == [
        ("10:00", "10:29", 30),
        ("11:40", "11:49", 10),
    ]
    assert "came back 10 times from 25 Mar 2024 11:40 to 11:49" in result.answer
    assert "at 25 Mar 2024 10:31, comes the rare line “Reconnected to the broker”" in result.answer


@pytest.mark.parametrize(
    ("kind", "minutes", "at"),
    [
        ("new", range(900, 1_440, 10), "15:00"),
        ("vanished", range(0, 601, 10), "10:00"),
        ("burst", range(700, 730), "11:40"),
    ],
)
def test_a_kind_of_message_that_comes_or_goes(surveyed, kind, minutes, at):
    result = surveyed(*((minute, "INFO Cache refreshed") for minute in minutes))
    assert result.anomalies.filter(column="template").select(
        "kind", pl.col("at").dt.strftime("%H:%M")
    ).rows() == [(kind, at)]
    assert "Cache refreshed" in result.findings["text"][0]


def test_a_silence_and_a_rare_line(surveyed):
    result = surveyed((50, "WARN Certificate expires soon"), silent=range(300, 420))
    assert "no events for 2.02 h, between 25 Mar 2024 04:59 and 25 Mar 2024 07:00" in result.answer
    assert "rare: “Certificate expires soon”" in result.answer


@pytest.mark.parametrize("seed", range(5))
def test_errors_that_come_all_the_time_are_no_anomaly(surveyed, seed):
    minutes = random.Random(seed).sample(range(1_440), 30 * (seed + 1))
    assert surveyed(*((minute, "ERROR Card declined") for minute in minutes)).anomalies.is_empty()


def test_an_access_log_by_requests_and_by_bytes(saved):
    requests = [("10.0.0.1", "/", 200, 100)] * 30 + [
        ("10.0.0.2", "/film", 200, 9_000_000),
        ("10.0.0.3", "/gone", 404, 0),
    ]
    lines = (
        f'{ip} - - [25/Mar/2024:17:05:{i:02} +0000] "GET {path} HTTP/1.1" {status} {size}\n'
        for i, (ip, path, status, size) in enumerate(requests)
    )
    found = facts(saved("".join(lines), "access.log"))
    tops = {(f.column, f.measure): (f.value, f.total) for f in found if isinstance(f, TopTraffic)}
    assert tops["client", "requests"] == ("10.0.0.1", 30)
    assert tops["path", "bytes"] == ("/film", 9_000_000)


def test_the_neutron_outage(real_data):
    result = rlm.analyze(real_data / "logs/hotsos/neutron_dhcp_agent.log", "What went wrong?")
    top = " ".join(result.findings["text"][:3])
    for words in (
        "ECONNREFUSED",
        "impl_rabbit",
        "4 Feb 2022 09:38",
        "MessagingTimeout",
        "back 34 times from 4 Feb 2022 10:59",
    ):
        assert words in top
    assert "153 errors" in result.answer
