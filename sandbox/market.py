"""The market that every stand-in reports on. Each listing is made up from a seed and its symbol."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache
from random import Random

from .indices import Index, members
from .listing import CHINA, Bar, Event, Kind, Listing, exchange_of
from .stock_list import FIRST_DAY, MAX_SIZE, USUAL_SIZE, Stock, made_up_name, made_up_stocks
from .trackers import premium, tracking

STOCK_SPLIT = date(2024, 5, 20)
FUND_SPLIT = date(2020, 12, 15)
SUSPENSION = (date(2023, 3, 6), date(2023, 3, 10))
LISTED_LATE = {"301999.SZ": date(2024, 3, 15), "NEWCO.US": date(2024, 3, 15)}
DELISTED = {"600998.SH": date(2022, 6, 30)}

# The stand-ins list a few real names, so that a search can be tried, and some made-up ones.
# Each stock has a symbol, a name and initials.
STOCKS = (
    ("600519.SH", "贵州茅台", "gzmt"),
    ("600036.SH", "招商银行", "zsyh"),
    ("601916.SH", "浙商银行", "zsyh"),
    ("601318.SH", "中国平安", "zgpa"),
    ("000001.SZ", "平安银行", "payh"),
    ("000858.SZ", "五粮液", "wly"),
    ("300750.SZ", "宁德时代", "ndsd"),
    ("600998.SH", "虚构退市", "xgts"),
)
INDICES = (("000001.SH", "上证综合指数"), ("000300.SH", "沪深300指数"), ("399001.SZ", "深证成份指数"))
# Each fund has a code, initials, a name, a kind and pinyin.
FUNDS = (
    ("000001", "HXCZHH", "华夏成长混合", "混合型", "HUAXIACHENGZHANGHUNHE"),
    ("161725", "ZSZZBJZS", "招商中证白酒指数", "股票指数", "ZHAOSHANGZHONGZHENGBAIJIUZHISHU"),
    ("510300", "HS300ETF", "沪深300ETF", "ETF-场内", "HUSHEN300ETF"),
    ("000198", "XGHB", "虚构货币", "货币型", "XUGOUHUOBI"),
)

# GZMT is the initials of a well-known name, and no real ticker.
_UNKNOWN = re.compile(r".*9999\.[A-Z]+|(NOSUCH|GZMT)\.US")
_KINDS: tuple[tuple[Kind, str], ...] = (  # the first match wins
    ("money_fund", r"000198\.OF"),
    ("fund", r"\d{6}\.OF"),
    ("index", r"000\d{3}\.SH|399\d{3}\.SZ|[0-9A-Z]{6,12}\.CSI|\^[0-9A-Z]+\.US|[A-Z][0-9A-Z]*\.HK"),
    ("etf", r"5\d{5}\.SH|1[56]\d{4}\.SZ|(SPY|QQQ)\.US"),
    ("stock", r"\d{6}\.(SH|SZ|BJ)|\d{5}\.HK|[A-Z][0-9A-Z]*(\.[A-Z])?\.US"),
)

_DAILY_SWING: dict[Kind, float] = {"stock": 0.035, "index": 0.022, "etf": 0.022, "fund": 0.022}
_PULL_TO_ANCHOR = 0.003  # keeps decades of a random walk at prices where a tick stays small
_PAYOUT_YIELD = 0.02


class Market:
    """The made-up market holds the true history of every instrument.

    `sessions` gives the trading days of "CN", "HK" and "US", and may run into the future. The list of
    Shanghai and Shenzhen stocks has the named ones, and `stocks` made-up ones besides.
    """

    def __init__(
        self, sessions: Mapping[str, Sequence[date]], *, seed: int = 0, stocks: int = USUAL_SIZE
    ) -> None:
        if not 0 <= stocks <= MAX_SIZE:
            raise ValueError(f"A made-up market has from 0 to {MAX_SIZE:,} stocks, not {stocks:,}.")
        self.sessions = {market: sorted(days) for market, days in sessions.items()}
        self.seed = seed
        self._size = stocks
        self._listings: dict[str, Listing | None] = {}
        self._added: dict[str, Listing] = {}
        self._joined: set[str] = set()
        self._stocks: dict[str, Stock] | None = None

    def listing(self, symbol: str) -> Listing | None:
        """Return the whole history whatever the clock, or None for an unknown symbol."""
        if symbol not in self._listings:
            # Threads that race here must end up with the same object.
            self._listings.setdefault(symbol, self._make_up(symbol))
        return self._listings[symbol]

    def add(self, listing: Listing, *, in_stock_list: bool = False) -> None:
        """Serve this listing in place of the made-up one. A stock that is in the list stays in it.

        With `in_stock_list`, a new stock joins the list and the whole-market days, but no index.
        """
        self._listings[listing.symbol] = self._added[listing.symbol] = listing
        if in_stock_list:
            self._joined.add(listing.symbol)
        self._stocks = None

    @property
    def stocks(self) -> Mapping[str, Stock]:
        """Return every stock of the market whatever the clock, Shanghai's first and in order of code."""
        if (stocks := self._stocks) is None:
            found = self._named | self._made_up
            for symbol, listing in self._added.items():
                if symbol in found or symbol in self._joined:
                    name = found[symbol].name if symbol in self._named else listing.name
                    found[symbol] = Stock(symbol, name, listing.listed or FIRST_DAY, listing.delisted)
            stocks = self._stocks = dict(sorted(found.items(), key=lambda item: (item[0][7:], item[0])))
        return stocks

    def members(self, index: Index, day: date) -> list[str]:
        """Return an index's members, as listed on the last Monday up to `day`."""
        stocks = self.stocks
        candidates = (stocks[symbol] for symbol in (*self._named, *self._made_up))
        return members(index, day, candidates, self._named, self.seed)

    @cached_property
    def _named(self) -> dict[str, Stock]:
        first = next((day for day in self.sessions.get("CN", []) if day >= FIRST_DAY), FIRST_DAY)
        return {symbol: Stock(symbol, name, first, DELISTED.get(symbol)) for symbol, name, _ in STOCKS}

    @cached_property
    def _made_up(self) -> dict[str, Stock]:
        return {one.symbol: one for one in made_up_stocks(self._size, self.sessions.get("CN", []), self.seed)}

    def _make_up(self, symbol: str) -> Listing | None:
        sessions = self.sessions.get(exchange_of(symbol).market, [])
        if symbol in self._made_up:
            from .histories import make_up_history

            return make_up_history(self._made_up[symbol], sessions, self.seed)
        etf = self.listing(traded) if (traded := _etf_behind(symbol)) else None
        if etf:
            return _navs_of(etf, symbol)
        if not (shared := _random_listing(symbol, tuple(sessions), self.seed)):
            return None
        own = replace(
            shared, bars=[*shared.bars], events=[*shared.events], suspended=[*shared.suspended], st=[]
        )
        return tracking(own, self.listing)


def _kind_of(symbol: str) -> Kind | None:
    """Return None for a symbol that is ill-formed, or set aside as unknown."""
    if _UNKNOWN.fullmatch(symbol):
        return None
    return next((kind for kind, pattern in _KINDS if re.fullmatch(pattern, symbol)), None)


def neighbour_of(symbol: str) -> str:
    """Return another symbol on the same exchange, such as a confused vendor might answer with."""
    code, _, suffix = symbol.rpartition(".")
    if code[-1].isdigit():
        return f"{code[:-1]}{'2' if code[-1] == '1' else '1'}.{suffix}"
    return f"{code.replace('.', '')}X.{suffix}"


def _etf_behind(symbol: str) -> str | None:
    """Return a fund's traded symbol, if the fund is an ETF."""
    match = re.fullmatch(r"(5\d{5}|159\d{3})\.OF", symbol)
    return match and f"{match[1]}.{'SH' if symbol.startswith('5') else 'SZ'}"


def _navs_of(etf: Listing, symbol: str) -> Listing:
    """An ETF's NAV has the events of its price."""
    closes = ((bar.date, round(bar.close / (1 + premium(etf.symbol, bar.date)), 4)) for bar in etf.bars)
    navs = [Bar(day, None, None, None, nav, None, None) for day, nav in closes]
    return Listing(symbol, "fund", etf.name, navs, etf.events, delisted=etf.delisted)


@lru_cache(maxsize=40)  # a test suite starts a sandbox for each test, mostly for the same few symbols
def _random_listing(symbol: str, sessions: tuple[date, ...], seed: int) -> Listing | None:
    kind = _kind_of(symbol)
    if kind is None:
        return None
    listing = Listing(symbol, kind, made_up_name(symbol), [], delisted=DELISTED.get(symbol))
    first, last = LISTED_LATE.get(symbol, FIRST_DAY), listing.delisted or date.max
    days = [day for day in sessions if first <= day <= last]
    if not days:
        return None
    listing.listed = days[0]
    payouts, splits = _payout_days(kind, days), _splits(kind, days)
    if kind == "stock" and exchange_of(symbol) is CHINA:
        listing.suspended = [day for day in days if SUSPENSION[0] <= day <= SUSPENSION[1]]
        days = [day for day in days if not SUSPENSION[0] <= day <= SUSPENSION[1]]
    if listing.suffix == "OF":
        days = sorted({*days, *_period_ends(days[0], days[-1])})
    if kind == "money_fund":
        listing.bars = [Bar(day, None, None, None, 1.0, None, None) for day in days]
    else:
        _walk(listing, days, payouts, splits, Random(f"{seed}:{symbol}"))
    return listing


def _first_on_or_after(target: date, days: list[date]) -> list[date]:
    """Return that day, or nothing if the history does not span it: an ex-date needs a close before it."""
    index = bisect_left(days, target)
    return days[index : index + 1] if index else []


def _payout_days(kind: Kind, days: list[date]) -> set[date]:
    if kind == "index":
        return set()
    month, day = (9, 10) if kind == "fund" else (6, 15)
    years = range(days[0].year, days[-1].year + 1)
    return {found for year in years for found in _first_on_or_after(date(year, month, day), days)}


def _splits(kind: Kind, days: list[date]) -> dict[date, float]:
    if kind == "stock":
        return dict.fromkeys(_first_on_or_after(STOCK_SPLIT, days), 2.0)
    if kind == "fund":
        return dict.fromkeys(_first_on_or_after(FUND_SPLIT, days), 1.5)
    return {}


def _period_ends(first: date, last: date) -> list[date]:
    years = range(first.year, last.year + 1)
    ends = (end for year in years for end in (date(year, 6, 30), date(year, 12, 31)))
    return [end for end in ends if first <= end <= last]


def _typical_price(listing: Listing) -> float:
    if listing.kind == "etf":
        return 200.0 if listing.suffix == "US" else 3.0
    return {"stock": 80.0, "index": 3500.0, "fund": 1.6}[listing.kind]


def _walk(
    listing: Listing, days: list[date], payouts: set[date], splits: dict[date, float], rng: Random
) -> None:
    """Fill in the bars and events. Prices are counted in whole ticks until they are stored."""
    draw, kind = rng.random, listing.kind
    per_unit = 10**listing.decimals
    swing = _DAILY_SWING[kind]
    anchor = _typical_price(listing) * (0.6 + draw()) * per_unit
    typical_lots = (1e8 if kind == "index" else 4e4) * (0.5 + draw())
    close, bars = round(anchor), list[Bar]()
    listing.bars = bars
    for day, following in zip(days, [*days[1:], None], strict=True):
        reference: float = close
        if day in payouts or day in splits:
            cash = max(1, round(close * _PAYOUT_YIELD)) if day in payouts else 0
            split = splits.get(day, 1.0)
            listing.events.append(Event(day, cash / per_unit, split))
            reference = (close - cash) / split
            anchor /= split
        move = swing * (draw() - draw()) + _PULL_TO_ANCHOR * (anchor / reference - 1)
        close = round(reference * (1 + move))
        if kind == "fund":
            close = close if bars else per_unit  # it starts at par
            bars.append(Bar(day, None, None, None, close / per_unit, None, None))
            continue
        if following in splits:
            # An even close halves onto a tick, so the reference price and the ratio give the same factor.
            close += close % 2
        opening = round(reference * (1 + swing * 0.3 * (draw() - 0.5)))
        top, bottom = (opening, close) if opening > close else (close, opening)
        high = top + int(top * swing * 0.3 * draw())
        low = bottom - int(bottom * swing * 0.3 * draw())
        volume = 100 * int(typical_lots * (0.5 + draw()))
        amount = volume * (high + low + close) // (3 * per_unit)
        if kind == "index":
            # What trades is the constituents, at about 1/200 of the level; CSIndex rounds to a million.
            amount = round(amount // 200, -6)
        bars.append(
            Bar(day, opening / per_unit, high / per_unit, low / per_unit, close / per_unit, volume, amount)
        )
