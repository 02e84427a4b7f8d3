"""What a provider adds to know a whole market: its stocks, their industries and days, an index's members."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import date
from typing import Any, ClassVar

from ..bridges.call import Call
from ..contracts.datasets import Table
from ..contracts.market import IndustryList, MarketDay, MemberList, Stock
from .datasets import STANDARD
from .listing import Page

_FIRST_LISTING, _LAST_LISTING = date(1984, 1, 1), date(2200, 1, 1)  # a date outside these is a placeholder


class StockLister(ABC):
    """Mix this into a `Provider` that lists every stock with its dates, the delisted ones included."""

    @abstractmethod
    async def stock_page(self, number: int, call: Call) -> Page:
        """Return one page of the list, counting from 1, with its `stocks`."""

    def is_whole(self, pages: Page) -> bool:
        """Tell whether the joined pages reach the list's true end, if the vendor's order shows that."""
        return True


class MemberLister(ABC):
    """Mix this into a `Provider` that has the past lists of indices' members."""

    @abstractmethod
    def has_members_of(self, index: str) -> bool:
        """Tell whether the vendor may have lists of the index with this symbol."""

    @abstractmethod
    async def members(self, index: str, day: date, call: Call) -> MemberList:
        """Return the last list on or before the day. If there is none, raise `VendorFailure` as `empty`."""


class IndustryLister(ABC):
    """Mix this into a `Provider` that has past lists of every stock's industry."""

    @abstractmethod
    async def industries(self, day: date, call: Call) -> IndustryList:
        """Return the last list on or before the day. If there is none, raise `VendorFailure` as `empty`."""


class DayReader(ABC):
    """Mix this into a `Provider` that gives one day of every stock in a single request."""

    day_seconds: ClassVar[float]  # what that request usually takes

    @abstractmethod
    async def market_day(self, day: date, call: Call) -> MarketDay:
        """Return the day without `with_events`. It has no symbols if the vendor has not published it."""

    @abstractmethod
    async def going_ex(self, day: date, call: Call) -> frozenset[str]:
        """Return the symbols whose ex-date is this day. Raise `VendorFailure` if that is not known yet."""


def dated_stocks(
    rows: Iterable[tuple[str, str | None, str | None, str | None, bool]],
) -> tuple[list[Stock], list[str]]:
    """Return a page's `stocks` and `undated`.

    A row has a symbol, a name, the two dates as ISO text, and whether the vendor calls the stock delisted.
    """
    stocks, undated = [], []
    for symbol, name, first, last, is_delisted in rows:
        listed = _day_from(_FIRST_LISTING, first)
        delisted = _day_from(listed or _FIRST_LISTING, last)
        if listed:
            stocks.append(Stock(symbol, name or None, listed, delisted))
        if not listed or (not delisted and (last or is_delisted)):
            undated.append(symbol)
    return stocks, undated


def _day_from(earliest: date, cell: str | None) -> date | None:
    try:
        day = date.fromisoformat(cell or "")
    except ValueError:
        return None
    return day if earliest <= day <= _LAST_LISTING else None


def stock_tables(api: str, note: str, **options: Any) -> tuple[Table, Table]:
    """Return a `StockLister`'s entries in the catalog. `note` says which exchanges it covers."""
    listed = Table(
        STANDARD["listed_stocks"],
        api,
        {},
        "date symbol name listed delisted",
        dated_by="date",
        public_on="date",
        hindsight="name delisted",
        note=f"{note} The columns name and delisted are as known today, so as_of leaves them out.",
    )
    delisted = Table(
        STANDARD["delisted_stocks"],
        api,
        {},
        "symbol name listed delisted new_symbol",
        dated_by="delisted",
        public_on="delisted",
        hindsight="name",
        note=f"{note} A stock with a new_symbol only changed its code.",
    )
    return listed._replace(from_lists=True, **options), delisted._replace(from_lists=True, **options)


def member_table(api: str, note: str, **options: Any) -> Table:
    """Return a `MemberLister`'s entry in the catalog. `note` says how often it has a list."""
    return Table(
        STANDARD["index_members"],
        api,
        {"code": "{code}"},
        "date list_date symbol name",
        dated_by="date",
        public_on="date",
        hindsight="name",
        from_lists=True,
        note=f"{note} A change since list_date does not show. Under as_of, name is left out.",
        **options,
    )
