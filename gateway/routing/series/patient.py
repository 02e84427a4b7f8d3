"""Asks for a series in a way that timing plays no part in, as a snapshot needs."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial

from ....contracts.answer import Attempt
from ....contracts.reading import Source
from ....policies import selection
from ....policies.assessment import covers_all, factors_for
from ...settings import Routing
from ...tasks import task_group
from ..registry import SeriesRoute
from .attempts import SeriesAttempts, VendorCalls
from .replies import Slot
from .scheduler import Scheduler

Ask = Callable[[float], Awaitable[Attempt]]  # makes an attempt that may take so many seconds


class AskingRules(VendorCalls, ABC):
    """These rules say whom the read of one symbol asks, and when each may be asked."""

    route: SeriesRoute
    first: Sequence[Slot]  # the reads that a sound result needs, which are made side by side
    needed: Collection[Slot]  # those of them that are made even if their host seems unreachable
    reserve: Collection[str]  # the providers that are asked only where the others leave a doubt

    @abstractmethod
    async def in_turn(self, slot: Slot, ask: Ask) -> Attempt | None:
        """Call `ask` when the provider is free, and again if need be. Or return why it is not asked."""


class PatientScheduler(Scheduler):
    """Each source has a whole deadline, and whom it asks next depends only on what the others said.

    An earlier failure of this request keeps none from being asked.
    """

    def __init__(self, attempts: SeriesAttempts, routing: Routing, rules: AskingRules) -> None:
        super().__init__(attempts, routing)
        self._rules = attempts.calls = rules
        self._withheld: dict[str, Attempt] = {}

    async def _ask(self) -> None:
        attempts, rules = self._attempts, self._rules
        if attempts.calendar_update:  # each reply is checked against the calendar
            await attempts.calendar_update.flight.wait()
        found, needed = await self._prepare(), {source.name for source, _ in rules.needed}
        paused = self._backoffs = {
            source.name: backoff
            for (source, _), backoff in found.items()
            if backoff.kind == "unreachable" and source.name not in needed
        }
        await self._hear([slot for slot in rules.first if slot[0].name not in paused])
        able = [one for one in attempts.route.series if one.name not in paused]
        for at, tier in enumerate(selection.in_tiers(one for one in able if one.name not in rules.reserve)):
            if not (at and self._settled):
                await self._hear_out(tier)
        for source in (one for one in able if one.name in rules.reserve):
            if not self._settled:
                await self._hear([attempts.slot(source)])
        if not (attempts.choice and attempts.choice.primary.bars):
            await self._hear_out([one for one in attempts.route.series if one.name in paused])
        for source in attempts.route.factors if attempts.plan.has_events else ():
            slot = attempts.slot(source, factors=True)
            is_reachable = source.name not in paused or source.name in attempts.series
            if is_reachable and not (attempts.has_heard(slot) or self._has_factors(up_to=source)):
                await self._hear([slot])

    async def _hear_out(self, sources: Sequence[Source]) -> None:
        """Ask until a complete series has a witness, and no source that outranks it is left."""
        attempts = self._attempts
        while waiting := [one for one in sources if not self._is_done(one)]:
            if self._witnessed and attempts.choice:
                served = attempts.choice.primary.candidate.source
                waiting = [one for one in waiting if one.priority < served.priority]
            in_play = [candidate.source.upstream for candidate in attempts.candidates]
            # One alone could never be enough.
            if not (due := selection.several_to_ask(waiting, in_play, 1 if in_play else 2)):
                return
            await self._hear(list(map(attempts.slot, due)))

    def _is_done(self, source: Source) -> bool:
        return source.name in self._attempts.series or source.name in self._withheld

    async def _hear(self, slots: Sequence[Slot]) -> None:
        async def hear(slot: Slot) -> None:
            if withheld := await self._rules.in_turn(slot, partial(self._attempts.ask_and_wait, slot)):
                self._withheld[slot[0].name] = withheld

        async with task_group() as tasks:
            for slot in slots:
                tasks.start_soon(hear, slot)

    def _has_factors(self, up_to: Source) -> bool:
        """Return whether sources that rank before this one have given all that is needed."""
        attempts, choice = self._attempts, self._attempts.choice
        if choice is None or not choice.primary.bars:
            return True
        if up_to.name in self._rules.reserve:
            return bool((factors := attempts.weighed(choice)) and covers_all(factors, choice))
        better = [source.name for source in attempts.route.factors[: attempts.route.factors.index(up_to)]]
        found = tuple(one for one in attempts.found if one.source in better)
        is_all = len(found) == len(attempts.found)
        factors = attempts.weighed(choice) if is_all else factors_for(choice, found, attempts.candidates)
        return bool(factors and covers_all(factors, choice) and not self._factors.may_help(up_to, factors))

    def _attempt(self, source: Source) -> Attempt | None:
        return self._withheld.get(source.name) or super()._attempt(source)
