"""Turns a request into the instrument and the days that will be read."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from ..contracts.arguments import check_order
from ..contracts.dates import span_start
from ..contracts.instrument import Basis, Instrument, market_today
from ..contracts.request import METRICS_FROM_BASE, METRICS_WITH_EVENTS, HistoryRequest, Query
from .calendar import Calendar
from .checks import is_real_day

# Read before `start` too: `period_return` needs the last close before it, across any holiday.
LOOKBACK = timedelta(days=30)


@dataclass(frozen=True)
class Plan:
    request: HistoryRequest
    instrument: Instrument
    basis: Basis
    start: date
    end: date  # as requested
    last_day: date  # `end`, held back to today and to `as_of`

    @cached_property
    def query(self) -> Query:
        return Query(self.instrument, self.basis, self.start - LOOKBACK, self.last_day, self.start)

    @property
    def needs_base(self) -> bool:
        return not METRICS_FROM_BASE.isdisjoint(self.request.metrics)

    @property
    def has_events(self) -> bool:
        return self.instrument.type != "index"

    @property
    def needs_factors(self) -> bool:
        adjusts = self.request.adjust != "none" or not METRICS_WITH_EVENTS.isdisjoint(self.request.metrics)
        return (adjusts or bool(self.request.indicators)) and self.has_events

    @property
    def needs_payouts(self) -> bool:
        """Whether each event's payout must be told from its split, which a ratio alone does not do."""
        return "price_return" in self.request.metrics and self.has_events

    def may_have_values(self, calendar: Calendar) -> bool:
        days = range(self.start.toordinal(), self.last_day.toordinal() + 1)
        query = self.query
        return any(is_real_day(date.fromordinal(day), query, calendar) for day in days)


def make_plan(
    request: HistoryRequest, instrument: Instrument, basis: Basis, calendar: Calendar, now: datetime
) -> Plan:
    today = market_today(instrument.market, now)
    viewpoint = min(today, request.as_of or today)
    end = request.end or max(viewpoint, request.start or viewpoint)
    start = request.start or span_start("1y", min(end, viewpoint))
    check_order(start, end)
    return Plan(request, instrument, basis, start, end, min(end, viewpoint))
