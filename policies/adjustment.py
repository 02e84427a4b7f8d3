"""Adjustment by ratio, at read time, inside the span that the factors vouch for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate, product
from math import prod
from operator import mul

from ..contracts.reading import Candidate, SourcedFactors
from ..contracts.series import Bar, Event, Factors
from .calendar import DAY
from .fund_events import on_exchange
from .price_limits import Limits

# Reference prices are rounded to a tick, so their ratio is only this near the factor's.
_RATIO_SLACK = 0.002
_TICK = 0.01
_NEARBY = timedelta(days=20)  # a session or two, across any holiday
_DIGITS = 10
_RATIO_DIGITS = 13  # a ratio is computed, so its last bits depend on the order of the arithmetic


@dataclass(frozen=True)
class Vouched:
    """Factors cut down to days on which they can be relied."""

    source: str
    start: date
    end: date
    events: Sequence[Event]  # all that are known, even of unknown size or outside the span
    jumps: Sequence[date] = ()  # moves past the price limit that no event explains

    @property
    def extent(self) -> str:
        return f"Splits and distributions are known only from {self.start} to {self.end}."

    def covers(self, day: date) -> bool:
        return self.start <= day <= self.end

    def multipliers(self, days: Iterable[date]) -> list[float]:
        events = [event for event in self.events if self.start < event.date <= self.end]
        dates = [event.date for event in events]
        running = list(accumulate((event.ratio or 1.0 for event in events), mul, initial=1.0))
        return [running[bisect_right(dates, day)] for day in days]


def best_factors(
    offered: Sequence[SourcedFactors], bars: Sequence[Bar], candidates: Sequence[Candidate], limits: Limits
) -> Vouched | None:
    """The factors that cover most of `bars`; among equals, the best-ranked."""
    if not bars:
        return None
    by_reference = [[Event(*item) for item in one.series.reference_ratios.items()] for one in candidates]
    vouched: list[Vouched] = []
    for one in offered:
        # Reaching further must not let a source hide an event that a better-ranked one knows.
        witnesses = [*by_reference, *(better.events for better in vouched)]
        factors = on_exchange(one.factors, bars) if one.from_nav else one.factors
        vouched.append(_within_limits(_vouch(one.source, factors, bars, witnesses), bars, limits))
    reach = [sum(one.covers(bar.date) for bar in bars) for one in vouched]
    return vouched[reach.index(max(reach))] if any(reach) else None


def _within_limits(factors: Vouched, bars: Sequence[Bar], limits: Limits) -> Vouched:
    covered = [bar for bar in bars if factors.covers(bar.date)]
    jumps = limits.breaches(covered, factors.multipliers(bar.date for bar in covered))
    return replace(factors, end=jumps[0] - DAY, jumps=jumps) if jumps else factors


def _vouch(
    source: str, factors: Factors, bars: Sequence[Bar], witnesses: Iterable[Sequence[Event]]
) -> Vouched:
    doubted: set[date] = set()
    for shown in witnesses:
        doubted.update(_contradicted(factors, shown, bars), _misdated(factors, shown, bars))
    events = [replace(event, ratio=None) if event.date in doubted else event for event in factors.events]
    events += (Event(day, None) for day in doubted - {event.date for event in events})
    events = [replace(e, ratio=e.ratio and float(f"{e.ratio:.{_RATIO_DIGITS}g}")) for e in events]
    events.sort(key=lambda event: event.date)
    unknown = [event.date for event in events if event.ratio is None]
    start = max([factors.start, *(day for day in unknown if day <= bars[0].date)])
    end = min([factors.end, *(day - DAY for day in unknown if day > start)])
    return Vouched(source, start, end, events)


def _contradicted(factors: Factors, shown: Sequence[Event], bars: Sequence[Bar]) -> Iterator[date]:
    """Days on which `shown` has an event that the factors lack or size otherwise."""
    days = [bar.date for bar in bars]
    # An ex-date can fall in a suspension, so events are compared from one close to the next.
    for index in {bisect_left(days, event.date) for event in shown} - {0, len(days)}:
        before, bar = days[index - 1], bars[index]
        theirs, ours = (
            [event.ratio for event in events if before < event.date <= bar.date]
            for events in (shown, factors.events)
        )
        if None in theirs:
            agrees = bool(ours)
        else:
            difference = abs(prod(filter(None, ours)) / prod(filter(None, theirs)) - 1)
            agrees = difference <= _TICK / bar.close + (_RATIO_SLACK if ours else 0)
        if not agrees:
            yield bar.date


def _misdated(factors: Factors, shown: Sequence[Event], bars: Sequence[Bar]) -> Iterator[date]:
    """Days on which the factors have an event that `shown` may put on a day nearby, even outside `bars`."""
    days = [bar.date for bar in bars]
    ours = {event.date: event.ratio for event in factors.events}
    their_days = {event.date for event in shown}
    unmatched = [
        event.date
        for event in shown
        if event.ratio and abs((ours.get(event.date) or 0) / event.ratio - 1) > _RATIO_SLACK
    ]
    for day, other in product(sorted(ours.keys() - their_days), unmatched):
        index = bisect_left(days, day)
        if abs(day - other) <= _NEARBY and 0 < index < len(days) and index != bisect_left(days, other):
            yield day


def adjusted(bars: Sequence[Bar], factors: Vouched, anchor: date) -> list[Bar]:
    """Prices scaled so that the anchor day's are as traded. Volume and amount stay as traded."""
    at_anchor, *multipliers = factors.multipliers([anchor, *(bar.date for bar in bars)])
    return [_scaled(bar, multiplier / at_anchor) for bar, multiplier in zip(bars, multipliers, strict=True)]


def _scaled(bar: Bar, scale: float) -> Bar:
    def times(price: float) -> float:
        return float(f"{price * scale:.{_DIGITS}g}")

    if scale == 1:
        return bar
    return bar._replace(
        close=times(bar.close),
        open=bar.open and times(bar.open),
        high=bar.high and times(bar.high),
        low=bar.low and times(bar.low),
    )
