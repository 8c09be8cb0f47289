"""Fill a template with figures, so that each stays linked to its evidence."""

import re
import string
from datetime import datetime
from typing import Any

from rlm_frames.base.formatting import clipped, decimals_to_tell_apart, during, figure, number
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Evidence, Figure, Statement


def fill(fact: Fact, template: str, /, **words: Any) -> Statement:
    """Write a sentence about a fact.

    `{median}` is one of `words`, else a field of the fact, else a cell in the first row of its evidence.
    `{median[1]}` is the cell in the second row. After a colon comes a unit, `unit` for the field or word of
    that name, `name` for a value in quotes, or `span` for the time from this one to the row's `end`.
    """
    evidence, values = fact.evidence, vars(fact) | words
    fields, parts = [], list[str | Figure]()
    for text, field, form, _ in string.Formatter().parse(template):
        name, _, row = (field or "").removesuffix("]").partition("[")
        value = field and (
            values[name] if name in values and not row else evidence.frame[name][int(row or 0)]
        )
        fields.append((text, field, (values["unit"] if form == "unit" else form) or None, row, value))
    decimals = decimals_to_tell_apart(v for *_, form, _, v in fields if isinstance(v, float) and form is None)
    for text, field, form, row, value in fields:
        follows_one = bool(parts) and isinstance(parts[-1], Figure) and parts[-1].text == "1"
        parts.append(re.sub(r"^ rows\b(?! (?:\(|have|cover|repeat))", " row", text) if follows_one else text)
        if field is not None:
            parts.append(_written(value, form, decimals, evidence, int(row or 0)))
    return Statement(tuple(filter(None, parts)), (evidence.id,))


def _written(value: object, form: str | None, decimals: int, evidence: Evidence, row: int) -> str | Figure:
    if form == "name":
        return quoted(value)
    if isinstance(value, str):
        return value
    if form == "span":
        assert isinstance(value, datetime)
        text = during(value, evidence.frame["end"][row])
    elif isinstance(value, float) and form is None:
        text = number(value, decimals)
    else:
        text = figure(value, form)
    return Figure(text, evidence.id, evidence.basis)


def for_rows(fact: Fact, template: str, most: int | None = None, start: int = 0) -> list[str]:
    """Repeat a template for the rows of the evidence from `start`, with each row's number for `[i]`."""
    return [template.replace("[i]", f"[{i}]") for i in range(start, fact.evidence.frame.height)[:most]]


def quoted(value: object, length: int = 160) -> str:
    """Write a value from the data in quotes, on one line."""
    if value is None:
        return "(missing)"
    return f"“{clipped(' '.join(figure(value, 'plain')[:10_000].split()), length)}”"


def joined(*statements: Statement | None) -> Statement:
    """Put sentences one after another, citing the evidence of them all."""
    present = [statement for statement in statements if statement]
    parts = [part for statement in present for part in (" ", *statement.parts)][1:]
    return Statement(tuple(parts), tuple(dict.fromkeys(name for s in present for name in s.evidence)))
