"""Builds bars of weeks, months, quarters and years from daily ones."""

from datetime import date, timedelta
from functools import cached_property
from math import inf, nan

from ..contracts.arrays import EPOCH, Days, Floats, Mask, Positions, np
from ..contracts.bars import COLUMNS
from ..contracts.dates import EARLIEST
from ..contracts.request import Frequency
from ..contracts.series import Bars
from .calendar import DAY, Calendar
from .rounding import to_places

MONTHS_IN: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}


def period_of(day: date, frequency: Frequency) -> tuple[date, date]:
    if frequency == "weekly":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=6)
    if months := MONTHS_IN.get(frequency):
        first = date(day.year, day.month - (day.month - 1) % months, 1)
        return first, (first + timedelta(days=31 * months)).replace(day=1) - DAY
    return day, day


def ends_its_period(days: Days, frequency: Frequency) -> Mask:
    """Tell for each of these days, which are in order, whether it is the last of them in its period."""
    if months := MONTHS_IN.get(frequency):
        periods = (days - EPOCH).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // months
    else:
        periods = (days - 1) // 7 if frequency == "weekly" else days  # day 1 was a Monday
    is_last: Mask = np.diff(periods, append=periods[-1:] + 1) != 0
    return is_last


def start_of_periods(end: date, count: int, frequency: Frequency, calendar: Calendar) -> date:
    """Return the first day of the last `count` periods that have a session by `end`."""
    opens, closes = period_of(end, frequency)
    reach = 2 * (count + 15 * (frequency == "daily") + 2) * ((closes - opens).days + 1)  # holidays included
    sessions = calendar.sessions(date.fromordinal(max(EARLIEST.toordinal(), end.toordinal() - reach)), end)
    ends = sessions[ends_its_period(sessions, frequency)]
    return period_of(date.fromordinal(ends[-count]), frequency)[0] if len(ends) >= count else EARLIEST


class Periods:
    """Reduces the daily values of one symbol, or of a row for each of many, to one for each period.

    Only the days that are `held` count. A period without one gives NaN, and so does a high, low or total
    where the value of any such day is unknown.
    """

    def __init__(self, days: Days, frequency: Frequency, held: Mask) -> None:
        self._ends, self._held = np.flatnonzero(ends_its_period(days, frequency)), held
        self._starts = np.append(0, self._ends + 1)[:-1]
        self.days: Days = days[self._ends]

    def column(self, name: str, values: Floats) -> Floats:
        """Reduce values as a bar's column of this name is."""
        if name == "open":
            return self._picked(values, self._firsts)
        if name in ("high", "low"):
            extreme, neutral = (np.maximum, -inf) if name == "high" else (np.minimum, inf)
            return self._if_any(extreme.reduceat(np.where(self._held, values, neutral), self._starts, -1))
        if name in ("volume", "amount"):
            total = self._total(values)
            return to_places(total, 2) if name == "amount" else total
        return self._picked(values, self._lasts)

    @cached_property
    def _firsts(self) -> Positions:
        count = self._held.shape[-1]
        from_end = np.arange(count, 0, -1, dtype=np.int32) * self._held
        firsts: Positions = np.minimum(count - np.maximum.reduceat(from_end, self._starts, -1), self._ends)
        return firsts

    @cached_property
    def _lasts(self) -> Positions:
        """The position of each period's last held day, or -1."""
        numbers = np.arange(1, self._held.shape[-1] + 1, dtype=np.int32) * self._held
        lasts: Positions = np.maximum.reduceat(numbers, self._starts, -1) - 1
        return lasts

    def _picked(self, values: Floats, places: Positions) -> Floats:
        return self._if_any(np.take_along_axis(values, places, -1))

    def _if_any(self, reduced: Floats) -> Floats:
        return np.where(self._lasts < 0, nan, reduced)

    def _total(self, values: Floats) -> Floats:
        """Add day after day. numpy's own order would change the cents of a large amount."""
        counted = np.zeros((*values.shape[:-1], values.shape[-1] + 1))  # the extra day stays 0
        np.copyto(counted[..., :-1], values, where=self._held)
        total = counted.take(self._starts, -1)
        for step in range(1, (self._ends - self._starts).max(initial=0) + 1):
            total += counted.take(np.where(self._starts + step <= self._ends, self._starts + step, -1), -1)
        return self._if_any(total)


def resampled(bars: Bars, frequency: Frequency) -> Bars:
    """Return one bar for each period, dated by its last day with a value."""
    if frequency == "daily" or not bars:
        return bars
    periods = Periods(bars.days, frequency, np.ones(len(bars), bool))
    return Bars(periods.days, np.array([periods.column(name, bars.column(name)) for name in COLUMNS]))
