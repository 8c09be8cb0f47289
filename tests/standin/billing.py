"""What a request uses and costs, worked out apart from the product's own prices."""

from tests.standin import rules

# Dollars for a million tokens of input, output, cache writes and cache reads.
_PRICES = {
    "claude-haiku-5-5": (0.1, 0.5, 0.125, 0.01),
    "claude-sonnet-5-6": (2, 10, 2.5, 0.1),
    "claude-sonnet-5-5": (2, 10, 2.5, 0.1),
    "claude-sonnet-5": (2, 10, 2.5, 0.2),
    "claude-sonnet-4-6": (3, 15, 3.75, 0.3),
    "claude-haiku-4-5": (1, 5, 1.25, 0.1),
}
_COUNTS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def dollars(model, usage):
    counts = [usage[name] for name in _COUNTS]
    is_long = model == "claude-haiku-5-5" and sum(counts) - usage["output_tokens"] > 100_000
    factor = (5 if is_long else 1) * (1.1 if usage.get("inference_geo") == "us" else 1)
    return sum(count * price for count, price in zip(counts, _PRICES[model], strict=True)) * factor / 1e6


class PromptCache:
    """A prefix is stored where a mark stands. A change of effort leaves only the system prompt usable."""

    def __init__(self):
        self._stored = set()

    def usage(self, request, bytes_per_token):
        def size(length):
            return rules.tokens(rules.prefix(request, length), bytes_per_token)

        def key(length):
            return rules.signature(request, length), str(length and request.get("output_config"))

        messages = request["messages"]
        parts = [rules.blocks({"content": request.get("system") or " "}), *map(rules.blocks, messages)]
        marked = [n for n, part in enumerate(parts) if any("cache_control" in block for block in part)]
        marked += [len(messages)] * ("cache_control" in request)
        shortest = rules.MODELS[rules.model_of(request["model"])][2]
        marked = [length for length in marked if size(length) >= shortest]
        read = written = 0
        if marked:
            known = [length for length in range(marked[-1] + 1) if key(length) in self._stored]
            read = size(known[-1]) if known else 0
            written = size(marked[-1]) - read
            self._stored.update(map(key, marked))
        # The API puts the schema of the reply into the prompt.
        schema = request.get("output_config", {}).get("format")
        hidden = rules.tokens(schema, bytes_per_token) if schema else 0
        return {
            "input_tokens": size(len(messages)) + hidden - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
        }
