"""Compare values that two readers may have written or typed differently."""

import math
import re
from collections import Counter
from contextlib import suppress

import polars as pl

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_UNSTABLE = re.compile(r"[^!-~]")


def canonical(value: object) -> str | None:
    """Write a value so that its type, its white space and the encoding of its accents do not matter."""
    if value is None:
        return None
    text = _UNSTABLE.sub("", str(value)) or str(value)
    with suppress(ValueError):
        # Sums of floats differ in their last digits from run to run.
        return f"{float(text):.9g}" if "." in text or "e" in text else str(int(text))
    return _TRUTHS.get(text.lower(), text)


def is_close(saved: float | None, found: float | None) -> bool:
    return saved is None or found is None or math.isclose(saved, found, rel_tol=1e-9, abs_tol=1e-9)


def holds_rows(found: pl.DataFrame, saved: pl.DataFrame) -> bool | None:
    """Say whether `found` has every row of `saved`. None means that no column can be compared."""
    names = [
        name
        for name, kind in saved.schema.items()
        if name in found.schema
        and (kind == found.schema[name] or (kind.is_numeric() and found.schema[name].is_numeric()))
    ]
    if not names or saved.is_empty():
        return None
    old, new = (Counter(tuple(map(canonical, row)) for row in f[names].iter_rows()) for f in (saved, found))
    return old <= new
