"""Data and scripts that the tests of model runs share."""

import json
from datetime import datetime, timedelta

import polars as pl

import rlm_frames as rlm
from tests.standin import Reply, tool
from tests.standin.player import is_supervisor, said, section, submit


def orders(days=10, each=60):
    """One partition a day. A third of the rows are from the north."""
    numbers = range(days * each)
    return pl.DataFrame(
        {
            "placed": [datetime(2025, 3, 1) + timedelta(days=i // each, minutes=i % each) for i in numbers],
            "region": ["north" if i % 3 == 0 else "south" for i in numbers],
            "amount": [float(i * 37 % 101) for i in numbers],
            "note": ["parcel was late" if i % 4 == 0 else "all fine" for i in numbers],
        }
    )


def supervisor_says(*turns):
    """Script the supervisor's turns, each a list of blocks or a Reply. The last is repeated."""
    remaining = list(turns)

    def script(request):
        if not is_supervisor(request):
            return None
        turn = remaining.pop(0) if remaining[1:] else remaining[0]
        return Reply(turn) if isinstance(turn, list) else turn

    return script


def partition_of(request):
    """Return the label of the partition that an analyst's request is about, or None for the supervisor's."""
    return None if is_supervisor(request) else section(said(request["messages"][0]), "partition")[0]["label"]


def last_told(standin):
    return said([request for request in standin.requests if is_supervisor(request)][-1]["messages"][-1])


def scripted(standin, *turns, data=None, question="What is going on?", **options):
    """Run these turns of tool calls, and then submit unless the last turn does."""
    ending = [] if turns and turns[-1][-1]["name"] == "submit" else [[submit("Done.")]]
    standin.script = supervisor_says(*turns, *ending)
    return rlm.analyze(orders() if data is None else data, question, **options)


def tool_errors(standin):
    requests = [request for request in standin.requests if is_supervisor(request)]
    blocks = {str(b): b for request in requests for m in request["messages"] for b in m["content"]}
    return [block["content"] for block in blocks.values() if block.get("is_error")]


def sent(standin):
    return json.dumps([*standin.requests, *standin.reviews], ensure_ascii=False)


def label(name="mood", text="note", labels=("late", "fine"), using="label", **more):
    choices = [{"name": one, "description": one} for one in labels]
    return tool(
        using, **{"name": name, "text": text, "instruction": "Sort.", "labels": choices, "by": []} | more
    )


def sql(query):
    return tool("sql", title="A result", query=query)
