"""Answer for rows by looking their text up."""

import contextlib
import json
import re

from tests.standin.rules import blocks


def rows_of(request):
    """Return the (id, text) pairs of a request about rows."""
    content = blocks(request["messages"][0])[0].get("text", "")
    return [(int(number), text) for number, text in re.findall(r"(?m)^(\d+)\|(.*)$", content)]


def schema_of(request):
    """Return the schema of the reply, from `output_config` or else from the prompt, or None."""
    if output_format := request.get("output_config", {}).get("format"):
        return output_format["schema"]
    system = blocks({"content": request.get("system") or ""})[0]["text"]
    stated = re.search(r"<reply_schema>\n(.*)\n</reply_schema>", system)
    return stated and json.loads(stated[1])


def plain(text):
    """Make a text the same before and after it is written into a prompt."""
    return " ".join(text.replace("⏎", " ").replace("<\\/", "</").split())


def label_of(text, labels):
    """Look up the text, or else any of its fields, where it is several columns as JSON."""
    candidates = [text]
    with contextlib.suppress(ValueError, AttributeError):
        candidates += [str(value) for value in json.loads(text).values()] if text[:1] == "{" else []
    return next((labels[key] for key in map(plain, candidates) if key in labels), None)


def answer_rows(request, labels):
    schema = schema_of(request)
    found = [(number, label_of(text, labels)) for number, text in rows_of(request)]
    if "summary" in schema["properties"]:
        return {"summary": "This summary is from the stand-in."}
    if "labels" in schema["properties"]:
        names = sorted({label for _, label in found if label}) or ["text"]
        return {"labels": [{"name": name, "description": "From the stand-in."} for name in names]}
    if schema["properties"]["answers"]["items"]["type"] == "string":
        return {"answers": _coded(found, request)}
    wanted = schema["properties"]["answers"]["items"]["properties"]["answer"]
    return {
        "answers": [
            {"id": number, "answer": _shaped(label, wanted, schema, request)} for number, label in found
        ]
    }


def _coded(found, request):
    """Answer with the numbers that the prompt gives to the labels."""
    system = blocks({"content": request["system"]})[0]["text"]
    listed = re.search(r"(?s)<labels>\n(.*)\n</labels>", system)[1].split("\n")
    codes = {name: str(number) for number, name, _ in map(json.loads, listed)}
    return [
        f"{number}:{','.join(codes[name] for name in (label or '').split(';') if name in codes)}"
        for number, label in found
    ]


def _shaped(label, node, root, request):
    """Give a label the form that the schema asks for."""
    if "$ref" in node:
        return _shaped(label, root["$defs"][node["$ref"].rpartition("/")[2]], root, request)
    if "anyOf" in node:
        return None if label is None else _shaped(label, node["anyOf"][0], root, request)
    if "enum" in node:
        return next((name for name in (label, "other") if name in node["enum"]), node["enum"][0])
    if node["type"] == "boolean":
        condition = str(request["system"]).rpartition("holds for the text:")[2]
        return bool(label) and (
            label.lower() in ("true", "yes", "1") or bool(re.search(rf"\b{re.escape(label)}\b", condition))
        )
    if node["type"] == "array":
        return [_shaped(part, node["items"], root, request) for part in (label or "").split(";") if part]
    if node["type"] == "object":
        if label and label.startswith("{"):
            return json.loads(label)
        return {name: _shaped(label, field, root, request) for name, field in node["properties"].items()}
    if node["type"] == "string":
        return {"date": "2000-01-01", "date-time": "2000-01-01T00:00:00"}.get(node.get("format"), label or "")
    number = float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label or "") else 1.0
    return int(number) if node["type"] == "integer" else number
