"""Figures over the whole range. One that cannot be trusted is withheld, with the reason."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import fsum, sqrt
from typing import Literal

from ..contracts.answer import Metric
from ..contracts.instrument import Basis
from ..contracts.request import MetricName
from ..contracts.series import Bar
from .adjustment import Vouched
from .other_columns import Dissent
from .price_limits import unexplained_jump

SESSIONS_A_YEAR = 252
_DECIMALS = 6


class _Withheld(Exception):
    pass


@dataclass(frozen=True)
class Inputs:
    basis: Basis
    traded: Sequence[Bar]  # daily and as traded; never empty
    shown: Sequence[Bar]  # daily, adjusted as the rows are
    base: Bar | None
    why_no_base: str
    factors: Vouched | None
    why_no_factors: str
    kind: Literal["total", "price"]
    sessions: Sequence[date]  # from the base on
    unexplained: Sequence[date]
    disputed: Collection[date]
    dissents: Sequence[Dissent]


def compute(names: Sequence[MetricName], inputs: Inputs) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    for name in names:
        try:
            metrics[name] = _METRICS[name](inputs)
        except _Withheld as reason:
            metrics[name] = Metric(value=None, reason=str(reason))
    return metrics


def _period_return(inputs: Inputs) -> Metric:
    if inputs.base is None:
        raise _Withheld(inputs.why_no_base)
    return _return(inputs, [inputs.base, *inputs.traded])


def _interval_return(inputs: Inputs) -> Metric:
    return _return(inputs, inputs.traded)


def _return(inputs: Inputs, bars: Sequence[Bar]) -> Metric:
    days, values = _adjusted_closes(inputs, bars, at_least=2)
    _undisputed(inputs, (days[0], days[-1]))
    value = round(values[-1] / values[0] - 1, _DECIMALS)
    outside = [day for day in inputs.unexplained if not days[0] < day < days[-1]]
    return Metric(
        value=value, kind=inputs.kind, start=days[0], end=days[-1], note=_note(inputs, outside, days)
    )


def _max_drawdown(inputs: Inputs) -> Metric:
    days, values, note = _path(inputs, at_least=2)
    peak, worst, worst_peak, trough = 0, 0.0, 0, 0
    for index, value in enumerate(values):
        if value >= values[peak]:
            peak = index
        elif (fall := value / values[peak] - 1) < worst:
            worst, worst_peak, trough = fall, peak, index
    return Metric(
        value=round(worst, _DECIMALS), kind=inputs.kind, start=days[worst_peak], end=days[trough], note=note
    )


def _volatility(inputs: Inputs) -> Metric:
    days, values, note = _path(inputs, at_least=3)
    positions = (bisect_left(inputs.sessions, day) for day in days)
    # A move over several sessions, as a fund that publishes weekly makes, is scaled to one.
    moves = [
        (after / before - 1) / sqrt(max(1, there - here))
        for (here, before), (there, after) in pairwise(zip(positions, values, strict=True))
    ]
    mean = fsum(moves) / len(moves)
    variance = fsum((move - mean) ** 2 for move in moves) / (len(moves) - 1)
    value = round(sqrt(variance * SESSIONS_A_YEAR), _DECIMALS)
    return Metric(value=value, kind=inputs.kind, start=days[0], end=days[-1], note=note)


def _path(inputs: Inputs, at_least: int) -> tuple[list[date], list[float], str | None]:
    """From the close before the range, like `period_return`: the first day's move is part of the period."""
    base, factors = inputs.base, inputs.factors
    before = [base] if base and factors and factors.covers(base.date) else []
    days, values = _adjusted_closes(inputs, [*before, *inputs.traded], at_least)
    _undisputed(inputs, days)
    notes = [_note(inputs, inputs.unexplained, days)]
    if not before:
        notes.append(f"Starts at the close of {days[0]}, without that day's own move.")
    return days, values, _joined(*notes)


def _high(inputs: Inputs) -> Metric:
    return _extreme(inputs, max, "high")


def _low(inputs: Inputs) -> Metric:
    return _extreme(inputs, min, "low")


def _extreme(inputs: Inputs, pick: Callable[[list[float]], float], column: str) -> Metric:
    intraday: list[float | None] = [getattr(bar, column) for bar in inputs.shown]
    days = [bar.date for bar in inputs.shown]
    _undisputed(inputs, days)
    # A closing auction can end outside the day's reported range.
    values = [
        pick([bar.close, price or bar.close]) for bar, price in zip(inputs.shown, intraday, strict=True)
    ]
    value = pick(values)
    by_day = dict(zip(days, values, strict=True))
    for one in inputs.dissents:
        own = by_day.get(one.date) if one.column == column else None
        if own and (value == own or value != pick([value, own * one.theirs / one.served])):
            raise _Withheld(f"Vendors disagree on the {column} of {one.date}, which decides this figure.")
    notes = [_note(inputs, inputs.unexplained, days)]
    if inputs.basis == "market_price" and None in intraday:
        notes.append(f"Only the close is known on {intraday.count(None)} day(s).")
    return Metric(value=value, date=days[values.index(value)], note=_joined(*notes))


def _price_change(inputs: Inputs) -> Metric:
    first, last = inputs.traded[0], inputs.traded[-1]
    if first is last:
        raise _Withheld("It needs at least 2 closes.")
    _undisputed(inputs, (first.date, last.date))
    value = round(last.close / first.close - 1, _DECIMALS)
    outside = [day for day in inputs.unexplained if not first.date < day < last.date]
    as_traded = "As traded: a split or distribution counts as a fall." if inputs.kind == "total" else None
    note = _joined(as_traded, _note(inputs, outside, [last.date]))
    return Metric(value=value, kind="price", start=first.date, end=last.date, note=note)


def _adjusted_closes(inputs: Inputs, bars: Sequence[Bar], at_least: int) -> tuple[list[date], list[float]]:
    factors = inputs.factors
    if factors is None:
        raise _Withheld(inputs.why_no_factors)
    if jumps := [day for day in factors.jumps if day > bars[0].date]:
        raise _Withheld(unexplained_jump(jumps[0]))
    usable = [bar for bar in bars if factors.covers(bar.date)]
    if not factors.covers(bars[0].date) or len(usable) < at_least <= len(bars):
        raise _Withheld(factors.extent)
    if len(usable) < at_least:
        raise _Withheld(f"It needs at least {at_least} closes.")
    days = [bar.date for bar in usable]
    return days, [bar.close * scale for bar, scale in zip(usable, factors.multipliers(days), strict=True)]


def _undisputed(inputs: Inputs, days: Sequence[date]) -> None:
    if disputed := [day for day in days if day in inputs.disputed]:
        raise _Withheld(f"Vendors disagree on {disputed[0]}, which this figure uses.")


def _note(inputs: Inputs, missing: Sequence[date], used: Sequence[date]) -> str | None:
    notes = []
    if used[-1] < inputs.traded[-1].date:
        notes.append(f"Ends on {used[-1]}: later splits and distributions are not known.")
    if missing:
        notes.append(f"Not the whole range: {len(missing)} trading day(s) could not be read.")
    return _joined(*notes)


def _joined(*notes: str | None) -> str | None:
    return " ".join(filter(None, notes)) or None


_METRICS: dict[MetricName, Callable[[Inputs], Metric]] = {
    "period_return": _period_return,
    "interval_return": _interval_return,
    "max_drawdown": _max_drawdown,
    "volatility": _volatility,
    "high": _high,
    "low": _low,
    "price_change": _price_change,
}
