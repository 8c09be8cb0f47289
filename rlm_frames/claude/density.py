"""How many bytes make a token. Only estimates use this: caps count a token for each byte."""

import os

USUAL_BYTES_PER_TOKEN = 2.5
# The usual figure weighs as much as a small request, and each request weighs less as others follow it.
_START, _FADING = (1_000.0, 1_000.0 / USUAL_BYTES_PER_TOKEN), 0.8
# A server that cuts prompts in silence, or miscounts them, must not make work look free.
_LEAST, _MOST = 1.0, 5.0
_seen: dict[tuple[str, str], tuple[float, float]] = {}


def bytes_per_token(client: object, model: str) -> float:
    """`client` is None for the one that the SDK would make."""
    size, tokens = _seen.get(_key(client, model), _START)
    return min(max(size / tokens, _LEAST), _MOST)


def learn(client: object, model: str, size: int, tokens: int) -> None:
    """Take in that a prompt of `size` bytes was billed as so many tokens."""
    known_size, known_tokens = _seen.get(key := _key(client, model), _START)
    _seen[key] = known_size * _FADING + size, known_tokens * _FADING + tokens


def _key(client: object, model: str) -> tuple[str, str]:
    usual = os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    return str(getattr(client, "base_url", usual)).rstrip("/"), model
