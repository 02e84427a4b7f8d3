"""A store in Redis or Valkey, with a local copy of what it has seen, which stands in during an outage."""

import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha1
from struct import Struct
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

import anyio
import redis
from cachetools import LRUCache

from ...bridges.call import Release
from .redis_connection import Command, CutOff, Kind, RedisConnection
from .store import Change, Merge, Store

# Writes past so many bytes under way are sent apart, so that no small one waits for them.
_LARGE_BYTES = 1 << 20
# Set the value if the old one has the given digest, and otherwise return the old one.
_COMPARE_AND_SET = """local old = redis.call('get', KEYS[1])
if (old and redis.sha1hex(old) or '') ~= ARGV[1] then return old end
redis.call('set', KEYS[1], ARGV[2], 'px', ARGV[3])
return 1"""
_ORIGINS = "1/origin/"
_FORMAT = Struct("!16sd?")  # of an origin


class _Origin(NamedTuple):
    """Where a local copy came from. It is kept beside the copy, so the home's next process knows it too."""

    epoch: bytes  # of the server that held it
    keep_for: float
    unsent: bool  # whether it has changed since, without the server's knowledge


class _Write(NamedTuple):
    """A `put`, or with no value a `delete`, that the server has yet to confirm."""

    value: bytes | None
    ended: anyio.Event


class RedisStore:
    """Each read or update takes one round trip in the usual case, and nobody waits for a cache's writes."""

    def __init__(self, name: Literal["cache", "state"], local: Store, connection: RedisConnection) -> None:
        self._local, self._connection = local, connection
        self._prefix, self._is_state = f"{connection.prefix}:{name}:", name == "state"
        self._to_reconcile: LRUCache[str, Merge | None] = LRUCache(20_000)  # after the next outage
        self._writes: dict[str, _Write] = {}  # the latest of each key
        self._bytes_under_way = 0
        self._updating: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        connection.after_outage.append(self._reconcile_all)

    @property
    def cut_off(self) -> bool:
        return self._connection.outage is not None

    @property
    def pace_shares(self) -> int:
        return max(2, self._connection.replicas) if self.cut_off else 1

    @property
    def locks_are_private(self) -> bool:
        return self.cut_off and self._local.locks_are_private

    def time(self) -> float:
        return time.time() + self._connection.clock_offset

    async def get(self, key: str, merge: Merge | None = None) -> bytes | None:
        return (await self.get_many([(key, merge)]))[0]

    async def get_many(self, keys: Sequence[tuple[str, Merge | None]]) -> list[bytes | None]:
        found = {key: self._writes[key].value for key, _ in keys if key in self._writes}
        if wanted := {key: merge for key, merge in keys if key not in found}:
            try:
                found |= await self._get_shared(wanted)
            except CutOff:
                found |= {key: await self._local.get(key) for key in wanted}
        return [found[key] for key, _ in keys]

    async def put(self, key: str, value: bytes, keep_for: float) -> None:
        await self._mark_unsent(key, keep_for)
        await self._local.put(key, value, keep_for)
        self._write_behind(key, value, keep_for)

    async def update(self, key: str, change: Change, keep_for: float, merge: Merge | None = None) -> None:
        if self._is_state:  # A pause must not be lost because its caller is cancelled between two attempts.
            await self._connection.behind(partial(self._update, key, change, keep_for, merge)).wait()
        else:
            await self._update(key, change, keep_for, merge)

    async def _update(self, key: str, change: Change, keep_for: float, merge: Merge | None) -> None:
        try:
            await self._reconcile(key, merge)
            await self._update_shared(key, change, keep_for)
        except CutOff:
            await self._mark_unsent(key, keep_for)
            await self._local.update(key, change, keep_for)
            self._to_reconcile[key] = merge

    async def delete(self, key: str) -> None:
        await self._drop_copy(key)
        self._write_behind(key, None)
        if self._is_state:  # A pause that was cleared must be gone for every replica.
            await self.flush()

    async def flush(self) -> None:
        for write in list(self._writes.values()):
            await write.ended.wait()

    async def behind(self, work: Callable[[], Awaitable[None]]) -> None:
        self._connection.behind(work)

    async def keys(self, prefix: str) -> list[str]:
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", self._prefix + prefix) + "*"
        await self.flush()
        copied = await self._local.keys(prefix)
        try:
            found = await self._connection.run("read", lambda client: set(client.scan_iter(pattern, 2000)))
        except CutOff:
            return copied
        unsent = [key for key in copied if self._is_ahead(await self._origin(key))]
        return sorted({*unsent, *(key.decode().removeprefix(self._prefix) for key in found)})

    async def size(self) -> int:
        """Return the memory that the whole server uses, or 0 if it does not say."""

        def used(client: redis.Redis) -> int:
            with suppress(redis.ResponseError):
                return int(client.info("memory").get("used_memory", 0))
            return 0

        try:
            return await self._connection.run("read", used)
        except CutOff:
            return await self._local.size()

    async def try_lock(self, name: str, *, fleeting: bool = False) -> Release | None:
        try:
            # Whoever takes the lock of a read next must find its result.
            return await self._connection.lease(name, self.flush if fleeting else None)
        except CutOff:
            return await self._local.try_lock(name, fleeting=fleeting)

    async def _get_shared(self, keys: dict[str, Merge | None]) -> dict[str, bytes | None]:
        for key, merge in keys.items():
            await self._reconcile(key, merge)
        origins = {key: await self._origin(key) for key in keys}
        commands = [(verb, self._prefix + key) for key in keys for verb in ("GET", "PTTL")]
        results = await self._connection.send("read", *commands).wait()
        found: dict[str, bytes | None] = {}
        for (key, origin), value, lasts in zip(origins.items(), results[::2], results[1::2], strict=True):
            if key in self._writes:
                value = self._writes[key].value
            elif value is not None:
                await self._copy(key, value, lasts / 1000)
            elif origin and origin.unsent:
                value = await self._local.get(key)
            elif origin:  # It has expired, or another replica has deleted it.
                await self._drop_copy(key)
            found[key] = value
        return found

    def _write_behind(self, key: str, value: bytes | None, keep_for: float = 0.0) -> None:
        name, earlier, size = self._prefix + key, self._writes.get(key), len(value or b"")
        command: Command = (
            ("DEL", name) if value is None else ("SET", name, value, "PX", _milliseconds(keep_for))
        )
        kind: Kind = "large write" if self._bytes_under_way + size > _LARGE_BYTES else "write"
        try:
            # It is queued now if it can be, so that it arrives ahead of an update that refers to it.
            queued = None if earlier else self._connection.send(kind, command)
        except CutOff:
            return

        async def confirm() -> None:
            try:
                if earlier:
                    await earlier.ended.wait()
                await (queued or self._connection.send(kind, command)).wait()
                if value is not None and self._writes[key] is write:
                    await self._set_origin(key, _Origin(self._connection.epoch, keep_for, unsent=False))
            finally:
                self._bytes_under_way -= size
                if self._writes.get(key) is write:
                    del self._writes[key]

        self._bytes_under_way += size
        write = self._writes[key] = _Write(value, self._connection.behind(confirm))

    async def _reconcile_all(self) -> None:
        for key, merge in list(self._to_reconcile.items()):
            self._to_reconcile.pop(key, None)  # Otherwise a value too large to store would end each return.
            await self._reconcile(key, merge)
            await anyio.lowlevel.checkpoint()

    async def _reconcile(self, key: str, merge: Merge | None) -> None:
        """Give the server what only the local copy knows. Cached values without a `merge` stay local."""
        if self._is_state:
            self._to_reconcile[key] = merge
        elif merge is None:
            return
        if key in self._writes:
            return
        origin = await self._origin(key)
        if not (origin and self._is_ahead(origin) and (own := await self._local.get(key))):
            return
        if self._is_state or origin.epoch == self._connection.epoch:
            join = merge or (lambda shared, _: shared)
            await self._update_shared(key, lambda shared: join(shared or own, own), origin.keep_for)
        else:
            # The server may have lost a correction of this copy, so neither value is known to be the newest.
            await self._connection.send("write", ("DEL", self._prefix + key)).wait()
            await self._drop_copy(key)

    def _is_ahead(self, origin: _Origin | None) -> bool:
        """Tell whether a copy was changed in an outage, or is state that the server has lost since."""
        return bool(origin and (origin.unsent or (self._is_state and origin.epoch != self._connection.epoch)))

    async def _update_shared(self, key: str, change: Change, keep_for: float) -> None:
        """Change the local copy's value on the server, and start again from the server's if that differs."""
        name = self._prefix + key
        # The pace must not wait behind the cache's bodies.
        kind: Kind = "lease" if self._is_state else "write"
        # Updates of one key take turns, or each would void the others' attempts.
        async with self._updating.setdefault(key, anyio.Lock(fast_acquire=True)):
            if key in self._writes:
                await self._writes[key].ended.wait()
            old = await self._local.get(key)
            while True:
                new, digest = change(old), "" if old is None else sha1(old, usedforsecurity=False).hexdigest()
                command = ("EVAL", _COMPARE_AND_SET, 1, name, digest, new, _milliseconds(keep_for))
                (result,) = await self._connection.send(kind, command).wait()
                if isinstance(result, int):
                    return await self._copy(key, new, keep_for)
                old = result

    async def _copy(self, key: str, value: bytes, keep_for: float) -> None:
        origin, epoch = await self._origin(key), self._connection.epoch
        if not origin or origin.unsent or origin.epoch != epoch or await self._local.get(key) != value:
            await self._local.put(key, value, keep_for)
            await self._set_origin(key, _Origin(epoch, keep_for, unsent=False))

    async def _mark_unsent(self, key: str, keep_for: float) -> None:
        origin = await self._origin(key)
        epoch = origin.epoch if origin else self._connection.epoch
        await self._set_origin(key, _Origin(epoch, keep_for, unsent=True))

    async def _drop_copy(self, key: str) -> None:
        await self._local.delete(key)
        await self._local.delete(_ORIGINS + key)

    async def _origin(self, key: str) -> _Origin | None:
        stored = await self._local.get(_ORIGINS + key)
        return _Origin(*_FORMAT.unpack(stored)) if stored and len(stored) == _FORMAT.size else None

    async def _set_origin(self, key: str, origin: _Origin) -> None:
        await self._local.put(_ORIGINS + key, _FORMAT.pack(*origin), origin.keep_for)


def _milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))
