"""Cuts a reading back to what was public by the end of the request's `as_of` day."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time

from ..contracts.answer import Attempt
from ..contracts.arrays import Days, Floats, Mask, among, days_of, union
from ..contracts.instrument import Market, market_zone
from ..contracts.outcomes import Outcome
from ..contracts.reading import Candidate, Reading
from ..contracts.series import Bars, Series
from .calendar import Calendar
from .planning import Plan


def end_of(day: date, market: Market) -> datetime:
    return datetime.combine(day, time.max, market_zone(market))


def known_reading(plan: Plan, reading: Reading, calendar: Calendar) -> Reading:
    if (as_of := plan.request.as_of) is None:
        return reading
    candidates = known_candidates(plan, as_of, reading.candidates, calendar)
    # A payout's ratio is worked out from that day's NAV, so it is no more public than the NAV.
    days = (one.series.bars.day(-1) for one in candidates if one.series.bars)
    last = max([_due(plan, as_of, calendar), *days])
    emptied = {one.source.name for one in reading.candidates} - {one.source.name for one in candidates}
    begun = (
        one for one in reading.factors if min(one.factors.start, *one.factors.real_moves, date.max) <= last
    )
    return replace(
        reading,
        candidates=candidates,
        factors=tuple(replace(one, factors=one.factors.up_to(last)) for one in begun),
        attempts=tuple(_attempt(one, emptied, wider=reading.end > as_of) for one in reading.attempts),
    )


def known_candidates(
    plan: Plan, as_of: date, candidates: Sequence[Candidate], calendar: Calendar
) -> tuple[Candidate, ...]:
    """Return the candidates as they were on the `as_of` day, without those that had nothing to say yet."""
    due = _due(plan, as_of, calendar)
    # One vendor's announcement date also holds for the vendors that give none.
    early = union(days_of(()), *(_announced_early(one.series.bars, due, as_of) for one in candidates))
    cut = (replace(one, series=_series(one.series, as_of, due, early)) for one in candidates)
    return tuple(one for one in cut if not one.series.is_empty)


def _due(plan: Plan, as_of: date, calendar: Calendar) -> date:
    return calendar.due_through(plan.basis, end_of(as_of, calendar.market))


def _announced_early(bars: Bars, due: date, as_of: date) -> Days:
    return bars.days[is_announced(bars.days, bars.announced, as_of) & (bars.days > due.toordinal())]


def is_announced(days: Days, announced: Floats, as_of: date) -> Mask:
    """Tell of each day whether its NAV is known to have been public by `as_of`."""
    return (days <= announced) & (announced <= as_of.toordinal())


def _series(series: Series, as_of: date, due: date, early: Days) -> Series:
    def known(day: date | None) -> date | None:
        return day if day and day <= as_of else None

    days, published, factors = series.bars.days, series.published, series.factors
    return replace(
        series,
        # A NAV that was due but announced later stays: coverage hides it, and counts it as not published.
        bars=series.bars.where((days <= due.toordinal()) | among(days, early)),
        name=None,  # vendors give today's, and a mark such as ST tells what became of the company
        listed=known(series.listed),
        delisted=known(series.delisted),
        suspended=tuple(filter(known, series.suspended)),
        published=(published[0], min(published[1], as_of)) if published and known(published[0]) else None,
        reference_ratios={day: ratio for day, ratio in series.reference_ratios.items() if known(day)},
        factors=factors.up_to(as_of) if factors and known(factors.start) else None,
        provenance=None,  # its hash and dates are those of the whole reply
    )


def _attempt(attempt: Attempt, emptied: set[str], *, wider: bool) -> Attempt:
    if attempt.provider in emptied:
        return attempt.with_outcome(Outcome.EMPTY, "has no rows for this code and range")
    if wider and attempt.outcome is Outcome.PARTIAL:  # the days that it lacks may be later ones
        return attempt.with_outcome(Outcome.OK, None)
    return attempt
