"""Refuses a query that would lose restated reports by choosing on `announced` in `fundamentals`."""

import re
from collections.abc import Iterator
from typing import Any

from ...contracts.errors import RequestError

Node = dict[str, Any]

_OTHER_VIEWS = ("navs", "fundamentals_versions")  # that have a column `announced`
_PLACE = 3  # of `announced` among the view's columns
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_REFUSAL = (
    "`fundamentals` holds only each report's latest version, so a condition on `announced` would lose the "
    "reports that were restated later. Give as_of, and leave the condition out. Or use "
    "`fundamentals_versions` WHERE announced <= DAY AND (superseded IS NULL OR superseded > DAY)."
)


def check_announced(statements: list[Node], last_restated: str) -> None:
    """Refuse such a query. `last_restated` is the day of the newest version that hides an earlier one."""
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
            raise RequestError(_REFUSAL)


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
