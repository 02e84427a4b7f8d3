"""Tushare Pro: prices, adjustment factors, fund NAVs and the trading calendar, as far as the account may."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import BeforeValidator

from ..bridges.call import Call
from ..contracts.arrays import dates_of, np
from ..contracts.capability import EVERY_SIZE, Effort, Expectations, Offer
from ..contracts.instrument import Instrument, Market
from ..contracts.market import MemberList
from ..contracts.outcomes import Outcome, VendorFailure
from ..contracts.request import Query
from ..contracts.search import Entry
from ..contracts.series import Bars, CalendarSpan, Factors, Series
from .base import Provider, ProviderSettings, Toolkit
from .daily import calendar_span, with_references
from .listing import Lister, Page
from .market import MemberLister, StockLister
from .navs import OptionalPositiveColumn, PositiveColumn, nav_series
from .parsing import (
    Day,
    DayColumn,
    ListOf,
    OptionalDay,
    OptionalDayColumn,
    OptionalNumber,
    OptionalNumberColumn,
    Shape,
    check_codes,
    decimals_seen,
    parse_columns,
    rounded,
)
from .tabular import Tabular, VendorTable
from .tushare_api import PACE, TOKEN, URL, Api, TushareClient, between_dates
from .tushare_factors import AdjustedNav, from_daily_factors, from_navs
from .tushare_lists import STOCKS, members, stock_page
from .tushare_tables import STATEMENTS, TABLES


class _Kind(NamedTuple):
    prices: Api
    factors: Api | None = None
    volume_unit: int = 100
    amount_unit: int = 1000


# Mainland instruments by type, others by market.
_KINDS = {
    "stock": _Kind(Api("daily", 6000), Api("adj_factor", 2000)),
    "index": _Kind(Api("index_daily", 8000)),
    "etf": _Kind(Api("fund_daily", 2000), Api("fund_adj", 2000)),
    "HK": _Kind(Api("hk_daily", 5000), volume_unit=1, amount_unit=1),
    "US": _Kind(Api("us_daily", 6000), volume_unit=1, amount_unit=1),
}
_NAVS, _PAYOUTS, _CALENDAR = Api("fund_nav", 2000), Api("fund_div", 1000), Api("trade_cal", 2000)
# CSI's own indices with Shanghai-like codes. The exchange publishes a few of them too, such as CSI 500.
_LIKELY_UNDER_CSI = re.compile(r"000(?!852|905|906)[89]\d\d")
_FACTOR_DECIMALS = 3
_CARRIED_OUT = "实施"


class _Coded(Shape):
    ts_code: ListOf[str]


class _Bars(_Coded):
    trade_date: DayColumn
    open: OptionalNumberColumn
    high: OptionalNumberColumn
    low: OptionalNumberColumn
    close: OptionalPositiveColumn
    pre_close: OptionalNumberColumn
    vol: OptionalNumberColumn
    amount: OptionalNumberColumn


class _Names(_Coded):
    name: ListOf[str]


class _Factors(_Coded):
    trade_date: DayColumn
    adj_factor: PositiveColumn


class _Navs(_Coded):
    nav_date: DayColumn
    ann_date: OptionalDayColumn
    unit_nav: OptionalPositiveColumn
    accum_nav: OptionalNumberColumn
    adj_nav: OptionalPositiveColumn


class _Payouts(_Coded):
    div_proc: ListOf[str | None]
    ex_date: ListOf[OptionalDay]
    net_ex_date: ListOf[OptionalDay]
    div_cash: ListOf[OptionalNumber]


class _Calendar(Shape):
    exchange: ListOf[Literal["SSE"]]
    cal_date: ListOf[Day]
    is_open: ListOf[Annotated[Literal["0", "1"], BeforeValidator(str)]]


_Rows = TypeVar("_Rows", bound=_Coded)


class Tushare(Provider, Lister, StockLister, MemberLister, Tabular):
    name = upstream = "tushare"
    priority = 70
    expectations = Expectations(rationed="names stocks minute_bars", sizes=EVERY_SIZE)
    probe_type = "stock"  # the other APIs need more account points
    pace = PACE
    tables, statements = TABLES, STATEMENTS
    # Not for HK and US: nothing shows that the vendor's factors there include cash dividends.
    factor_offers = (
        Offer("market_price", ("SH", "SZ", "BJ"), ("stock", "etf")),
        Offer("unit_nav", ("OF",), ("fund",)),
    )
    offers = (
        *factor_offers,
        Offer("market_price", ("SH", "SZ", "BJ", "CSI"), ("index",)),
        Offer("market_price", ("HK", "US"), ("stock", "etf")),
    )
    calendars = ("CN",)
    lists = ("stock",)

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._client = TushareClient(toolkit, self.address(URL))

    def missing_setup(self) -> str | None:
        return self.toolkit.secrets.problem(TOKEN)

    def effort_of(self, query: Query, *, factors: bool) -> Effort:
        api = _NAVS
        if query.basis == "market_price":
            kind = _kind(query.instrument)
            api = (factors and kind.factors) or kind.prices
        return Effort(timedelta(weeks=api.page_rows / 5))

    async def series(self, query: Query, call: Call) -> Series:
        if query.basis == "unit_nav":
            return _nav_series(query, await self._navs(query, call))
        instrument, kind = query.instrument, _kind(query.instrument)
        for code in _spellings(_code(instrument)):
            rows = await self._read(kind.prices, _Bars, code, between_dates(query.start, query.end), call)
            if rows.ts_code:
                break
        priced = np.flatnonzero(rows.close > 0)[::-1]
        bars = _bars(rows, kind).where(priced)
        # Only on the mainland is `pre_close` known to be the exchange's reference price.
        shows_events = instrument.market == "CN" and instrument.type != "index"
        series = Series(
            symbol=instrument.symbol,
            basis="market_price",
            bars=bars,
            decimals=decimals_seen(bars.close, at_least=3 if instrument.type == "etf" else 2),
        )
        return with_references(series, rows.pre_close[priced]) if shows_events else series

    async def factors(self, query: Query, call: Call) -> Factors:
        if query.basis == "unit_nav":
            return await self._nav_factors(query, call)
        kind = _kind(query.instrument)
        assert kind.factors, "offered only for mainland stocks and ETFs"
        rows = await self._read(
            kind.factors, _Factors, _code(query.instrument), between_dates(query.start, query.end), call
        )
        daily = list(zip(dates_of(rows.trade_date), rows.adj_factor.tolist(), strict=True))
        return from_daily_factors(daily[::-1], _FACTOR_DECIMALS)

    async def calendar(self, market: Market, start: date, end: date, call: Call) -> CalendarSpan:
        columns = await self._client.columns(
            _CALENDAR, {"exchange": "SSE", **between_dates(start, end)}, call
        )
        rows = parse_columns(_Calendar, columns)
        return calendar_span(sorted(zip(rows.cal_date, (one == "1" for one in rows.is_open), strict=True)))

    async def entries(self, call: Call) -> list[Entry]:
        """Return listed stocks only: a small account has one call an hour, and each status takes one."""
        columns = await self._client.columns(STOCKS, {"list_status": "L"}, call, "ts_code,name")
        rows = parse_columns(_Names, columns)
        return [Entry(code, "stock", name, False) for code, name in zip(rows.ts_code, rows.name, strict=True)]

    async def stock_page(self, number: int, call: Call) -> Page:
        return await stock_page(self._client, number, call)

    def has_members_of(self, index: str) -> bool:
        return index.endswith((".SH", ".SZ", ".BJ", ".CSI"))

    async def members(self, index: str, day: date, call: Call) -> MemberList:
        return await members(self._client, _spellings(index), day, call)

    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        key = "index_code" if "index_code" in params else "ts_code"
        if not (symbol := params.get(key)):
            return await self._client.table(Api(api, page_rows), params, call, ",".join(fields))
        if api == "fund_basic":  # it must be told whether the fund is listed
            params = {**params, "market": "O" if symbol.endswith(".OF") else "E"}
        for code in _spellings(symbol):
            table = await self._client.table(
                Api(api, page_rows), {**params, key: code}, call, ",".join(fields)
            )
            if table.rows:
                break
        if code == symbol:
            return table
        return replace(table, rows=[[symbol if cell == code else cell for cell in row] for row in table.rows])

    async def _navs(self, query: Query, call: Call) -> _Navs:
        for code in _fund_codes(query.instrument.code):
            rows = await self._read(_NAVS, _Navs, code, between_dates(query.start, query.end), call)
            if rows.ts_code:
                return rows
        raise VendorFailure(Outcome.EMPTY, "has no rows for this fund and range")

    async def _nav_factors(self, query: Query, call: Call) -> Factors:
        rows = await self._navs(query, call)
        bars, known = _nav_series(query, rows).bars, rows.adj_nav > 0
        adjusted = dict(zip(dates_of(rows.nav_date[known]), rows.adj_nav[known].tolist(), strict=True))
        navs = list(map(AdjustedNav, days := bars.dates, bars.close.tolist(), map(adjusted.get, days)))
        paid = await self._read(_PAYOUTS, _Payouts, rows.ts_code[0], {}, call)
        payouts = {
            day: cash
            for state, ex_date, net_ex_date, cash in zip(
                paid.div_proc, paid.ex_date, paid.net_ex_date, paid.div_cash, strict=True
            )
            if state == _CARRIED_OUT and (day := net_ex_date or ex_date) and cash and cash > 0
        }
        return from_navs(navs, payouts)

    async def _read(
        self, api: Api, shape: type[_Rows], code: str, params: Mapping[str, str], call: Call
    ) -> _Rows:
        fields = ",".join(shape.model_fields)
        rows = parse_columns(
            shape, await self._client.columns(api, {"ts_code": code, **params}, call, fields)
        )
        check_codes(rows.ts_code, code)
        return rows


def _kind(instrument: Instrument) -> _Kind:
    return _KINDS[instrument.type if instrument.market == "CN" else instrument.market]


def _code(instrument: Instrument) -> str:
    return instrument.code if instrument.market == "US" else instrument.symbol


def _spellings(symbol: str) -> list[str]:
    """Return the codes under which the vendor may file a symbol, the likeliest first."""
    code, _, exchange = symbol.rpartition(".")
    if exchange == "SH" and code.startswith("000"):
        return [f"{code}.CSI", symbol] if _LIKELY_UNDER_CSI.fullmatch(code) else [symbol, f"{code}.CSI"]
    if exchange == "CSI" and code.startswith("H"):
        return [symbol, f"h{symbol[1:]}"]
    return [symbol]


def _fund_codes(code: str) -> list[str]:
    """A listed fund is filed under its exchange, and a code in an exchange's range need not be listed."""
    listed = [f"{code}.SH"] if code[0] == "5" else [f"{code}.SZ"] if code[:2] in ("15", "16", "18") else []
    return [*listed, f"{code}.OF"]


def _bars(rows: _Bars, kind: _Kind) -> Bars:
    prices = {name: getattr(rows, name) for name in ("close", "open", "high", "low")}
    volume, amount = rounded(rows.vol * kind.volume_unit), rounded(rows.amount * kind.amount_unit, 2)
    return Bars.of_columns(rows.trade_date, **prices, volume=volume, amount=amount)


def _nav_series(query: Query, rows: _Navs) -> Series:
    bars = Bars.of_columns(
        rows.nav_date, close=rows.unit_nav, cumulative_nav=rows.accum_nav, announced=rows.ann_date
    )
    return nav_series(query, bars.where(rows.unit_nav > 0))
