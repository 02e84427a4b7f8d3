"""The true market: made-up stocks, an index and a fund, with events and true moves that look like faults."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from math import prod
from random import Random
from zoneinfo import ZoneInfo

from crossquote.contracts.series import Bar, Event
from crossquote.gateway.packaged_calendars import packaged_calendar

# Requests fall in these weeks, which hold two mainland holidays.
FIRST_ASKED, LAST_ASKED = date(2026, 9, 14), date(2026, 10, 20)
_ZONES = {"CN": "Asia/Shanghai", "HK": "Asia/Hong_Kong", "US": "America/New_York"}


@cache
def sessions(market):
    return packaged_calendar(market).possible_sessions(date(2026, 7, 1), date(2026, 11, 30))


@dataclass(frozen=True)
class Kind:
    symbol: str
    market: str
    type: str
    limit: float | None  # of a day's move
    oddities: tuple

    @property
    def sessions(self):
        return sessions(self.market)

    @property
    def basis(self):
        return "unit_nav" if self.type == "fund" else "market_price"

    @property
    def decimals(self):
        return 4 if self.type == "fund" else 2

    @property
    def has_references(self):
        return (self.market, self.type) == ("CN", "stock")

    @property
    def zone(self):
        return ZoneInfo(_ZONES[self.market])

    def bell(self, day):
        return datetime.combine(day, time(15 if self.market == "CN" else 16), self.zone)

    def is_final(self, day, now):
        return day < now.date() or self.bell(day) + timedelta(minutes=30) <= now

    def shifted(self, day, by):
        return self.sessions[bisect_left(self.sessions, day) + by]


_MAINLAND = Kind("600519.SH", "CN", "stock", 0.1, ("resumption", "listing", "wide day", "limit move"))
_INDEX = Kind("000300.SH", "CN", "index", 0.2, ("wide day", "limit move"))
_FUND = Kind("161725.OF", "CN", "fund", None, ("limit move",))
_HK = Kind("00700.HK", "HK", "stock", None, ("halving", "squeeze", "wide day", "resumption"))
_US = Kind("AAPL.US", "US", "stock", None, ("halving", "squeeze", "wide day"))
KINDS = (_INDEX, _MAINLAND, _MAINLAND, _MAINLAND, _FUND, _FUND, _HK, _US)
HISTORIES = 125 * len(KINDS)


@dataclass(frozen=True, eq=False)
class Truth:
    kind: Kind
    bars: dict  # after the listing, a session without one is a suspension
    references: dict  # the last close, with the day's events undone
    events: tuple
    listed: date

    def close(self, day):
        return self.bars[day].close if day in self.bars else None

    def growth(self, start, end):
        """What a close on `end` is multiplied by, to compare with one on `start`."""
        return prod(event.ratio for event in self.events if start < event.date <= end)


@cache
def history(number):
    random, kind = Random(f"market {number}"), KINDS[number % len(KINDS)]
    eventful = [day for day in kind.sessions if FIRST_ASKED - timedelta(days=5) <= day <= LAST_ASKED]
    oddity = random.choice(kind.oddities) if random.random() < 0.5 else None
    odd_day = random.choice(eventful)
    moves = _odd_moves(random, kind, oddity, odd_day)
    listed = odd_day if oddity == "listing" else date(2001, 8, 27)
    suspended = _suspensions(random, kind, eventful) if oddity != "listing" else set()
    if oddity == "resumption":
        suspended.update(kind.shifted(odd_day, -back) for back in range(1, random.choice((7, 12, 35))))
    suspended -= moves.keys()
    ex_dates = _ex_dates(random, kind, [day for day in eventful if day not in moves and day > listed])

    price = random.uniform(1, 4) if kind.type == "fund" else random.uniform(300, 900)
    bars, references, events, units, paid = {}, {}, [], 1, random.choice((0, 0.5))
    for day in (day for day in kind.sessions if day >= listed):
        split = cash = None
        if day in ex_dates:
            split = random.choice((None, None, 1.5, 2.0))
            if kind.type == "fund" and day != max(ex_dates):
                split = None
            share = random.choice((0.003, 0.008, 0.02, 0.03, 0.04)) * random.uniform(0.8, 1.1)
            cash = None if split else round(price * share, kind.decimals)
            events.append(Event(day, split or price / (price - cash), cash, split))
            price /= events[-1].ratio
        if day in suspended:
            continue
        reference = references[day] = round(price, kind.decimals)
        price = round(price * moves.get(day, random.uniform(0.97, 1.03)), kind.decimals)
        if kind.type != "fund":
            bars[day] = _bar(random, kind, day, reference, price, oddity if day in moves else None)
            continue
        if cash:  # a fund reinvests at the NAV of the ex-date
            events[-1] = Event(day, (price + cash) / price, cash)
        units, paid = units * (split or 1), paid + (cash or 0)
        bars[day] = Bar(day, price, cumulative_nav=round(price * units + paid, 4))
    return Truth(kind, bars, references, tuple(events), listed)


def _odd_moves(random, kind, oddity, day):
    match oddity:
        case "halving":
            return {day: random.uniform(0.47, 0.53)}
        case "squeeze":
            return {day: 1.7, kind.shifted(day, 1): 0.6}
        case "resumption":
            return {day: random.choice((0.15, 0.5, 1.4, 4.06))}
        case "listing":
            return {kind.shifted(day, after): random.choice((0.7, 1, 1.5)) for after in range(5)}
        case "limit move":
            return {day: random.choice((0.9, 1.1))}
    return {day: 1.0} if oddity else {}


def _suspensions(random, kind, eventful):
    count = random.choice((0, 1, 1, 2)) if kind.type == "stock" else 0
    spells = [(random.choice(eventful), random.choice((1, 1, 2, 5))) for _ in range(count)]
    return {kind.shifted(first, after) for first, length in spells for after in range(length)}


def _ex_dates(random, kind, days):
    days = {"index": [], "fund": days[random.randrange(6) :: 6]}.get(kind.type, days)
    return random.sample(days, min(len(days), random.randint(0, 3)))


def _bar(random, kind, day, reference, close, oddity):
    gaps = oddity and random.random() < 0.7  # or else the move is made during the day
    opening = (close if gaps else reference) * random.uniform(0.99, 1.01)
    reach = (0.095 if kind.limit else 0.45) if oddity == "wide day" else 0.015
    high = max(opening, close) * (1 + reach * random.uniform(0.5, 1))
    low = min(opening, close) * (1 - reach * random.uniform(0.5, 1))
    prices = [opening, high, low]
    if kind.limit and oddity not in ("resumption", "listing"):
        top, bottom = max(close, reference * 1.1), min(close, reference * 0.9)
        prices = [min(max(price, bottom), top) for price in prices]
    volume = random.randint(80_000, 120_000) * (random.choice((1, 10)) if oddity else 1)
    return Bar(day, close, *(round(price, 2) for price in prices), volume, round(volume * close, 2))
