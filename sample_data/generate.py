"""Write the synthetic sample files. README.md lists what is planted in them."""

import csv
import math
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

SEED = 303
OUTAGE_START, OUTAGE_END = datetime(2026, 3, 3, 14, 2), datetime(2026, 3, 3, 14, 47)
DOUBLE_CHARGES_START = datetime(2026, 4, 20)

COMPLAINTS = {
    "billing": [
        "The invoice for {month} shows the wrong VAT number",
        "Please move us from monthly to yearly billing",
        "Our card expired and the form rejects the new one",
        "We were billed for {n} seats but only use some of them",
        "Where can I download the receipt for {month}?",
    ],
    "login": [
        "The password reset email never arrives",
        "My authenticator codes are rejected since I changed phones",
        "Single sign-on sends me round in a loop in {browser}",
        "A colleague is locked out after {n} attempts",
    ],
    "delivery": [
        "Order {order} is marked as delivered but has not arrived",
        "The tracking link for order {order} shows nothing",
        "The parcel came damaged, with {n} items broken",
        "Can you change the address on order {order}?",
    ],
    "bug": [
        "The export to CSV stops after {n} pages",
        "The dashboard is blank in {browser}",
        "Search ignores accents, so I cannot find some customers",
        "Dates in the {month} report are off by a day",
    ],
    "how-to": [
        "How do I add a second admin?",
        "Is there a way to import {n} projects at once?",
        "Can reports be emailed every Monday?",
    ],
}
DOUBLE_CHARGES = [
    "I was charged twice for order {order}",
    "Our card was charged twice this month, please refund one payment",
    "Charged twice for the same plan, and the bank shows both as settled",
]
OUTAGE_COMPLAINTS = ["Sign-in fails with error 503", "Nobody on our team can sign in, the page times out"]
OPENINGS = ["", "", "", "Hello. ", "Hi team, quick one. ", "Second time asking. "]
ENDINGS = ["", "", "", " Thanks.", " This is urgent.", " Any update welcome."]
POOL_TRACE = """java.sql.SQLTransientConnectionException: orders-db - Connection is not available, request timed out after 30000ms
\tat shop.db.Pool.acquire(Pool.java:181)
\tat shop.orders.OrderRepository.save(OrderRepository.java:64)
\tat shop.orders.CheckoutService.submit(CheckoutService.java:112)
\tat shop.web.Router.dispatch(Router.java:47)"""
GATEWAY_TRACE = """shop.payments.GatewayException: The card network did not answer
\tat shop.payments.Gateway.charge(Gateway.java:93)
Caused by: java.net.SocketTimeoutException: Read timed out
\t... 12 more"""


def busyness(time):
    """From 0 to 1: high in the afternoon, low at night and at weekends."""
    hour = time.hour + time.minute / 60
    return (0.6 + 0.4 * math.cos((hour - 14) / 24 * math.tau)) * (0.7 if time.weekday() >= 5 else 1)


def arrivals(rng, start, end, per_hour, rate=busyness):
    time = start
    while (time := time + timedelta(hours=rng.expovariate(per_hour))) < end:
        if rng.random() < rate(time):
            yield time


def tickets(rng):
    start, end = datetime(2026, 1, 1), datetime(2026, 7, 1)
    usual = ((time, rng.choice(list(COMPLAINTS))) for time in arrivals(rng, start, end, 1.5))
    found = [(time, category, COMPLAINTS[category]) for time, category in usual]
    found += [(time, "billing", DOUBLE_CHARGES) for time in arrivals(rng, DOUBLE_CHARGES_START, end, 0.45)]
    found += [(time, "login", OUTAGE_COMPLAINTS) for time in arrivals(rng, OUTAGE_START, OUTAGE_END, 130)]
    yield "ticket_id", "opened_at", "closed_at", "category", "priority", "channel", "plan", "description"
    for number, (opened, category, wordings) in enumerate(sorted(found), 10_001):
        closed = opened + timedelta(hours=rng.lognormvariate(2.3, 0.7) * (3 if category == "billing" else 1))
        words = rng.choice(wordings).format(
            month=f"{opened - timedelta(days=30):%B}",
            n=rng.randint(3, 40),
            order=rng.randint(100_000, 999_999),
            browser=rng.choice(["Firefox", "Safari", "Chrome"]),
        )
        yield (
            f"T-{number}",
            f"{opened:%Y-%m-%d %H:%M:%S}",
            f"{closed:%Y-%m-%d %H:%M:%S}" if closed < end else "",
            category,
            rng.choices(["low", "normal", "high"], [35, 45, 20])[0],
            rng.choices(["email", "chat", "phone"], [45, 38, 17])[0],
            rng.choices(["free", "team", "business"], [40, 35, 25])[0],
            rng.choice(OPENINGS) + words + "." * (not words.endswith("?")) + rng.choice(ENDINGS),
        )


def metrics(rng):
    yield "time", "requests", "latency_ms", "cpu_percent", "memory_mb"
    for step in range(28 * 288):
        time = datetime(2026, 2, 9) + timedelta(minutes=5 * step)
        if time.date() == datetime(2026, 2, 21).date() and 2 <= time.hour < 8:
            continue
        requests = round(rng.gauss(4_000, 160) * busyness(time))
        is_down = OUTAGE_START - timedelta(minutes=5) < time < OUTAGE_END
        latency = rng.lognormvariate(math.log(1_900 if is_down else 120), 0.12)
        cpu, memory = 8 + requests / 80 + rng.gauss(0, 3), 2_100 + step / 9 + rng.gauss(0, 40)
        yield f"{time:%Y-%m-%d %H:%M}", requests, round(latency, 1), round(cpu, 1), round(memory)


def log(rng):
    start, end = datetime(2026, 3, 1), datetime(2026, 3, 6)
    records = [
        (
            datetime(2026, 3, 3, 13, 58, 20),
            "INFO",
            "deploy.Agent",
            "Deployed release 4.12.0 with db.pool.size=5",
        ),
        (
            OUTAGE_END + timedelta(seconds=5),
            "INFO",
            "deploy.Agent",
            "Rolled back to release 4.11.3 with db.pool.size=50",
        ),
    ]
    for time in arrivals(rng, start, end, 170):
        order, user, millis = (
            rng.randint(100_000, 999_999),
            rng.randint(1, 5_000),
            round(rng.lognormvariate(4.4, 0.5)),
        )
        kinds = [
            ("INFO", "web.Router", f"Served product page {rng.randint(1, 900)} in {millis} ms"),
            ("INFO", "auth.Sessions", f"User {user} signed in"),
            ("INFO", "orders.Checkout", f"Order {order} placed by user {user} in {millis * 3} ms"),
            ("DEBUG", "cache.Store", f"Evicted {rng.randint(1, 300)} entries"),
            ("WARN", "auth.Sessions", f"Wrong password for user {user}"),
            ("WARN", "db.Queries", f"Slow query took {millis * 20} ms"),
            ("ERROR", "payments.Gateway", f"Payment for order {order} failed\n{GATEWAY_TRACE}"),
        ]
        records.append((time, *rng.choices(kinds, [50, 20, 15, 10, 3, 1.5, 0.5])[0]))
    for time in arrivals(rng, OUTAGE_START, OUTAGE_END, 520):
        failure = f"Could not save order {rng.randint(100_000, 999_999)}\n{POOL_TRACE}"
        waiting = f"Pool exhausted: 5 of 5 connections in use, {rng.randint(8, 90)} requests waiting"
        records.append(
            (
                time,
                *rng.choices([("ERROR", "orders.Checkout", failure), ("WARN", "db.Pool", waiting)], [3, 1])[
                    0
                ],
            )
        )
    for time, level, logger, message in sorted(records):
        yield (
            f"{time:%Y-%m-%d %H:%M:%S},{time.microsecond // 1000:03} {level:<5} [worker-{rng.randint(1, 8)}]"
            f" shop.{logger} - {message}\n"
        )


def main(folder):
    for name, rows in (("tickets.csv", tickets), ("metrics.csv", metrics)):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(random.Random(SEED)))
    (folder / "app.log").write_text("".join(log(random.Random(SEED))), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
