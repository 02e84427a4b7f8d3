"""One attempt on one provider: its time limit, its one retry, its outcome and what that teaches."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Literal, TypeVar

import anyio

from ...bridges.call import Call, Spawn
from ...contracts.answer import Attempt
from ...contracts.capability import Pace
from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.avoidance import is_avoided_after
from ..configuration import Clock
from ..storage.health import Health
from .activity import Activity
from .pacer import HeldBack, PacedCall, Pacer, moment, refusal_text, server_of
from .roster import Member

_RETRY_AFTER = 0.1
# A vendor that had less than this, or than a quarter of the budget, did not time out: our queue did.
_FAIR_CHANCE = 3.0
# Nor did one whose turn came with less than this share of the deadline left.
_FAIR_SHARE = 0.1

_log = logging.getLogger("crossquote")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Hold:
    """Why a provider is not asked in its usual place."""

    kind: Literal["refused", "unreachable", "avoided"]
    attempt: Attempt


@dataclass(eq=False)
class Job(Generic[_Value]):
    """An attempt under way. It runs in the engine's task group, so it can outlive the read that began it."""

    member: Member
    call: PacedCall
    fair_budget: float
    began: float = field(default_factory=anyio.current_time)
    listeners: list[Callable[[], None]] = field(default_factory=list)
    value: _Value | None = None
    failure: VendorFailure | None = None  # the latest, which stands if the retry runs out of time
    defect: Exception | None = None
    ended: Attempt | None = None

    @property
    def done(self) -> bool:
        return self.ended is not None or self.defect is not None

    async def wait(self) -> None:
        """Until it has ended. A defect in it is raised here."""
        if not self.done:
            ended = anyio.Event()
            self.listeners.append(ended.set)
            await ended.wait()
        if self.defect:
            raise self.defect

    def attempt(
        self, outcome: Outcome, detail: str | None = None, retry_at: datetime | None = None
    ) -> Attempt:
        ms = round((anyio.current_time() - self.began) * 1000)
        member = self.member
        return Attempt(
            provider=member.name, tier=member.tier, outcome=outcome, ms=ms, detail=detail, retry_at=retry_at
        )

    def report(self) -> Attempt:
        if self.ended:
            return self.ended
        # Ending a worker takes a moment, and the answer does not wait for that.
        failure = self.failure_so_far()
        return self.attempt(failure.outcome, failure.detail)

    def failure_so_far(self) -> VendorFailure:
        """The outcome if the attempt stops here. Being cut short by us says nothing of the vendor."""
        call = self.call
        if not call.expired:
            return VendorFailure(Outcome.LATE, "had not answered when the read ended")
        if self.failure and self.failure.outcome is not Outcome.TIMEOUT:
            return self.failure
        if call.budget < self.fair_budget:
            return VendorFailure(Outcome.LATE, "its turn came just before the deadline")
        if call.budget - call.seconds_queued < min(_FAIR_CHANCE, call.budget / 4):
            return VendorFailure(Outcome.RATE_LIMITED, "our own queue could not start it in time")
        return VendorFailure(Outcome.TIMEOUT, f"no answer within {call.budget:.1f} s")


class Asker:
    def __init__(
        self, pacer: Pacer, health: Health, spawn: Spawn, clock: Clock, deadline: float, activity: Activity
    ) -> None:
        self._pacer, self._health, self._spawn, self._clock = pacer, health, spawn, clock
        self._fair_budget = deadline * _FAIR_SHARE
        self._activity = activity

    async def hold(self, member: Member, request: str, pace: Pace | None = None) -> Hold | None:
        """`pace` is given for a request that does not go to the provider's usual host."""
        paces = (member.provider.configured(pace),) if pace else member.paces
        if hold := await self._hold(member, request, [one.host for one in paces]):
            self._activity.attempted(hold.attempt, request, asked=False)
        return hold

    async def _hold(self, member: Member, request: str, hosts: list[str]) -> Hold | None:
        def attempt(outcome: Outcome, detail: str, until: float | None = None) -> Attempt:
            retry_at = None if until is None else moment(until)
            return Attempt(
                provider=member.name, tier=member.tier, outcome=outcome, detail=detail, retry_at=retry_at
            )

        host, now = await self._health.least_refused(hosts), self._health.now
        if host.refused_until > now:
            held = HeldBack(host.refusal, host.refused_until)
            return Hold("refused", attempt(held.outcome, held.detail, host.refused_until))
        if (host := await self._health.host(server_of(hosts[0]))).unreachable_until > now:
            detail = f"paused after {host.failures} connection failures in a row"
            return Hold("unreachable", attempt(Outcome.AVOIDED, detail, host.unreachable_until))
        if avoidance := await self._health.avoidance(_avoidance_key(member, request)):
            detail = f"this request failed earlier, {avoidance.cause}"
            until = None if avoidance.may_probe(now) else avoidance.next_probe
            return Hold("avoided", attempt(Outcome.AVOIDED, detail, until))
        return None

    async def claim_probe(self, member: Member, request: str) -> bool:
        key = _avoidance_key(member, request)
        return await self._health.avoidance(key) is None or await self._health.claim_probe(key)

    def start(
        self,
        member: Member,
        request: str,
        ask: Callable[[Call], Awaitable[_Value]],
        deadline: float,
        unreachable_hosts: set[str],
    ) -> Job[_Value]:
        """`unreachable_hosts` is shared by the jobs of one read, which count as one failure."""
        job = Job[_Value](member, PacedCall(member, self._pacer, self._clock, deadline), self._fair_budget)

        async def run() -> None:
            try:
                job.ended = await self._run(job, _avoidance_key(member, request), ask, unreachable_hosts)
                self._activity.attempted(job.ended, request, asked=job.call.turn_began is not None)
            except Exception as error:
                job.defect = error
                if job.call.late:
                    _log.exception("A late read from %s failed by a defect", member.name)
            for notify in job.listeners:
                notify()

        self._spawn(run)
        return job

    async def _run(
        self,
        job: Job[_Value],
        key: str,
        ask: Callable[[Call], Awaitable[_Value]],
        unreachable_hosts: set[str],
    ) -> Attempt:
        call = job.call
        try:
            with call.scope:
                value = await _with_one_retry(job, ask)
        except VendorFailure as error:
            # Where our pacing allowed no retry, the cause is still the first failure.
            failure = job.failure or error
            if failure.outcome is Outcome.TIMEOUT and call.expired:
                failure = job.failure_so_far()
        except anyio.get_cancelled_exc_class():
            # The command line closes its gateway on answering, while a timed-out worker is still ending.
            with anyio.CancelScope(shield=True):
                await self._learn(job.failure_so_far(), call, key, unreachable_hosts)
            raise
        else:
            if not call.scope.cancelled_caught:
                for server in call.reached or {call.server}:
                    await self._health.reached(server)
                await self._health.forgive(key)
                job.value = value
                return job.attempt(Outcome.OK)
            failure = job.failure_so_far()
        retry_at = await self._learn(failure, call, key, unreachable_hosts)
        return job.attempt(failure.outcome, failure.detail, retry_at)

    async def _learn(
        self, failure: VendorFailure, call: PacedCall, key: str, unreachable_hosts: set[str]
    ) -> datetime | None:
        """Returns when the host can be asked again, if it is paused."""
        if isinstance(failure, HeldBack):
            return failure.retry_at
        if failure.pause_for is not None:
            return moment(await self._health.refused(call.host, failure.pause_for, refusal_text(failure)))
        host = call.server
        if is_avoided_after(failure.outcome):
            await self._health.avoid(key, str(failure))
        if failure.outcome is Outcome.UNREACHABLE:
            if host not in unreachable_hosts:
                unreachable_hosts.add(host)
                await self._health.unreachable(host)
        elif failure.outcome not in (Outcome.TIMEOUT, Outcome.RATE_LIMITED, Outcome.LATE):
            await self._health.reached(host)
            if failure.outcome.answered:
                await self._health.forgive(key)
        return None


def _avoidance_key(member: Member, request: str) -> str:
    return f"{member.name}/{member.pace.host}/{request}"


async def _with_one_retry(job: Job[_Value], ask: Callable[[Call], Awaitable[_Value]]) -> _Value:
    async def ask_once() -> _Value:
        try:
            return await ask(job.call)
        except VendorFailure as error:
            if not isinstance(error, HeldBack):
                job.failure = error
            raise

    from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_fixed

    retrying = AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, VendorFailure) and error.transient),
        stop=stop_after_attempt(2),
        wait=wait_fixed(_RETRY_AFTER),
        sleep=anyio.sleep,
        reraise=True,
    )
    return await retrying(ask_once)
