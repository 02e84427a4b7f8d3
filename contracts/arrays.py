"""Imports numpy on first use, so that a server starts without it, and works with arrays of days."""

from collections.abc import Iterable
from datetime import date
from importlib import import_module
from math import nan
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Days = NDArray[np.int64]  # as `date.toordinal` counts them
    Floats = NDArray[np.float64]  # NaN stands for a value that is not known
    Mask = NDArray[np.bool_]
    Positions = NDArray[np.intp]
else:

    class _Numpy:
        def __getattr__(self, name: str) -> Any:
            setattr(self, name, value := getattr(import_module("numpy"), name))
            return value

    np, Days, Floats, Mask, Positions = _Numpy(), Any, Any, Any, Any

__all__ = [
    "EPOCH",
    "Days",
    "Floats",
    "Mask",
    "Positions",
    "aligned",
    "among",
    "dates_of",
    "days_of",
    "ends_of",
    "np",
    "positions",
    "span",
    "union",
]

EPOCH = date(1970, 1, 1).toordinal()  # numpy's day 0


def dates_of(days: Days) -> list[date]:
    dates: list[date] = (days - EPOCH).astype("datetime64[D]").tolist()
    return dates


def days_of(dates: Iterable[date]) -> Days:
    """Return the dates as ordinals, in order."""
    return np.array(sorted(map(date.toordinal, dates)), np.int64)


def ends_of(days: Days) -> tuple[date, date]:
    """Return the first and the last of the days."""
    return date.fromordinal(days.item(0)), date.fromordinal(days.item(-1))


def positions(chosen: Mask) -> list[int]:
    found: list[int] = chosen.nonzero()[0].tolist()
    return found


def span(days: Days, first: date, last: date) -> slice:
    """Return where the days from `first` to `last` lie, both included. The days must be in order."""
    return slice(int(days.searchsorted(first.toordinal())), int(days.searchsorted(last.toordinal() + 1)))


def among(days: Days, others: Days) -> Mask:
    """Tell of each day whether it is one of `others`, which must be in order."""
    if not len(others):
        return np.zeros(len(days), bool)
    found: Mask = days == others[_places(days, others)]
    return found


def aligned(values: Floats, days: Days, wanted: Days) -> Floats:
    """Return the values of `days`, which must be in order, on the wanted days. The others get NaN."""
    if not len(days):
        return np.full((*values.shape[:-1], len(wanted)), nan)
    at = _places(wanted, days)
    if isinstance(at, slice):
        return values[..., at]
    found = values.take(at, axis=-1)
    found[..., days[at] != wanted] = nan
    return found


def union(days: Days, *others: Days) -> Days:
    """Return the days that any of these has. Each must be in order."""
    for other in others:
        if not len(days):
            days = other
        elif len(other) and not isinstance(at := _places(other, days), slice):
            days = np.sort(np.concatenate((days, other[days[at] != other])), kind="stable")
    return days


def _places(days: Days, others: Days) -> slice | Positions:
    """Return where each day lies in `others` if it is there. Most series share an unbroken run of days."""
    first = int(others.searchsorted(days[0])) if len(days) else 0
    run = slice(first, first + len(days))
    if others[run].tobytes() == days.tobytes():
        return run
    if not 0 < (reach := others[-1] - others[0]) < 4 * len(days):
        return others[:-1].searchsorted(days)
    by_day = np.zeros(reach + 1, np.intp)  # for many days, a table is several times as fast as a search
    by_day[others - others[0]] = np.arange(len(others))
    places: Positions = by_day.take(days - others[0], mode="clip")
    return places
