"""What a provider adds to be a source of names."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count
from typing import ClassVar, NamedTuple

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.instrument import InstrumentType, Market
from ..contracts.market import Stock
from ..contracts.search import Entry


class Lister(ABC):
    """Mix this into a `Provider` that lists the names of instruments, for search."""

    lists: ClassVar[tuple[InstrumentType, ...]]
    lists_market: ClassVar[Market] = "CN"

    @abstractmethod
    async def entries(self, call: Call) -> list[Entry]:
        """Return the whole list, or raise `VendorFailure`."""


class Suggester(ABC):
    """Mix this into a `Provider` with a search box. Each call sends the user's words to the vendor."""

    suggestion_pace: ClassVar[Pace]

    @abstractmethod
    async def suggestions(self, words: str, call: Call) -> list[Entry]:
        """Return the HK and US stocks and ETFs that the vendor suggests, or raise `VendorFailure`."""


class Page(NamedTuple):
    entries: list[Entry]
    is_last: bool
    stocks: Sequence[Stock] = ()  # only of a `StockLister`
    # The stocks that lack a date. One without its listing date is not among `stocks`.
    undated: Sequence[str] = ()

    def joined(self, later: "Page") -> "Page":
        stocks, undated = [*self.stocks, *later.stocks], [*self.undated, *later.undated]
        return Page([*self.entries, *later.entries], later.is_last, stocks, undated)


class SlowLister(Lister):
    """This lister takes minutes, on a connection that prices need too, so it is read in the background."""

    @abstractmethod
    async def page(self, number: int, call: Call) -> Page:
        """Return one page of the list, counting from 1."""

    @property
    @abstractmethod
    def idle_seconds(self) -> float:
        """Return how long the connection has served nothing but this list."""

    async def entries(self, call: Call) -> list[Entry]:
        entries: list[Entry] = []
        for number in count(1):
            page = await self.page(number, call)
            entries += page.entries
            if page.is_last:
                break
        return entries
