"""Wind's AIFin Market: K-lines over MCP, paid for by the call."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from cachetools import TTLCache
from pydantic import BeforeValidator, Field

from ..bridges.call import Call
from ..bridges.mcp_client import McpServer, ToolReply, bearer
from ..bridges.secrets import Secrets
from ..contracts.capability import Expectations, Offer, Pace
from ..contracts.instrument import Instrument, seconds_to_midnight, tick_decimals
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import Bar, Bars, Series
from .as_traded import check_amounts, check_average
from .base import Provider, ProviderSettings, Toolkit
from .daily import FIRST_DAY, no_rows
from .parsing import Day, ListOf, Number, Shape, decimals_seen, in_shares, parse

_URL = "https://mcp.wind.com.cn/vserver_{}_data/mcp/"
_SERVERS = {"stock": "stock", "index": "index", "etf": "fund"}
# Daily, unadjusted (the default is forward-adjusted), without suspended days.
_AS_TRADED = {"period": "10", "aftype": "2", "issusp": "0"}
_US_INDICES = {"^DJI": "DJI.GI"}
_SHARES = (None, "股", "份")
_CURRENCY_UNITS = (None, "元", "港元", "美元")
_KEY = "WIND_API_KEY"
_BUSY_PAUSE = 5.0
_NO_CREDIT_PAUSE = 3600.0

_Cell = Annotated[Number | None, BeforeValidator(lambda cell: None if cell in ("", "INVALID") else cell)]


class _UnknownCode(VendorFailure):
    def __init__(self) -> None:
        super().__init__(Outcome.EMPTY, "does not know this code")


class _Row(Shape):
    day: Day
    zone: str | None
    close: _Cell = Field(alias="MATCH")
    open: _Cell = Field(None, alias="OPEN")
    high: _Cell = Field(None, alias="HIGH")
    low: _Cell = Field(None, alias="LOW")
    volume: _Cell = Field(None, alias="VOLUME")
    amount: _Cell = Field(None, alias="TURNOVER")
    average: _Cell = Field(None, alias="AVPRICE")


class _Column(Shape):
    name: str


class _Table(Shape):
    columns: ListOf[_Column]
    rows: ListOf[ListOf[Any]]
    windcode: str | None = None
    unit: dict[str, Any] | None = None


@dataclass(frozen=True)
class _KLine:
    columns: list[str]
    rows: list[_Row]
    windcode: str | None
    units: dict[str, Any]


class Wind(Provider):
    name = upstream = "wind"
    tier = 2
    priority = 110
    expectations = Expectations(
        paid=True, sizes={"stock": "volume amount", "etf": "volume amount"}, tests_by_amount=True
    )
    pace = Pace("mcp.wind.com.cn")
    offers = (
        Offer("market_price", ("SH", "SZ", "BJ", "HK", "US"), ("stock",)),
        Offer("market_price", ("SH", "SZ"), ("etf", "index")),
        Offer("market_price", ("US",), ("index",), codes=tuple(_US_INDICES)),
    )

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._servers = {
            kind: McpServer(
                self.address(_URL.format(kind)),
                spawn=toolkit.spawn,
                secrets=toolkit.secrets,
                use_proxy=toolkit.use_proxy,
                auth=lambda: bearer(toolkit.secrets.get(_KEY) or ""),
            )
            for kind in _SERVERS.values()
        }
        self._unknown_codes: TTLCache[str, bool] = TTLCache(maxsize=20_000, ttl=86400)

    def missing_setup(self) -> str | None:
        return self.toolkit.secrets.problem(_KEY)

    async def series(self, query: Query, call: Call) -> Series:
        codes = _codes(query.instrument)
        for code in codes:
            if code in self._unknown_codes:
                continue
            try:
                return _series(query.instrument, codes, await self._kline(code, query, call))
            except _UnknownCode:
                if len(codes) > 1:
                    self._unknown_codes[code] = True
        raise _UnknownCode

    async def aclose(self) -> None:
        for server in self._servers.values():
            await server.aclose()

    async def _kline(self, code: str, query: Query, call: Call) -> _KLine:
        kind = _SERVERS[query.instrument.type]
        days = {"begin_date": str(max(query.start, FIRST_DAY)), "end_date": str(query.end)}
        arguments = {"windcode": code, **days, **_AS_TRADED}
        reply = await self._servers[kind].call_tool(f"get_{kind}_kline", arguments, call)
        return _read_kline(reply, call.now, self.toolkit.secrets)


def _codes(instrument: Instrument) -> tuple[str, ...]:
    """Return the spellings to try. Wind matches loosely, so none is sent whose form is not known."""
    code = instrument.code
    if instrument.market == "CN":
        return (instrument.symbol,)
    if instrument.market == "HK":
        return (f"{code.removeprefix('0')}.HK",)
    if code in _US_INDICES:
        return (_US_INDICES[code],)
    if not re.fullmatch("[A-Z]+", code):
        raise VendorFailure(Outcome.UNSUPPORTED, "its spelling of US share classes is not known")
    # A ticker is on one exchange only. Most short ones are the NYSE's, most long ones Nasdaq's.
    return tuple(f"{code}.{venue}" for venue in ("NOA" if len(code) <= 3 else "ONA"))


def _series(instrument: Instrument, codes: tuple[str, ...], kline: _KLine) -> Series:
    if kline.windcode and kline.windcode not in (*codes, instrument.symbol):
        raise invalid(f"answered for {kline.windcode}, not {codes[0]}")
    rows = kline.rows
    zones = ("-04:00", "-05:00") if instrument.market == "US" else ("+08:00", "+09:00")
    if stray := next((row for row in rows if row.zone and row.zone not in zones), None):
        raise invalid(f"answered for another market, in the time zone {stray.zone}")
    if len({row.day for row in rows}) < len(rows):
        raise invalid("gave several rows for one day, not daily bars")
    traded = instrument.type != "index"
    if traded and rows:
        if "VOLUME" not in kline.columns:
            raise invalid("gave values without volume, which look like NAVs and not like prices")
        rows = [row for row in rows if row.volume != 0]
    priced = [(row, _bar(row, row.close, kline)) for row in rows if row.close is not None]
    if not priced:
        raise no_rows()
    bars = tuple(bar for _, bar in priced)
    if traded and any(bar.date.weekday() >= 5 and not bar.volume for bar in bars):
        raise invalid("gave values for weekends, which look like NAVs and not like prices")
    decimals = tick_decimals(instrument)
    if traded:
        for row, bar in priced:
            if row.average:
                check_average(bar, row.average, tick=10**-decimals)
        check_amounts(bars, tick=10**-decimals)
    unproven = len(codes) > 1 and not kline.windcode
    return Series(
        symbol=instrument.symbol,
        basis="market_price",
        bars=Bars.of(bars),
        decimals=decimals_seen((bar.close for bar in bars), at_least=decimals),
        notes=("Wind did not say which US listing it matched to this ticker.",) if unproven else (),
    )


def _bar(row: _Row, close: float, kline: _KLine) -> Bar:
    if "VOLUME" not in kline.columns and row.open == row.high == row.low == close:
        return Bar(row.day, close)  # an index with one value a day, copied into every column
    volume = in_shares(row.volume) if kline.units.get("VOLUME") in _SHARES else None
    amount = row.amount if kline.units.get("TURNOVER") in _CURRENCY_UNITS else None
    return Bar(
        row.day, close, row.open or None, row.high or None, row.low or None, volume or None, amount or None
    )


def _read_kline(reply: ToolReply, now: datetime, secrets: Secrets) -> _KLine:
    """Read a table, or raise one of the errors that Wind sends as successes."""
    try:
        body = json.loads(reply.text)
    except (ValueError, RecursionError):
        body = None
    complaint = _complaint(reply.raw) or _complaint(body)
    if complaint or reply.is_error or not isinstance(body, dict):
        said = secrets.scrub(complaint or reply.text)
        if failure := _known_failure(said, now):
            raise failure
        if complaint or reply.is_error:
            raise VendorFailure(Outcome.VENDOR_ERROR, said or "an error without a message")
        raise invalid(f"unexpected reply: {said}")
    table = parse(_Table, body.get("data"))
    names = [column.name for column in table.columns]
    if len(set(names)) < len(names) or any(len(cells) != len(names) for cells in table.rows):
        raise invalid("its rows do not match its columns")
    rows = [_row(dict(zip(names, cells, strict=True))) for cells in table.rows]
    # The keys read like "VOLUME 单位：".
    units = {name.partition(" ")[0]: unit for name, unit in (table.unit or {}).items()}
    return _KLine(names, rows, table.windcode and secrets.scrub(table.windcode), units)


def _row(cells: dict[str, Any]) -> _Row:
    # The date is the exchange's own: converting the time stamp would move it.
    stamp = str(cells.get("TIME"))
    zone = re.search(r"[+-]\d\d:\d\d$", stamp)
    return parse(_Row, cells | {"day": stamp[:10], "zone": zone and zone[0]})


def _complaint(body: object) -> str | None:
    if not isinstance(body, dict):
        return None
    if body.get("mcp_tool_error_code") not in (None, 0, "0"):
        return f"{body['mcp_tool_error_code']}: {body.get('mcp_tool_error_msg')}"
    if error := body.get("error"):
        return f"{error.get('code')}: {error.get('message')}" if isinstance(error, dict) else str(error)
    data = body.get("data")
    if isinstance(data, dict) and not re.fullmatch(r"None|0|2\d\d", str(data.get("code"))):
        return f"{data['code']}: {data.get('message')}"
    return None


def _known_failure(said: str, now: datetime) -> VendorFailure | None:
    def refused(detail: str, seconds: float) -> VendorFailure:
        return VendorFailure(Outcome.RATE_LIMITED, detail, pause_for=seconds)

    if re.search("认证失败|密钥无效", said):
        return VendorFailure(Outcome.AUTH_FAILED, f"refused the key; check {_KEY}")
    if "单日请求次数超限" in said:
        return refused("the account's calls for today are used up", seconds_to_midnight("CN", now))
    if "并发请求数量超限" in said:
        return refused("the account has too many calls under way", _BUSY_PAUSE)
    if re.search("余额不足|请先充值", said):
        return refused("the account has no credit; top it up at aifinmarket.wind.com.cn", _NO_CREDIT_PAUSE)
    if re.search("未识别到有效的金融标的|MARKET_TARGET_NOT_FOUND", said):
        return _UnknownCode()
    if "没找到数据" in said or said.startswith("1003:"):
        return no_rows()
    return None
