"""Measures one instrument over any part of the days read for it, in its own currency or another."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

from ..contracts.answer import Answer, Metric
from ..contracts.arrays import Days, Floats, among, days_of, ends_of, np, span
from ..contracts.periods import Period
from ..contracts.request import MetricName
from . import answering, messages
from .assessment import Assessment, assess
from .calendar import DAY, Calendar
from .conversion import Conversion
from .statistics import Returns, deepest_fall

FEWEST_RETURNS = 15  # for a ratio or a beta; a month with holidays has about as many
_STILL = 1e-9  # a yearly volatility below this is only rounding
_DECIMALS = 6
_RATIO_DECIMALS = 4
_RETURNS = ("period_return", "interval_return")


class Values(NamedTuple):
    """Closes with splits and distributions undone."""

    days: Days
    closes: Floats


class Performance:
    """The figures of one history. With a `conversion`, they and the values are in its currency."""

    def __init__(self, answer: Answer, calendar: Calendar, conversion: Conversion | None = None) -> None:
        self.answer, self.calendar, self._conversion = answer, calendar, conversion

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        answer = self.answer
        if not answer.rows.length:
            absent = Metric(value=None, reason=answer.reason, undefined=answer.status == "no_data")
            return dict.fromkeys(answer.metrics, absent)
        if self._conversion is None:
            return answer.metrics
        return {name: self._converted(name, one, self._conversion) for name, one in answer.metrics.items()}

    @cached_property
    def values(self) -> Values | None:
        """The sound values from the base close on, or none if the one that a return starts from is not."""
        if (own := self._own_values) is None or self._conversion is None:
            return own
        closes = own.closes * self._conversion.on(own.days)
        known = ~np.isnan(closes)
        return Values(own.days[known], closes[known]) if known[0] else None

    @property
    def daily_values(self) -> Values | Metric:
        """Every value that the volatility uses, or that figure if it is withheld."""
        figure, values = self.metrics["volatility"], self.values
        if not (figure.start and figure.end):
            return figure
        if values is None:
            return withheld("The first close is in doubt.")
        if ends_of(values.days) == (figure.start, figure.end):
            return values
        used = span(values.days, figure.start, figure.end)
        return Values(values.days[used], values.closes[used])

    def sharpe(self, risk_free: float) -> Metric:
        if isinstance(values := self.daily_values, Metric):
            return values
        like = self.metrics["volatility"]
        if lack := too_few(values.days):
            return lack
        if not like.value:
            return never_varies("Its value")
        return ratio(like, (self._moves(values).yearly_mean - risk_free) / like.value)

    @cached_property
    def _own_values(self) -> Values | None:
        answer = self.answer
        if not answer.rows.length:
            return None
        days, closes = (
            answer.rows.days(),
            answer.rows.numbers("nav" if answer.basis == "unit_nav" else "close"),
        )
        if base := answer.base:
            days, closes = (
                np.concatenate(([base.date.toordinal()], days)),
                np.concatenate(([base.value], closes)),
            )
        if not answer.doubtful_days:
            return Values(days, closes)
        sound = ~among(days, days_of(answer.doubtful_days))
        return Values(days[sound], closes[sound]) if sound[0] else None

    def _moves(self, values: Values) -> Returns:
        return Returns.between(*values, self.calendar.sessions(*ends_of(values.days)))

    def _converted(self, name: str, own: Metric, conversion: Conversion) -> Metric:
        if not (own.value is not None and own.start and own.end):
            return own
        if name in _RETURNS:
            days = days_of([own.start, own.end])
            if lack := conversion.lack(days):
                return withheld(lack)
            before, after = conversion.on(days).tolist()
            return figure(own, (1 + own.value) * after / before - 1)
        if (whole := self._own_values) is None:
            return withheld("The first close is in doubt.")
        # A drawdown's own dates are only those of its peak and its trough.
        used = span(whole.days, date.min, self.answer.metrics["volatility"].end or date.max)
        days = whole.days[used]
        if lack := conversion.lack(days):
            return withheld(lack)
        closes = whole.closes[used] * conversion.on(days)
        if name == "volatility":
            return figure(own, self._moves(Values(days, closes)).volatility)
        fall, peak, trough = deepest_fall(closes)
        return figure(own, fall, days[[peak, trough]])


class WholeHistory:
    """All that was read of one instrument. Each part of it is judged as a history of those days would be."""

    def __init__(
        self,
        whole: Answer,
        calendar: Calendar,
        pinned: Callable[[Assessment], Assessment] = lambda assessment: assessment,
    ) -> None:
        """`pinned` holds an assessment to a snapshot's values."""
        self.whole, self.calendar, self._pinned = whole, calendar, pinned
        self.conversion: Conversion | None = None  # set it before any part is measured
        self._parts: dict[tuple[date, date], Performance] = {}

    @cached_property
    def first_day(self) -> date | None:
        """The first day for which any source gave a value, if the evidence was kept and one did."""
        _, reading, _ = self.whole.evidence or (None, None, None)
        series = (one.series.bars for one in reading.candidates) if reading else ()
        return min((bars.day(0) for bars in series if bars), default=None)

    @property
    def is_read(self) -> bool:
        return bool(self.whole.source or self.first_day)

    def over(self, start: date, end: date, *, daily: bool = False) -> Performance:
        """Return the performance of these days. Without `daily`, it may have only `period_return`."""
        part = self._parts.get((start, end))
        if part is None or (daily and "volatility" not in part.answer.metrics):
            names: tuple[MetricName, ...] | None = None if daily else ("period_return",)
            part = Performance(self._judged(start, end, names), self.calendar, self.conversion)
            self._parts[start, end] = part
        return part

    def period_return(self, period: Period) -> Metric:
        if self.calendar.session_from(period.start) < (first := self.whole.requested_start):
            return withheld(f"The snapshot holds only the days from {first} on.")
        part = self.over(period.start, period.end)
        own = part.metrics["period_return"]
        if own.value is None:
            return self._if_too_early(period, part.answer) or own
        last_gap = next(iter(part.answer.coverage.gaps[-1:]), None)
        if last_gap and own.end and last_gap.start > own.end and last_gap.reason in ("suspended", "delisted"):
            return noted(own, f"Part of the period: {last_gap.reason} from {last_gap.start}.")
        # The year's last values may not be out yet, as a NAV is not in the first days of January.
        is_short = (
            period.name.isdecimal() and own.end and self.calendar.session_from(own.end + DAY) <= period.end
        )
        return noted(own, "Part of the year.") if period.is_part_year or is_short else own

    def _if_too_early(self, period: Period, part: Answer) -> Metric | None:
        """Return one short reason for all periods that begin before the first value, if this one does."""
        first = self.first_day or date.min
        reasons = {gap.reason for gap in part.coverage.gaps if gap.start < first}
        if period.start > first or "suspended" in reasons:
            return None
        if "not_listed" in reasons or not part.has_earlier_values:
            return withheld(f"Its history starts on {first}.", undefined=True)
        return withheld(f"No source gave a value before {first}.")

    def _judged(self, start: date, end: date, names: tuple[MetricName, ...] | None) -> Answer:
        whole = self.whole
        if whole.evidence is None or (start, end) == (whole.requested_start, whole.requested_end):
            return whole
        plan, reading, calendar = whole.evidence
        request = plan.request.model_copy(update={"metrics": names}) if names else plan.request
        plan = replace(plan, request=request, start=start, end=end, last_day=min(end, plan.last_day))
        if not plan.may_have_values(calendar):
            reason = messages.nothing_to_read(plan)
            return answering.without_rows(plan, whole.origin, "no_data", reason, "Ask for other dates.")
        part = answering.compose(self._pinned(assess(plan, reading, calendar, reading.read_at)), whole.origin)
        changes: dict[str, object] = {"snapshot_id": whole.snapshot_id}
        if whole.cache.state == "stale":
            status = whole.status if part.rows.length else "unavailable"
            changes |= {"status": status, "reason": whole.reason, "next_step": whole.next_step}
        return part.model_copy(update=changes)


def figure(like: Metric, value: float, days: Days | None = None, decimals: int = _DECIMALS) -> Metric:
    """Return a figure of the same kind as another, between its dates or the ends of `days`."""
    start, end = (like.start, like.end) if days is None else ends_of(days)
    return Metric(value=round(value, decimals), kind=like.kind, start=start, end=end, note=like.note)


def ratio(like: Metric, value: float, days: Days | None = None) -> Metric:
    return figure(like, value, days, _RATIO_DECIMALS)


def withheld(reason: str, *, undefined: bool = False) -> Metric:
    return Metric(value=None, reason=reason, undefined=undefined)


def noted(metric: Metric, note: str | None) -> Metric:
    if metric.value is None or not note:
        return metric
    return metric.model_copy(update={"note": f"{note} {metric.note}" if metric.note else note})


def too_few(days: Days) -> Metric | None:
    if len(days) > FEWEST_RETURNS:
        return None
    reason = f"It needs at least {FEWEST_RETURNS} daily returns, and has {max(0, len(days) - 1)}."
    return withheld(reason, undefined=True)


def is_still(moves: Returns) -> bool:
    return moves.volatility < _STILL


def never_varies(subject: str) -> Metric:
    return withheld(f"{subject} never varies in this range.", undefined=True)
