"""Yahoo Finance through the yfinance library: US, HK and CN prices, splits and dividends."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from math import isclose, prod
from typing import Annotated

from pydantic import Field

from ..bridges.call import Call
from ..bridges.programs.messages import YahooReply, YahooRequest
from ..bridges.workers import Workers
from ..contracts.arrays import np
from ..contracts.capability import Expectations, Offer, Pace
from ..contracts.errors import one_line
from ..contracts.instrument import MARKETS, Instrument, InstrumentType, Market, market_today, market_zone
from ..contracts.outcomes import invalid
from ..contracts.quotes import QuoteOffer, Tick
from ..contracts.request import Query
from ..contracts.series import Bar, Bars, Event, Factors, Series
from .base import Provider, ProviderSettings, Toolkit
from .parsing import Shape, between, parse
from .quoting import Quoter, Ticks
from .yahoo_prices import TradedBars, as_traded, possible_rows, redated, unrounded

_HOST = "query2.finance.yahoo.com"
_EXCHANGES = ("US", "HK", "SH", "SZ")
_HK_INDICES = {"HSI": "^HSI", "HSCEI": "^HSCE", "HSCCI": "^HSCC"}
_TYPES: dict[str, InstrumentType] = {"EQUITY": "stock", "ETF": "etf", "INDEX": "index"}
# An earlier first trade may be only where Yahoo's archive begins.
_LISTINGS_KNOWN_FROM = date(2001, 1, 1)
_QUOTE_SPAN = timedelta(days=20)  # reaches the close before any holiday
_KEY_SLACK = 31 * 86400  # seconds; an event is filed under the stamp of its bar

_Stamp = Annotated[int, Field(gt=-(2**33), lt=2**33, strict=True)]
_Size = Annotated[float, between(1e-9, 1e9)]


class _Meta(Shape):
    symbol: str
    currency: str | None
    type: str = Field(alias="instrumentType")
    zone: str = Field(alias="exchangeTimezoneName")
    first_trade: _Stamp | None = Field(None, alias="firstTradeDate")
    name: str | None = Field(None, alias="longName")


class _Latest(Shape):
    time: _Stamp = Field(alias="regularMarketTime")
    price: _Size = Field(alias="regularMarketPrice")


class _Payout(Shape):
    date: _Stamp
    amount: Annotated[float, between(-1e-9, 1e9)]
    currency: str | None = None


class _Split(Shape):
    date: _Stamp
    numerator: _Size
    denominator: _Size


class _Events(Shape):
    dividends: dict[str, _Payout] = {}
    gains: dict[str, _Payout] = Field({}, alias="capitalGains")
    splits: dict[str, _Split] = Field({}, max_length=200)


class Yfinance(Provider, Quoter):
    name = "yfinance"
    upstream = "yahoo"
    priority = 90
    expectations = Expectations(
        sizes={"stock": "volume", "etf": "volume"},
        lacks="000300.SH",
        skips_days=True,
        adjusted_before={"00700.HK": date(2023, 1, 5)},  # for two distributions in kind that it does not list
    )
    pace = Pace(_HOST, min_interval=2.0, burst=3, concurrency=2)
    is_scarce = reads_run_to_today = True
    leads_in = ("US",)
    offers = (Offer("market_price", _EXCHANGES, ("stock", "etf", "index")),)
    factor_offers = (Offer("market_price", _EXCHANGES, ("stock", "etf")),)
    factors_come_with_series = True
    quote_offers = (QuoteOffer(("US", "HK")),)

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._workers = Workers("yahoo_chart")

    async def series(self, query: Query, call: Call) -> Series:
        today = market_today(query.instrument.market, call.now)
        reply = await self._chart(query.instrument, query.start, today, call)
        return _series(reply, query.instrument, today, max(query.start, query.shown_from), query.end)

    async def quotes(self, instruments: Sequence[Instrument], call: Call) -> Ticks:
        (instrument,) = instruments
        today = market_today(instrument.market, call.now)
        reply = await self._chart(instrument, today - _QUOTE_SPAN, today, call)
        return {instrument.symbol: _tick(reply, instrument, today)}

    async def _chart(self, instrument: Instrument, start: date, today: date, call: Call) -> YahooReply:
        async with call.turn():
            request = YahooRequest(
                route=self.route(f"https://{_HOST}", call),
                ticker=_ticker(instrument),
                zone=MARKETS[instrument.market].zone,
                start=start,
                # This is always today, since a later split changes the range's prices and must be seen.
                end=today + timedelta(days=2),
                state_dir=str(self.toolkit.state_dir / "yfinance"),
            )
            return await self._workers.ask(request, YahooReply, call)

    async def aclose(self) -> None:
        await self._workers.aclose()


def _ticker(instrument: Instrument) -> str:
    code = instrument.code
    if instrument.market == "US":
        return code.replace(".", "-")
    if instrument.market == "HK":
        return _HK_INDICES.get(code, f"{code.lstrip('0'):0>4}.HK")
    return f"{code}.{'SS' if instrument.exchange == 'SH' else 'SZ'}"


def _moment(stamp: int, market: Market) -> datetime:
    # On Windows, `fromtimestamp` would refuse times before 1970.
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=stamp)).astimezone(market_zone(market))


def _day(stamp: int, market: Market) -> date:
    return _moment(stamp, market).date()


def _rows(reply: YahooReply) -> Bars:
    columns = {str(name): np.array(cells, np.float64) for name, cells in reply.columns.items()}
    return Bars.of_columns(np.array(reply.days, np.int64), **columns)


def _series(reply: YahooReply, instrument: Instrument, today: date, first: date, last: date) -> Series:
    """Return the series. The reply runs up to today, and the days from `first` to `last` are wanted."""
    meta, events, market = parse(_Meta, reply.meta), parse(_Events, reply.events), instrument.market
    if meta.symbol != _ticker(instrument):
        raise invalid(f"answered for {meta.symbol}, not {_ticker(instrument)}")
    # A dead ticker can come back as a "mutual fund" without a currency, with plausible prices.
    if meta.type not in _TYPES or meta.currency is None:
        raise invalid(f"calls this a {meta.type} in currency {meta.currency}, not a traded security")
    if meta.zone.partition("/")[0] != MARKETS[market].zone.partition("/")[0]:
        raise invalid(f"answered for an exchange in {meta.zone}")
    # A split on the wrong day would leave every price before the right one out by its ratio.
    for key, split in events.splits.items():
        if key.isdecimal() and len(key) < 12 and abs(int(key) - split.date) > _KEY_SLACK:
            raise invalid("a split is filed under another day than its own")
    dated = (
        (_day(split.date, market), split.numerator / split.denominator) for split in events.splits.values()
    )
    # Outside the US, an index's volume is in no stated unit.
    has_volume = instrument.type != "index" or market == "US"
    rows = possible_rows(_rows(reply), last)
    splits = redated(rows, {day: ratio for day, ratio in dated if day <= today})
    traded = as_traded(rows, splits, instrument, has_volume=has_volume)
    bars, notes = traded.bars, traded.notes
    if traded.refused_through and traded.refused_through >= first:
        refusal = f"gave adjusted prices, not prices as traded, on days up to {traded.refused_through}"
        if not bars.between(first, last):
            raise invalid(refusal)
        notes += (f"Yahoo {refusal}. They are left out.",)
    listed = None if meta.first_trade is None else _day(meta.first_trade, market)
    # This is where Yahoo's records begin. A mainland stock's date is believed unchecked, so none is given.
    is_checked = instrument.type == "etf" or (instrument.type == "stock" and market != "CN")
    listing_known = listed and listed >= _LISTINGS_KNOWN_FROM and is_checked
    return Series(
        symbol=instrument.symbol,
        basis="market_price",
        bars=bars,
        decimals=2 if instrument.type == "index" else 4,
        name=meta.name,
        type=_TYPES[meta.type],
        currency=meta.currency,
        reinvests=instrument.type == "index" and instrument.code.endswith("TR"),
        listed=listed if listing_known else None,
        factors=_factors(traded, splits, _payouts(events, meta.currency, market)) if bars else None,
        notes=notes,
    )


def _tick(reply: YahooReply, instrument: Instrument, today: date) -> Tick:
    series, latest = _series(reply, instrument, today, today - _QUOTE_SPAN, today), parse(_Latest, reply.meta)
    time = _moment(latest.time, instrument.market)
    day = time.date()
    bar = series.bars.on(day) or Bar(day, latest.price)
    # `chartPreviousClose` cannot be used, because it is the close before the whole range.
    before = _rows(reply).between(today - _QUOTE_SPAN, day - timedelta(days=1)).close[-1:]
    previous = unrounded(before).item() if (np.abs(before) > 0).any() else None
    if bar.volume == 0 and instrument.type != "index":  # a filler for a day without trades
        return Tick(time, previous_close=previous, name=series.name, currency=series.currency)
    if not 0 < (bar.low or bar.close) <= (bar.high or bar.close):
        raise invalid(f"{day} has a low of {bar.low} and a high of {bar.high}")
    # The bar can trail the price by a moment.
    high, low = bar.high and max(bar.high, latest.price), bar.low and min(bar.low, latest.price)
    return Tick(
        time, latest.price, previous, bar.open, high, low, bar.volume, None, series.name, series.currency
    )


def _factors(
    traded: TradedBars, splits: Mapping[date, float], payouts: Mapping[date, float | str]
) -> Factors:
    bars = traded.bars
    first, last = bars.day(0), bars.day(-1)
    found = []
    for day in sorted(payouts.keys() | splits.keys()):
        if not first < day <= last:
            continue
        before = bars[at := bars.position(day) - 1]
        split, payout = splits.get(day), payouts.get(day, 0.0)
        scale = prod(ratio for later, ratio in splits.items() if later > before.date)
        if payout and not isclose(scale, traded.scales[at]):
            payout = "it may or may not be restated for a later split"
        if isinstance(payout, str):
            found.append(Event(day, None, None, split, cause=payout))
        elif (cash := payout * scale) >= before.close:
            found.append(Event(day, None, round(cash, 6), split, cause="the payout is larger than the price"))
        else:
            # This is the exchanges' method, so that every source of factors gives the same return.
            ratio = (split or 1) * before.close / (before.close - cash)
            found.append(Event(day, ratio, round(cash, 6) if cash else None, split))
    return Factors(first, last, tuple(found))


def _payouts(events: _Events, currency: str, market: Market) -> dict[date, float | str]:
    """Return the cash by ex-date, or the reason why its size in the prices' currency is not known."""
    by_day: dict[date, tuple[list[_Payout], list[_Payout]]] = {}
    for kind, table in enumerate((events.dividends, events.gains)):
        for payout in table.values():
            if payout.amount > 0:
                by_day.setdefault(_day(payout.date, market), ([], []))[kind].append(payout)
    return {day: _total(*listed, currency) for day, listed in by_day.items()}


def _total(dividends: Sequence[_Payout], gains: Sequence[_Payout], currency: str) -> float | str:
    for payout in (*dividends, *gains):
        if payout.currency not in (None, "", currency):
            return f"it is paid in {one_line(payout.currency or '', 10)}, and the prices are in {currency}"
    if any(len({payout.amount for payout in listed}) < len(listed) for listed in (dividends, gains)):
        return "one amount is listed twice"
    dividend, gain = (sum(payout.amount for payout in listed) for listed in (dividends, gains))
    return (
        "the dividend may or may not include that day's capital gain"
        if dividend >= gain > 0
        else dividend + gain
    )
