"""Which days an exchange trades, and when a day's value is final."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta

from ..contracts.instrument import Basis, Market, market_today, market_zone
from ..contracts.series import CalendarSpan

DAY = timedelta(days=1)
# Closing auctions and delayed feeds still move a bar after the bell.
FINAL_AFTER = timedelta(minutes=30)
BAR_DUE_AFTER = timedelta(hours=3)
NAV_DUE_SESSIONS = 2
# More weekdays than any holiday of recent decades.
LONGEST_CLOSURE = 10

_CLOSES: dict[Market, time] = {"CN": time(15), "HK": time(16), "US": time(16)}


def weekdays(start: date, end: date) -> Iterator[date]:
    days = map(date.fromordinal, range(start.toordinal(), end.toordinal() + 1))
    return (day for day in days if day.weekday() < 5)


@dataclass(frozen=True)
class Calendar:
    """Known from `first` to `last`. Outside that, any weekday may be a trading day."""

    market: Market
    first: date
    last: date
    holidays: frozenset[date]
    early_closes: Mapping[date, time] = field(default_factory=dict)

    def knows(self, day: date) -> bool:
        return self.first <= day <= self.last or day.weekday() >= 5

    def may_trade(self, day: date) -> bool:
        return day.weekday() < 5 and day not in self.holidays

    def possible_sessions(self, start: date, end: date) -> list[date]:
        return [day for day in weekdays(start, end) if day not in self.holidays]

    def session_before(self, day: date, count: int = 1) -> date:
        while count:
            day -= DAY
            count -= self.may_trade(day)
        return day

    def close(self, day: date) -> datetime:
        return datetime.combine(
            day, self.early_closes.get(day, _CLOSES[self.market]), market_zone(self.market)
        )

    def final_through(self, now: datetime) -> date:
        """Values dated after this day are still moving."""
        return self._closed_for(FINAL_AFTER, now)

    def due_through(self, basis: Basis, now: datetime) -> date:
        """Values dated after this day may rightly be missing."""
        day = self._closed_for(BAR_DUE_AFTER, now)
        if basis == "market_price":
            return day
        return self.session_before(day + DAY, NAV_DUE_SESSIONS + 1)

    def _closed_for(self, wait: timedelta, now: datetime) -> date:
        today = market_today(self.market, now)
        return today if now >= self.close(today) + wait else today - DAY

    def extended(self, span: CalendarSpan) -> "Calendar":
        """Adds a vendor's days after `last`. An endless holiday is a year that it has not filled in."""
        if span.start > self.last + DAY:
            return self
        sessions = set(span.sessions)
        holidays, closed = set(self.holidays), list[date]()
        last = self.last
        for day in weekdays(self.last + DAY, span.end):
            if day in sessions:
                holidays.update(closed)
                closed, last = [], day
            elif len(closed) == LONGEST_CLOSURE:
                break
            else:
                closed.append(day)
        else:
            if last > self.last:  # closed days alone may be unfilled ones too
                holidays.update(closed)
                last = span.end
        return replace(self, last=last, holidays=frozenset(holidays))
