"""The jobs of one read, and what they have brought so far."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, TypeVar

import anyio

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome, VendorFailure
from ...contracts.reading import Candidate, Source, SourcedFactors
from ...contracts.series import Factors, Series
from ...policies.calendar import Calendar
from ...policies.checks import checked, checked_factors
from ...policies.planning import Plan
from ...policies.ranking import Choice, choose
from .asking import Asker, Hold, Job
from .roster import Lineup, Roster

_Value = TypeVar("_Value")


class Jobs:
    def __init__(
        self, plan: Plan, lineup: Lineup, calendar: Calendar, now: datetime, roster: Roster, asker: Asker
    ) -> None:
        self.plan, self.lineup, self.now = plan, lineup, now
        self.series: dict[str, Job[Series]] = {}
        self.factors: dict[str, Job[Factors]] = {}
        self.calendar_job: Job[Calendar] | None = None  # shared with other reads
        self.unreachable_hosts: set[str] = set()
        self._roster, self._asker, self._calendar = roster, asker, calendar
        self._changed = anyio.Event()
        self._chosen: tuple[object, Choice | None] = (None, None)

    @property
    def own(self) -> list[Job[Any]]:
        return [*self.series.values(), *self.factors.values()]

    @property
    def calendar(self) -> Calendar:
        return (self.calendar_job and self.calendar_job.value) or self._calendar

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        jobs = ((source, self.series.get(source.name)) for source in self.lineup.series)
        return tuple(Candidate(source, job.value) for source, job in jobs if job and job.value)

    @property
    def choice(self) -> Choice | None:
        candidates = self.candidates
        if self._chosen[0] != (state := (len(candidates), id(self.calendar))):
            self._chosen = (state, choose(self.plan, candidates, self.calendar, self.now))
        return self._chosen[1]

    def brings_factors(self, source: Source) -> bool:
        """Whether one read gives this provider's series and its factors."""
        member = self._roster[source.name]
        together = member.provider.factors_come_with_series and member.serves(self.plan.query)
        return together and source in self.lineup.factors

    def sourced(self, source: Source, factors: Factors) -> SourcedFactors:
        from_nav = self.plan.basis == "market_price" and self._roster[source.name].provider.factors_from_nav
        return SourcedFactors(source.name, factors, from_nav, source.upstream)

    def graded(self, source: Source) -> Attempt:
        """The attempt at the series, which is `ok` only if that is complete."""
        attempt, choice = self.series[source.name].report(), self.choice
        own = next((one for one in choice.ranked if one.name == source.name), None) if choice else None
        if own is None or own.complete:
            return attempt
        if not own.bars:
            return attempt.model_copy(update={"outcome": Outcome.EMPTY, "detail": "has no rows in the range"})
        detail = f"lacks {len(own.covered.unexplained)} trading day(s)"
        return attempt.model_copy(update={"outcome": Outcome.PARTIAL, "detail": detail})

    async def hold(self, source: Source, *, factors: bool = False) -> Hold | None:
        return await self._asker.hold(self._roster[source.name], self._request(source, factors))

    async def claim_probe(self, source: Source, *, factors: bool = False) -> bool:
        return await self._asker.claim_probe(self._roster[source.name], self._request(source, factors))

    def ask_series(self, source: Source, deadline: float) -> Job[Series]:
        provider, query = self._roster[source.name].provider, self.plan.query

        async def ask(call: Call) -> Series:
            series = checked(await provider.series(query, call), query, self.calendar, self.now)
            if not (series.bars or series.suspended or series.listed or series.delisted):
                raise VendorFailure(Outcome.EMPTY, "has no rows for this code and range")
            return series

        if source.name not in self.series:
            self.series[source.name] = self._start(source, self._request(source, False), ask, deadline)
        return self.series[source.name]

    def ask_factors(self, source: Source, deadline: float) -> None:
        provider, query = self._roster[source.name].provider, self.plan.query

        async def ask(call: Call) -> Factors:
            return checked_factors(await provider.factors(query, call), query)

        if self.brings_factors(source):
            self.ask_series(source, deadline)
        else:
            self.factors[source.name] = self._start(source, self._request(source, True), ask, deadline)

    def watch(self, job: Job[_Value]) -> Job[_Value]:
        job.listeners.append(lambda: self._changed.set())
        return job

    async def wait(self, until: float) -> None:
        """Until a job ends. A defect in one is raised here."""
        with anyio.CancelScope(deadline=until):
            await self._changed.wait()
            self._changed = anyio.Event()
        for job in (*self.own, self.calendar_job):
            if job and job.defect:
                raise job.defect

    def _request(self, source: Source, factors: bool) -> str:
        return self.plan.query.key + ("/factors" if factors and not self.brings_factors(source) else "")

    def _start(
        self, source: Source, request: str, ask: Callable[[Call], Awaitable[_Value]], deadline: float
    ) -> Job[_Value]:
        member = self._roster[source.name]
        return self.watch(self._asker.start(member, request, ask, deadline, self.unreachable_hosts))
