import pytest

import rlm_frames as rlm
from tests.interfaces.test_cli import run
from tests.standin import Fault, Reply, text
from tests.standin.player import is_supervisor


def said(checks, status):
    return " ".join(f"{check}: {message}" for check, _, message in checks.filter(status=status).iter_rows())


def test_a_sound_set_up_passes_for_under_three_cents_and_waits_for_no_batch(standin):
    standin.batches.is_held = True
    checks = rlm.doctor()
    assert set(checks["status"]) == {"ok"}
    assert {"credentials", "model", "batch request", "price", "cache", "worker"} < set(checks["check"])
    assert "read from the prompt cache" in said(checks, "ok")
    assert 0 < standin.bill < 0.03
    assert standin.batches.cancelled


def test_a_model_that_thinks_for_long_is_not_at_fault(standin):
    standin.thinking = 20_000
    assert set(rlm.doctor()["status"]) == {"ok"}
    assert standin.bill < 0.03


@pytest.mark.system
def test_the_command_fails_without_credentials_and_checks_the_rest():
    done = run("doctor")
    assert done.returncode == 1
    assert "Set ANTHROPIC_API_KEY" in done.stdout.splitlines()[0]
    assert done.stdout.splitlines()[-1].split()[:2] == ["ok", "worker:"]


@pytest.mark.parametrize("key", ["plainwords", "plainwords\nmore", "plainwordsé"])
def test_a_bad_key_is_named_and_never_shown(standin, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    standin.script = lambda _: Fault(401, f"No such key as {key}")
    checks = rlm.doctor()
    assert said(checks, "failed").startswith("credentials: ")
    assert "plainwords" not in str(checks.rows())


def test_a_model_that_retires_and_one_that_is_not_known(standin):
    standin.retires_at = {"claude-haiku-5-5": "2031-02-03T00:00:00Z"}
    checks = rlm.doctor(supervisor="claude-nope")
    assert "claude-haiku-5-5 is deprecated, and retires on 2031-02-03" in said(checks, "warning")
    assert "The price of claude-nope is not known" in said(checks, "warning")
    assert said(checks, "failed").startswith("supervisor request: The API does not know the model")


def test_each_fault_of_a_poor_server_has_its_line(standin, monkeypatch, saved):
    monkeypatch.setenv("RLM_FRAMES_CACHE", str(saved("A file is no folder.")))
    standin.batches.is_offered = False
    standin.script = lambda r: Fault(400, "tools are off") if is_supervisor(r) else Reply([text("Hello")])
    checks = rlm.doctor()
    assert checks.filter(status="failed")["check"].to_list() == ["supervisor request", "cache"]
    assert "tools are off" in said(checks, "failed")
    assert checks.filter(status="warning")["check"].str.strip_suffix(" request").to_list() == [
        "rows",
        "analyst",
        "batch",
    ]
