"""Asks providers for a batch of quotes, falling back symbol by symbol."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import cast

import anyio

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.instrument import Instrument
from ...contracts.outcomes import Outcome, VendorFailure, invalid
from ...contracts.quotes import Tick
from ...policies.quotes import is_possible
from ...providers.quoting import Quoter, Ticks
from ..engine import Engine
from ..engine.asking import Job
from ..engine.roster import Member

_SHARE_BEFORE_A_FALLBACK = 0.6
_Batch = tuple[Member, list[Instrument]]


def quoter(member: Member) -> Quoter:
    return cast(Quoter, member.provider)


class QuoteRound:
    def __init__(self, engine: Engine, is_current: Callable[[Instrument, Tick], bool]) -> None:
        self._engine, self._is_current = engine, is_current
        self._routing = engine.configuration.settings.routing
        self._deadline = anyio.current_time() + self._routing.deadline
        self._unreachable: set[str] = set()
        self._settled: set[str] = set()
        self.attempts: list[Attempt] = []
        self.ticks: defaultdict[str, dict[str, Tick]] = defaultdict(dict)  # by symbol, then provider
        self.failures: defaultdict[str, dict[str, Attempt]] = defaultdict(dict)

    async def run(self, lineups: Mapping[Instrument, Sequence[Member]]) -> None:
        stages = sorted({_stage(member) for members in lineups.values() for member in members})
        held: list[tuple[_Batch, Attempt]] = []
        for stage in stages:
            wanted: defaultdict[Member, list[Instrument]] = defaultdict(list)
            for instrument, members in lineups.items():
                for member in members:
                    if _stage(member) == stage and instrument.symbol not in self._settled:
                        wanted[member].append(instrument)
            ready = []
            for batch in _batches(wanted):
                pace = quoter(batch[0]).quote_pace
                if not (hold := await self._engine.asker.hold(batch[0], _request(batch[1]), pace)):
                    ready.append(batch)
                elif hold.kind == "refused":
                    self._failed(batch, hold.attempt)
                else:
                    held.append((batch, hold.attempt))
            await self.ask(ready, _SHARE_BEFORE_A_FALLBACK if held or stage != stages[-1] else 1)
        last_resort = []
        for batch, attempt in held:
            needed = any(one.symbol not in self._settled for one in batch[1])
            if needed and await self._engine.asker.claim_probe(batch[0], _request(batch[1])):
                last_resort.append(batch)
            else:
                self._failed(batch, attempt)
        await self.ask(last_resort)

    async def ask(self, batches: Sequence[_Batch], share: float = 1) -> None:
        now, asker = anyio.current_time(), self._engine.asker
        deadline = now + (self._deadline - now) * share
        pending = {
            asker.start(m, _request(group), partial(_read, m, group), deadline, self._unreachable): group
            for m, group in batches
        }
        symbols = {one.symbol for _, group in batches for one in group}
        try:
            with anyio.CancelScope(deadline=deadline) as waiting:
                while pending:
                    if not any(job.done for job in pending):
                        changed = anyio.Event()
                        for job in pending:
                            job.listeners[:] = [changed.set]
                        await changed.wait()
                    for job in [job for job in pending if job.done]:
                        self._take(job, pending.pop(job))
                    if symbols <= self._settled:
                        waiting.deadline = min(waiting.deadline, anyio.current_time() + self._routing.grace)
            for job, group in pending.items():
                self._take(job, group)
        finally:
            for job in pending:
                job.call.leave_behind()

    def _take(self, job: Job[Ticks], group: list[Instrument]) -> None:
        if job.defect:
            raise job.defect
        name, attempt = job.member.name, job.report()
        if job.value is None:
            self._failed((job.member, group), attempt)
            return
        missed = []
        for instrument in group:
            tick = job.value.get(instrument.symbol) or VendorFailure(Outcome.EMPTY, "gave no quote")
            if isinstance(tick, Tick) and not is_possible(tick):
                tick = invalid("it has an impossible figure, or a last price outside its own low and high")
            if isinstance(tick, VendorFailure):
                missed.append(attempt.model_copy(update={"outcome": tick.outcome, "detail": tick.detail}))
                self.failures[instrument.symbol][name] = missed[-1]
                continue
            self.ticks[instrument.symbol][name] = tick
            if self._is_current(instrument, tick):
                self._settled.add(instrument.symbol)
        if len(missed) == len(group):
            attempt = missed[0]
        elif missed:
            detail = f"no quote for {len(missed)} of {len(group)} symbols"
            attempt = attempt.model_copy(update={"outcome": Outcome.PARTIAL, "detail": detail})
        self.attempts.append(attempt)

    def _failed(self, batch: _Batch, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        for instrument in batch[1]:
            self.failures[instrument.symbol][batch[0].name] = attempt


async def _read(member: Member, group: list[Instrument], call: Call) -> Ticks:
    return await quoter(member).quotes(group, call)


def _stage(member: Member) -> tuple[int, bool]:
    """A vendor that needs a request for each symbol gets only what the others of its tier leave."""
    return member.tier, quoter(member).quote_batch == 1


def _batches(wanted: Mapping[Member, list[Instrument]]) -> list[_Batch]:
    return [
        (member, group[first : first + quoter(member).quote_batch])
        for member, group in wanted.items()
        for first in range(0, len(group), quoter(member).quote_batch)
    ]


def _request(group: Sequence[Instrument]) -> str:
    first, *others = sorted(one.symbol for one in group)
    return f"{first}/quote" + (f"/{sha256(','.join(others).encode()).hexdigest()[:12]}" if others else "")
