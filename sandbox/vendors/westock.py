"""WeStock's MCP server with its daily K-line, and the authorization server on the same host."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from email.message import Message
from typing import Any, ClassVar
from urllib.parse import urlencode

from ..http_stand_in import TEXT, Request, Response, compact_json, json_response
from ..listing import Bar, Event, Listing
from ..mcp_stand_in import McpStandIn, text_result
from ..rows import distort, live_rows
from ..stand_in import MADE_UP_KEYS

_ROOT = "/cgi/cgi-bin/openai/mcp"
_MAX_ROWS = 250
_SPELLING = re.compile(r"(sh|sz|bj|hk|us)([0-9A-Z.]+)")
_US_INDICES = {"usINX": "^GSPC.US", "usIXIC": "^IXIC.US", "usDJI": "^DJI.US"}
_THROTTLED = "查询行情异常：error_type=2 suggest=2 msg=服务限频"


class Westock(McpStandIn):
    session_operations = (*McpStandIn.session_operations, "authorization")
    tools: ClassVar[Mapping[str, tuple[str, ...]]] = {f"{_ROOT}/mcp": ("data_kline",)}
    key_variable = "WESTOCK_TOKEN"
    issues_sessions = True
    # These values of `fq` give adjusted prices; None is its absence. The real ones are unproven.
    adjusts_for: Collection[str | None] = ("qfq",)

    def identify(self, request: Request) -> tuple[str, str | None]:
        if request.path.startswith(("/.well-known/", f"{_ROOT}/oauth/")):
            return "authorization", None
        return super().identify(request)

    def answer(self, request: Request) -> Response:
        return self.authorize(request) if request.operation == "authorization" else super().answer(request)

    def authorize(self, request: Request) -> Response:
        """Answer as an OAuth server whose user agrees at once. The access token is the made-up key."""
        match request.path.removeprefix(f"{_ROOT}/oauth/"), request.query:
            case "register", _:
                return json_response({**request.json, "client_id": "made-up-client"}, 201)
            case "authorize", {"redirect_uri": redirect, "state": state}:
                result = urlencode({"code": "made-up-code", "state": state})
                return Response(b"", TEXT, 302, {"Location": f"{redirect}?{result}"})
            case "token", _:
                token = MADE_UP_KEYS[self.key_variable]
                return json_response({"access_token": token, "token_type": "Bearer"})
        return Response(b"not found", TEXT, 404)

    def blocked_reply(self) -> Response:
        return self.reply(Request("", {}, Message()), text_result(_THROTTLED))

    def symbol_of(self, arguments: Mapping[str, Any]) -> str | None:
        match = _SPELLING.fullmatch(str(arguments.get("code")))
        return _US_INDICES.get(match[0], f"{match[2]}.{match[1].upper()}") if match else None

    def call_tool(self, tool: str, arguments: Mapping[str, Any], request: Request) -> dict[str, Any]:
        try:
            start, end, limit = _parse(arguments)
        except ValueError:
            return text_result("参数错误")  # a bare sentence, whose wording is made up
        listing, now = request.listing, self.clock()
        rows = distort(live_rows(listing, start, end, now)[-limit:], request.faults) if listing else []
        if not (listing and rows):
            return text_result(compact_json({"ok": False, "message": "K线数据为空"}))
        bars = [row.bar for row in rows]
        if arguments.get("fq") in self.adjusts_for:
            events = [event for event in listing.events if event.date <= now.date()]
            bars = [_forward_adjusted(bar, events) for bar in bars]
        nodes = [_node(listing, bar, newest=not index) for index, bar in enumerate(reversed(bars))]
        return text_result(compact_json({"ok": True, "data": {"nodes": nodes}}))


def _parse(arguments: Mapping[str, Any]) -> tuple[date, date, int]:
    limit = arguments.get("limit", 100)
    # The vendor does serve other periods and backward adjustment. Refusing them shows a wrong request.
    if arguments.get("period", "day") != "day" or arguments.get("fq") == "hfq":
        raise ValueError(arguments)
    if "code" not in arguments or not isinstance(limit, int) or limit < 1:
        raise ValueError(arguments)
    start, end = (str(arguments.get(key, day)) for key, day in (("start", date.min), ("end", date.max)))
    return date.fromisoformat(start), date.fromisoformat(end), min(limit, _MAX_ROWS)


def _forward_adjusted(bar: Bar, events: Sequence[Event]) -> Bar:
    """Dividends are subtracted. Volume and amount stay as traded."""

    def adjusted(price: float) -> float:
        for event in events:
            if event.date > bar.date:
                price = event.reference_price(price)
        return price

    return bar.repriced(adjusted)


def _volume(listing: Listing, bar: Bar, *, newest: bool) -> int:
    if listing.symbol == "000300.SH" and not newest:
        return round((bar.volume or 0) / 10_000)
    return listing.in_lots(bar.volume)  # the units of Beijing and the US are made up


def _node(listing: Listing, bar: Bar, *, newest: bool) -> dict[str, object]:
    prices = {"open": bar.open, "last": bar.close, "high": bar.high, "low": bar.low}
    amount = bar.amount or 0
    return {
        "date": bar.date.isoformat(),
        **{name: round(price or bar.close, listing.decimals) for name, price in prices.items()},
        "volume": _volume(listing, bar, newest=newest),
        "amount": amount if listing.suffix in ("HK", "US") else round(amount, -4),
        "exchange": "0.50",  # the turnover rate in percent
    }
