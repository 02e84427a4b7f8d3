"""How a module gives the Tushare and BaoStock stand-ins a made-up table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..faults import Fault
from ..listing import Listing
from ..market import Market

# The stand-in spells each date in its vendor's way, and fills in the code that was asked for.
Record = Mapping[str, object]


@dataclass(frozen=True)
class TableQuery:
    params: Mapping[str, str]
    listing: Listing | None  # None without a code, or for an unknown one
    market: Market
    now: datetime
    faults: Sequence[Fault] = ()


@dataclass(frozen=True)
class TushareTable:
    columns: str  # the usual ones, with spaces between; one that a record lacks is null
    records: Callable[[TableQuery], Iterable[Record]]
    cap: int = 2000
    on_request: str = ""  # columns that come only when named


@dataclass(frozen=True)
class BaostockTable:
    arguments: str  # in their order on the wire, with spaces between
    columns: str  # one that a record lacks is blank
    records: Callable[[TableQuery], Iterable[Record]]
