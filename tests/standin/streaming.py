"""A message as the server-sent events that the API sends for it."""

import json

_PIECE = 400
PING = {"type": "ping"}


def events(message):
    usage = message["usage"]
    start = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start | {"stop_details": None}}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield PING
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    counts = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": ending, "usage": counts}
    yield {"type": "message_stop"}


def encoded(event):
    return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n".encode(
        errors="backslashreplace"
    )


def _in_pieces(block):
    """Return the fields that a block starts with, and the deltas that fill them."""

    def pieces(kind, field, whole):
        return [{"type": kind, field: whole[at : at + _PIECE]} for at in range(0, len(whole), _PIECE)]

    match block["type"]:
        case "text":
            return {"text": ""}, pieces("text_delta", "text", block["text"])
        case "tool_use":
            return {"input": {}}, pieces("input_json_delta", "partial_json", json.dumps(block["input"]))
        case "thinking":
            deltas = pieces("thinking_delta", "thinking", block["thinking"])
            signed = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*deltas, signed]
    return {}, []
