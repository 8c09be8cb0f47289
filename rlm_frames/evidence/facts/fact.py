"""What all facts have in common."""

from dataclasses import dataclass
from typing import ClassVar

from rlm_frames.evidence.ledger import Evidence


@dataclass(frozen=True)
class Fact:
    """Something that holds in the data, with the evidence for it. It holds no English and no chart."""

    kind: ClassVar[str]
    """Its name in `Analysis.findings`."""
    evidence: Evidence
