"""What a fund's daily return and its cumulative NAV say that one unit of yesterday is worth today.

On an ordinary day it is worth the NAV. After a payout it is worth the NAV plus the cash, and after a split
the NAV times the split. Every published figure is rounded, so each gives a range and not a number.
"""

from datetime import date, timedelta
from math import isnan
from typing import NamedTuple

from ..contracts.arrays import Floats, Mask, np
from ..contracts.series import Bars
from .parsing import rounded, zero_as_blank
from .ranges import Range

# NAVs had three decimals until about 2018. This many in a row that end in zero are no coincidence.
_ROWS_TO_SHOW_PRECISION = 10


# The slope is how far the cumulative NAV moves when the NAV moves by one. It is 1 at the launch. Some funds
# multiply it by each split, and others keep it and add the split's worth as if it had been paid out.
AT_LAUNCH = Range(1, 1)
ANY_SLOPE = Range(0.01, 100)


class Point(NamedTuple):
    """A point holds one day's figures, with the steps to which they are rounded."""

    date: date
    nav: float
    cumulative: float | None
    tick: float
    cumulative_tick: float


class Points:
    """This holds the figures of every day as columns. Indexing gives a `Point`."""

    def __init__(self, bars: Bars) -> None:
        self._days, cumulatives = bars.days, zero_as_blank(bars.cumulative_nav)
        self.columns = np.array([bars.close, cumulatives, _ticks(bars.close), _ticks(cumulatives)])

    def __getitem__(self, at: int) -> Point:
        nav, cumulative, *ticks = self.columns[:, at].tolist()
        return Point(date.fromordinal(self._days[at]), nav, None if isnan(cumulative) else cumulative, *ticks)

    def forget_cumulatives(self, first: int, end: int) -> None:
        self.columns[1, first:end] = np.nan


def _ticks(values: Floats) -> Floats:
    is_fine = np.abs(rounded(values, 3) - values) > 0
    recent = np.convolve(is_fine, np.ones(_ROWS_TO_SHOW_PRECISION + 1))[: len(values)]
    return np.where(recent > 0, 0.0001, 0.001)


def returns_fit(points: Points, percents: Floats) -> Mask:
    """Find the days whose daily return is missing, or is well within what `by_daily_return` allows."""
    navs, _, ticks, _ = points.columns
    rounding = np.where(rounded(percents, 2) == percents, 0.005, 0.00005)[1:] / 100
    miss = np.abs(navs[:-1] * (1 + percents[1:] / 100) - navs[1:])
    return np.append(True, ~(miss > navs[:-1] * rounding + (ticks[:-1] + ticks[1:]) / 2))


def steady_days(points: Points, first: int, end: int, anchor: Point, slope: Range) -> tuple[int, Range]:
    """Count the days from `first` on whose cumulative NAV shows no event, and return the slope after them.

    This does for many days at once what `by_cumulative_nav` and `narrowed` do for one. It stops at any day
    that is in doubt, and where the cumulative NAV starts or ends.
    """
    before, (navs, cumulatives, ticks, cumulative_ticks) = (
        points.columns[:, first - n : end - n] for n in (1, 0)
    )
    if anchor.cumulative is None or slope.low <= 0:
        return _leading(np.isnan(cumulatives)) if anchor.cumulative is None else 0, slope
    sides = np.array([[-1.0], [1.0]])
    with np.errstate(all="ignore"):
        move, rounding = navs - anchor.nav, (anchor.tick + ticks) / 2
        rises = cumulatives - anchor.cumulative + sides * ((anchor.cumulative_tick + cumulative_ticks) / 2)
        fitting = np.where(np.abs(move) > 2 * rounding, rises[:, None] / (move + sides * rounding), np.nan)
        lows = np.fmax.accumulate(np.append(slope.low, fitting.min(axis=(0, 1))))
        highs = np.fmin.accumulate(np.append(slope.high, fitting.max(axis=(0, 1))))
        rises = cumulatives - before[1] + sides * ((before[3] + cumulative_ticks) / 2)
        worths = before[0] + rises[:, None] / np.array([lows[:-1], highs[:-1]])
    slack = (before[2] + ticks) / 2
    fits = (worths.min(axis=(0, 1)) - slack <= navs) & (navs <= worths.max(axis=(0, 1)) + slack)
    count = _leading(fits & (lows[1:] <= highs[1:]))
    return count, Range(float(lows[count]), float(highs[count]))


def _leading(mask: Mask) -> int:
    return int(np.append(mask, False).argmin())


def by_daily_return(before: Point, percent: float | None) -> Range | None:
    if percent is None:
        return None
    rounding = 0.005 if round(percent, 2) == percent else 0.00005
    return Range(*(before.nav * (1 + (percent + error) / 100) for error in (-rounding, rounding)))


def by_cumulative_nav(before: Point, point: Point, slope: Range) -> Range | None:
    move = _rise_over(before, point, slope) if slope.low > 0 else None
    return move and Range(before.nav + move.low, before.nav + move.high)


def narrowed(slope: Range, first: Point, last: Point) -> Range | None:
    """Return the slopes that also fit two days with no event between them, or None if none does."""
    move, rounding = last.nav - first.nav, (first.tick + last.tick) / 2
    if abs(move) <= 2 * rounding:
        return slope
    fitting = _rise_over(first, last, Range(move - rounding, move + rounding))
    return slope.overlap(fitting) if fitting else slope


def _rise_over(first: Point, last: Point, divisor: Range) -> Range | None:
    """Return the rise in cumulative NAV divided by `divisor`, or None if either day lacks that figure."""
    if first.cumulative is None or last.cumulative is None:
        return None
    rise, rounding = last.cumulative - first.cumulative, (first.cumulative_tick + last.cumulative_tick) / 2
    low, high = rise - rounding, rise + rounding
    corners = (low / divisor.low, low / divisor.high, high / divisor.low, high / divisor.high)
    return Range(min(corners), max(corners))


def is_next_session(before: date, day: date) -> bool:
    """Say whether the daily return of `day` is certainly measured from the NAV of `before`.

    After a gap it may start at a day that is not listed. After the extra valuation at the end of a quarter
    it may start at the last trading day.
    """
    ends_a_quarter = before.month % 3 == 0 and (before + timedelta(days=1)).day == 1
    return (
        before.weekday() < 5
        and not ends_a_quarter
        and (day - before).days <= (3 if before.weekday() == 4 else 1)
    )
