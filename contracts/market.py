"""Defines what a provider knows of a whole market: its stocks, an index's members, and a day of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple

from .arrays import Floats, Mask
from .bars import Bars

UniverseName = Literal["csi300", "csi500", "sse50", "cn"]

# What a vendor reports of a stock's day beside its bar. `st` is 1 or 0, and `turnover` is in percent.
FACTS = ("previous_close", "st", "turnover", "pe_ttm", "pb")


class Stock(NamedTuple):
    """An entry in a vendor's list of every stock, past and present."""

    symbol: str
    name: str | None  # today's
    listed: date
    delisted: date | None


class MemberList(NamedTuple):
    """An index's members, as a vendor listed them on one day."""

    day: date
    names: Mapping[str, str | None]  # by symbol; a name may be today's
    is_whole: bool = True  # otherwise the vendor has left out a few members


class Membership(NamedTuple):
    """One unbroken stay in a universe, with both ends included. `end` is None while the stay lasts."""

    symbol: str
    start: date
    end: date | None


@dataclass(frozen=True, eq=False)
class MarketDay:
    """One day of every stock. The arrays have a place for each of `symbols`."""

    day: date
    symbols: tuple[str, ...]
    bars: Bars  # as traded
    suspended: Mask
    facts: Floats  # a row for each of `FACTS`, with NaN where the vendor gives none
    decimals: int
    with_events: frozenset[str] | None  # the symbols that go ex that day, or None if that is not known


class StockDay(NamedTuple):
    """The day of one stock that traded. Volume is in shares, and amount in yuan."""

    symbol: str
    open: float | None
    high: float | None
    low: float | None
    close: float
    previous_close: float  # the exchange's reference price, which allows for an ex-date
    volume: float | None
    amount: float | None
    st: bool | None = None
    name: str | None = None  # on that day


class TradedDay(NamedTuple):
    """The A shares that traded on one day according to one vendor, and the number of the others."""

    stocks: list[StockDay]
    suspended: int = 0
    without_trades: int = 0  # codes that show no trade and no reason: suspended, delisted or not yet listed
    unknown: int = 0  # stocks that may have traded, but could not be read
    disputed: int = 0  # those of the unknown on whose prices two vendors disagree
    so_far_at: datetime | None = None  # the time of the quotes, if the day was not final then


class IndustryList(NamedTuple):
    """Each stock's industry, as a vendor listed it on one day. A stock without one is left out."""

    day: date
    classification: str
    industries: Mapping[str, str]  # by symbol
    names: Mapping[str, str]  # by symbol; a name may be today's


@dataclass(frozen=True)
class Universe:
    """Every stock that belonged to a universe at some time in a range."""

    name: UniverseName
    index: str  # the symbol of the index that measures it
    members: tuple[Membership, ...]  # in order, and none starts before the range
    stocks: Mapping[str, Stock]  # the whole market's, by symbol
    notes: tuple[str, ...] = field(default=(), compare=False)  # what the user should hear of this read
