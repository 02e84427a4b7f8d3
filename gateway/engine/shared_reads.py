"""Identical requests in flight share one read."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import anyio

from ...bridges.call import Spawn
from ...contracts.errors import CrossquoteError

CLOSED = "The gateway was closed during this read. Create another."

_Result = TypeVar("_Result")


@dataclass(eq=False)
class _Flight(Generic[_Result]):
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    landed: anyio.Event = field(default_factory=anyio.Event)
    callers: int = 0
    result: _Result | None = None
    error: Exception | None = None


class SharedReads(Generic[_Result]):
    """A read belongs to no caller, and is cancelled only when the last has left."""

    def __init__(self, spawn: Spawn) -> None:
        self._spawn = spawn
        self._flights: dict[Hashable, _Flight[_Result]] = {}

    async def get(self, key: Hashable, read: Callable[[], Awaitable[_Result]]) -> _Result:
        flight = self._flights.get(key) or self._start(key, read)
        flight.callers += 1
        try:
            await flight.landed.wait()
        finally:
            flight.callers -= 1
            if not flight.callers:
                flight.scope.cancel()
                self._forget(key, flight)
        if flight.result is None:
            raise flight.error or CrossquoteError(CLOSED)
        return flight.result

    def _start(self, key: Hashable, read: Callable[[], Awaitable[_Result]]) -> _Flight[_Result]:
        flight = _Flight[_Result]()

        async def fly() -> None:
            try:
                with flight.scope:
                    flight.result = await read()
            except Exception as error:
                flight.error = error
            finally:
                self._forget(key, flight)
                flight.landed.set()

        self._spawn(fly)
        self._flights[key] = flight
        return flight

    def _forget(self, key: Hashable, flight: _Flight[_Result]) -> None:
        if self._flights.get(key) is flight:
            del self._flights[key]
