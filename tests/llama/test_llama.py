"""Run with `pytest -m llama`: the product against a server that we did not write.

It needs the llama extra, and `llama-server` from conda-forge's llama.cpp on the PATH. The model's answers
are useless. Each call must still end within its caps, with a result or an error that names the cause.
"""

import warnings

import anthropic
import pytest

import rlm_frames as rlm
from tests.llama.model import gguf_model
from tests.llama.server import llama_server
from tests.models.scripts import orders

pytestmark = pytest.mark.llama
MODEL, TEXTS = "smollm2", ["You charged me twice", "The app closes at once", "Where is my parcel?"]


@pytest.fixture(scope="module")
def model(request):
    return gguf_model(request.config.cache.mkdir("llama"))


@pytest.fixture(scope="module")
def server(model):
    with llama_server(model, context_tokens=8_192) as url:
        yield url


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_FRAMES_CACHE", str(tmp_path))
    rlm.configure(supervisor=MODEL, analyst=MODEL, request_timeout=180, silence_timeout=180, retries=0)


def client(url):
    return anthropic.Anthropic(api_key="dummy", base_url=url)


def test_doctor(server):
    checks = rlm.doctor(client=client(server))
    print(*checks.iter_rows(), sep="\n")
    statuses = dict(checks.select("check", "status").iter_rows())
    assert [statuses[check] for check in ("credentials", "text request")] == ["ok", "ok"]
    assert [statuses[check] for check in ("model", "batch request", "price")] == ["warning"] * 3


def test_analyze(server):
    result = rlm.analyze(orders(days=2), "How many orders are there?", client=client(server), max_calls=4)
    print(result.notes)
    assert 0 < len(result.trace) <= 4
    assert result.level == "best_effort"
    assert any(cause in result.notes[0] for cause in ("called no tool", "timed out", "max_calls"))


def test_classify(server):
    before = rlm.usage()["calls"].sum()
    try:
        with warnings.catch_warnings(action="ignore", category=rlm.FailedRowsWarning):
            found = rlm.classify(TEXTS, ["billing", "bug"], client=client(server), max_calls=30, details=True)
    except rlm.BudgetError as error:
        print(error)
        assert "max_calls" in str(error)
    else:
        print(found.rows())
        assert (found["value"].is_in(["billing", "bug"]) | found["reason"].is_not_null()).all()
    assert 0 < rlm.usage()["calls"].sum() - before <= 30


def test_a_context_that_is_too_small_is_named(model):
    with llama_server(model, context_tokens=512) as url:
        assert "context size" in rlm.analyze(orders(), "Why?", client=client(url)).notes[0]
        with pytest.raises(rlm.ModelError, match="context size"):
            rlm.classify(TEXTS, {"billing": "About money. " * 500, "bug": "A fault."}, client=client(url))
