"""A store in Redis or Valkey. A local copy of what it has seen stands in while that cannot be reached."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

import redis
from cachetools import LRUCache

from ...bridges.call import Release
from .redis_link import CutOff, RedisLink
from .store import Store

_MAX_KEYS_TRACKED = 20_000


class RedisStore:
    def __init__(self, link: RedisLink, name: str, local: Store) -> None:
        self._link, self._prefix, self._local = link, f"{link.prefix}:{name}:", local
        # For each key, the hash of the local copy and the seconds for which it is kept.
        self._copied: LRUCache[str, tuple[int, float]] = LRUCache(_MAX_KEYS_TRACKED)
        self._unsent: LRUCache[str, float] = LRUCache(_MAX_KEYS_TRACKED)

    @property
    def cut_off(self) -> bool:
        return self._link.outage is not None

    @property
    def pace_shares(self) -> int:
        return max(2, self._link.replicas) if self.cut_off else 1

    def time(self) -> float:
        return time.time() + self._link.clock_offset

    async def get(self, key: str) -> bytes | None:
        def read(client: redis.Redis) -> tuple[bytes | None, int]:
            calls = client.pipeline()
            calls.get(self._prefix + key)
            calls.pttl(self._prefix + key)
            value, lasts = calls.execute()
            return value, lasts

        try:
            value, milliseconds = await self._link.run(read)
        except CutOff:
            return await self._local.get(key)
        if value is not None:
            await self._copy(key, value, milliseconds / 1000)
        elif key in self._copied:
            await self._forget(key)
        return value

    async def update(self, key: str, change: Callable[[bytes | None], bytes], keep_for: float) -> None:
        name, value = self._prefix + key, b""

        def attempt(calls: redis.client.Pipeline) -> None:
            nonlocal value
            value = change(cast(bytes | None, calls.get(name)))
            calls.multi()
            calls.set(name, value, px=_milliseconds(keep_for))

        try:
            await self._link.run(lambda client: client.transaction(attempt, name))
        except CutOff:
            await self._local.update(key, change, keep_for)
            self._copied.pop(key, None)
            self._unsent[key] = keep_for
        else:
            self._unsent.pop(key, None)
            await self._copy(key, value, keep_for)

    async def delete(self, key: str) -> None:
        await self._forget(key)
        try:
            await self._link.run(lambda client: client.delete(self._prefix + key))
        except CutOff:
            self._unsent[key] = 0

    async def keys(self, prefix: str) -> list[str]:
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", self._prefix + prefix) + "*"
        try:
            found = await self._link.run(lambda client: set(client.scan_iter(pattern, count=2000)))
        except CutOff:
            return await self._local.keys(prefix)
        return sorted(key.decode().removeprefix(self._prefix) for key in found)

    async def size(self) -> int:
        """Of the whole server, and 0 where it keeps that to itself."""

        def used(client: redis.Redis) -> int:
            with suppress(redis.ResponseError):
                return int(client.info("memory").get("used_memory", 0))
            return 0

        try:
            return await self._link.run(used)
        except CutOff:
            return await self._local.size()

    async def try_lock(self, name: str, *, fleeting: bool = False) -> Release | None:
        try:
            return await self._link.lease(name)
        except CutOff:
            return await self._local.try_lock(name, fleeting=fleeting)

    async def restore(self) -> None:
        """Gives a server that came back empty what it held. Raises `CutOff`."""
        for key, (_, keep_for) in list(self._copied.items()):
            await self._send(key, keep_for, unless_there=True)

    async def catch_up(self) -> None:
        """Sends what changed during an outage. Raises `CutOff`."""
        for key, keep_for in list(self._unsent.items()):
            if key in self._unsent:
                await self._send(key, keep_for, unless_there=False)
                self._unsent.pop(key, None)

    async def aclose(self) -> None:
        await self._local.aclose()

    async def _send(self, key: str, keep_for: float, *, unless_there: bool) -> None:
        name, run = self._prefix + key, partial(self._link.run, in_outage=True)
        if (value := await self._local.get(key)) is not None:
            await run(lambda client: client.set(name, value, px=_milliseconds(keep_for), nx=unless_there))
        elif not keep_for:
            await run(lambda client: client.delete(name))

    async def _copy(self, key: str, value: bytes, keep_for: float) -> None:
        if keep_for > 0 and key not in self._unsent and self._copied.get(key, (None,))[0] != hash(value):
            self._copied[key] = (hash(value), keep_for)
            await self._local.update(key, lambda _: value, keep_for)

    async def _forget(self, key: str) -> None:
        self._copied.pop(key, None)
        await self._local.delete(key)


def _milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))
