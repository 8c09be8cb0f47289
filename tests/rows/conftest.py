import polars as pl
import pytest

KINDS = ["billing", "bug", "delivery"]


@pytest.fixture
def tickets(standin):
    """Make that many distinct texts, whose labels the stand-in knows."""

    def make(count, kinds=KINDS):
        rows = pl.DataFrame(
            {
                "text": [f"Ticket {i} needs a look" for i in range(count)],
                "kind": [kinds[i * 7 % 11 % len(kinds)] for i in range(count)],
            }
        )
        standin.labels = dict(rows.iter_rows())
        return rows

    return make
