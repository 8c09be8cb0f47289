"""The outcome of giving a saved result its data again."""

import re
from dataclasses import dataclass, replace

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.engine.sql import ROW
from rlm_frames.results.origin.numbering import ASSIGNED, TEMPLATE_ID
from rlm_frames.results.origin.saved_queries import mentions
from rlm_frames.results.run import Run


class OtherData(Exception):
    """The data is not what the result was made from. The message says how that shows."""


@dataclass(frozen=True)
class Match:
    """How far the data agrees with the result. The default is an exact match."""

    findings: tuple[str, ...] = ()
    unconfirmed: frozenset[str] = frozenset()
    """The numbered columns and the tables of labels that may now point to other rows."""

    @property
    def notes(self) -> list[str]:
        if not self.unconfirmed:
            return list(self.findings)
        return [
            *self.findings,
            f"Not applied to the data, as they may now point to other rows: {self._described}. The saved"
            " answer, frames and evidence are whole.",
        ]

    @property
    def _described(self) -> str:
        words = {ROW: "row numbers", TEMPLATE_ID: "template numbers"}
        labels = [f"the labels in {name}" for name in sorted(self.unconfirmed.difference(ASSIGNED))]
        numbers = [words.get(name, "event numbers") for name in ASSIGNED if name in self.unconfirmed]
        return listed([*labels, *numbers], 10)

    def allows(self, query: str) -> bool:
        # A template's view is named after its number.
        return not mentions(re.sub(r"(?i)\btemplate_\d+\b", TEMPLATE_ID, query), self.unconfirmed)

    def require(self, query: str) -> None:
        if not self.allows(query):
            raise UsageError(
                f"The data is now read differently, so {self._described} of this result may point to other"
                " rows. Analyse the data again."
            )

    def noted_in(self, follow_up: Run) -> Run:
        """Pass the notes on to a follow-up, which holds the earlier evidence."""
        notes = (f"About the earlier result: {note}" for note in self.notes)
        return replace(follow_up, reading=(*follow_up.reading, *notes))

    def usable_part(self, run: Run) -> Run:
        """Return the run without what would attach to the wrong rows, for a follow-up to start from."""
        if not self.unconfirmed:
            return run
        evidence = {
            name: one if self.allows(one.rows_query or "") else replace(one, rows_query=None)
            for name, one in run.evidence.items()
        }
        return replace(run, evidence=evidence, labels=tuple(x for x in run.labels if self.allows(x.table)))
