"""Applies an ETF's payouts and splits, as its NAV history lists them, to its market price."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from math import log

from ..contracts.series import Bar, Event, Factors

# A smaller split cannot be told from an ordinary day's move, so its ex-date cannot be found.
_VISIBLE_SPLIT = log(1.05)


def on_exchange(factors: Factors, bars: Sequence[Bar]) -> Factors:
    days = [bar.date for bar in bars]
    events = (_priced(event, bars, bisect_left(days, event.date)) for event in factors.events)
    return replace(factors, events=tuple(events))


def _priced(event: Event, bars: Sequence[Bar], index: int) -> Event:
    """Measure an event against the market price. `index` is that of the first bar on or after it."""
    if event.ratio is None or index == len(bars) or event.date < bars[0].date:
        return event
    if event.split:
        return _split(event, event.split, bars, index)
    if index == 0:
        return event  # no return crosses it
    before, cash = bars[index - 1].close, event.cash or 0.0
    return replace(event, ratio=before / (before - cash) if 0 < cash < before else None)


def _split(event: Event, split: float, bars: Sequence[Bar], index: int) -> Event:
    """Find a split's ex-date. That is the record day, on which the NAV shows it, or the next session."""
    nearby = [at for at in (index, index + 1) if 0 < at < len(bars)]
    if abs(log(split)) >= _VISIBLE_SPLIT and not event.cash:
        left = {at: abs(log(bars[at].close * split / bars[at - 1].close)) for at in nearby}
        fitting = [at for at in nearby if left[at] < abs(log(split)) / 2]
        if len(fitting) == 1:
            return replace(event, date=bars[fitting[0]].date)
        if index == 0:
            return event
    return replace(event, date=bars[min(nearby, default=0)].date, ratio=None)
