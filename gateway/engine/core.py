"""The engine: what every shell calls."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Hashable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import anyio
from anyio.abc import TaskGroup

from ...bridges.http import Http
from ...bridges.logins import Logins
from ...bridges.secrets import Secrets
from ...contracts.answer import Answer, Status
from ...contracts.errors import CrossquoteError, RequestError
from ...contracts.instrument import Basis, InstrumentType, Market
from ...contracts.reading import Reading
from ...contracts.request import HistoryRequest
from ...policies import answering, messages
from ...policies.assessment import Assessment, assess
from ...policies.calendar import Calendar
from ...policies.freshness import Grade, grade
from ...policies.identity import may_be_fund, not_served, renumbering, resolve
from ...policies.planning import Plan, make_plan
from ...policies.renumbered import NEW_SYMBOLS
from ...policies.strictness import insist
from ...providers import Toolkit
from ...providers.listing import Lister
from ...providers.quoting import Quoter
from ..configuration import Configuration
from ..search.directory import Directory, Identified
from ..search.name_index import NameIndex
from ..storage.health import Health
from ..storage.readings import Readings
from ..storage.stores import Stores
from .activity import Activity
from .asking import Asker
from .calendars import Calendars
from .handover import Handover
from .jobs import Jobs
from .overview import overview, restrictions
from .pacer import Pacer
from .patient_round import PatientRound
from .probes import probe_all
from .recall import Recall
from .roster import Lineup, Member, Roster
from .round import Round
from .shared_reads import CLOSED, SharedReads

if TYPE_CHECKING:
    from ..snapshots.snapshot import Snapshot

_STALE_SECONDS = 0.2  # how long past the deadline a store may take to give an old reading

_log = logging.getLogger("crossquote")
_Part = TypeVar("_Part")


class Engine:
    def __init__(
        self,
        configuration: Configuration,
        snapshot: "Snapshot | None" = None,
        as_of: date | None = None,
        *,
        strict: bool = False,
    ) -> None:
        settings, clock = configuration.settings, configuration.clock
        self.configuration = configuration
        self.snapshot, self.as_of, self.strict = snapshot, as_of, strict
        self._tasks: TaskGroup = anyio.create_task_group()
        use_proxy = configuration.origin != "sandbox"
        secrets = Secrets(configuration.environment)
        self.stores = Stores(configuration, secrets)
        self.cache, self.state = self.stores.cache, self.stores.state
        self._http = Http(secrets, use_proxy=use_proxy)
        logins = Logins(configuration.logins_dir, secrets, use_proxy=use_proxy)
        self.toolkit = Toolkit(
            self._http, self.state, self.spawn, configuration.state_dir, use_proxy, secrets, logins
        )
        self.roster = Roster(configuration, self.toolkit)
        self.health = Health(self.state, clock, settings.routing.avoid_for)
        pacer = Pacer(self.state, self.health)
        self.activity = Activity()
        self.asker = Asker(pacer, self.health, self.spawn, clock, settings.routing.deadline, self.activity)
        self.calendars = Calendars(self.roster, self.asker, self.state, clock, settings.routing.deadline)
        self._readings = Readings(self.cache)
        self._recall = Recall(self._readings, settings.cache.reuse_for, configuration.origin)
        self._shared = SharedReads[Assessment](self.spawn)
        self._handover = Handover(self.cache, "2/handover/", Reading)
        self._parts: dict[object, object] = {}

    def part(self, kind: Callable[["Engine"], _Part]) -> _Part:
        """This engine's one instance of a feature, made on first use so that start-up pays for none."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return cast(_Part, self._parts[kind])

    @property
    def live(self) -> bool:
        """Whether what only knows the present, such as a vendor's own tools, may be served."""
        return self.snapshot is None and self.as_of is None

    async def identify(
        self, code: str, basis: Basis | None, market: Market | None = None, type: InstrumentType | None = None
    ) -> Identified:
        """From a code or a name. With no basis, an off-exchange fund means its NAV and all else a price."""
        return await self.part(Directory).identify(code, basis, market, type)

    async def _by_code(self, basis: Basis, request: HistoryRequest) -> tuple[HistoryRequest, list[str]]:
        """The request with a code in the place of a name, and the warning that says so."""
        download = request.cache != "only" and request.as_of is None
        found, _, warning = await self.part(Directory).identify(
            request.code, basis, request.market, request.type, download=download
        )
        if found.type == "other":
            return request, []  # the answer's reason says what it is
        if found.name:
            request = request.model_copy(update={"code": found.symbol, "type": found.type})
        return request, [warning] if warning else []

    async def history(self, basis: Basis, request: HistoryRequest) -> Answer:
        """Every row. Raises `RequestError`; whatever vendors do ends in an answer, unless it is strict."""
        held, naming = await self._by_code(basis, self._under_ceiling(request))
        if self.snapshot is None:
            answer = await self.from_vendors(basis, held)
        else:
            from ..snapshots.replay import replayed

            answer = await anyio.to_thread.run_sync(replayed, self.snapshot, basis, held)
        if naming:
            answer = answer.model_copy(update={"warnings": [*naming, *answer.warnings]})
        if self.as_of and held.as_of == self.as_of:
            answer = answer.model_copy(update={"warnings": [*answer.warnings, messages.ceiling(self.as_of)]})
        self.activity.answered(answer)
        if self.strict or request.strict:
            insist(answer)
        return answer

    def _under_ceiling(self, request: HistoryRequest) -> HistoryRequest:
        if self.as_of is None:
            return request
        return request.model_copy(update={"as_of": min(self.as_of, request.as_of or self.as_of)})

    def insist_on_live(self) -> None:
        if not self.live:
            raise RequestError("This needs live vendors. Start without `snapshot` and `as_of`.")

    async def from_vendors(self, basis: Basis, request: HistoryRequest) -> Answer:
        began, now = anyio.current_time(), self.configuration.clock()
        instrument = resolve(request.code, basis, request.market, request.type)
        calendar = await self.calendars.known(instrument.market)
        plan = make_plan(request, instrument, basis, calendar, now)
        lineup = self.roster.lineup(plan.query, request.provider)
        if instrument.type == "other":
            step = "Use a vendor's own tools for it, through a native mount."
            if may_be_fund(request.code):
                step = (
                    f"If you mean the fund with that code, ask for the NAV history of {instrument.code}.OF."
                )
            return self._no_rows(plan, "unsupported", not_served(instrument), step)
        if not plan.may_have_values(calendar):
            return self._no_rows(plan, "no_data", messages.nothing_to_read(plan), "Ask for other dates.")
        if not lineup.series:
            step = self.roster.how_to_serve(plan.query, request.provider)
            return self._no_rows(plan, "unsupported", messages.nobody_serves(plan), step)
        answer = await self._answer(plan, lineup, calendar, now, began)
        if answer.status in ("partial", "unavailable"):
            deadline = max(began + self.configuration.settings.routing.deadline, anyio.current_time())
            with anyio.CancelScope(deadline=deadline + _STALE_SECONDS):
                return await self._recall.instead_of(answer, lineup.shelf, plan, calendar, now)
        return answer

    async def assessment(self, basis: Basis, request: HistoryRequest) -> Assessment:
        """A read past the cache, whose choice of sources does not depend on timing."""
        self.insist_on_live()
        began, now = anyio.current_time(), self.configuration.clock()
        instrument = resolve(request.code, basis, request.market, request.type)
        if instrument.type == "other":
            raise RequestError(f"{not_served(instrument)} Leave it out.")
        if instrument.symbol in NEW_SYMBOLS:
            raise RequestError(f"{renumbering(instrument.symbol)} Give the new code.")
        calendar = await self.calendars.known(instrument.market)
        plan = make_plan(request, instrument, basis, calendar, now)
        lineup = self.roster.lineup(plan.query, request.provider)
        if not lineup.series:
            step = self.roster.how_to_serve(plan.query, request.provider)
            raise RequestError(f"{messages.nobody_serves(plan)} {step}")
        jobs = await self._jobs(plan, lineup, calendar, now)
        reading = await PatientRound(jobs, self.configuration.settings.routing, began).run()
        return assess(plan, reading, jobs.calendar, now)

    async def describe(self) -> dict[str, Any]:
        if self.snapshot is None:
            state = await overview(self.configuration, self.roster, self.health, self.calendars, self.cache)
        else:
            from ..snapshots.replay import snapshot_overview

            state = snapshot_overview(self.snapshot, self.as_of)
        state["store"] = self.stores.report()
        return state | restrictions(self.as_of, live=self.live, strict=self.strict)

    async def probe(self) -> dict[str, dict[str, Any]]:
        self.insist_on_live()
        now, seconds = self.configuration.clock(), self.configuration.settings.routing.deadline
        checks: dict[str, dict[str, Any]] = {}

        async def check(member: Member) -> None:
            if isinstance(member.provider, Lister):
                checks[member.name] = await self.part(NameIndex).probe(member.name)
            elif isinstance(member.provider, Quoter) and member.provider.quote_offers:
                from ..quotes.latest import Quotes  # which imports the engine

                checks[member.name] = await self.part(Quotes).probe(member)

        async with anyio.create_task_group() as tasks:
            for member in self.roster.enabled:
                if not member.provider.offers:
                    tasks.start_soon(check, member)
            with_series = await probe_all(self.roster, self.asker, self.calendars, now, seconds)
        return with_series | checks

    async def clear(self, kinds: Collection[str]) -> None:
        if "pauses" in kinds:
            await self.health.clear_pauses()
        if "avoided" in kinds:
            await self.health.clear_avoided()
        if "cache" in kinds:
            for key in await self.cache.keys(""):
                await self.cache.delete(key)
        if kinds and self.state.cut_off:
            raise CrossquoteError(
                "The state store is away, so only the local copy was cleared. Repeat this when it is back."
            )

    async def _answer(
        self, plan: Plan, lineup: Lineup, calendar: Calendar, now: datetime, began: float
    ) -> Answer:
        origin, mode = self.configuration.origin, plan.request.cache
        if mode != "refresh" and (kept := await self._recall.fresh(lineup.shelf, plan, calendar, now)):
            return kept
        if mode == "only":
            reason = "The cache has no fresh answer, and `cache = only` asks no vendor."
            return self._no_rows(plan, "unavailable", reason, "Ask again with `cache = auto`.")
        if self._tasks.cancel_scope.cancel_called:
            raise CrossquoteError(CLOSED)
        key = (lineup.shelf, plan.query.key, plan.needs_factors, plan.needs_base, plan.request.as_of)
        read = await self._shared.get(key, partial(self._read_once, key, plan, lineup, calendar, now, began))
        if read.plan != plan:
            read = assess(plan, read.reading, read.calendar, read.reading.read_at)
        return answering.compose(read, origin)

    async def _read_once(
        self, key: Hashable, plan: Plan, lineup: Lineup, calendar: Calendar, now: datetime, began: float
    ) -> Assessment:
        """Among all processes."""
        configuration = self.configuration
        async with self._handover.turn(key, began + configuration.settings.routing.deadline) as turn:
            theirs = turn.result
            if (
                theirs is None and plan.request.cache != "refresh"
            ):  # one may have ended since the cache's miss
                theirs = await self._recall.fresh_reading(lineup.shelf, plan, calendar, configuration.clock())
            if theirs is None:
                assessment = await self._read(plan, lineup, calendar, now, began)
                turn.result = assessment.reading
                return assessment
        return assess(plan, theirs, await self.calendars.known(plan.instrument.market), theirs.read_at)

    async def _read(
        self, plan: Plan, lineup: Lineup, calendar: Calendar, now: datetime, began: float
    ) -> Assessment:
        jobs = await self._jobs(plan, lineup, calendar, now)
        routing = self.configuration.settings.routing
        reading = await Round(jobs, routing, began).run()
        assessment = assess(plan, reading, jobs.calendar, now, jobs.choice)
        if grade(assessment) > Grade.FAILED:
            # Only a busy disk is ever waited for, so a write that can be made at once always is.
            with anyio.CancelScope(deadline=began + routing.deadline):
                await self._readings.add(lineup.shelf, reading, grade(assessment))
        return assessment

    async def _jobs(self, plan: Plan, lineup: Lineup, calendar: Calendar, now: datetime) -> Jobs:
        jobs = Jobs(plan, lineup, calendar, now, self.roster, self.asker)
        if job := await self.calendars.extend(plan.instrument.market, plan.last_day, jobs.unreachable_hosts):
            jobs.calendar_job = jobs.watch(job)
        return jobs

    def _no_rows(self, plan: Plan, status: Status, reason: str, next_step: str) -> Answer:
        return answering.without_rows(plan, self.configuration.origin, status, reason, next_step)

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        async def contained() -> None:
            try:
                await work()
            except Exception:
                _log.exception("A background task failed")

        self._tasks.start_soon(contained)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Engine"]:
        """On leaving, late reads are cancelled and every worker has ended."""
        async with self.stores.running():
            try:
                async with self._tasks:
                    yield self
                    self._tasks.cancel_scope.cancel()
            except ExceptionGroup as group:
                raise group.exceptions[0] from None  # the body's own: background tasks raise nothing
            finally:
                with anyio.CancelScope(shield=True):
                    async with AsyncExitStack() as closing:  # one that fails does not keep the rest open
                        closing.push_async_callback(self._http.aclose)
                        for member in self.roster:
                            closing.push_async_callback(member.provider.aclose)
