"""Play the supervisor and the analysts by rote, from what each request holds."""

import collections
import json
import re

from tests.standin.replies import Reply, text, tool
from tests.standin.rows import answer_rows, label_of, plain, rows_of, schema_of
from tests.standin.rules import blocks


def is_supervisor(request):
    return any(definition["name"] == "submit" for definition in request.get("tools", []))


def is_review(request):
    return "verdicts" in (schema_of(request) or {}).get("properties", {})


def verdicts(request, problem=lambda sentence: ""):
    """Answer the check on an answer's sentences. By rote, each is sound."""
    sentences = records(said(request["messages"][0]), "sentences")
    return {
        "verdicts": [
            {"sentence": s["number"], "measures": "", "problem": problem(s["text"])} for s in sentences
        ]
    }


def said(message):
    return "\n".join(str(block.get("text") or block.get("content") or "") for block in blocks(message))


def section(prompt, tag):
    """Return the JSON lines inside a tag."""
    match = re.search(rf"^<{tag}(?: [^\n]*)?>\n(.*?)\n</{tag}>", prompt, re.DOTALL | re.MULTILINE)
    return [json.loads(line) for line in match[1].split("\n") if line[:1] in "[{"] if match else []


def records(prompt, tag):
    header, *rows = section(prompt, tag) or [[]]
    return [dict(zip(header, row, strict=True)) for row in rows]


def claim(words, *evidence):
    return {"text": words, "evidence": list(evidence)}


def submit(summary, *evidence, **parts):
    asked = [{"asks": "the question", "evidence": list(evidence or ["s1"]), "is_answerable": True}]
    usual = {
        "parts": asked,
        "summary": claim(summary, *evidence),
        "value": "",
        "findings": [],
        "confidence": 0.9,
    }
    return tool("submit", **usual | parts)


def report(**parts):
    return {
        "frequencies": [],
        "distributions": [],
        "anomalies": [],
        "summary": "A stand-in read this.",
        "confidence": 0.5,
        **parts,
    }


def item(words, conditions=(), rows=()):
    conditions = [dict(zip(("column", "op", "value"), condition, strict=True)) for condition in conditions]
    return {"text": words, "conditions": conditions, "rows": list(rows), "confidence": 0.5}


def play(request, labels):
    if is_supervisor(request):
        return _supervise(request, labels)
    if not schema_of(request):
        return Reply([text("This is the stand-in.")])
    if is_review(request):
        answer = verdicts(request)
    elif themes := records(said(request["messages"][0]), "themes"):
        answer = {"themes": [{"name": t["name"], "meaning": "", "members": [t["number"]]} for t in themes]}
    else:
        prompt = said(request["messages"][0])
        answer = answer_rows(request, labels) if rows_of(request) else _analyse(prompt, labels)
    if "format" in request.get("output_config", {}):
        return Reply([text(answer)])
    # Where no grammar holds it back, a model likes a code fence.
    return Reply([text(f"```json\n{json.dumps(answer)}\n```")])


def _labelling(opening, labels):
    """Label the first column whose examples start one of the known texts."""
    is_done = "<tables_made_earlier>" in opening or "<found_in_themes>" in opening
    for column in section(opening, "columns") if labels and not is_done else ():
        starts = tuple(
            plain(value)[:60] for value in column.get("examples") or column.get("commonest") or () if value
        )
        if starts and any(text.startswith(starts) for text in labels):
            named = '"' + column["name"].replace('"', '""') + '"'
            return [
                tool("label", name="stand_in_label", text=named, instruction="Sort them.", labels=[], by=[])
            ]
    return []


def _value(node, root, total):
    """Give the count of rows the form that a schema asks for."""
    if "$ref" in node or "anyOf" in node:
        return _value(
            node["anyOf"][0] if "anyOf" in node else root["$defs"][node["$ref"].split("/")[-1]], root, total
        )
    if "enum" in node:
        return node["enum"][0]
    if node.get("type") == "object":
        return {name: _value(field, root, total) for name, field in node.get("properties", {}).items()}
    if node.get("type") == "array":
        return [_value(item, root, total) for item in node.get("prefixItems") or [node["items"]]]
    plain_values = {"string": "stand-in", "boolean": True, None: total.partition(".")[0]}
    return plain_values.get(node.get("type"), f"{{{{{total}}}}}")


def _supervise(request, labels):
    opening, last = said(request["messages"][0]), said(request["messages"][-1])
    if "<survey>" not in opening:
        return Reply([tool("sql", title="One", query="SELECT 1")])
    if len(request["messages"]) == 1 and "Call submit now" not in last:
        is_closed = re.match(r"<question>\n(How many|How much|What is the)", opening)
        can_ask = any(one["name"] == "ask_analysts" for one in request["tools"])
        asks = can_ask and not is_closed and "\n<analysts>\n" not in opening
        return Reply(
            [
                tool("sql", title="All rows", query="SELECT count(*) AS total FROM data"),
                *[tool("ask_analysts", question="What stands out?", partitions=[])] * asks,
                *_labelling(opening, labels),
            ]
        )
    everything = "\n".join(said(message) for message in request["messages"] if message["role"] == "user")
    findings = []
    if counted := re.search(r'<evidence id="(a\d+)"[^\n]*\n"The analysts\' filters', everything):
        findings.append(
            claim(
                f"An analyst's filter selects {{{{{counted[1]}.rows}}}} rows"
                f" ({{{{{counted[1]}.share|percent}}}})."
            )
            | {"confidence": 0.5}
        )
    counts = re.findall(r'<evidence id="(q\d+)"[^\n]*\n"All rows"', everything)
    total = f"{counts[-1]}.total" if counts else "s1.rows"
    value = next((json.dumps(_value(schema, schema, total)) for schema in section(opening, "output")), total)
    summary = (
        "This answer is from the stand-in, which does not understand the question. The data has"
        f" {{{{{total}}}}} rows."
    )
    return Reply([submit(summary, value=value, findings=findings)])


def _analyse(prompt, labels):
    rows, by_label = records(prompt, "rows"), collections.defaultdict(list)
    for row in [*rows, *records(prompt, "texts")]:
        for label in filter(None, (label_of(json.dumps(row), labels) or "").split(";")):
            by_label[label].append(row["_row"])
    most = None if '<rows shown="all">' in prompt else 8
    frequencies = [item(label, rows=ids[:most]) for label, ids in by_label.items()][:25]
    simple = [c for c in records(prompt, "counts") if re.fullmatch(r"[\w ./-]{1,60}", c["value"] or "")]
    frequencies += [item("A common value", [(c["column"], "=", c["value"])]) for c in simple[:1]]
    measures = [row["column"] for row in records(prompt, "quantiles")]
    distributions = [
        {"column": name, "shape": "skewed", "text": "The stand-in did not look.", "confidence": 0.5}
        for name in measures[:1]
    ]
    odd = [row["_row"] for row in rows if row.get("_why") == "anomalous"] or [row["_row"] for row in rows[:1]]
    return report(
        frequencies=frequencies,
        distributions=distributions,
        anomalies=[item("Rows that the stand-in picked.", rows=odd[:3])] if odd else [],
    )
