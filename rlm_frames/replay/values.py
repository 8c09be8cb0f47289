"""Work out the direct answer again, where it does not depend on anything that the model saw."""

import re
from collections.abc import Mapping
from typing import Any

from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.evidence.ledger import Evidence, Ledger
from rlm_frames.evidence.references import CELL, WHOLE, References, Unsupported
from rlm_frames.supervisor.values import Output, value_of

_REFERENCE = re.compile(r"\{\{(.*?)\}\}")


def repeated_value(written: str, old: Mapping[str, Evidence], ledger: Ledger, output: Output | None) -> Any:
    """Return None where it holds a model's own words, or picks a row by the place that it had then."""
    cells = [cell for text in _REFERENCE.findall(written) or [written] if (cell := CELL.fullmatch(text))]
    if any(cell["id"] not in old for cell in cells):
        return None
    if any(cell["row"] != "*" and old[cell["id"]].frame.height > 1 for cell in cells):
        return None
    seen = {
        str(value).lower() for cell in cells for row in old[cell["id"]].frame.head(1).rows() for value in row
    }

    def say(text: str) -> str:
        """Only the name of a field may be typed, and not one that was copied from the old result."""
        if not re.search(rf'"{re.escape(text)}"\s*:', written) or text.lower() in seen:
            raise Unsupported
        return text

    if (not cells and not WHOLE.search(written)) or re.search(r"[:,\[]\s*(true|false)\b", written):
        return None
    try:
        return value_of(written, References(ledger), KnownFigures([]), say, output)
    except Unsupported:
        return None
