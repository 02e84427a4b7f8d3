"""Finds the runs of days on which Tencent's adjusted prices are `traded * scale + offset`.

A rounded price does not give the scale and offset, but it rules some out. What several days leave possible
is a convex polygon, which narrows with each day. So a run ends only where no rounding could explain the next
day, and whatever is worked out from a polygon comes with bounds.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import accumulate, islice
from math import inf
from typing import NamedTuple

from .ranges import Range

_SMALLEST_SCALE, _LARGEST_SCALE = 1e-9, 1e6
_BLOCK = 10
_PRICES_FOR_A_SCALE = 3  # any two prices lie on some line, even across an event

Fit = Sequence[tuple[float, float]]  # the polygon's corners, as scale and offset; empty if nothing fits


_ANY_SCALE = Range(_SMALLEST_SCALE, _LARGEST_SCALE)


class PairedDay(NamedTuple):
    """One day's traded prices stand beside its adjusted ones."""

    date: date
    close: float
    adjusted_close: float
    prices: Sequence[tuple[float, float, float]]  # traded, and the least and most that it is adjusted to


class Run:
    """The days of a run have one scale and offset, as far as their digits show."""

    def __init__(self, days: Sequence[PairedDay], scales: Range | None) -> None:
        self.days = days
        self.scales = scales  # as all runs between two splits show it; None where there is no offset
        self.fits_up_to = list(_recent_fits(days, scales))
        self.fits_from = list(_recent_fits(days[::-1], scales))[::-1]


def fits_alone(day: PairedDay, *, has_offset: bool) -> bool:
    return bool(_first_fit(day, _ANY_SCALE if has_offset else None))


def runs_of(days: Sequence[PairedDay], *, has_offset: bool) -> list[Run]:
    """Cut the days, oldest first, into runs. One that lacks the scale of those near it is left out."""
    if not has_offset:
        return [Run(run, None) for run, _ in _runs(days, None)]
    return [Run(run, scales) for scales, alike in _between_splits(days) for run, _ in _runs(alike, scales)]


def narrowed(fit: Fit, day: PairedDay) -> Fit:
    for traded, least, most in day.prices:
        for scale, offset in fit:
            if not traded * scale + offset <= most:
                fit = _clipped(fit, traded, most, 1)
                break
        for scale, offset in fit:
            if not traded * scale + offset >= least:
                fit = _clipped(fit, traded, least, -1)
                break
    return fit


def step_between(before: Fit, after: Fit, adjusted: float) -> Range:
    """Return the bounds of the ratio between the traded prices that one adjusted price stands for."""
    old = [(adjusted - offset) / scale for scale, offset in before]
    new = [(adjusted - offset) / scale for scale, offset in after]
    if not (old and new) or min(new) <= 0:
        return Range(0, inf)
    return Range(min(old) / max(new), max(old) / min(new))


def _runs(days: Iterable[PairedDay], scales: Range | None) -> Iterator[tuple[list[PairedDay], Fit]]:
    run: list[PairedDay] = []
    fit: Fit = ()
    for day in days:
        if narrower := narrowed(fit, day):
            run.append(day)
            fit = narrower
        elif first := _first_fit(day, scales):
            if run:
                yield run, fit
            run, fit = [day], first
    if run:
        yield run, fit


def _recent_fits(days: Sequence[PairedDay], scales: Range | None) -> Iterator[Fit]:
    """Yield the fit of each day and the 10 to 20 before it. More might span an event too small to be seen."""
    for block in range(0, len(days), _BLOCK):
        since = max(0, block - _BLOCK)
        fits = accumulate(days[since + 1 : block + _BLOCK], narrowed, initial=_first_fit(days[since], scales))
        yield from islice(fits, block - since, None)


def _between_splits(days: Sequence[PairedDay]) -> Iterator[tuple[Range, list[PairedDay]]]:
    """Group the days by scale. Flat days, which cannot show theirs, keep that of their neighbours."""
    shared, group = _ANY_SCALE, list[PairedDay]()
    for run, fit in _runs(days, _ANY_SCALE):
        prices = {traded for day in run for traded, _, _ in day.prices}
        if len(prices) >= _PRICES_FOR_A_SCALE:
            _, least, most = run[0].prices[0]
            tilt = (most - least) / (max(prices) - min(prices))  # by an event too small to be seen
            low, high = min(fit)[0] - tilt, max(fit)[0] + tilt
            if low > shared.high or high < shared.low:
                yield shared, group
                shared, group = _ANY_SCALE, []
            shared = Range(max(low, shared.low), min(high, shared.high))
        group += run
    yield shared, group


def _first_fit(day: PairedDay, scales: Range | None) -> Fit:
    traded, least, most = day.prices[0]
    if scales is None:
        corners = [(max(least / traded, _SMALLEST_SCALE), 0.0), (most / traded, 0.0)] if most > 0 else []
    else:
        low, high = scales
        bounds = (low, least), (high, least), (high, most), (low, most)
        corners = [(scale, adjusted - traded * scale) for scale, adjusted in bounds]
    return narrowed(corners, day)


def _clipped(fit: Fit, traded: float, limit: float, side: int) -> Fit:
    """Keep the part that adjusts `traded` to at most `limit`, or to at least that if `side` is -1."""
    kept = []
    last_scale, last_offset = fit[-1]
    last_beyond = side * (traded * last_scale + last_offset - limit)
    for scale, offset in fit:
        beyond = side * (traded * scale + offset - limit)
        if (last_beyond > 0) != (beyond > 0):
            share = beyond / (beyond - last_beyond)
            kept.append((scale + (last_scale - scale) * share, offset + (last_offset - offset) * share))
        if beyond <= 0:
            kept.append((scale, offset))
        last_scale, last_offset, last_beyond = scale, offset, beyond
    return kept
