"""Say how the figures of one piece of evidence changed in a rerun. No model writes any of it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from rlm_frames.base.formatting import clipped, counted
from rlm_frames.evidence.ledger import Evidence, Figure, Statement
from rlm_frames.replay.comparison import ABSENT, Pair, written

_MOST_SAID = 6


def change_sentence(evidence: Evidence, pairs: Sequence[Pair]) -> Statement:
    """The title is quoted, since it was written about the old data."""
    changed = [pair for pair in pairs if pair.has_changed]
    said = (changed or pairs)[:_MOST_SAID]
    parts: list[str | Figure] = [f"In the result titled “{clipped(evidence.title, 120)}”"]
    for position, (row, own) in enumerate(itertools.groupby(said, lambda pair: pair.row)):
        name = clipped(re.sub("^(value|name) = ", "", row), 120)
        parts.append(("; " if position else ": ") + (f"for “{name}”, " if row else ""))
        for number, pair in enumerate(own):
            parts += [", " * bool(number), *_change(evidence, pair)]
    more, same = len(changed or pairs) - len(said), len(pairs) - len(changed)
    ending = "." + (f" {counted(more, 'more figure')} changed." if changed and more else "")
    if same and (changed or more):
        ending += f" Unchanged: {counted(same, 'figure')}."
    return Statement((*filter(None, parts), ending), (evidence.id,))


def _change(evidence: Evidence, pair: Pair) -> Iterator[str | Figure]:
    is_fraction = "share" in pair.column and not re.search(r"\b100\b", evidence.query)
    before, after = (written(cell, "percent" if is_fraction else None) for cell in (pair.before, pair.after))
    if pair.has_changed and before == after:
        before, after = (
            written(f"{cell:.9g}" if isinstance(cell, float) else str(cell))
            for cell in (pair.before, pair.after)
        )
    yield f"{pair.column} was {before} and is now " if pair.has_changed else f"{pair.column} is still "
    is_cell = pair.after is not ABSENT and pair.after is not None
    yield Figure(after, evidence.id, evidence.basis) if is_cell else after
