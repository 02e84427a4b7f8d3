"""Wind's AIFin Market: K-lines over MCP, paid for by the call."""

import re

from cachetools import TTLCache

from ..bridges.call import Call
from ..bridges.mcp_client import McpServer, bearer
from ..contracts.capability import Offer, Pace
from ..contracts.instrument import Instrument, tick_decimals
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.series import Bar, Series
from .as_traded import check_amounts, check_average
from .base import Provider, ProviderSettings, Toolkit
from .daily import FIRST_DAY, no_rows
from .parsing import decimals_seen, whole
from .wind_replies import KEY, KLine, Row, UnknownCode, read_kline

_URL = "https://mcp.wind.com.cn/vserver_{}_data/mcp/"
_SERVERS = {"stock": "stock", "index": "index", "etf": "fund"}
# Daily, unadjusted (the default is forward-adjusted), without suspended days.
_AS_TRADED = {"period": "10", "aftype": "2", "issusp": "0"}
_US_INDICES = {"^DJI": "DJI.GI"}
_SHARES = (None, "股", "份")
_CURRENCY_UNITS = (None, "元", "港元", "美元")


class Wind(Provider):
    name = upstream = "wind"
    tier = 2
    priority = 110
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
                auth=lambda: bearer(toolkit.secrets.get(KEY) or ""),
            )
            for kind in _SERVERS.values()
        }
        self._unknown_codes: TTLCache[str, bool] = TTLCache(maxsize=20_000, ttl=86400)

    def missing_setup(self) -> str | None:
        return self.toolkit.secrets.problem(KEY)

    async def series(self, query: Query, call: Call) -> Series:
        codes = _codes(query.instrument)
        for code in codes:
            if code in self._unknown_codes:
                continue
            try:
                return _series(query.instrument, codes, await self._kline(code, query, call))
            except UnknownCode:
                if len(codes) > 1:
                    self._unknown_codes[code] = True
        raise UnknownCode

    async def aclose(self) -> None:
        for server in self._servers.values():
            await server.aclose()

    async def _kline(self, code: str, query: Query, call: Call) -> KLine:
        kind = _SERVERS[query.instrument.type]
        days = {"begin_date": str(max(query.start, FIRST_DAY)), "end_date": str(query.end)}
        arguments = {"windcode": code, **days, **_AS_TRADED}
        reply = await self._servers[kind].call_tool(f"get_{kind}_kline", arguments, call)
        return read_kline(reply, call.now, self.toolkit.secrets)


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


def _series(instrument: Instrument, codes: tuple[str, ...], kline: KLine) -> Series:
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
        bars=bars,
        decimals=decimals_seen((bar.close for bar in bars), at_least=decimals),
        notes=("Wind did not say which US listing it matched to this ticker.",) if unproven else (),
    )


def _bar(row: Row, close: float, kline: KLine) -> Bar:
    if "VOLUME" not in kline.columns and row.open == row.high == row.low == close:
        return Bar(row.day, close)  # an index with one value a day, copied into every column
    volume = whole(row.volume) if kline.units.get("VOLUME") in _SHARES else None
    amount = row.amount if kline.units.get("TURNOVER") in _CURRENCY_UNITS else None
    return Bar(
        row.day, close, row.open or None, row.high or None, row.low or None, volume or None, amount or None
    )
