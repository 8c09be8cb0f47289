"""Tell from a query's parse tree which columns of its result name a group, and which are its figures."""

from collections.abc import Collection, Mapping, Sequence

from rlm_frames.engine.guard import Node, common_tables, descendants


def grouping_columns(
    node: Node, names: Sequence[str], aggregates: Collection[str], tables: Mapping[str, Node] | None = None
) -> list[str] | None:
    """Return None where the query groups by nothing that can be seen. `names` are its result's columns."""
    if node["type"] != "SELECT_NODE":
        return None
    tables = {**(tables or {}), **{e["key"].lower(): e["value"]["query_node"] for e in common_tables(node)}}
    items = node["select_list"]
    if node.get("group_expressions") or node.get("aggregate_handling") == "FORCE_AGGREGATES":
        own = names if len(names) == len(items) else list(map(_name, items))
        return [name for name, item in zip(own, items, strict=True) if not _is_figure(item, aggregates)]
    source = node["from_table"]
    inner = (source.get("subquery") or {}).get("node") or tables.pop(
        source.get("table_name", "").lower(), None
    )
    if not inner or any(
        part.get("function_name") in aggregates and part["class"] != "WINDOW"
        for item in items
        for part in descendants(item)
    ):
        return None
    is_passed_on = [item["class"] for item in items] == ["STAR"]
    found = grouping_columns(inner, names if is_passed_on else (), aggregates, tables)
    return found if found and (not names or set(found) <= set(names)) else None


def _name(item: Node) -> str:
    return str(item.get("alias") or (item.get("column_names") or [""])[-1])


def _is_figure(item: Node, aggregates: Collection[str]) -> bool:
    parts = descendants(item)
    return any(
        part.get("class") == "WINDOW" or str(part.get("function_name")).lower() in aggregates
        for part in parts
    )
