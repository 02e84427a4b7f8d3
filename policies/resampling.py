"""Weekly and monthly bars, built from daily ones."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import TypeVar

from ..contracts.request import Frequency
from ..contracts.series import Bar
from .calendar import DAY

_Number = TypeVar("_Number", int, float)


def period_of(day: date, frequency: Frequency) -> tuple[date, date]:
    if frequency == "weekly":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=6)
    if frequency == "monthly":
        first = day.replace(day=1)
        return first, (first + timedelta(days=31)).replace(day=1) - DAY
    return day, day


def resampled(bars: Sequence[Bar], frequency: Frequency) -> Sequence[Bar]:
    """Return one bar for each period, dated by its last day with a value."""
    if frequency == "daily":
        return bars
    return [_merged(list(run)) for _, run in groupby(bars, lambda bar: period_of(bar.date, frequency))]


def _merged(days: Sequence[Bar]) -> Bar:
    amount = _of_all(sum, [bar.amount for bar in days])
    return days[-1]._replace(
        open=days[0].open,
        high=_of_all(max, [bar.high for bar in days]),
        low=_of_all(min, [bar.low for bar in days]),
        volume=_of_all(sum, [bar.volume for bar in days]),
        amount=amount and round(amount, 2),
    )


def _of_all(combine: Callable[[list[_Number]], _Number], values: Sequence[_Number | None]) -> _Number | None:
    """Combine the values, or return None if any day's is unknown."""
    known = [value for value in values if value is not None]
    return combine(known) if len(known) == len(values) else None
