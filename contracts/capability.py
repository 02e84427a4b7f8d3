"""Defines what a provider declares about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from .instrument import Basis, InstrumentType
from .request import Query


@dataclass(frozen=True)
class Offer:
    """A kind of series that a provider has."""

    basis: Basis
    exchanges: tuple[str, ...]
    types: tuple[InstrumentType, ...]
    since: date = date.min
    codes: tuple[str, ...] | None = None  # only these, where the provider has a fixed list
    prefixes: tuple[str, ...] = ("",)  # of the codes

    def covers(self, query: Query) -> bool:
        instrument = query.instrument
        return (
            query.basis == self.basis
            and instrument.exchange in self.exchanges
            and instrument.type in self.types
            and query.end >= self.since
            and instrument.code.startswith(self.prefixes)
            and (self.codes is None or instrument.code in self.codes)
        )


@dataclass(frozen=True)
class Pace:
    """How hard one host may be asked, by all processes together."""

    host: str
    min_interval: float = 0.2
    burst: int = 5
    concurrency: int = 4
    per_day: int | None = None
    # The provider keeps one connection and hands it between processes itself.
    sole_connection: bool = False
    counts_as: int = 1  # the requests that one turn may make, which count against `per_day`


class Effort(NamedTuple):
    """What it usually takes to read one series, or its events. A read of many symbols is planned with it."""

    page: timedelta = timedelta.max  # the days that one request covers
    seconds: float = 0.3  # for each request
    seconds_per_year: float = 0.0  # more, for each year of rows
    pages_share_turn: bool = False  # so the pace holds back only the first
    most_as_witness: int | None = None  # the reads that one run of many symbols may make to check others

    def requests(self, span: timedelta) -> int:
        return span // self.page + 1

    def turns(self, span: timedelta) -> int:
        return 1 if self.pages_share_turn else self.requests(span)


class Expectations(NamedTuple):
    """What `doctor --deep` must know of a vendor beyond its offers. Lists have spaces between their words."""

    paid: bool = False  # every call costs money
    rationed: str = ""  # "names" or datasets, of which a small account may read only a few a day
    # By type of instrument, the sizes that its bars have. Without this, a blank size is no finding.
    sizes: Mapping[str, str] = {}
    cash: str = ""  # exchanges whose payouts it gives with their cash, though it sizes them by ratio
    lacks: str = ""  # symbols that its offers cover, but whose history it is known not to have
    skips_days: bool = False  # it is known to lack a few trading days
    tests_by_amount: bool = False  # its provider refuses prices that amount over volume does not bear out
    adjusted_before: Mapping[str, date] = {}  # by symbol; the provider leaves the earlier days out


EVERY_SIZE = dict.fromkeys(("stock", "etf", "index"), "volume amount")
