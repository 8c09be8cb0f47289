"""Sort the SDK's errors into those worth another attempt and those that are final."""

from __future__ import annotations

import re

import anthropic

from rlm_frames.core.errors import AccessError, Error, ModelError, RejectedError, first_line
from rlm_frames.core.secrets import masked

_LONGEST_WAIT = 60.0
_ADVICE = {
    401: "The API refused the key. Check ANTHROPIC_API_KEY, or pass offline=True",
    402: "The account has no credit. Add some, or pass offline=True",
    403: "The key may not use {model}. Check its permissions, or choose another with supervisor= or analyst=",
    404: "The API does not know the model {model}. Choose another with supervisor= or analyst=",
}


def final_error(error: anthropic.AnthropicError, model: str) -> Error | None:
    """Return what to raise, or None where another attempt may succeed."""
    if isinstance(error, anthropic.APIConnectionError):
        return None
    if not isinstance(error, anthropic.APIError):
        return AccessError(f"The credentials cannot be used: {describe(error)}")
    if not isinstance(error, anthropic.APIStatusError):
        return ModelError(describe(error))
    status = error.status_code
    # A limit that the user set comes as a 400, with no code of its own.
    is_spent = status == 400 and re.search(
        "credit balance|usage limits?|spend limit", error.api_message or ""
    )
    if is_spent or (error.error_code or "").endswith("spend_limit_reached"):
        return AccessError(
            f"The account has reached a spending limit. Raise it, or pass offline=True: {describe(error)}"
        )
    if status in _ADVICE:
        return AccessError(f"{_ADVICE[status].format(model=model)}: {describe(error)}")
    return None if status in (408, 409, 429) or status >= 500 else RejectedError(describe(error))


def describe(error: anthropic.AnthropicError) -> str:
    if isinstance(error, anthropic.APIStatusError):
        return masked(
            f"HTTP {error.status_code}, {first_line(ValueError(error.api_message or error.message))}"
        )
    return masked(first_line(error))


def may_be_billed(error: anthropic.AnthropicError) -> bool:
    """Tell whether the request may have been served although no reply came."""
    is_unsent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "PoolTimeout")
    return isinstance(error, anthropic.APIConnectionError) and not is_unsent


def seconds_to_wait(error: anthropic.AnthropicError, attempt: float) -> float:
    asked = (
        error.response.headers.get("retry-after", "") if isinstance(error, anthropic.APIStatusError) else ""
    )
    return min(float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0.5 * 2.0**attempt, _LONGEST_WAIT)
