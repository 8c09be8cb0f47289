"""Why a request got no reply, and whether another attempt may do better."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import anthropic

from rlm_frames.base.errors import AccessError, Error, RejectedError, TooLongError, first_line
from rlm_frames.engine.masking import MASK, masked

Kind = Literal["fault", "overload", "rate limit", "rejection", "access"]
_LONGEST_WAIT, _SHORTEST_KEY = 60.0, 6
_ADVICE = {
    401: "The API refused the key. Check ANTHROPIC_API_KEY, or pass offline=True",
    402: "The account has no credit. Add some, or pass offline=True",
    403: "The key may not use {model}. Check its permissions, or choose another with supervisor= or analyst=",
    404: "The API does not know the model {model}. Choose another with supervisor= or analyst=",
}
_SPENT = "The account has reached a spending limit. Raise it, or pass offline=True"
_NOT_THE_API = "Something other than the API answered. Check ANTHROPIC_BASE_URL, and any proxy or sign-in"
_UNUSABLE = "The credentials cannot be used"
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
    keys = _keys_sent(error)
    if isinstance(error, anthropic.APIStatusError):
        status = error.status_code if error.status_code >= 300 else None
        retry_after = error.response.headers.get("retry-after", "")
        return from_body(error.body or error.message, status, retry_after, keys)
    if isinstance(error, anthropic.AnthropicError) and not isinstance(error, anthropic.APIError):
        return Failure(_shown(error, keys), "access", False, advice=_UNUSABLE)
    cause = error.__cause__ or error
    # Some of these errors quote the header, and so the key.
    if type(cause).__name__ in ("LocalProtocolError", "UnicodeEncodeError") or "line break" in str(error):
        said = "the key or another header holds a line break or a character that HTTP does not allow"
        return Failure(said, "access", False, advice=_UNUSABLE)
    if type(cause).__name__ in _UNSENT:
        return Failure(f"the server cannot be reached ({_shown(cause, keys)})", may_be_billed=False)
    if type(cause).__name__.endswith("Timeout"):
        return Failure("the request timed out in silence; configure(silence_timeout=) allows longer")
    return Failure(f"the connection was lost ({_shown(cause, keys)})")


def _keys_sent(error: Exception) -> list[str]:
    headers = error.request.headers if isinstance(error, anthropic.APIError) else {}
    sent = (headers.get(name, "").split()[-1:] for name in ("authorization", "x-api-key", "api-key"))
    return [key for keys in sent for key in keys if len(key) >= _SHORTEST_KEY]


def _shown(said: object, keys: Sequence[str]) -> str:
    """A server may repeat the key that it refuses, and a gateway's keys match no pattern."""
    text = str(said)[:10_000]
    for key in keys:
        text = text.replace(key, MASK)
    return first_line(ValueError(masked(text).strip() or "with no message"))


def from_body(
    body: Any, status: int | None = None, retry_after: str = "", keys: Sequence[str] = ()
) -> Failure:
    """Read an error as the API writes it. The clouds leave out the outer object."""
    is_from_api = isinstance(body, dict | list)
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error if is_from_api else page_text(str(error))}
    status = status or _STATUSES.get(str(error.get("type")), 500)
    said = _shown(error.get("message") or error.get("detail") or "", keys)
    # A limit that the user set comes as a 400, with no code of its own.
    is_spent = "spend_limit_reached" in str(error.get("details")) or (
        status == 400 and re.search("credit balance|usage limits?|spend limit", said)
    )
    advice = _SPENT if is_spent else _ADVICE.get(status, "")
    if status < 400 or (status in (403, 404) and not is_from_api):
        # A proxy's 403 may be about one row, so it is treated like a 400.
        advice = _NOT_THE_API * (status != 403)
    return Failure(
        f"HTTP {status}, {said}",
        "access" if advice else _kind(status),
        # A gateway that gave up waiting may have left the model at work.
        may_be_billed=status == 504,
        status=status,
        retry_after=min(float(retry_after), _LONGEST_WAIT)
        if re.fullmatch(r"\d+(\.\d+)?", retry_after)
        else 0.0,
        advice=advice,
    )


def page_text(page: str) -> str:
    """Return the words of a page that a proxy sent, on one line."""
    words = re.sub(r"(?is)<(script|style)\b.*?</\1>|<[^<>]*>", " ", page[:20_000])
    return " ".join(html.unescape(words).split())


def _kind(status: int) -> Kind:
    if status == 429:
        return "rate limit"
    if status in (503, 529):
        return "overload"
    return "fault" if status in (408, 409) or status >= 500 else "rejection"
