"""The stand-in refuses what the API refuses, or the other tests prove nothing."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

import rlm_frames as rlm
from tests.conftest import ROOT
from tests.models.scripts import orders

HELLO = {"role": "user", "content": "Hello"}
REQUEST = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": [HELLO]}


def schema(**field):
    closed = {"type": "object", "properties": {"x": field}, "required": ["x"], "additionalProperties": False}
    return {"output_config": {"format": {"type": "json_schema", "schema": closed}}}


@pytest.mark.parametrize(
    "change",
    [
        {"extra_body": {"temperature": 0}},
        {"thinking": {"type": "disabled"}},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"tool_choice": {"type": "any"}},
        {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}},
        {"messages": [HELLO, {"role": "assistant", "content": "{"}]},
        {
            "messages": [
                HELLO,
                {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
                HELLO,
            ]
        },
        schema(type="integer", minimum=0),
        schema(oneOf=[{"type": "string"}]),
        schema(type="object"),
        schema(**{"$ref": "#"}),
    ],
)
def test_refuses(standin, change):
    with pytest.raises(anthropic.BadRequestError):
        anthropic.Anthropic().messages.create(**REQUEST | change)
    standin.refused.clear()


def test_refuses_thinking_after_an_edit(standin):
    create = anthropic.Anthropic().messages.create
    turn = create(**REQUEST).to_param()
    assert create(**REQUEST | {"messages": [HELLO, turn, HELLO]}).stop_reason == "end_turn"
    with pytest.raises(anthropic.BadRequestError, match="history"):
        create(**REQUEST | {"messages": [HELLO | {"content": "Hi"}, turn, HELLO]})
    standin.refused.clear()


@pytest.fixture
def started():
    servers = []

    def start(*options):
        command = [sys.executable, "-m", "tests.standin", "--port", "0", *map(str, options)]
        servers.append(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
        return anthropic.Anthropic(
            api_key="dummy", base_url=servers[-1].stdout.readline().strip().partition("=")[2], timeout=30
        )

    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.mark.system
def test_command_line_labels_rows_from_a_file(started, saved):
    client = started("--latency", 0.01, "--labels", saved("text,label\nparcel was late,lateness\n"))
    result = rlm.analyze(orders(), "What goes wrong?", client=client)
    labelled = next(e.frame for e in result.evidence.values() if "rows_labelled" in e.frame.columns)
    assert (labelled["label"].unique().to_list(), labelled["rows_labelled"].sum()) == (["lateness"], 150)


@pytest.mark.system
def test_relay_waits_for_a_reply_file(started, tmp_path):
    client = started("--relay", tmp_path)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(client.messages.create, **REQUEST)
        while not (tmp_path / "0001.request.json").exists() and not reply.done():
            time.sleep(0.02)
        assert json.loads((tmp_path / "0001.request.json").read_text()) == REQUEST
        (tmp_path / "0001.reply.json").write_text('[{"type": "text", "text": "Relayed"}]')
        assert reply.result().content[-1].text == "Relayed"
