"""The time that each row of a result stands for."""

from collections.abc import Mapping
from datetime import date, datetime, time

from rlm_frames.evidence.claims.mentions import When, mentions, month_named, times
from rlm_frames.evidence.ledger import Evidence

_LONGEST_TIME = 32


def when_of(value: object) -> When:
    """Return the parts of a date, a time, or a text that is nothing else."""
    if isinstance(value, date | time):
        text = value.isoformat(" ")[:19] if isinstance(value, datetime) else value.isoformat()
        return frozenset(part for mention in mentions(text) for part in mention.when or ())
    if not isinstance(value, str) or len(value) > _LONGEST_TIME:
        return frozenset()
    found = times(value)
    is_whole = sum(len(mention.text) for mention in found) >= len(value.strip()) - len(found)
    return frozenset(part for mention in found if is_whole for part in mention.when or ())


def time_in_parts(evidence: Evidence, row: Mapping[str, object]) -> When:
    """Put a time together from columns such as `year` and `month`, and from the conditions on them."""
    parts: dict[str, int] = dict(evidence.lineage.fixed_time)
    for name, value in row.items():
        if isinstance(value, str) and (month := month_named(value)):
            parts["month"] = month
        elif (part := evidence.lineage.origin(name).time_part) and str(value).removesuffix(".0").isdecimal():
            parts[part] = int(str(value).removesuffix(".0"))
    return frozenset((parts | ({"minute": 0} if "hour" in parts else {})).items())
