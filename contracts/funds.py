"""Defines what a provider tells of a mainland fund. Fees, weights and yields are fractions."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

PositionKind = Literal["stock", "bond", "fund"]
# A quarterly report lists this many stocks, and as many funds. A half year's or year's report lists all.
LISTED_EACH_QUARTER = 10
_MOST_BESIDE_THE_ETF = 0.2  # a feeder fund must keep about 90% in its ETF


@dataclass(frozen=True)
class TrackedIndex:
    name: str
    symbol: str | None = None  # only where the vendor's code and name both point to it
    is_abroad: bool = False  # it holds foreign securities, and so may be in another currency


@dataclass(frozen=True)
class FundFacts:
    """A fund as it is today."""

    name: str
    full_name: str | None = None
    category: str | None = None  # in the vendor's words
    currency: str | None = None
    launched: date | None = None
    company: str | None = None
    custodian: str | None = None
    managers: tuple[str, ...] = ()
    net_assets: float | None = None  # in yuan
    net_assets_date: date | None = None
    management_fee: float | None = None
    custody_fee: float | None = None
    sales_service_fee: float | None = None
    benchmark: str | None = None
    index: TrackedIndex | None = None
    objective: str | None = None
    is_money_fund: bool = False
    is_listed: bool = False  # by its name; a few listed funds do not say so there
    invests_abroad: bool = False


@dataclass(frozen=True)
class FundTerms:
    """What a fund may invest in, and the most that it charges for dealing, before any seller's discount."""

    scope: str | None
    purchase_fee: float | None
    redemption_fee: float | None


class Report(NamedTuple):
    """One of a fund's periodic reports."""

    period_end: date
    published: date
    is_full: bool  # of a half year or a year


class Position(NamedTuple):
    kind: PositionKind
    code: str
    name: str
    weight: float | None  # of the fund's net assets
    symbol: str | None = None
    industry: str | None = None


@dataclass(frozen=True)
class Portfolio:
    day: date | None
    positions: tuple[Position, ...] = ()  # the largest first
    target_etf: Position | None = None  # of a fund that is a feeder today

    @property
    def feeds_into(self) -> Position | None:
        """The target ETF, unless the positions show that the fund had not yet become its feeder."""
        beside = sum(one.weight or 0 for one in self.positions if one.kind != "fund")
        return self.target_etf if beside <= _MOST_BESIDE_THE_ETF else None

    def largest(self) -> tuple[Position, ...]:
        """Return the positions that a quarterly report shows too."""
        ranks = dict.fromkeys(("stock", "bond", "fund"), 0)
        kept = []
        for one in self.positions:
            ranks[one.kind] += 1
            if one.kind == "bond" or ranks[one.kind] <= LISTED_EACH_QUARTER:
                kept.append(one)
        return tuple(kept)

    def published(self, reports: Iterable[Report]) -> date | None:
        """Return the day by which all these positions were public, if a report shows it.

        June and December have two reports, and only the later one has more than the largest positions.
        """
        needs_full = self.day and self.day.month in (6, 12) and self.largest() != self.positions
        own = (one for one in reports if one.period_end == self.day and (one.is_full or not needs_full))
        return min((one.published for one in own), default=None)


class DailyYield(NamedTuple):
    """A money fund's figures for one day."""

    day: date
    income_per_10000: float | None  # in yuan, on 10,000 yuan of units
    seven_day_yield: float | None  # annualized
