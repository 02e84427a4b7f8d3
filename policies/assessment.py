"""A reading, judged for one request: the series chosen and the factors that go with it."""

from dataclasses import dataclass
from datetime import date, datetime

from ..contracts.reading import Reading
from .adjustment import Vouched, best_factors
from .calendar import Calendar
from .planning import Plan
from .ranking import Choice, choose


@dataclass(frozen=True)
class Assessment:
    plan: Plan
    reading: Reading
    calendar: Calendar
    choice: Choice | None
    factors: Vouched | None

    @property
    def days_held(self) -> int:
        return len(self.choice.primary.bars) if self.choice else 0

    @property
    def factors_cover_all(self) -> bool:
        if self.choice is None or not self.choice.primary.bars:
            return True
        primary = self.choice.primary
        ends = (primary.base or primary.bars[0], primary.bars[-1])
        return self.factors is not None and all(self.factors.covers(bar.date) for bar in ends)


def assess(plan: Plan, reading: Reading, calendar: Calendar, now: datetime) -> Assessment:
    choice = choose(plan, reading.candidates, calendar, now)
    factors = None
    if not plan.has_events:
        factors = Vouched("", date.min, date.max, ())
    elif choice:
        bars = [bar for bar in (choice.primary.base, *choice.primary.bars) if bar]
        factors = best_factors(reading.factors, bars, reading.candidates)
    return Assessment(plan, reading, calendar, choice, factors)
