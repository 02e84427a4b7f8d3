"""What hosts are told of our tools. Schemas are flat: some hosts reject `$ref`, `anyOf` and `const`."""

from typing import Any, get_args

from mcp_types import Tool, ToolAnnotations

from ...contracts.instrument import Market
from ...contracts.request import Adjust, CacheMode, Frequency, MetricName

MAX_ROWS = 2000
INLINE_ROWS = 200
LAST_ROWS = 5

INSTRUCTIONS = (
    "CN, HK and US prices and mainland fund NAVs, each checked against other vendors. Use get_price_history "
    "for stocks, indices and ETFs, get_nav_history for a fund's NAV, and describe for the sources. "
    "Take returns from the metrics: rows are as traded and jump on ex-dates. Pass warnings on to the user. "
    "Status 'unavailable' means could not read, never that there is no data."
)


def _choice(choices: Any) -> dict[str, Any]:
    return {"type": "string", "enum": list(get_args(choices))}


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


_HISTORY = {
    "start": _text("YYYY-MM-DD. Default: a year before end"),
    "end": _text("Inclusive. Default: today"),
    "frequency": _choice(Frequency),
    "adjust": _choice(Adjust) | {"description": "For rows. Returns always include splits and payouts"},
    "metrics": {
        "type": "array",
        "items": _choice(MetricName),
        "description": "period_return runs from the close before start, interval_return from the first close",
    },
    "cache": _choice(CacheMode),
    "provider": _text("Pin one source"),
    "as_of": _text("Leave out what came after this day"),
    "limit": {
        "type": "integer",
        "minimum": 0,
        "maximum": MAX_ROWS,
        "description": f"Rows. Default: all up to {INLINE_ROWS}, else the last {LAST_ROWS}",
    },
    "offset": {"type": "integer", "minimum": 0},
}


def _tool(
    name: str, title: str, description: str, properties: dict[str, Any], *, reads_vendors: bool
) -> Tool:
    required = {"required": ["code"]} if "code" in properties else {}
    return Tool(
        name=name,
        title=title,
        description=description,
        input_schema={"type": "object", "properties": properties, **required},
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=reads_vendors),
    )


TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "describe",
            "Sources and their state",
            "Which providers are on, what each serves, and how to enable the others. Contacts no vendor.",
            {},
            reads_vendors=False,
        ),
        _tool(
            "get_price_history",
            "Price history",
            "Cross-checked bars and return, drawdown and volatility of one CN, HK or US stock, index or ETF.",
            {
                "code": _text("600519.SH, 000300.SH, 00700.HK, AAPL, ^GSPC"),
                "market": _choice(Market),
                "type": {"type": "string", "enum": ["stock", "index", "etf"]},
                **_HISTORY,
            },
            reads_vendors=True,
        ),
        _tool(
            "get_nav_history",
            "Fund NAV history",
            "Unit NAVs of one mainland fund, with its payouts, splits and total return. Not an ETF's price.",
            {"code": _text("Six digits, as in 161725"), **_HISTORY},
            reads_vendors=True,
        ),
    )
}
