"""Why a request got no reply, and whether another attempt may do better."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal

import anthropic

from rlm_frames.core.errors import AccessError, Error, RejectedError, TooLongError, first_line
from rlm_frames.core.secrets import masked

Kind = Literal["fault", "overload", "rate limit", "rejection", "access"]
_LONGEST_WAIT = 60.0
_ADVICE = {
    401: "The API refused the key. Check ANTHROPIC_API_KEY, or pass offline=True",
    402: "The account has no credit. Add some, or pass offline=True",
    403: "The key may not use {model}. Check its permissions, or choose another with supervisor= or analyst=",
    404: "The API does not know the model {model}. Choose another with supervisor= or analyst=",
}
_SPENT = "The account has reached a spending limit. Raise it, or pass offline=True"
# An error inside a stream or a batch has a type, but no status of its own.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_UNSENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol")
_TOO_LONG = re.compile(r"(?i)(prompt|input) is too long|exceeds? .{0,30}context|context (window|length|size)")


@dataclass(frozen=True)
class Failure:
    """`may_be_billed` is true unless the request is known not to have been served."""

    message: str
    kind: Kind = "fault"
    may_be_billed: bool = True
    status: int | None = None
    retry_after: float = 0.0
    advice: str = ""

    def final_error(self, model: str) -> Error | None:
        """Return what to raise, or None where another attempt may succeed."""
        if self.kind == "access":
            return AccessError(f"{self.advice.format(model=model)}: {self.message}")
        if self.kind == "rejection":
            is_too_long = self.status == 413 or _TOO_LONG.search(self.message)
            return (TooLongError if is_too_long else RejectedError)(self.message)
        return None


def from_exception(error: Exception) -> Failure:
    if isinstance(error, anthropic.APIStatusError):
        status = error.status_code if error.status_code >= 400 else None
        return from_body(error.body or error.message, status, error.response.headers.get("retry-after", ""))
    if isinstance(error, anthropic.AnthropicError) and not isinstance(error, anthropic.APIError):
        return Failure(masked(first_line(error)), "access", False, advice="The credentials cannot be used")
    cause = error.__cause__ or error
    if type(cause).__name__ in _UNSENT:
        return Failure(masked(f"the server cannot be reached ({first_line(cause)})"), may_be_billed=False)
    if type(cause).__name__.endswith("Timeout"):
        return Failure("the request timed out in silence; configure(silence_timeout=) allows longer")
    return Failure(masked(f"the reply was cut short ({first_line(cause)})"))


def from_body(body: Any, status: int | None = None, retry_after: str = "") -> Failure:
    """Read an error as the API writes it. The clouds leave out the outer object."""
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    status = status or _STATUSES.get(str(error.get("type")), 500)
    said = masked(first_line(ValueError(error.get("message") or "with no message")))
    # A limit that the user set comes as a 400, with no code of its own.
    is_spent = "spend_limit_reached" in str(error.get("details")) or (
        status == 400 and re.search("credit balance|usage limits?|spend limit", said)
    )
    advice = _SPENT if is_spent else _ADVICE.get(status, "")
    wait = min(float(retry_after), _LONGEST_WAIT) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else 0.0
    # A gateway that gave up waiting may have left the model at work.
    return Failure(
        f"HTTP {status}, {said}", "access" if advice else _kind(status), status == 504, status, wait, advice
    )


def _kind(status: int) -> Kind:
    if status == 429:
        return "rate limit"
    if status in (503, 529):
        return "overload"
    return "fault" if status in (408, 409) or status >= 500 else "rejection"
