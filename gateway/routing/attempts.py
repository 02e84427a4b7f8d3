"""One attempt on one provider: its time limit, its one retry, its outcome and what that teaches."""

import logging
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, Literal, NamedTuple

import anyio

from ...bridges.call import Spawn
from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.pacing import is_avoided_after
from ..configuration import Configuration
from ..tasks import Pending
from .activity import Activity, Attempted
from .health import Health
from .rate_limiter import HeldBack, PacedCall, RateLimiter, moment, server_of
from .read import Q, Read, V
from .registry import ConfiguredProvider

WIND_DOWN = 0.15  # what it can take to end an attempt's worker and compose the answer
_RETRY_AFTER = 0.1
# A vendor that had less than this, or than a quarter of the budget, did not time out: our queue did.
_FAIR_CHANCE = 3.0
# Nor did one whose turn came with less than this share of the deadline left.
_FAIR_SHARE = 0.1

_log = logging.getLogger("crossquote")


class Backoff(NamedTuple):
    """Why a provider is not asked in its usual place."""

    kind: Literal["refused", "unreachable", "avoided"]
    attempt: Attempt


class RunningAttempt(Pending[V]):
    """An attempt runs in the background, so it can outlive the read that began it. An `error` is a defect."""

    def __init__(self, provider: ConfiguredProvider, call: PacedCall, fair_budget: float) -> None:
        super().__init__()
        self.provider, self.call, self.fair_budget = provider, call, fair_budget
        self.failure: VendorFailure | None = None  # the latest, which stands if the retry runs out of time
        self.ended: Attempt | None = None

    def attempt(
        self, outcome: Outcome, detail: str | None = None, retry_at: datetime | None = None
    ) -> Attempt:
        ms = round((anyio.current_time() - self.began) * 1000)
        name, tier = self.provider.name, self.provider.tier
        return Attempt(provider=name, tier=tier, outcome=outcome, ms=ms, detail=detail, retry_at=retry_at)

    def report(self) -> Attempt:
        if self.ended:
            return self.ended
        # Ending a worker takes a moment, and the answer does not wait for that.
        failure = self.failure_so_far()
        return self.attempt(failure.outcome, failure.detail)

    def failure_so_far(self) -> VendorFailure:
        """Return the outcome if the attempt stops here. Being cut short by us says nothing of the vendor."""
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


class Attempts:
    """Starts attempts, and knows from earlier ones when a provider should be left alone."""

    def __init__(
        self,
        configuration: Configuration,
        limiter: RateLimiter,
        health: Health,
        spawn: Spawn,
        activity: Activity,
    ) -> None:
        self._limiter, self._health, self._spawn, self._activity = limiter, health, spawn, activity
        self._clock = configuration.clock
        self._fair_budget = configuration.settings.routing.deadline * _FAIR_SHARE

    async def backoff(self, read: Read[Q, Any], provider: ConfiguredProvider, query: Q) -> Backoff | None:
        def held(kind: Any, outcome: Outcome, detail: str, until: float | None) -> Backoff:
            retry_at = None if until is None else moment(until)
            attempt = Attempt(
                provider=provider.name, tier=provider.tier, outcome=outcome, detail=detail, retry_at=retry_at
            )
            self._activity.attempted(Attempted(attempt, read.purpose, read.symbol(query), asked=False))
            return Backoff(kind, attempt)

        paces = [provider.adapter.configured(pace)] if (pace := read.pace(provider)) else provider.paces
        host, now = await self._health.least_refused(one.host for one in paces), self._health.now
        if host.refused_until > now:
            refusal = HeldBack.by_refusal(host, now)
            return held("refused", refusal.outcome, refusal.detail, host.refused_until)
        if (host := await self._health.host(server_of(paces[0].host))).unreachable_until > now:
            detail = f"paused after {host.failures} connection failures in a row"
            return held("unreachable", Outcome.AVOIDED, detail, host.unreachable_until)
        if avoidance := await self._health.avoidance(_avoidance_key(read, provider, query)):
            until = None if avoidance.may_probe(now) else avoidance.next_probe
            return held("avoided", Outcome.AVOIDED, f"this request failed earlier, {avoidance.cause}", until)
        return None

    async def claim_probe(self, read: Read[Q, Any], provider: ConfiguredProvider, query: Q) -> bool:
        """Return whether the provider may be asked in spite of an earlier failure of this request."""
        key = _avoidance_key(read, provider, query)
        return await self._health.avoidance(key) is None or await self._health.claim_probe(key)

    def start(
        self,
        read: Read[Q, V],
        provider: ConfiguredProvider,
        query: Q,
        deadline: float,
        unreachable_hosts: set[str],
    ) -> RunningAttempt[V]:
        """Ask the provider in the background, and check its value. Neither cache nor backoff is consulted."""
        call = PacedCall(provider, self._limiter, self._clock, deadline)
        running = RunningAttempt[V](provider, call, self._fair_budget)

        async def ask() -> V:
            try:
                return read.check(query, await read.fetch(provider, query, call))
            except VendorFailure as failure:
                failure.detail = provider.adapter.toolkit.secrets.scrub(failure.detail)
                raise

        async def run() -> None:
            try:
                key = _avoidance_key(read, provider, query)
                ended = running.ended = await self._run(running, key, ask, unreachable_hosts)
                asked = call.turn_began is not None
                self._activity.attempted(Attempted(ended, read.purpose, read.symbol(query), asked))
            except Exception as error:
                running.error = error
                if call.late:
                    _log.exception("A late read from %s failed by a defect", provider.name)
            running.finish()

        self._spawn(run)
        return running

    async def _run(
        self,
        running: RunningAttempt[V],
        key: str,
        ask: Callable[[], Awaitable[V]],
        unreachable_hosts: set[str],
    ) -> Attempt:
        call = running.call
        try:
            with call.scope:
                value = await _with_one_retry(running, ask)
        except VendorFailure as error:
            # Where our pacing allowed no retry, the cause is still the first failure.
            failure = running.failure or error
            if failure.outcome is Outcome.TIMEOUT and call.expired:
                failure = running.failure_so_far()
        except anyio.get_cancelled_exc_class():
            # The command line closes its gateway on answering, while a timed-out worker is still ending.
            with anyio.CancelScope(shield=True):
                await self._learn(running.failure_so_far(), call, key, unreachable_hosts)
            raise
        else:
            if not call.scope.cancelled_caught:
                for server in call.reached or {call.server}:
                    await self._health.reached(server)
                await self._health.forgive(key)
                running.value = value
                return running.attempt(Outcome.OK)
            failure = running.failure_so_far()
        retry_at = await self._learn(failure, call, key, unreachable_hosts)
        return running.attempt(failure.outcome, failure.detail, retry_at)

    async def _learn(
        self, failure: VendorFailure, call: PacedCall, key: str, unreachable_hosts: set[str]
    ) -> datetime | None:
        """Record what the failure shows, and return when the host can be asked again if it is paused."""
        if isinstance(failure, HeldBack):
            return failure.retry_at
        if failure.pause_for is not None:
            return moment(await self._health.refused(call.host, failure))
        host = call.server
        if is_avoided_after(failure.outcome):
            await self._health.avoid(key, f"{failure.outcome}: {failure.detail}")
        if failure.outcome is Outcome.UNREACHABLE:
            if host not in unreachable_hosts:
                unreachable_hosts.add(host)
                await self._health.unreachable(host)
        elif failure.outcome not in (Outcome.TIMEOUT, Outcome.RATE_LIMITED, Outcome.LATE):
            await self._health.reached(host)
            if failure.outcome.answered:
                await self._health.forgive(key)
        return None


def _avoidance_key(read: Read[Q, Any], provider: ConfiguredProvider, query: Q) -> str:
    return f"{provider.name}/{provider.pace.host}/{read.key(query)}"


async def _with_one_retry(running: RunningAttempt[V], ask: Callable[[], Awaitable[V]]) -> V:
    async def ask_once() -> V:
        try:
            return await ask()
        except VendorFailure as error:
            if not isinstance(error, HeldBack):
                running.failure = error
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
