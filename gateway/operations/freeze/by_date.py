"""Updates a snapshot's mainland stocks from whole-market days, with batch quotes as their witness."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil, isnan, nan

import anyio

from ....contracts.instrument import Instrument, market_today
from ....contracts.market import FACTS, MarketDay, Stock
from ....contracts.quotes import Tick
from ....contracts.reading import Candidate
from ....contracts.series import Bar, Bars, Series
from ....policies.calendar import Calendar
from ....policies.quotes import shows_close_of
from ....providers.quoting import Quoter
from ...routing.market import MarketUnread, day_sources, read_day
from ...routing.market_series import series_by_symbol
from ...routing.quotes import QuoteRead, has_quote, quoter
from ...routing.registry import ConfiguredProvider, ranked
from ...snapshots.appending import FrozenStock, frozen_stocks
from ...snapshots.snapshot import Snapshot
from ...snapshots.symbol_rows import SymbolReport
from ...snapshots.writer import Writer
from ...tasks import task_group
from ..operation import Context
from .contents import plan_for
from .costs import announce, cost_of_days, cost_of_requests, is_cheaper_by_date
from .reading import BulkReader

_HALF_TICK = 0.005
_Quotes = dict[str, tuple[ConfiguredProvider, Tick]]


@dataclass(frozen=True)
class DailyUpdate:
    """The part of an update that needs no request for a single symbol. A universe has its `stocks`."""

    context: Context
    reader: BulkReader
    writer: Writer
    calendar: Calendar
    stocks: Mapping[str, Stock] | None

    async def add(self, base: Snapshot, symbols: Collection[str]) -> dict[str, SymbolReport]:
        """Add those of the symbols whose new days raise no doubt, and return their reports."""
        reports: dict[str, SymbolReport] = {}
        frozen = [one for one in frozen_stocks(base) if one.instrument.symbol in symbols]
        for provider in day_sources(self.context.providers):
            own = [one for one in frozen if one.source == provider.name]
            if not own or self._leader(own[0].instrument) != provider.name:
                continue
            sessions = self.calendar.possible_sessions(min(one.first_new_day for one in own), self.writer.end)
            is_daily = self.stocks is not None and len(sessions) <= 1
            if is_daily or is_cheaper_by_date(provider, len(own), max(1, len(sessions))):
                try:
                    reports |= await self._add_from(provider, own, sessions)
                except MarketUnread:
                    if self.stocks is not None:
                        raise  # one failed request is no reason to send thousands
        return reports

    def _leader(self, instrument: Instrument) -> str | None:
        route = self.reader.route(plan_for(self.context, instrument, self.writer.start, self.writer.end))
        return route.series[0].name if route.series else None

    async def _add_from(
        self, provider: ConfiguredProvider, frozen: Sequence[FrozenStock], sessions: Sequence[date]
    ) -> dict[str, SymbolReport]:
        context, days = self.context, list[MarketDay]()
        quotes: _Quotes = {}
        trading = [one.instrument for one in frozen if not one.is_delisted]
        quoters = self._quoters(provider, sessions[-1]) if sessions else []
        costs = [cost_of_days(provider, len(sessions))]
        for first in quoters[:1]:
            batches = ceil(len(trading) / quoter(first).quote_batch)
            costs.append(cost_of_requests(first, batches, quoter(first).quote_pace))
        announce(context, len(sessions), "days", costs)
        async with task_group() as tasks:
            if quoters:
                tasks.start_soon(self._read_quotes, quoters, trading, sessions[-1], quotes)
            for day in sessions:
                context.on_progress(len(days), len(sessions))
                days.append(await self._read_day(provider, day))
        context.on_progress(len(days), len(sessions))
        firsts = {one.first_new_day for one in frozen}
        since = {first: series_by_symbol([one for one in days if one.day >= first]) for first in firsts}
        reports, now = {}, context.now
        for one in frozen:
            symbol = one.instrument.symbol
            new, (witness, tick) = since[one.first_new_day].get(symbol), quotes.get(symbol, (None, None))
            quoted = _as_series(symbol, witness, tick, sessions[-1]) if witness and tick else None
            listing = self.stocks.get(symbol) if self.stocks else None
            longer = one.appended(new, quoted, listing, self.writer.end, self.calendar, now)
            if longer and _are_borne_out(longer.event_days, new, days, tick):
                reports[symbol] = self.writer.add_rows(longer.symbol, longer.changes, self.calendar)
            await anyio.lowlevel.checkpoint()
        return reports

    async def _read_day(self, provider: ConfiguredProvider, day: date) -> MarketDay:
        if not (market := await read_day(self.context.router, provider, day)).symbols:
            raise MarketUnread(
                f"{provider.name} has not published {day}. A day comes about three hours after the close. "
                "Try again later, or give an earlier end."
            )
        return market

    def _quoters(self, leader: ConfiguredProvider, day: date) -> list[ConfiguredProvider]:
        """Return the other upstreams whose batch quotes can still show this day's close."""
        if not shows_close_of(day, self.calendar, self.context.now):
            return []
        enabled = (one for one in self.context.providers.having(Quoter) if one.enabled)
        others = (one for one in enabled if one.adapter.upstream != leader.adapter.upstream)
        return ranked((one for one in others if quoter(one).quote_batch > 1), "CN")

    async def _read_quotes(
        self,
        quoters: Sequence[ConfiguredProvider],
        instruments: Sequence[Instrument],
        day: date,
        found: _Quotes,
    ) -> None:
        """Fill `found` with the day's closing quotes. A vendor that fails a batch is not asked again."""
        context, calendar = self.context, self.calendar
        for provider in quoters:
            size = quoter(provider).quote_batch
            left = [one for one in instruments if one.symbol not in found and has_quote(provider, one)]
            for first in range(0, len(left), size):
                route = [[(provider, tuple(left[first : first + size]))]]
                [got] = await context.router.ask(QuoteRead(), route, context.budget())
                if got.value is None:
                    break
                ticks = ((symbol, tick) for symbol, tick in got.value.items() if isinstance(tick, Tick))
                for symbol, tick in ticks:
                    if market_today("CN", tick.time) == day and shows_close_of(day, calendar, tick.time):
                        found[symbol] = provider, tick


def _as_series(symbol: str, provider: ConfiguredProvider, tick: Tick, day: date) -> Candidate | None:
    if tick.mark or not (tick.last and tick.volume):
        return None
    bar = Bar(day, tick.last, tick.open, tick.high, tick.low, tick.volume, tick.amount)
    return Candidate(provider.source("CN"), Series(symbol, "market_price", Bars.of([bar]), 2))


def _are_borne_out(
    event_days: Sequence[date], new: Series | None, days: Sequence[MarketDay], tick: Tick | None
) -> bool:
    """Tell whether the reference prices have a second word. A revised close would look like an event too."""
    if new is None or not new.bars:
        return True
    last = days[-1].day
    has_last = new.facts and new.bars.day(-1) == last
    reference = new.facts.values[FACTS.index("previous_close"), -1] if new.facts and has_last else nan
    difference = abs(((tick and tick.last and tick.previous_close) or nan) - reference)
    going_ex = {one.day: one.with_events for one in days}

    def is_listed(day: date) -> bool:
        listed = going_ex.get(day)
        return day == last and not isnan(difference) if listed is None else new.symbol in listed

    if any(new.symbol in (going_ex.get(day) or ()) for day in set(new.bars.dates).difference(event_days)):
        return False  # the vendor lists an event that its reference price does not show
    return not difference > _HALF_TICK and all(map(is_listed, event_days))
