"""Eastmoney: a fund's NAV with its distributions and splits. Its script is parsed as data, never run."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from typing import Any, Literal

import anyio
from pydantic import Field

from ..bridges.call import Call
from ..contracts.arrays import np
from ..contracts.capability import Offer, Pace
from ..contracts.instrument import Instrument
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.request import Query
from ..contracts.search import Entry
from ..contracts.series import Bar, Bars, Factors, Series
from . import eastmoney_datacenter, eastmoney_fund_tables
from .eastmoney_fund_reports import PACE as _TABLE_PACE
from .eastmoney_funds import EastmoneyFunds
from .eastmoney_script import (
    SCRIPT_PACE,
    Milliseconds,
    days_of_stamps,
    fetch_script,
    is_of_money_fund,
    variables,
)
from .eastmoney_symbols import currency_of
from .eastmoney_wordings import KNOWN_WORDINGS, text_on
from .listing import Lister
from .nav_events import FoundEvent, ListedEvent, NavRow, NavRows, find_events
from .navs import is_launch
from .parsing import (
    MAY_LACK,
    Day,
    ListOf,
    Number,
    OptionalDay,
    OptionalNumber,
    OptionalNumberColumn,
    Shape,
    decimals_seen,
    decoded,
    parse,
    parse_records,
)
from .table_groups import GroupedTables
from .wordings import Worded, Wording

_NAMES_PACE = Pace("fund.eastmoney.com/js/fundcode_search.js")
# Only ETFs are named, since other listed funds can go ex-dividend on the exchange a day after their NAV does.
_ETF_PREFIXES = ("51", "52", "53", "55", "56", "58", "158", "159")
_TABLE_PAGE_ROWS = 20
_MONEY_FUND = "a money-market fund publishes income per 10,000 units, not a unit NAV"
_CASH = re.compile(r"每(10)?份派现金(\d{1,6}(?:\.\d+)?)元")
_SPLIT = re.compile(r"每份基金份额(?:折算|分拆)(\d{1,6}(?:\.\d+)?)份")
# A history that stops for longer than a weekly publisher's week may have been cut short.
_LONGEST_SILENCE = timedelta(days=10)
# One read spends at most this much on the exact sizes of events.
_LOOK_UPS, _LOOK_UP_SECONDS = 10, 5.0
# While the script is refused, a range up to this long is read from the table, in about 15 requests.
_LONGEST_TABLE_READ = timedelta(days=430)


class _Points(Shape):
    x: ListOf[Milliseconds]
    y: OptionalNumberColumn
    percent: OptionalNumberColumn = Field(MAY_LACK, alias="equityReturn")
    event: ListOf[str | None] = Field(MAY_LACK, alias="unitMoney")


class _Script(Shape):
    fS_code: str
    fS_name: str | None = None
    Data_netWorthTrend: ListOf[Any]
    Data_ACWorthTrend: ListOf[tuple[Milliseconds, OptionalNumber]] = []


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


class _Funds(Shape):
    rows: ListOf[tuple[str, str, str, str, str]]  # code, initials, name, kind, pinyin


class Eastmoney(GroupedTables, EastmoneyFunds, Lister, Worded):
    name = upstream = "eastmoney"
    priority = 60
    pace = SCRIPT_PACE
    spare_paces = (_TABLE_PACE,)
    offers = (Offer("unit_nav", ("OF",), ("fund",)),)
    factor_offers = (*offers, Offer("market_price", ("SH", "SZ"), ("etf",), prefixes=_ETF_PREFIXES))
    factors_come_with_series = factors_from_nav = reads_run_to_today = True
    lists = ("fund", "etf")
    groups = (*eastmoney_fund_tables.GROUPS, eastmoney_datacenter.GROUP)

    async def entries(self, call: Call) -> list[Entry]:
        body = await self.fetch(f"https://{_NAMES_PACE.host}", call, pace=_NAMES_PACE)
        return await anyio.to_thread.run_sync(_entries, body)  # there are over 20,000

    def wordings(self, symbol: str, replies: str) -> dict[Wording, str]:
        return {known: text_on(known.day, replies) for known in KNOWN_WORDINGS.get(symbol, ())}

    async def factors(self, query: Query, call: Call) -> Factors:
        fund = Instrument(symbol=f"{query.instrument.code}.OF", market="CN", type="fund")
        series = await self.series(replace(query, instrument=fund, basis="unit_nav"), call)
        if series.symbol != fund.symbol or series.factors is None:
            raise invalid(f"answered for {series.symbol}, not {fund.symbol}")
        return series.factors

    async def series(self, query: Query, call: Call) -> Series:
        code = query.instrument.code
        try:
            body = await fetch_script(self, code, call)
        except VendorFailure as failure:
            if failure.pause_for is None or query.end - query.start > _LONGEST_TABLE_READ:
                raise
            body = None
        if body is None:
            # A fund without a script may still be in the table, which takes a request for each 20 rows.
            navs = NavRows.of(await self._table(code, query.start, query.end, call))
            return _series(query.instrument.symbol, navs, find_events(navs))
        script, navs, written = _read_script(body, code)
        # Days without a fitting daily return are weighed one by one, and a fund can have years of them.
        findings = await anyio.to_thread.run_sync(find_events, navs)
        if exact := await self._look_up(findings, navs, query, call):
            findings = await anyio.to_thread.run_sync(find_events, _with_table_rows(navs, exact))
        symbol = f"{script.fS_code}.OF"
        return _series(symbol, navs, findings, name=script.fS_name, whole_history=True, written=written)

    async def _look_up(
        self, findings: Sequence[FoundEvent], navs: NavRows, query: Query, call: Call
    ) -> list[NavRow]:
        """Read the table's rows for the events in the range that the script leaves open.

        The NAVs are served whatever becomes of this.
        """
        wanted = [one for one in findings if not one.exact and query.start <= one.event.date <= query.end]
        wanted.sort(key=lambda one: (one.event.ratio is not None, bool(one.event.cash)))
        known = dict(zip(navs.bars.dates, navs.bars.close.tolist(), strict=True)) if wanted else {}
        found: list[NavRow] = []
        with anyio.move_on_after(min(_LOOK_UP_SECONDS, call.seconds_left / 2)), suppress(VendorFailure):
            for event, since, _ in wanted[:_LOOK_UPS]:
                start = max(since, event.date - timedelta(days=_TABLE_PAGE_ROWS - 1))
                rows = await self._table(query.instrument.code, start, event.date, call)
                rows = [row for row in rows if start <= row.bar.date <= event.date]
                # The table does not name its fund, so only its NAVs show that it is the same one.
                if not rows or rows[-1].bar[:2] != (event.date, known[event.date]):
                    break
                found += (row for row in rows if known.get(row.bar.date, row.bar.close) == row.bar.close)
        return found

    async def _table(self, code: str, start: date, end: date, call: Call) -> list[NavRow]:
        rows: list[_TableRow] = []
        for page in count(1):
            params = {"fundCode": code, "pageIndex": str(page), "pageSize": str(_TABLE_PAGE_ROWS)}
            async with call.turn(_TABLE_PACE):
                reply = await self.toolkit.http.get(
                    self.address("https://api.fund.eastmoney.com/f10/lsjz"),
                    params | {"startDate": str(start), "endDate": str(end)},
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
            if not table.data.rows or len(rows) > (end - start).days:
                raise invalid(f"the table does not hold the {table.total:g} rows that it counts")
        return [_table_nav(row, row.nav) for row in reversed(rows) if row.nav is not None]


def _entries(body: bytes) -> list[Entry]:
    array = body.partition(b"=")[2].strip().removesuffix(b";")
    entries = []
    for code, initials, name, _, pinyin in parse(_Funds, {"rows": decoded(array)}).rows:
        entries.append(fund := Entry(f"{code}.OF", "fund", name, None, initials, pinyin))
        if code.startswith(_ETF_PREFIXES) and not code.startswith("519") and "ETF" in name:
            exchange = "SH" if code[0] == "5" else "SZ"
            entries.append(fund._replace(symbol=f"{code}.{exchange}", type="etf"))
    return entries


def _table_nav(row: _TableRow, nav: float) -> NavRow:
    pays, splits = row.event_kind == "0", row.event_kind == "106"
    size = row.event_size if (row.event_size or 0) > 0 else None
    listed = ListedEvent(pays, splits, size if pays else None, size if splits else None)
    bar = Bar(row.day, nav, cumulative_nav=row.cumulative)
    return NavRow(bar, row.percent, listed if row.event_kind or row.event_size else None, from_table=True)


def _with_table_rows(navs: NavRows, table: Sequence[NavRow]) -> NavRows:
    """Add what the table knows of some days to what the script says of them."""
    shared = navs.where(np.isin(navs.bars.days, [row.bar.date.toordinal() for row in table]))
    merged = {day: shared[at] for at, day in enumerate(shared.bars.dates)}
    for row in table:
        own = merged.get(row.bar.date, row)
        listed = row.listed or own.listed
        if row.listed and own.listed:
            listed = ListedEvent._make(
                first or second for first, second in zip(row.listed, own.listed, strict=True)
            )
        bar = own.bar if own.bar.cumulative_nav else row.bar
        merged[row.bar.date] = NavRow(bar, own.percent or row.percent, listed, from_table=True)
    return navs.updated(NavRows.of(list(merged.values())))


def _read_script(body: bytes, code: str) -> tuple[_Script, NavRows, date | None]:
    """Return the script's variables, its rows and the day on which it was written."""
    if is_of_money_fund(body, code):
        raise VendorFailure(Outcome.UNSUPPORTED, _MONEY_FUND)
    script = variables(_Script, body)
    stamp = re.search(rb"/\*(\d{4}-\d\d-\d\d) \d\d:\d\d:\d\d\*/", body[:500])
    written = parse(_Header, {"written": stamp[1].decode() if stamp else None}).written
    return script, _script_navs(script), written


def _script_navs(script: _Script) -> NavRows:
    points = parse_records(_Points, script.Data_netWorthTrend)
    cumulative = np.array(list(map(dict(script.Data_ACWorthTrend).get, points.x)), np.float64)
    bars = Bars.of_columns(days_of_stamps(points.x), close=points.y, cumulative_nav=cumulative)
    listed = np.fromiter((_listed(text) if text and text.strip() else None for text in points.event), object)
    return NavRows(bars, points.percent, listed, np.zeros(len(bars), bool)).where(~np.isnan(points.y))


def _listed(text: str) -> ListedEvent:
    """Read an event from its description. Only older scripts have the numbers in it."""
    cash, split = _CASH.search(text), _SPLIT.search(text)
    return ListedEvent(
        pays=bool(re.search("分红|派现金", text)),
        splits=bool(re.search("拆分|分拆|折算", text)),
        cash=(cash and float(Decimal(cash[2]) / int(cash[1] or 1))) or None,
        split=(split and float(split[1])) or None,
    )


def _series(
    symbol: str,
    navs: NavRows,
    findings: Sequence[FoundEvent],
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
    return Series(
        symbol=symbol,
        basis="unit_nav",
        bars=navs.bars,
        decimals=decimals_seen(navs.bars.close, at_least=3),
        name=name,
        currency=currency_of(name),
        listed=first if whole_history and is_launch(navs[0].bar, navs[0].percent) else None,
        published=(first, max(last, settled)),
        factors=Factors(first, last, tuple(one.event for one in findings), by_fund=True),
    )
