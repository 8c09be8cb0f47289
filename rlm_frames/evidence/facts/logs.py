"""Facts about the messages and requests of a log."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.facts.series import SeriesFact


@dataclass(frozen=True)
class CommonTemplate(Fact):
    """The commonest of `kinds` kinds of event. Further rows of its evidence are the next ones."""

    kind = "log"
    template: str | None
    example: str | None
    events: int
    share: float
    all_events: int
    kinds: int


@dataclass(frozen=True)
class CommonProblems(CommonTemplate):
    """The commonest errors or warnings. In an access log, a template is a status and a path."""

    severity: str
    is_requests: bool


@dataclass(frozen=True)
class CommonMessages(CommonTemplate):
    """The commonest messages of any level."""

    period: str | None
    counts: pl.DataFrame | None
    """The events of each template (`label`, `value`) in each period (`x`), where the log has times."""


@dataclass(frozen=True)
class TopTraffic(Fact):
    """The status, path, client or agent with the most requests or bytes, as `measure` says."""

    kind = "log"
    column: str
    measure: str
    unit: str | None
    value: str | None
    total: float
    share: float


@dataclass(frozen=True)
class RareLine(Fact):
    """A rare message just before an episode, or else just after it."""

    kind = "template"
    is_before: bool
    timestamp: datetime
    message: str
    line: int


@dataclass(frozen=True)
class Episodes(SeriesFact):
    """The bursts of one kind of error. Each row of its evidence is one, in time order."""

    kind = "episode"
    message: str
    episodes: int
    events: int
    largest: tuple[int, ...]
    """The rows of the evidence that have the most events."""
    logger: str | None
    exception: str | None
    exception_message: str | None
    rare_lines: tuple[RareLine, ...]
    periods: tuple[tuple[datetime, datetime], ...]
    """The episodes that `points` covers."""


@dataclass(frozen=True)
class TemplateChange(SeriesFact):
    """A kind of message whose `change` is "new", "vanished" or "burst"."""

    kind = "template"
    change: str
    template: str
    events: int
    start: datetime
    end: datetime


@dataclass(frozen=True)
class RareTemplates(Fact):
    """Kinds of message that come only a few times. `message` is the most severe of them."""

    kind = "template"
    kinds: int
    message: str
