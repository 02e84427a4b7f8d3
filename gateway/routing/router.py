"""The one place for tiers, fallback, the cache and the deadline of a vendor read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

import anyio

from ...contracts.answer import Attempt, CacheInfo
from ...policies.selection import tier_budget
from ..configuration import Configuration
from ..storage.cache import Cache, Cached, CachePolicy
from ..tasks import task_group
from .attempts import WIND_DOWN, Attempts, RunningAttempt
from .read import Budget, Q, Read, Route, Sourced, V
from .registry import ConfiguredProvider, ProviderRegistry
from .single_flight import SingleFlight

_BRIEF_REUSE = 300.0


@dataclass(frozen=True)
class Router:
    configuration: Configuration
    providers: ProviderRegistry
    attempts: Attempts
    cache: Cache
    flights: SingleFlight

    async def ask(self, read: Read[Q, V], route: Route[Q], budget: Budget) -> list[Sourced[Q, V]]:
        """Return what came of each request, in the order of arrival. Only a defect raises."""
        return await Dispatch(self, read, budget).run(route)

    def budget(self) -> Budget:
        """Return a whole deadline from now."""
        return Budget(anyio.current_time() + self.configuration.settings.routing.deadline)


@dataclass(frozen=True)
class _Reply(Generic[V]):
    """What one process hands to the others that waited for the same request."""

    value: V | None
    attempt: Attempt | None


class Dispatch(Generic[Q, V]):
    """One read on its way through the providers of a route."""

    def __init__(self, router: Router, read: Read[Q, V], budget: Budget) -> None:
        self._router, self._read, self._budget = router, read, budget
        self._got: list[Sourced[Q, V]] = []
        self._running: dict[RunningAttempt[V], Q] = {}
        self._postponed: list[Sourced[Q, V]] = []

    @property
    def attempts(self) -> list[Attempt]:
        """The attempts so far, with those that are under way."""
        return [*filter(None, (one.attempt for one in self._got)), *(one.report() for one in self._running)]

    async def run(self, route: Route[Q]) -> list[Sourced[Q, V]]:
        read, got = self._read, self._got
        for position, tier in enumerate(route, start=1):
            requests = [(one, part) for one, query in tier for part in read.split(one, query, got)]
            if read.after_failure == "last":
                requests = [request for request in requests if not await self._held_back(*request)]
            await self._ask_tier(requests, later_tier=position < len(route) or bool(self._postponed))
        last_resorts = []
        for one in self._postponed:
            needed = not read.enough(one.query, got)
            if needed and await self._router.attempts.claim_probe(read, one.provider, one.query):
                last_resorts.append((one.provider, one.query))
            else:
                got.append(one)
        await self._ask_tier(last_resorts, later_tier=False)
        return got

    async def _held_back(self, provider: ConfiguredProvider, query: Q) -> bool:
        """Set aside a request that is refused or has failed before, unless the cache answers it."""
        if self._budget.cache == "only" or self._fresh(query, await self._cached(provider, query)):
            return False
        if (backoff := await self._router.attempts.backoff(self._read, provider, query)) is None:
            return False
        held = Sourced[Q, V](provider, query, attempt=backoff.attempt)
        held = self._or_stale(held, await self._cached(provider, query))
        (self._got if backoff.kind == "refused" else self._postponed).append(held)
        return True

    async def _ask_tier(self, requests: Sequence[tuple[ConfiguredProvider, Q]], *, later_tier: bool) -> None:
        until = anyio.current_time() + tier_budget(self._budget.seconds_left, later_tier=later_tier)
        if self._read.in_sequence:
            for request in requests:
                self._got.append(got := await self._ask(*request, until))
                if got.value is None and got.attempt:
                    break
            return

        async def ask(provider: ConfiguredProvider, query: Q) -> None:
            self._got.append(await self._ask(provider, query, until))
            if all(self._read.enough(wanted, self._got) for _, wanted in requests):
                # The rest could only be witnesses, so they get no more than the grace.
                grace_ends = anyio.current_time() + self._router.configuration.settings.routing.grace
                tasks.cancel_scope.deadline = min(tasks.cancel_scope.deadline, grace_ends)

        async with task_group() as tasks:
            for request in requests:
                tasks.start_soon(ask, *request)
        self._got += [
            Sourced(late.provider, query, *self._ended(late)) for late, query in [*self._running.items()]
        ]

    async def _ask(self, provider: ConfiguredProvider, query: Q, until: float) -> Sourced[Q, V]:
        until = min(until, self._router.budget().deadline)  # a budget without end still limits each request
        cached = await self._cached(provider, query)
        if hit := self._fresh(query, cached):
            return Sourced(provider, query, cached.value, cache=hit)
        if self._budget.cache == "only":
            return Sourced(provider, query)
        if (policy := self._read.cache) is None:
            return Sourced(provider, query, *await self._attempt(provider, query, until))
        flights, key = self._router.flights, policy.prefix + self._read.cache_key(provider, query)
        fetch = partial(self._fetch_and_store, policy, provider, query, cached.read_at, until)
        kind = _Reply[policy.kind]  # type: ignore[name-defined]
        reply = await flights.share(key, partial(flights.across_processes, key, kind, until, fetch))
        state = CacheInfo(state="miss" if reply.attempt else "hit")
        return self._or_stale(Sourced(provider, query, reply.value, reply.attempt, state), cached)

    async def _fetch_and_store(
        self, policy: CachePolicy[V], provider: ConfiguredProvider, query: Q, seen_at: float, until: float
    ) -> _Reply[V]:
        now, cached = self._now, await self._cached(provider, query)
        if cached.read_at > max(seen_at, now - self._router.configuration.settings.routing.deadline):
            return _Reply(cached.value, None)  # another process has stored it since the cache's miss
        value, attempt = await self._attempt(provider, query, until)
        if value is not None:
            with anyio.CancelScope(deadline=until):
                await self._router.cache.put(
                    policy, self._read.cache_key(provider, query), Cached(value, now)
                )
        return _Reply(value, attempt)

    async def _attempt(
        self, provider: ConfiguredProvider, query: Q, until: float
    ) -> tuple[V | None, Attempt]:
        attempts, read = self._router.attempts, self._read
        if read.after_failure != "last" and (backoff := await attempts.backoff(read, provider, query)):
            may_ask = backoff.kind != "refused" and (
                read.after_failure == "ask" or await attempts.claim_probe(read, provider, query)
            )
            if not may_ask:
                return None, backoff.attempt
        running = attempts.start(read, provider, query, until, self._budget.unreachable_hosts)
        self._running[running] = query
        try:
            with anyio.CancelScope(deadline=until + WIND_DOWN / 2):
                await running.wait()
        finally:
            if not running.done:
                running.call.leave_behind()
        return self._ended(running)

    def _ended(self, running: RunningAttempt[V]) -> tuple[V | None, Attempt]:
        self._running.pop(running, None)
        value, attempt = running.value, running.report()
        return value, attempt if value is None else self._read.graded(value, attempt)

    async def _cached(self, provider: ConfiguredProvider, query: Q) -> Cached[V]:
        policy = self._read.cache
        return (
            await self._router.cache.get(policy, self._read.cache_key(provider, query))
            if policy
            else Cached()
        )

    def _fresh(self, query: Q, cached: Cached[V]) -> CacheInfo | None:
        if cached.value is None or self._budget.cache == "refresh":
            return None
        age, reuse_for = self._now - cached.read_at, self._router.configuration.settings.cache.reuse_for
        if not self._read.is_settled(query, cached.value, cached.read_at):
            reuse_for = min(reuse_for, _BRIEF_REUSE)
        return CacheInfo(state="hit", age_seconds=int(age)) if 0 <= age < reuse_for else None

    def _or_stale(self, got: Sourced[Q, V], cached: Cached[V]) -> Sourced[Q, V]:
        """Put an old value in the place of a failure or an empty reply."""
        policy = self._read.cache
        if policy is None or cached.value is None or not policy.worth(cached.value):
            return got
        if got.value is not None and policy.worth(got.value):
            return got
        stale = CacheInfo(state="stale", age_seconds=max(0, int(self._now - cached.read_at)))
        return Sourced(got.provider, got.query, cached.value, got.attempt, stale)

    @property
    def _now(self) -> float:
        return self._router.configuration.clock().timestamp()
