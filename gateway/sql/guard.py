"""Decides which queries may run, from the tree that DuckDB's own parser makes."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import duckdb

from ...contracts.errors import RequestError, quoted
from ..snapshots.database import text_in_sql
from .view_names import VIEWS

_READING = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_ROW_MAKERS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_ABOUT_THE_PROCESS = {"current_setting", "getenv", "getvariable", "write_log", "json_serialize_plan"}
_ABOUT_THE_CATALOG = {"pg_get_viewdef", "pg_get_constraintdef", "get_block_size", "format_type"}
_ONLY_SELECT = "Only one SELECT can run: nothing can be written, attached, installed or set."

Node = dict[str, Any]

_OTHER_VIEWS = ("navs", "fundamentals_versions")  # that have a column `announced`
_PLACE = 3  # of `announced` among the view's columns
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LOSES_RESTATED = (
    "`fundamentals` holds only each report's latest version, so a condition on `announced` would lose the "
    "reports that were restated later. Give as_of, and leave the condition out. Or use "
    "`fundamentals_versions` WHERE announced <= DAY AND (superseded IS NULL OR superseded > DAY)."
)


def check(
    database: duckdb.DuckDBPyConnection,
    query: str,
    tables: Collection[str],
    absent: Mapping[str, str],
    last_restated: str | None = None,
) -> Node:
    """Return the query's tree, or raise `RequestError` unless it is one SELECT that reads only `tables`.

    `absent` says why a view cannot be had. `last_restated` is the last day on which a report was restated.
    """
    kinds = [statement.type.name for statement in database.extract_statements(query)]
    if len(kinds) != 1:
        raise RequestError(f"The query has {len(kinds)} statements. {_ONLY_SELECT}")
    if kinds == ["MULTI"]:
        raise RequestError(f"{_ONLY_SELECT} A PIVOT must list its values, as in ON symbol IN ('a', 'b').")
    if kinds != ["SELECT"]:
        kind = "INSTALL or LOAD" if kinds == ["LOAD"] else kinds[0]  # one kind to the parser
        raise RequestError(f"{kind} is refused. {_ONLY_SELECT}")
    [(text,)] = database.execute(f"SELECT json_serialize_sql({text_in_sql(query)})").fetchall()
    tree = json.loads(text)
    if tree["error"]:
        raise RequestError(_ONLY_SELECT)
    _walk(tree["statements"], frozenset(tables), absent)
    if last_restated:
        _check_announced(tree["statements"], last_restated)
    select: Node = tree["statements"][0]["node"]
    return select


def listed_table(database: duckdb.DuckDBPyConnection, select: Node) -> str | None:
    """Return the table whose rows the query merely lists, with no subquery, join, group, window or order."""
    table, computed = select.get("from_table") or {}, _nodes(select.get("select_list"))
    if (
        table.get("type") != "BASE_TABLE"
        or select["group_expressions"]
        or select["cte_map"]["map"]
        or select["aggregate_handling"] != "STANDARD_HANDLING"
        or any(modifier["type"] != "LIMIT_MODIFIER" for modifier in select["modifiers"])
        or any(node.get("class") in ("WINDOW", "SUBQUERY") for node in _nodes(select))
    ):
        return None
    if called := {node["function_name"].lower() for node in computed if "function_name" in node}:
        aggregates = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
        if called.intersection(name for (name,) in database.execute(aggregates).fetchall()):
            return None
    return _name(table)


def _walk(node: Any, tables: frozenset[str], absent: Mapping[str, str]) -> None:
    if isinstance(node, list):
        for child in node:
            _walk(child, tables, absent)
    elif isinstance(node, dict):
        for entry in node.get("cte_map", {}).get("map", []):
            _walk(entry["value"], tables, absent)
            tables |= {entry["key"].lower()}
        _judge(node, tables, absent)
        for key, child in node.items():
            recursive = key == "right" and node.get("type") == "RECURSIVE_CTE_NODE"
            if key != "cte_map":
                _walk(child, tables | {node["cte_name"].lower()} if recursive else tables, absent)


def _judge(node: Node, tables: frozenset[str], absent: Mapping[str, str]) -> None:
    kind = str(node.get("type"))
    if kind.endswith("_NODE") and kind not in _READING:
        raise RequestError(_ONLY_SELECT)
    if kind == "SHOW_REF" and not node.get("query"):
        raise RequestError(
            "SHOW is refused. To see the columns of a view, use DESCRIBE, as in DESCRIBE bars."
        )
    # The two names in a.b must not pass for a step of WITH that is called "a.b".
    if kind == "BASE_TABLE" and (
        len(path := node["qualified_name"]["path"]) > 1 or _name(node) not in tables
    ):
        name = ".".join(path)
        if name.lower() in absent:
            raise RequestError(f"The view {quoted(name)} {absent[name.lower()]}.")
        raise RequestError(
            f"There is no table {quoted(name)}, and no file or URL can be read. Use a link, as in "
            f'"data://table/ID", or a view of a snapshot: {", ".join(VIEWS)}.'
        )
    if kind == "TABLE_FUNCTION" and (name := node["function"]["function_name"]).lower() not in _ROW_MAKERS:
        raise RequestError(
            f"The function {quoted(name)} is refused: no file, URL or setting can be read. "
            f"FROM takes these functions: {', '.join(_ROW_MAKERS)}."
        )
    if (name := str(node.get("function_name")).lower()) in _ABOUT_THE_PROCESS | _ABOUT_THE_CATALOG:
        raise RequestError(f"The function {quoted(name)} is refused: a query can read only its tables.")


def _check_announced(statements: list[Node], last_restated: str) -> None:
    """Refuse a query that would lose restated reports by choosing on `announced` in `fundamentals`."""
    nodes = list(_nodes(statements))
    tables = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    if "fundamentals" not in map(_name, tables):
        return
    others = {(one["alias"] or _name(one)).lower() for one in tables if _name(one) in _OTHER_VIEWS}
    others -= {(one["alias"] or _name(one)).lower() for one in tables if _name(one) not in _OTHER_VIEWS}
    # An alias such as `f(a, b, c, d)` renames columns by their place.
    aliases = (one["column_name_alias"] for one in tables if _name(one) == "fundamentals")
    names = {"announced", *(own[_PLACE].lower() for own in aliases if len(own) > _PLACE)}

    def is_announced(expression: Any) -> bool:
        columns = ([part.lower() for part in node.get("column_names", ())] for node in _nodes(expression))
        return any(path and path[-1] in names and not others.intersection(path[:-1]) for path in columns)

    # A select list can pass the column on under another name.
    renamed = [one for node in nodes for one in node.get("select_list", ()) if one["alias"]]
    while more := {one["alias"].lower() for one in renamed if is_announced(one)} - names:
        names |= more
    for node in nodes:
        joins_on_it = names.intersection(name.lower() for name in node.get("using_columns", ()))
        compares_it = str(node.get("type")).startswith("COMPARE_") and is_announced(node)
        operands = [node["child"], node["subquery"]["node"].get("select_list")] if _is_in(node) else []
        if (
            joins_on_it
            or is_announced(operands)
            or (compares_it and not _keeps_all_restated(node, last_restated))
        ):
            raise RequestError(_LOSES_RESTATED)


def _keeps_all_restated(comparison: Node, last_restated: str) -> bool:
    """Tell whether this is `announced <= DAY`, for a day by which every restatement was public."""
    if comparison["type"] != "COMPARE_LESSTHANOREQUALTO" or comparison["left"]["type"] != "COLUMN_REF":
        return False
    limit = comparison["right"]
    limit = limit["child"] if limit["type"] == "OPERATOR_CAST" else limit
    day = str(limit.get("literal", {}).get("text"))
    return _DAY.fullmatch(day) is not None and day >= last_restated


def _is_in(node: Node) -> bool:
    """Tell whether this is `IN`, `ANY` or `ALL` with a subquery."""
    return node.get("subquery_type") == "ANY"


def _name(table: Node) -> str:
    return ".".join(table["qualified_name"]["path"]).lower()


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)
