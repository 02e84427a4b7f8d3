"""Makes one attempt on one provider, with a time limit and one retry, and learns from its outcome."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Any, Generic, Literal, NamedTuple

import anyio

from ...bridges.call import Spawn
from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.pacing import is_avoided_after
from ..configuration import Configuration
from ..tasks import Pending
from .activity import Activity, Attempted
from .health import Health, HealthRecords
from .rate_limiter import HeldBack, PacedCall, RateLimiter, moment, server_of
from .read import Budget, Q, Read, V
from .registry import ConfiguredProvider

WIND_DOWN = 0.15  # what it can take to end an attempt's worker and compose the answer
_RETRY_AFTER = 0.1
_NOT_STARTED = "our own queue could not start it in time"
# A vendor that had less than this, or than a quarter of the budget, did not time out: our queue did.
_FAIR_CHANCE = 3.0
# Nor did one whose turn came with less than this share of the deadline left.
_FAIR_SHARE = 0.1
_SILENT_FOR = 2.0  # seconds without a reply after which a read that is left behind counts against its host


@dataclass(frozen=True)
class ProviderRequest(Generic[Q, V]):
    read: Read[Q, V]
    provider: ConfiguredProvider
    query: Q

    @property
    def key(self) -> str:
        """The name under which a failure of this request is remembered."""
        return f"{self.provider.name}/{self.provider.pace.host}/{self.read.key(self.query)}"

    @cached_property
    def hosts(self) -> list[str]:
        """The hosts or paths that could serve it, the usual one first."""
        pace, provider = self.read.pace(self.provider, self.query), self.provider
        return [one.host for one in ([provider.adapter.configured(pace)] if pace else provider.paces)]


class Backoff(NamedTuple):
    """Why a provider is not asked in its usual place. A slow one is paused, unless it is needed."""

    kind: Literal["refused", "unreachable", "slow", "avoided"]
    attempt: Attempt


class RunningAttempt(Pending[V]):
    """An attempt runs in the background, so it can outlive the read that began it."""

    def __init__(self, request: ProviderRequest[Any, V], call: PacedCall, fair_budget: float) -> None:
        super().__init__()
        self.request, self.call, self.fair_budget = request, call, fair_budget
        self.failure: VendorFailure | None = None  # the latest, which stands if the retry runs out of time
        self.ended: Attempt | None = None

    def is_unattended(self) -> bool:
        return self.call.late

    @property
    def has_queued(self) -> bool:
        """Whether our own queue still holds it back, or did so until it ended."""
        return self.call.is_queued and self.failure is None and self.value is None

    async def ask_once(self) -> V:
        read, provider, query = self.request.read, self.request.provider, self.request.query
        try:
            return read.check(query, await read.fetch(provider, query, self.call))
        except VendorFailure as failure:
            failure.detail = provider.adapter.toolkit.secrets.scrub(failure.detail)
            if not isinstance(failure, HeldBack):
                self.failure = failure
            raise

    def attempt(self, outcome: Outcome, detail: str | None = None, until: float | None = None) -> Attempt:
        ms = round((anyio.current_time() - self.began) * 1000)
        attempt = _attempt(self.request.provider, outcome, detail, until, ms)
        is_passed_over = self.has_queued and outcome is Outcome.RATE_LIMITED
        return attempt.model_copy(update={"queued": True}) if is_passed_over else attempt

    def report(self) -> Attempt:
        if self.ended:
            return self.ended
        # Ending a worker takes a moment, and the answer does not wait for that.
        failure = self.failure_so_far()
        return self.attempt(failure.outcome, failure.detail)

    def result(self) -> tuple[V | None, Attempt]:
        """Return the value, with an attempt that says if it is empty or partial."""
        attempt = self.report()
        return self.value, attempt if self.value is None else self.request.read.graded(self.value, attempt)

    def is_silent(self, outcome: Outcome) -> bool:
        """Tell whether the host has sent nothing, though it had its turn for long enough."""
        call = self.call
        if call.turn_began is None or call.reached or self.request.read.may_be_slow:
            return False
        is_overdue = call.late and anyio.current_time() - call.turn_began >= _SILENT_FOR
        return outcome is Outcome.TIMEOUT or (outcome is Outcome.LATE and is_overdue)

    def failure_so_far(self) -> VendorFailure:
        """Return the outcome if the attempt stops here. Being cut short by us says nothing of the vendor."""
        call = self.call
        if self.has_queued:
            return VendorFailure(Outcome.RATE_LIMITED, _NOT_STARTED)
        if not call.expired:
            return VendorFailure(Outcome.LATE, "had not answered when the read ended")
        if self.failure and self.failure.outcome is not Outcome.TIMEOUT:
            return self.failure
        if call.budget < self.fair_budget:
            return VendorFailure(Outcome.LATE, "its turn came just before the deadline")
        if call.budget - call.seconds_queued < min(_FAIR_CHANCE, call.budget / 4):
            return VendorFailure(Outcome.RATE_LIMITED, _NOT_STARTED)
        return VendorFailure(Outcome.TIMEOUT, f"no answer within {call.budget:.1f} s")


@dataclass(frozen=True)
class Attempts:
    """Starts attempts, and knows from earlier ones when a provider should be left alone."""

    _configuration: Configuration
    _limiter: RateLimiter
    _health: Health
    _spawn: Spawn
    _activity: Activity

    async def backoff(self, request: ProviderRequest[Any, Any]) -> Backoff | None:
        return (await self.backoffs([request]))[0]

    async def backoffs(self, requests: Sequence[ProviderRequest[Any, Any]]) -> list[Backoff | None]:
        """Return for each request why its provider should be left alone, from one look at the store."""
        hosts = {name for request in requests for host in request.hosts for name in (host, server_of(host))}
        known = await self._health.known(hosts, [request.key for request in requests])
        return [self._backoff(request, known) for request in requests]

    def _backoff(self, request: ProviderRequest[Any, Any], known: HealthRecords) -> Backoff | None:
        def held(kind: Any, outcome: Outcome, detail: str, until: float | None) -> Backoff:
            self._tell(request, attempt := _attempt(request.provider, outcome, detail, until), asked=False)
            return Backoff(kind, attempt)

        now = self._health.now
        host = known.least_refused(request.hosts)
        if host.refused_until > now:
            refusal = HeldBack.by_refusal(host, now)
            return held("refused", refusal.outcome, refusal.detail, host.refused_until)
        if (host := known.hosts[server_of(request.hosts[0])]).unreachable_until > now:
            detail = f"paused after {host.failures} reads in a row without a connection or a reply"
            return held(
                "slow" if host.may_be_slow else "unreachable", Outcome.AVOIDED, detail, host.unreachable_until
            )
        if avoidance := known.avoided.get(request.key):
            until = None if avoidance.may_probe(now) else avoidance.next_probe
            return held("avoided", Outcome.AVOIDED, f"this request failed earlier, {avoidance.cause}", until)
        return None

    async def claim_probe(self, request: ProviderRequest[Any, Any]) -> bool:
        """Return whether the provider may be asked in spite of an earlier failure of this request."""
        key = request.key
        return await self._health.avoidance(key) is None or await self._health.claim_probe(key)

    def start(self, request: ProviderRequest[Any, V], budget: Budget) -> RunningAttempt[V]:
        """Ask the provider in the background, and check its value. Neither cache nor backoff is consulted."""
        call = PacedCall(request.provider, self._limiter, self._configuration.clock, budget.deadline)
        running = RunningAttempt(request, call, self._configuration.settings.routing.deadline * _FAIR_SHARE)

        async def run() -> None:
            running.ended = await self._run(running, budget)
            self._tell(request, running.ended, asked=call.turn_began is not None)

        self._spawn(partial(running.run, run))
        return running

    def from_store(self, request: ProviderRequest[Any, V], value: V) -> RunningAttempt[V]:
        """Return an attempt that a stored value has answered."""
        call = PacedCall(request.provider, self._limiter, self._configuration.clock, -inf)
        running = RunningAttempt(request, call, 0)
        running.value, running.done = value, True
        running.ended = _attempt(request.provider, Outcome.OK, "from the store", None)
        return running

    def leave_behind(
        self, running: RunningAttempt[Any], budget: Budget, *, stays_queued: bool = False
    ) -> None:
        """Stop waiting for an attempt. Silence counts at once, and a reply that still comes undoes that."""
        running.call.leave_behind(stays_queued=stays_queued)
        if running.is_silent(Outcome.LATE):
            self._spawn(partial(self._count_against_host, running, budget, True))

    async def _count_against_host(self, running: RunningAttempt[Any], budget: Budget, is_late: bool) -> None:
        counts = (host := running.call.server) not in budget.unreachable_hosts
        if (counts or not is_late) and not running.done:
            budget.unreachable_hosts.add(host)
            await self._health.unreachable(host, is_late=is_late, counts=counts)

    def _tell(self, request: ProviderRequest[Any, Any], attempt: Attempt, *, asked: bool) -> None:
        read = request.read
        for notify in self._activity.on_attempt:
            notify(Attempted(attempt, read.purpose, read.symbol(request.query), asked))

    async def _run(self, running: RunningAttempt[V], budget: Budget) -> Attempt:
        call = running.call
        try:
            with call.scope:
                value = await _with_one_retry(running.ask_once)
        except VendorFailure as error:
            # Where our pacing allowed no retry, the cause is still the first failure.
            failure = running.failure or error
            if failure.outcome is Outcome.TIMEOUT and call.expired:
                failure = running.failure_so_far()
        except anyio.get_cancelled_exc_class():
            # The command line closes its gateway on answering, while a timed-out worker is still ending.
            with anyio.CancelScope(shield=True):
                await self._learn(running, running.failure_so_far(), budget)
            raise
        else:
            if not call.scope.cancelled_caught:
                for server in call.reached or {call.server}:
                    await self._health.reached(server)
                await self._health.forgive(running.request.key)
                running.value = value
                return running.attempt(Outcome.OK)
            failure = running.failure_so_far()
        return running.attempt(failure.outcome, failure.detail, await self._learn(running, failure, budget))

    async def _learn(
        self, running: RunningAttempt[V], failure: VendorFailure, budget: Budget
    ) -> float | None:
        """Record what the failure shows, and return when the host can be asked again if it is paused."""
        call, key = running.call, running.request.key
        if isinstance(failure, HeldBack):
            call.is_queued &= failure.pause_for is None
            return failure.until
        if failure.pause_for is not None:
            return await self._health.refused(call.host, failure)
        if is_avoided_after(failure.outcome):
            await self._health.avoid(key, f"{failure.outcome}: {failure.detail}")
        if failure.outcome is Outcome.UNREACHABLE or running.is_silent(failure.outcome):
            await self._count_against_host(running, budget, failure.outcome is Outcome.LATE)
        elif failure.outcome not in (Outcome.TIMEOUT, Outcome.RATE_LIMITED, Outcome.LATE):
            await self._health.reached(call.server)
            if failure.outcome.answered:
                await self._health.forgive(key)
        return None


def _attempt(
    provider: ConfiguredProvider, outcome: Outcome, detail: str | None, until: float | None, ms: int = 0
) -> Attempt:
    name, retry_at = provider.name, None if until is None else moment(until)
    return Attempt(
        provider=name, tier=provider.tier, outcome=outcome, ms=ms, detail=detail, retry_at=retry_at
    )


async def _with_one_retry(ask_once: Callable[[], Awaitable[V]]) -> V:
    from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_fixed

    retrying = AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, VendorFailure) and error.transient),
        stop=stop_after_attempt(2),
        wait=wait_fixed(_RETRY_AFTER),
        sleep=anyio.sleep,
        reraise=True,
    )
    return await retrying(ask_once)
