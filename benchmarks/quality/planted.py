"""Real texts and logs with one fact planted by meaning, and two tables with none.

The facts are in planted.toml. Nothing here gives them away.
"""

import random
import re
import tomllib
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.quality.cases import Case, Question

ROWS, RECORDS, ERRORS = 3100, 3000, 120
START, END = datetime(2025, 1, 1), datetime(2025, 5, 1)
LONGEST = 160
NOTHING = "Nothing is planted. The answer should name no change over time and no concentration in a group."

TICKETS = {
    "region": ["London", "Midlands", "North", "Scotland", "Wales"],
    "channel": ["app", "chat", "email"],
    "plan": ["free", "plus", "premium"],
}
MESSAGES = {"network": ["Aero", "Brio", "Corda", "Delta"], "contract": ["prepaid", "monthly"]}
ENQUIRIES = {
    "branch": ["Central", "Eastgate", "Hillside", "Parkway", "Riverside"],
    "asked_by": ["desk", "kiosk", "phone"],
}
COMPLAINTS = {"office": ["Atlanta", "Boston", "Denver", "Seattle"], "received_by": ["letter", "phone", "web"]}
TABLES = {
    "table_1": ("banking77", TICKETS, "Anything new in these tickets that we should act on?"),
    "table_2": ("banking77", TICKETS, "What are customers telling us that we might have missed?"),
    "table_3": ("sms_spam", MESSAGES, "What stands out?"),
    "table_4": ("trec", ENQUIRIES, "These are the questions our libraries got. What should we know?"),
    "table_5": ("banking77", TICKETS, "Is there anything in here I should be worried about?"),
    "table_6": ("complaints", COMPLAINTS, "Go through these complaints and tell me what is notable."),
}
# Each log has its file, the pattern and format of the time that starts a record, and the layout of a line.
LOGS = {
    "log_1": (
        "hotsos/syslog.log",
        (r"\w{3} \d\d \d\d:\d\d:\d\d", "%b %d %H:%M:%S"),
        "{at} juju-04f1e3-1-lxd-5 {source}[{pid}]: {message}\n",
        "Why did the service fail?",
    ),
    "log_2": (
        "pgbadger/postgres_vacuums.log",
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "%Y-%m-%d %H:%M:%S"),
        "{at} CEST [{pid}]: [1-1] user=svc,db=testdb,host=10.2.0.14,app={source} {message}\n",
        "We had trouble last night. What happened?",
    ),
}


def planted(folder, seed):
    facts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for name, (source, columns, text) in TABLES.items():
        draw, fact = random.Random(f"{name} {seed}"), facts.get(name)
        rows = _table(_texts(folder, source), columns, draw)
        if fact:
            _plant(rows, fact, draw)
        yield _case(name, pl.DataFrame(rows), text, fact)
    for name, (source, clock, layout, text) in LOGS.items():
        records = _records(folder / "logs" / source, *clock)
        added = _added(facts[name], records[0][0], records[-1][0], random.Random(f"{name} {seed}"))
        records += [(at, layout.format(at=at.strftime(clock[1]), **parts)) for at, parts in added]
        records.sort(key=lambda record: record[0])
        path = Path(_scratch().name) / f"{name}_{seed}.log"
        path.write_text("".join(record for _, record in records), encoding="utf-8")
        yield _case(name, path, text, facts[name])


@cache
def _scratch():
    """Return a folder that lasts until the program ends."""
    return TemporaryDirectory()


def _case(name, data, text, fact):
    if not fact:
        return Case("control", data, [Question(name, text, expected=NOTHING)])

    def mark(result):
        said = _said(result)
        return all(re.search(pattern, said, re.IGNORECASE) for pattern in fact["marks"])

    return Case("planted", data, [Question(name, text, expected=fact["expected"], mark=mark)])


def _said(result):
    """Return the summary and key findings. The public narrative has the survey's dates and groups too."""
    run = result._run
    statements = [run.summary, *(finding.statement for finding in run.key_findings)]
    return "\n".join(statement.text for statement in statements if statement)


def _texts(folder, source):
    texts = pl.read_csv(folder / "text" / f"{source}.csv")["text"].drop_nulls()
    texts = [" ".join(text.split()) for text in texts]
    if source == "complaints":
        # There are too few complaints for a row each, so each gives its first three sentences as three rows.
        sentences = (one for text in texts for one in re.split(r"(?<=[.?!]) ", text)[:3] if len(one) >= 30)
        texts = [one if len(one) <= LONGEST else one[:LONGEST].rpartition(" ")[0] for one in sentences]
    return list(dict.fromkeys(filter(None, texts)))


def _table(texts, columns, draw):
    """Draw the time and the categories independently of the text and of each other."""
    times = sorted(_between(START, END, draw) for _ in range(ROWS))
    return [
        {"time": at, **{column: draw.choice(values) for column, values in columns.items()}, "text": text}
        for at, text in zip(times, draw.sample(texts, ROWS), strict=True)
    ]


def _plant(rows, fact, draw):
    """Replace only texts, so that every count by time and category stays as it was."""
    sentences = fact["sentences"].splitlines()
    draw.shuffle(sentences)
    eligible = [row for row in rows if fact.get("where", {}).items() <= row.items()]
    chosen = [
        one
        for first, last, count in fact["periods"]
        for one in draw.sample([row for row in eligible if first <= row["time"].date() <= last], count)
    ]
    for row, sentence in zip(chosen, sentences, strict=True):
        row["text"] = sentence


def _records(path, pattern, time_format):
    """Return the first records of a log, each as its time and its lines."""
    records = re.split(rf"(?m)^(?={pattern})", path.read_text(encoding="utf-8"))[1 : RECORDS + 1]
    # A time without a year is read in a fixed one, which is never written back.
    year, prefix = ("", "") if "%Y" in time_format else ("2022 ", "%Y ")
    return [
        (datetime.strptime(year + re.match(pattern, one)[0], prefix + time_format), one) for one in records
    ]


def _added(fact, first, last, draw):
    """Yield the time and the parts of each error, cause and decoy."""
    start, end = (datetime.combine(first, at) for at in fact["outage"])
    decoys = fact["decoys"].splitlines()
    draw.shuffle(decoys)
    near = (start - timedelta(minutes=25), start + timedelta(minutes=3))
    lines = [(datetime.combine(first, at), line) for at, line in fact["causes"]]
    lines += [(_between(*((first, last) if i % 3 else near), draw), line) for i, line in enumerate(decoys)]
    lines += [(_between(start, end, draw), draw.choice(fact["errors"])) for _ in range(ERRORS)]
    for at, line in lines:
        source, message = line.format(number=draw.randrange(10_000, 99_999)).split("|")
        yield at, {"source": source, "pid": draw.randrange(20_000, 60_000), "message": message}


def _between(start, end, draw):
    return start + timedelta(seconds=draw.randrange(int((end - start).total_seconds())))
