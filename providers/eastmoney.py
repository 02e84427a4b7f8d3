"""Eastmoney: a fund's NAV with its distributions and splits. Its script is parsed as data, never run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import count, pairwise
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from ..bridges.call import Call
from ..contracts.capability import Offer, Pace
from ..contracts.instrument import Instrument, market_today
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.search import Entry
from ..contracts.series import Bar, Event, Factors, Series
from .base import Provider
from .listing import Lister
from .navs import is_launch
from .parsing import Day, ListOf, Number, OptionalDay, OptionalNumber, Shape, decimals_seen, parse

_TABLE_PACE = Pace("api.fund.eastmoney.com")
# ETFs only: other listed funds can go ex-dividend on the exchange a day after their NAV does.
_ETF_PREFIXES = ("51", "52", "53", "55", "56", "58", "158", "159")
_TABLE_PAGE_ROWS = 20
_MONEY_FUND = "a money-market fund publishes income per 10,000 units, not a unit NAV"
_CASH = re.compile(r"分红：每份派现金(\d{1,6}(?:\.\d+)?)元")
_SPLIT = re.compile(r"拆分：每份基金份额(?:折算|分拆)(\d{1,6}(?:\.\d+)?)份")
_FOREIGN_CURRENCY = re.compile("美元|美汇|美钞|港币|港元|现汇|现钞")
# A history that stops for longer than a weekly publisher's week may have been cut short.
_LONGEST_SILENCE = timedelta(days=10)
# Rounding and period-end rows keep the NAV's move this near the vendor's own daily return.
_RETURN_SLACK = 0.02

_Milliseconds = Annotated[int, Field(ge=0, lt=2**43)]


class _Point(Shape):
    x: _Milliseconds
    y: OptionalNumber
    percent: OptionalNumber = Field(None, alias="equityReturn")
    event: str | None = Field(None, alias="unitMoney")


class _Script(Shape):
    fS_code: str
    fS_name: str | None = None
    Data_netWorthTrend: ListOf[_Point]
    Data_ACWorthTrend: ListOf[tuple[_Milliseconds, OptionalNumber]] = []


class _Header(Shape):
    written: OptionalDay


class _TableRow(Shape):
    day: Day = Field(alias="FSRQ")
    nav: OptionalNumber = Field(alias="DWJZ")
    cumulative: OptionalNumber = Field(None, alias="LJJZ")
    percent: OptionalNumber = Field(None, alias="JZZZL")
    event_kind: str | None = Field(None, alias="FHFCBZ")
    event_size: OptionalNumber = Field(None, alias="FHFCZ")


class _TableData(Shape):
    rows: ListOf[_TableRow] = Field(alias="LSJZList")
    income_kind: Any = Field(None, alias="SYType")


class _Table(Shape):
    data: _TableData | Literal[""] | None = Field(alias="Data")
    error: int = Field(alias="ErrCode")
    total: Number = Field(0, alias="TotalCount")


class _Nav(NamedTuple):
    bar: Bar
    percent: float | None  # the vendor's own daily return, already adjusted
    has_event: bool
    cash: float | None
    split: float | None


class _Funds(Shape):
    rows: ListOf[tuple[str, str, str, str, str]]  # code, initials, name, kind, pinyin


class Eastmoney(Provider, Lister):
    name = upstream = "eastmoney"
    priority = 60
    pace = Pace("fund.eastmoney.com")
    offers = (Offer("unit_nav", ("OF",), ("fund",)),)
    factor_offers = (*offers, Offer("market_price", ("SH", "SZ"), ("etf",), prefixes=_ETF_PREFIXES))
    factors_come_with_series = factors_from_nav = True
    lists = ("fund", "etf")

    async def entries(self, call: Call) -> list[Entry]:
        async with call.turn():
            url = "https://fund.eastmoney.com/js/fundcode_search.js"
            reply = await self.toolkit.http.get(self.address(url))
        array = reply.ok().partition(b"=")[2].strip().removesuffix(b";")
        entries = []
        for code, initials, name, _, pinyin in parse(_Funds, b'{"rows":%b}' % array).rows:
            entries.append(fund := Entry(f"{code}.OF", "fund", name, None, initials, pinyin))
            if code.startswith(_ETF_PREFIXES) and not code.startswith("519") and "ETF" in name:
                exchange = "SH" if code[0] == "5" else "SZ"
                entries.append(fund._replace(symbol=f"{code}.{exchange}", type="etf"))
        return entries

    async def factors(self, query: Query, call: Call) -> Factors:
        fund = Instrument(symbol=f"{query.instrument.code}.OF", market="CN", type="fund")
        series = await self.series(replace(query, instrument=fund, basis="unit_nav"), call)
        if series.symbol != fund.symbol or series.factors is None:
            raise invalid(f"answered for {series.symbol}, not {fund.symbol}")
        return series.factors

    async def series(self, query: Query, call: Call) -> Series:
        async with call.turn():
            url = f"https://fund.eastmoney.com/pingzhongdata/{query.instrument.code}.js"
            reply = await self.toolkit.http.get(self.address(url))
        if reply.status not in (301, 302, 404):
            return _from_script(reply.ok())
        # A fund without a script may still be in the table, which takes a request for each 20 rows.
        navs = await self._table(query, call)
        return _series(query.instrument.symbol, navs)

    async def _table(self, query: Query, call: Call) -> list[_Nav]:
        code = query.instrument.code
        rows: list[_TableRow] = []
        for page in count(1):
            params = {"fundCode": code, "pageIndex": str(page), "pageSize": str(_TABLE_PAGE_ROWS)}
            async with call.turn(_TABLE_PACE):
                reply = await self.toolkit.http.get(
                    self.address("https://api.fund.eastmoney.com/f10/lsjz"),
                    params | {"startDate": str(query.start), "endDate": str(query.end)},
                    {"Referer": f"https://fundf10.eastmoney.com/jjjz_{code}.html"},
                )
            if reply.status == 404 and page == 1:
                break
            table = parse(_Table, reply.ok())
            if table.error or not table.data:
                raise VendorFailure(Outcome.VENDOR_ERROR, f"error {table.error}")
            if table.data.income_kind:
                raise VendorFailure(Outcome.UNSUPPORTED, _MONEY_FUND)
            rows += table.data.rows
            if len(rows) >= table.total:
                break
            if not table.data.rows or len(rows) > (query.end - query.start).days:
                raise invalid(f"the table does not hold the {table.total:g} rows that it counts")
        return [_table_nav(row, row.nav) for row in reversed(rows) if row.nav is not None]


def _table_nav(row: _TableRow, nav: float) -> _Nav:
    cash, split = (row.event_size if row.event_kind == kind else None for kind in ("0", "106"))
    has_event = bool(row.event_kind or row.event_size)
    return _Nav(Bar(row.day, nav, cumulative_nav=row.cumulative), row.percent, has_event, cash, split)


def _from_script(body: bytes) -> Series:
    if re.search(rb"var\s+ishb\s*=\s*true", body):
        raise VendorFailure(Outcome.UNSUPPORTED, _MONEY_FUND)
    # Each value that is needed is JSON, and holds no semicolon.
    statements = (
        re.search(rb"var\s+(%b)\s*=([^;]*);?" % name.encode(), body) for name in _Script.model_fields
    )
    script = parse(_Script, b"{%b}" % b",".join(b'"%b":%b' % found.groups() for found in statements if found))
    stamp = re.search(rb"/\*(\d{4}-\d\d-\d\d) \d\d:\d\d:\d\d\*/", body[:500])
    written = parse(_Header, {"written": stamp[1].decode() if stamp else None}).written
    cumulative = dict(script.Data_ACWorthTrend)
    navs = [_script_nav(p, p.y, cumulative.get(p.x)) for p in script.Data_netWorthTrend if p.y is not None]
    return _series(f"{script.fS_code}.OF", navs, name=script.fS_name, whole_history=True, written=written)


def _script_nav(point: _Point, nav: float, cumulative: float | None) -> _Nav:
    # The stamp is midnight in Shanghai, which in UTC is the day before.
    day = market_today("CN", datetime.fromtimestamp(point.x / 1000, UTC))
    text = (point.event or "").strip()
    cash, split = (float(found[1]) if (found := form.fullmatch(text)) else None for form in (_CASH, _SPLIT))
    return _Nav(Bar(day, nav, cumulative_nav=cumulative), point.percent, bool(text), cash, split)


def _series(
    symbol: str,
    navs: Sequence[_Nav],
    *,
    name: str | None = None,
    whole_history: bool = False,
    written: date | None = None,
) -> Series:
    if not navs:
        raise VendorFailure(Outcome.EMPTY, "has no rows for this fund")
    first, last = navs[0].bar.date, navs[-1].bar.date
    # The day's NAV, and a foreign fund's of the day before, may have come after the file was written.
    settled = written - timedelta(days=2) if written and written - last <= _LONGEST_SILENCE else last
    in_yuan = name and ("人民币" in name or not _FOREIGN_CURRENCY.search(name))
    return Series(
        symbol=symbol,
        basis="unit_nav",
        bars=tuple(nav.bar for nav in navs),
        decimals=decimals_seen((nav.bar.close for nav in navs), at_least=3),
        name=name,
        currency="CNY" if in_yuan else None,
        listed=first if whole_history and is_launch(navs[0].bar, navs[0].percent) else None,
        published=(first, max(last, settled)),
        factors=Factors(first, last, tuple(_events(navs))),
    )


def _events(navs: Sequence[_Nav]) -> Iterator[Event]:
    for before, nav in pairwise([navs[0], *navs]):
        close = nav.bar.close
        if nav.has_event:
            # A payout is reinvested at that day's NAV, as the fund itself does it.
            ratio = (close + nav.cash) / close if nav.cash and close > 0 else nav.split
            yield Event(nav.bar.date, ratio, nav.cash, nav.split)
        elif nav is not before and nav.percent and before.bar.close > 0:
            move = close / before.bar.close - 1
            if (nav.bar.date - before.bar.date).days <= 4 and abs(move - nav.percent / 100) > _RETURN_SLACK:
                yield Event(nav.bar.date, None)
