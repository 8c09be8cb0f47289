"""Dollars for tokens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# Data is denser in tokens than prose. Only estimates use this: caps count a token for each byte.
CHARS_PER_TOKEN = 3


@dataclass(frozen=True)
class Tokens:
    """`input` leaves out what was written to the prompt cache or read from it."""

    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0

    @classmethod
    def of(cls, usage: Mapping[str, Any]) -> Tokens:
        names = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        return cls(*(usage.get(name) or 0 for name in names))

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read


def price(model: str, tokens: Tokens, client: object = None) -> float | None:
    """Return None for a model whose price is not known."""
    import genai_prices

    kind = type(client).__name__
    usage = genai_prices.Usage(
        input_tokens=tokens.prompt,
        output_tokens=tokens.output,
        cache_write_tokens=tokens.cache_write,
        cache_read_tokens=tokens.cache_read,
    )
    try:
        provider = "aws" if "Bedrock" in kind else "google" if "Vertex" in kind else None
        return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)
    except LookupError:
        return None
