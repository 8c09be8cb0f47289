"""Find out whether a model can be asked."""

import inspect
import os
import sys
from functools import lru_cache
from typing import Any

lazy import anthropic

from rlm_frames.base.errors import AccessError, UsageError, first_line
from rlm_frames.base.settings import Settings


def find_client(settings: Settings) -> Any | None:
    """Return the caller's client, or the SDK's own if it finds credentials, or None."""
    if settings.offline:
        return None
    if settings.client is not None:
        create = getattr(getattr(settings.client, "messages", None), "create", None)
        if create is None or inspect.iscoroutinefunction(inspect.unwrap(create)):
            raise UsageError(
                "client takes a synchronous client, such as anthropic.Anthropic() or AnthropicBedrock()."
            )
        if type(settings.client).__name__ == "Anthropic" and not _has_credentials(settings.client):
            raise AccessError("The client has no credentials. Give it an api_key, or pass offline=True.")
        return settings.client
    # Importing the SDK takes seconds, and it has nowhere else to look.
    variables = frozenset(
        (name, value) for name, value in os.environ.items() if name.startswith("ANTHROPIC_")
    )
    if not variables and not _has_profiles():
        return None
    if (client := _own_client(hash(variables))) is None:
        _own_client.cache_clear()
    return client


@lru_cache(maxsize=1)
def _own_client(_: int) -> Any | None:
    """Make the SDK's own client.

    It is kept while the SDK's variables stay the same, to reuse its connections.
    """
    try:
        client = anthropic.Anthropic()
    except anthropic.AnthropicError as error:
        raise AccessError(f"The credentials cannot be used: {first_line(error)}") from error
    return client if _has_credentials(client) else None


def _has_credentials(client: Any) -> bool:
    return bool(client.api_key or client.auth_token or client.credentials)


def _has_profiles() -> bool:
    """Look where the SDK does, which on macOS is the same place as on Linux."""
    if sys.platform == "win32":
        roaming = os.environ.get("APPDATA") or os.path.expanduser("~/AppData/Roaming")
        return os.path.isdir(os.path.join(roaming, "Anthropic"))
    return os.path.isdir(os.path.expanduser("~/.config/anthropic"))
