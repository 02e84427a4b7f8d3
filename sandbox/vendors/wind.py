"""Wind's three K-line servers: no sessions, errors with HTTP 200, forward-adjusted unless told otherwise."""

from collections.abc import Mapping
from datetime import date, datetime, time
from math import prod
from typing import Any, ClassVar

from ..http_stand_in import Request, Response, compact_json
from ..listing import Listing, exchange_of
from ..mcp_stand_in import McpStandIn, text_result
from ..rows import Row, distort, live_rows

_COLUMNS = ("TIME", "OPEN", "MATCH", "HIGH", "LOW", "TURNOVER", "VOLUME", "CHANGEHANDRATE", "AVPRICE")
_TOOLS = {"stock": "get_stock_kline", "index": "get_index_kline", "etf": "get_fund_kline"}


class Wind(McpStandIn):
    key_variable = "WIND_API_KEY"
    tools: ClassVar[Mapping[str, tuple[str, ...]]] = {
        f"/vserver_{kind}_data/mcp/": (f"get_{kind}_kline",) for kind in ("stock", "index", "fund")
    }

    def refusal(self, request: Request) -> Response | None:
        if request.operation != "history":
            return None
        return self.reply(request, text_result("认证失败", is_error=True))

    def symbol_of(self, arguments: Mapping[str, Any]) -> str | None:
        code, _, suffix = str(arguments.get("windcode")).rpartition(".")
        if suffix in ("O", "N", "A", "GI"):
            return f"^{code}.US" if suffix == "GI" else f"{code}.US"
        if suffix == "HK":
            return f"{code:0>5}.HK"
        return f"{code}.{suffix}" if suffix in ("SH", "SZ", "BJ") else None

    def call_tool(self, tool: str, arguments: Mapping[str, Any], request: Request) -> dict[str, Any]:
        # The vendor does serve other periods and backward adjustment. The wording of this refusal is made up.
        adjustment = arguments.get("aftype", "0")
        if arguments.get("period", "10") != "10" or adjustment not in ("0", "2"):
            return text_result("参数错误", is_error=True)
        now, code = self.clock(), arguments.get("windcode")
        asked, listing = self.look_up(request.symbol, (), now), request.listing
        if not (asked and listing) or code != _windcode(asked) or _TOOLS.get(asked.kind) != tool:
            return text_result(f"未识别到有效的金融标的:{code}", is_error=True)
        start, end = (date.fromisoformat(arguments.get(name, "")) for name in ("begin_date", "end_date"))
        true_rows = live_rows(listing, start, end, now, fillers=arguments.get("issusp") != "0")
        if not (rows := distort(true_rows, request.faults)):
            return text_result("没找到数据")
        later = live_rows(listing, start, date.max, now) if adjustment == "0" else []
        ratios = {
            row.bar.date: row.reference / row.previous_close
            for row in later
            if row.events and row.reference and row.previous_close
        }
        table = {
            "columns": [{"name": name, "type": "string"} for name in _COLUMNS],
            "rows": [
                _cells(listing, row, prod(ratio for day, ratio in ratios.items() if day > row.bar.date))
                for row in rows
            ],
            "unit": {"VOLUME 单位：": "股"} if listing.kind == "stock" else None,
            "windcode": _windcode(listing),
        }
        return text_result(compact_json({"data": table, "error": None}))


def _windcode(listing: Listing) -> str:
    code = listing.code
    if listing.suffix == "HK":
        return f"{code.removeprefix('0')}.HK"
    if listing.suffix != "US":
        return listing.symbol
    if listing.kind == "index":
        return f"{code[1:]}.GI"
    return f"{code}.{'N' if code[0] in 'BIJK' else 'O'}"  # a made-up rule, which no client can know


def _cells(listing: Listing, row: Row, factor: float) -> list[str]:
    """Adjustment multiplies the prices and their average, and leaves volume and turnover as traded."""
    bar = row.bar
    decimals = 3 if listing.suffix == "US" else listing.decimals
    average = bar.amount / bar.volume if bar.amount and bar.volume and listing.kind != "index" else bar.close
    *prices, mean = (
        "INVALID" if price is None else f"{price * factor:.{decimals}f}"
        for price in (bar.open, bar.close, bar.high, bar.low, average)
    )
    totals = ("INVALID" if total is None else f"{total:.0f}" for total in (bar.amount, bar.volume))
    midnight = datetime.combine(bar.date, time(), exchange_of(listing.symbol).zone)
    return [midnight.isoformat(timespec="milliseconds"), *prices, *totals, "0.00", mean]
