"""Asks for a series in tiers, three providers at once, and calls more witnesses into a conflict."""

from collections import Counter
from collections.abc import Sequence
from math import inf

import anyio

from ....contracts.answer import Attempt
from ....contracts.outcomes import Outcome
from ....contracts.reading import Reading, Source
from ....policies import selection
from ....policies.corroboration import UNWITNESSED
from ....policies.votes import votes
from ...settings import Routing
from ..attempts import WIND_DOWN, Backoff
from .attempts import SeriesAttempts
from .factor_search import FactorSearch
from .replies import Slot


class Scheduler:
    def __init__(self, attempts: SeriesAttempts, routing: Routing) -> None:
        self._attempts, self._grace = attempts, routing.grace
        self._wind_down = min(WIND_DOWN, routing.deadline / 10)
        self._deadline = attempts.budget.deadline - self._wind_down
        self._factors = FactorSearch(attempts, self._deadline, routing.grace)
        self._backoffs: dict[str, Backoff] = {}
        self._patience_ends = inf

    async def run(self) -> Reading:
        attempts = self._attempts
        try:
            await self._ask()
            await attempts.wait(-inf)
        except BaseException:
            attempts.cancel()
            raise
        attempts.leave_behind()
        return self._reading()

    async def _ask(self) -> None:
        attempts, cutoff = self._attempts, self._deadline + self._wind_down / 2
        await self._prepare()
        while True:
            await self._read_series()
            was_settled = self._settled
            for source in attempts.route.series:
                if self._running([source]) and not attempts.brings_factors(source):
                    attempts.stop_waiting_for(source)
            patience_ends = min(self._patience_ends, self._after_grace(), cutoff)
            await self._factors.finish(patience_ends, cutoff, until_doubt=was_settled)
            if was_settled and attempts.renews and self._factors.is_open:
                await self._hear_spared()
            if was_settled and self._factors.doubts_closes:
                await self._call_witnesses()
                await self._factors.finish(min(self._after_grace(), cutoff), cutoff)
            # Prices that arrive during the wait for factors can open a conflict, which calls for witnesses.
            if self._settled or not was_settled:
                break
        await self._wait_for_calendar()

    async def _prepare(self) -> dict[Slot, Backoff]:
        attempts = self._attempts
        found = await attempts.backoffs([*map(attempts.slot, attempts.route.series), *self._factors.slots])
        self._backoffs = {source.name: one for (source, kind), one in found.items() if kind == "series"}
        self._factors.prepare(found)
        return found

    async def _read_series(self) -> None:
        sources = self._attempts.route.series
        tiers = selection.in_tiers(source for source in sources if source.name not in self._backoffs)
        in_reserve = [
            one for one in sources if (backoff := self._backoffs.get(one.name)) and backoff.kind != "refused"
        ]
        for index, tier in enumerate(tiers, start=1):
            await self._tier(tier, later_tier=index < len(tiers) or bool(in_reserve))
            if self._settled:
                return
        # A host that is paused as unreachable is tried only as the sole source of the prices.
        has_rows = bool(self._attempts.choice and self._attempts.choice.primary.bars)
        last_resorts = [
            one for one in in_reserve if not has_rows or self._backoffs[one.name].kind == "avoided"
        ]
        crowded_out = [one for tier in tiers for one in tier if one.name not in self._attempts.series]
        has_complete = self._has_complete(sources)
        if last_resorts or crowded_out or not has_complete:
            rest = [*crowded_out, *last_resorts, *self._running(sources)]
            await self._tier(rest, later_tier=False, only_grace=has_complete)

    async def _hear_spared(self) -> None:
        """Ask those whom only the store made needless: their series may bear on the events."""
        attempts, until = self._attempts, min(self._after_grace(), self._deadline)
        able = (one for one in attempts.route.series if one.name not in self._backoffs)
        usual = selection.several_to_ask(next(iter(selection.in_tiers(able)), []), (), selection.AT_ONCE)
        spared = [
            one for one in usual if not (one.name in attempts.series or attempts.adapter(one).is_scarce)
        ]
        for source in spared:
            attempts.ask(source, self._deadline)
        while anyio.current_time() < until and any(
            not attempts.is_held_up(attempts.series[source.name]) for source in self._running(spared)
        ):
            await attempts.wait(until)

    async def _call_witnesses(self) -> None:
        """Ask the remaining sources for the closes of a move that looks like a fault but may be real."""
        attempts, sources = self._attempts, self._attempts.route.series
        paused = {name for name, backoff in self._backoffs.items() if backoff.kind != "avoided"}
        waiting = [one for one in sources if one.name not in paused]
        until = min(self._after_grace(), self._deadline)
        while anyio.current_time() < until and self._factors.doubts_closes:
            running = self._running(sources)
            busy = Counter(source.tier for source in running)
            unasked = (one for one in waiting if one.name not in attempts.series)
            if free := [one for one in unasked if busy[one.tier] < selection.AT_ONCE]:
                waiting.remove(await self._ask_next(free, self._deadline))
                until = min(self._after_grace(), self._deadline)
            elif running:
                await attempts.wait(min(until, await self._factors.advance(prices_read=True)))
            else:
                return

    async def _wait_for_calendar(self) -> None:
        """Grace runs from the start of the calendar's read, so a hung one does not slow all who share it."""
        if (update := self._attempts.calendar_update) and self._attempts.candidates:
            until = min(update.flight.began + self._grace, self._deadline)
            while not update.flight.done and anyio.current_time() < until:
                await self._attempts.wait(until)

    async def _tier(self, sources: Sequence[Source], *, later_tier: bool, only_grace: bool = False) -> None:
        attempts, now = self._attempts, anyio.current_time()
        until = now + selection.tier_budget(self._deadline - now, later_tier=later_tier)
        cutoff = until + self._wind_down / 2
        waiting, spare_until = list(sources), now + min(self._grace, until - now) / 2
        self._patience_ends = inf
        while True:
            waiting = [source for source in waiting if source.name not in attempts.series]
            running, choice = self._running(sources), attempts.choice
            in_time = anyio.current_time() < (min(until, self._patience_ends) if self._settled else until)
            is_sparing = anyio.current_time() < spare_until
            due = [source for source in waiting if not self._is_spared(source, is_sparing)]
            can_ask = due and in_time and selection.free_slots(choice, len(running), sources) > 0
            awaited = [source for source in running if not attempts.is_held_up(attempts.series[source.name])]
            if selection.cannot_be_bettered(choice, [*awaited, *(due if can_ask else ())]):
                return
            if can_ask:
                waiting.remove(await self._ask_next(due, until))
                continue
            if (
                attempts.has_prices
                and not awaited
                and not any(attempts.adapter(one).is_scarce for one in running)
            ):
                return
            self._turn_away_if_hopeless(running)
            if self._patience_ends == inf and (only_grace or self._settled or self._has_complete(sources)):
                self._patience_ends = self._after_grace()
            witnesses = () if self._witnessed else (attempts.series[source.name] for source in awaited)
            ends = min(cutoff, max(self._patience_ends, attempts.grace_after_queue(witnesses)))
            if not running or anyio.current_time() >= ends:
                return
            look_again = spare_until if is_sparing and len(due) < len(waiting) else inf
            await attempts.wait(min(ends, look_again, await self._factors.advance()))

    def _turn_away_if_hopeless(self, running: Sequence[Source]) -> None:
        """Each vendor shortens the others' queues, so a read stays in all while one of them may serve it."""
        calls = [self._attempts.series[source.name].call for source in running]
        if not self._settled and all(call.cannot_start() for call in calls):
            for call in calls:
                call.turn_away()

    def _is_spared(self, source: Source, is_early: bool) -> bool:
        """Tell whether two better-ranked upstreams have settled the prices, or may yet do so."""
        attempts = self._attempts
        is_scarce = attempts.adapter(source).is_scarce
        if not (is_scarce or attempts.renews):
            return False
        better = [one for one in attempts.route.series if one.priority < source.priority]
        running = self._running(better)
        answered = [one.source for one in attempts.candidates if one.source in better]
        if votes(answered) > 1 and self._witnessed:
            return True
        # A burst that our own queues cannot take must not spill onto a vendor that blocks early.
        crowded = [one for one in better if (asked := attempts.series.get(one.name)) and asked.has_queued]
        if is_scarce and crowded and votes([*crowded, *answered]) > 1:
            return True
        return is_early and bool(running) and votes([*running, *answered]) > 1

    async def _ask_next(self, waiting: list[Source], until: float) -> Source:
        """Take the next source from `waiting`, ask it unless it is held back, and return it."""
        attempts = self._attempts
        asked = ((source, attempts.series.get(source.name)) for source in attempts.route.series)
        in_play = [source.upstream for source, one in asked if one and (one.value or not one.done)]
        source = selection.next_to_ask(waiting, in_play)
        waiting.remove(source)
        if source.name in self._backoffs and not await attempts.claim_probe(source):
            return source
        needed_for_factors = attempts.plan.needs_factors and attempts.brings_factors(source)
        attempts.ask(source, self._deadline if needed_for_factors else until)
        if not self._settled:
            self._patience_ends = inf  # a witness called into a conflict gets its own grace
        return source

    @property
    def _settled(self) -> bool:
        return self._attempts.choice is not None and self._attempts.choice.settled

    @property
    def _witnessed(self) -> bool:
        choice = self._attempts.choice
        return bool(choice and choice.has_all_prices and choice.finding.report.verdict not in UNWITNESSED)

    def _has_complete(self, sources: Sequence[Source]) -> bool:
        choice = self._attempts.choice
        return choice is not None and any(
            one.complete and one.candidate.source in sources for one in choice.ranked
        )

    def _running(self, sources: Sequence[Source]) -> list[Source]:
        return [
            source for source in sources if (one := self._attempts.series.get(source.name)) and not one.done
        ]

    def _after_grace(self) -> float:
        return anyio.current_time() + self._grace

    def _reading(self) -> Reading:
        attempts, plan = self._attempts, self._attempts.plan
        supporting = self._factors.attempts
        if update := attempts.calendar_update:
            supporting += [one.model_copy(update={"purpose": "calendar"}) for one in update.dispatch.attempts]
        return Reading(
            start=plan.start,
            end=plan.last_day,
            read_at=attempts.now,
            candidates=attempts.candidates,
            factors=attempts.found,
            waited_for_factors=plan.needs_factors,
            attempts=tuple(filter(None, map(self._attempt, attempts.route.series))),
            supporting_attempts=tuple(supporting),
        )

    def _attempt(self, source: Source) -> Attempt | None:
        if source.name not in self._attempts.series:
            if backoff := self._backoffs.get(source.name):
                return backoff.attempt
            detail = "the deadline passed before its turn"
            unasked = Attempt(provider=source.name, tier=source.tier, outcome=Outcome.LATE, detail=detail)
            return None if self._settled or self._is_spared(source, False) else unasked
        return self._attempts.graded(self._attempts.series[source.name].report())
