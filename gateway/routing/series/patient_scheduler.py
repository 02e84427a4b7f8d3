"""Asks for a series so that timing picks nothing: sources go in rank order, and each is waited for."""

from math import inf

import anyio

from ....contracts.reading import Source
from ....policies import selection
from ....policies.assessment import covers_all, factors_for
from ...settings import Routing
from .attempts import SeriesAttempts
from .scheduler import Scheduler


class PatientScheduler(Scheduler):
    """Each source has a whole deadline. An earlier failure of this request keeps none from being asked."""

    def __init__(self, attempts: SeriesAttempts, routing: Routing) -> None:
        super().__init__(attempts, routing)
        self._seconds = routing.deadline

    async def _ask(self) -> None:
        attempts = self._attempts
        for source in (*attempts.route.series, *attempts.route.factors):
            if (backoff := await attempts.backoff(source)) and backoff.kind == "unreachable":
                self._backoffs[source.name] = backoff
        await self._factors.prepare()
        for tier in selection.in_tiers(s for s in attempts.route.series if s.name not in self._backoffs):
            if not self._settled:
                await self._hear_out(tier)
        if not (attempts.choice and attempts.choice.primary.bars):
            await self._hear_out(
                [source for source in attempts.route.series if source.name in self._backoffs]
            )
        for source in attempts.route.factors if attempts.plan.has_events else ():
            reachable = source.name not in self._backoffs or source.name in attempts.series
            if reachable and not self._has_factors(up_to=source):
                attempts.ask_factors(source, anyio.current_time() + self._seconds)
                await self._all_done()

    async def _hear_out(self, waiting: list[Source]) -> None:
        """Ask until a complete series has a witness. Two go first, since one could never be enough."""
        attempts = self._attempts
        while waiting and not self._witnessed:
            in_play = [candidate.source.upstream for candidate in attempts.candidates]
            for _ in range(min(len(waiting), 1 if in_play else 2)):
                waiting.remove(source := selection.next_to_ask(waiting, in_play))
                in_play.append(source.upstream)
                attempts.ask_series(source, anyio.current_time() + self._seconds)
            await self._all_done()

    async def _all_done(self) -> None:
        while not self._attempts.all_done:
            await self._attempts.wait(inf)

    @property
    def _witnessed(self) -> bool:
        choice = self._attempts.choice
        if choice is None or not choice.settled or choice.primary.lacks_base:
            return False
        return choice.finding.report.verdict not in ("single_source", "partly_checked")

    def _has_factors(self, up_to: Source) -> bool:
        """Return whether sources that rank before this one have given all that is needed."""
        attempts, choice = self._attempts, self._attempts.choice
        if choice is None or not choice.primary.bars:
            return True
        better = [source.name for source in attempts.route.factors[: attempts.route.factors.index(up_to)]]
        found = [one for one in self._factors.found if one.source in better]
        factors = factors_for(choice, found, attempts.candidates)
        return factors is not None and covers_all(factors, choice)
