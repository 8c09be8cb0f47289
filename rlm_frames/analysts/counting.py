"""Have every text sorted by the analysts' themes, so that DuckDB can count them."""

import re
from collections.abc import Sequence

from rlm_frames.analysts.texts import TextSource
from rlm_frames.analysts.themes import Theme
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.labels import Labels
from rlm_frames.operations.context import Context
from rlm_frames.operations.label import Choice, Label
from rlm_frames.operations.rows.row_selection import Allowance

THEME_TABLE = re.compile(r"(?:labelled|estimated)_theme(?:_\d+)?")
_INSTRUCTION = "Say which themes each text clearly shows. Go by what it means, and not by its words."


def theme_label(themes: Sequence[Theme], source: TextSource, name: str, where: str) -> Label:
    """Write the step that labels the texts.

    An analyst's own ids cannot be counted, since a theme that one names and the next overlooks would seem to
    come and go with the partitions. Here every text meets the same list, in an order that ignores them.
    """
    choices = [Choice(name=theme.name, description=theme.meaning) for theme in themes]
    return Label(
        name=name, text=source.sql, instruction=_INSTRUCTION, labels=choices, several=True, by=[], where=where
    )


def labelled(context: Context, step: Label, dollars: float) -> tuple[Labels, str]:
    """Perform the step for at most that much, and return its labels and what the supervisor is told."""
    assert context.model
    job, allowance = context.model
    share, before = Allowance(min(dollars, allowance.dollars), allowance.calls), set(context.labels)
    granted = share.dollars
    context.model, context.ledger.next_ids = (job, share), [context.ledger.free_id("a")]
    try:
        outcome = context.perform(step)
    finally:
        context.model, context.ledger.next_ids = (job, allowance), []
        allowance.spend(granted - share.dollars, 0)
        allowance.calls = share.calls
    (table,) = context.labels.keys() - before
    return context.labels[table], outcome.remark


def free_name(context: Context) -> str:
    taken = {name.lower() for name in context.column_types(TABLE)}
    taken |= {labels.rows.columns[1] for labels in context.labels.values()}
    names = ("theme", *(f"theme_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
