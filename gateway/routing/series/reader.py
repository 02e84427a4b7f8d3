"""Answers a request for a history, from the cache or from vendors."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio

from ....bridges.call import Spawn
from ....contracts.answer import Answer, Origin, Status
from ....contracts.errors import RequestError
from ....contracts.instrument import Basis
from ....contracts.reading import PastRead, Reading
from ....contracts.request import HistoryRequest
from ....policies import answering, messages
from ....policies.assessment import Assessment, assess
from ....policies.freshness import Grade, doubts_of, grade
from ....policies.identity import may_be_fund, not_served, renumbering, resolve
from ....policies.planning import Plan, make_plan
from ....policies.renumbered import NEW_SYMBOLS
from ...storage.series_store import SeriesStore
from ...storage.store import Store
from ..calendars import Calendars
from ..read import Budget
from ..router import Router
from .attempts import SeriesAttempts
from .cache import SeriesCache
from .fetching import Fetcher
from .patient import AskingRules, PatientScheduler
from .replies import PlannedRead, Slot
from .scheduler import Scheduler
from .stored import StoredSeries

_STALE_SECONDS = 0.2  # how long past the deadline a store may take to give old values
_WRITE_SECONDS = 0.05  # and to keep new ones, from which the next call goes on


class _Assessed(NamedTuple):
    assessment: Assessment
    has_asked: bool  # some vendor


class SeriesReader:
    def __init__(
        self, router: Router, calendars: Calendars, cache: Store, spawn: Spawn, origin: Origin
    ) -> None:
        self._router, self._calendars, self._spawn, self._origin = router, calendars, spawn, origin
        self._store = SeriesStore(cache)
        self._cache = SeriesCache(self._store, router.providers, router.settings.cache.reuse_for, origin)
        self._last_reads: WeakValueDictionary[Hashable, SeriesAttempts] = WeakValueDictionary()

    async def answer(self, basis: Basis, request: HistoryRequest, budget: Budget) -> Answer:
        """Return every row. Whatever vendors do ends in an answer, and a bad request in `RequestError`."""
        planned = await self._planned(basis, request, budget)
        plan, route, calendar, _, _ = planned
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
                return await self._cache.instead_of(answer, planned)
        return answer

    async def assessment(self, basis: Basis, request: HistoryRequest, rules: AskingRules) -> Assessment:
        """Read past the cache, so that the choice of sources does not depend on timing."""
        planned = await self._planned(basis, request, self._router.budget())
        if (symbol := planned.plan.instrument.symbol) in NEW_SYMBOLS:
            raise RequestError(f"{renumbering(symbol)} Give the new code.")
        attempts = await self._attempts(planned._replace(route=rules.route))
        return await self._run(PatientScheduler(attempts, self._router.settings.routing, rules), attempts)

    async def _planned(self, basis: Basis, request: HistoryRequest, budget: Budget) -> PlannedRead:
        now = self._router.clock()
        instrument = resolve(request.code, basis, request.market, request.type)
        calendar = await self._calendars.known(instrument.market)
        plan = make_plan(request, instrument, basis, calendar, now)
        route = self._router.providers.series_route(plan.query, request.provider)
        return PlannedRead(plan, route, calendar, now, budget)

    async def _answer(self, planned: PlannedRead) -> Answer:
        plan, route, _, _, budget = planned
        if budget.cache != "refresh" and (hit := await self._cache.fresh(planned)):
            return hit
        if budget.cache == "only":
            reason = "The cache has no fresh answer, and `cache = only` asks no vendor."
            return self._no_rows(plan, "unavailable", reason, "Ask again with `cache = auto`.")
        needs = plan.needs_factors, plan.needs_payouts, plan.needs_base, plan.request.as_of
        key = (route.key, route.providers, plan.query.key, *needs, budget.cache, budget.is_shared)
        shared, has_asked = await self._router.flights.share(key, partial(self._read_once, key, planned))
        if not has_asked and (hit := await self._cache.fresh(planned)):
            return hit
        if shared.plan != plan:
            shared = assess(plan, shared.reading, shared.calendar, shared.reading.read_at)
        return answering.compose(shared, self._origin)

    async def _read_once(self, key: Hashable, planned: PlannedRead) -> _Assessed:
        """Read from vendors once, even if other processes are asking for the same series."""
        plan, budget = planned.plan, planned.budget
        own: _Assessed | None = None

        async def read() -> Reading:
            nonlocal own
            own = await self._read(planned)
            return own.assessment.reading

        reading = await self._router.flights.across_processes(key, Reading, budget.deadline, read)
        if own:
            return own
        calendar = await self._calendars.known(plan.instrument.market)
        return _Assessed(assess(plan, reading, calendar, reading.read_at), has_asked=True)

    async def _read(self, planned: PlannedRead) -> _Assessed:
        """Complete what the store has. Stored days that then fall into doubt are read again."""
        stored = None
        if planned.budget.cache != "refresh":  # another read may have ended since the cache's miss
            later = planned._replace(now=self._router.clock())
            stored = await self._cache.stored(later)
            if judged := self._cache.judge(later, stored):
                return _Assessed(judged.assessment, has_asked=False)
        first, trusted = await self._through_store(planned, stored)
        if trusted is None or planned.budget.seconds_left < self._router.settings.routing.deadline / 4:
            return first
        second, _ = await self._through_store(planned, await self._cache.stored(planned), trusted)
        return max(second, first, key=lambda outcome: grade(outcome.assessment))._replace(has_asked=True)

    async def _through_store(
        self, planned: PlannedRead, stored: StoredSeries | None, trusted: set[Slot] | None = None
    ) -> tuple[_Assessed, set[Slot] | None]:
        """Read and store. If stored days are then in doubt, also return the reads that need no repeating."""
        plan, route = planned.plan, planned.route
        attempts = await self._attempts(planned)
        # This read asks for any witness that the last one is still queueing for.
        if last := self._last_reads.get(key := (route.key, route.providers, plan.query.key)):
            last.drop_queued_witnesses()
        self._last_reads[key] = attempts
        attempts.use_store(fetcher := Fetcher(self._store, self._spawn, attempts, stored, trusted or ()))
        try:
            assessment = await self._run(Scheduler(attempts, self._router.settings.routing), attempts)
        except BaseException:
            fetcher.abandon()
            raise
        doubts, reading = doubts_of(assessment), assessment.reading
        doubted = fetcher.doubted(doubts) if trusted is None else set()
        if doubted:
            attempts.cancel()  # the next round needs their places
        gave = tuple(sorted((source.name, kind) for source, kind in fetcher.in_use))
        asked = reading.waited_for_factors, reading.attempts, reading.supporting_attempts
        read = PastRead(route.providers, plan.start, plan.last_day, planned.now, *asked, gave)
        with anyio.CancelScope(deadline=max(planned.budget.deadline, anyio.current_time() + _WRITE_SECONDS)):
            await fetcher.finish(doubts, None if doubted or grade(assessment) is Grade.FAILED else read)
        return _Assessed(assessment, attempts.has_asked), fetcher.in_use - doubted if doubted else None

    async def _attempts(self, planned: PlannedRead) -> SeriesAttempts:
        plan = planned.plan
        update = await self._calendars.update(plan.instrument.market, plan.last_day, planned.budget)
        return SeriesAttempts(self._router, planned, update)

    async def _run(self, scheduler: Scheduler, attempts: SeriesAttempts) -> Assessment:
        reading = await scheduler.run()
        return assess(
            attempts.plan, reading, attempts.calendar, attempts.now, attempts.choice, attempts.weighed
        )

    def _no_rows(self, plan: Plan, status: Status, reason: str, next_step: str) -> Answer:
        return answering.without_rows(plan, self._origin, status, reason, next_step)
