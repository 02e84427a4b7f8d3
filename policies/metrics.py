"""Computes figures over the whole range. One that is in doubt, or covers only part of it, is withheld."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from math import isfinite, prod
from typing import Literal, NamedTuple

from ..contracts.answer import Metric
from ..contracts.arrays import Days, Floats, among, days_of, ends_of, np
from ..contracts.errors import counted
from ..contracts.request import MetricName
from ..contracts.series import Bar, Bars
from . import messages
from .adjustment import ValidFactors
from .assessment import Assessment
from .calendar import DAY
from .column_votes import Dissent
from .event_claims import reference_price
from .price_limits import in_share_reform, price_limit
from .ranking import Choice
from .statistics import Returns, deepest_fall
from .total_return_indices import is_total_return_index

_DAYS_A_YEAR = 365.25
_NEARLY_A_YEAR = 350  # days; holidays can bring a year's two closes this near
_DECIMALS = 6
_USUAL_REACH = 0.15  # stands for the daily limit where there is none
_ONE_SIDE = "A range on one side of that day has its figures."


class _Withheld(Exception):
    """A figure cannot be given. It is `undefined` if it does not exist, so that no better read could help."""

    def __init__(self, reason: str, *, undefined: bool = False) -> None:
        super().__init__(reason)
        self.undefined = undefined


class _Closes(NamedTuple):
    """Closes with events undone, and a note on either end."""

    days: Days
    values: Floats
    note: str | None


class _UnsureExtreme(NamedTuple):
    """A day's high or low that is not known, or is disputed."""

    date: date
    times_close: float  # the furthest that it may lie, as a multiple of the close
    reason: str


class Inputs:
    """What the figures of one answer are computed from."""

    def __init__(
        self, assessment: Assessment, choice: Choice, shown: Bars, dissents: Sequence[Dissent]
    ) -> None:
        plan, calendar, primary = assessment.plan, assessment.calendar, choice.primary
        self.basis = plan.basis
        self.choice, self.dissents = choice, dissents
        self.traded = primary.bars  # daily and as traded; never empty
        self.from_base = primary.used
        self.first_day, self.last_day = ends_of(self.traded.days)
        self.shown = shown  # daily, adjusted as the rows are
        self.base = primary.base
        self.base_lost = primary.covered.base_lost  # there should be a base, but it could not be read
        self.why_no_base = messages.no_base(choice, plan)
        listed = choice.evidence.listed
        self.starts_in_range = listed is not None and listed >= plan.start  # there is no earlier value
        self.resumed_from = None if self.starts_in_range else _resumed_from(assessment, choice)
        self.factors = assessment.factors
        self.why_no_factors = messages.no_factors(assessment)
        self.newest_session = calendar.session_before(
            calendar.final_through(assessment.reading.read_at) + DAY
        )
        reinvests = is_total_return_index(plan.instrument.symbol) or any(
            one.candidate.series.reinvests for one in choice.ranked
        )
        self.is_total_index = reinvests and not plan.has_events
        self.shown_as_traded = plan.has_events and plan.request.adjust == "none"
        self.kind: Literal["total", "price"] = "total" if plan.has_events or reinvests else "price"
        since = (self.base or self.resumed_from or self.traded[0]).date
        self.sessions = np.concatenate((calendar.sessions(since, plan.start - DAY), primary.covered.expected))
        self.unexplained = primary.covered.unexplained
        self.doubtful = messages.doubtful_closes(choice)  # each day with its reason


def _resumed_from(assessment: Assessment, choice: Choice) -> Bar | None:
    """Return the reference price after a long suspension, which is the last close with its events undone."""
    covered = choice.primary.covered
    if covered.base or covered.base_lost:
        return None
    first = choice.primary.bars[0]
    if any(day < first.date for day in covered.unexplained):
        return None
    if in_share_reform(assessment.plan.instrument, first.date):
        return None
    prices = (reference_price(one.candidate.series, first) for one in choice.ranked)
    price = next(filter(None, prices), None)
    return Bar(assessment.calendar.session_before(assessment.plan.start), price) if price else None


def compute(names: Sequence[MetricName], inputs: Inputs) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    for name in names:
        try:
            with np.errstate(all="ignore"):
                metrics[name] = _METRICS[name](inputs)
        except _Withheld as withheld:
            metrics[name] = Metric(value=None, reason=str(withheld), undefined=withheld.undefined)
    return metrics


def _period_return(inputs: Inputs) -> Metric:
    return _return(inputs, _period_closes(inputs))


def _annualized_return(inputs: Inputs) -> Metric:
    """Compound over calendar days, since markets differ in their sessions a year."""
    closes = _period_closes(inputs)
    _require_adjustable(inputs, closes.days[[0, -1]])
    days = int(closes.days[-1] - closes.days[0])
    if not isfinite(rate := (closes.values[-1] / closes.values[0]) ** (_DAYS_A_YEAR / days) - 1):
        reason = f"The move of {counted(days, 'day')} is too large to compound to a year."
        raise _Withheld(reason, undefined=True)
    short = f"Extrapolated from {days} days, less than a year." if days < _NEARLY_A_YEAR else None
    return _figure(inputs, closes._replace(note=_joined(closes.note, short)), rate)


def _price_return(inputs: Inputs) -> Metric:
    if inputs.is_total_index:
        raise _Withheld("This index reinvests dividends. Ask for its price index.", undefined=True)
    closes = _period_closes(inputs)
    total, (first, last) = _return(inputs, closes), ends_of(closes.days)
    if inputs.base is None:
        if inputs.kind == "total":
            raise _Withheld(
                f"Trading was suspended until {inputs.first_day}, and that day's reference price does not "
                "tell a payout from a split."
            )
        return total
    factors = _factors_across(inputs, inputs.from_base.between(first, last))
    if day := factors.first_bare_ratio(first, last):
        raise _Withheld(
            f"No source that was read tells how much of the event on {day} was a payout and how much a "
            f"split. {_ONE_SIDE}"
        )
    shares = prod(one.split or 1 for one in factors.events if first < one.date <= last)
    end = inputs.traded.close[inputs.traded.position(last)] * shares
    return _figure(inputs, closes, end / inputs.base.close - 1).model_copy(update={"kind": "price"})


def _period_closes(inputs: Inputs) -> _Closes:
    if inputs.base is None and inputs.resumed_from is None:
        raise _Withheld(inputs.why_no_base, undefined=not inputs.base_lost)
    _require_read(day for day in inputs.unexplained if day > inputs.last_day)
    return _adjusted_closes(inputs, from_base=True, at_least=2)


def _interval_return(inputs: Inputs) -> Metric:
    _require_ends_read(inputs)
    return _return(inputs, _adjusted_closes(inputs, from_base=False, at_least=2))


def _return(inputs: Inputs, closes: _Closes) -> Metric:
    _require_adjustable(inputs, closes.days[[0, -1]])
    return _figure(inputs, closes, closes.values[-1] / closes.values[0] - 1)


def _max_drawdown(inputs: Inputs) -> Metric:
    closes = _daily_closes(inputs, at_least=2)
    return _figure(inputs, closes, *deepest_fall(closes.values))


def _volatility(inputs: Inputs) -> Metric:
    closes = _daily_closes(inputs, at_least=3)
    return _figure(inputs, closes, Returns.between(closes.days, closes.values, inputs.sessions).volatility)


def _figure(inputs: Inputs, closes: _Closes, value: float, first: int = 0, last: int = -1) -> Metric:
    """Return a figure that runs between the closes at these two positions."""
    start, end = date.fromordinal(closes.days[first]), date.fromordinal(closes.days[last])
    value = round(float(value), _DECIMALS)
    return Metric(value=value, kind=inputs.kind, start=start, end=end, note=closes.note)


def _daily_closes(inputs: Inputs, at_least: int) -> _Closes:
    """Return the adjusted closes from the one before the range, since the first day's move counts."""
    _require_read(inputs.unexplained)
    if not (inputs.base or inputs.resumed_from or inputs.starts_in_range):
        raise _Withheld(inputs.why_no_base, undefined=not inputs.base_lost)
    days, values, note = _adjusted_closes(inputs, from_base=True, at_least=at_least)
    _require_adjustable(inputs, days)
    first_day = f"Starts at the first close, on {ends_of(days)[0]}." if inputs.starts_in_range else None
    return _Closes(days, values, _joined(note, first_day))


def _sure_rows(inputs: Inputs) -> Bars:
    """Return the daily rows, if they are all there and no close is in doubt."""
    _require_read(inputs.unexplained)
    shown = inputs.shown
    if len(shown) < len(inputs.traded):
        needed = _with_newest_left_out(inputs, inputs.traded, 1)
        _factors_across(inputs, needed)
        _require_adjustable(inputs, needed.days)
    _require_believed(inputs, shown.days)
    return shown


def _extreme_close(inputs: Inputs, sign: int) -> Metric:
    shown = _sure_rows(inputs)
    best, (start, end) = int((sign * shown.close).argmax()), ends_of(shown.days)
    return Metric(
        value=shown.close.item(best),
        kind="price" if inputs.shown_as_traded else inputs.kind,
        start=start,
        end=end,
        date=shown.day(best),
        note=_ends_early(inputs, shown.days),
    )


def _extreme(inputs: Inputs, column: str, sign: int) -> Metric:
    """Return the highest high with a `sign` of 1, or the lowest low with one of -1."""
    shown = _sure_rows(inputs)
    intraday = shown.column(column)
    is_known = intraday > 0
    # A closing auction can end outside the day's reported range.
    reach = np.maximum(sign * shown.close, sign * np.where(is_known, intraday, shown.close))
    best = int(reach.argmax())
    for one in _unsure_extremes(inputs, column, sign):
        at = shown.position(one.date)
        if at < len(shown) and shown.days[at] == one.date.toordinal():
            decides = reach[at] == reach[best] and is_known[at]
            if decides or sign * shown.close[at] * one.times_close > reach[best]:
                raise _Withheld(f"{one.reason}, and it could decide this figure.")
    closes_only = inputs.basis == "market_price" and not is_known.any()
    note = _joined(
        _ends_early(inputs, shown.days), "Only the close of each day is known." if closes_only else None
    )
    return Metric(value=sign * float(reach[best]), date=shown.day(best), note=note)


def _unsure_extremes(inputs: Inputs, column: str, sign: int) -> Iterator[_UnsureExtreme]:
    choice, bars = inputs.choice, inputs.traded
    for one in inputs.dissents:
        if one.column == column:
            times = one.theirs / bars.close[bars.position(one.date)]
            yield _UnsureExtreme(one.date, times, f"Vendors disagree on the {column} of {one.date}")
    lacking = np.isnan(bars.column(column))
    if not lacking.any():
        return
    if lacking.all() and not any(one.column == column for one in choice.primary.outliers):
        return  # the source gives closes alone
    witnesses = [one.bars for one in choice.ranked if one is not choice.primary]
    for bar in bars.where(lacking):
        theirs = [price for one in witnesses if (price := getattr(one.on(bar.date) or bar, column))]
        limit = price_limit(choice.evidence.instrument, bar.date) or _USUAL_REACH
        furthest = max if sign > 0 else min
        times = furthest(theirs) / bar.close if theirs else ((1 + limit) / (1 - limit)) ** sign
        yield _UnsureExtreme(bar.date, times, f"The {column} of {bar.date} is not known")


def _price_change(inputs: Inputs) -> Metric:
    _require_ends_read(inputs)
    if len(inputs.traded) < 2:
        raise _Withheld("It needs at least 2 closes.", undefined=True)
    _require_believed(inputs, inputs.traded.days[[0, -1]])
    note = "As traded: a split or distribution counts as a fall." if inputs.kind == "total" else None
    value = round(float(inputs.traded.close[-1] / inputs.traded.close[0]) - 1, _DECIMALS)
    return Metric(value=value, kind="price", start=inputs.first_day, end=inputs.last_day, note=note)


def _adjusted_closes(inputs: Inputs, *, from_base: bool, at_least: int) -> _Closes:
    bars, resumed = (inputs.from_base, inputs.resumed_from) if from_base else (inputs.traded, None)
    bars = _with_newest_left_out(inputs, bars, at_least - bool(resumed))
    factors = _factors_across(inputs, bars)
    if len(bars) + bool(resumed) < at_least:
        raise _Withheld(f"It needs at least {at_least} closes.", undefined=True)
    scales = factors.multipliers(bars.days)
    days, values, note = bars.days, bars.close * scales, _ends_early(inputs, bars.days)
    if resumed is None:
        return _Closes(days, values, note)
    start = f"Trading was suspended until {ends_of(days)[0]}, so this starts at that day's reference price."
    days, values = np.append(resumed.date.toordinal(), days), np.append(resumed.close * scales[0], values)
    return _Closes(days, values, _joined(start, note))


def _with_newest_left_out(inputs: Inputs, bars: Bars, at_least: int) -> Bars:
    """Drop the newest session if its close came before its factor. No other day may be left out."""
    factors, (first, last) = inputs.factors, ends_of(bars.days)
    if factors is None or last <= factors.end or last < inputs.newest_session or len(bars) <= at_least:
        return bars
    lacks_more = any(day.toordinal() > bars.days[-2] for day in inputs.unexplained)
    return bars if lacks_more or factors.doubt_between(first, last) else bars[:-1]


def _factors_across(inputs: Inputs, bars: Bars) -> ValidFactors:
    factors, (first, last) = inputs.factors, ends_of(bars.days)
    if factors is None:
        raise _Withheld(inputs.why_no_factors)
    if doubt := factors.doubt_between(first, last):
        raise _Withheld(f"{doubt} {_ONE_SIDE}")
    if not (factors.covers(first) and factors.covers(last)):
        raise _Withheld(inputs.why_no_factors)
    return factors


def _require_adjustable(inputs: Inputs, days: Days) -> None:
    """Withhold a figure that uses the adjusted close of a day that is in doubt."""
    _require_none_of(inputs.doubtful, days)
    _require_none_of(inputs.factors.undated if inputs.factors else {}, days)


def _require_believed(inputs: Inputs, days: Days) -> None:
    _require_none_of(inputs.doubtful, days)
    first, last = ends_of(days)
    for doubt in inputs.factors.doubts if inputs.factors else ():
        if doubt.of_closes and first < doubt.date <= last:
            raise _Withheld(f"{doubt.reason} {_ONE_SIDE}")


def _require_none_of(reasons: Mapping[date, str], days: Days) -> None:
    if reasons and len(used := days[among(days, days_of(reasons))]):
        raise _Withheld(f"{reasons[date.fromordinal(used[0])].removesuffix('.')}, which this figure uses.")


def _require_ends_read(inputs: Inputs) -> None:
    _require_read(day for day in inputs.unexplained if not inputs.first_day < day < inputs.last_day)


def _require_read(missing: Iterable[date]) -> None:
    if days := list(missing):
        raise _Withheld(
            f"{counted(len(days), 'trading day')} that it needs could not be read, the first on {days[0]}."
        )


def _ends_early(inputs: Inputs, used: Days) -> str | None:
    if (last := date.fromordinal(used[-1])) == inputs.last_day:
        return None
    return f"Ends on {last}: the newest session's splits and distributions are not known yet."


def _joined(*notes: str | None) -> str | None:
    return " ".join(filter(None, notes)) or None


_METRICS: dict[MetricName, Callable[[Inputs], Metric]] = {
    "period_return": _period_return,
    "interval_return": _interval_return,
    "max_drawdown": _max_drawdown,
    "volatility": _volatility,
    "high": partial(_extreme, column="high", sign=1),
    "low": partial(_extreme, column="low", sign=-1),
    "price_change": _price_change,
    "price_return": _price_return,
    "annualized_return": _annualized_return,
    "highest_close": partial(_extreme_close, sign=1),
    "lowest_close": partial(_extreme_close, sign=-1),
}
