"""Runs the attempts of one read of a series, and weighs how much the read still needs each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from math import inf
from typing import Any
from weakref import proxy

import anyio

from ....bridges.call import Call
from ....contracts.answer import Attempt
from ....contracts.capability import Pace
from ....contracts.outcomes import Outcome, VendorFailure
from ....contracts.reading import Source
from ....contracts.request import Query
from ....contracts.series import Factors, Series
from ....policies.calendar import DAY, Calendar
from ....policies.checks import checked, checked_factors
from ....policies.votes import votes
from ...storage.series_store import Value
from ...tasks import Pending
from ..attempts import Backoff, ProviderRequest, RunningAttempt
from ..calendars import CalendarUpdate
from ..rate_limiter import NEEDED
from ..read import Read
from ..registry import ConfiguredProvider
from ..router import Router
from .fetching import Fetcher
from .replies import NO_ROWS, PlannedRead, Replies, Slot, is_empty

_HELD_UP_AFTER = 0.2  # seconds
_LOOK_AT_QUEUES_EVERY = 1.0
_WORTH = {0: NEEDED, 1: 1}  # of prices or events, by the upstreams that already give them
_GRACES_IN_QUEUE = 2  # for so long an answer waits for its only witness to have a turn


class VendorCalls:
    """Asks providers for their unchecked values. A snapshot's reads add to the query, or to the reply."""

    async def series(self, provider: ConfiguredProvider, query: Query, call: Call) -> Series:
        return await provider.adapter.series(query, call)

    async def factors(self, provider: ConfiguredProvider, query: Query, call: Call) -> Factors:
        return await provider.adapter.factors(query, call)


class _SlotRead(Read[Query, Value]):
    def __init__(self, attempts: "SeriesAttempts", slot: Slot) -> None:
        # While this is under way, its listeners keep the attempts alive. Afterwards nothing should.
        self._attempts: SeriesAttempts = proxy(attempts)
        self._slot = slot
        self.purpose = slot[1]

    async def fetch(self, provider: ConfiguredProvider, query: Query, call: Call) -> Value:
        ask, fetcher = partial(self._ask, provider, call), self._attempts.fetcher
        return _not_empty(await (fetcher.fetch(self._slot, ask) if fetcher else ask(query)))

    async def _ask(self, provider: ConfiguredProvider, call: Call, query: Query) -> Value:
        attempts = self._attempts
        if self.purpose == "factors":
            # The later events stay for now, since they show which prices are adjusted.
            factors = await attempts.calls.factors(provider, query, call)
            return checked_factors(factors, replace(query, end=date.max))
        if attempts.fetcher:  # a snapshot keeps the listing dates, needed or not
            calendar = attempts.calendar
            last = calendar.session_before(
                min(query.end, calendar.due_through(query.basis, attempts.now)) + DAY
            )
            query = replace(query, expected=(calendar.session_from(query.start), last))
        series = await attempts.calls.series(provider, query, call)
        return _not_empty(checked(series, query, attempts.calendar, attempts.now))

    def key(self, query: Query) -> str:
        return f"{query.key}/factors" if self.purpose == "factors" else query.key

    def pace(self, provider: ConfiguredProvider, query: Query) -> Pace | None:
        return provider.adapter.pace_of(query, factors=self.purpose == "factors")

    def symbol(self, query: Query) -> str:
        return query.instrument.symbol


def _not_empty(value: Value) -> Value:
    if is_empty(value):
        raise VendorFailure(Outcome.EMPTY, NO_ROWS)
    return value


class SeriesAttempts(Replies):
    def __init__(self, router: Router, planned: PlannedRead, calendar_update: CalendarUpdate | None) -> None:
        super().__init__(router.providers, planned)
        self.series: dict[str, RunningAttempt[Value]] = {}
        self.factors: dict[str, RunningAttempt[Value]] = {}
        self.calendar_update = calendar_update  # it is shared with other reads
        self.fetcher: Fetcher | None = None
        self.calls = VendorCalls()
        self._attempts, self._grace = router.attempts, router.settings.routing.grace
        self._changed = anyio.Event()
        self._awaited: list[Pending[Any]] = []
        self._running: dict[Slot, RunningAttempt[Value]] = {}
        if calendar_update:
            self._watch(calendar_update.flight)

    def use_store(self, fetcher: Fetcher) -> None:
        """Take the stored values that serve as they are, and read all others through the store."""
        self.fetcher = fetcher
        for slot, value in fetcher.ready.items():
            self._of_kind(slot)[slot[0].name] = self._attempts.from_store(self._request(slot), value)
            self.add(slot[0].name, value)

    @property
    def has_asked(self) -> bool:
        return bool(self._running)

    @property
    def renews(self) -> bool:
        return self.fetcher is not None and self.fetcher.renews

    @property
    def has_prices(self) -> bool:
        """Whether another series could only be a witness."""
        return self.choice is not None and self.choice.has_all_prices

    @property
    def calendar(self) -> Calendar:
        return (self.calendar_update and self.calendar_update.flight.value) or self._calendar

    def factor_attempt(self, source: Source) -> RunningAttempt[Value] | None:
        return (self.series if self.brings_factors(source) else self.factors).get(source.name)

    def is_held_up(self, running: RunningAttempt[Value] | None) -> bool:
        """Tell whether our own queue keeps an attempt waiting too long, or a scarce one at all."""
        if running is None or running.done or (since := running.call.awaits_turn_since) is None:
            return False
        if running.request.provider.adapter.is_scarce:
            return anyio.current_time() - since >= _HELD_UP_AFTER
        if running.call.turn_began is not None:
            return False
        # Those ahead of it stand in its other queues too, and leave all once one has served them.
        kind, now = running.request.read.purpose, anyio.current_time()
        queues = sum(bool(one.call.tickets) for slot, one in self._running.items() if slot[1] == kind)
        wait = (running.call.expected_turn() - now) / max(1, queues)
        return now + wait > running.began + _GRACES_IN_QUEUE * self._grace

    def grace_after_queue(self, witnesses: Iterable[RunningAttempt[Value] | None]) -> float:
        """Return how long to wait for the witnesses that had to queue, whose grace starts with their turn."""
        calls = (one.call for one in witnesses if one and one.call.has_waited)
        return max((call.turn_began or call.expected_turn() for call in calls), default=-inf) + self._grace

    async def backoffs(self, slots: Sequence[Slot]) -> dict[Slot, Backoff]:
        slots = [slot for slot in dict.fromkeys(slots) if slot[0].name not in self._of_kind(slot)]
        found = await self._attempts.backoffs([self._request(slot) for slot in slots])
        return {slot: backoff for slot, backoff in zip(slots, found, strict=True) if backoff}

    async def claim_probe(self, source: Source, *, factors: bool = False) -> bool:
        return await self._attempts.claim_probe(self._request(self.slot(source, factors=factors)))

    def ask(self, source: Source, deadline: float, *, factors: bool = False) -> None:
        slot = self.slot(source, factors=factors)
        if source.name in self._of_kind(slot):
            return
        running = self._attempts.start(self._request(slot), self.budget.until(deadline))
        self._running[slot] = self._of_kind(slot)[source.name] = running
        self._watch(running)
        running.listeners.append(partial(self._on_end, slot))
        if self.fetcher:
            running.call.on_queue_change = self._on_queue_change

    async def ask_and_wait(self, slot: Slot, seconds: float) -> Attempt:
        """Ask a provider, in place of any attempt of it that has failed, and return how that ended."""
        source, kind = slot
        self._of_kind(slot).pop(source.name, None)
        self.ask(source, anyio.current_time() + seconds, factors=kind == "factors")
        await self._running[slot].wait()
        return self._running[slot].report()

    def has_heard(self, slot: Slot) -> bool:
        return slot[0].name in self._of_kind(slot)

    async def wait(self, until: float) -> None:
        """Wait until an attempt ends or is queued. A defect in one is raised here."""
        self._weigh_needs()
        for one in self._running.values():
            if not one.done and one.call.awaits_turn_since is not None:  # nothing signals how a queue moves
                is_scarce = one.request.provider.adapter.is_scarce and not self.is_held_up(one)
                until = min(
                    until, anyio.current_time() + (_HELD_UP_AFTER if is_scarce else _LOOK_AT_QUEUES_EVERY)
                )
        with anyio.CancelScope(deadline=until):
            await self._changed.wait()
            self._changed = anyio.Event()
        for awaited in self._awaited:
            if awaited.error:
                raise awaited.error

    def stop_waiting_for(self, source: Source) -> None:
        """Let a read of prices go on by itself. If it has yet to start, it does so only as a witness."""
        if running := self._running.get(slot := self.slot(source)):
            running.call.leave_behind(stays_queued=self._is_wanted(slot))

    def leave_behind(self) -> None:
        """Stop waiting for the attempts that have not ended."""
        for slot, late in self._running.items():
            if not late.done:
                self._attempts.leave_behind(late, self.budget, stays_queued=self._is_wanted(slot))

    def cancel(self) -> None:
        for running in self._running.values():
            running.call.scope.cancel()

    def drop_queued_witnesses(self, *, only_needless: bool = False) -> None:
        """Give up the attempts that were left behind, and have yet to start."""
        for slot, running in self._running.items():
            is_queued = running.call.late and running.call.turn_began is None
            if is_queued and not (only_needless and self._is_wanted(slot)):
                running.call.scope.cancel()

    def _is_wanted(self, slot: Slot) -> bool:
        """Tell whether this read could give the store a second upstream's closes or events."""
        source, kind = slot
        if self.fetcher is None or self.adapter(source).is_scarce:
            return False
        closes = kind == "series" and votes(one.source for one in self._received) < 2
        events = self.plan.needs_factors and self._gives_events(slot)
        return closes or (events and len({one.upstream for one in self._received_factors}) < 2)

    def _on_end(self, slot: Slot) -> None:
        self._running[slot].call.on_queue_change = None
        if value := self._running[slot].value:
            self.add(slot[0].name, value)
        self.drop_queued_witnesses(only_needless=True)
        self._weigh_needs()

    def _on_queue_change(self, *, has_turn: bool) -> None:
        if has_turn:
            self._weigh_needs()
        else:
            self._changed.set()

    def _weigh_needs(self) -> None:
        """Tell each queued call what it is worth, given the prices and events that are in hand or coming."""
        open_ = {slot: one for slot, one in self._running.items() if not one.done}
        # A read past the store waits for every call, so its replies need not be judged as they arrive.
        if self.fetcher is None or not any(one.call.turn_began is None for one in open_.values()):
            return
        begun = [slot for slot, one in open_.items() if one.call.turn_began is not None]
        has_prices = self.has_prices
        for slot, running in open_.items():
            before = begun[: begun.index(slot)] if slot in begun else begun
            prices = [source for source, kind in before if kind == "series"]
            prices += [one.source for one in self.candidates if has_prices]
            events = {source.upstream for source, kind in before if self._gives_events((source, kind))}
            events |= {one.upstream or one.source for one in self.found}
            running.call.worth = _WORTH.get(votes(prices), 0) if slot[1] == "series" else 0
            if self.candidates and not prices and slot[1] == "series":
                running.call.worth += NEEDED  # a vendor has fallen short, so fewer queues are left to it
            if self.plan.needs_factors and self._gives_events(slot):
                running.call.worth += _WORTH.get(len(events), 0)

    def _gives_events(self, slot: Slot) -> bool:
        return slot[1] == "factors" or self.brings_factors(slot[0])

    def _of_kind(self, slot: Slot) -> dict[str, RunningAttempt[Value]]:
        return self.series if slot[1] == "series" else self.factors

    def _request(self, slot: Slot) -> ProviderRequest[Query, Value]:
        return ProviderRequest(_SlotRead(self, slot), self._providers[slot[0].name], self.plan.query)

    def _watch(self, pending: Pending[Any]) -> None:
        self._awaited.append(pending)
        pending.listeners.append(lambda: self._changed.set())
