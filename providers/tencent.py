"""Tencent's public K-line and quote services: CN, HK and US prices, and HK and US events.

Events come from `hkfqkline/get` with `hfq` and from `usfqkline/get` with `qfq`, compared with the traded rows
in `tencent_factors`. The replies were checked against a recording. The requests, the cap on rows and the
firewall rest on others' descriptions. Of the notes on Hong Kong rows only the keys are recorded, so a note
can put an event in doubt but never sizes one.

Rows that come under `day` vouch for nothing, because that is also the reply for what the vendor does not
adjust. Nor do adjusted rows that all equal the traded ones: one report has both paths ignore the option.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import anyio
from cachetools import TTLCache

from ..bridges.call import Call
from ..contracts.arrays import dates_of, np
from ..contracts.capability import Effort, Expectations, Offer, Pace
from ..contracts.instrument import (
    Instrument,
    InstrumentType,
    Market,
    market_today,
    market_zone,
    tick_decimals,
)
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.quotes import Mark, QuoteOffer, Tick
from ..contracts.request import Query
from ..contracts.search import Entry
from ..contracts.series import Bars, Factors, Series
from .base import Provider, ProviderSettings, Toolkit
from .daily import FIRST_DAY, no_rows, windows, within
from .listing import Suggester
from .parsing import (
    MAY_LACK,
    DayColumn,
    ListOf,
    NumberColumn,
    OptionalNumberColumn,
    Shape,
    decimals_seen,
    decoded,
    parse,
    parse_cells,
    rounded,
    zero_as_blank,
)
from .quoting import Quoter, Ticks, checked_volume, figure, line_key, read_lines
from .tencent_factors import HONG_KONG, UNITED_STATES, derive_factors
from .tencent_suggestions import MOST_HINTS, hints_in, securities_among

_QUOTE_HOST = "qt.gtimg.cn"
_REFUSALS = (403, 429, 501)  # 501 is its firewall
_MAX_ROWS = 640
# Too few weekdays to pass the row cap, so it never matters which end the vendor would cut.
_PAGE = timedelta(days=889)
# Events are read for more days than are asked for: those around a step size it, and show that it lasts.
_MARGIN = timedelta(days=21)
_LEAST_READ = timedelta(days=400)  # enough for a yearly payout to show that the prices are adjusted at all
_EVENT_NOTES = ("FHcontent", "hgcgContent")  # a payout; a split or consolidation
_RIGHTS_NOTE = "ggContent"
_YUAN_PER_AMOUNT_UNIT = 10_000
_TYPES: dict[str, InstrumentType] = {"GP": "stock", "GP-A": "stock", "ETF": "etf", "ZS": "index"}
_STAMPS = {"CN": "%Y%m%d%H%M%S", "HK": "%Y/%m/%d %H:%M:%S", "US": "%Y-%m-%d %H:%M:%S"}
_VENUE = re.compile(r"\.[A-Z]{1,2}\Z")  # it follows a US ticker
_MARKS: dict[str, Mark] = {"S": "suspended", "D": "delisted", "U": "not_listed"}
# An index's amount cannot bear out the unit of its volume, and the unit differs between indices.
_INDICES_IN_LOTS = ("000001.SH", "000300.SH", "399006.SZ")


@dataclass(frozen=True)
class _Path:
    address: str
    markets: tuple[Market, ...] = ("CN", "HK", "US")
    adjust: str | None = ""  # the last item of a request, if it takes one; empty for prices as traded

    @property
    def pace(self) -> Pace:
        return Pace(self.address)


# The firewall refuses one path at a time. It is known to refuse the last of these for many clients.
_PATHS = (
    _Path("web.ifzq.gtimg.cn/appstock/app/kline/kline", adjust=None),
    _Path("proxy.finance.qq.com/ifzqgtimg/appstock/app/newfqkline/get", markets=("CN",)),
    _Path("web.ifzq.gtimg.cn/appstock/app/fqkline/get"),
)
_ADJUSTED = {
    "HK": (_Path("web.ifzq.gtimg.cn/appstock/app/hkfqkline/get", ("HK",), "hfq"), HONG_KONG),
    "US": (_Path("web.ifzq.gtimg.cn/appstock/app/usfqkline/get", ("US",), "qfq"), UNITED_STATES),
}


class _Reply(Shape):
    code: int
    msg: str = ""
    data: dict[str, Any] | ListOf[Any] | None = None


class _Entry(Shape):
    day: ListOf[Any] | None = None
    qfqday: ListOf[Any] | None = None
    hfqday: ListOf[Any] | None = None
    qt: dict[str, ListOf[Any]] = {}


class _Rows(Shape):
    """A day's cells are in the vendor's order, in which the close comes third."""

    day: DayColumn
    open: OptionalNumberColumn
    close: NumberColumn
    high: OptionalNumberColumn
    low: OptionalNumberColumn
    volume: OptionalNumberColumn
    event: Any = MAY_LACK
    turnover: Any = MAY_LACK
    amount: OptionalNumberColumn = MAY_LACK


_Note = tuple[date, dict[str, Any]]


@dataclass(frozen=True)
class _Page:
    """A page holds one reply, or several joined."""

    bars: Bars  # with sizes in the vendor's units
    notes: list[_Note]
    quote: list[str]  # today's, whatever the range: name in cell 1, code in cell 2

    @classmethod
    def joined(cls, pages: Sequence["_Page"]) -> "_Page":
        if not pages:
            return cls(Bars.of(()), [], [])
        notes = [note for page in pages for note in page.notes]
        return cls(Bars.joined(*(page.bars for page in pages)), notes, pages[-1].quote)

    def cell(self, index: int) -> str | None:
        return self.quote[index] if index < len(self.quote) else None

    @property
    def type(self) -> InstrumentType | None:
        return next((_TYPES[cell] for cell in self.quote[3:] if cell in _TYPES), None)

    def part(self, code: str, start: date, end: date) -> "_Page":
        if (reported := self.cell(2)) not in (None, code):
            raise invalid(f"answered for {reported}, not {code}")
        notes = [(day, note) for day, note in self.notes if start <= day <= end]
        return _Page(within(self.bars, start, end), notes, self.quote)


class Tencent(Provider, Suggester, Quoter):
    name = upstream = "tencent"
    priority = 80
    expectations = Expectations(sizes={"stock": "volume", "etf": "volume"})
    pace = _PATHS[0].pace
    spare_paces = tuple(path.pace for path in _PATHS[1:])
    offers = (
        # It quotes Beijing, but has no history for it.
        Offer("market_price", ("SH", "SZ", "HK"), ("stock", "etf", "index")),
        Offer("market_price", ("US",), ("stock", "etf")),
    )
    factor_offers = (
        # Nothing shows that it adjusts Hong Kong's ETFs, or in which currency it pays the yuan counters.
        Offer("market_price", ("HK",), ("stock",), prefixes=("0",)),
        Offer("market_price", ("US",), ("stock", "etf")),
    )
    factors_end_yesterday = True
    factor_priority = 95
    quote_offers = (QuoteOffer(("SH", "SZ", "BJ", "HK")), QuoteOffer(("US",), ("stock", "etf")))
    quote_batch = 60
    quote_sweep = 500  # as two other programs ask for, to read every stock
    quote_pace = Pace(_QUOTE_HOST)
    suggestion_pace = Pace("smartbox.gtimg.cn", min_interval=0.3, burst=6, concurrency=2)

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._us_codes: TTLCache[str, str] = TTLCache(maxsize=20_000, ttl=86400)
        self._one_at_a_time = anyio.CapacityLimiter(1)

    def pace_of(self, query: Query, *, factors: bool) -> Pace | None:
        return _ADJUSTED[query.instrument.market][0].pace if factors else None

    def effort_of(self, query: Query, *, factors: bool) -> Effort:
        return Effort(_PAGE / 2 if factors else _PAGE)  # events take the adjusted rows and the traded ones

    async def series(self, query: Query, call: Call) -> Series:
        instrument = query.instrument
        page = await self._traded(query, await self._code(query, call), call)
        if not (bars := page.bars):
            raise no_rows()
        volume = rounded(bars.volume * (_shares_per_volume_unit(instrument) or np.nan))
        return Series(
            symbol=instrument.symbol,
            basis="market_price",
            bars=bars.replacing(volume=volume, amount=rounded(bars.amount * _YUAN_PER_AMOUNT_UNIT, 2)),
            decimals=decimals_seen(bars.close, at_least=tick_decimals(instrument)),
            name=page.cell(1),
            type=page.type,
            currency=_currency_in(page.quote),
        )

    async def factors(self, query: Query, call: Call) -> Factors:
        market = query.instrument.market
        (path, method), today = _ADJUSTED[market], market_today(market, call.now)
        end = min(query.end, today - _MARGIN) + _MARGIN
        start = min(max(query.start, FIRST_DAY) - _MARGIN, max(end, FIRST_DAY) - _LEAST_READ)
        wider, code = replace(query, start=start, end=end), await self._code(query, call)
        adjusted = await self._adjusted(path, wider, code, call)
        if not adjusted.bars:
            raise VendorFailure(Outcome.EMPTY, "has no adjusted prices for this code and range")
        # The read of prices may have had these rows, but only the engine knows whether they may be reused.
        traded = await self._traded(replace(wider, start=adjusted.bars.day(0)), code, call)
        if market == "HK" and traded.type == "etf":  # its code is like a stock's
            raise VendorFailure(Outcome.UNSUPPORTED, "is not known to have the payouts of Hong Kong ETFs")
        wanted, noted = (query.start, query.end), _noted(traded.notes + adjusted.notes)
        derive = partial(derive_factors, traded.bars, adjusted.bars, method, wanted, today, noted)
        # Ten years take a tenth of a second, which other calls must not wait for.
        return await anyio.to_thread.run_sync(derive, abandon_on_cancel=True, limiter=self._one_at_a_time)

    async def quotes(self, instruments: Sequence[Instrument], call: Call) -> Ticks:
        return await read_lines(await self._quote_lines(instruments, call), "v_", instruments, _read_tick)

    async def suggestions(self, words: str, call: Call) -> list[Entry]:
        hints = await self._hints(words, "all", call)
        if len(hints) >= MOST_HINTS:  # one market's hints may have crowded out another's
            hints += [*await self._hints(words, "hk", call), *await self._hints(words, "us", call)]
        return securities_among(hints)

    async def _hints(self, words: str, market: str, call: Call) -> list[list[str]]:
        url = f"https://{self.suggestion_pace.host}/s3/"
        params = {"v": "2", "t": market, "c": "1", "q": words}
        return hints_in(await self.fetch(url, call, params, pace=self.suggestion_pace, refusals=_REFUSALS))

    async def _quote_lines(self, instruments: Sequence[Instrument], call: Call) -> bytes:
        url = f"https://{_QUOTE_HOST}/q={','.join(map(line_key, instruments))}"
        return await self.fetch(url, call, pace=self.quote_pace, refusals=_REFUSALS)

    async def _traded(self, query: Query, code: str, call: Call) -> _Page:
        instrument, pages = query.instrument, []
        for start, end in windows(query, _PAGE):
            page = await self._page(instrument.exchange.lower() + code, instrument.market, start, end, call)
            pages.append(page.part(code, start, end))
        return _Page.joined(pages)

    async def _adjusted(self, path: _Path, query: Query, code: str, call: Call) -> _Page:
        """Each page starts with the last row of the one before, which shows that both are adjusted alike."""
        symbol = query.instrument.exchange.lower() + code
        held = _Page.joined([])
        for start, end in windows(query, _PAGE):
            first = held.bars.day(-1) if held.bars else start
            body = await self._get(path, _param(symbol, first, end), call)
            page = _parse_page(body, symbol, path.adjust).part(code, first, end)
            if held.bars and page.bars:
                last, again = (
                    bar._replace(volume=None, amount=None) for bar in (held.bars[-1], page.bars[0])
                )
                if again.date != first:
                    raise invalid("a page of its adjusted prices lacks its first rows")
                if again != last:
                    detail = "restated its adjusted prices between two pages"
                    raise VendorFailure(Outcome.INVALID_RESULT, detail, transient=True)
                page = replace(page, bars=page.bars[1:])
            held = _Page.joined([held, page])
        return held

    async def _code(self, query: Query, call: Call) -> str:
        return await self._us_code(query, call) if query.instrument.market == "US" else query.instrument.code

    async def _us_code(self, query: Query, call: Call) -> str:
        """Return a US ticker with the exchange's suffix that its quote names. A bare one gives junk rows."""
        ticker = query.instrument.code
        if (code := self._us_codes.get(ticker)) is None:
            code = (await self._page(f"us{ticker}", "US", query.end, query.end, call)).cell(2)
            if code is None:  # no recording shows that every path sends the quote along
                code = _code_in(await self._quote_lines([query.instrument], call))
            if code is None:
                raise VendorFailure(Outcome.EMPTY, "does not know this ticker")
            if not re.fullmatch(rf"{re.escape(ticker)}\.[A-Z]{{1,2}}", code):
                raise invalid(f"answered for {code}, not {ticker}")
            self._us_codes[ticker] = code
        return code

    async def _page(self, symbol: str, market: Market, start: date, end: date, call: Call) -> _Page:
        param = _param(symbol, start, end)
        *preferred, last = (path for path in _PATHS if market in path.markets)
        for path in preferred:
            try:
                return _parse_page(await self._get(path, param, call), symbol)
            except VendorFailure as failure:
                if failure.pause_for is None:
                    raise
        return _parse_page(await self._get(last, param, call), symbol)

    async def _get(self, path: _Path, param: str, call: Call) -> bytes:
        params = {"param": param if path.adjust is None else f"{param},{path.adjust}"}
        return await self.fetch(f"https://{path.address}", call, params, pace=path.pace, refusals=_REFUSALS)


def _param(symbol: str, start: date, end: date) -> str:
    return f"{symbol},day,{start},{end},{_MAX_ROWS}"


def _parse_page(body: bytes, symbol: str, adjust: str | None = None) -> _Page:
    """Read only the rows that are adjusted as was asked."""
    reply = parse(_Reply, decoded(body))
    if reply.code != 0 or not isinstance(reply.data, dict):  # "param error" comes with code 0 and a list
        raise VendorFailure(Outcome.VENDOR_ERROR, f"code {reply.code}: {reply.msg}")
    if not reply.data:
        return _Page.joined([])
    if symbol not in reply.data:
        raise invalid(f"answered for {next(iter(reply.data))}, not {symbol}")
    entry = parse(_Entry, reply.data[symbol])
    if not adjust and entry.day is None and (entry.qfqday or entry.hfqday):
        raise invalid("gave adjusted prices, not prices as traded")
    listed = {"qfq": entry.qfqday, "hfq": entry.hfqday}[adjust] if adjust else entry.day
    rows = parse_cells(_Rows, listed or ())
    prices = {name: zero_as_blank(getattr(rows, name)) for name in ("open", "high", "low")}
    bars = Bars.of_columns(rows.day, close=rows.close, **prices, volume=rows.volume, amount=rows.amount)
    noted = [at for at, note in enumerate(rows.event) if note and isinstance(note, dict)]
    notes = list(zip(dates_of(rows.day[noted]), (rows.event[at] for at in noted), strict=True))
    quote = entry.qt.get(symbol) or entry.qt.get(symbol.rpartition(".")[0]) or []
    return _Page(bars, notes, [str(cell) for cell in quote])


def _noted(notes: Sequence[_Note]) -> dict[date, bool]:
    """Return the days whose notes name an event other than a buyback, and whether it is a rights issue."""
    events = {day: False for day, note in notes if any(map(note.get, _EVENT_NOTES))}
    return events | {day: True for day, note in notes if note.get(_RIGHTS_NOTE)}


def _shares_per_volume_unit(instrument: Instrument) -> int | None:
    """Return the unit of volume, or None where no recording shows it. It differs even between indices."""
    if instrument.type == "index":
        return 100 if instrument.symbol == "000001.SH" else None
    return _shares_per_lot(instrument)


def _currency_in(cells: list[str]) -> str | None:
    """Return the currency that a quote names. Its cell differs by market."""
    return next((cell for cell in cells[3:] if cell in ("CNY", "HKD", "USD")), None)


def _code_in(body: bytes) -> str | None:
    """Return the code that a reply for one symbol names, which for a US ticker ends in its exchange."""
    cells = body.decode("gb18030", "replace").split("~")
    return cells[2] if len(cells) > 2 else None


def _shares_per_lot(instrument: Instrument) -> int:
    """Return the number of shares in one unit of a stock's or ETF's volume."""
    star_market = instrument.exchange == "SH" and instrument.code.startswith("68")
    return 100 if instrument.market == "CN" and not star_market else 1


def _read_tick(line: str, instrument: Instrument) -> Tick:
    cells, market = line.split("~"), instrument.market
    code, has_venue = _VENUE.subn("", cells[2])
    if code != instrument.code or bool(has_venue) != (market == "US"):
        raise invalid(f"answered for {cells[2]}, not {instrument.code}")
    time = datetime.strptime(cells[30], _STAMPS[market]).replace(tzinfo=market_zone(market))
    last, previous, open_, volume, high, low = (figure(cells[index]) for index in (3, 4, 5, 6, 33, 34))
    name, index = cells[1], instrument.type == "index"
    currency = _currency_in(cells)
    mark = _MARKS.get(cells[40]) if len(cells) > 40 else None
    # Such a line still shows a last price and today's date.
    if mark or not (last and open_ and (volume or index)):
        previous = None if mark == "not_listed" else previous
        return Tick(time, previous_close=previous, name=name, currency=currency, mark=mark)
    amount = figure(cells[35].split("/")[2] if market == "CN" else "" if index else cells[37])
    if index:
        shares = round(volume * 100) if volume and instrument.symbol in _INDICES_IN_LOTS else None
    else:
        shares = checked_volume(volume and volume * _shares_per_lot(instrument), amount, last)
    return Tick(time, last, previous, open_, high, low, shares, amount, name, currency)
