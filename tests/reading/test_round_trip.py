"""A table written in any supported dialect reads back equal."""

import csv
import gzip
import io
import random
from datetime import date, datetime, timedelta

import pytest

import rlm_frames as rlm

WORDS = [
    "bolt",
    "Oak, Ash",
    'pipe 2"',
    '"quoted"',
    "two\nlines",
    "a;b",
    "x|y",
    "#5",
    "it's",
    "café crème",
    "tab\there",
]


def written_number(value, decimal, thousands, style):
    digits = f"{abs(value):,.2f}".translate({ord(","): thousands, ord("."): decimal})
    digits = {"plain": digits, "before": f"£{digits}", "after": f"{digits} €", "brackets": digits}[style]
    return digits if value >= 0 else f"({digits})" if style == "brackets" else f"-{digits}"


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.system
def test_round_trip(saved, seed):
    rng = random.Random(seed)
    decimal, thousands = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")])
    style = rng.choice(["plain", "before", "after", "brackets"])
    day = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y"])
    clock, missing = (
        rng.choice(["T%H:%M:%S", " %H:%M:%S", " %I:%M:%S %p"]),
        rng.choice(["", "NA", "NaN", "null"]),
    )
    kinds = {
        "item": (lambda: rng.choice(WORDS), str),
        "count": (lambda: rng.randint(1, 900), str),
        "amount": (
            lambda: rng.randint(-900_000, 9_000_000) / 100,
            lambda v: written_number(v, decimal, thousands, style),
        ),
        "code": (lambda: f"0{rng.randint(1000, 9999)}", str),
        "day": (
            lambda: date(rng.randint(2019, 2022), rng.randint(1, 12), rng.randint(23, 28)),
            lambda v: v.strftime(day),
        ),
        "seen": (
            lambda: datetime(2024, 1, 13) + timedelta(seconds=rng.randint(0, 10**6)),
            lambda v: v.strftime(day + clock),
        ),
    }
    names = ["item", *rng.sample(list(kinds)[1:], rng.randint(1, 5))]
    rows = [
        tuple(None if i > 3 and name != "item" and rng.random() < 0.1 else kinds[name][0]() for name in names)
        for i in range(rng.choice([12, 40, 400]))
    ]
    lines = rng.choice([[], [["Monthly report"], []], [["Monthly report"] + [""] * (len(names) - 1)]])
    lines.append(names)
    lines += [
        [missing if v is None else kinds[name][1](v) for name, v in zip(names, row, strict=True)]
        for row in rows
    ]
    lines += rng.choice([[], [[], []], [[], ["Source: the shop's own records"]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(lines)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    read = rlm.read(saved(gzip.compress(content) if seed % 5 == 0 else content)).to_polars()
    assert read.columns == names
    assert read.rows() == rows
