import gzip
import os
from datetime import UTC, datetime

import pytest

import rlm_frames as rlm

WHEN = datetime(2024, 3, 25, 17, 5, 9)
SAID = "disk is nearly full"


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("2024-03-25 17:05:09,000 WARN  [main] a.b.Disk - {}", {"thread": "main", "logger": "a.b.Disk"}),
        ("2024-03-25 17:05:09.000 [pool-1] WARN a.b.Disk - {}", {"thread": "pool-1"}),
        ("[2024-03-25 17:05:09,000] WARN {} (a.b.Disk)", {"logger": "a.b.Disk"}),
        ("24/03/25 17:05:09 WARN a.Disk: {}", {"logger": "a.Disk"}),
        ("2024-03-25T17:05:09.000Z  WARN 77 --- [  main] a.b.Disk    : {}", {"pid": 77}),
        ("2024-03-25 17:05:09,000 - disk - WARNING - {}", {"logger": "disk"}),
        ("2024-03-25 17:05:09.000 77 WARNING a.disk [-] {}", {"pid": 77}),
        ("<12>Mar 25 17:05:09 box diskd[77]: {}", {"host": "box", "program": "diskd", "pid": 77}),
        (
            '<12>1 2024-03-25T17:05:09Z box diskd 77 - [a@1 b="c"] {}',
            {"program": "diskd", "data": '[a@1 b="c"]'},
        ),
        ("W0325 17:05:09.000000      77 disk.go:12] {}", {"location": "disk.go:12"}),
        ("2024-03-25 17:05:09.000 UTC [77] WARNING:  {}", {"pid": 77}),
        ("2024/03/25 17:05:09 [warn] 77#0: *5 {}", {"connection": 5}),
        ("[Mon Mar 25 17:05:09.000 2024] [core:warn] [pid 77] {}", {"module": "core"}),
        ('{{"ts": 1711386309, "level": "warn", "msg": "{}", "disk": {{"used": 0.97}}}}', {"disk.used": 0.97}),
        ('time=2024-03-25T17:05:09Z level=warning msg="{}" line=4', {"line_2": 4}),
        ("20240325T170509 WRN {}", {}),
        ("1711386309000 | warn | {}", {}),
        ("240325 170509 77 WARN disk.Monitor: {}", {"logger": "disk.Monitor"}),
        ("WARN [25/Mar/2024:17:05:09 +0000] {}", {}),
        ("node-7 rack2 2024-03-25 17:05:09 [WARN] {}", {"prefix": "node-7 rack2"}),
        ("\x1b[32m2024-03-25 17:05:09\x1b[0m \x1b[33mWARN\x1b[0m {}  ", {}),
    ],
)
def test_formats(saved, line, fields):
    lines = ["Starting up, please wait", *[line.format(SAID)] * 12]
    data = rlm.read(saved("\n".join(lines), "app.log"), year=2024)
    row = data.to_polars().row(-1, named=True)
    assert (data.kind, len(data), data.rejects["line"].to_list()) == ("log", 12, [1])
    assert (row["timestamp"].replace(tzinfo=None), row["level"], row["template"], row["line"]) == (
        WHEN,
        "WARN",
        SAID,
        13,
    )
    assert {name: row[name] for name in fields} == fields


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("2024-03-25T17:05:09Z stderr F [WARN] full", ("stream", "stderr")),
        ("web-1  | 2024-03-25T17:05:09Z [WARN] full", ("container", "web-1")),
    ],
)
def test_container_prefixes(saved, line, field):
    row = rlm.read(saved(f"{line}\n" * 3, "app.log")).to_polars().row(0, named=True)
    assert (row["timestamp"], row["level"], row[field[0]]) == (WHEN.replace(tzinfo=UTC), "WARN", field[1])


def test_access_log(saved):
    lines = [
        '10.0.0.1 - ann [25/Mar/2024:17:05:09 +0000] "GET /a?b=\\"c\\" HTTP/1.1" 503 - "-" "curl/8"',
        '::1 - - [25/Mar/2024:17:05:10 +0000] "-" 408 12',
    ]
    rows = rlm.read(saved("\n".join([*lines * 3, "garbage"]), "access")).to_polars()
    assert rows.select("client", "user", "method", "status", "bytes", "agent", "level").rows()[:2] == [
        ("10.0.0.1", "ann", "GET", 503, None, "curl/8", "ERROR"),
        ("::1", None, None, 408, 12, None, "WARN"),
    ]


def test_w3c_follows_each_declaration_of_fields(saved):
    content = "#Fields: date time c-ip sc-status sc-bytes\n2024-03-25 17:05:09 10.0.0.1 200 512\n"
    content += "#Fields: date time sc-bytes sc-status cs-uri-stem\n2024-03-25 17:05:10 404 500 /a\n"
    data = rlm.read(saved(content, "u_ex.log"))
    assert data.to_polars().select("client", "status", "bytes", "path").rows() == [
        ("10.0.0.1", 200, 512, None),
        (None, 500, 404, "/a"),
    ]
    assert data.rejects["reason"].to_list() == ["a directive"] * 2


JAVA = (
    "java.io.IOException: Broken pipe\n\tat a.B.c(B.java:1)\nCaused by: java.net.SocketException: ERROR"
    " reset\n\t... 3 more"
)
PYTHON = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    g()\nKeyError: 'id'"


@pytest.mark.parametrize(
    ("trace", "thrown"), [(JAVA, ("java.io.IOException", "Broken pipe")), (PYTHON, ("KeyError", "'id'"))]
)
def test_a_stack_trace_joins_its_record(saved, trace, thrown):
    rows = rlm.read(
        saved(f"2024-03-25 17:05:09 ERROR failed\n{trace}\n2024-03-25 17:05:10 INFO next\n" * 2, "app.log")
    ).to_polars()
    assert rows.select("line", "end_line", "level").rows() == [
        (1, 5, "ERROR"),
        (6, 6, "INFO"),
        (7, 11, "ERROR"),
        (12, 12, "INFO"),
    ]
    assert rows.select("message", "exception", "exception_message").row(0) == (f"failed\n{trace}", *thrown)


def test_a_trace_that_repeats_the_prefix_is_one_event(saved):
    prefix = "2024-03-25 17:05:09.000 77 ERROR a.agent "
    event = "".join(f"{prefix}{line}\n" for line in ["[-] Failed", *PYTHON.split("\n")])
    data = rlm.read(saved(event * 3, "app.log"))
    assert data.to_polars()["event_id"].to_list() == [1] * 5 + [2] * 5 + [3] * 5
    assert "15 records that make 3 events" in rlm.analyze(data, "What failed?").answer


def test_records_stay_whole_across_blocks(saved):
    record = "2024-03-25 17:05:09 ERROR failed\n" + JAVA + "\n\tat a.B.c(B.java:1)" * 40 + "\n"
    data = rlm.read(saved(record * 10_000, "app.log"))
    assert data.sql("SELECT count(*), count(DISTINCT message), max(end_line) FROM data").row(0) == (
        10_000,
        1,
        450_000,
    )


def test_the_year_rolls_over_at_new_year_but_not_on_a_small_step_back(saved):
    times = ["Dec 31 23:59:58", "Dec 31 23:59:57", "Jan  1 00:00:01", "Dec 31 23:59:59", "Jan  1 00:00:02"]
    file = saved("".join(f"{time} box cron[1]: tick\n" for time in times), "syslog")
    os.utime(file, (0, datetime(2025, 1, 5).timestamp()))
    data = rlm.read(file)
    assert data.to_polars()["timestamp"].dt.year().to_list() == [2024, 2024, 2025, 2024, 2025]
    assert "state no year" in " ".join(data.notes)


def test_nuls_a_bad_byte_and_a_bare_return_lose_no_line(saved):
    lines = [
        b"2024-03-25 17:05:09 INFO caf\xe9",
        b"\0" * 64 + b"2024-03-25 17:05:10 INFO 10%\r99%",
        b"2024-03-25 17:05:11 INFO done",
    ]
    rows = rlm.read(saved(b"\r\n".join(lines * 4), "app.log")).to_polars()
    assert rows["line"].to_list() == list(range(1, 13))
    assert rows["message"][1:3].to_list() == ["10%\r99%", "done"]


def test_rotated_and_compressed_files_are_one_log_oldest_first(saved, tmp_path):
    for day, name in enumerate(["app.log.10.gz", "app.log.2.gz", "app.log.1", "app.log"], 1):
        line = f"2024-03-0{day} 10:00:00 INFO day {day} began\n".encode()
        saved(gzip.compress(line) if name.endswith("gz") else line, f"logs/{name}")
    rows = rlm.read(tmp_path / "logs").to_polars()
    assert rows["timestamp"].dt.day().to_list() == [1, 2, 3, 4]
    assert (rows["source"][0], rows["line"].max(), rows["template_id"].max()) == ("app.log.10.gz", 1, 1)


def test_a_given_pattern_and_time_format(saved):
    file = saved("085-2024 17h05 ~w~ 12 full\n" * 3, "odd.txt")
    pattern = r"(?P<time>\S+ \S+) ~(?P<level>\w)~ (?P<disk>\d+) "
    row = rlm.read(file, pattern=pattern, time_format="%j-%Y %Hh%M").to_polars().row(0, named=True)
    assert (row["timestamp"], row["level"], row["disk"], row["message"]) == (
        WHEN.replace(second=0),
        "WARN",
        12,
        "full",
    )
    with pytest.raises(rlm.ReadError, match="pattern does not fit line 1"):
        rlm.read(file, pattern=r"(?P<level>ERROR) ")
    with pytest.raises(rlm.ReadError, match="time_format does not fit line 1"):
        rlm.read(file, pattern=pattern, time_format="%Y-%m-%d")


@pytest.mark.parametrize(
    ("line", "time", "level", "message"),
    [
        ("2024-01-15 10:00:00 GMT+08:00 WARN full", "2024-01-15 10:00:00+08:00", "WARN", "full"),
        ("1/15/2024 1:00:00 p.m. WARN full", "2024-01-15 13:00:00", "WARN", "full"),
        (
            '[GIN] 2024/01/15 - 10:00:00 | 500 |   1.2ms |   1.2.3.4 | GET   "/a"',
            "2024-01-15 10:00:00",
            "ERROR",
            "GET /a 500",
        ),
        (
            "Jan 15, 2024 1:00:00 PM org.a.Service start\nSEVERE: full",
            "2024-01-15 13:00:00",
            "ERROR",
            "SEVERE: full",
        ),
        ("fail: App.Server[1]\n      full", "None", "ERROR", "full"),
        (
            '{"level": 40, "levelname": "ERROR", "time": "2024-01-15 10:00", "msg": "full"}',
            "2024-01-15 10:00:00",
            "ERROR",
            "full",
        ),
    ],
)
def test_more_ways_to_write_a_time_and_a_level(saved, line, time, level, message):
    row = rlm.read(saved(f"{line}\n" * 5, "app.log")).to_polars().row(0, named=True)
    assert (str(row["timestamp"]), row["level"], row["message"]) == (time, level, message)


def test_a_zone_that_a_log_names_is_not_taken_for_another(saved):
    file = saved("[15-Jan-2024 10:00:00 Europe/Berlin] WARN full\n" * 3, "php.log")
    assert (
        str(rlm.read(file, zone="Europe/Berlin").to_polars()["timestamp"][0]) == "2024-01-15 10:00:00+01:00"
    )
    with pytest.raises(rlm.ReadError, match="Europe/Berlin"):
        rlm.read(file, zone="UTC")


def test_no_break_spaces_hide_no_record(saved):
    line = "2024-03-25 17:05:09 WARN disk full\n"
    rows = rlm.read(saved(line * 5 + line.replace(" ", "\u00a0"), "app.log")).to_polars()
    assert rows["message"].to_list() == ["disk full"] * 6
