"""What a provider hands to the engine."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from .instrument import Basis, InstrumentType

_Day = date  # inside Bar, `date` is a field


class Bar(NamedTuple):
    """One day as traded: volume in shares, amount in whole currency units. A NAV is a `close`."""

    date: date
    close: float
    open: float | None = None
    high: float | None = None
    low: float | None = None
    volume: int | None = None
    amount: float | None = None
    cumulative_nav: float | None = None
    announced: _Day | None = None  # when a NAV was made public


@dataclass(frozen=True)
class Event:
    """A split or distribution, on its ex-date.

    Values from that day on are multiplied by `ratio` to compare with earlier ones. None means that something
    happened whose size is not known, so no return may cross it.
    """

    date: date
    ratio: float | None
    cash: float | None = None
    split: float | None = None


@dataclass(frozen=True)
class Factors:
    """Vouches that `events` holds every event after `start`, up to and including `end`."""

    start: date
    end: date
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class Provenance:
    """What was read through a third party's library, for those who must audit it."""

    library: str
    version: str
    fields: tuple[str, ...]
    sha256: str
    returned_start: date
    returned_end: date
    unknown: tuple[str, ...]
    omitted_rows: int = 0
    next_start: date | None = None


@dataclass(frozen=True)
class Series:
    """One vendor's daily values, oldest first. Identity and basis are as the vendor reports them."""

    symbol: str
    basis: Basis
    bars: tuple[Bar, ...]
    decimals: int  # to which the vendor rounds
    adjusted: bool = False
    name: str | None = None
    type: InstrumentType | None = None
    currency: str | None = None
    reinvests: bool = False  # a total-return index
    listed: date | None = None
    delisted: date | None = None
    suspended: tuple[date, ...] = ()
    # Within this span the vendor holds all that the fund ever published.
    published: tuple[date, date] | None = None
    # Ex-dates that show in the bars themselves, by the exchange's reference price: a check on any factors.
    reference_ratios: dict[date, float] = field(default_factory=dict)
    factors: Factors | None = None
    provenance: Provenance | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CalendarSpan:
    """Every trading day from `start` to `end`."""

    start: date
    end: date
    sessions: tuple[date, ...]
