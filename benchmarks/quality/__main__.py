"""How well the models answer. It uses your credentials and costs a few dollars."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

import rlm_frames as rlm
from benchmarks.quality.cases import closed, counting, open_ended
from benchmarks.quality.planted import planted

SUITES = {"closed": closed, "counting": counting, "open": open_ended, "planted": planted}
ANALYSTS = {"auto": "auto", "always": True, "never": False}


def run(case, reports, sending):
    rows, result = [], None
    for question in case.questions:
        asking = {"output": question.output}
        result = (
            result.ask(question.text, **asking)
            if result
            else rlm.analyze(case.data, question.text, **asking, **sending)
        )
        if result.level == "offline":
            sys.exit("There are no credentials. Set ANTHROPIC_API_KEY.")
        turns = [call for call in result.trace if call.purpose in ("supervisor", "answer") and call.reply]
        told = (
            [block for message in turns[-1].request["messages"] for block in message["content"]]
            if turns
            else []
        )
        row = {
            "group": case.group,
            "question": question.name,
            "score": float(question.mark(result)) if question.mark else None,
            "turns": len(turns),
            "tool_errors": sum(bool(block.get("is_error")) for block in told),
            "withheld": any(note.startswith("Withheld") for note in result.notes),
            "level": result.level,
            "dollars": result.usage["dollars"].sum(),
        }
        answer = repr(result).partition("Also found by")[0].strip()
        print(f"\n{row}\nexpected: {question.expected}\ngiven: {result.value!r}\n{answer}", flush=True)
        if reports:
            result.to_html(reports / f"{question.name.replace('/', ' ')}.html")
        rows.append(row)
    return rows


parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds questions/, logs/, tickets/ and text/")
parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
parser.add_argument("--case", metavar="NAME", action="append", help="the name of a case's first question")
parser.add_argument("--analysts", choices=ANALYSTS, help="whether to send the analysts")
parser.add_argument("--seed", type=int, default=0, help="chooses the closed questions and the rows")
parser.add_argument("--at-once", type=int, default=4)
parser.add_argument("--timeout", type=float, help="seconds for one request; a relay needs many")
parser.add_argument("--reports", type=Path, help="a folder for the HTML reports")
options = parser.parse_args()

rlm.configure(request_timeout=options.timeout)
cases = [case for name in options.suite or SUITES for case in SUITES[name](options.data, options.seed)]
if options.case:
    names = [case.questions[0].name for case in cases]
    if unknown := [name for name in options.case if name not in names]:
        parser.error(f"There is no case {unknown[0]!r}. The cases are: {', '.join(names)}.")
    cases = [case for case in cases if case.questions[0].name in options.case]
sending = {"analysts": ANALYSTS[options.analysts]} if options.analysts else {}
with ThreadPoolExecutor(options.at_once) as pool:
    marked = pool.map(lambda case: run(case, options.reports, sending), cases)
    marks = pl.DataFrame([row for rows in marked for row in rows])
print(
    marks.group_by("group", maintain_order=True).agg(
        pl.len().alias("questions"),
        pl.col("score").cast(pl.Float64).mean(),
        pl.col("turns").median(),
        pl.col("tool_errors", "withheld", "dollars").sum(),
    )
)
