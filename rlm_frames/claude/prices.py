"""The price of tokens, in dollars."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

lazy import genai_prices

from rlm_frames.claude.providers import cloud_of

_PRICE_LISTS = {"Bedrock": "aws", "Vertex": "google"}
US_ONLY = 1.1


@dataclass(frozen=True)
class Tokens:
    """The token counts of one request.

    `input` leaves out what was written to the prompt cache or read from it.
    """

    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0

    @classmethod
    def of(cls, usage: Any) -> Tokens:
        """Read a reply's usage. A count that is missing or makes no sense is taken as none."""
        names = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
        return cls(*(count if isinstance(count, int) and count > 0 else 0 for count in counts))

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read


def price(model: str, tokens: Tokens, client: object = None) -> float | None:
    """Return the dollars for these tokens, or None for a model whose price is not known."""
    return _price(model, tokens, _PRICE_LISTS.get(cloud_of(client) or ""))


def surcharge(usage: dict[str, Any]) -> float:
    """Return the factor on list prices.

    A workspace can keep inference in the United States without the request asking for it.
    """
    return US_ONLY if usage.get("inference_geo") == "us" else 1.0


@lru_cache(maxsize=1_024)
def _price(model: str, tokens: Tokens, own_list: str | None) -> float | None:
    usage = genai_prices.Usage(
        input_tokens=tokens.prompt,
        output_tokens=tokens.output,
        cache_write_tokens=tokens.cache_write,
        cache_read_tokens=tokens.cache_read,
    )
    # A plain client can reach a cloud through a gateway, and then only the model's id tells.
    for provider in dict.fromkeys([own_list, None, *_PRICE_LISTS.values()]):
        try:
            return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)
        except LookupError:
            continue
    return None
