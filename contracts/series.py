"""Defines the series and events that a provider hands to the engine."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from .bars import Bar, Bars
from .day_table import DayTable
from .instrument import Basis, InstrumentType

__all__ = ["Bar", "Bars", "CalendarSpan", "Event", "Factors", "Provenance", "Series"]

_NOT_STORED = GetPydanticSchema(lambda *_: core_schema.any_schema())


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
    cause: str | None = None  # why the size is not known
    reference: float | None = None  # the exchange's reference price, where the ratio comes from it
    # Its cash and split come from another reply than its ratio, and are missing when that one fails.
    is_annotated: bool = False

    @property
    def bare(self) -> "Event":
        """The event with only what every read of its source gives."""
        return replace(self, cash=None, split=None) if self.is_annotated else self


@dataclass(frozen=True)
class Factors:
    """A source states with this that `events` holds every event after `start`, up to and including `end`."""

    start: date
    end: date
    events: tuple[Event, ...] = ()
    by_reference: bool = False  # read from the exchange's reference prices, which settle an event's size
    by_fund: bool = False  # checked against the fund's own daily returns and cumulative NAVs
    # Each ratio counts the split alone. The engine measures the cash against the close before the ex-date.
    in_cash: bool = False
    rounding: float = 0.0  # how far any ratio may be from the true one, so a smaller event may be missing
    has_compensation: bool = False  # it counts the shares paid in the mainland's reform of 2005 to 2007
    # Days of large moves outside its span, which it is too coarse to size but can tell from a split.
    real_moves: tuple[date, ...] = ()

    def up_to(self, last: date) -> "Factors":
        events = tuple(event for event in self.events if event.date <= last)
        real_moves = tuple(day for day in self.real_moves if day <= last)
        if self.end <= last and (events, real_moves) == (self.events, self.real_moves):
            return self
        return replace(self, end=min(self.end, last), events=events, real_moves=real_moves)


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
    bars: Bars  # a provider may also give any sequence of `Bar`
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
    # The last traded close over the exchange's reference price, where they differ. None: it is not known.
    reference_ratios: dict[date, float | None] = field(default_factory=dict)
    # After this day, a bar without such a ratio had the last close as its reference price: no event.
    referenced_from: date | None = None
    first_reference: float | None = None  # the reference price of the first bar
    factors: Factors | None = None
    provenance: Provenance | None = None
    notes: tuple[str, ...] = ()
    # The `FACTS` of each day, suspended ones too, where the query wants them.
    facts: Annotated[DayTable | None, _NOT_STORED, Field(exclude=True)] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "bars", Bars.of(self.bars))

    @property
    def is_empty(self) -> bool:
        """Whether it has no bar, and gives no reason for that."""
        return not (self.bars or self.suspended or self.listed or self.delisted)


@dataclass(frozen=True)
class CalendarSpan:
    """Every trading day from `start` to `end`."""

    start: date
    end: date
    sessions: tuple[date, ...]
