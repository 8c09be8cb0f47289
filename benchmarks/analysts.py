"""How much analysts read and what it costs, against the stand-in. It says nothing of Claude's answers."""

import random
import re
import time
from datetime import datetime, timedelta

import anthropic
import polars as pl

import rlm_frames as rlm
from tests.standin import StandIn

QUESTION = "What stands out?"


def short_texts(count, labels):
    """Make different texts of about 100 bytes over a year, each with one of 40 themes."""
    draw = random.Random(count)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 8))) for _ in range(3_000)]
    texts = [" ".join(draw.choices(words, k=17)) for _ in range(count)]
    labels.update((text, f"theme of {draw.choice(words[:40])}") for text in texts)
    times = [datetime(2025, 1, 1) + timedelta(days=365 * i / count) for i in range(count)]
    return pl.DataFrame({"opened": times, "region": draw.choices("NESW", k=count), "text": texts})


if __name__ == "__main__":
    with StandIn(keeps_requests=False) as standin:
        rlm.configure(client=anthropic.Anthropic(api_key="dummy", base_url=standin.url), cache=False)
        for size in (8_000, 30_000, 1_000_000):
            data, monthly = rlm.read(short_texts(size, standin.labels)), rlm.by_time("1mo")
            expected, start = rlm.plan(data, QUESTION, partition=monthly).dollars, time.perf_counter()
            result = rlm.analyze(data, QUESTION, partition=monthly)
            seconds, read = time.perf_counter() - start, re.search(r"rows: (.*?) of the", result.answer)[1]
            largest = max(call.tokens.prompt for call in result.trace)
            basis, spent = (
                result.frequencies.filter(column="theme")["basis"][0],
                result.usage["dollars"].sum(),
            )
            print(
                f"{size:,} texts: {read} read, themes {basis}, ${spent:.3f} (planned ${expected:.3f}),"
                f" {len(result.trace)} requests of up to {largest:,} tokens, {seconds:.1f} s"
            )
