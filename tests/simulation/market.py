"""The true market: made-up prices with splits, dividends and suspensions, on Shanghai's calendar."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from math import prod
from random import Random

from crossquote.contracts.series import Event
from crossquote.gateway.packaged_calendars import packaged_calendar

SHANGHAI = timezone(timedelta(hours=8))
SESSIONS = packaged_calendar("CN").possible_sessions(date(2026, 7, 1), date(2026, 11, 30))
# Requests fall in these weeks, which hold two holidays.
FIRST_ASKED, LAST_ASKED = date(2026, 9, 14), date(2026, 10, 20)
HISTORIES = 500


def bell(day):
    return datetime.combine(day, time(15), SHANGHAI)


@dataclass(frozen=True, eq=False)
class Truth:
    symbol: str
    closes: dict  # a session without one is a suspension
    events: tuple

    def growth(self, start, end):
        """What a close on `end` is multiplied by, to compare with one on `start`."""
        if end < start:
            return 1 / self.growth(end, start)
        return prod(event.ratio for event in self.events if start < event.date <= end)


@cache
def history(number):
    """Every fifth is an index, which has neither events nor suspensions."""
    random, is_index = Random(f"market {number}"), number % 5 == 0
    eventful = [day for day in SESSIONS if FIRST_ASKED - timedelta(days=5) <= day <= LAST_ASKED]
    suspended, ex_dates = set(), []
    if not is_index:
        for _ in range(random.choice((0, 1, 1, 2))):
            first = SESSIONS.index(random.choice(eventful))
            suspended.update(SESSIONS[first : first + random.choice((1, 1, 2, 5))])
        ex_dates = random.sample(eventful, random.randint(0, 3))
    price, closes, events = random.uniform(150, 900), {}, []
    for day in SESSIONS:
        if day in ex_dates:
            split = random.choice((None, None, 1.5, 2.0))
            events.append(Event(day, split or round(random.uniform(1.015, 1.04), 6), split=split))
            price /= events[-1].ratio
        if day not in suspended:
            price = closes[day] = round(price * (1 + random.uniform(-0.03, 0.03)), 2)
    return Truth("000300.SH" if is_index else "600519.SH", closes, tuple(events))
