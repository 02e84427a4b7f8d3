"""Asks two upstreams for splits and distributions beside the prices, and more if they fail or differ."""

from collections.abc import Mapping
from math import inf

import anyio

from ....contracts.answer import Attempt
from ....contracts.instrument import market_today
from ....contracts.reading import Source
from ....policies.adjustment import ValidFactors
from ....policies.assessment import covers_all, doubts_closes, lacks_payouts
from ....policies.selection import AT_ONCE
from ..attempts import Backoff
from .attempts import SeriesAttempts
from .replies import Slot


class FactorSearch:
    def __init__(self, attempts: SeriesAttempts, deadline: float, grace: float) -> None:
        self._attempts, self._deadline, self._grace = attempts, deadline, grace
        self._sources = attempts.route.factors if attempts.plan.has_events else ()
        self._backoffs: dict[str, Backoff] = {}
        self._waiting: list[Source] = []
        self._ask_next_at = 0.0

    @property
    def slots(self) -> list[Slot]:
        return [self._attempts.slot(source, factors=True) for source in self._sources]

    def prepare(self, backoffs: Mapping[Slot, Backoff]) -> None:
        held = self._backoffs = {slot[0].name: backoffs[slot] for slot in self.slots if slot in backoffs}
        self._waiting = [one for one in self._sources if one.name not in held]
        if self._attempts.plan.needs_factors:
            self._waiting += [
                one
                for one in self._sources
                if one.name in held and held[one.name].kind in ("avoided", "slow")
            ]

    @property
    def attempts(self) -> list[Attempt]:
        reports = []
        for source in self._sources:
            if running := self._attempts.factor_attempt(source):
                reports.append(self._attempts.for_factors(source, running.report()))
            elif backoff := self._backoffs.get(source.name):
                reports.append(self._attempts.for_factors(source, backoff.attempt))
        return reports

    @property
    def doubts_closes(self) -> bool:
        choice = self._attempts.choice
        return choice is not None and doubts_closes(self._attempts.weighed(choice), choice)

    @property
    def is_open(self) -> bool:
        """Whether some event rests on one vendor's word or on none, other than a quiet newest session."""
        choice = self._attempts.choice
        if not (self._attempts.plan.needs_factors and choice and choice.primary.bars):
            return False
        factors, newest = self._attempts.weighed(choice), choice.primary.bars[-1].date
        if not (factors and covers_all(factors, choice, but_last=True)):
            return True
        first = next(iter(factors.check.unsettled), None)
        return first is not None and (first < newest or any(one.date == newest for one in factors.events))

    async def advance(self, *, prices_read: bool = False) -> float:
        """Ask the next source if that is due, and return when to look again."""
        while self._waiting and (now := anyio.current_time()) < self._deadline:
            # Once a grace has passed, only those that our own queue will still serve keep others waiting.
            awaited = [one for one in self._pending() if now < self._ask_next_at or self._is_in_line(one)]
            source = self._next_needed(prices_read, awaited) or self._next_witness(prices_read, awaited)
            if source is None:
                return self._ask_next_at if awaited and now < self._ask_next_at else inf
            if not self._make_room(source):
                break
            self._waiting.remove(source)
            if (
                self._attempts.factor_attempt(source)
                or source.name not in self._backoffs
                or await self._attempts.claim_probe(source, factors=True)
            ):
                self._attempts.ask(source, self._deadline, factors=True)
                self._ask_next_at = anyio.current_time() + self._grace
        return inf

    def may_help(self, source: Source, factors: ValidFactors) -> bool:
        """Tell whether this source is worth asking as a witness of events that cover the range."""
        if self._has_lacking_payouts(source, factors):
            return True
        days = factors.check.unsettled if self._is_spared(source) else factors.check.unconfirmed
        if self._attempts.adapter(source).factors_end_yesterday:
            today = market_today(self._attempts.plan.instrument.market, self._attempts.now)
            return any(day < today for day in days)
        return bool(days)

    async def finish(self, patience_ends: float, cutoff: float, *, until_doubt: bool = False) -> None:
        """Wait for factors. Needed ones may use the whole deadline, if none in hand settle the range.

        This returns early if late prices unsettle the choice, while there is still time to call witnesses.
        With `until_doubt`, it does so too if the events in hand put closes in doubt.
        """
        was_settled = self._attempts.choice is not None and self._attempts.choice.settled
        self._lift_disproved_pauses()
        while (
            (choice := self._attempts.choice) and choice.primary.bars and (choice.settled or not was_settled)
        ):
            look_again = await self.advance(prices_read=True)
            best = self._best_in_hand(prices_read=True)
            factors, pending = self._attempts.weighed(choice), self._pending()
            near = [one for one in pending if not self._is_held_up(one)]
            witnesses = [one for one in pending if one in near or self._attempts.adapter(one).is_scarce]
            witnesses = [one for one in witnesses if factors and self.may_help(one, factors)]
            usable = factors and covers_all(factors, choice, but_last=True)
            better = (
                [one for one in near if self._outranks(one, best)] if best else near if usable else pending
            )
            if not (witnesses or better):
                return
            if until_doubt and self.doubts_closes:
                return
            until = cutoff if self._attempts.plan.needs_factors and not usable else patience_ends
            if witnesses:  # the one that was asked last gets its own grace
                queued = (self._attempts.factor_attempt(one) for one in witnesses if one in near)
                until = max(
                    until, min(max(self._ask_next_at, self._attempts.grace_after_queue(queued)), cutoff)
                )
            if any(self._has_lacking_payouts(one, factors) for one in pending):
                until = cutoff
            if anyio.current_time() >= until:
                return
            await self._attempts.wait(min(until, look_again))

    def _next_needed(self, prices_read: bool, awaited: list[Source]) -> Source | None:
        """Return the next source if no factors would do yet, or only some that came with lesser prices."""
        source, best = self._waiting[0], self._best_in_hand(prices_read)
        is_held_back = source.name in self._backoffs
        if best and (is_held_back or not self._outranks(source, best)):
            return None
        return None if any(is_held_back or self._outranks(one, source.name) for one in awaited) else source

    def _next_witness(self, prices_read: bool, awaited: list[Source]) -> Source | None:
        """Return a source to ask for a second word on the events, unless one of `awaited` may give it."""
        attempts, choice, awaited = self._attempts, self._attempts.choice, self._moving(awaited)
        in_play = {one.upstream for one in attempts.found} | {source.upstream for source in awaited}
        held = {name: backoff.kind for name, backoff in self._backoffs.items()}
        is_burst = any((one := attempts.factor_attempt(s)) and one.has_queued for s in self._sources)
        able = [
            source
            for source in self._waiting
            if not (
                source.upstream in in_play
                or attempts.factor_attempt(source)
                or held.get(source.name) == "slow"
                or (is_burst and attempts.adapter(source).is_scarce)
            )
        ]
        if prices_read and choice and (factors := self._attempts.weighed(choice)):
            return None if awaited else next((one for one in able if self.may_help(one, factors)), None)
        # Until the prices show what is settled, only a source that costs little is asked.
        cheap = (source for source in able if not (self._is_spared(source) or source.name in held))
        return next(cheap, None) if len(in_play) == 1 else None

    def _has_lacking_payouts(self, source: Source, factors: ValidFactors | None) -> bool:
        attempts = self._attempts
        return lacks_payouts(attempts.plan, factors, attempts.choice) and attempts.lists_payouts(source)

    def _is_spared(self, source: Source) -> bool:
        return self._attempts.adapter(source).is_scarce or source.tier > self._sources[0].tier

    def _make_room(self, source: Source) -> bool:
        """Tell whether the source fits among its tier's three reads of prices. A late one makes way."""
        attempts = self._attempts
        tier = (attempts.series.get(one.name) for one in attempts.route.series if one.tier == source.tier)
        running = [one for one in tier if one and not one.done and not one.call.scope.cancel_called]
        if (
            len(running) < AT_ONCE
            or not attempts.brings_factors(source)
            or self._attempts.factor_attempt(source)
        ):
            return True
        late = [one for one in running if one.call.late]
        if late:
            late[-1].call.scope.cancel()
        return bool(late)

    def _lift_disproved_pauses(self) -> None:
        """Let a paused host be asked for events if it has just given prices, and so is within reach."""
        for candidate in self._attempts.candidates:
            if (backoff := self._backoffs.get(candidate.source.name)) and backoff.kind == "unreachable":
                del self._backoffs[candidate.source.name]
                self._waiting.append(candidate.source)

    def _best_in_hand(self, prices_read: bool) -> str | None:
        """Return the source whose factors would do. Until the prices are read, any will."""
        found, choice = self._attempts.found, self._attempts.choice
        if not (prices_read and choice):
            return found[0].source if found else None
        factors = self._attempts.weighed(choice)
        return factors.source if factors and covers_all(factors, choice) else None

    def _outranks(self, source: Source, other: str) -> bool:
        names = [one.name for one in self._sources]
        return other not in names or names.index(source.name) < names.index(other)

    def _moving(self, sources: list[Source]) -> list[Source]:
        """Leave out the scarce sources that our own pace holds up, since another may be quicker."""
        return [
            one for one in sources if not (self._attempts.adapter(one).is_scarce and self._is_held_up(one))
        ]

    def _is_held_up(self, source: Source) -> bool:
        return self._attempts.is_held_up(self._attempts.factor_attempt(source))

    def _is_in_line(self, source: Source) -> bool:
        """Tell whether it is only now getting its turn, or will in time."""
        running = self._attempts.factor_attempt(source)
        if running is None or self._attempts.adapter(source).is_scarce:
            return False
        if (began := running.call.turn_began) is not None:
            return anyio.current_time() < began + self._grace and running.call.has_waited
        return not running.call.cannot_start()

    def _pending(self) -> list[Source]:
        return [
            source
            for source in self._sources
            if (running := self._attempts.factor_attempt(source)) and not running.done
        ]
