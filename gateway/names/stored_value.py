"""Lists of names in the cache. They are long, so they are encoded and decoded in a thread."""

from typing import Generic, TypeVar

import anyio
from pydantic import ValidationError

from ..storage.store import Store, codec

_Value = TypeVar("_Value")


class StoredValue(Generic[_Value]):
    """One value under one key. A damaged one reads as `blank`."""

    def __init__(self, store: Store, key: str, kind: type[_Value], blank: _Value, keep_for: float) -> None:
        self._store, self._key, self._kind = store, key, kind
        self._blank, self._keep_for = blank, keep_for
        self._decoding = anyio.Lock()
        self._last: tuple[bytes, _Value] = (b"", blank)  # so that a burst of calls decodes it once

    async def get(self) -> _Value:
        if (stored := await self._store.get(self._key)) is None:
            return self._blank
        async with self._decoding:
            if stored != self._last[0]:
                self._last = (stored, await anyio.to_thread.run_sync(self._decoded, stored))
            return self._last[1]

    async def put(self, value: _Value) -> None:
        stored = await anyio.to_thread.run_sync(lambda: codec(self._kind).dump_json(value))
        self._last = (stored, value)
        await self._store.put(self._key, stored, self._keep_for)

    async def delete(self) -> None:
        self._last = (b"", self._blank)
        await self._store.delete(self._key)

    def _decoded(self, stored: bytes) -> _Value:
        try:
            return codec(self._kind).validate_json(stored)
        except ValidationError:
            return self._blank
