"""Say how the figures of one piece of evidence changed in a rerun. No model writes any of it."""

from __future__ import annotations

from collections.abc import Sequence

from rlm_frames.base.formatting import clipped, counted
from rlm_frames.evidence.ledger import Evidence, Figure, Statement
from rlm_frames.replay.comparison import ABSENT, Pair, written

_MOST_SAID = 6


def change_sentence(evidence: Evidence, pairs: Sequence[Pair]) -> Statement:
    """The title is quoted, since a model may have written it about the old data."""
    changed = [pair for pair in pairs if pair.has_changed]
    said = (changed or pairs)[:_MOST_SAID]
    parts: list[str | Figure] = [f"In the result titled “{clipped(evidence.title, 120)}”, "]
    for position, pair in enumerate(said):
        unit = "percent" if pair.column == "share" and "100" not in evidence.query else None
        subject = pair.column + (f" for “{clipped(pair.row, 120)}”" if pair.row else "")
        before, after = written(pair.before, unit), written(pair.after, unit)
        if pair.has_changed and before == after:
            before, after = str(pair.before), str(pair.after)
        verb = f"was {before} and is now " if pair.has_changed else "is still "
        is_cell = pair.after is not ABSENT and pair.after is not None
        parts += ["; " * bool(position) + f"{subject} {verb}"]
        parts += [Figure(after, evidence.id, evidence.basis) if is_cell else after]
    more, same = len(changed or pairs) - len(said), len(pairs) - len(changed)
    ending = "." + (f" {counted(more, 'more figure')} changed." if changed and more else "")
    if same and (changed or more):
        ending += f" Unchanged: {counted(same, 'figure')}."
    return Statement((*parts, ending), (evidence.id,))
