"""Turns Yahoo's restated prices back into prices as traded, and finds the days for which that fails.

Yahoo should divide prices, and multiply volumes, by every later split. It sometimes lists a split that it has
not applied, or has applied twice or to some days only. It also rescales prices without listing any event.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from itertools import accumulate, pairwise
from math import log
from statistics import median_low
from typing import NamedTuple

from ..contracts.event_signs import MISDATED_BY, TWINS_WITHIN, USUAL_SESSIONS, turnover_surges
from ..contracts.instrument import MARKETS, Instrument, tick_decimals
from ..contracts.outcomes import invalid
from ..contracts.series import Bar

Row = tuple[date, float | None, float | None, float | None, float, float | None]  # as in `YahooReply`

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


class Traded(NamedTuple):
    bars: tuple[Bar, ...]
    scales: Mapping[date, float]  # what Yahoo divided each day's prices by
    notes: tuple[str, ...]
    refused_through: date | None  # the last day that is left out


def redated(rows: Sequence[Row], splits: Mapping[date, float]) -> dict[date, float]:
    """Move a split that is listed a little early to the day on which the prices leap by it."""

    def true_day(day: date, size: float) -> date:
        first = bisect_left(rows, (day,))
        nearby = range(max(1, first), min(len(rows), first + MISDATED_BY + 1))
        at = next((at for at in nearby if _leaps_by(rows, at, -size)), first)
        if at == first or abs(size) < _VISIBLE_ON_ANY_DAY or _surges(rows, at):
            return day
        has_twin = any(other != day and abs(other - day) <= TWINS_WITHIN for other in splits)
        return day if has_twin else rows[at][0]

    return {true_day(day, log(split)): split for day, split in splits.items()}


def possible_rows(
    rows: Sequence[tuple[date, float | None, float | None, float | None, float | None, float | None]],
    last: date,
) -> list[Row]:
    """Return the rows that have a close. An impossible one refuses the reply, unless it is after `last`."""
    if any(later[0] < earlier[0] for earlier, later in pairwise(rows)):
        raise invalid("the days are out of order")
    kept: list[Row] = []
    for day, open_, high, low, close, volume in rows:
        if close is None:
            continue
        # The latest bar can carry zeros for all but its close.
        prices = (close, *filter(None, (open_, high, low)))
        if (wrong := next((price for price in prices if not _SMALLEST < price < _LARGEST), None)) is None:
            kept.append((day, open_, high, low, close, volume))
        elif day <= last:
            raise invalid(f"{day} has the impossible price {wrong}")
    return kept


def as_traded(
    rows: Sequence[Row], splits: Mapping[date, float], instrument: Instrument, *, has_volume: bool
) -> Traded:
    scales, notes = [1.0] * len(rows), []
    for day, split in sorted(splits.items(), reverse=True):
        times = _times_applied(rows, scales, day, splits)
        scales[: len(times)] = [scale * split**n for scale, n in zip(scales, times, strict=False)]
        if any(n != 1 for n in times):
            notes.append(f"Yahoo applied its split of {day} wrongly, which the prices as traded allow for.")
    if not all(1e-15 < scale < 1e15 for scale in scales):
        raise invalid("the splits are impossible")
    bars = [_bar(row, scale, has_volume) for row, scale in zip(rows, scales, strict=True)]
    refused: set[int] = set()
    if instrument.type != "index":
        refused = _in_another_unit(rows, scales, splits)
        refused.update(range(max(_count_off_tick(bars, instrument), _before_twin_splits(bars, splits))))
    last = bars[max(refused)].date if refused else None
    kept = tuple(bar for at, bar in enumerate(bars) if at not in refused)
    by_day = {bar.date: scale for bar, scale in zip(bars, scales, strict=True)}
    return Traded(kept, by_day, tuple(notes), last)


def unrounded(price: float, scale: float = 1.0) -> float:
    """Return the shortest decimal that Yahoo's float32, itself rounded to six places, could stand for."""
    traded = price * scale
    noise = abs(traded) * _FLOAT32_STEP + _SIX_DECIMALS * scale
    return next(
        (short for n in range(2, 6) if abs((short := round(traded, n)) - traded) <= noise), round(traded, 6)
    )


def _bar(row: Row, scale: float, has_volume: bool) -> Bar:
    day, open_, high, low, close, volume = row
    open_, high, low = (unrounded(price, scale) if price else None for price in (open_, high, low))
    # The library turns an unknown volume into 0.
    known = has_volume and volume is not None and abs(volume) < 1e18 and (volume != 0 or high == low)
    return Bar(
        day, unrounded(close, scale), open_, high, low, round((volume or 0) / scale) if known else None
    )


def _times_applied(
    rows: Sequence[Row], scales: Sequence[float], day: date, splits: Mapping[date, float]
) -> list[int]:
    """Return how often Yahoo divided each earlier row by the day's split. `scales` has the later ones.

    A change shows as a leap of the split's size.
    """
    count, size = bisect_left(rows, (day,)), log(splits[day])
    times = [1] * count
    if not 0 < count < len(rows):
        return times
    if abs(size) < _VISIBLE_ON_ITS_DAY:
        is_unapplied = _leaps_by(rows, count, -size) and _is_in_cents(rows, scales, count)
        return [0] * count if is_unapplied else times
    roughly = abs(size) >= _UNMISTAKABLE
    applied = (
        0 if _leaps_by(rows, count, -size, roughly=roughly) else 2 if _leaps_by(rows, count, size) else 1
    )
    # A leap on the day of another split is that one's.
    stop = max((bisect_left(rows, (other,)) for other in splits if other < day), default=0)
    for at in reversed(range(count)):
        times[at] = applied
        if at > stop and abs(size) >= _VISIBLE_ON_ANY_DAY and day - rows[at][0] <= _PARTLY_APPLIED_FOR:
            change = -1 if applied else 1
            applied += change if _leaps_by(rows, at, change * size) and not _surges(rows, at) else 0
    return times


def _is_in_cents(rows: Sequence[Row], scales: Sequence[float], count: int) -> bool:
    """Tell whether the last closes before a split are whole cents, as divided ones would not be."""
    closes = {unrounded(rows[at][4], scales[at]) for at in range(max(0, count - 10), count)}
    return len(closes) >= _FEWEST_OFF_TICK and all(round(close, 2) == close for close in closes)


def _leaps_by(rows: Sequence[Row], at: int, size: float, *, roughly: bool = False) -> bool:
    before, (_, open_, _, _, close, _) = rows[at - 1][4], rows[at]
    gap, move = (log(price / before) - size for price in (open_ or close, close))
    is_near = roughly or min(abs(gap), abs(move)) < min(abs(size) / 4, 0.7)
    return is_near and max(abs(gap), abs(move)) < abs(size) / 2


def _surges(rows: Sequence[Row], at: int) -> bool:
    *usual, own = (row[4] * (row[5] or 0) for row in rows[max(0, at - USUAL_SESSIONS) : at + 1])
    return turnover_surges(own, usual)


def _in_another_unit(rows: Sequence[Row], scales: Sequence[float], splits: Collection[date]) -> set[int]:
    """Find the days that are 100 or 1,000 times above or below the latest ones, with no split as cause."""
    levels = [0]
    for at, (before, row) in enumerate(pairwise(rows), start=1):
        step = 0
        leaps = not 0.5 * before[4] < row[4] < 2 * before[4] and scales[at] == scales[at - 1]
        if leaps and not any(before[0] < day <= row[0] for day in splits):
            step = next((power for power, size in _UNITS.items() if _leaps_by(rows, at, size)), 0)
        levels.append(levels[-1] + step)
    current = median_low(levels[-5:])
    return {at for at, level in enumerate(levels[: len(rows)]) if level != current}


def _before_twin_splits(bars: Sequence[Bar], splits: Mapping[date, float]) -> int:
    """Count the bars that precede a split which is listed twice. Nothing shows how often it was applied."""
    twins = [
        later
        for earlier, later in pairwise(sorted(splits))
        if later - earlier <= TWINS_WITHIN and abs(splits[later] / splits[earlier] - 1) < 0.01
    ]
    return bisect_left(bars, (twins[-1],)) if twins else 0


def _count_off_tick(bars: Sequence[Bar], instrument: Instrument) -> int:
    """Count the first bars that are off the exchange's tick, and so cannot be as traded."""
    market = MARKETS[instrument.market]

    def is_on_tick(price: float, decimals: int) -> bool:
        # US prices were fractions of a dollar until 2001.
        return round(price, decimals) == price or (market.trades_off_tick and _is_fraction(price))

    def off_tick_until(decimals: int, above: float) -> int:
        def score(bar: Bar) -> int:
            prices = (bar.close, bar.open, bar.high, bar.low)
            off = [bool(price and price >= above and not is_on_tick(price, decimals)) for price in prices]
            if off[0] or sum(off) > 1:
                return 1
            # Yahoo's digits are too few to show that a high price is off the finest tick.
            return -1 if bar.close < 1 or is_on_tick(bar.close, min(decimals, 3)) else 0

        scores = list(accumulate(map(score, bars), initial=0))
        count = scores.index(max(scores))
        return count if scores[count] >= min(_FEWEST_OFF_TICK, len(bars)) else 0

    def with_contrast(count: int) -> int:
        return count if len(bars) - count >= _FEWEST_ON_TICK else 0

    if market.trades_off_tick:
        return with_contrast(off_tick_until(4, 0))
    count = off_tick_until(tick_decimals(instrument), 0)
    # Whole cents also show a ratio that has few digits.
    cents_from = market.whole_cents_from
    return max(count, with_contrast(off_tick_until(2, cents_from))) if cents_from else count


def _is_fraction(price: float) -> bool:
    return abs(price * 256 - round(price * 256)) < 0.002
