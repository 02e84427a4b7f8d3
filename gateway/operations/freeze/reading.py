"""Reads many symbols from vendors for a snapshot: side by side, patiently and past the cache."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

import anyio

from ....bridges.call import Call
from ....contracts.answer import Attempt
from ....contracts.instrument import Instrument
from ....contracts.market import Stock
from ....contracts.outcomes import Outcome
from ....contracts.reading import Reading, Source
from ....contracts.request import Query
from ....contracts.series import Factors, Series
from ....policies.assessment import Assessment, assess
from ....policies.calendar import DAY
from ....policies.counters import has_counters
from ....policies.planning import Plan
from ...packaged_calendars import packaged_calendar
from ...routing.registry import ConfiguredProvider, SeriesRoute
from ...routing.series.patient import Ask, AskingRules
from ...routing.series.replies import Slot, last_day
from ...snapshots.symbol_rows import failures
from ...tasks import task_group
from ..operation import Context
from .market_days import SeriesByDate, begin_reads
from .vendor_queues import MAX_WAIT, TRANSIENT, BuildStopped, VendorQueues, seconds_to_wait
from .vendor_roles import Group, RoleChooser, VendorRoles, group_of

AT_ONCE = 12  # symbols of one market and type


class BulkReader:
    """The vendor reads of one build.

    `stocks` is the list of the whole market, if the build has read it. `instruments` are all of the build's,
    the finished ones too, so that a resumed build is read as the first run was.
    """

    def __init__(
        self,
        context: Context,
        stocks: Mapping[str, Stock] | None = None,
        *,
        is_universe: bool = False,
        instruments: Iterable[Instrument] = (),
    ) -> None:
        self._context, self._queues = context, VendorQueues(context)
        self._roles = RoleChooser(context.providers, stocks, instruments, is_universe).roles
        self._by_date: SeriesByDate | None = None

    def route(self, plan: Plan) -> SeriesRoute:
        return self._roles(plan).route

    async def each(
        self,
        plans: Sequence[Plan],
        work: Callable[[Plan], Awaitable[None]],
        first_read: Callable[[Plan], Plan] = lambda plan: plan,
    ) -> None:
        """Do the work for each plan, several at once. It calls `read`, at first with what `first_read` gives.

        This says what to expect and reports the progress. It raises `BuildStopped` if a vendor is out.
        """
        if not plans:
            return
        context, done = self._context, 0
        self._by_date = await begin_reads(context, [self._roles(first_read(plan)) for plan in plans])
        stops: list[BuildStopped] = []

        async def work_through(waiting: Iterator[Plan]) -> None:
            nonlocal done
            while not stops and (plan := next(waiting, None)):
                try:
                    with self._queues.working_on(plan.instrument):
                        await work(plan)
                except BuildStopped as stop:
                    if not stops:  # the symbols that lack only a witness may still be finished
                        grace = context.router.settings.routing.grace
                        tasks.cancel_scope.deadline = anyio.current_time() + grace
                    stops.append(stop)
                else:
                    context.on_progress(done := done + 1, len(plans))

        # Each group goes at its own vendors' pace.
        groups: dict[Group, list[Plan]] = defaultdict(list)
        for plan in plans:
            groups[group_of(plan.instrument)].append(plan)
        context.on_progress(0, len(plans))
        async with task_group() as tasks:
            for waiting in map(iter, groups.values()):
                for _ in range(AT_ONCE):
                    tasks.start_soon(work_through, waiting)
        if stops:
            raise stops[0]

    async def read(self, plan: Plan) -> Assessment:
        """Read a symbol, waiting out pacing. A transient failure that may affect the data is retried."""
        context, roles = self._context, self._roles(plan)
        if not roles.route.series:
            nothing = Reading(plan.query.start, plan.query.end, context.now)
            return assess(plan, nothing, packaged_calendar(plan.instrument.market), context.now)
        retried, was_behind, waited, by_date, began = False, False, 0.0, self._by_date, None
        while True:
            rules = _SymbolRules(roles, self._queues, by_date)
            assessment, by_date = await context.series.assessment(plan.basis, plan.request, rules), None
            failed, sound = failures(assessment), is_sound(assessment)
            if rules.was_by_date and (not sound or self.ahead(assessment)):
                continue  # the vendor's series of this symbol may have what its days lack
            if roles.facts and roles.is_one_of_many and (day := _day_beyond(roles.facts, assessment)):
                if not was_behind:  # or a witness would serve each stock that is read before the day comes
                    was_behind = True
                    await self._queues.wait_for(
                        roles, (roles.facts, "series"), None, anyio.current_time(), day
                    )
                    continue
                if not assessment.calendar.possible_sessions(day + DAY, plan.last_day):
                    self._queues.do_without_last_day(roles, roles.facts.name, day)
            if roles.witnesses and all(one.name in failed for one in roles.witnesses) and not retried:
                began = anyio.current_time() if began is None else began
                witness = min(roles.witnesses, key=lambda one: failed[one.name].retry_at or context.now)
                await self._queues.wait_for(roles, (witness, "series"), failed[witness.name], began)
                retried = failed[witness.name].outcome is not Outcome.RATE_LIMITED
                continue
            wanted = {*self.ahead(assessment), *([roles.facts.name] if roles.facts else ())}
            transient = [
                attempt
                for name, attempt in failed.items()
                if attempt.outcome in TRANSIENT and name not in rules.withheld
                if name in wanted or attempt.queued or not sound
            ]
            limited = (one for one in transient if one.outcome == Outcome.RATE_LIMITED)
            waits = [seconds_to_wait(one, waited, context.now) for one in limited]
            if waits and waited + min(waits) <= MAX_WAIT:
                await anyio.sleep(min(waits))
                waited += min(waits)
            elif transient and not retried:
                retried = True
            else:
                return await self._with_currency(assessment)

    async def _with_currency(self, assessment: Assessment) -> Assessment:
        plan, context = assessment.plan, self._context
        if not has_counters(plan.instrument) or not assessment.choice:
            return assessment
        reading = await context.resolver.currencies.in_reading(plan.instrument.symbol, assessment.reading)
        return assess(plan, reading, assessment.calendar, reading.read_at)

    def ahead(self, assessment: Assessment) -> list[str]:
        """Return the sources that rank above those that gave the values and the factors."""
        if assessment.choice is None:
            return []
        route = self.route(assessment.plan)
        series, factors = ([one.name for one in sources] for sources in (route.series, route.factors))
        served, of_factors = assessment.choice.primary.name, assessment.factors and assessment.factors.source
        ahead = series[: series.index(served)] if served in series else series
        if of_factors in factors:
            ahead += [f"{name} factors" for name in factors[: factors.index(of_factors)]]
        return ahead


class _SymbolRules(AskingRules):
    """The rules of one try at one symbol."""

    def __init__(self, roles: VendorRoles, queues: VendorQueues, by_date: SeriesByDate | None) -> None:
        self.route, self.first = roles.route, roles.first
        self.needed, self.reserve = roles.needed, roles.reserve
        self._roles, self._queues, self._by_date = roles, queues, by_date
        self.withheld: set[str] = set()
        self.was_by_date = False

    async def in_turn(self, slot: Slot, ask: Ask) -> Attempt | None:
        if withheld := await self._queues.read(self._roles, slot, ask):
            self.withheld.add(withheld.provider)
        return withheld

    async def series(self, provider: ConfiguredProvider, query: Query, call: Call) -> Series:
        whole, query = query, self._roles.query_for(provider.name)
        days, symbol = self._by_date, query.instrument.symbol
        if days and not self.was_by_date and days.covers(provider.name, query) and symbol in days.series:
            series, self.was_by_date = days.series[symbol], True
        else:
            series = await super().series(provider, query, call)
        if (query.start, query.end) != (whole.start, whole.end) and self._roles.outlives_listing(series):
            series = await super().series(provider, replace(query, start=whole.start, end=whole.end), call)
        if stock := query.listing:
            return replace(
                series, name=stock.name, type="stock", listed=stock.listed, delisted=stock.delisted
            )
        return series

    async def factors(self, provider: ConfiguredProvider, query: Query, call: Call) -> Factors:
        if self._roles.is_one_of_many:  # an event's cash and split may cost a request, and are not frozen
            query = replace(query, annotated_before=date.max)
        return await super().factors(provider, query, call)


def _day_beyond(source: Source, assessment: Assessment) -> date | None:
    """Return the last day that has traded, if this source has answered and stops before it."""
    given = {one.source.name: one.series for one in assessment.reading.candidates}
    last = max((one.bars.day(-1) for one in given.values() if one.bars), default=date.min)
    return last if source.name in given and last_day(given[source.name]) < last else None


def is_sound(assessment: Assessment) -> bool:
    return bool(assessment.choice and assessment.choice.settled and assessment.factors_cover_all)
