"""Checks a vendor's series before it becomes a candidate."""

from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from math import nan

from ..contracts.arrays import Mask, among, dates_of, days_of, np, positions
from ..contracts.day_table import DayTable
from ..contracts.errors import one_line
from ..contracts.instrument import MARKETS
from ..contracts.market import FACTS
from ..contracts.outcomes import invalid
from ..contracts.request import Query
from ..contracts.series import Bars, Event, Factors, Series
from .calendar import DAY, Calendar
from .event_claims import factors_by_reference

SMALLEST, LARGEST = 1e-9, 1e12
LARGEST_SIZE = 1e15  # a whole market's busiest day is a few hundred times less
# Amount over volume lies near the day's prices. A wrong unit is out by 10 times or more.
_UNIT_SLACK = 3
_PRICES, _SIZES = slice(0, 4), slice(4, 7)  # rows of `Bars.values`
_POSTDATED_BY = 14 * DAY  # an announcement may bear the date of the next working day
_MOST_TURNOVER = 1000.0  # percent; it passed 100 when a share could be sold on the day it was bought


def checked(series: Series, query: Query, calendar: Calendar, now: datetime) -> Series:
    """Return the series with only the real closes in the range, or raise `invalid_result`."""
    _check_identity(series, query)
    last = min(query.end, calendar.final_through(now))
    days = series.bars.days
    bars = series.bars.where((days >= query.start.toordinal()) & (days <= last.toordinal()))
    bars = on_real_days(bars, query, calendar)
    _check_order(bars)
    _check_values(bars)
    if query.basis == "unit_nav":
        bars = _with_possible_announcements(bars, now)
    suspended = {day for day in series.suspended if query.start <= day <= last}
    if query.basis == "market_price" and query.instrument.type != "index":
        idle = _are_idle(bars)
        # A filler repeats the close before it. One that moves is no trade, but shows no suspension either.
        repeats = bars.close == np.concatenate((bars.close[:1], bars.close[:-1]))
        suspended.update(dates_of(bars.days[idle & repeats]))
        bars = _with_trusted_units(bars.where(~(idle | among(bars.days, days_of(suspended)))))
    kept = replace(
        series,
        bars=_without_zeros(bars),
        suspended=tuple(sorted(suspended)),
        # What a vendor holds outside the range says nothing of the bars that are kept.
        published=series.published
        and (max(series.published[0], query.start), min(series.published[1], query.end)),
        name=series.name and one_line(series.name, 80),
        factors=series.factors and checked_factors(series.factors, query),
    )
    if series.facts is not None:
        kept = replace(kept, facts=_checked_facts(series.facts, kept))
    return _with_checked_references(kept, series, calendar)


def checked_factors(factors: Factors, query: Query) -> Factors:
    """Cut the factors to the range. An impossible or repeated event becomes one of unknown size."""
    times = Counter(factors.events)

    def checked_event(event: Event) -> Event:
        if event.ratio is not None and not _is_possible_ratio(event.ratio):
            return replace(event, ratio=None, cause="its ratio is impossible")
        return event if times[event] == 1 else replace(event, ratio=None, cause="it is listed twice")

    events = (
        event for event in sorted(times, key=lambda e: e.date) if query.start <= event.date <= query.end
    )
    start, end = max(factors.start, query.start), min(factors.end, query.end)
    return replace(factors, start=start, end=end, events=tuple(map(checked_event, events)))


def is_real_day(day: date, query: Query, calendar: Calendar) -> bool:
    # Funds also value themselves on the last day of a quarter, open or not.
    period_end = query.basis == "unit_nav" and day.month % 3 == 0 and (day + DAY).day == 1
    return period_end or calendar.may_trade(day)


def on_real_days(bars: Bars, query: Query, calendar: Calendar) -> Bars:
    """Return the bars whose days are real. They must lie in the query's range."""
    real = among(bars.days, calendar.sessions(query.start, query.end))
    for at in positions(~real):
        real[at] = is_real_day(bars.day(at), query, calendar)
    return bars.where(real)


def _with_checked_references(series: Series, given: Series, calendar: Calendar) -> Series:
    """Keep the usable reference prices. A skipped session has none, so it could hide an event."""
    if not (series.bars and (given.reference_ratios or given.referenced_from)):
        return replace(series, reference_ratios={}, referenced_from=None, first_reference=None)
    bars = series.bars
    first, last = bars.day(0), bars.day(-1)
    suspended = days_of(series.suspended)
    without_bar = set(dates_of(suspended[~np.isin(suspended, given.bars.days)])) if len(suspended) else ()
    ratios: dict[date, float | None] = {}
    for day, ratio in given.reference_ratios.items():
        if first < day <= last and day not in without_bar:
            # A bar without volume was dropped, so the next that traded takes over its ratio.
            traded = bars.day(bars.position(day))
            so_far = ratios.get(traded, 1.0)
            ratios[traded] = so_far * ratio if so_far and ratio and _is_possible_ratio(ratio) else None
    sessions = calendar.sessions(first, last)
    ratios |= dict.fromkeys(dates_of(sessions[~(among(sessions, bars.days) | among(sessions, suspended))]))
    same_start = given.bars.day(0) == first and _is_possible_ratio(
        (given.first_reference or 0) / bars[0].close
    )
    series = replace(
        series, reference_ratios=ratios, first_reference=given.first_reference if same_start else None
    )
    if series.factors is None and series.referenced_from:
        return replace(series, factors=factors_by_reference(series))
    return series


def _checked_facts(facts: DayTable, series: Series) -> DayTable:
    """Keep the facts of the series' traded and suspended days, in order, and blank the impossible ones."""
    days, first, times = np.unique(facts.days, return_index=True, return_counts=True)
    traded = among(days, series.bars.days)
    kept = (times == 1) & (traded | among(days, days_of(series.suspended)))
    values = facts.values.take(first[kept], axis=1)
    previous_close, st, turnover, pe_ttm, pb = values
    possible = [
        traded[kept] & (previous_close > SMALLEST) & (previous_close < LARGEST),
        (st == 0) | (st == 1),
        (turnover >= 0) & (turnover <= _MOST_TURNOVER),
        *(np.isfinite(ratio) & (ratio != 0) for ratio in (pe_ttm, pb)),  # a vendor writes 0 for none
    ]
    return DayTable(days[kept], FACTS, np.where(possible, values, np.nan))


def _is_possible_ratio(ratio: float) -> bool:
    return 1e-6 < ratio < 1e6


def _check_identity(series: Series, query: Query) -> None:
    wanted = query.instrument
    if series.symbol != wanted.symbol:
        raise invalid(f"answered for {series.symbol}, not {wanted.symbol}")
    if series.basis != query.basis:
        raise invalid(f"gave {series.basis}, not {query.basis}")
    if series.adjusted:
        raise invalid("gave adjusted prices, not prices as traded")
    if series.type and (series.type == "index") != (wanted.type == "index"):
        raise invalid(f"calls {wanted.symbol} a {series.type}, not a {wanted.type}")
    allowed = MARKETS[wanted.market].counter_currencies or (wanted.currency,)
    if series.currency and allowed != (None,) and series.currency not in allowed:
        raise invalid(f"gave prices in {series.currency}, in which {wanted.symbol} does not trade")


def _check_order(bars: Bars) -> None:
    if wrong := positions(bars.days[1:] <= bars.days[:-1]):
        earlier, later = bars.day(wrong[0]), bars.day(wrong[0] + 1)
        raise invalid(f"{later} {'appears twice' if later == earlier else 'is out of order'}")


def _check_values(bars: Bars) -> None:
    prices, sizes = bars.values[_PRICES], bars.values[_SIZES]
    wrong_prices = (prices <= SMALLEST) | (prices >= LARGEST)
    wrong_prices[0] |= np.isnan(bars.close)
    impossible = np.concatenate(
        (wrong_prices, ((sizes <= SMALLEST) & (sizes != 0)) | (sizes >= LARGEST_SIZE))
    )
    if impossible.any():
        at, column = np.argwhere(impossible.T)[0].tolist()
        day, *values = bars[at]
        kind = "price" if column < len(prices) else "quantity"
        raise invalid(f"{day} has the impossible {kind} {values[column]}")
    # On a few days this is a slip, whose cells are left blank. On most, the columns are mixed up.
    inverted = positions(bars.low > bars.high)
    if 2 * len(inverted) > len(bars):
        bar = bars[inverted[0]]
        raise invalid(f"{bar.date} has a low of {bar.low}, above its high of {bar.high}")


def _with_possible_announcements(bars: Bars, now: datetime) -> Bars:
    """Drop each impossible announcement date. Too early a one would show a backtest the NAV too soon."""
    latest = (now.date() + _POSTDATED_BY).toordinal()
    return _blanked(bars, (bars.announced < bars.days) | (bars.announced > latest), "announced")


def _are_idle(bars: Bars) -> Mask:
    idle: Mask = bars.volume == 0
    if idle.any():
        prices = bars.values[_PRICES]
        idle &= ((prices == bars.close) | np.isnan(prices)).all(axis=0)
    return idle


def _without_zeros(bars: Bars) -> Bars:
    """Leave zeros blank. On a day that has a value, vendors write zero for an unknown size."""
    zeros = bars.values == 0
    return Bars(bars.days, np.where(zeros, nan, bars.values)) if zeros.any() else bars


def _with_trusted_units(bars: Bars) -> Bars:
    """Drop the volume and amount where their quotient shows that one of them is in the wrong unit."""
    bars = _without_zeros(bars)
    low, high = (np.where(np.isnan(price), bars.close, price) for price in (bars.low, bars.high))
    average = bars.amount / bars.volume
    return _blanked(bars, (average < low / _UNIT_SLACK) | (average > high * _UNIT_SLACK), "volume", "amount")


def _blanked(bars: Bars, chosen: Mask, *columns: str) -> Bars:
    if not chosen.any():
        return bars
    return bars.replacing(**{column: np.where(chosen, nan, bars.column(column)) for column in columns})
