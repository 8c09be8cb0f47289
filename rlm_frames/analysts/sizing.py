"""How much a round of analysts can read for a given amount."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlm_frames.base.settings import Settings
from rlm_frames.claude.density import USUAL_BYTES_PER_TOKEN
from rlm_frames.claude.prices import Tokens, price

if TYPE_CHECKING:
    from rlm_frames.operations.rows.row_selection import Allowance

SHARE_OF_BUDGET = 0.25
BRIEF_BYTES = 60_000
"""The most texts in one request. Even at a token a byte, that stays under the dearer price's 100,000."""
REPORT_TOKENS, PROMPT_BYTES = 1_500, 6_500
# The prompt, the schema, the figures and a selection of rows.
_BYTES_AROUND_THE_TEXTS = 16_000
_MOST_PARTITIONS = 1_000


@dataclass(frozen=True)
class Means:
    """What one round may spend. Prices are the usual ones, so that a repeated run chooses the same texts."""

    settings: Settings
    dollars: float
    calls: float

    @classmethod
    def within(cls, settings: Settings, allowance: Allowance) -> Means:
        """Half of the calls are kept for counting the themes."""
        return cls(settings, min(SHARE_OF_BUDGET * settings.budget, allowance.dollars), allowance.calls / 2)

    def cost_of(self, briefs: Iterable[str]) -> float:
        sizes = (len(brief.encode(errors="replace")) for brief in briefs)
        return sum(self._price(size + PROMPT_BYTES, REPORT_TOKENS) for size in sizes)

    def most_partitions(self, has_texts: bool) -> int:
        """Where there are texts, half of the money is kept for them."""
        affordable = self.dollars / (1 + has_texts) / each if (each := self._request()) else math.inf
        return max(int(min(affordable, self.calls, _MOST_PARTITIONS)), 1)

    def room(self, partitions: int) -> float:
        """Return the bytes of text that can be read, over that many partitions."""
        request, texts = self._request(), self._price(BRIEF_BYTES, 0)
        paid = (self.dollars - partitions * request) / (texts + request) if texts else math.inf
        return max(min(paid, self.calls - partitions + 1), 0) * BRIEF_BYTES

    def _request(self) -> float:
        return self._price(_BYTES_AROUND_THE_TEXTS, REPORT_TOKENS)

    def _price(self, size: int, output: int) -> float:
        tokens = Tokens(int(size / USUAL_BYTES_PER_TOKEN), output)
        return price(self.settings.analyst, tokens, self.settings.client) or 0.0
