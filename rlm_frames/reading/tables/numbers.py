"""Numbers as people write them: decimal commas, thousands marks, currencies, percentages, brackets."""

import re
from collections import Counter
from functools import partial

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.reading.tables.casts import Cast, Clues, Tally

_CURRENCY = r"(?:[A-Z]{0,2}[$£€¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_SPACE = "[ \u00a0\u202f]?"
_SIGN = "[-+−–]?"
_PLAIN = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?$"
_MAY_BE_GROUPED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
# Leading zeros, phone numbers, and more digits than 64 bits hold.
_CODE = r"^(?:0[0-9]+|\+[0-9]{8,}|-?[0-9]{20,})$"
_LOOKS_LIKE_CODE = r"^(?:[A-Za-z]+[-_]?[0-9]+[A-Za-z]*|[0-9]+[A-Z][0-9]*|[0-9]+(?:-[0-9]+)+)$"


def _pattern(decimal: str) -> str:
    mark, groups = re.escape(decimal), f"[{',' if decimal == '.' else '.'}'’ \u00a0\u202f]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    digits = rf"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"
    before, after = f"(?:{_CURRENCY}{_SPACE})?", f"(?:{_SPACE}(?:%|{_CURRENCY}))?"
    signed = f"{_SIGN}{before}{_SIGN}{digits}{after}|{before}{digits}-"
    return rf"^(?:{signed}|{before}\({before}{digits}{after}\){after}|{_SIGN}(?i:inf(?:inity)?))$"


PATTERNS = {".": _pattern("."), ",": _pattern(",")}
NUMBER = "|".join(PATTERNS.values())


def parse_numbers(values: pl.Series, decimal: str, dtype: pl.DataType) -> pl.Series:
    text = pl.col("text")
    bare = text.str.replace_all(_CURRENCY, "").str.replace_all(f"[^-+0-9eE{decimal}]|^[-+]+|-$", "")
    digits = bare.str.strip_chars_start("-+").str.replace(",", ".", literal=True)
    is_negative = text.str.contains("^[^0-9]*[-−–(]|-$")
    digits = pl.when(text.str.contains("(?i)inf")).then(pl.lit("inf")).otherwise(digits)
    # Moving the point in the text keeps 7.1% from becoming 0.07099999999999999.
    digits = (
        pl.when(text.str.ends_with("%") | text.str.ends_with("%)")).then(digits + "e-2").otherwise(digits)
    )
    signed = pl.when(is_negative).then("-" + digits).otherwise(digits)
    number = pl.when(text.str.contains(PATTERNS[decimal])).then(signed.cast(dtype, strict=False))
    return values.to_frame("text").select(number).to_series()


def tally(values: pl.Series) -> Tally:
    """Count the ways in which the values, none of them null, can be read."""
    is_plain = values.str.contains(_PLAIN)
    others, plain = values.filter(~is_plain), values.filter(is_plain)
    decimals = int(plain.str.contains(".", literal=True).sum())
    either = int(plain.str.contains(_MAY_BE_GROUPED).sum()) if decimals else 0
    counts: Tally = Counter(
        {".": len(plain), ",": len(plain) - decimals + either, "fraction.": decimals, "either": either}
    )
    if others.is_empty():
        return counts
    text = pl.first()
    fits = {mark: text.str.contains(pattern) for mark, pattern in PATTERNS.items()}
    checks = {
        **fits,
        **{
            f"fraction{mark}": fit & text.str.contains(rf"[{mark}%]|[0-9][eE]|(?i:inf)")
            for mark, fit in fits.items()
        },
        "either": fits["."] & fits[","] & text.str.contains("[0-9][.,][0-9]"),
        "dressed": fits["."] & text.cast(pl.Float64, strict=False).is_null(),
        "code": text.str.contains(_CODE) | (text.str.contains("^[0-9]{19}$") & (text > str(2**63 - 1))),
        "like_code": text.str.contains(_LOOKS_LIKE_CODE),
        "bare_exponent": text.str.contains("^[0-9]+E[0-9]+$"),
        "long": text.str.contains("^-?[0-9]{16,}$"),
        "%": text.str.contains("%", literal=True) & (fits["."] | fits[","]),
    }
    counts.update(others.to_frame().select(**checks).sum().row(0, named=True))
    currencies = others.filter(others.str.contains(NUMBER)).str.extract(_CURRENCY, 0).drop_nulls()
    counts.update(f"currency {sign}" for sign in currencies.unique())
    return counts


def decimal_shown(counts: Tally) -> str | None:
    """Return the decimal mark under which more of the values are numbers, if they differ."""
    return None if counts["."] == counts[","] else max(".,", key=counts.__getitem__)


def infer_cast(name: str, counts: Tally, clues: Clues) -> Cast | str:
    """Return how to read the column, or else why it stays text."""
    mark = clues.options.decimal or decimal_shown(counts) or clues.decimal
    if mark is None and counts["either"] and clues.separator == ";":
        raise ReadError(
            f"In {name}, a value like 1.234 or 1,234 may be a fraction or over a thousand, and no other "
            "value shows which. Pass decimal='.' or decimal=','."
        )
    mark = mark or "."
    fractions = counts[f"fraction{mark}"]
    currencies = sorted(key.removeprefix("currency ") for key in counts if key.startswith("currency "))
    if clues.options.types.get(name) != "number":
        is_whole = fractions == counts["bare_exponent"]
        if counts["code"] or (counts["like_code"] and is_whole) or (counts["long"] and fractions):
            return "kept as text, because its values seem to be codes, which would change as numbers."
        if len(currencies) > 1:
            return f"kept as text, because it mixes currencies ({', '.join(currencies)})."
    dtype = pl.Float64() if fractions or counts["code"] else pl.Int64()
    notes = [f"amounts in {currencies[0]}."] if len(currencies) == 1 else []
    notes += ["percentages, read as fractions: 5% is 0.05."] if counts["%"] else []
    if mark == "," and (fractions or counts["either"]):
        notes.append("read with a decimal comma, and a point for thousands.")
    elif counts["either"] and counts["dressed"]:
        notes.append("read with a decimal point, and a comma for thousands.")
    is_plain = mark == "." and not counts["dressed"] and counts["."] == counts["values"]
    convert = _parse_plain if is_plain else partial(parse_numbers, decimal=mark)
    return Cast(dtype, partial(convert, dtype=dtype), counts[mark], notes)


def _parse_plain(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    parsed = values.cast(dtype, strict=False)
    return parsed.fill_nan(None) if dtype.is_float() else parsed
