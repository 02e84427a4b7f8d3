"""From a request for a history to its answer, through the cache or the vendors."""

from collections.abc import Hashable
from functools import partial

import anyio

from ....contracts.answer import Answer, Origin, Status
from ....contracts.errors import RequestError
from ....contracts.instrument import Basis
from ....contracts.reading import Reading
from ....contracts.request import HistoryRequest
from ....policies import answering, messages
from ....policies.assessment import Assessment, assess
from ....policies.identity import may_be_fund, not_served, renumbering, resolve
from ....policies.planning import Plan, make_plan
from ....policies.renumbered import NEW_SYMBOLS
from ..calendars import Calendars
from ..read import Budget
from ..router import Router
from .attempts import PlannedRead, SeriesAttempts
from .cache import SeriesCache
from .scheduler import PatientScheduler, Scheduler

_STALE_SECONDS = 0.2  # how long past the deadline a store may take to give an old reading


class SeriesReader:
    def __init__(self, router: Router, calendars: Calendars, cache: SeriesCache, origin: Origin) -> None:
        self._router, self._calendars, self._cache, self._origin = router, calendars, cache, origin

    async def answer(self, basis: Basis, request: HistoryRequest, budget: Budget) -> Answer:
        """Return every row. Whatever vendors do ends in an answer, and a bad request in `RequestError`."""
        planned = await self._planned(basis, request, budget)
        plan, route, calendar, now, _ = planned
        if plan.instrument.type == "other":
            step = "Use a vendor's own tools for it, through a native mount."
            if may_be_fund(request.code):
                fund = f"{plan.instrument.code}.OF"
                step = f"If you mean the fund with that code, ask for the NAV history of {fund}."
            return self._no_rows(plan, "unsupported", not_served(plan.instrument), step)
        if not plan.may_have_values(calendar):
            return self._no_rows(plan, "no_data", messages.nothing_to_read(plan), "Ask for other dates.")
        if not route.series:
            step = self._router.providers.how_to_serve(plan.query, request.provider)
            return self._no_rows(plan, "unsupported", messages.nobody_serves(plan), step)
        answer = await self._answer(planned)
        if answer.status in ("partial", "unavailable"):
            with anyio.CancelScope(deadline=max(budget.deadline, anyio.current_time()) + _STALE_SECONDS):
                return await self._cache.instead_of(answer, route.cache_key, plan, calendar, now)
        return answer

    async def assessment(self, basis: Basis, request: HistoryRequest) -> Assessment:
        """Read past the cache, so that the choice of sources does not depend on timing."""
        planned = await self._planned(basis, request, self._router.budget())
        if (symbol := planned.plan.instrument.symbol) in NEW_SYMBOLS:
            raise RequestError(f"{renumbering(symbol)} Give the new code.")
        return await self._from_vendors(PatientScheduler, planned)

    async def _planned(self, basis: Basis, request: HistoryRequest, budget: Budget) -> PlannedRead:
        now = self._router.clock()
        instrument = resolve(request.code, basis, request.market, request.type)
        calendar = await self._calendars.known(instrument.market)
        plan = make_plan(request, instrument, basis, calendar, now)
        route = self._router.providers.series_route(plan.query, request.provider)
        return PlannedRead(plan, route, calendar, now, budget)

    async def _answer(self, planned: PlannedRead) -> Answer:
        plan, route, calendar, now, budget = planned
        if budget.cache != "refresh" and (
            hit := await self._cache.fresh(route.cache_key, plan, calendar, now)
        ):
            return hit
        if budget.cache == "only":
            reason = "The cache has no fresh answer, and `cache = only` asks no vendor."
            return self._no_rows(plan, "unavailable", reason, "Ask again with `cache = auto`.")
        key = (route.cache_key, plan.query.key, plan.needs_factors, plan.needs_base, plan.request.as_of)
        shared = await self._router.flights.share(key, partial(self._read_once, key, planned))
        if shared.plan != plan:
            shared = assess(plan, shared.reading, shared.calendar, shared.reading.read_at)
        return answering.compose(shared, self._origin)

    async def _read_once(self, key: Hashable, planned: PlannedRead) -> Assessment:
        """Read from vendors once, even if other processes are asking for the same series."""
        plan, route, calendar, _, budget = planned
        own: Assessment | None = None

        async def read() -> Reading:
            nonlocal own
            if budget.cache != "refresh":  # another read may have ended since the cache's miss
                now = self._router.clock()
                if cached := await self._cache.fresh_reading(route.cache_key, plan, calendar, now):
                    return cached
            own = await self._from_vendors(Scheduler, planned)
            # Only a busy disk is ever waited for, so a write that can be made at once always is.
            with anyio.CancelScope(deadline=budget.deadline):
                await self._cache.add(route.cache_key, own)
            return own.reading

        reading = await self._router.flights.across_processes(key, Reading, budget.deadline, read)
        return own or assess(
            plan, reading, await self._calendars.known(plan.instrument.market), reading.read_at
        )

    async def _from_vendors(self, scheduler: type[Scheduler], planned: PlannedRead) -> Assessment:
        plan = planned.plan
        update = await self._calendars.update(plan.instrument.market, plan.last_day, planned.budget)
        attempts = SeriesAttempts(self._router, planned, update)
        reading = await scheduler(attempts, self._router.settings.routing).run()
        return assess(plan, reading, attempts.calendar, planned.now, attempts.choice)

    def _no_rows(self, plan: Plan, status: Status, reason: str, next_step: str) -> Answer:
        return answering.without_rows(plan, self._origin, status, reason, next_step)
