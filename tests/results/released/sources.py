"""The invented data behind the fixtures. Changing it would disown them."""

from datetime import datetime, timedelta

NOTES = ("parcel was late", "all fine", "all fine", "box was dented", "all fine")


def orders_csv():
    lines = ["order,placed,region,zip,amount,note,owner"]
    for i in range(120):
        placed = datetime(2025, 3, 1) + timedelta(hours=2 * i)
        amount = 950 if i == 77 else 20 + i * 37 % 41
        lines.append(
            f"{1000 + i},{placed:%d/%m/%Y %H:%M},{'south' if i % 3 else 'north'},{10 + i % 4},{amount}.5,"
            f"{NOTES[i * i % 7 % 5]} (case {i}),zanzibar{i % 2}"
        )
    return "\n".join(lines) + "\n"


def regions_csv():
    return "region,manager\nnorth,Ada\nsouth,Bo\n"


def shop_log():
    lines = []
    for i in range(400):
        at = f"{datetime(2025, 3, 3, 8) + timedelta(seconds=30 * i):%Y-%m-%d %H:%M:%S}"
        if 250 <= i < 280:
            lines.append(f"{at} ERROR payment {i} failed: timeout after {3000 + i} ms")
            lines += ["Traceback (most recent call last):", '  File "pay.py", line 7', "TimeoutError: late"]
        else:
            lines.append(f"{at} INFO " + (f"served page {i} in {i % 17} ms" if i % 4 else "cache is warm"))
    return "\n".join(lines) + "\n"


def write_sources(folder):
    for name, text in {"orders.csv": orders_csv, "regions.csv": regions_csv, "shop.log": shop_log}.items():
        (folder / name).write_bytes(text().encode())


def source_of(fixture, folder):
    if fixture == "tables":
        return {"orders": folder / "orders.csv", "regions": folder / "regions.csv"}
    return folder / {"log": "shop.log", "labels": "orders.csv", "follow-up": "orders.csv"}.get(
        fixture, "regions.csv"
    )
