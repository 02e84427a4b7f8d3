"""Keeps the paused hosts and the avoided requests across restarts."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from math import inf
from typing import NamedTuple

import anyio
from cachetools import TTLCache

from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.pacing import LONGEST_PAUSE, Avoidance, HostHealth
from ..configuration import Clock
from ..storage.store import Records, Store

_REMEMBER_FOR = 60.0
_MOST_REMEMBERED = 10_000


class HealthRecords(NamedTuple):
    hosts: dict[str, HostHealth]
    avoided: dict[str, Avoidance]

    def least_refused(self, hosts: Iterable[str]) -> HostHealth:
        """Return one of these hosts that does not refuse us, or else the one that relents first."""
        return min((self.hosts[host] for host in hosts), key=lambda health: health.refused_until)


class Health:
    """A success asks the store nothing if the read began with no failure on record.

    A failure that another process notes meanwhile then stands, as if it had come after the success.
    """

    def __init__(self, store: Store, clock: Clock, avoid_for: float) -> None:
        self._store, self._clock, self._avoid_for = store, clock, avoid_for
        self._hosts = Records(store, "1/host/", HostHealth, HostHealth(), LONGEST_PAUSE, HostHealth.merged)
        self._avoided = Records(store, "1/avoided/", Avoidance, Avoidance(), max(avoid_for, 1))
        # Each holds when this process last found nothing against a host or a request.
        self._sound_hosts, self._sound_requests = (
            TTLCache[str, float](_MOST_REMEMBERED, _REMEMBER_FOR, anyio.current_time) for _ in range(2)
        )

    @property
    def now(self) -> float:
        return self._clock().timestamp()

    async def host(self, host: str, *, max_age: float = 0.0) -> HostHealth:
        """Return the host's record. The store is not asked if it was found sound within `max_age` seconds."""
        if anyio.current_time() - self._sound_hosts.get(host, -inf) < max_age:
            return HostHealth()
        return await self._hosts.get(host)

    async def known(self, hosts: Collection[str], requests: Collection[str]) -> HealthRecords:
        stored = await self._store.get_many([*self._hosts.wanted(hosts), *self._avoided.wanted(requests)])
        health, now = self._hosts.decoded(hosts, stored[: len(hosts)]), self.now
        records = self._avoided.decoded(requests, stored[len(hosts) :])
        avoided = {key: one for key, one in records.items() if self._holds(one)}
        for host, one in health.items():
            _note(self._sound_hosts, host, not one.failures and one.refused_until <= now)
        for request in requests:
            _note(self._sound_requests, request, request not in avoided)
        return HealthRecords(health, avoided)

    async def hosts(self) -> dict[str, HostHealth]:
        return await self._hosts.all()

    async def avoided(self) -> dict[str, Avoidance]:
        known = await self._avoided.all() if self._avoid_for else {}
        return {request: avoidance for request, avoidance in known.items() if avoidance.until > self.now}

    async def clear_pauses(self) -> None:
        await self._hosts.clear()

    async def clear_avoided(self) -> None:
        await self._avoided.clear()

    async def refused(self, host: str, refusal: VendorFailure) -> float:
        """Pause the host as the vendor wishes, and return when the pause ends."""
        self._sound_hosts.pop(host, None)  # at once, and again in case a read was under way
        seconds, not_permitted = refusal.pause_for or 0, refusal.outcome is Outcome.UNSUPPORTED
        _, health = await self._hosts.update(
            host, lambda known: known.refused(self.now, seconds, refusal.detail, not_permitted)
        )
        self._sound_hosts.pop(host, None)
        return health.refused_until

    async def unreachable(self, host: str, *, is_late: bool, counts: bool) -> None:
        await self._hosts.update(host, lambda one: one.unreachable(self.now, is_late=is_late, counts=counts))
        self._sound_hosts.pop(host, None)

    async def reached(self, host: str) -> None:
        if (await self.host(host, max_age=_REMEMBER_FOR)).failures:
            await self._hosts.update(host, HostHealth.reached)

    async def avoidance(self, request: str) -> Avoidance | None:
        avoidance = await self._avoided.get(request)
        return avoidance if self._holds(avoidance) else None

    def _holds(self, avoidance: Avoidance) -> bool:
        return bool(self._avoid_for) and avoidance.until > self.now

    async def avoid(self, request: str, cause: str) -> None:
        until = self.now + self._avoid_for
        await self._avoided.update(request, lambda known: replace(known, until=until, cause=cause))
        self._sound_requests.pop(request, None)

    async def forgive(self, request: str) -> None:
        if request not in self._sound_requests and await self.avoidance(request):
            await self._avoided.delete(request)

    async def claim_probe(self, request: str) -> bool:
        """Return whether an avoided request may be tried. One caller of all processes may, every 30 s."""
        now = self.now
        before, _ = await self._avoided.update(
            request, lambda known: replace(known, probed_at=now) if known.may_probe(now) else known
        )
        return before.may_probe(now)


def _note(sound: TTLCache[str, float], key: str, is_sound: bool) -> None:
    if is_sound:
        sound[key] = anyio.current_time()
    else:
        sound.pop(key, None)
