"""Finds the values that their own series makes unbelievable, and that no other upstream bears out."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import pairwise
from math import exp, log
from operator import attrgetter
from typing import Any, NamedTuple

from ..contracts.reading import Candidate
from ..contracts.series import Bar
from .corroboration import CONFLICT_ABOVE, is_near
from .moves import TIMES_TYPICAL, Moves

LONGEST_SPIKE = 5  # sessions; a longer one shows as two steps, which are judged as events are
_WICK = {"index": log(1.15), "fund": log(1.15), "etf": log(1.25), "stock": log(1.25)}
_OUTSIDE_RANGE = 1.1  # a closing auction can end a little outside the day's reported range
_DATE = attrgetter("date")


class Outlier(NamedTuple):
    date: date
    column: str
    value: float


class Witnesses:
    """The series of all upstreams but one."""

    def __init__(self, candidates: Sequence[Candidate], upstream: str) -> None:
        self._series = [one.series.bars for one in candidates if one.source.upstream != upstream]

    def bars_on(self, day: date) -> Iterator[Bar]:
        return filter(None, (bar_on(bars, day) for bars in self._series))

    def bear_out_move(self, before: Bar, bar: Bar) -> bool:
        """Tell whether one witness has both closes. Two that have one each did not see the move."""
        return any(has_close(bars, before) and has_close(bars, bar) for bars in self._series)

    def bear_out(self, bar: Bar, column: str = "close", within: float = CONFLICT_ABOVE) -> bool:
        value = getattr(bar, column)
        theirs = (getattr(one, column) for one in self.bars_on(bar.date) if is_near(one.close, bar.close))
        return any(other and abs(other - value) <= value * within for other in theirs)


def bar_on(bars: Sequence[Bar], day: date) -> Bar | None:
    at = bisect_left(bars, day, key=_DATE)
    return bars[at] if at < len(bars) and bars[at].date == day else None


def has_close(bars: Sequence[Bar], bar: Bar) -> bool:
    """Tell whether these bars have about the same close on the day of `bar`."""
    return (theirs := bar_on(bars, bar.date)) is not None and is_near(theirs.close, bar.close)


def find_outliers(moves: Moves, witnesses: Witnesses) -> list[Outlier]:
    bars = moves.bars
    spikes = set(_spikes(moves))
    spikes.update(_navs_in_another_unit(moves, spikes))
    # The true close is often near a stale one, so only the same close bears that out.
    stale = {at for at in _stale_copies(bars) if not witnesses.bear_out(bars[at], within=0)}
    spikes |= stale
    found = [(at, "close") for at in spikes]
    for at in _wide_bars(bars):
        if at not in spikes:
            found += ((at, column) for column in _outlying_columns(moves, at))
    return [
        Outlier(bars[at].date, column, getattr(bars[at], column))
        for at, column in sorted(found)
        if at in stale or not witnesses.bear_out(bars[at], column)
    ]


def without_outliers(bars: Sequence[Bar], outliers: Sequence[Outlier]) -> Sequence[Bar]:
    """Make each of these values unknown. A close stays, since a bar needs one."""
    blanks: dict[date, dict[str, Any]] = {}
    for one in outliers:
        if one.column != "close":
            blanks.setdefault(one.date, {})[one.column] = None
    if not blanks:
        return bars
    return [bar._replace(**blanks[bar.date]) if bar.date in blanks else bar for bar in bars]


def _spikes(moves: Moves) -> Iterator[int]:
    """Find the closes that leap away from their neighbours and back."""
    leaps = [at for at in moves.large if _is_leap(moves, at)]
    position = 0
    while position < len(leaps) - 1:
        away, back = leaps[position : position + 2]
        there, again = moves.size(away), moves.size(back)
        comes_back = there * again < 0 and abs(there + again) < abs(there) / 3
        is_spike = comes_back and back - away <= LONGEST_SPIKE
        yield from range(away, back) if is_spike else ()
        position += 2 if is_spike else 1


def _navs_in_another_unit(moves: Moves, spikes: Collection[int]) -> range:
    """Find the NAVs after a tenfold step that cumulative NAV makes too, which it does not in a split."""
    for at in moves.large if moves.is_nav else ():
        before, bar = moves.bars[at - 1 : at + 1]
        if at in spikes or at - 1 in spikes or not (before.cumulative_nav and bar.cumulative_nav):
            continue
        follows = (bar.cumulative_nav - before.cumulative_nav) / (bar.close - before.close) > 0.5
        if follows and moves.looks_like_unit(at):
            return range(at, len(moves.bars))
    return range(0)


def _stale_copies(bars: Sequence[Bar]) -> Iterator[int]:
    """Find the bars that repeat the one before them, volume and all, where volumes otherwise differ."""
    original = 0
    for at, (before, bar) in enumerate(pairwise(bars), start=1):
        if bar.volume != before.volume or bar[1:] != before[1:]:
            original = at
        elif (
            bar.high != bar.low
            and len({one.volume for one in bars[max(0, original - 2) : original + 1]}) == 3
        ):
            yield at


def _is_leap(moves: Moves, at: int) -> bool:
    return moves.breaches_limit(at) if moves.band(at) else abs(moves.size(at)) >= moves.least_leap(at)


def _wide_bars(bars: Sequence[Bar]) -> list[int]:
    """Find the bars whose prices lie far apart or in the wrong order. No other can hold an outlier."""
    return [
        at
        for at, (_, close, open_, high, low, *_) in enumerate(bars)
        if (high and not 0.92 < high / close < 1.08)
        or (low and not 0.92 < low / close < 1.08)
        or (open_ and not 0.92 < open_ / close < 1.08)
        or (low and high and low > high)
    ]


def _outlying_columns(moves: Moves, at: int) -> Iterator[str]:
    bar = moves.bars[at]
    if bar.low and bar.high and bar.low > bar.high:
        yield from ("high", "low")
        return
    low, high = bar.low or min(bar.close, bar.open or bar.close), bar.high or max(bar.close, bar.open or 0)

    def in_range(price: float) -> bool:
        return low / _OUTSIDE_RANGE <= price <= high * _OUTSIDE_RANGE

    if not in_range(bar.close):
        yield "close"
        return
    lowest, highest = _reach(moves, at)
    for column in ("open", "high", "low"):
        if (price := getattr(bar, column)) and not (lowest <= price <= highest and in_range(price)):
            yield column


def _reach(moves: Moves, at: int) -> tuple[float, float]:
    """Return the lowest and highest price that is believable on a day with this close."""
    bar, limits = moves.bars[at], moves.limits
    if limits.newly_listed(bar.date) or bar.date == limits.listed or (at and moves.resumes(at)):
        return bar.close / 8, bar.close * 8
    if at and (band := moves.band(at)) and not moves.is_index:
        # An event may have lowered the reference price, so only the close bounds the low.
        width = band[1] / max(band[0], limits.tick)
        return bar.close / width, bar.close * width if moves.breaches_limit(at) else band[1]
    wick = exp(max(_WICK[limits.instrument.type], TIMES_TYPICAL * moves.typical(at)))
    # A day that moved far has its open at one end, between the last close and its own.
    ends = [bar.close, moves.bars[at - 1].close] if at else [bar.close]
    if bar.open and min(ends) / wick <= bar.open <= max(ends) * wick:
        low, high = sorted((bar.close, bar.open))
        wick *= min(high / low, 2)  # a wild day also overshoots far
        return low / wick, high * wick
    return min(ends) / wick, max(ends) * wick
