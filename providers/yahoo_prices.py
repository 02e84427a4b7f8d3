"""Turns Yahoo's restated prices back into prices as traded, and finds the days for which that fails.

Yahoo should divide prices, and multiply volumes, by every later split. It sometimes lists a split that it has
not applied, or has applied twice or to some days only. It also rescales prices without listing any event.
"""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from itertools import pairwise
from math import log
from statistics import median_low
from typing import NamedTuple

from ..contracts.arrays import Floats, Mask, Positions, np, positions
from ..contracts.event_signs import MISDATED_BY, TWINS_WITHIN, USUAL_SESSIONS, turnover_surges
from ..contracts.instrument import MARKETS, Instrument, tick_decimals
from ..contracts.outcomes import invalid
from ..contracts.series import Bars
from .parsing import rounded, zero_as_blank

_PRICES = ("close", "open", "high", "low")
_SMALLEST, _LARGEST = 1e-12, 1e18  # restated, a price can lie far from any that traded
_FLOAT32_STEP = 2.0**-23
_SIX_DECIMALS = 0.5e-6
_VISIBLE_ON_ITS_DAY = log(1.19)  # a smaller split cannot be told from an ordinary move by size alone
_VISIBLE_ON_ANY_DAY = log(1.45)
_UNMISTAKABLE = log(5)  # the day of so large a split often has a wild move of its own
_PARTLY_APPLIED_FOR = timedelta(days=400)  # further back, a real crash is the likelier cause
_UNITS = {power: power * log(10) for power in (2, -2, 3, -3)}
_FEWEST_OFF_TICK = 3
_FEWEST_ON_TICK = 5


class TradedBars(NamedTuple):
    bars: Bars
    scales: Floats  # what Yahoo divided each bar's prices by
    notes: tuple[str, ...]
    refused_through: date | None  # the last day that is left out


def redated(rows: Bars, splits: Mapping[date, float]) -> dict[date, float]:
    """Move a split that is listed a little early to the day on which the prices leap by it."""

    def true_day(day: date, size: float) -> date:
        first = rows.position(day)
        nearby = range(max(1, first), min(len(rows), first + MISDATED_BY + 1))
        at = next((at for at in nearby if _leaps_by(rows, at, -size)), first)
        if at == first or abs(size) < _VISIBLE_ON_ANY_DAY or _surges(rows, at):
            return day
        has_twin = any(other != day and abs(other - day) <= TWINS_WITHIN for other in splits)
        return day if has_twin else rows.day(at)

    return {true_day(day, log(split)): split for day, split in splits.items()}


def possible_rows(rows: Bars, last: date) -> Bars:
    """Return the rows that have a close. An impossible one refuses the reply, unless it is after `last`."""
    if (np.diff(rows.days) < 0).any():
        raise invalid("the days are out of order")
    # The latest bar can carry zeros for all but its close.
    rows = rows.replacing(**{name: zero_as_blank(rows.column(name)) for name in _PRICES[1:]})
    prices, has_close = _prices(rows), ~np.isnan(rows.close)
    is_wrong = has_close & ((prices <= _SMALLEST) | (prices >= _LARGEST))
    for at in positions(is_wrong.any(axis=0) & (rows.days <= last.toordinal())):
        raise invalid(f"{rows.day(at)} has the impossible price {prices[is_wrong[:, at].argmax(), at]}")
    return rows.where(has_close & ~is_wrong.any(axis=0))


def as_traded(
    rows: Bars, splits: Mapping[date, float], instrument: Instrument, *, has_volume: bool
) -> TradedBars:
    scales, notes = np.ones(len(rows)), []
    for day, split in sorted(splits.items(), reverse=True):
        times = _times_applied(rows, scales, day, splits)
        scales[: len(times)] *= np.array([1, split, split**2])[times]
        if not ((scales > 1e-15) & (scales < 1e15)).all():
            raise invalid("the splits are impossible")
        if (times != 1).any():
            notes.append(f"Yahoo applied its split of {day} wrongly, which the prices as traded allow for.")
    bars, is_refused = _restated(rows, scales, has_volume), np.zeros(len(rows), bool)
    if rows and instrument.type != "index":
        is_refused = _in_another_unit(rows, scales, splits)
        is_refused[: max(_count_off_tick(bars, instrument), _before_twin_splits(bars, splits))] = True
    last = bars.where(is_refused)[-1].date if is_refused.any() else None
    return TradedBars(bars.where(~is_refused), scales[~is_refused], tuple(notes), last)


def unrounded(prices: Floats, scales: Floats | float = 1.0) -> Floats:
    """Return the shortest decimals that Yahoo's float32s, rounded to six places, could stand for."""
    traded = prices * scales
    noise = np.abs(traded) * _FLOAT32_STEP + _SIX_DECIMALS * scales
    shortest = rounded(traded, 6)
    for decimals in (5, 4, 3, 2):
        short = rounded(traded, decimals)
        shortest = np.where(np.abs(short - traded) <= noise, short, shortest)
    return shortest


def _prices(bars: Bars) -> Floats:
    return np.array([bars.column(name) for name in _PRICES])


def _restated(rows: Bars, scales: Floats, has_volume: bool) -> Bars:
    close, open_, high, low = unrounded(_prices(rows), scales)
    # The library turns an unknown volume into 0.
    is_flat = (high == low) | (np.isnan(high) & np.isnan(low))
    is_known = has_volume & (np.abs(rows.volume) < 1e18) & ((rows.volume != 0) | is_flat)
    volume = rounded(np.where(is_known, rows.volume, np.nan) / scales)
    return rows.replacing(close=close, open=open_, high=high, low=low, volume=volume)


def _times_applied(rows: Bars, scales: Floats, day: date, splits: Mapping[date, float]) -> Positions:
    """Return how often Yahoo divided each earlier row by the day's split. `scales` has the later ones.

    A change shows as a leap of the split's size.
    """
    count, size = rows.position(day), log(splits[day])
    if not 0 < count < len(rows):
        return np.full(count, 1)
    if abs(size) < _VISIBLE_ON_ITS_DAY:
        is_unapplied = _leaps_by(rows, count, -size) and _is_in_cents(rows, scales, count)
        return np.full(count, 0 if is_unapplied else 1)
    roughly = abs(size) >= _UNMISTAKABLE
    applied = (
        0 if _leaps_by(rows, count, -size, roughly=roughly) else 2 if _leaps_by(rows, count, size) else 1
    )
    times = np.full(count, applied)
    if abs(size) >= _VISIBLE_ON_ANY_DAY:
        # A leap on the day of another split is that one's.
        stop = max((rows.position(other) for other in splits if other < day), default=0)
        first = max(stop + 1, rows.position(day - _PARTLY_APPLIED_FOR))
        for at in reversed(_moves_beyond(rows, abs(size) / 2, first, count)):
            change = -1 if applied else 1
            if _leaps_by(rows, at, change * size) and not _surges(rows, at):
                times[:at] = applied = applied + change
    return times


def _is_in_cents(rows: Bars, scales: Floats, count: int) -> bool:
    """Tell whether the last closes before a split are whole cents, as divided ones would not be."""
    last = slice(max(0, count - 10), count)
    closes = set(unrounded(rows.close[last], scales[last]).tolist())
    return len(closes) >= _FEWEST_OFF_TICK and all(round(close, 2) == close for close in closes)


def _moves_beyond(rows: Bars, size: float, first: int, end: int) -> list[int]:
    """Return the positions from `first` up to `end` at which the log of the close moves by `size` or more."""
    moves = np.abs(np.diff(np.log(rows.close[first - 1 : end])))
    return [first + at for at in positions(moves >= size)]


def _leaps_by(rows: Bars, at: int, size: float, *, roughly: bool = False) -> bool:
    before, row = rows[at - 1].close, rows[at]
    gap, move = (log(price / before) - size for price in (row.open or row.close, row.close))
    is_near = roughly or min(abs(gap), abs(move)) < min(abs(size) / 4, 0.7)
    return is_near and max(abs(gap), abs(move)) < abs(size) / 2


def _surges(rows: Bars, at: int) -> bool:
    *usual, own = (row.close * (row.volume or 0) for row in rows[max(0, at - USUAL_SESSIONS) : at + 1])
    return turnover_surges(own, usual)


def _in_another_unit(rows: Bars, scales: Floats, splits: Collection[date]) -> Mask:
    """Find the days that are 100 or 1,000 times above or below the latest ones, with no split as cause."""
    steps, split_at = np.zeros(len(rows), int), {rows.position(day) for day in splits}
    for at in _moves_beyond(rows, log(2), 1, len(rows)):
        if scales[at] == scales[at - 1] and at not in split_at:
            steps[at] = next((power for power, size in _UNITS.items() if _leaps_by(rows, at, size)), 0)
    levels = steps.cumsum()
    is_other: Mask = levels != median_low(levels[-5:].tolist())
    return is_other


def _before_twin_splits(bars: Bars, splits: Mapping[date, float]) -> int:
    """Count the bars that precede a split which is listed twice. Nothing shows how often it was applied."""
    twins = [
        later
        for earlier, later in pairwise(sorted(splits))
        if later - earlier <= TWINS_WITHIN and abs(splits[later] / splits[earlier] - 1) < 0.01
    ]
    return bars.position(twins[-1]) if twins else 0


def _count_off_tick(bars: Bars, instrument: Instrument) -> int:
    """Count the first bars that are off the exchange's tick, and so cannot be as traded."""
    market, prices = MARKETS[instrument.market], _prices(bars)

    def is_on_tick(prices: Floats, decimals: int) -> Mask:
        is_round: Mask = rounded(prices, decimals) == prices
        # US prices were fractions of a dollar until 2001.
        return is_round | _is_fraction(prices) if market.trades_off_tick else is_round

    def off_tick_until(decimals: int, above: float) -> int:
        off = (prices >= above) & ~is_on_tick(prices, decimals)
        # Yahoo's digits are too few to show that a high price is off the finest tick.
        is_on = (bars.close < 1) | is_on_tick(bars.close, min(decimals, 3))
        scores = np.append(0, np.select([off[0] | (off.sum(axis=0) > 1), is_on], [1, -1]).cumsum())
        return int(scores.argmax()) if scores.max() >= min(_FEWEST_OFF_TICK, len(bars)) else 0

    def with_contrast(count: int) -> int:
        return count if len(bars) - count >= _FEWEST_ON_TICK else 0

    if market.trades_off_tick:
        return with_contrast(off_tick_until(4, 0))
    count = off_tick_until(tick_decimals(instrument), 0)
    # Whole cents also show a ratio that has few digits.
    cents_from = market.whole_cents_from
    return max(count, with_contrast(off_tick_until(2, cents_from))) if cents_from else count


def _is_fraction(prices: Floats) -> Mask:
    return np.abs(prices * 256 - np.rint(prices * 256)) < 0.002
