"""Holds all that vendors and the store gave for one request. An answer is derived from it."""

from dataclasses import dataclass
from datetime import date, datetime

from .answer import Attempt
from .series import Factors, Series


@dataclass(frozen=True)
class Source:
    """A provider as routing sees it. A lower priority number ranks first."""

    name: str
    upstream: str
    tier: int
    priority: int


@dataclass(frozen=True)
class Candidate:
    source: Source
    series: Series


@dataclass(frozen=True)
class SourcedFactors:
    source: str
    factors: Factors
    from_nav: bool = False  # an ETF's events as its NAV shows them, to be applied to its price
    upstream: str | None = None


@dataclass(frozen=True)
class Reading:
    start: date
    end: date
    read_at: datetime
    candidates: tuple[Candidate, ...] = ()
    factors: tuple[SourcedFactors, ...] = ()  # best-ranked first
    waited_for_factors: bool = True
    attempts: tuple[Attempt, ...] = ()
    supporting_attempts: tuple[Attempt, ...] = ()

    @property
    def factor_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.supporting_attempts if attempt.purpose == "factors"]


@dataclass(frozen=True)
class PastRead:
    """Whom a request asked, and how that ended. The values are stored apart, for each provider."""

    route: str
    start: date
    end: date
    read_at: datetime
    waited_for_factors: bool
    attempts: tuple[Attempt, ...]
    supporting_attempts: tuple[Attempt, ...]
    gave: tuple[tuple[str, str], ...] = ()  # each provider that gave values, and their kind
