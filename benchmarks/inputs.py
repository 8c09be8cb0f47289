"""Synthetic inputs of any size."""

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
            {pick(8, "left at the door", "signed for", "box was damaged, item fine", "collected in the shop")} AS note
        FROM range({rows}) t(i)) TO '{path}'""")
    return path


def write_wide(path, rows, columns):
    cells = (f"hash(i, {c}) % 10000 / 100" if c % 4 else f"'k' || hash(i, {c}) % 7" for c in range(columns))
    named = ", ".join(f"{cell} AS field{c}" for c, cell in enumerate(cells))
    duckdb.sql(f"COPY (SELECT {named} FROM range({rows}) t(i)) TO '{path}'")
    return path
