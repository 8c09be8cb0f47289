"""Refuse what the real API is documented to refuse."""

import hashlib
import json
import re

from tests.standin.replies import Fault

# Context window, most output tokens, and the shortest prefix that is cached.
MODELS = {
    "claude-haiku-5-5": (1_000_000, 128_000, 512),
    "claude-sonnet-5-6": (1_000_000, 128_000, 512),
    "claude-sonnet-5-5": (1_000_000, 128_000, 512),
    "claude-sonnet-5": (1_000_000, 128_000, 1024),
    "claude-sonnet-4-6": (1_000_000, 128_000, 1024),
    "claude-haiku-4-5": (200_000, 64_000, 4096),
}
THINKING = {
    "claude-haiku-5-5": {"adaptive", "disabled"},
    "claude-sonnet-5-6": {"adaptive"},
    "claude-sonnet-5-5": {"adaptive", "between_tools"},
}
_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "output_config"}
_FIELDS |= {"cache_control", "metadata", "stop_sequences", "service_tier", "inference_geo", "stream"}
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "minItems", "enum", "const"}
_KEYWORDS |= {"anyOf", "allOf", "$ref", "$defs", "default", "pattern", "format", "title", "description"}
# The ceiling on a compiled grammar is not published. Users have reported that this many properties pass.
_MOST_PROPERTIES = 68
BYTES_PER_TOKEN = 2.5


def model_of(name):
    """Return the model that an id of the API, of Bedrock or of Vertex stands for."""
    return re.sub(r"^(\w+\.)?anthropic\.|@\w+$", "", name)


def require(condition, message):
    if not condition:
        raise Fault(400, message)


def tokens(value, bytes_per_token=BYTES_PER_TOKEN):
    encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    return int(len(encoded) / bytes_per_token) + 1


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _without_cache_marks(value):
    if isinstance(value, dict):
        return {key: _without_cache_marks(item) for key, item in value.items() if key != "cache_control"}
    return list(map(_without_cache_marks, value)) if isinstance(value, list) else value


def prefix(request, length):
    """Everything before the message at `length`, to which a thinking block and a cache entry are tied."""
    messages = [[message["role"], blocks(message)] for message in request["messages"][:length]]
    return _without_cache_marks([request["model"], request.get("tools"), request.get("system"), messages])


def signature(request, length):
    return hashlib.sha256(json.dumps(prefix(request, length), sort_keys=True).encode()).hexdigest()


def check(request, paused=()):
    """`paused` holds the signatures of conversations that end in a turn which the server paused."""
    require(
        isinstance(request, dict) and {"model", "max_tokens", "messages"} <= request.keys(), "Field required"
    )
    require(request.keys() <= _FIELDS, f"{sorted(request.keys() - _FIELDS)}: Extra inputs are not permitted")
    model = model_of(request["model"])
    if model not in MODELS:
        raise Fault(404, f"model: {model}")
    window, most_output, _ = MODELS[model]
    require(0 <= request["max_tokens"] <= most_output, "max_tokens is out of range")
    require(tokens(request) <= window, "prompt is too long")
    _check_options(request, model)
    is_prefilled = request["messages"] and request["messages"][-1]["role"] != "user"
    require(
        not is_prefilled or model not in THINKING or signature(request, len(request["messages"])) in paused,
        f"{model} does not support prefill",
    )
    _check_messages(request)
    _check_schemas(request)
    if model != request["model"]:
        _check_for_clouds(request)


def _check_for_clouds(request):
    given = {
        "cache_control": "cache_control" in request,
        "output_config.format": "format" in request.get("output_config", {}),
        "tools.0.custom.strict": any("strict" in tool for tool in request.get("tools", [])),
    }
    for name, is_given in given.items():
        require(not is_given, f"{name}: Extra inputs are not permitted")


def _check_options(request, model):
    thinking, effort = request.get("thinking", {}), request.get("output_config", {}).get("effort")
    if model in THINKING:
        require(
            thinking.get("type", "adaptive") in THINKING[model], f"thinking.type is not supported by {model}"
        )
        require("budget_tokens" not in thinking, f"budget_tokens is not supported by {model}")
    require(
        thinking.get("type") != "disabled" or effort not in ("xhigh", "max"), "this effort needs thinking"
    )
    require(not effort or model != "claude-haiku-4-5", f"{model} does not support effort")
    is_forced = request.get("tool_choice", {}).get("type") in ("any", "tool")
    require(
        not is_forced or model not in ("claude-sonnet-5-5", "claude-sonnet-5-6"),
        "tool_choice cannot be forced",
    )
    system = request.get("system") if isinstance(request.get("system"), list) else []
    marked = [
        request,
        *system,
        *request.get("tools", []),
        *(b for m in request["messages"] for b in blocks(m)),
    ]
    require(sum("cache_control" in part for part in marked) <= 4, "at most 4 blocks may have cache_control")


def _check_messages(request):
    messages, awaited = request["messages"], set()
    require(messages and messages[0]["role"] == "user", "the first message must be the user's")
    for position, message in enumerate(messages):
        content = blocks(message)
        require(
            content and all(b["text"].strip() for b in content if b["type"] == "text"),
            "content must not be empty",
        )
        require(
            content[-1]["type"] != "thinking", "The final block in an assistant message cannot be thinking"
        )
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(
            sorted(answered) == sorted(awaited), "each tool_use needs one tool_result in the next message"
        )
        require(
            all(b["type"] == "tool_result" for b in content[: len(answered)]),
            "tool_result blocks must come first",
        )
        awaited = {block["id"] for block in content if block["type"] == "tool_use"}
        for block in content:
            if block["type"] == "thinking":
                require(
                    block["signature"] == signature(request, position),
                    "the history before a thinking block was changed",
                )


def _check_schemas(request):
    schemas = [tool["input_schema"] for tool in request.get("tools", []) if tool.get("strict")]
    require(len(schemas) <= 20, "too many strict tools")
    if output_format := request.get("output_config", {}).get("format"):
        schemas.append(output_format["schema"])
    objects = [node for schema in schemas for node in _nodes(schema, schema, ()) if "properties" in node]
    fields = [
        (name in node.get("required", []), field)
        for node in objects
        for name, field in node["properties"].items()
    ]
    require(len(fields) <= _MOST_PROPERTIES, "The compiled grammar is too large")
    require(sum(not is_required for is_required, _ in fields) <= 24, "too many optional properties")
    require(
        sum("anyOf" in f or isinstance(f.get("type"), list) for _, f in fields) <= 16, "too many union types"
    )


def _nodes(node, root, path):
    require(node.keys() <= _KEYWORDS, f"{sorted(node.keys() - _KEYWORDS)} is not supported in a schema")
    require(not {"anyOf", "type"} <= node.keys(), "anyOf cannot stand beside type")
    require(node.get("minItems", 0) <= 1, "minItems must be 0 or 1")
    require(
        node.get("type") != "object" or node.get("additionalProperties") is False,
        "additionalProperties must be false",
    )
    require(
        not any(isinstance(value, dict | list) for value in node.get("enum", [])),
        "enum values must be scalars",
    )
    yield node
    if reference := node.get("$ref"):
        require(reference not in path and reference != "#", "recursive schemas are not supported")
        yield from _nodes(root["$defs"][reference.rpartition("/")[2]], root, (*path, reference))
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", []), *node.get("allOf", [])]
    for child in inner + ([node["items"]] if "items" in node else []):
        yield from _nodes(child, root, path)
