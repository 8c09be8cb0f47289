"""Synthetic inputs of any size."""

import itertools
import re

import duckdb


def write_orders(path, rows):
    """Ten columns of the usual kinds, about 90 bytes a row."""

    def pick(salt, *values):
        return f"{list(values)}[1 + (hash(i, {salt}) % {len(values)})::INT]"

    duckdb.sql(f"""COPY (SELECT i AS order_id,
            TIMESTAMP '2025-01-01' + to_seconds(i * 31536000 // {rows}) AS placed,
            'C' || hash(i, 1) % 50000 AS customer,
            {pick(2, "north", "south", "east", "west", "centre")} AS region,
            {pick(3, "card", "card", "invoice", "voucher")} AS payment,
            1 + hash(i, 4) % 9 AS items,
            round(exp(hash(i, 5) % 6000 / 1000), 2) AS amount,
            round(hash(i, 6) % 100000 / 997, 3) AS weight,
            hash(i, 7) % 10 = 0 AS returned,
            {pick(8, "left at the door", "signed for", "box damaged, item fine", "collected")} AS note
        FROM range({rows}) t(i)) TO '{path}'""")
    return path


def write_wide(path, rows, columns):
    cells = (f"hash(i, {c}) % 10000 / 100" if c % 4 else f"'k' || hash(i, {c}) % 7" for c in range(columns))
    named = ", ".join(f"{cell} AS field{c}" for c, cell in enumerate(cells))
    duckdb.sql(f"COPY (SELECT {named} FROM range({rows}) t(i)) TO '{path}'")
    return path


_MESSAGES = [
    "Served {path} to {ip} in {n} ms with status {n}",
    "Connection from {ip} port {n} closed after {n} bytes",
    "Request {id} completed for tenant {name} in {n}ms",
    "Failed to renew the lease of worker {name} on {ip}: timed out after {n} seconds",
    "Compacted segment {id} of topic {name} ({n} records, {n} dropped)",
    "User {name} granted {name} access to the shared folder",
    "Heartbeat received from the coordinator",
    "Cache miss for key {id}, loading it from the database",
]
_PARTS = ["scheduler", "gateway", "indexer"]


def messages(count, vocabulary):
    """Numbers and ids always vary. Names, which hold no digit, are `few` or all `distinct`."""
    spread = {"few": 12, "distinct": 2**60}[vocabulary]
    values = {
        "path": "'/api/items/' || hash(i, {salt}) % 9999",
        "ip": "'10.0.' || hash(i, {salt}) % 256 || '.' || hash(i, {salt}, 1) % 256",
        "n": "hash(i, {salt}) % 5000",
        "id": "md5(hash(i, {salt})::VARCHAR)::UUID",
        "name": f"translate(md5((hash(i, {{salt}}) % {spread})::VARCHAR)[:9], '0123456789', 'ghijklmnop')",
    }
    cases = []
    for number, (part, message) in enumerate(itertools.product(_PARTS, _MESSAGES)):
        pieces = re.split(r"\{(\w+)\}", f"{part}: {message}")
        sql = (values[piece].format(salt=at) if at % 2 else f"'{piece}'" for at, piece in enumerate(pieces))
        cases.append(f"WHEN {number} THEN concat({', '.join(sql)})")
    return duckdb.sql(
        f"SELECT i, CASE hash(i) % {len(cases)} {' '.join(cases)} END AS message FROM range({count}) t(i)"
    )


def write_log(path, lines, vocabulary="few"):
    time = "strftime(TIMESTAMP '2025-01-01' + to_milliseconds(i * 50), '%Y-%m-%d %H:%M:%S,%g')"
    header = "if(message LIKE '%Failed%', ' ERROR', ' INFO ') || ' [worker-' || i % 8 || '] app.Service - '"
    messages(lines, vocabulary).select(f"{time} || {header} || message").write_csv(
        str(path), header=False, sep="\x1f", quotechar=""
    )
    return path


def write_trips(path, rows):
    """A table unlike the orders: two times, gaps, long tails and many distinct names."""
    duckdb.sql(
        f"""COPY (SELECT TIMESTAMP '2024-05-01' + to_seconds((hash(i) % 7776000)::BIGINT) AS started_at,
            started_at + to_seconds((120 + hash(i, 1) % 3000)::BIGINT) AS ended_at,
            'Station ' || floor(power(hash(i, 2) % 1000 / 1000, 3) * 800)::INT AS origin,
            ['member', 'casual', 'staff'][1 + (hash(i, 3) % 3)::INT] AS rider,
            if(hash(i, 4) % 20 = 0, NULL, round(1 / (0.02 + hash(i, 5) % 1000 / 1000), 2)) AS km,
            (hash(i, 6) % 40)::INT AS battery, md5(i::VARCHAR)[:12] AS trip,
            'rider says the brakes of bike ' || hash(i, 7) % 300 || ' were loose' AS remark
        FROM range({rows}) t(i)) TO '{path}'"""
    )
    return path


def write_syslog(path, lines):
    """A log unlike the other: no year and no level, with hosts and programs."""
    time = f"strftime(TIMESTAMP '2024-05-01' + to_seconds(i * 864000 // {lines}), '%b %d %H:%M:%S')"
    header = (
        "' host' || hash(i, 9) % 20 || ' ' || ['sshd', 'cron', 'kernel'][1 + i % 3] || '[' || i // 999 ||"
        " ']: '"
    )
    messages(lines, "few").select(f"{time} || {header} || message").write_csv(
        str(path), header=False, sep="\x1f", quotechar=""
    )
    return path
