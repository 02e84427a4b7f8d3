"""Defines the kinds of read that cover a whole market, and checks their values."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple, cast

from ...bridges.call import Call
from ...contracts.errors import one_line
from ...contracts.market import IndustryList, MarketDay, MemberList, Stock
from ...contracts.outcomes import invalid
from ...providers.listing import Page
from ...providers.market import DayReader, IndustryLister, MemberLister, StockLister
from ..storage.cache import CachePolicy
from .read import Read, day_of_read
from .registry import ConfiguredProvider

MOST_PAGES = 50
PAGE_SECONDS = 180.0

_SYMBOL = re.compile(r"[0-9]{6}\.(SH|SZ|BJ)")
_MOST_UNDATED = 0.01  # of the stocks; more means that the vendor's columns have changed
_LONGEST_NAME = 80
_CHINEXT_LISTED = date(2010, 3, 1)  # its first stocks were in every list by then
_SETTLES_IN = timedelta(days=7)  # a list of members can be loaded days after its own date


class StockList(NamedTuple):
    stocks: dict[str, Stock]
    undated: list[str]  # as in `Page`


STOCK_LISTS = CachePolicy("1/stocks/", StockList)


class StockPageRead(Read[int, Page]):
    """The query is the number of the page."""

    purpose = "stocks"
    may_be_slow = True
    after_failure = "ask"
    own_seconds = PAGE_SECONDS

    async def fetch(self, provider: ConfiguredProvider, query: int, call: Call) -> Page:
        return await cast(StockLister, provider.adapter).stock_page(query, call)


def stock_list(provider: ConfiguredProvider, pages: Page) -> StockList:
    """Return the stocks of the joined pages, or raise `VendorFailure` if any could be missing."""
    symbols = [stock.symbol for stock in pages.stocks]
    if not pages.is_last:
        raise invalid(f"the list runs past {MOST_PAGES} pages")
    if len(pages.undated) > max(1, _MOST_UNDATED * len(symbols)):
        raise invalid(f"the list lacks the dates of {len(pages.undated)} stocks")
    has_both = {"SH", "SZ"} <= {symbol[-2:] for symbol in symbols}
    if not (has_both and cast(StockLister, provider.adapter).is_whole(pages)):
        raise invalid(f"the list is cut short, at {len(symbols)} stocks")
    _check_symbols(symbols)
    # This is also the sign of a list that changed between two of its pages.
    symbol, times = Counter(symbols).most_common(1)[0]
    if times > 1:
        raise invalid(f"the list has {symbol} twice")
    stocks = {stock.symbol: stock._replace(name=_tidy(stock.name)) for stock in pages.stocks}
    return StockList(stocks, list(map(one_line, pages.undated)))


class MembersQuery(NamedTuple):
    symbol: str  # of the index
    day: date


class MembersRead(Read[MembersQuery, MemberList]):
    purpose = "members"
    after_failure = "ask"

    async def fetch(self, provider: ConfiguredProvider, query: MembersQuery, call: Call) -> MemberList:
        return await cast(MemberLister, provider.adapter).members(query.symbol, query.day, call)

    def key(self, query: MembersQuery) -> str:
        return f"{self.purpose}/{query.symbol}/{query.day}"

    def symbol(self, query: MembersQuery) -> str:
        return query.symbol

    def check(self, query: MembersQuery, value: MemberList) -> MemberList:
        if value.day > query.day:
            raise invalid(f"answered with the list of {value.day}, which is later than {query.day}")
        if not value.names or value.day.year < 1990:
            raise invalid("the list has no members, or no real date")
        _check_symbols(list(value.names))
        return value._replace(names={symbol: _tidy(name) for symbol, name in value.names.items()})

    def is_settled(self, query: MembersQuery, value: MemberList, read_at: float) -> bool:
        read_on = day_of_read("CN", read_at)
        return value.is_whole and query.day < read_on - _SETTLES_IN


class IndustryRead(Read[date, IndustryList]):
    purpose = "industries"
    may_be_slow = True
    after_failure = "ask"
    own_seconds = PAGE_SECONDS

    async def fetch(self, provider: ConfiguredProvider, query: date, call: Call) -> IndustryList:
        return await cast(IndustryLister, provider.adapter).industries(query, call)

    def check(self, query: date, value: IndustryList) -> IndustryList:
        if value.day > query:
            raise invalid(f"answered with the list of {value.day}, which is later than {query}")
        _check_symbols(list(value.industries))
        check_every_board(value.industries, value.day)
        industries, names = (
            {symbol: one_line(text, _LONGEST_NAME) for symbol, text in texts.items()}
            for texts in (value.industries, value.names)
        )
        return IndustryList(value.day, one_line(value.classification, _LONGEST_NAME), industries, names)


def check_every_board(symbols: Collection[str], day: date) -> None:
    """Raise `VendorFailure` for a list that is cut short. In order of code, ChiNext's stocks come last."""
    heads = ("6", "0", "3") if day > _CHINEXT_LISTED else ("6", "0")
    if not {symbol[0] for symbol in symbols}.issuperset(heads):
        raise invalid(f"the reply is cut short, at {len(symbols)} stocks")


class DayRead(Read[date, MarketDay]):
    purpose = "market day"
    may_be_slow = True
    after_failure = "ask"
    own_seconds = PAGE_SECONDS  # up to a minute is usual

    async def fetch(self, provider: ConfiguredProvider, query: date, call: Call) -> MarketDay:
        return await cast(DayReader, provider.adapter).market_day(query, call)


class DayEventsRead(Read[date, frozenset[str]]):
    purpose = "market events"
    may_be_slow = True
    after_failure = "ask"

    async def fetch(self, provider: ConfiguredProvider, query: date, call: Call) -> frozenset[str]:
        return await cast(DayReader, provider.adapter).going_ex(query, call)


def _check_symbols(symbols: list[str]) -> None:
    if odd := [symbol for symbol in symbols if not _SYMBOL.fullmatch(symbol)]:
        raise invalid(f"the list has {odd[0][:20]!r}, which is no mainland stock's symbol")


def _tidy(name: str | None) -> str | None:
    return name and one_line(name, _LONGEST_NAME)
