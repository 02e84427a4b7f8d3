"""A search result as the command line and the MCP server show it."""

from ...contracts.answer import Cell, Rows
from ...contracts.search import SearchResult


def notices(result: SearchResult) -> list[str]:
    lines = list(result.warnings)
    if result.origin == "sandbox":
        lines.insert(0, "Sandbox: these lists are made up, around a few real names.")
    if result.truncated:
        lines.append("There are more matches. Narrow the query, or raise `limit`.")
    if not result.matches and result.status == "available":
        lines.append("No match in the lists.")
    return lines


def rows(result: SearchResult) -> Rows:
    states = {True: "delisted", False: "listed", None: None}
    data: list[list[Cell]] = [[m.symbol, m.name, m.type, states[m.delisted]] for m in result.matches]
    return Rows(columns=["symbol", "name", "type", "state"], data=data, total=len(data), returned=len(data))
