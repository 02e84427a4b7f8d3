"""A round in which timing picks nothing: sources are asked in rank order, and each is heard out."""

from math import inf

import anyio

from ...contracts.reading import Source
from ...policies import selection
from ...policies.assessment import covers_all, factors_for
from ..settings import Routing
from .jobs import Jobs
from .round import Round


class PatientRound(Round):
    """Each source has a whole deadline. An earlier failure of this request keeps none from being asked."""

    def __init__(self, jobs: Jobs, routing: Routing, began: float) -> None:
        super().__init__(jobs, routing, began)
        self._seconds = routing.deadline

    async def _ask(self) -> None:
        jobs = self._jobs
        for source in (*jobs.lineup.series, *jobs.lineup.factors):
            if (hold := await jobs.hold(source)) and hold.kind == "unreachable":
                self._holds[source.name] = hold
        await self._factors.prepare()
        for tier in selection.in_tiers(s for s in jobs.lineup.series if s.name not in self._holds):
            if not self._settled:
                await self._hear_out(tier)
        if not (jobs.choice and jobs.choice.primary.bars):
            await self._hear_out([source for source in jobs.lineup.series if source.name in self._holds])
        for source in jobs.lineup.factors if jobs.plan.has_events else ():
            reachable = source.name not in self._holds or source.name in jobs.series
            if reachable and not self._has_factors(up_to=source):
                jobs.ask_factors(source, anyio.current_time() + self._seconds)
                await self._all_done()

    async def _hear_out(self, waiting: list[Source]) -> None:
        """Until a complete series has a witness. Two are asked first, since one could never be enough."""
        jobs = self._jobs
        while waiting and not self._witnessed:
            in_play = [candidate.source.upstream for candidate in jobs.candidates]
            for _ in range(min(len(waiting), 1 if in_play else 2)):
                waiting.remove(source := selection.next_to_ask(waiting, in_play))
                in_play.append(source.upstream)
                jobs.ask_series(source, anyio.current_time() + self._seconds)
            await self._all_done()

    async def _all_done(self) -> None:
        while not all(job.done for job in (*self._jobs.own, self._jobs.calendar_job) if job):
            await self._jobs.wait(inf)

    @property
    def _witnessed(self) -> bool:
        choice = self._jobs.choice
        if choice is None or not choice.settled or choice.primary.lacks_base:
            return False
        return choice.finding.report.verdict not in ("single_source", "partly_checked")

    def _has_factors(self, up_to: Source) -> bool:
        """Whether sources that rank before this one have given all that is needed."""
        jobs, choice = self._jobs, self._jobs.choice
        if choice is None or not choice.primary.bars:
            return True
        better = [source.name for source in jobs.lineup.factors[: jobs.lineup.factors.index(up_to)]]
        found = [one for one in self._factors.found if one.source in better]
        factors = factors_for(choice, found, jobs.candidates)
        return factors is not None and covers_all(factors, choice)
