"""One line of a check-up."""

from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    """Unless all is well, `message` says what is wrong and what to do."""

    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    message: str
