"""How Amazon's, Google's and Microsoft's services differ from Anthropic's own."""

import re

from rlm_frames.base.errors import UsageError

_CLOUDS = ("Bedrock", "Vertex", "Foundry")


def cloud_of(client: object) -> str | None:
    """Go by the names of the classes, so that the SDK need not be imported and subclasses count."""
    names = [kind.__name__ for kind in type(client).__mro__ if kind.__module__.startswith("anthropic.")]
    return next((cloud for cloud in _CLOUDS if any(cloud in name for name in names)), None)


def takes_json_schemas(client: object, model: str) -> bool:
    """Bedrock has refused them, and a policy on Vertex can. A gateway in front of either shows in the id."""
    return cloud_of(client) not in ("Bedrock", "Vertex") and not re.search(r"anthropic\.claude|@", model)


def require_batches(client: object) -> None:
    if cloud := cloud_of(client):
        raise UsageError(f"{cloud} has no Message Batches API. Leave out batch=True.")
