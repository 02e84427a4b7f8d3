"""A store in Redis or Valkey. A local copy of what it has seen stands in while that cannot be reached."""

import re
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

import anyio
import redis
from cachetools import LRUCache

from ...bridges.call import Release
from .redis_link import CutOff, RedisLink
from .store import Change, Merge, Store

_MAX_KEYS_TRACKED = 20_000
_UPLOAD_WAIT = 0.25  # a longer upload goes on behind the answer
_LARGE_BYTES = 64 << 10
_LARGE_AT_ONCE = 4  # fewer than the link's threads, so that pacing never waits behind tables
_TRIES = 3
_MARK = "1/unsent/"  # in the local copy, for the next process of this home


@dataclass(eq=False)
class _Copy:
    keep_for: float  # 0 for a key that was deleted
    merge: Merge | None = None
    digest: int | None = None
    epoch: bytes | None = None  # of the server that held it
    failures: int = 0


class RedisStore:
    def __init__(self, link: RedisLink, name: str, local: Store) -> None:
        self._link, self._prefix, self._local = link, f"{link.prefix}:{name}:", local
        self._copied: LRUCache[str, _Copy] = LRUCache(_MAX_KEYS_TRACKED)
        self._unsent: LRUCache[str, _Copy] = LRUCache(_MAX_KEYS_TRACKED)
        self._large_uploads = anyio.Semaphore(_LARGE_AT_ONCE)

    @property
    def cut_off(self) -> bool:
        return self._link.outage is not None

    @property
    def pace_shares(self) -> int:
        return max(2, self._link.replicas) if self.cut_off else 1

    def time(self) -> float:
        return time.time() + self._link.clock_offset

    async def get(self, key: str, merge: Merge | None = None) -> bytes | None:
        def read(client: redis.Redis) -> tuple[bytes | None, int]:
            calls = client.pipeline()
            calls.get(self._prefix + key)
            calls.pttl(self._prefix + key)
            value, lasts = self._link.execute(calls)
            return value, lasts

        try:
            await self._send_inherited(key, merge)
            unsent = key in self._unsent
            value, milliseconds = await self._link.run(read)
        except CutOff:
            return await self._local.get(key)
        if unsent or key in self._unsent:
            own = await self._local.get(key)
            return merge(value, own) if merge and value and own else own or value
        if value is not None:
            await self._copy(key, value, milliseconds / 1000, merge)
        elif key in self._copied:
            await self._forget(key)
        return value

    async def put(self, key: str, value: bytes, keep_for: float) -> None:
        copy, large = _Copy(keep_for, digest=hash(value)), len(value) > _LARGE_BYTES

        async def upload() -> None:
            async with self._large_uploads if large else nullcontext():
                if not self.cut_off and self._unsent.get(key) is copy:
                    with suppress(CutOff):
                        await self._send(key, copy, overwrite=True)

        await self._local.put(key, value, keep_for)
        await self._note_unsent(key, copy)
        await self._link.begin(upload, _UPLOAD_WAIT)

    async def update(self, key: str, change: Change, keep_for: float, merge: Merge | None = None) -> None:
        try:
            await self._send_inherited(key, merge)
            if not self.cut_off and (unsent := self._unsent.get(key)):
                await self._send(key, unsent)
            value = await self._link.write(partial(self._transact, key, change, keep_for))
        except CutOff:
            await self._local.update(key, change, keep_for)
            await self._note_unsent(key, _Copy(keep_for, merge))
        else:
            await self._copy(key, value, keep_for, merge)

    async def delete(self, key: str) -> None:
        await self._forget(key)
        await self._drop_unsent(key)
        try:
            await self._link.run(lambda client: client.delete(self._prefix + key))
        except CutOff:
            self._unsent[key] = _Copy(0)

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

    @property
    def locks_are_private(self) -> bool:
        return self.cut_off and self._local.locks_are_private

    async def try_lock(self, name: str, *, fleeting: bool = False) -> Release | None:
        try:
            return await self._link.lease(name)
        except CutOff:
            return await self._local.try_lock(name, fleeting=fleeting)

    async def restore(self) -> None:
        """Gives a server that came back empty what it held. Raises `CutOff`."""
        for key, copy in list(self._copied.items()):
            if copy.epoch != self._link.epoch:  # otherwise what is missing was deleted on purpose
                await self._send(key, copy)

    async def catch_up(self, *, expendable: bool = False) -> None:
        """Sends what changed during an outage. Raises `CutOff`.

        An `expendable` value gets only a few tries, or one that the server refuses would end each return.
        """
        for key in list(self._unsent):
            if copy := self._unsent.get(key):
                try:
                    await self._send(key, copy)
                except CutOff:
                    copy.failures += 1
                    if expendable and copy.failures >= _TRIES:
                        await self._drop_unsent(key)
                    raise

    async def aclose(self) -> None:
        await self._local.aclose()

    def _transact(self, key: str, change: Change, keep_for: float, client: redis.Redis) -> bytes:
        """The client's own `transaction` takes a broken connection for a rival, and tries again for ever."""
        name = self._prefix + key
        with client.pipeline() as calls:
            while True:
                try:
                    calls.watch(name)  # type: ignore[no-untyped-call]
                    value = change(cast(bytes | None, calls.get(name)))
                    calls.multi()
                    calls.set(name, value, px=_milliseconds(keep_for))
                    self._link.execute(calls)
                    return value
                except redis.WatchError as error:
                    if error.__context__:
                        raise error.__context__ from None

    async def _send(self, key: str, copy: _Copy, *, overwrite: bool = False) -> None:
        name, write = self._prefix + key, partial(self._link.write, in_outage=True)
        own, merge = await self._local.get(key), copy.merge
        if own is not None and merge:
            await write(partial(self._transact, key, lambda shared: merge(shared or own, own), copy.keep_for))
        elif own is not None:
            await write(
                lambda client: client.set(name, own, px=_milliseconds(copy.keep_for), nx=not overwrite)
            )
        elif not copy.keep_for:
            await write(lambda client: client.delete(name))
        copy.epoch = self._link.epoch
        if self._unsent.get(key) is copy:  # and not changed again meanwhile
            if copy.keep_for:
                self._copied[key] = copy
            await self._drop_unsent(key)

    async def _send_inherited(self, key: str, merge: Merge | None) -> None:
        """What an earlier process of this home wrote and could not send. Only now is its `merge` known."""
        if (
            key not in self._copied
            and key not in self._unsent
            and (mark := await self._local.get(_MARK + key))
        ):
            with suppress(ValueError):
                copy = self._unsent[key] = _Copy(float(mark), merge)
                if not self.cut_off:
                    await self._send(key, copy)

    async def _note_unsent(self, key: str, copy: _Copy) -> None:
        self._copied.pop(key, None)
        self._unsent[key] = copy
        await self._local.put(_MARK + key, str(copy.keep_for).encode(), copy.keep_for)

    async def _drop_unsent(self, key: str) -> None:
        self._unsent.pop(key, None)
        await self._local.delete(_MARK + key)

    async def _copy(self, key: str, value: bytes, keep_for: float, merge: Merge | None) -> None:
        if keep_for > 0 and key not in self._unsent:
            known = self._copied.get(key)
            self._copied[key] = _Copy(keep_for, merge, hash(value), self._link.epoch)
            if not (known and known.digest == hash(value)):
                await self._local.put(key, value, keep_for)

    async def _forget(self, key: str) -> None:
        self._copied.pop(key, None)
        await self._local.delete(key)


def _milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))
