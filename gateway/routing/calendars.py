"""Extends the packaged calendars from vendors once a request runs past them."""

from dataclasses import replace
from datetime import date
from functools import lru_cache, reduce
from operator import itemgetter
from typing import NamedTuple

import anyio

from ...bridges.call import Call
from ...contracts.instrument import Market, market_today
from ...contracts.series import CalendarSpan
from ...policies.calendar import DAY, Calendar
from ..packaged_calendars import packaged_calendar
from ..storage.cache import Cached, CachePolicy
from ..storage.store import Records, Store
from ..tasks import task_group
from .attempts import ProviderRequest
from .read import Budget, Read
from .registry import ConfiguredProvider, ranked
from .router import Dispatch, Router
from .single_flight import Flight

_REFRESH_AFTER = 7 * 86400  # exchanges add holidays at short notice
_RETRY_AFTER = 300
_REMEMBER_FOR = 5.0  # seconds for which the store is not asked again, since every read needs a calendar
_POLICY = CachePolicy(
    "2/calendar/", CalendarSpan, 3650 * 86400, worth=lambda span: span.end.toordinal(), durable=True
)


class _CalendarQuery(NamedTuple):
    market: Market
    year: int


class _CalendarRead(Read[_CalendarQuery, CalendarSpan]):
    purpose = "calendar"
    cache = _POLICY
    after_failure = "ask"  # it has its own interval between attempts

    def __init__(self, asked_at: Records[float]) -> None:
        self._asked_at = asked_at

    async def fetch(self, provider: ConfiguredProvider, query: _CalendarQuery, call: Call) -> CalendarSpan:
        # This is noted however the read ends: one that hangs must not recur with each request.
        await self._asked_at.update(self.cache_key(provider, query), lambda _: call.now.timestamp())
        first = packaged_calendar(query.market).last_confirmed + DAY
        return await provider.adapter.calendar(query.market, first, date(query.year, 12, 31), call)

    def key(self, query: _CalendarQuery) -> str:
        return f"calendar/{query.market}"


class CalendarUpdate(NamedTuple):
    flight: Flight[Calendar]
    dispatch: Dispatch[_CalendarQuery, CalendarSpan]


class Calendars:
    def __init__(self, router: Router, state: Store) -> None:
        self._router, self._clock = router, router.clock
        self._asked_at = Records(state, "2/calendar-asked/", float, 0.0, keep_for=86400)
        self._read = _CalendarRead(self._asked_at)
        self._updates: dict[Market, CalendarUpdate] = {}
        self._remembered: dict[Market, tuple[float, list[Cached[CalendarSpan]]]] = {}

    async def known(self, market: Market) -> Calendar:
        """Return the calendar as far as it is known, without asking a vendor."""
        return _extended(market, tuple(one.value for one in await self._stored(market) if one.value))

    async def current(self, market: Market, budget: Budget) -> Calendar:
        """Return the calendar through today, if that is known or a vendor gives it within the grace."""
        if update := await self.update(market, market_today(market, self._clock()), budget):
            grace = self._router.settings.routing.grace
            with anyio.move_on_after(min(grace, budget.seconds_left / 2)):
                await update.flight.wait()
        return await self.known(market)

    async def update(self, market: Market, day: date, budget: Budget) -> CalendarUpdate | None:
        """Start or join a read of the calendar, if `day` needs one and some provider can be asked."""
        if day <= packaged_calendar(market).last_confirmed or budget.cache == "only":
            return None
        now = self._clock().timestamp()
        for load in (self._stored, self._loaded):  # Another process may have read it just now.
            is_recent = any(0 <= now - one.read_at < _REFRESH_AFTER for one in await load(market))
            if day <= (known := (await self.known(market)).last_confirmed) and is_recent:
                return None
        # A shorter span would not replace the stored one.
        query = _CalendarQuery(market, max(day, known).year)
        route = [[(one, query)] for one in self._providers(market) if await self._is_due(one, query, now)]
        if (running := self._updates.get(market)) and not running.flight.done:
            return running
        if not route:
            return None
        # It outlives the request, so it has a deadline of its own.
        whole = replace(budget, deadline=self._router.budget().deadline, cache="refresh")
        dispatch = Dispatch(self._router, self._read, whole)

        async def read() -> Calendar:
            await dispatch.run(route)
            await self._loaded(market)
            return await self.known(market)

        self._updates[market] = CalendarUpdate(self._router.flights.start(query, read), dispatch)
        return self._updates[market]

    async def _is_due(self, provider: ConfiguredProvider, query: _CalendarQuery, now: float) -> bool:
        if 0 <= now - await self._asked_at.get(self._read.cache_key(provider, query)) < _RETRY_AFTER:
            return False
        backoff = await self._router.attempts.backoff(ProviderRequest(self._read, provider, query))
        return backoff is None or backoff.kind == "avoided"

    async def _stored(self, market: Market) -> list[Cached[CalendarSpan]]:
        until, stored = self._remembered.get(market, (0.0, []))
        return stored if anyio.current_time() < until else await self._loaded(market)

    async def _loaded(self, market: Market) -> list[Cached[CalendarSpan]]:
        """Read every provider's calendar from the store at once."""
        providers, until = self._providers(market), anyio.current_time() + _REMEMBER_FOR
        stored = [Cached[CalendarSpan]()] * len(providers)

        async def load(at: int) -> None:
            key = self._read.cache_key(providers[at], _CalendarQuery(market, 0))
            stored[at] = await self._router.cache.get(_POLICY, key)

        async with task_group() as tasks:
            for at in range(len(providers)):
                tasks.start_soon(load, at)
        # Of loads that overlap, the one that began last counts.
        self._remembered[market] = max(
            (until, stored), self._remembered.get(market, (0.0, [])), key=itemgetter(0)
        )
        return stored

    def _providers(self, market: Market) -> list[ConfiguredProvider]:
        able = (one for one in self._router.providers if market in one.adapter.calendars)
        return ranked((one for one in able if one.enabled), market)


@lru_cache(maxsize=16)
def _extended(market: Market, spans: tuple[CalendarSpan, ...]) -> Calendar:
    return reduce(Calendar.extended, spans, packaged_calendar(market))
