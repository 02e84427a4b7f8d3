"""Decides which queries may run, from the tree that DuckDB's own parser makes."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import duckdb

from ...contracts.errors import RequestError, quoted
from .escaping import text_in_sql
from .restatements import check_announced

_READING = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_ROW_MAKERS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_ABOUT_THE_PROCESS = {"current_setting", "getenv", "getvariable", "write_log", "json_serialize_plan"}
_ONLY_SELECT = "Only one SELECT can run: nothing can be written, attached, installed or set."


def check(
    database: duckdb.DuckDBPyConnection,
    query: str,
    tables: Collection[str],
    absent: Mapping[str, str],
    last_restated: str | None = None,
) -> None:
    """Raise `RequestError` unless the query is one SELECT that reads only `tables`.

    `absent` says why a view cannot be had. `last_restated` is given if `fundamentals` hides a version.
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
        check_announced(tree["statements"], last_restated)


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


def _judge(node: dict[str, Any], tables: frozenset[str], absent: Mapping[str, str]) -> None:
    kind = str(node.get("type"))
    if kind.endswith("_NODE") and kind not in _READING:
        raise RequestError(_ONLY_SELECT)
    if kind == "SHOW_REF" and not node.get("query"):
        raise RequestError(
            "SHOW is refused. To see the columns of a view, use DESCRIBE, as in DESCRIBE bars."
        )
    if kind == "BASE_TABLE" and (name := ".".join(node["qualified_name"]["path"])).lower() not in tables:
        if name.lower() in absent:
            raise RequestError(f"The view {quoted(name)} {absent[name.lower()]}.")
        raise RequestError(
            f"There is no table {quoted(name)}, and no file or URL can be read. Use a snapshot's bars, "
            "bars_adjusted, navs, instruments, fundamentals or fundamentals_versions, or a link, as in "
            '"data://table/ID".'
        )
    if kind == "TABLE_FUNCTION" and (name := node["function"]["function_name"]).lower() not in _ROW_MAKERS:
        raise RequestError(
            f"The function {quoted(name)} is refused: no file, URL or setting can be read. "
            f"FROM takes these functions: {', '.join(_ROW_MAKERS)}."
        )
    if (name := str(node.get("function_name")).lower()) in _ABOUT_THE_PROCESS:
        raise RequestError(f"The function {quoted(name)} is refused: a query can read only its tables.")
