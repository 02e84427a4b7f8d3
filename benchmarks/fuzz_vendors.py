"""What is read from each provider, on the wire."""

import math
from contextlib import nullcontext
from datetime import date, datetime, timedelta
from functools import partial
from itertools import chain
from types import SimpleNamespace

import anyio
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.request import HistoryRequest, Query
from crossquote.gateway.doctor.shape_checks import table_arguments
from crossquote.gateway.operations import dataset, fund, fundamentals, quote
from crossquote.gateway.operations.compare import HISTORIES
from crossquote.gateway.operations.fundamentals.request import AMOUNTS
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.gateway.starting import Options, started
from crossquote.policies.table_rows import filled_params
from crossquote.providers import Provider
from crossquote.providers.filings import FilingReader
from crossquote.providers.funds import FundReader
from crossquote.providers.listing import Lister, Suggester
from crossquote.providers.market import DayReader, IndustryLister, MemberLister
from crossquote.providers.quoting import Quoter
from crossquote.providers.tabular import Tabular
from crossquote.sandbox import Event, Listing

QUICKLY = 5.0  # seconds
START, END = date(2024, 5, 16), date(2024, 5, 22)
_UNEVEN_SPLIT = 1.498173314
APPLE = 320193
INDEX, EX_DAY = "000016.SH", date(2024, 5, 20)
NOW = datetime.fromisoformat("2026-10-17T12:00+08:00")
_STOCKS = ("600036.SH", "00005.HK", "IBM.US")
# None of those on which WeStock's adjustment is tried: these histories are shortened.
SYMBOLS = {
    **dict.fromkeys(("huatai", "southern", "eastmoney", "akshare"), ("510300.OF",)),
    **dict.fromkeys(("tencent", "wind", "yfinance", "westock"), (*_STOCKS, "000001.SH")),
    "csindex": ("000300.SH",),
    "baostock": ("600036.SH", "000001.SH"),
    "tushare": (*_STOCKS, "000001.SH", "510300.OF"),
    "sina": (*_STOCKS, "000001.SH", "510500.SH", "510300.OF"),
    **dict.fromkeys(("cninfo", "hkex", "nasdaq", "ecb", "chinamoney", "sec"), ()),
}
# These two parse nearly all tables alike, so a few stand for them. The target "datasets" draws on all.
_QUARTER = {"code": "sh.600519", "year": "2024", "quarter": "2"}
_DAYS = {"start_date": "20240516", "end_date": "20240522"}
FEW_TABLES = {
    "tushare": {
        "daily_basic": {"ts_code": "600519.SH", **_DAYS},
        "index_dailybasic": {"ts_code": "000922.SH", **_DAYS},
    },
    "baostock": {"query_profit_data": _QUARTER, "query_balance_data": _QUARTER},
}
# A feeder, a fund with bonds and Hong Kong stocks, and one with US stocks.
DESCRIBED_FUNDS = ("110020", "000001", "513100")
FUNDS = {"codes": ["510300"]}
SWITCHED_ON = {"akshare": {"accept_terms": True}, "huatai": FUNDS, "southern": FUNDS}
CALL = SimpleNamespace(now=NOW, seconds_left=4 * QUICKLY, late=False, turn=nullcontext, queued=nullcontext)


def has_own_factor_read(provider, query):
    offered = any(one.covers(query) for one in provider.factor_offers)
    return offered and type(provider).factors is not Provider.factors


def table_reads(provider):
    """By name: the read of one table, given a provider."""

    def read(api, params):
        return lambda one: one.table(api, params, (), 1000, CALL)

    if few := FEW_TABLES.get(provider.name):
        return {f"table {api}": read(api, params) for api, params in few.items()}
    return {
        f"table {table.dataset.name}": read(table.api, filled_params(table.params, table_arguments(table)))
        for table in (provider.tables if isinstance(provider, Tabular) else ())
    }


def record_reads(provider):
    """By name: a read of filings, suggestions or holdings, given a provider."""
    reads = {}
    if isinstance(provider, FilingReader):
        reads["filers"] = lambda one: one.filers(CALL)
        reads["filings"] = lambda one: one.company_facts(APPLE, CALL)
    if isinstance(provider, Suggester):
        reads["suggestions"] = lambda one: one.suggestions("京东", CALL)
    for code in DESCRIBED_FUNDS if isinstance(provider, FundReader) else ():
        reads[f"holdings {code}"] = lambda one, code=code: one.fund_portfolio(code, None, CALL)
    return reads


def dataset_fields(dataset):
    """Return the fields of a small request for a dataset."""
    code = {"stock": "600036.SH", "index": INDEX, "fund": "510300"}[dataset.code_type]
    code = "000198" if dataset.name == "money_fund_yield" else code
    known = {"code": code, "start": "2024-03-01", "end": str(END), "date": str(END)}
    known |= {"start": str(START)} if "frequency" in dataset.argument_names else {}
    return {"dataset": dataset.name} | {name: known[name] for name in dataset.argument_names if name in known}


class Vendor:
    """One provider in an engine of its own, and each way of reading from it."""

    def __init__(self, kind, vendors, stack):
        self.name, self._kind, self._vendors, self._stack = kind.name, kind, vendors, stack
        self._now = NOW

    async def open(self):
        routing = {"providers": [self.name], "deadline": 4 * QUICKLY, "avoid_for": 0}
        settings = {"routing": routing, "providers": {self.name: SWITCHED_ON.get(self.name, {})}}
        options = Options(settings, sandbox=self._vendors, clock=lambda: self._now)
        self._engine = await self._stack.enter_async_context(started(options))
        provider = self.provider = self._engine.providers[self.name].adapter
        reads, kind = {}, self._kind
        for symbol in SYMBOLS[self.name]:
            instrument, basis = resolve_symbol(symbol), "unit_nav" if ".OF" in symbol else "market_price"
            query = Query(instrument, basis, START, END)
            if any(one.covers(query) for one in provider.offers):
                reads[f"history {symbol}"] = partial(self._history, symbol, basis)
            if issubclass(kind, Quoter) and any(one.covers(instrument) for one in provider.quote_offers):
                reads[f"quote {symbol}"] = partial(self._quote, symbol)
            if has_own_factor_read(provider, query):
                reads[f"factors {symbol}"] = partial(provider.factors, query, CALL)
        if kind.calendars:
            reads["calendar"] = partial(provider.calendar, "CN", START, END, CALL)
        if issubclass(kind, Lister):
            reads["list"] = partial(provider.entries, CALL)
        reads |= {name: partial(read, provider) for name, read in table_reads(provider).items()}
        reads |= {name: partial(read, provider) for name, read in record_reads(provider).items()}
        if issubclass(kind, MemberLister):
            reads["members"] = partial(provider.members, INDEX, END, CALL)
        if issubclass(kind, IndustryLister):
            reads["industries"] = partial(provider.industries, END, CALL)
        if issubclass(kind, DayReader):
            reads["market day"] = partial(provider.market_day, END, CALL)
            reads["day's events"] = partial(provider.going_ex, EX_DAY, CALL)
        return reads

    def operations(self):
        """By name: an operation that works further on this provider's replies, and the requests for it."""
        kind, found = self._kind, {}
        if issubclass(kind, Tabular):
            found["datasets"] = dataset.OPERATION, [dataset_fields(one.dataset) for one in kind.tables]
        if issubclass(kind, Tabular) and kind.statements:
            asked = {"code": "600036.SH", "as_of": "2024-09-30", "start": "2024-01-01"}
            requests = [asked | {"statement": one.name} for one in kind.statements]
            found["statements"] = fundamentals.OPERATION, requests
        if issubclass(kind, FilingReader):
            asked = [{"code": code, "as_of": "2017-09-30"} for code in ("AAPL", "BABA", "LPA")]
            requests = [one | {"statement": name} for one in asked for name in AMOUNTS]
            found["statements"] = fundamentals.OPERATION, requests
        if issubclass(kind, FundReader):
            asked = {"start": START, "end": END, "periods": "1m"}
            found["fund"] = fund.OPERATION, [asked | {"code": code} for code in (*DESCRIBED_FUNDS, "000198")]
        return found

    async def run(self, operation, requests, chance, rewrite):
        """Run one of the requests on rewritten replies."""
        fields = chance.choice(requests) | {"cache": "refresh"}

        async def read():
            try:
                answer = await self._engine.context.run(operation, operation.request.parse(fields))
            except Exception as error:
                error.add_note(repr(fields))
                raise
            answer.model_dump_json()
            return answer.status

        return await self.read(read, rewrite)

    async def _history(self, symbol, basis):
        request = HistoryRequest.parse({"code": symbol, "start": START, "end": END, "cache": "refresh"})
        answer = await self._engine.context.run(HISTORIES[basis], request)
        answer.model_dump_json()
        close = (
            answer.rows.columns.index("nav" if basis == "unit_nav" else "close") if answer.rows.data else 0
        )
        assert all(0 < row[close] < math.inf for row in answer.rows.data), answer.rows
        return str(answer.attempts[0].outcome) if answer.attempts else answer.status

    async def _quote(self, symbol):
        self._now += timedelta(minutes=2)  # past the reuse of the last quote
        answer = await self._engine.context.run(quote.OPERATION, quote.QuoteRequest(codes=[symbol]))
        answer.model_dump_json()
        assert answer.quotes[0].last is None or 0 < answer.quotes[0].last < math.inf, answer
        return str(answer.attempts[0].outcome)

    async def read(self, read, rewrite):
        self._vendors.reset()
        self._vendors.rewrite(self.name, rewrite)
        await self._engine.health.clear_pauses()
        try:
            with anyio.fail_after(5 * QUICKLY):
                result = await read()
        except VendorFailure as failure:
            return str(failure.outcome)
        return result if isinstance(result, str) else "ok"


def shorten(market):
    """In a long history, few changes would fall on the days that are read."""
    for symbol in set(chain(*SYMBOLS.values())):
        whole = market.listing(symbol)
        bars = [
            bar for bar in whole.bars if abs(bar.date - START).days < 8 or abs(bar.date - NOW.date()).days < 5
        ]
        events = [event for event in whole.events if START <= event.date <= END]
        if whole.kind == "etf":
            events = [Event(START, split=2.0), Event(END, cash=0.01)]
        elif whole.kind == "stock":
            events.append(Event(END + timedelta(days=1), cash=0.5))
        elif whole.kind == "fund":
            # The script gives no sizes, and a split this uneven is looked up in the table.
            events = [Event(EX_DAY, split=_UNEVEN_SPLIT), Event(END, cash=0.012)]
            bars = [_after(events, bar) for bar in bars]
        market.add(Listing(symbol, whole.kind, whole.name, bars, events))


def _after(events, bar):
    for event in (event for event in events if event.date <= bar.date):
        bar = bar.repriced(event.reference_price)
    return bar.repriced(lambda price: round(price, 4))
