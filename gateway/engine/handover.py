"""Identical reads in several processes: one asks the vendors, and hands its result to those that wait."""

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from struct import Struct
from typing import Generic, TypeVar

import anyio
from pydantic import TypeAdapter, ValidationError

from ...bridges.call import Release
from ..storage.store import Store

_POLL_SECONDS = 0.025
_WANTED = b"wanted"
_KEEP_FOR = 60.0
_DIGEST_BYTES = 32
_STAMP = Struct("!d")  # when a result was handed on

_Result = TypeVar("_Result")


@dataclass
class Turn(Generic[_Result]):
    """Arrives with another process's result, or else is given this one's."""

    result: _Result | None = None


class Handover(Generic[_Result]):
    """A failure is handed over too: the cache keeps none, so each process would repeat it in turn."""

    def __init__(self, store: Store, prefix: str, kind: type[_Result]) -> None:
        self._store, self._prefix, self._kind = store, prefix, kind

    @cached_property
    def _codec(self) -> TypeAdapter[_Result]:
        return TypeAdapter(self._kind)

    @asynccontextmanager
    async def turn(self, key: Hashable, deadline: float) -> AsyncIterator[Turn[_Result]]:
        """Waits for half the time left at most, because a reader that is suspended keeps its lock."""
        name, turn = self._prefix + sha256(repr(key).encode()).hexdigest()[:32], Turn[_Result]()
        release = await self._store.try_lock(name, fleeting=True)
        try:
            if release is None:
                release = await self._wait(name, turn, (anyio.current_time() + deadline) / 2)
            received = turn.result
            yield turn
            if received is None and (result := turn.result) is not None:
                with anyio.CancelScope(deadline=deadline):
                    await self._hand_on(name, result)
        finally:
            if release:
                with anyio.CancelScope(shield=True):
                    await release()

    async def _wait(self, name: str, turn: Turn[_Result], until: float) -> Release | None:
        release, began = None, self._store.time()
        try:
            with anyio.CancelScope(deadline=until):
                await self._store.put(name, _WANTED, until - anyio.current_time() + _KEEP_FOR)
                while release is None and turn.result is None:
                    await anyio.sleep(_POLL_SECONDS)
                    release = await self._store.try_lock(name, fleeting=True)
                    turn.result = self._decoded(await self._store.get(name), began)
        except BaseException:
            if release:
                with anyio.CancelScope(shield=True):
                    await release()
            raise
        return release

    async def _hand_on(self, name: str, result: _Result) -> None:
        if await self._store.get(name) == _WANTED:
            body = _STAMP.pack(self._store.time()) + self._codec.dump_json(result)
            await self._store.put(name, sha256(body).digest() + body, _KEEP_FOR)

    def _decoded(self, stored: bytes | None, since: float) -> _Result | None:
        """None too for the result of an earlier read, which can reach a slow store late."""
        if stored is None or sha256(body := stored[_DIGEST_BYTES:]).digest() != stored[:_DIGEST_BYTES]:
            return None
        if _STAMP.unpack_from(body)[0] < since:
            return None
        try:
            return self._codec.validate_json(body[_STAMP.size :])
        except ValidationError:
            return None
