"""Measures an instrument against a benchmark, always between the same two closes."""

from datetime import date

from ..contracts.answer import Metric
from ..contracts.arrays import among, dates_of, ends_of
from ..contracts.periods import Period
from .calendar import DAY
from .performance import (
    Performance,
    WholeHistory,
    figure,
    is_still,
    never_varies,
    noted,
    ratio,
    too_few,
    withheld,
)
from .statistics import Returns

_DAILY = ("beta", "tracking_error", "information_ratio")
RELATIVE_METRICS = ("excess_return", *_DAILY)
_STEPS_BACK = 6  # one market's holiday can lead into the other's

_Pair = tuple[Performance, Performance]


def relative_metrics(own: WholeHistory, benchmark: WholeHistory, start: date, end: date) -> dict[str, Metric]:
    """Return the excess return, beta, tracking error and information ratio.

    If either lists within the range, the figures start at its first close, as `interval_return` does.
    """
    wholes = [one.over(start, end, daily=True).answer for one in (own, benchmark)]
    first = max(
        (one.actual_start for one in wholes if one.actual_start and not one.has_earlier_values), default=None
    )
    if first:
        first = _first_shared(own, benchmark, first, end)
    pair = _between_shared_closes(own, benchmark, first + DAY if first else start, end, daily=True)
    if isinstance(pair, Metric):
        return dict.fromkeys(RELATIVE_METRICS, pair)
    excess = _excess(pair, [one.over(start, end) for one in (own, benchmark)])
    return {"excess_return": excess, **_daily_metrics(*pair)}


def period_excess(own: WholeHistory, benchmark: WholeHistory, period: Period) -> Metric:
    for whose, history in (("Its own", own), ("The benchmark's", benchmark)):
        if (whole := history.period_return(period)).value is None:
            return withheld(f"{whose} return is withheld.", undefined=whole.undefined)
    pair = _between_shared_closes(own, benchmark, period.start, period.end, daily=False)
    if isinstance(pair, Metric):
        return pair
    return _excess(pair, [one.over(period.start, period.end) for one in (own, benchmark)])


def _first_shared(own: WholeHistory, benchmark: WholeHistory, first: date, end: date) -> date:
    """Return the first day, from `first` on, on which both have a close."""
    mine, theirs = (one.over(first, end).answer.rows for one in (own, benchmark))
    if not (mine.length and theirs.length):
        return first
    return min(dates_of(mine.days()[among(mine.days(), theirs.days())][:1]), default=first)


def _between_shared_closes(
    own: WholeHistory, benchmark: WholeHistory, start: date, end: date, *, daily: bool
) -> _Pair | Metric:
    """Move each end of the range back to a day on which both closed, or return why that cannot be done."""
    for _ in range(_STEPS_BACK):
        pair = own.over(start, end, daily=daily), benchmark.over(start, end, daily=daily)
        mine, theirs = (one.metrics["period_return"] for one in pair)
        if lack := _lack(mine, theirs):
            return lack
        assert mine.start and mine.end and theirs.start and theirs.end
        if (mine.start, mine.end) == (theirs.start, theirs.end):
            return pair
        if mine.start != theirs.start:
            start = min(mine.start, theirs.start) + DAY
        if mine.end != theirs.end:
            end = min(mine.end, theirs.end)
    return withheld("It shares no close with the benchmark near the ends of this range.", undefined=True)


def _lack(mine: object, theirs: object) -> Metric | None:
    """Return the first of the two that is a withheld figure, as the reason to withhold one that needs it."""
    if isinstance(mine, Metric) and mine.value is None:
        return mine
    if isinstance(theirs, Metric) and theirs.value is None:
        return withheld(f"Benchmark: {theirs.reason}", undefined=theirs.undefined)
    return None


def _excess(pair: _Pair, shown: list[Performance]) -> Metric:
    """Return the difference of two returns. If the answer shows other ones, the note gives these."""
    mine, theirs = returns = [one.metrics["period_return"] for one in pair]
    assert mine.value is not None and theirs.value is not None
    is_shown = returns == [one.metrics["period_return"] for one in shown]
    note = None if is_shown else f"On shared dates: {mine.value:+.2%} against {theirs.value:+.2%}."
    return noted(figure(_with_both_notes(*pair), mine.value - theirs.value), note)


def _with_both_notes(own: Performance, benchmark: Performance) -> Metric:
    """Return its own return, also with the note on the benchmark's, such as a start at a reference price."""
    mine, theirs = (one.metrics["period_return"] for one in (own, benchmark))
    return mine if theirs.note in (None, mine.note) else noted(mine, f"Benchmark: {theirs.note}")


def _daily_metrics(own: Performance, benchmark: Performance) -> dict[str, Metric]:
    mine, theirs = own.daily_values, benchmark.daily_values
    if isinstance(mine, Metric) or isinstance(theirs, Metric):
        return dict.fromkeys(_DAILY, _lack(mine, theirs) or withheld("There are no daily values."))
    days = mine.days[among(mine.days, theirs.days)]
    if lack := too_few(days):
        return dict.fromkeys(_DAILY, lack)
    ends = ends_of(days)
    sessions = own.calendar.sessions(*ends)
    sessions = sessions[among(sessions, benchmark.calendar.sessions(*ends))]
    moves, others = (
        Returns.between(days, one.closes[among(one.days, days)], sessions) for one in (mine, theirs)
    )
    active, like = moves.less(others), _with_both_notes(own, benchmark)
    return {
        "beta": never_varies("The benchmark") if is_still(others) else ratio(like, moves.beta(others), days),
        "tracking_error": figure(like, active.volatility, days),
        "information_ratio": never_varies("Its difference from the benchmark")
        if is_still(active)
        else ratio(like, active.yearly_mean / active.volatility, days),
    }
