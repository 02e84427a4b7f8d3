"""A replica's heartbeat, which renews its leases, counts the replicas and ends an outage."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from secrets import token_hex
from typing import Any

import anyio
import redis

from ...bridges.call import Release
from ...contracts.errors import SettingsError
from ..tasks import task_group
from .redis_connection import REPLY_SECONDS, CutOff, RedisConnection

_LEASE_SECONDS = 4
_BEAT_SECONDS = 0.5
_SHORTEST_OUTAGE = 2.0  # long enough for every other holder of a lease to learn that it is void
_RELEASE_WAIT = 0.05  # No answer waits for a server that has frozen.
_CLOSING_WAIT = 2.0  # for uploads that are still under way
_EXTEND = "return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('expire', KEYS[1], ARGV[2])"

_Leases = dict[str, str]  # each lease's key, by its holder's token


class Heartbeat:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._name, self._replicas_key = token_hex(8), f"{connection.prefix}:replicas"
        self.replicas = 4  # assumed until the server has been reached
        self.clock_offset = 0.0  # from this machine's clock to the server's
        self.after_outage: list[Callable[[], Awaitable[None]]] = []
        self._leases: _Leases = {}
        self._beating = anyio.CancelScope()

    def report(self) -> dict[str, Any]:
        known = {"kind": "redis", "address": self._connection.address}
        if self._connection.outage is None:
            return known | {"state": "ok", "replicas": self.replicas}
        since, cause = self._connection.outage
        return known | {"state": "cut_off", "since": since.isoformat(timespec="seconds"), "cause": cause}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self._beat()
        except (TypeError, ValueError, LookupError):
            message = "Correct state.url: the client does not take an option after its '?'."
            raise SettingsError(message) from None
        try:
            async with task_group() as self._background:
                self._background.start_soon(self._keep_beating)
                yield
                self._beating.cancel()
                self._background.cancel_scope.deadline = anyio.current_time() + _CLOSING_WAIT
        finally:
            with anyio.move_on_after(REPLY_SECONDS, shield=True), suppress(CutOff):
                await self._connection.run("lease", partial(self._leave, dict(self._leases)))
            self._connection.close()

    async def in_background(self, work: Callable[[], Awaitable[object]], wait: float) -> None:
        """Start `work` and give it up to `wait` seconds. It then goes on, whatever becomes of its caller."""
        ended = anyio.Event()

        async def run() -> None:
            with suppress(CutOff):
                await work()
            ended.set()

        self._background.start_soon(run)
        with anyio.move_on_after(wait):
            await ended.wait()

    async def lease(self, name: str) -> Release | None:
        """Take a lock that ends by itself soon after its holder dies. Return None if another holds it."""
        key, token = f"{self._connection.prefix}:lock:{name}", token_hex(16)

        def acquire(client: redis.Redis) -> bool:
            commands = client.pipeline()
            commands.set(key, token, ex=_LEASE_SECONDS, nx=True)
            return bool(self._connection.execute(commands)[0])

        async def give_back() -> None:
            with anyio.move_on_after(_LEASE_SECONDS, shield=True):
                await self._connection.run("lease", partial(_extend, {token: key}, 0))

        async def release() -> None:
            self._leases.pop(token, None)
            with anyio.CancelScope(shield=True):
                await self.in_background(give_back, _RELEASE_WAIT)

        with anyio.CancelScope(shield=True):  # A lease that nobody knows of would block others until it ends.
            if not await self._connection.run("lease", acquire):
                return None
        self._leases[token] = key
        return release

    async def _keep_beating(self) -> None:
        connection = self._connection
        with self._beating:
            while True:
                await anyio.sleep(_BEAT_SECONDS)
                await self._beat()
                if connection.outage and anyio.current_time() >= connection.failed_at + _SHORTEST_OUTAGE:
                    connection.recover()
                    for work in self.after_outage:
                        await self.in_background(work, wait=0)

    async def _beat(self) -> None:
        connection = self._connection
        if connection.outage:
            self._leases.clear()
        # A host name that does not resolve can hold a thread for longer than any socket's timeout.
        with anyio.move_on_after(_LEASE_SECONDS) as patience, suppress(CutOff):
            renew = partial(self._renew, dict(self._leases))
            epoch, replicas, lost = await connection.run("heartbeat", renew)
            if connection.epoch not in (b"", epoch) or lost & self._leases.keys():
                connection.fail(redis.RedisError("it has lost this replica's leases"))
            connection.epoch = epoch
            self.replicas = max(replicas, self.replicas) if connection.outage else replicas
        if patience.cancelled_caught:
            connection.fail(TimeoutError("no reply"))

    def _renew(self, leases: _Leases, client: redis.Redis) -> tuple[bytes, int, set[str]]:
        """Report this replica as alive. Return the epoch, the number of replicas and the leases lost."""
        before = time.time()
        seconds, microseconds = client.time()
        now, after = seconds + microseconds / 1e6, time.time()
        if after - before < 0.01 or not self._connection.epoch:  # A slow reply tells the time badly.
            self.clock_offset = now - (before + after) / 2
        commands, epoch_key = client.pipeline(), f"{self._connection.prefix}:epoch"
        commands.zadd(self._replicas_key, {self._name: now})
        commands.zremrangebyscore(self._replicas_key, 0, now - 3 * _LEASE_SECONDS)
        commands.expire(self._replicas_key, 60)
        commands.set(epoch_key, token_hex(8), nx=True)
        commands.get(epoch_key)
        commands.zcard(self._replicas_key)
        *_, epoch, replicas = commands.execute()
        return epoch, replicas, _extend(leases, _LEASE_SECONDS, client)

    def _leave(self, leases: _Leases, client: redis.Redis) -> None:
        _extend(leases, 0, client)
        client.zrem(self._replicas_key, self._name)


def _extend(leases: _Leases, seconds: int, client: redis.Redis) -> set[str]:
    """Make the leases last `seconds` more, or end them with 0. Return the tokens of those already lost."""
    commands = client.pipeline()  # A round trip for each of hundreds would outlast the leases.
    for token, key in leases.items():
        commands.eval(_EXTEND, 1, key, token, seconds)
    return {token for token, held in zip(leases, commands.execute(), strict=True) if not held}
