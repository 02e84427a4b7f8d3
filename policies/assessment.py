"""A reading, judged for one request: the series chosen and the factors that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from ..contracts.reading import Candidate, Reading, SourcedFactors
from .adjustment import Vouched, best_factors
from .as_of import known_reading
from .calendar import Calendar
from .planning import Plan
from .price_limits import Limits
from .ranking import Choice, choose


@dataclass(frozen=True)
class Assessment:
    plan: Plan
    reading: Reading
    calendar: Calendar
    choice: Choice | None
    factors: Vouched | None

    @property
    def factors_cover_all(self) -> bool:
        if self.choice is None or not self.choice.primary.bars:
            return True
        return self.factors is not None and covers_all(self.factors, self.choice)


def assess(
    plan: Plan, reading: Reading, calendar: Calendar, now: datetime, choice: Choice | None = None
) -> Assessment:
    """`choice` spares choosing again, where that was done with the same arguments."""
    reading = known_reading(plan, reading, calendar)
    choice = choice or choose(plan, reading.candidates, calendar, now)
    factors = None
    if not plan.has_events:
        factors = Vouched("", date.min, date.max, ())
    elif choice:
        factors = factors_for(choice, reading.factors, reading.candidates)
    return Assessment(plan, reading, calendar, choice, factors)


def factors_for(
    choice: Choice, offered: Sequence[SourcedFactors], candidates: Sequence[Candidate]
) -> Vouched | None:
    bars = [bar for bar in (choice.primary.base, *choice.primary.bars) if bar]
    evidence = choice.evidence
    limits = Limits(evidence.instrument, evidence.listed, evidence.days, choice.primary.covered.unexplained)
    return best_factors(offered, bars, candidates, limits)


def covers_all(factors: Vouched, choice: Choice) -> bool:
    primary = choice.primary
    return all(factors.covers(bar.date) for bar in (primary.base or primary.bars[0], primary.bars[-1]))
