"""Reads a short range of many stocks as whole-market days, where that is quicker than by symbol."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from ....contracts.request import Query
from ....contracts.series import Series
from ...routing.market import MarketUnread, read_day
from ...routing.market_series import series_by_symbol
from ...routing.registry import ConfiguredProvider
from ..operation import Context
from .costs import announce, cost_of_days, duration
from .vendor_roles import VendorRoles


class SeriesByDate(NamedTuple):
    provider: str
    start: date
    end: date
    series: Mapping[str, Series]

    def covers(self, provider: str, query: Query) -> bool:
        """Tell whether these days can take the place of a read. They have no names and no listing dates."""
        is_same = (provider, query.start, query.end) == (self.provider, self.start, self.end)
        return is_same and query.listing is not None


async def begin_reads(context: Context, everyone: Sequence[VendorRoles]) -> SeriesByDate | None:
    """Say what the symbols should take. If whole-market days shorten that, read and return them."""
    costs = [(roles, cost) for roles in everyone for cost in roles.costs(context.providers)]
    by_symbol = [cost for _, cost in costs]
    listed = ((one.facts.name, one.query_for(one.facts.name)) for one in everyone if one.facts)
    # In an update, the few new symbols start earlier than the rest.
    if latest := max((one for one in listed if one[1].listing), key=lambda one: one[1].start, default=None):
        provider, query = context.providers[latest[0]], latest[1]
        days = SeriesByDate(provider.name, query.start, query.end, {})
        rest = [
            cost for roles, cost in costs if not days.covers(cost.provider, roles.query_for(cost.provider))
        ]
        calendar = await context.calendars.current("CN", context.budget())
        sessions = calendar.possible_sessions(days.start, days.end)
        # The witnesses are asked only after the last day has come.
        if (first := cost_of_days(provider, len(sessions))).seconds + duration(rest) < duration(by_symbol):
            announce(context, len(everyone), "symbols", [first], rest)
            if series := await _read(context, provider, sessions):
                context.on_stage("symbols", None)
                return days._replace(series=series)
    announce(context, len(everyone), "symbols", by_symbol)
    return None


async def _read(
    context: Context, provider: ConfiguredProvider, sessions: Sequence[date]
) -> Mapping[str, Series] | None:
    context.on_stage("days of the whole market", None)
    days = []
    for done, session in enumerate(sessions):
        context.on_progress(done, len(sessions))
        try:
            days.append(day := await read_day(context.router, provider, session))
        except MarketUnread:
            return None  # the reads by symbol find out whether the vendor is down
        if not day.symbols and session < context.today:
            return None  # the vendor may still have this day in each symbol's series
    return series_by_symbol(days)
