"""What a script can answer with."""

import json
from dataclasses import dataclass, field

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Reply:
    content: list
    stop_reason: str | None = None
    output_tokens: int | None = None
    """All that is billed, thinking included."""
    stop_details: dict | None = None


@dataclass
class Fault(Exception):
    """An HTTP error. A script may return or raise it."""

    status: int
    message: str = "The stand-in was told to fail."
    error_code: str | None = None
    headers: dict = field(default_factory=dict)
    page: bytes | None = None
    """Sent in place of the API's JSON, as by a proxy."""

    @property
    def body(self):
        details = {"details": {"error_code": self.error_code}} if self.error_code else {}
        return {
            "type": "error",
            "error": {"type": ERROR_TYPES.get(self.status, "api_error"), "message": self.message, **details},
        }


@dataclass
class Break:
    """A reply that starts with HTTP 200 and goes wrong after `events` events of its stream.

    `how` is a Fault that arrives as an event, "cut" to drop the connection, "end" to end the body early,
    "silence" to send nothing more, or "pings" to send only those. Without `reply`, the player answers.
    """

    how: Fault | str
    events: int = 3
    reply: Reply | None = None


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def tool(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}
