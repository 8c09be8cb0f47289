"""Write common tables, aliases and `rlm_summarize` out in place, so that other rules see the calls."""

from rlm_frames.engine.guard import common_tables, descendants
from rlm_frames.engine.tree import (
    Node,
    expression,
    name_parts,
    operands,
    replace,
    selecting_from,
)
from rlm_frames.interfaces.sql.rewriting.expressions import (
    calls_model,
    function_name,
    holds_model_call,
    is_repeatable,
    spans_columns,
)
from rlm_frames.interfaces.sql.rewriting.references import plain_references, substitute
from rlm_frames.interfaces.sql.rewriting.scope import Scope


def inline_common_tables(query: Node) -> None:
    """Inline each that calls a model and is read once, unless it is MATERIALIZED."""
    for entry in common_tables(query):
        table = entry["value"]
        if (
            holds_model_call(table)
            and table["materialized"] != "CTE_MATERIALIZE_ALWAYS"
            and (reader := _only_reader(query, entry))
            and not (table["aliases"] and reader["column_name_alias"])
        ):
            subquery = selecting_from(table["query_node"])["from_table"] | {
                "alias": reader["alias"] or reader["table_name"],
                "sample": reader["sample"],
                "column_name_alias": reader["column_name_alias"] or table["aliases"],
            }
            reader.clear()
            reader.update(subquery)
            query["cte_map"]["map"].remove(entry)


def _only_reader(query: Node, entry: Node) -> Node | None:
    """Return the one place that reads a common table, if its body would mean the same there."""
    name, body, entries = entry["key"].lower(), entry["value"]["query_node"], common_tables(query)
    after = entries.index(entry) + 1
    rest = list(descendants(query | {"cte_map": {"map": entries[after:]}}))
    names_defined_later = {other["key"].lower() for node in rest for other in common_tables(node)}
    names_needed = {name, *map(_table_name, descendants(body))}
    readers = [node for node in rest if _table_name(node) == name]
    # `query_table` and `rlm_analyze` take a name as text.
    is_named_in_text = any(str(node.get("text")).lower() == name for node in rest)
    if body["type"] == "RECURSIVE_CTE_NODE" or names_needed & names_defined_later or is_named_in_text:
        return None
    return readers[0] if len(readers) == 1 else None


def _table_name(node: Node) -> str | None:
    is_plain = node.get("type") == "BASE_TABLE" and len(node["qualified_name"]["path"]) == 1
    return node["table_name"].lower() if is_plain else None


def split_summaries(query: Node) -> None:
    """Part the aggregate from the model's call, which can then wait for HAVING and LIMIT."""
    for call in [node for node in descendants(query) if function_name(node) == "rlm_summarize"]:
        parts = [argument["expression"] for argument in call["arguments"]]
        if len(parts) == 2 and call | {"alias": ""} == expression("rlm_summarize(#1, #2)", *parts):
            replace(call, expression("_rlm_summary(histogram(_rlm_text(#1)), #2)", *parts))


def inline_aliases(select: Node, scope: Scope) -> None:
    """Put a model's call in place of its alias in WHERE and in later columns."""
    items, columns = select["select_list"], None
    aliases = [item["alias"].lower() for item in items]
    for position, (item, name) in enumerate(zip(items, aliases, strict=True)):
        if not (calls_model(item) and is_repeatable(item)) or spans_columns(item) or aliases.count(name) > 1:
            continue
        users = [*items[position + 1 :], *operands({"where": select["where_clause"]})]
        references = [node for node in plain_references(users) if name_parts(node) == [name]]
        # A column of that name comes before the alias.
        if references and (columns := columns or scope.source_columns(select)) and name not in columns:
            for reference in references:
                substitute(reference, item, select)
