"""Takes a vendor read through the cache, the tiers and their fallbacks, under one deadline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, Literal

import anyio

from ...contracts.answer import Attempt, CacheInfo
from ...policies.selection import tier_budget
from ..configuration import Clock
from ..settings import Settings
from ..storage.cache import Cache, Cached, CachePolicy
from ..tasks import task_group
from .attempts import WIND_DOWN, Attempts, Backoff, ProviderRequest, RunningAttempt
from .read import Budget, Q, Read, Route, Sourced, V
from .registry import ProviderRegistry
from .single_flight import SingleFlight

_BRIEF_REUSE = 300.0


@dataclass(frozen=True)
class Router:
    settings: Settings
    clock: Clock
    providers: ProviderRegistry
    attempts: Attempts
    cache: Cache
    flights: SingleFlight

    async def ask(self, read: Read[Q, V], route: Route[Q], budget: Budget) -> list[Sourced[Q, V]]:
        """Return what came of each request, in the order of arrival. Only a defect raises."""
        return await Dispatch(self, read, budget).run(route)

    def budget(self) -> Budget:
        """Return a whole deadline from now."""
        return Budget(anyio.current_time() + self.settings.routing.deadline)


class Dispatch(Generic[Q, V]):
    """One read on its way through the tiers of a route."""

    def __init__(self, router: Router, read: Read[Q, V], budget: Budget) -> None:
        self._router, self._read, self._budget = router, read, budget
        self._got: list[Sourced[Q, V]] = []
        self._under_way: list[_CachedRequest[Q, V]] = []

    @property
    def attempts(self) -> list[Attempt]:
        """The attempts so far, with those that are under way."""
        so_far = [*self._got, *(request.so_far() for request in self._under_way)]
        return [one.attempt for one in so_far if one.attempt]

    async def run(self, route: Route[Q]) -> list[Sourced[Q, V]]:
        read, got, postponed = self._read, self._got, []
        for position, tier in enumerate(route, start=1):
            if read.in_sequence and tier and read.enough(tier[0][1], got):
                break
            ready = []
            for provider, part in [
                (one, part) for one, query in tier for part in read.split(one, query, got)
            ]:
                request = _CachedRequest(self._router, ProviderRequest(read, provider, part), self._budget)
                await request.look_in_cache()
                if read.after_failure != "last" or not (backoff := await request.backoff()):
                    ready.append(request)
                elif backoff.kind == "refused":
                    got.append(request.result(None, backoff.attempt))
                else:
                    postponed.append((request, backoff.attempt))
            await self._ask_tier(ready, later_tier=position < len(route) or bool(postponed))
        last_resorts = []
        for request, attempt in postponed:
            if not read.enough(request.query, got) and await request.claim_probe():
                last_resorts.append(request)
            else:
                got.append(request.result(None, attempt))
        await self._ask_tier(last_resorts, later_tier=False)
        return got

    async def _ask_tier(self, requests: Sequence["_CachedRequest[Q, V]"], *, later_tier: bool) -> None:
        until = anyio.current_time() + tier_budget(self._budget.seconds_left, later_tier=later_tier)
        if self._read.in_sequence:
            for request in requests:
                self._got.append(got := await request.send(until))
                if got.value is None and got.attempt:
                    break
            return

        async def ask(request: _CachedRequest[Q, V]) -> None:
            self._got.append(await request.send(until))
            self._under_way.remove(request)
            if all(self._read.enough(one.query, self._got) for one in requests):
                # The rest could only be witnesses, so they get no more than the grace.
                grace_ends = anyio.current_time() + self._router.settings.routing.grace
                tasks.cancel_scope.deadline = min(tasks.cancel_scope.deadline, grace_ends)

        self._under_way = list(requests)
        async with task_group() as tasks:
            for request in requests:
                tasks.start_soon(ask, request)
        self._got += [late.so_far() for late in self._under_way]
        self._under_way = []


@dataclass(frozen=True)
class _Reply(Generic[V]):
    """What one process hands to the others that waited for the same request."""

    value: V | None
    attempt: Attempt | None


class _CachedRequest(Generic[Q, V]):
    """One query to one provider: from the cache if it can be, and otherwise in one flight with its like."""

    def __init__(self, router: Router, request: ProviderRequest[Q, V], budget: Budget) -> None:
        self._router, self._request, self._budget = router, request, budget
        self._read, self._provider, self.query = request.read, request.provider, request.query
        self._key = self._read.cache_key(self._provider, self.query)
        self._cached: Cached[V] = Cached()
        self._running: RunningAttempt[V] | None = None

    async def look_in_cache(self) -> None:
        if self._read.cache:
            self._cached = await self._router.cache.get(self._read.cache, self._key)

    async def backoff(self) -> Backoff | None:
        """Return why the provider should be left alone, if it would have to be asked at all."""
        if self._is_fresh or self._budget.cache == "only":
            return None
        return await self._router.attempts.backoff(self._request)

    async def claim_probe(self) -> bool:
        return await self._router.attempts.claim_probe(self._request)

    async def send(self, until: float) -> Sourced[Q, V]:
        if self._is_fresh:
            return self._from_cache("hit", None)
        if self._budget.cache == "only":
            return Sourced(self._provider, self.query)
        # A budget without end still limits each request.
        until = min(until, max(self._router.budget().deadline, anyio.current_time() + self._read.own_seconds))
        if (policy := self._read.cache) is None:
            return self.result(*await self._attempt(until))
        flights, key = self._router.flights, policy.prefix + self._key
        kind = _Reply[policy.kind]  # type: ignore[name-defined]
        fetch = partial(self._fetch_and_store, policy, until)
        reply = await flights.share(key, partial(flights.across_processes, key, kind, until, fetch))
        return self.result(reply.value, reply.attempt)

    def so_far(self) -> Sourced[Q, V]:
        return self.result(*self._running.result()) if self._running else Sourced(self._provider, self.query)

    def result(self, value: V | None, attempt: Attempt | None) -> Sourced[Q, V]:
        """Return the result, with an old value in the place of a failure or an empty reply."""
        policy = self._read.cache
        if policy and policy.worth_of(value) <= 0 < policy.worth_of(self._cached.value):
            return self._from_cache("stale", attempt)
        return Sourced(
            self._provider, self.query, value, attempt, CacheInfo(state="miss" if attempt else "hit")
        )

    async def _fetch_and_store(self, policy: CachePolicy[V], until: float) -> _Reply[V]:
        now, cached = self._router.clock().timestamp(), await self._router.cache.get(policy, self._key)
        if cached.read_at > max(self._cached.read_at, now - self._router.settings.routing.deadline):
            return _Reply(cached.value, None)  # another process has stored it since the cache's miss
        value, attempt = await self._attempt(until)
        if value is not None:
            with anyio.CancelScope(deadline=until):
                await self._router.cache.put(policy, self._key, Cached(value, now))
        return _Reply(value, attempt)

    async def _attempt(self, until: float) -> tuple[V | None, Attempt]:
        rule = self._read.after_failure
        backoff = None if rule == "last" else await self.backoff()
        if backoff and (backoff.kind == "refused" or (rule == "probe" and not await self.claim_probe())):
            return None, backoff.attempt
        running = self._running = self._router.attempts.start(self._request, self._budget.until(until))
        try:
            with anyio.CancelScope(deadline=until + WIND_DOWN / 2):
                await running.wait()
        finally:
            if not running.done:
                running.call.leave_behind()
        return running.result()

    @property
    def _age(self) -> float:
        return self._router.clock().timestamp() - self._cached.read_at

    @cached_property
    def _is_fresh(self) -> bool:
        cached, reuse_for = self._cached, self._router.settings.cache.reuse_for
        if cached.value is None or self._budget.cache == "refresh":
            return False
        if reuse_for and self._read.is_settled(self.query, cached.value, cached.read_at):
            return 0 <= self._age < max(reuse_for, self._read.settled_seconds)
        return 0 <= self._age < min(reuse_for, _BRIEF_REUSE)

    def _from_cache(self, state: Literal["hit", "stale"], attempt: Attempt | None) -> Sourced[Q, V]:
        info = CacheInfo(state=state, age_seconds=max(0, int(self._age)))
        return Sourced(self._provider, self.query, self._cached.value, attempt, info)
